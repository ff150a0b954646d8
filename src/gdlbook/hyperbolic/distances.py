"""Distances in the Poincaré ball: between matched points, between all pairs, and to hyperplanes."""

import math

import numpy as np
import torch
from torch import Tensor

from gdlbook._checks import check_size
from gdlbook.hyperbolic import formulas
from gdlbook.hyperbolic._all_pairs import cosh_minus_one
from gdlbook.hyperbolic.boundary import checked_gap, max_distance
from gdlbook.hyperbolic.formulas import TINY, dot, norm


def distance(x: Tensor, y: Tensor, *, c: float | Tensor = 1.0) -> Tensor:
    r"""The distance between matched points. Leading axes broadcast; the last is dropped.

    .. math:: d(x, y) = \frac{2}{\sqrt c} \operatorname{arsinh}
              \frac{\sqrt c\,\|x - y\|}{\sqrt{(1 - c\|x\|^2)(1 - c\|y\|^2)}}

    At equal points it is 0, and so is its gradient. A point outside the ball is an error.

    Parameters
    ----------
    x
        Points in the ball, of shape ``(..., d)``.
    y
        The point to measure to from each of ``x``, of shape ``(..., d)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import distance
    >>> distance(torch.tensor([0., 0.]), torch.tensor([0.5, 0.])).exp()
    tensor(3.)
    """
    if x.shape[-1:] != y.shape[-1:]:
        raise ValueError(f"x and y differ in dimension: {tuple(x.shape)} and {tuple(y.shape)}")
    return formulas.distance(x, y, precise_gap(x, c), precise_gap(y, c), c).squeeze(-1)


def distance0(x: Tensor, *, c: float | Tensor = 1.0) -> Tensor:
    r"""The distance from the origin, :math:`(2/\sqrt c)\operatorname{artanh}(\sqrt c\|x\|)`.

    Parameters
    ----------
    x
        Points in the ball, of shape ``(..., d)``. The result drops the last axis.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import distance0
    >>> distance0(torch.tensor([[0., 0.], [0.5, 0.]])).exp()
    tensor([1., 3.])
    """
    return distance(x, x.new_zeros(x.shape[-1]), c=c)


def pairwise_distance(x: Tensor, y: Tensor, c: float | Tensor = 1.0) -> Tensor:
    r"""The distance from every point of ``x`` to every point of ``y``.

    Expanding :math:`\|x - y\|^2` turns the work into one matrix product, so the result,
    ``(..., n, m)``, is as large as any tensor made. The expansion cancels for nearly equal points:
    those pairs are recomputed as in :func:`distance`, so equal points give exactly 0 and a zero
    gradient. In float64 the relative error is under 1e-8 up to :math:`15/\sqrt c` from the
    origin.

    Time is :math:`O(nmd)` and memory :math:`O(nm)`, limited to 250 million distances.

    Parameters
    ----------
    x
        Points in the ball, one for each row of the result, of shape ``(..., n, d)``.
    y
        Points in the ball, one for each column of the result, of shape ``(..., m, d)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import pairwise_distance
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
    dtype = torch.result_type(x, y)
    x, y = x.to(dtype), y.to(dtype)
    z = cosh_minus_one(x, y, precise_gap(x, c), precise_gap(y, c), c)
    equal = z == 0
    z = z.masked_fill(equal, 1)  # any value at which the root has a derivative
    arcosh = torch.log1p(z + (z * (z + 2)).sqrt())
    return arcosh.masked_fill(equal, 0) / c**0.5


def hyperplane_distance(x: Tensor, p: Tensor, a: Tensor, *, c: float | Tensor = 1.0) -> Tensor:
    r"""Signed distances, of shape ``(..., m)``, from the points ``x`` to ``m`` hyperplanes.

    Hyperplane :math:`k` passes through ``p[k]`` at right angles to ``a[k]``, and distances are
    positive on the side to which ``a[k]`` points. With :math:`z = (-p) \oplus x`,

    .. math:: \sinh(\sqrt c\,d) = \frac{2\sqrt c\,\langle z, a\rangle}{(1 - c\|z\|^2)\|a\|}.

    Expanding :math:`z` leaves only inner products and the distance from :math:`x` to :math:`p`.
    So the work is two matrix products, :math:`O(md)` for each point, and no tensor of all the
    :math:`z` is made. A zero normal gives 0.

    Parameters
    ----------
    x
        Points in the ball, of shape ``(..., d)``.
    p
        A point on each hyperplane, of shape ``(m, d)``.
    a
        Each hyperplane's normal vector, of shape ``(m, d)``. Only its direction matters.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import hyperplane_distance
    >>> x = torch.tensor([[0.5, 0.], [0., 0.7], [-0.5, 0.]])
    >>> hyperplane_distance(x, torch.zeros(1, 2), torch.tensor([[1., 0.]])).exp()
    tensor([[3.0000], [1.0000], [0.3333]])
    """
    if p.dim() != 2 or p.shape != a.shape or x.shape[-1:] != p.shape[-1:]:
        raise ValueError(
            f"x, p and a must have shapes (..., d), (m, d) and (m, d), "
            f"got {tuple(x.shape)}, {tuple(p.shape)} and {tuple(a.shape)}"
        )
    points = x.reshape(-1, x.shape[-1])
    gap_x, gap_p = precise_gap(points, c), precise_gap(p, c)
    normal = c**0.5 * a / norm(a).clamp_min(TINY)
    offset = dot(p, normal).T
    sinh = 2 * (points @ normal.T - offset) / gap_x
    sinh = sinh - offset * cosh_minus_one(points, p, gap_x, gap_p, c)
    return sinh.asinh().view(*x.shape[:-1], len(p)) / c**0.5


def precise_gap(x: Tensor, c: float | Tensor) -> Tensor:
    """The checked ``1 - c |x|^2``, subtracted in float64, since float32 would leave few digits."""
    max_distance(x.dtype)  # refuses other dtypes
    return checked_gap(x if x.device.type == "mps" else x.double(), c).to(x.dtype)
