"""Soft assignment by Sinkhorn's iteration, for batches of square cost matrices."""

import math
import warnings
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from gdlbook._checks import check_counts
from gdlbook.matching.transport._convergence import row_error, until_converged
from gdlbook.matching.transport._gradients import FirstOrder, ImplicitGradient
from gdlbook.matching.transport.variants import sinkhorn_annealed, sinkhorn_knopp, sinkhorn_log

Sizes = Tensor | Sequence[int]


class ConvergenceWarning(RuntimeWarning):
    """Sinkhorn's iteration stopped before the rows of the plan summed to 1."""


def sinkhorn(
    cost: Tensor,
    reg: float = 0.1,
    *,
    sizes: Sizes | None = None,
    steps: int | None = None,
    tol: float = 1e-6,
    max_steps: int = 2000,
    log: bool = False,
) -> Tensor:
    r"""Return the soft assignment :math:`M` of rows to columns (Cuturi, 2013).

    :math:`M` minimises :math:`\langle M, C\rangle + \lambda \sum_{ij} M_{ij} \log M_{ij}` among
    the non-negative matrices whose rows and columns each sum to 1. It has the shape, dtype and
    device of ``cost``, and can be differentiated with respect to it. Memory and the time of a step
    are :math:`O(n^2)`. Slow problems also get Newton steps, which cost :math:`O(n^3)`, and so does
    the gradient of a converged plan.

    Parameters
    ----------
    cost
        :math:`C`, of shape ``(..., n, n)``. A cost of ``inf`` forbids a match.
    reg
        :math:`\lambda > 0`, in the units of the cost. The smaller, the harder the assignment.
    sizes
        Of shape ``(...)``. Each problem is the top-left ``size × size`` block of its matrix. The
        rest is padding, which may hold anything, and where the plan is 0. ``None`` means that there
        is no padding.
    steps
        Rescale the rows and then the columns exactly so many times, as a layer of a network does:
        the costs are not checked, columns sum to 1, rows may not yet, and gradients of any order go
        through the steps. By default the iteration runs to convergence, in float64, and the
        gradient is that of the exact solution; asking for a second derivative is then an error.
    tol
        The iteration has converged when every row sums to within this of 1. Not used with
        ``steps``.
    max_steps
        After so many steps at the given ``reg`` without convergence, stop with a
        :class:`ConvergenceWarning`. Not used with ``steps``.
    log
        Return :math:`\log M`, which stays finite where :math:`M` underflows. Padding is ``-inf``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.matching import sinkhorn
    >>> sinkhorn(torch.tensor([[0., 1.], [1., 0.]]), reg=1.0)
    tensor([[0.7311, 0.2689],
            [0.2689, 0.7311]])
    >>> sinkhorn(torch.zeros(2, 2, 2), sizes=[2, 1]).flatten(1)
    tensor([[0.5000, 0.5000, 0.5000, 0.5000],
            [1.0000, 0.0000, 0.0000, 0.0000]])
    """
    cost = _checked(cost, reg, steps, tol, max_steps)
    if cost.numel() == 0:
        return cost.clone()
    real = _real_entries(sizes, cost)
    # Half precision has too little range for the products, and single too few digits for tol.
    least = torch.float32 if steps or cost.device.type == "mps" else torch.float64
    logits = _padded(cost.to(torch.promote_types(cost.dtype, least)) / -reg, real)
    with torch.autocast(cost.device.type, enabled=False):
        if steps:
            log_plan = sinkhorn_knopp(sinkhorn_log(logits, 1), steps - 1)
        else:
            solution = _converged(logits.detach(), tol, max_steps)
            if solution.isnan().any():
                _explain_nan(cost, real)
            log_plan = ImplicitGradient.apply(FirstOrder.apply(logits), solution)
    if real is not None:
        log_plan = log_plan.where(real, -math.inf)
    return (log_plan if log else log_plan.exp()).to(cost.dtype).reshape(cost.shape)


