"""Residual propagation (Yang et al., 2024): gradient descent on the predictions themselves."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch_geometric.data import Data

from gdlbook.graph import Graph
from gdlbook.nodes import Scaler, labelled, predict
from gdlbook.nodes.labels import training_targets
from gdlbook.propagation.kernels import PropagationKernel
from gdlbook.propagation.residual_path import (
    ResidualPath,
    check_steps,
    checked_step_size,
    fits_exactly,
)

Metric = Callable[[Tensor, Tensor], Tensor | float]

_CHECKS_PER_READ = 25


def residual_propagation(
    data: Data,
    *,
    hops: int | None = None,
    step_size: float | None = None,
    steps: int | None = None,
    gamma: float | Literal["auto"] | None = "auto",
    alpha: float = 1.0,
) -> Tensor:
    r"""Spread the training errors through a fixed kernel, and stop at the best validation step.

    .. math:: F_0 = 0, \qquad F_{t+1} = F_t + \eta\, \Theta_{:,\mathcal T}
        (Y_{\mathcal T} - F_{t,\mathcal T}).

    Basic RP (``gamma=None``) has :math:`\Theta = \hat A^K`. A step takes :math:`O(KmC)` time
    for :math:`m` edges and :math:`C` classes, and memory for the graph, two copies of the scores
    and three of their training rows. Generalised RP has
    :math:`\Theta = \hat A^K \bar G \hat A^K`, with :math:`\bar G` a Gaussian kernel on
    ``data.x``. It takes :math:`O(n^2)` time, and is limited to 50,000 nodes, or 25,000 if over
    1,000 of them train.

    Parameters
    ----------
    data
        An undirected graph with ``y`` and ``train_mask``. The step is chosen on ``val_mask``;
        without one, it is the last. A floating-point ``y`` means regression, which starts from
        the training mean in place of 0.
    hops
        :math:`K`. By default 2 with features and 6 without. An odd number without features can
        diverge at any step size; the run then stops early, with a warning.
    step_size
        :math:`\eta`. By default one over an upper bound on the largest eigenvalue of
        :math:`\Theta_{\mathcal{TT}}`, which never overshoots.
    steps
        The most steps to take. By default 10,000 with features and 100 without.
    gamma, alpha
        As in :class:`PropagationKernel`. By default the features are used if there are any, after
        :class:`gdlbook.nodes.Scaler`, so that no column outweighs the rest by its unit.

    Returns
    -------
    Tensor
        Scores of shape ``(n, classes)`` or ``(n, targets)``, neither clipped nor normalised.
        A node that no label reaches stays where it began: at a zero row, or at the training mean.

    Examples
    --------
    >>> data = Data(edge_index=torch.tensor([[0, 1, 1, 2, 2, 3], [1, 0, 2, 1, 3, 2]]),
    ...             y=torch.tensor([0, -1, -1, 1]), num_nodes=4,
    ...             train_mask=torch.tensor([True, False, False, True]))
    >>> residual_propagation(data).argmax(1)
    tensor([0, 0, 1, 1])
    """
    x = Scaler(data.x)(data.x) if gamma == "auto" and data.x is not None else data.x
    kernel = PropagationKernel(Graph.from_data(data), x, hops=hops, gamma=gamma, alpha=alpha)
    return fit_residuals(kernel, data, step_size=step_size, steps=steps).scores


@dataclass(frozen=True)
class ResidualFit:
    """What :func:`fit_residuals` found. ``validation`` maps each step it checked to its score."""

    scores: Tensor
    step: int
    step_size: float
    validation: dict[int, float]


@torch.no_grad()
def fit_residuals(
    kernel: PropagationKernel,
    data: Data,
    *,
    step_size: float | None = None,
    steps: int | None = None,
    metric: Metric | None = None,
) -> ResidualFit:
    """Run :func:`residual_propagation` with a given kernel, and report the step it chose.

    ``metric(scores, labels)`` rates the validation nodes, and higher is better. By default it is
    the accuracy in per cent, or minus the mean squared error. It is checked at each of the first
    100 steps and then about every 1%. Ties go to the lower squared error on the validation nodes.

    >>> data = Data(y=torch.tensor([1., 3., 1.5]), num_nodes=3,
    ...             train_mask=torch.tensor([True, True, False]),
    ...             val_mask=torch.tensor([False, False, True]))
    >>> kernel = PropagationKernel(Graph(torch.tensor([[0, 2], [2, 0]])), hops=2)
    >>> fit = fit_residuals(kernel, data, step_size=1)
    >>> fit.step, fit.scores.flatten()
    (1, tensor([1.5000, 3.0000, 1.5000]))
    """
    steps = (10_000 if kernel.features else 100) if steps is None else steps
    check_steps(steps)
    if kernel.num_nodes != data.num_nodes:
        raise ValueError(f"the kernel has {kernel.num_nodes} nodes, but data has {data.num_nodes}")
    train, targets = training_targets(data)
    dtype = targets.dtype
    targets = targets.to(torch.promote_types(dtype, torch.float32))
    validates = getattr(data, "val_mask", None) is not None
    val, val_y = labelled(data, "val_mask") if validates else (train[:0], train[:0])
    metric = metric or _default_metric

    if data.y.is_floating_point():
        # The kernel cannot draw a constant, so an offset in y would turn into noise.
        start, val_targets = targets.mean(0), val_y.reshape(-1, targets.shape[1])
        targets = targets - start
    else:
        start = targets.new_zeros(())
        classes = torch.arange(targets.shape[1], device=val.device)
        val_targets = (val_y[:, None] == classes).to(targets.dtype)

    def rate(val_scores: Tensor) -> Tensor:
        """The metric, and minus the squared error to break its ties."""
        val_scores = val_scores + start
        rating = metric(val_scores, val_y) if validates else 0.0
        rating = torch.as_tensor(rating, dtype=torch.float64, device=val.device).reshape(())
        both = torch.stack([rating, -(val_scores - val_targets).double().square().sum()])
        return both.masked_fill(both.isnan(), -torch.inf)

    checked = _checkpoints(steps)
    if _prefers_closed_form(kernel, train, targets.shape[1], steps):
        path = ResidualPath(kernel, train, targets, steps=steps, step_size=step_size)
        on_val, step_size = path.on(val), path.step_size
        checked = checked if validates else checked[-1:]
        ratings = torch.stack([rate(on_val(step)) for step in checked]).tolist()
        best = _last_best(ratings, checked)
        scores = path.at(best)
    else:
        step_size = checked_step_size(
            lambda v: kernel.from_nodes(train, v)[train], targets, step_size
        )
        scores, ratings = _iterate(
            kernel, train, targets, step_size, checked, lambda f: rate(f.index_select(0, val))
        )
        best = _last_best(ratings, checked)
    validation = {step: r[0] for step, r in zip(checked, ratings, strict=False) if validates}
    return ResidualFit(scores.add_(start).to(dtype), best, step_size, validation)


def _prefers_closed_form(
    kernel: PropagationKernel, train: Tensor, classes: int, steps: int
) -> bool:
    """It propagates fewer columns than the loop does, but has to hold them all."""
    if kernel.features:
        return True
    columns = len(train) if fits_exactly(kernel, train) else 4 * steps**0.5 * classes
    lean = kernel.num_nodes * columns <= 2**24
    return kernel.semidefinite and lean and 2 * columns < steps * classes


def _iterate(
    kernel: PropagationKernel,
    train: Tensor,
    targets: Tensor,
    step_size: float,
    checked: list[int],
    rate: Callable[[Tensor], Tensor],
) -> tuple[Tensor, list[list[float]]]:
    """Take the steps one by one; return the best scores, and the ratings at ``checked`` steps.

    The scores are the kernel times the sum of all residuals so far. That sum has a row for each
    training node only, so we keep it, and the best one yet, in place of the scores.
    """
    total, limit = step_size * targets, 2 * targets.norm()
    best_total, best_rating = total.clone(), torch.full((2,), -torch.inf, device=train.device)
    stable = torch.tensor(True, device=train.device)
    history: list[Tensor] = []
    for step in range(1, checked[-1] + 1):
        scores = kernel.from_nodes(train, total)
        excess = scores.index_select(0, train).sub_(targets)
        if step == checked[len(history)]:
            if step > 1:
                stable = stable & (excess.norm() <= limit)
            rating = rate(scores)
            above, level = rating > best_rating, rating >= best_rating
            better = stable & (above[0] | level.all())
            best_rating = rating.where(better, best_rating)
            torch.where(better, total, best_total, out=best_total)
            history.append(torch.cat([rating, stable[None]]))
            # A GPU has to stop for each value that is read from it, so we seldom ask.
            if step == checked[-1] or (len(history) % _CHECKS_PER_READ == 0 and not stable):
                break
        total.sub_(excess, alpha=step_size)
        del scores, excess  # the next product needs their memory

    ratings = [rating for *rating, sound in torch.stack(history).tolist() if sound]
    if len(ratings) < len(checked):
        warnings.warn(
            f"residual propagation diverges, and was stopped before step {checked[len(ratings)]}; "
            f"an even number of hops and step_size=None always converge",
            RuntimeWarning,
            stacklevel=2,
        )
    if _last_best(ratings, checked) != step:
        del scores, excess  # noqa: F821 (the loop always ends by its break)
        scores = kernel.from_nodes(train, best_total)
    return scores, ratings


def _last_best(ratings: list[list[float]], checked: list[int]) -> int:
    """The step with the highest rating, then the lowest error, and then the latest."""
    return max(zip(ratings, checked, strict=False))[1]


def _checkpoints(steps: int) -> list[int]:
    """The scores change on a logarithmic clock, so late steps are checked sparsely."""
    chosen = [1]
    while chosen[-1] < steps:
        chosen.append(min(steps, chosen[-1] + max(1, chosen[-1] // 100)))
    return chosen


def _default_metric(scores: Tensor, labels: Tensor) -> Tensor:
    if labels.is_floating_point():
        return -(scores.double() - labels.reshape(scores.shape)).square().mean()
    return 100 * (predict(scores) == labels).sum() / len(labels)
