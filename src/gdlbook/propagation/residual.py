"""Residual propagation (Yang et al., 2024): gradient descent on the predictions themselves."""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Literal

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from gdlbook.graph import Graph, GraphLike, as_graph
from gdlbook.nodes import Scaler, labelled, predict
from gdlbook.nodes.labels import training_targets
from gdlbook.propagation.kernels import PropagationKernel
from gdlbook.propagation.residual_path import (
    ResidualPath,
    check_steps,
    checked_step_size,
    fits_exactly,
)
from gdlbook.sparse import Features
from gdlbook.training import Fit, History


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
    and a few of their training rows. Generalised RP has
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
    gamma
        :math:`\gamma` of the Gaussian kernel, as in :class:`PropagationKernel`. ``"auto"`` uses the
        features if there are any, after :class:`gdlbook.nodes.Scaler`, so that no column outweighs
        the rest by its unit. A number uses ``data.x`` as it is, and ``None`` ignores it.
    alpha
        A number in (0, 1]. Below 1 it gives more weight to near nodes: see
        :class:`PropagationKernel`.

    Returns
    -------
    Tensor
        Scores of shape ``(n, classes)`` or ``(n, targets)``, neither clipped nor normalised.
        A node that no label reaches stays where it began: at a zero row, or at the training mean.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.propagation import residual_propagation
    >>> data = Data(edge_index=torch.tensor([[0, 1, 1, 2, 2, 3], [1, 0, 2, 1, 3, 2]]),
    ...             y=torch.tensor([0, -1, -1, 1]), num_nodes=4,
    ...             train_mask=torch.tensor([True, False, False, True]))
    >>> residual_propagation(data).argmax(1)
    tensor([0, 0, 1, 1])
    """
    x = Scaler(data.x)(data.x) if gamma == "auto" and data.x is not None else data.x
    kernel = PropagationKernel(Graph.from_data(data), x, hops=hops, gamma=gamma, alpha=alpha)
    return fit_residuals(kernel, data, step_size=step_size, steps=steps).prediction


@torch.no_grad()
def fit_residuals(
    kernel: PropagationKernel,
    data: Data,
    *,
    step_size: float | None = None,
    steps: int | None = None,
    metric: Callable[[Tensor, Tensor], Tensor | float] | None = None,
) -> Fit:
    r"""Run :func:`residual_propagation` with a given kernel. The prediction is its scores.

    The ``metric`` is checked at each of the first 100 steps and then about every 1%. Ties go to the
    lower squared error on the validation nodes.

    The history's epochs are those steps, and its losses are mean squared training residuals.
    Without a ``val_mask`` it holds only ``best_epoch``, the last step. The model takes the features
    and the graph that the kernel was made from, and has the ``step_size`` that was used. It sums
    in another order than the closed form, so after thousands of steps the two differ by rounding.

    Parameters
    ----------
    kernel
        :math:`\Theta`, built on the nodes of ``data``.
    data
        It needs ``y`` and ``train_mask``. The step is chosen on ``val_mask``, if there is one.
    step_size
        :math:`\eta`. ``None`` means one over an upper bound on the largest eigenvalue of the kernel
        on the training nodes, which never overshoots.
    steps
        The most steps to take. ``None`` means 10,000 with features and 100 without.
    metric
        ``metric(scores, labels)`` rates the validation nodes, and higher is better. ``None`` means
        the accuracy in per cent, or minus the mean squared error.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.propagation import PropagationKernel, fit_residuals
    >>> data = Data(edge_index=torch.tensor([[0, 2], [2, 0]]), y=torch.tensor([1., 3., 1.5]),
    ...             train_mask=torch.arange(3) < 2, val_mask=torch.arange(3) == 2, num_nodes=3)
    >>> fit = fit_residuals(PropagationKernel(data, hops=2), data, step_size=1)
    >>> fit.history.best_epoch, fit.model(data.x, data.edge_index).flatten()
    (1, tensor([1.5000, 3.0000, 1.5000]))
    """
    steps = (10_000 if kernel.features else 100) if steps is None else steps
    check_steps(steps)
    if kernel.num_nodes != data.num_nodes:
        raise ValueError(f"the kernel has {kernel.num_nodes} nodes, but data has {data.num_nodes}")
    train, labels = training_targets(data)
    targets = labels.to(torch.promote_types(labels.dtype, torch.float32))
    # The kernel cannot draw a constant, so an offset in y would turn into noise.
    start = targets.mean(0) if data.y.is_floating_point() else targets.new_zeros(())
    targets = targets - start
    choice = _StepChoice(data, start, metric or _default_metric)
    watched, checked = torch.cat([train, choice.val]), _checkpoints(steps)

    if _prefers_closed_form(kernel, train, targets.shape[1], steps):
        path = ResidualPath(kernel, train, targets, steps=steps, step_size=step_size)
        scores_at, step_size = path.on(watched), path.step_size
        for step in checked if len(choice.val) else [steps]:
            scores = scores_at(step)
            choice.is_best(step, targets - scores[: len(train)], scores[len(train) :])
        best = choice.history.best_epoch
        coefficients, scores = path.coefficients(best), path.at(best)
    else:
        step_size = checked_step_size(
            lambda v: kernel.from_nodes(train, v)[train], targets, step_size
        )
        run = _descend(lambda w: kernel.from_nodes(train, w)[watched], targets, step_size, steps)
        for step, (w, residual, val_scores) in enumerate(run, 1):
            if step in checked and choice.is_best(step, residual, val_scores):
                coefficients = w
        scores = kernel.from_nodes(train, coefficients)
    model = _KernelModel(kernel, train, coefficients, start, step_size, labels.dtype)
    return Fit(scores.add_(start).to(labels.dtype), choice.history, model.eval())


def _descend(
    product: Callable[[Tensor], Tensor], targets: Tensor, step_size: float, steps: int
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Take the steps one by one; yield the coefficients, the residual and the other nodes' scores.

    The scores are F = Θ W, so adding η R to the coefficients W adds η Θ R to them. ``product``
    returns some rows of Θ W, with the training nodes first. No score of any other node is kept.
    """
    w, residual, limit = torch.zeros_like(targets), targets, 2 * targets.norm()
    for step in range(1, steps + 1):
        w = w + step_size * residual
        scores = product(w)
        residual = targets - scores[: len(targets)]
        if step > 1 and not residual.norm() <= limit:
            warnings.warn(
                f"residual propagation diverges, and was stopped before step {step}; "
                f"an even number of hops and step_size=None always converge",
                RuntimeWarning,
                stacklevel=4,
            )
            return
        yield w, residual, scores[len(targets) :]


