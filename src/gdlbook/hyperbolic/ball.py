"""Möbius operations and maps in the Poincaré ball of curvature -c.

Points lie along the last axis and leading axes broadcast. Each function checks its arguments,
applies an equation from ``formulas``, and keeps the result in range. The cost is linear in the
size of the result.
"""

import torch
from torch import Tensor

from gdlbook.hyperbolic import formulas
from gdlbook.hyperbolic.boundary import (
    checked_gap,
    finite_max,
    max_distance,
    project,
    shorten,
)


def conformal_factor(x: Tensor, *, c: float | Tensor = 1.0) -> Tensor:
    r"""Return :math:`\lambda_x = 2 / (1 - c\|x\|^2)`, the local scale, with shape ``(..., 1)``.

    Parameters
    ----------
    x
        Points in the ball, of shape ``(..., d)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import conformal_factor
    >>> conformal_factor(torch.tensor([0.5, 0.5]))
    tensor([4.])
    """
    return 2 / checked_gap(x, c)


def mobius_add(x: Tensor, y: Tensor, *, c: float | Tensor = 1.0) -> Tensor:
    r"""Return :math:`x \oplus y`: where ``y`` goes when the origin is slid to ``x``.

    With :math:`s = x + y` and :math:`g_x = 1 - c\|x\|^2`,

    .. math:: x \oplus y = \frac{g_x s + c\|s\|^2 x}{g_x g_y + c\|s\|^2}.

    It is neither commutative nor associative.

    Parameters
    ----------
    x
        The points that the origin is slid to, of shape ``(..., d)``.
    y
        The points that are moved, of shape ``(..., d)``. Leading axes broadcast with those of
        ``x``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import mobius_add
    >>> mobius_add(torch.tensor([0.5]), torch.tensor([0.5]))
    tensor([0.8000])
    """
    total = formulas.mobius_add(x, y, checked_gap(x, c), checked_gap(y, c), c)
    return project(total, c=c)


def expmap0(v: Tensor, *, c: float | Tensor = 1.0) -> Tensor:
    r"""Map a tangent vector at the origin to the point :math:`2\|v\|` away in its direction.

    .. math:: \exp_0(v) = \tanh(\sqrt c\|v\|) \frac{v}{\sqrt c\|v\|}

    Parameters
    ----------
    v
        Tangent vectors at the origin, of shape ``(..., d)``. The points have the same shape.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import expmap0
    >>> expmap0(torch.tensor([1., 0.]))
    tensor([0.7616, 0.0000])
    """
    return formulas.expmap0(shorten(v, max_distance(v.dtype) / 2, c), c)


def logmap0(x: Tensor, *, c: float | Tensor = 1.0) -> Tensor:
    r"""Invert :func:`expmap0`: map a point to a tangent vector at the origin.

    .. math:: \log_0(x) = \operatorname{artanh}(\sqrt c\|x\|) \frac{x}{\sqrt c\|x\|}

    Parameters
    ----------
    x
        Points in the ball, of shape ``(..., d)``. The vectors have the same shape.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import expmap0, logmap0
    >>> logmap0(expmap0(torch.tensor([1., 2.], dtype=torch.float64)))
    tensor([1.0000, 2.0000], dtype=torch.float64)
    """
    checked_gap(x.detach(), c)
    return formulas.logmap0(x, c)


def mobius_scalar_mul(r: float | Tensor, x: Tensor, *, c: float | Tensor = 1.0) -> Tensor:
    r"""Return :math:`r \otimes x = \exp_0(r \log_0 x)`, ``r`` times as far from the origin.

    Parameters
    ----------
    r
        The factor. A tensor broadcasts against ``x``: shape ``(..., 1)`` gives each point its own
        factor, and ``(..., d)`` gives :math:`\operatorname{diag}(r) \otimes x`.
    x
        Points in the ball, of shape ``(..., d)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import mobius_scalar_mul
    >>> mobius_scalar_mul(2, torch.tensor([0.5]))
    tensor([0.8000])
    """
    return expmap0(r * logmap0(x, c=c), c=c)


def mobius_matvec(m: Tensor, x: Tensor, *, c: float | Tensor = 1.0) -> Tensor:
    r"""Return the points :math:`M \otimes x = \exp_0(M \log_0 x)`, of shape ``(..., out)``.

    Where :math:`Mx = 0` the result is the origin, and its gradient does not vanish.

    Parameters
    ----------
    m
        The matrix :math:`M`, of shape ``(out, d)``.
    x
        Points in the ball, of shape ``(..., d)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import mobius_matvec
    >>> mobius_matvec(torch.tensor([[0., 2.]]), torch.tensor([0., 0.5]))
    tensor([0.8000])
    """
    return expmap0(torch.nn.functional.linear(logmap0(x, c=c), m), c=c)


