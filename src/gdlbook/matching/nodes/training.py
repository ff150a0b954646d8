"""Train a matcher, score it, and round its soft match."""

from collections.abc import Sequence
from itertools import cycle

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from gdlbook._checks import check_counts, check_disjoint
from gdlbook.matching.nodes.consensus import Matcher
from gdlbook.matching.nodes.pairs import PairBatch
from gdlbook.training import Fit, cosine, descend, fit, make_optimizer


def matching_loss(log_match: Tensor, truth: Tensor) -> Tensor:
    r"""Return the mean of :math:`-\log M_{i, \mathrm{truth}_i}` over the rows with a partner.

    Parameters
    ----------
    log_match
        :math:`\log M`, of shape ``(..., n1, n2)``, with a row for each source node.
    truth
        The true target node of each source node, or -1 for none, of shape ``(..., n1)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.matching import matching_loss
    >>> matching_loss(torch.tensor([[0.5, 0.5], [0.9, 0.1]]).log(), torch.tensor([0, -1]))
    tensor(0.6931)
    """
    known = _known(log_match, truth)
    chosen = log_match.gather(-1, truth.clamp(min=0)[..., None]).squeeze(-1)
    return -chosen.where(known, 0).sum() / known.sum()


def hits_at_1(scores: Tensor, truth: Tensor) -> float:
    """Return the percentage of rows with a partner whose largest score is the true one.

    A tie among ``t`` scores counts as ``1 / t`` of a hit, so the numbering of the nodes cannot
    help.

    Parameters
    ----------
    scores
        How well each source node fits each target node, of shape ``(..., n1, n2)``.
    truth
        The true target node of each source node, or -1 for none, of shape ``(..., n1)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.matching import hits_at_1
    >>> hits_at_1(torch.tensor([[2., 1.], [1., 1.]]), torch.tensor([0, 1]))
    75.0
    """
    known = _known(scores, truth)
    best = scores == scores.amax(-1, keepdim=True)
    hits = best.gather(-1, truth.clamp(min=0)[..., None]).squeeze(-1) / best.sum(-1)
    if not known.any():
        raise ValueError("no source node has a true partner to score against")
    return 100 * float(hits[known].sum()) / int(known.sum())


def one_to_one(scores: Tensor) -> Tensor:
    """Give each row its own column so that the total score is largest; surplus rows get -1.

    This is the Hungarian problem for one matrix, solved by SciPy on the host. The result has shape
    ``(n1,)``.

    Parameters
    ----------
    scores
        How well each source node fits each target node, of shape ``(n1, n2)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.matching import one_to_one
    >>> one_to_one(torch.tensor([[3., 2.], [3., 0.], [0., 0.]]))
    tensor([ 1,  0, -1])
    """
    if scores.dim() != 2:
        raise ValueError(f"scores must be one matrix, got shape {tuple(scores.shape)}")
    rows, columns = linear_sum_assignment(scores.numpy(force=True), maximize=True)
    partners = scores.new_full((len(scores),), -1, dtype=torch.long)
    partners[partners.new_tensor(rows)] = partners.new_tensor(columns)
    return partners


def fit_matcher(
    model: Matcher,
    train: Sequence[PairBatch],
    val: PairBatch,
    *,
    steps: int = 200,
    lr: float = 0.01,
    weight_decay: float = 0.0,
) -> Fit:
    """Minimise the loss of the first match plus that of the last, one batch per step.

    Of four evenly spaced states, the one with the best Hits@1 on ``val`` is kept. The prediction is
    the model's output on ``val``, whose last entry is the final match.

    Parameters
    ----------
    model
        The matcher, which is trained in place.
    train
        A list of results of :func:`batch_pairs`, which are used in turn. Each needs a pair with a
        known ``truth``.
    val
        One more such batch, which is not in ``train``.
    steps
        The number of Adam updates.
    lr
        The first learning rate, which falls to 0 along a cosine.

    Examples
    --------
    >>> from gdlbook.matching import SoftmaxMatcher, batch_pairs, fit_matcher
    >>> from gdlbook.matching import hits_at_1, point_cloud_pairs
    >>> train, val = (batch_pairs(point_cloud_pairs(4, noise=0, seed=seed)) for seed in (0, 1))
    >>> fit = fit_matcher(SoftmaxMatcher(1, 9, rounds=1), [train], val, steps=40)
    >>> hits_at_1(fit.model(val)[-1], val.truth) > 70  # guessing gets 1 point in 30
    True
    """
    if isinstance(train, PairBatch) or not len(train):
        raise ValueError("train must be a list of at least one batch")
    check_disjoint(train, val if isinstance(val, Sequence) else [val], "batch")
    if not isinstance(val, PairBatch):
        raise TypeError(f"val must be one result of batch_pairs, got {type(val).__name__}")
    if not all((batch.truth >= 0).any() for batch in [*train, val]):
        raise ValueError("every training and validation batch needs a pair with a known truth")
    check_counts(1, steps=steps)
    optimizer = make_optimizer(
        model.parameters(), lr=lr, weight_decay=weight_decay, schedule=cosine(steps)
    )
    batches = cycle(train)

    def step() -> Tensor:
        batch = next(batches)
        first, *later = model(batch)
        losses = [matching_loss(match, batch.truth) for match in [first, *later[-1:]]]
        return descend(optimizer, torch.stack(losses).sum())

    def evaluate() -> tuple[float, Tensor]:
        match = model(val)[-1]
        return hits_at_1(match, val.truth), matching_loss(match, val.truth)

    history = fit(step, evaluate, model=model, epochs=steps, evaluate_every=max(1, steps // 4))
    with torch.no_grad():
        return Fit(model(val), history, model)


def _known(scores: Tensor, truth: Tensor) -> Tensor:
    if truth.shape != scores.shape[:-1]:
        raise ValueError(
            f"truth must have an entry per row of scores, got shapes {tuple(truth.shape)} and "
            f"{tuple(scores.shape)}"
        )
    return truth >= 0