def _prefers_closed_form(
    kernel: PropagationKernel, train: Tensor, classes: int, steps: int
) -> bool:
    """Whether to solve in closed form, which multiplies fewer columns but must store them all."""
    if kernel.features:
        return True
    columns = len(train) if fits_exactly(kernel, train) else 4 * steps**0.5 * classes
    fits_in_memory = kernel.num_nodes * columns <= 2**24
    return kernel.semidefinite and fits_in_memory and 2 * columns < steps * classes


class _StepChoice:
    """Early stopping: the highest metric wins, then the lowest squared error, then the latest."""

    def __init__(
        self, data: Data, start: Tensor, metric: Callable[[Tensor, Tensor], Tensor | float]
    ) -> None:
        self.val = self.y = torch.empty(0, dtype=torch.long, device=start.device)
        if getattr(data, "val_mask", None) is not None:
            self.val, self.y = labelled(data, "val_mask")
        self.start, self.metric, self.best = start, metric, (-math.inf, -math.inf)
        self.history, self.began = History(), time.perf_counter()

    def is_best(self, step: int, residual: Tensor, val_scores: Tensor) -> bool:
        """Record a step, and say whether it is the best so far. A NaN rating is the worst."""
        history, merit, rating = self.history, self.best, math.nan
        if len(self.val):
            scores = val_scores + self.start
            rating = float(self.metric(scores, self.y))
            merit = -math.inf if math.isnan(rating) else rating, -_squared_error(scores, self.y)
            history.epochs.append(step)
            history.losses.append(float(residual.square().mean()))
            history.scores.append(rating)
            history.seconds.append(time.perf_counter() - self.began)
        if merit < self.best:
            return False
        self.best, history.best_epoch, history.best_score = merit, step, rating
        return True


class _KernelModel(nn.Module):
    """The scores ``start + Θ[:, train] @ coefficients``, on the nodes that it was fitted to."""

    nodes: Tensor
    coefficients: Tensor
    start: Tensor

    def __init__(
        self,
        kernel: PropagationKernel,
        nodes: Tensor,
        coefficients: Tensor,
        start: Tensor,
        step_size: float,
        dtype: torch.dtype,
    ) -> None:
        super().__init__()
        self.hops, self.gamma, self.alpha = kernel.hops, kernel.gamma, kernel.alpha
        self.num_nodes, self.step_size, self.dtype = kernel.num_nodes, step_size, dtype
        self.register_buffer("nodes", nodes)
        self.register_buffer("coefficients", coefficients)
        self.register_buffer("start", start)

    def forward(
        self, x: Features | None, edge_index: GraphLike, edge_weight: Tensor | None = None
    ) -> Tensor:
        graph = as_graph(edge_index, self.num_nodes, edge_weight)
        kernel = PropagationKernel(graph, x, hops=self.hops, gamma=self.gamma, alpha=self.alpha)
        return (self.start + kernel.from_nodes(self.nodes, self.coefficients)).to(self.dtype)


def _checkpoints(steps: int) -> list[int]:
    """The scores change on a logarithmic clock, so late steps are checked sparsely."""
    chosen = [1]
    while chosen[-1] < steps:
        chosen.append(min(steps, chosen[-1] + max(1, chosen[-1] // 100)))
    return chosen


def _squared_error(scores: Tensor, y: Tensor) -> float:
    """The mean squared error against values, or against one-hot rows for classes."""
    if not y.is_floating_point():
        y = y[:, None] == torch.arange(scores.shape[1], device=y.device)
    return float((scores.double() - y.reshape(scores.shape).double()).square().mean())


def _default_metric(scores: Tensor, y: Tensor) -> float:
    if y.is_floating_point():
        return -_squared_error(scores, y)
    return 100 * int((predict(scores) == y).sum()) / len(y)
