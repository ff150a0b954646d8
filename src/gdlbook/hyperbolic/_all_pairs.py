"""Compare all pairs of points by a matrix product, and recompute those for which it cancels."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from gdlbook.hyperbolic.formulas import square

# Nearly equal pairs are recomputed this many coordinates at a time.
_CHUNK = 2**20


def cosh_minus_one(x: Tensor, y: Tensor, gap_x: Tensor, gap_y: Tensor, c: float | Tensor) -> Tensor:
    """``cosh(sqrt(c) d) - 1 = 2 c |x - y|^2 / (gap_x gap_y)``, for all rows of ``x`` and ``y``."""
    scale_x, scale_y = 2 * c / gap_x, 1 / gap_y
    # Measuring from the mean keeps a tight cluster from counting as nearly equal throughout.
    center = y.detach().sum(-2, keepdim=True) / max(1, y.shape[-2])
    p, q = x - center, y - center
    square_p, square_q = square(p), square(q)
    u = torch.cat([-2 * p, square_p, torch.ones_like(square_p)], -1) * scale_x
    v = torch.cat([q, torch.ones_like(square_q), square_q], -1) * scale_y
    with torch.autocast(u.device.type, enabled=False):
        z = u @ v.mT
    with torch.no_grad():  # below this, the product has lost a third of its digits
        near = z <= 2 * torch.finfo(z.dtype).eps ** (1 / 3) * square_p * scale_x * scale_y.mT
    *batch, i, j = where = near.nonzero(as_tuple=True)
    if len(i):
        i, j = _row_numbers(x, z)[(*batch, i)], _row_numbers(y, z)[(*batch, j)]
        squares = _SquaredDifferences.apply(x.flatten(0, -2), y.flatten(0, -2), i, j)
        z[where] = squares * scale_x.flatten()[i] * scale_y.flatten()[j]
    return z


def _row_numbers(x: Tensor, z: Tensor) -> Tensor:
    """Number the points of ``x``, and broadcast those numbers over the batch axes of ``z``."""
    rows = x.shape[:-1]
    return torch.arange(rows.numel(), device=x.device).view(rows).expand(*z.shape[:-2], -1)


class _SquaredDifferences(torch.autograd.Function):
    """``|x[i] - y[j]|^2``. Autograd would keep every difference: d times the memory."""

    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, y: Tensor, i: Tensor, j: Tensor) -> Tensor:
        return torch.cat([square(x[a] - y[b])[:, 0] for a, b in _chunks(x, i, j)])

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, y, i, j = ctx.saved_tensors
        of_x, of_y = grad.new_zeros(x.shape), grad.new_zeros(y.shape)
        for a, b, weight in _chunks(x, i, j, grad):
            pull = 2 * weight[:, None] * (x[a] - y[b])
            of_x, of_y = of_x.index_add(0, a, pull), of_y.index_add(0, b, -pull)
        return of_x, of_y, None, None


def _chunks(x: Tensor, *lists: Tensor) -> Iterator[tuple[Tensor, ...]]:
    return zip(*(values.split(max(1, _CHUNK // x.shape[1])) for values in lists), strict=True)
