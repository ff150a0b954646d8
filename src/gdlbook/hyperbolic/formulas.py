r"""The equations of the Poincaré ball as pure functions, which check and clip nothing.

They are those of Ganea, Bécigneul and Hofmann (2018), rearranged so that nothing cancels near the
boundary. Points lie along the last axis. ``gap_x`` is :math:`1 - c\|x\|^2`: it is an argument
because a caller may know it to more digits than the coordinates of ``x`` hold. The public functions
in ``ball`` and ``distances`` state each equation, check the arguments and keep results in range.
"""

import torch
from torch import Tensor

# Ratios such as tanh(t) / t are 1 to the last bit below this, so a floor on t changes no value
# and gives the right gradient at 0.
TINY = 1e-15


def dot(x: Tensor, y: Tensor) -> Tensor:
    """The inner product over the last axis, which is kept."""
    return (x * y).sum(-1, keepdim=True)


def square(x: Tensor) -> Tensor:
    """The squared length over the last axis, which is kept."""
    return dot(x, x)


def norm(x: Tensor) -> Tensor:
    """The length over the last axis, which is kept. Its gradient at 0 is 0."""
    return torch.linalg.vector_norm(x, dim=-1, keepdim=True)


def length(x: Tensor, c: float | Tensor) -> Tensor:
    r""":math:`\sqrt c\|x\|`, the length in units of the ball's radius, but at least ``TINY``."""
    return (c * square(x)).clamp_min(TINY**2).sqrt()


def expmap0(v: Tensor, c: float | Tensor) -> Tensor:
    """The exponential map at the origin."""
    t = length(v, c)
    return t.tanh() / t * v


def logmap0(x: Tensor, c: float | Tensor) -> Tensor:
    """The logarithmic map at the origin."""
    t = length(x, c)
    return t.atanh() / t * x


def mobius_add(x: Tensor, y: Tensor, gap_x: Tensor, gap_y: Tensor, c: float | Tensor) -> Tensor:
    r""":math:`x \oplus y`."""
    s = x + y
    cs2 = c * square(s)
    return (gap_x * s + cs2 * x) / (gap_x * gap_y + cs2)


def distance(x: Tensor, y: Tensor, gap_x: Tensor, gap_y: Tensor, c: float | Tensor) -> Tensor:
    """The distance, with the last axis kept."""
    return 2 / c**0.5 * (norm(x - y) * (c / (gap_x * gap_y)).sqrt()).asinh()


def step(v: Tensor, c: float | Tensor) -> tuple[Tensor, Tensor]:
    r""":math:`\exp_0 v` and its gap, which is right even where the point rounds to the boundary."""
    t = length(v, c)
    return t.tanh() / t * v, t.cosh() ** -2


def log_of_sum(x: Tensor, y: Tensor, gap_x: Tensor, gap_y: Tensor, c: float | Tensor) -> Tensor:
    r""":math:`\log_0(x \oplus y)`, without forming the sum, which may lie out of range."""
    s = x + y
    cs2 = c * square(s)
    sinh = (cs2 / (gap_x * gap_y)).clamp_min(TINY**2).sqrt()  # of half the sum's distance from 0
    scale = sinh.asinh() / (sinh * (1 + sinh**2).sqrt() * gap_x * gap_y)
    return scale * gap_x * s + scale * cs2 * x


def geodesic(
    t: float | Tensor, x: Tensor, y: Tensor, gap_x: Tensor, gap_y: Tensor, c: float | Tensor
) -> Tensor:
    """Interpolate between the ends, as on a sphere: exact at both, however far apart they are."""
    d = (c**0.5 * distance(x, y, gap_x, gap_y, c)).clamp_min(TINY)
    a, b = ((1 - t) * d).sinh() / d.sinh(), (t * d).sinh() / d.sinh()
    weight_x, weight_y = 2 * a / gap_x, 2 * b / gap_y
    return (weight_x * x + weight_y * y) / (weight_x + weight_y + (1 - a - b))


def transport(
    x: Tensor, y: Tensor, v: Tensor, gap_x: Tensor, gap_y: Tensor, c: float | Tensor
) -> Tensor:
    """Parallel transport. The gyration adds multiples of ``x`` and of ``y - x`` to ``v``."""
    s = y - x
    cs2, sv, xv = c * square(s), c * dot(s, v), c * dot(x, v)
    turn = (gap_x * sv - cs2 * xv) * x + ((gap_x - 1) * sv - (gap_y + cs2) * xv) * s
    return gap_y / gap_x * (v + 2 / (gap_x * gap_y + cs2) * turn)
