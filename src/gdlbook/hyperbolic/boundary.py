"""Keep points inside the ball, and say so when floating point runs out of room."""

import math
import warnings

import torch
from torch import Tensor

from gdlbook.hyperbolic.formulas import length, square

# A point r from the origin has 1 - |x| = 2 exp(-r), nearly. At these limits that gap is still
# 250,000 rounding steps wide in float64, and 10 in float32.
_RANGE = {torch.float64: 25.0, torch.float32: 15.0}


class SaturationWarning(RuntimeWarning):
    """A point lay beyond :func:`max_distance` and was pulled back, losing its radial gradient."""


def max_distance(dtype: torch.dtype = torch.float64, *, c: float | Tensor = 1.0) -> float:
    r"""How far from the origin a point may lie: :math:`25/\sqrt c`, in float32 :math:`15/\sqrt c`.

    Nothing is clipped within this range. Rounding moves a point :math:`r` from the origin of
    the unit ball by about :math:`\varepsilon e^r / 4`: by 2e-10 at :math:`r = 15` in float64,
    but by 0.1 in float32. Hence the models of this package use float64.

    Parameters
    ----------
    dtype
        The floating-point type of the points: ``torch.float64`` or ``torch.float32``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import max_distance
    >>> max_distance(), max_distance(torch.float32, c=4.0)
    (25.0, 7.5)
    """
    if dtype not in _RANGE:
        raise TypeError(f"the ball needs float64 or float32, got {dtype}; use .double()")
    return _RANGE[dtype] / math.sqrt(curvature_value(c))


def project(x: Tensor, *, c: float | Tensor = 1.0) -> Tensor:
    """Pull points beyond :func:`max_distance` back to it, with a :class:`SaturationWarning`.

    Parameters
    ----------
    x
        Any finite vectors, of shape ``(..., d)``. Those within range keep their exact values.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import project
    >>> project(torch.tensor([0.6, 0.7]))
    tensor([0.6000, 0.7000])
    """
    return shorten(x, math.tanh(max_distance(x.dtype) / 2), c)


def shorten(v: Tensor, limit: float, c: float | Tensor) -> Tensor:
    """Scale down, with a warning, the vectors for which ``sqrt(c) |v|`` passes ``limit``."""
    if not warn_if_beyond(length(v.detach(), curvature_value(c)), limit):
        return v
    return v / (length(v, c) / limit).clamp_min(1)


def checked_gap(x: Tensor, c: float | Tensor) -> Tensor:
    r"""Return :math:`1 - c\|x\|^2` with shape ``(..., 1)``; refuse points outside the ball."""
    radius, relative = curvature_value(c) ** -0.5, c * square(x)
    if (most := finite_max(relative)) >= 1:
        raise ValueError(
            f"point {int(relative.argmax())} has length {radius * most**0.5:.9g}, outside the "
            f"open ball of radius {radius:.9g}; map vectors in with expmap0"
        )
    return 1 - relative


def curvature_value(c: float | Tensor) -> float:
    """Return ``c`` as a float, having checked that it is one positive number."""
    if isinstance(c, Tensor) and c.dim():
        raise ValueError(f"c must be a number or a 0-d tensor, got shape {tuple(c.shape)}")
    if not 0 < (c := float(c.item() if isinstance(c, Tensor) else c)) < math.inf:
        raise ValueError(f"c must be positive and finite (the curvature is -c), got {c}")
    return c


def warn_if_beyond(lengths: Tensor, limit: float) -> bool:
    """Whether any of ``lengths`` passes ``limit``. If so, warn that the caller cuts it short."""
    if finite_max(lengths) <= limit:
        return False
    # The words never vary, so that Python shows them once and not at every step.
    remedy = "use float64, " if lengths.dtype == torch.float32 else ""
    warnings.warn(
        f"points more than {_RANGE[lengths.dtype]:g} / sqrt(c) from the origin were pulled back, "
        f"since {lengths.dtype} cannot hold them; {remedy}scale the inputs down, or lower c or the "
        f"learning rate",
        SaturationWarning,
        stacklevel=1,
    )
    return True


def finite_max(lengths: Tensor) -> float:
    """The largest of ``lengths``, or 0 if there are none. Refuse NaN and infinity."""
    most = lengths.detach().max().item() if lengths.numel() else 0.0
    if not math.isfinite(most):
        raise ValueError(
            f"a point or tangent vector has length {most}; check the inputs, "
            f"or lower the learning rate"
        )
    return most
