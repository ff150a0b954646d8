"""Soft assignment by Sinkhorn's iteration, for batches of square cost matrices."""

import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gdlbook.matching.scaling import exp, first_step, levelled, rescale, row_shift, solve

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
        rest is padding, which may hold anything, and where the plan is 0.
    steps
        Rescale the rows and then the columns exactly so many times, as a layer of a network does:
        the costs are not checked, and nothing is read from the device. Columns sum to 1, rows may
        not yet, and gradients of any order go through the steps. By default the iteration runs to
        convergence, in float64, and the gradient is that of the exact solution; asking for a
        second derivative is then an error.
    tol, max_steps
        Converged means that every row sums to within ``tol`` of 1. Otherwise a
        :class:`ConvergenceWarning` follows ``max_steps`` steps at the given ``reg``.
    log
        Return :math:`\log M`, which stays finite where :math:`M` underflows. Padding is ``-inf``.

    Examples
    --------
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
    costs, counts = cost.reshape(-1, *cost.shape[-2:]), _checked_sizes(sizes, cost, steps)
    if steps is None:
        return _Solution.apply(costs, reg, counts, tol, max_steps, log).reshape(cost.shape)
    # Half precision has too little range for the products of rescale.
    logits = _padded(costs.to(torch.promote_types(cost.dtype, torch.float32)) / -reg, counts)
    log_plan = _unpadded(rescale(first_step(logits), steps - 1), counts, log=True)
    return (log_plan if log else exp(log_plan)).to(cost.dtype).reshape(cost.shape)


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

    :math:`M` and the arguments are those of :func:`sinkhorn`; the result has shape ``(...)`` and
    can be negative. By Danskin's theorem its gradient is :math:`M`, so the iterations are not
    differentiated. With ``steps``, value and gradient are as accurate as that plan is. Asking for
    a second derivative is an error.

    >>> cost = torch.tensor([[0., 1.], [1., 0.]], requires_grad=True)
    >>> sinkhorn_value(cost, reg=1.0).backward()
    >>> cost.grad
    tensor([[0.7311, 0.2689],
            [0.2689, 0.7311]])
    """
    cost = _checked(cost, reg, steps, tol, max_steps)
    options: dict[str, Any] = {"sizes": sizes, "steps": steps, "tol": tol, "max_steps": max_steps}
    return _Value.apply(cost, sinkhorn(cost.detach(), reg, log=True, **options), reg)


class _Value(torch.autograd.Function):
    """The objective at its best plan, which is also its gradient."""

    @staticmethod
    def forward(ctx: Any, cost: Tensor, log_plan: Tensor, reg: float) -> Tensor:
        plan = exp(log_plan)
        ctx.save_for_backward(plan)
        # Where the plan is 0 the cost may be infinite, or padding.
        return (plan * (cost + reg * log_plan).where(plan != 0, 0)).sum((-2, -1))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        _refuse_second_derivative("sinkhorn_value")
        return grad[..., None, None] * ctx.saved_tensors[0], None, None


def _refuse_second_derivative(what: str) -> None:
    # Gradients are recorded in a backward pass only under create_graph=True.
    if torch.is_grad_enabled():
        raise RuntimeError(
            f"{what} has only a first derivative; for higher ones, differentiate the plan that "
            f"sinkhorn(cost, reg, steps=...) returns"
        )


def _padded(logits: Tensor, sizes: Tensor | None) -> Tensor:
    """Let each row of padding match only its own column, which leaves the real block alone."""
    if sizes is None:
        return logits
    real = torch.arange(logits.shape[-1], device=logits.device) < sizes[:, None]
    alone = torch.eye(logits.shape[-1], dtype=logits.dtype, device=logits.device).log()
    return logits.where(real[:, :, None] & real[:, None, :], alone)


def _unpadded(plan: Tensor, sizes: Tensor | None, *, log: bool) -> Tensor:
    if sizes is None:
        return plan
    real = torch.arange(plan.shape[-1], device=plan.device) < sizes[:, None]
    rows = real[:, :, None].to(plan.dtype)
    return plan + rows.log() if log else plan * rows


class _Solution(torch.autograd.Function):
    """The converged plan, differentiated through its sums staying at 1."""

    @staticmethod
    def forward(
        ctx: Any,
        cost: Tensor,
        reg: float,
        sizes: Tensor | None,
        tol: float,
        max_steps: int,
        log: bool,
    ) -> Tensor:
        def together(block: Tensor, counts: Tensor | None) -> tuple[Tensor, np.ndarray]:
            def logits() -> Tensor:
                return levelled(_padded(_precise(block) * (-1 / reg), counts))

            plan, errors = solve(logits, tol, max_steps, log=log)
            return _unpadded(plan, counts, log=log).to(cost.dtype), errors

        if sizes is None and (len(cost) == 1 or cost.numel() <= _entries(cost)):
            result, errors = together(cost, None)
        else:
            result, errors = torch.full_like(cost, -math.inf if log else 0), np.zeros(len(cost))
            for group, n in _groups(cost, sizes):
                index = torch.as_tensor(group, device=cost.device)
                block = cost[:, :n, :n].index_select(0, index)
                plan, errors[group] = together(block, None if sizes is None else sizes[index])
                result[:, :n, :n].index_copy_(0, index, plan)
        if math.isnan(worst := errors.max()):
            _explain_nan(cost, sizes)
        if worst > tol:
            warnings.warn(
                f"sinkhorn did not converge on {(errors > tol).sum()} of {len(cost)} problems in "
                f"{max_steps} steps: a row sum is off by {worst:.1e}. Raise reg, max_steps or tol, "
                f"and check that infinite costs leave some assignment possible",
                ConvergenceWarning,
                stacklevel=4,
            )
        ctx.reg, ctx.log = reg, log
        ctx.save_for_backward(result)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        _refuse_second_derivative("a converged plan")
        result, dtype = _precise(ctx.saved_tensors[0]), grad.dtype
        plan = exp(result) if ctx.log else result
        # The gradient with respect to log M, less what the column and row sums take back.
        grad = _precise(grad).where(result.isfinite(), 0) if ctx.log else grad * plan
        grad = grad - plan * grad.sum(-2, keepdim=True)
        shift = row_shift(plan, grad.sum(-1, keepdim=True), 0)
        grad = grad - plan * (shift - shift.mT.bmm(plan))
        return (grad / -ctx.reg).to(dtype), None, None, None, None, None


def _precise(x: Tensor) -> Tensor:
    return x.float() if x.device.type == "mps" else x.double()


def _entries(cost: Tensor) -> int:
    """How many entries to solve at once: on a CPU, as many as will stay in its cache."""
    return 2**17 if cost.is_cpu else 2**26


def _groups(cost: Tensor, sizes: Tensor | None) -> Iterator[tuple[np.ndarray, int]]:
    """Problems of like size, with the largest of their sizes."""
    counts = np.full(len(cost), cost.shape[-1]) if sizes is None else sizes.numpy(force=True)
    order, start = np.argsort(counts, kind="stable")[::-1].copy(), 0
    while start < len(order) and (n := int(counts[order[start]])) > 0:
        stop = start + max(1, _entries(cost) // n**2)
        yield order[start:stop], n
        start = stop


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
    for name, value in ("steps", steps), ("max_steps", max_steps):
        if value is not None and value < 1:
            raise ValueError(f"{name} must be at least 1, got {value}")
    return cost if cost.is_floating_point() else cost.to(torch.get_default_dtype())


def _checked_sizes(sizes: Sizes | None, cost: Tensor, steps: int | None) -> Tensor | None:
    if sizes is None:
        return None
    on_device = isinstance(sizes, Tensor)
    sizes, n = torch.as_tensor(sizes, device=cost.device if on_device else "cpu"), cost.shape[-1]
    if sizes.shape != cost.shape[:-2] or sizes.is_floating_point():
        raise ValueError(
            f"sizes must hold one integer per problem, in shape {tuple(cost.shape[:-2])}; "
            f"got {sizes.dtype} in shape {tuple(sizes.shape)}"
        )
    good, message = (sizes >= 0) & (sizes <= n), f"sizes must lie between 0 and {n}"
    if on_device and steps is not None:
        torch._assert_async(good.all(), message)  # fails as a bad index does, without waiting
    elif not good.all():
        raise ValueError(f"{message}, got {int(sizes[~good][0])}")
    return sizes.flatten().to(cost.device)


def _explain_nan(cost: Tensor, sizes: Tensor | None) -> None:
    logits = _padded(-cost, sizes)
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
