"""Distances in the Poincaré ball, between matched points or between all pairs."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from gdlbook._checks import check_size
from gdlbook.checks import avoids_read, deferred_checks
from gdlbook.hyperbolic.boundary import gap, max_distance
from gdlbook.hyperbolic.vectors import dot, norm, times

# Nearly equal pairs are recomputed this many coordinates at a time.
_CHUNK = 2**20


@deferred_checks()
def distance(x: Tensor, y: Tensor, *, c: float | Tensor = 1.0) -> Tensor:
    r"""The distance between matched points. Leading axes broadcast; the last is dropped.

    .. math:: d(x, y) = \frac{2}{\sqrt c} \operatorname{arsinh}
              \frac{\sqrt c\,\|x - y\|}{\sqrt{(1 - c\|x\|^2)(1 - c\|y\|^2)}}

    At equal points it is 0, and so is its gradient. A point outside the ball is an error.

    >>> distance(torch.tensor([0., 0.]), torch.tensor([0.5, 0.])).exp()
    tensor(3.)
    """
    if x.shape[-1:] != y.shape[-1:]:
        raise ValueError(f"x and y differ in dimension: {tuple(x.shape)} and {tuple(y.shape)}")
    unit = _unit_distance(x, y, _scale(x, c), _scale(y, c)).squeeze(-1)
    return times(c**-0.5, unit)


def distance0(x: Tensor, *, c: float | Tensor = 1.0) -> Tensor:
    r"""The distance from the origin, :math:`(2/\sqrt c)\operatorname{artanh}(\sqrt c\|x\|)`.

    >>> distance0(torch.tensor([[0., 0.], [0.5, 0.]])).exp()
    tensor([1., 3.])
    """
    return distance(x, x.new_zeros(x.shape[-1]), c=c)


@deferred_checks()
def listed_distance(x: Tensor, pairs: Tensor, *, c: float | Tensor = 1.0) -> Tensor:
    """The distance between the two rows of ``x`` named by each column of ``pairs``."""
    # Pairs outnumber points, so the part that needs only one point is done first.
    (i, j), scale = pairs, _scale(x, c).sqrt().squeeze(1)
    sinh = listed_norm(x, pairs) * scale.index_select(0, i) * scale.index_select(0, j)
    return sinh.asinh() * (2 * c**-0.5)


def listed_norm(x: Tensor, pairs: Tensor) -> Tensor:
    """The Euclidean counterpart of :func:`listed_distance`."""
    return norm(x.index_select(0, pairs[0]) - x.index_select(0, pairs[1])).squeeze(1)


@deferred_checks()
def pairwise_distance(x: Tensor, y: Tensor, c: float | Tensor = 1.0) -> Tensor:
    r"""All distances between ``x`` of shape ``(..., n, d)`` and ``y`` of shape ``(..., m, d)``.

    Expanding :math:`\|x - y\|^2` turns the work into one matrix product, so the result,
    ``(..., n, m)``, is as large as any tensor made. The expansion cancels for nearly equal points:
    those pairs are recomputed as in :func:`distance`, so equal points give exactly 0 and a zero
    gradient. In float64 the relative error is under 1e-8 up to :math:`15/\sqrt c` from the
    origin.

    Time is :math:`O(nmd)` and memory :math:`O(nm)`, limited to 250 million distances. Listing the
    nearly equal pairs makes a GPU wait, so there a small input goes to :func:`distance` whole.

    >>> x = torch.tensor([[0., 0.], [0.5, 0.], [-0.5, 0.]], dtype=torch.float64)
    >>> pairwise_distance(x, x).exp()
    tensor([[1.0000, 3.0000, 3.0000],
            [3.0000, 1.0000, 9.0000],
            [3.0000, 9.0000, 1.0000]], dtype=torch.float64)
    """
    if min(x.dim(), y.dim()) < 2 or x.shape[-1] != y.shape[-1]:
        raise ValueError(
            f"x and y must have shapes (..., n, d) and (..., m, d), "
            f"got {tuple(x.shape)} and {tuple(y.shape)}"
        )
    batch = np.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    size = math.prod(batch) * x.shape[-2] * y.shape[-2]
    instead = "take a block of rows at a time, or give matched pairs to distance"
    check_size("pairwise_distance", size, 250_000_000, unit="distances", instead=instead)
    if avoids_read(x, extra=size * x.shape[-1]):
        return distance(x.unsqueeze(-2), y.unsqueeze(-3), c=c)

    dtype = torch.result_type(x, y)
    x, y = x.to(dtype), y.to(dtype)
    scale_x, scale_y = _scale(x, c), _scale(y, c)
    result, near = _far_pairs(x, y, scale_x, scale_y)
    if len(near):
        _recompute(
            result, near, *(part.expand(*batch, -1, -1) for part in (x, y, scale_x, scale_y))
        )
    return times(c**-0.5, result)


def _scale(x: Tensor, c: float | Tensor) -> Tensor:
    """Return sqrt(c) / (1 - c |x|^2). In float32 that subtraction would leave few digits."""
    max_distance(x.dtype)
    wide = x if x.device.type == "mps" else x.double()
    return times(c**0.5, gap(wide, c=c).reciprocal()).to(x.dtype)


def _unit_distance(x: Tensor, y: Tensor, scale_x: Tensor, scale_y: Tensor) -> Tensor:
    return 2 * (norm(x - y) * (scale_x * scale_y).sqrt()).asinh()


def _recompute(
    result: Tensor, near: Tensor, x: Tensor, y: Tensor, scale_x: Tensor, scale_y: Tensor
) -> None:
    """Fill in the entries ``near`` of ``result``, which are 0, from differences of points."""

    def ends(pairs: Tensor) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...]]:
        *batch, i, j = pairs.unbind(1)
        return (*batch, i), (*batch, j)

    def exact(pairs: Tensor) -> Tensor:
        i, j = ends(pairs)
        return _unit_distance(x[i], y[j], scale_x[i], scale_y[j]).squeeze(-1)

    if len(near) * x.shape[-1] > _CHUNK:  # keep no pairs-by-d tensor for the backward pass
        chunks = near.split(max(1, _CHUNK // x.shape[-1]))
        found = torch.cat([checkpoint(exact, chunk, use_reentrant=False) for chunk in chunks])
    else:
        i, j = ends(near)
        if torch.equal(
            x.detach()[i], y.detach()[j]
        ):  # usual when points are compared to themselves
            return
        found = exact(near)
    result.index_put_(near.unbind(1), found, accumulate=True)


def _far_pairs(x: Tensor, y: Tensor, scale_x: Tensor, scale_y: Tensor) -> tuple[Tensor, Tensor]:
    """arcosh(1 + z) for z = 2 |x - y|^2 scale_x scale_y, by one product of widened points.

    Gives 0 where z is too small to trust, and lists those entries.
    """
    # Measuring from the mean keeps a tight cluster from counting as nearly equal throughout.
    centre = y.detach().sum(-2, keepdim=True) / max(1, y.shape[-2])
    p, q = x - centre, y - centre
    square_p, square_q = dot(p, p), dot(q, q)
    u = torch.cat([-2 * p, square_p, torch.ones_like(square_p)], -1) * (2 * scale_x)
    v = torch.cat([q, torch.ones_like(square_q), square_q], -1) * scale_y
    z = u @ v.mT
    with torch.no_grad():  # below this, the product has lost a third of its digits
        near = (z <= 2 * torch.finfo(z.dtype).eps ** (1 / 3) * u[..., -2:-1] * scale_y.mT).nonzero()
    if len(near):
        z[near.unbind(1)] = 1  # any value at which the root has a derivative
    result = (z + (z * (z + 2)).sqrt()).log1p()
    if len(near):
        result[near.unbind(1)] = 0
    return result, near