def add_bias(v: Tensor, bias: Tensor, *, c: float | Tensor = 1.0) -> Tensor:
    r"""Return :math:`\log_0(\exp_0 v \oplus \exp_0 b)`: a Möbius bias, between tangent vectors.

    Neither :math:`\exp_0 v` nor the sum is formed, so ``v`` may have any length. The work is done
    in float64, and the result has the dtype of ``v``.

    >>> import torch
    >>> from gdlbook.hyperbolic.ball import add_bias
    >>> add_bias(torch.tensor([500.]), torch.tensor([-2.]))
    tensor([498.])
    """
    wide, (y, gap_y) = v.double(), formulas.step(shorten(bias.double(), max_distance() / 2, c), c)
    t = formulas.length(wide, c)
    finite_max(t)
    # Beyond 40, a bias only changes the length by a constant. That part of v is added back.
    kept = t.clamp_max(40)
    x, gap_x = kept.tanh() / t * wide, kept.cosh() ** -2
    return (formulas.log_of_sum(x, y, gap_x, gap_y, c) + (1 - kept / t) * wide).to(v.dtype)


def expmap(x: Tensor, v: Tensor, *, c: float | Tensor = 1.0) -> Tensor:
    r"""Follow the geodesic that leaves ``x`` along ``v``, for the length :math:`\lambda_x\|v\|`.

    .. math:: \exp_x(v) = x \oplus \exp_0(\lambda_x v / 2)

    Parameters
    ----------
    x
        The starting points in the ball, of shape ``(..., d)``. The end points have the same shape.
    v
        Tangent vectors at ``x``, of shape ``(..., d)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import expmap
    >>> expmap(torch.tensor([0.5]), torch.tensor([0.1]))
    tensor([0.5932])
    """
    gap_x = checked_gap(x, c)
    # A step may cross the whole range. Anything longer ends outside it, and could overflow.
    y, gap_y = formulas.step(shorten(v / gap_x, max_distance(x.dtype) + 1, c), c)
    return project(formulas.mobius_add(x, y, gap_x, gap_y, c), c=c)


def logmap(x: Tensor, y: Tensor, *, c: float | Tensor = 1.0) -> Tensor:
    r"""Return the tangent vector at ``x`` that :func:`expmap` takes to ``y``.

    .. math:: \log_x(y) = \frac{2}{\lambda_x} \log_0((-x) \oplus y)

    Parameters
    ----------
    x
        The starting points in the ball, of shape ``(..., d)``. The vectors have the same shape.
    y
        The points to reach, of shape ``(..., d)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import expmap, logmap
    >>> x = torch.tensor([0.5])
    >>> logmap(x, expmap(x, torch.tensor([0.1])))
    tensor([0.1000])
    """
    gap_x = checked_gap(x, c)
    return gap_x * formulas.log_of_sum(-x, y, gap_x, checked_gap(y, c), c)


def geodesic(t: float | Tensor, x: Tensor, y: Tensor, *, c: float | Tensor = 1.0) -> Tensor:
    r"""The point a fraction ``t`` along the shortest path: :math:`x \oplus t\otimes(-x \oplus y)`.

    Parameters
    ----------
    t
        0 gives ``x`` and 1 gives ``y``; values outside [0, 1] extend the path. A tensor has shape
        ``(..., 1)``.
    x
        The points in the ball where the paths start, of shape ``(..., d)``.
    y
        The points where they end, of shape ``(..., d)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import geodesic
    >>> geodesic(torch.tensor([[0.], [0.5], [1.]]), torch.tensor([0.]), torch.tensor([0.8]))
    tensor([[0.0000], [0.5000], [0.8000]])
    """
    point = formulas.geodesic(t, x, y, checked_gap(x, c), checked_gap(y, c), c)
    return project(point, c=c)


def transport0(x: Tensor, v: Tensor, *, c: float | Tensor = 1.0) -> Tensor:
    r"""Carry ``v`` from the origin to ``x`` without turning or stretching: :math:`(1-c\|x\|^2)v`.

    Parameters
    ----------
    x
        The points in the ball to carry the vectors to, of shape ``(..., d)``.
    v
        Tangent vectors at the origin, of shape ``(..., d)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import transport0
    >>> transport0(torch.tensor([0.5, 0.5]), torch.tensor([1., 0.]))
    tensor([0.5000, 0.0000])
    """
    return checked_gap(x, c) * v


def transport(x: Tensor, y: Tensor, v: Tensor, *, c: float | Tensor = 1.0) -> Tensor:
    r"""Carry the tangent vector ``v`` along the geodesic from ``x`` to ``y``.

    The result is :math:`(\lambda_x/\lambda_y) \operatorname{gyr}[y, -x] v`, where the gyration
    is a rotation in the plane of ``x`` and ``y``. Inner products are preserved.

    Parameters
    ----------
    x
        The points in the ball to carry the vectors from, of shape ``(..., d)``.
    y
        The points to carry them to, of shape ``(..., d)``.
    v
        Tangent vectors at ``x``, of shape ``(..., d)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import transport
    >>> transport(torch.tensor([0.5, 0.]), torch.tensor([0., 0.]), torch.tensor([0., 0.75]))
    tensor([0., 1.])
    """
    return formulas.transport(x, y, v, checked_gap(x, c), checked_gap(y, c), c)
