"""Möbius arithmetic for long chains of small operations, such as a recurrent network.

The functions of ``ball`` measure, check and project every argument, which in a loop costs more
than the arithmetic. Here a point carries its gap along, so only the maps check anything.
``Space.chain`` picks the geometry.
"""

from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from torch import Tensor

from gdlbook.hyperbolic.boundary import max_distance, warn_if_beyond
from gdlbook.hyperbolic.formulas import TINY


@dataclass(slots=True)
class Points:
    """Points of the unit ball, as columns ``(..., d, n)``, with their gaps ``1 - |x|^2``.

    ``+`` is Möbius addition, which Python evaluates from left to right. Columns let a processor
    work along the batch, which is long, and not along the coordinates, which are few.
    """

    x: Tensor
    gap: Tensor

    def __add__(self, other: Points) -> Points:
        s = self.x + other.x
        square, product = _square(s), self.gap * other.gap
        scale = (square + product).reciprocal()
        return Points((self.gap * s).addcmul(square, self.x) * scale, product * scale)

    def __neg__(self) -> Points:
        return Points(-self.x, self.gap)

    def __getitem__(self, index: Any) -> Points:
        return Points(self.x[index], self.gap[index])

    def split(self, sizes: list[int], dim: int) -> list[Points]:
        """Cut along a batch axis, like ``Tensor.split``."""
        return list(map(Points, self.x.split(sizes, dim), self.gap.split(sizes, dim), strict=True))


Point = TypeVar("Point", Points, Tensor)


class Chain(Protocol[Point]):
    """The maps at the origin, between tangent columns and points that add with ``+``."""

    def exp(self, v: Tensor) -> Point:
        """The exponential map."""

    def log(self, point: Point) -> Tensor:
        """The logarithmic map."""

    def project(self, point: Point) -> tuple[Point, Tensor]:
        """Pull a point back into range if it has left; return it and its logarithm."""


class BallChain:
    """A :class:`Chain` in the ball of curvature ``-c``, which is the unit ball over ``sqrt(c)``."""

    def __init__(self, c: float) -> None:
        self.root = c**0.5

    def exp(self, v: Tensor) -> Points:
        v = v * self.root
        length = _length(v)
        # A step may cross the whole range. Anything longer ends outside it, and could overflow.
        return _along(v, length, _at_most(length, max_distance(v.dtype) + 1))

    def log(self, point: Points) -> Tensor:
        length = _length(point.x)
        return point.x * (_artanh(length, point.gap) / (length * self.root))

    def project(self, point: Points) -> tuple[Points, Tensor]:
        length = _length(point.x)
        half = _at_most(_artanh(length, point.gap), max_distance(length.dtype) / 2)
        return _along(point.x, length, half), point.x * (half / (length * self.root))


class FlatChain:
    """A :class:`Chain` in the limit of no curvature: points are tensors and the maps do nothing."""

    def exp(self, v: Tensor) -> Tensor:
        return v

    log = exp

    def project(self, point: Tensor) -> tuple[Tensor, Tensor]:
        return point, point


def _at_most(length: Tensor, limit: float) -> Tensor:
    return length.clamp_max(limit) if warn_if_beyond(length, limit) else length


def _square(x: Tensor) -> Tensor:
    return (x * x).sum(-2, keepdim=True)


def _length(x: Tensor) -> Tensor:
    return (_square(x) + TINY**2).sqrt()


def _artanh(length: Tensor, gap: Tensor) -> Tensor:
    """Half a point's distance from the origin; right even where its length rounds to 1."""
    return (length * gap.rsqrt()).asinh()


def _along(v: Tensor, length: Tensor, half: Tensor) -> Points:
    """The point ``2 * half`` from the origin in the direction of ``v``, whose length is given."""
    return Points(v * (half.tanh() / length), half.cosh() ** -2)