def sinkhorn_value(
    cost: Tensor,
    reg: float = 0.1,
    *,
    sizes: Sizes | None = None,
    steps: int | None = None,
    tol: float = 1e-6,
    max_steps: int = 2000,
) -> Tensor:
    r"""Return :math:`d_\lambda(C) = \langle M, C\rangle + \lambda \sum_{ij} M_{ij}\log M_{ij}`.

    :math:`M` is the plan of :func:`sinkhorn`; the result has shape ``(...)`` and can be negative.
    By Danskin's theorem its gradient is :math:`M`, so the iterations are not differentiated. Asking
    for a second derivative is an error.

    Parameters
    ----------
    cost
        :math:`C`, of shape ``(..., n, n)``. A cost of ``inf`` forbids a match.
    reg
        :math:`\lambda > 0`, in the units of the cost. The smaller, the harder the assignment.
    sizes
        Of shape ``(...)``. Each problem is the top-left ``size × size`` block of its matrix, and
        the rest is padding. ``None`` means that there is no padding.
    steps
        Rescale the rows and then the columns exactly so many times. Value and gradient are then as
        accurate as that plan is. With ``None``, the iteration runs to convergence.
    tol
        The iteration has converged when every row sums to within this of 1. Not used with
        ``steps``.
    max_steps
        After so many steps at the given ``reg`` without convergence, stop with a
        :class:`ConvergenceWarning`. Not used with ``steps``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.matching import sinkhorn_value
    >>> cost = torch.tensor([[0., 1.], [1., 0.]], requires_grad=True)
    >>> sinkhorn_value(cost, reg=1.0).backward()
    >>> cost.grad
    tensor([[0.7311, 0.2689],
            [0.2689, 0.7311]])
    """
    cost = _checked(cost, reg, steps, tol, max_steps)
    log_plan = sinkhorn(
        cost.detach(), reg, sizes=sizes, steps=steps, tol=tol, max_steps=max_steps, log=True
    )
    plan, price = log_plan.exp(), FirstOrder.apply(cost) + reg * log_plan
    # Where the plan is 0 the cost may be infinite, or padding.
    return (plan * price.where(plan != 0, 0)).sum((-2, -1))


def _converged(logits: Tensor, tol: float, max_steps: int) -> Tensor:
    """Solve the easy problems by rescaling alone, and the others by annealing."""
    first = min(24, max_steps)
    log_plan = sinkhorn_knopp(sinkhorn_log(logits, 1), first - 1)
    if max_steps > first:
        anneal = partial(sinkhorn_annealed, tol=tol, max_steps=max_steps - first)
        log_plan = until_converged(anneal, log_plan, tol, rounds=1)
    errors = row_error(log_plan)
    if (worst := float(errors.max())) > tol:
        warnings.warn(
            f"sinkhorn did not converge on {int((errors > tol).sum())} of {len(errors)} problems "
            f"in {max_steps} steps: a row sum is off by {worst:.1e}. Raise reg, max_steps or tol, "
            f"and check that infinite costs leave some assignment possible",
            ConvergenceWarning,
            stacklevel=3,
        )
    return log_plan


def _checked(cost: Tensor, reg: float, steps: int | None, tol: float, max_steps: int) -> Tensor:
    if not isinstance(cost, Tensor):
        raise TypeError(f"cost must be a tensor, got {type(cost).__name__}; use torch.as_tensor")
    if cost.dim() < 2 or cost.shape[-1] != cost.shape[-2]:
        raise ValueError(
            f"cost must be square, of shape (..., n, n), got {tuple(cost.shape)}; add rows or "
            f"columns that hold the cost of staying unmatched"
        )
    if not 0 < reg < math.inf:
        raise ValueError(f"reg must be positive and finite, got {reg}")
    if not tol > 0:
        raise ValueError(f"tol must be positive, got {tol}")
    check_counts(1, steps=1 if steps is None else steps, max_steps=max_steps)
    return cost if cost.is_floating_point() else cost.to(torch.get_default_dtype())


def _real_entries(sizes: Sizes | None, cost: Tensor) -> Tensor | None:
    """A ``(problems, n, n)`` mask of what is not padding, if there is any."""
    if sizes is None:
        return None
    sizes, n = torch.as_tensor(sizes, device=cost.device), cost.shape[-1]
    if sizes.shape != cost.shape[:-2] or sizes.is_floating_point():
        raise ValueError(
            f"sizes must hold one integer per problem, in shape {tuple(cost.shape[:-2])}; "
            f"got {sizes.dtype} in shape {tuple(sizes.shape)}"
        )
    if (bad := (sizes < 0) | (sizes > n)).any():
        raise ValueError(f"sizes must lie between 0 and {n}, got {int(sizes[bad][0])}")
    real = torch.arange(n, device=cost.device) < sizes.reshape(-1, 1, 1)
    return real & real.mT


def _padded(logits: Tensor, real: Tensor | None) -> Tensor:
    """As one batch, in which each row of padding can match only its own column."""
    n = logits.shape[-1]
    logits = logits.reshape(-1, n, n)
    return logits if real is None else logits.where(real, torch.eye(n, device=logits.device).log())


def _explain_nan(cost: Tensor, real: Tensor | None) -> None:
    logits = _padded(-cost, real)
    if (bad := logits.isnan() | logits.isposinf()).any():
        problem, row, column = bad.nonzero()[0].tolist()
        raise ValueError(f"cost is NaN or -inf in row {row}, column {column} of problem {problem}")
    for name, dim in ("row", 2), ("column", 1):
        if (bad := logits.isneginf().all(dim)).any():
            problem, index = bad.nonzero()[0].tolist()
            raise ValueError(
                f"every cost in {name} {index} of problem {problem} is infinite; if that is "
                f"padding, pass sizes"
            )
    raise ValueError("cost / reg overflows; raise reg, or forbid a match with a cost of inf")
