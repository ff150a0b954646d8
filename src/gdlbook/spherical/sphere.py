"""Real spherical harmonics, and the Fourier transform on the sphere."""

import math
from typing import NamedTuple

import torch
from scipy.special import roots_legendre
from torch import Tensor

from gdlbook._cache import remember
from gdlbook._checks import check_size
from gdlbook.sparse import SparseMatrix

MAX_RESOLUTION = 64
FINER = "for finer detail, use spectral.ChebConv on a sparse graph of points on the sphere"


def harmonics(points: Tensor, bandwidth: int) -> Tensor:
    r"""Evaluate the real spherical harmonics in the directions of ``points``.

    The result is ``(..., bandwidth**2)``, with :math:`Y^l_m` at index :math:`l^2 + l + m`. Orders
    :math:`m < 0` vary as the sine of the longitude, and the others as the cosine. Each has mean
    square 1 over the sphere, so :math:`Y^0 = 1` and :math:`Y^1 = \sqrt 3 (y, z, x)`. A point costs
    :math:`O(B^2)` operations at bandwidth :math:`B`.

    Parameters
    ----------
    points
        Non-zero vectors, of shape ``(..., 3)``. Their lengths do not matter.
    bandwidth
        The number of degrees :math:`B`, at most 64: those from 0 to :math:`B - 1` are evaluated.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spherical import harmonics
    >>> harmonics(torch.tensor([0.0, 0, 1]), 2)
    tensor([1.0000, 0.0000, 1.7321, 0.0000])
    """
    check_bandwidth(bandwidth, bandwidth)
    if points.shape[-1:] != (3,):
        raise ValueError(f"points must have shape (..., 3), got {tuple(points.shape)}")
    length = points.norm(dim=-1, keepdim=True)
    if not (length.isfinite() & (length > 0)).all():
        raise ValueError("points must be finite and not zero, to have a direction")
    # With the points along the last axis, every step below works on whole contiguous rows.
    x, y, z = (points / length).reshape(-1, 3).T.contiguous().split(1)

    # Each order follows from the last two degrees, but for the outermost pair, which are the parts
    # of (x + iy)^l. No angle is used, so the poles need no special case.
    degrees = torch.arange(bandwidth, dtype=z.dtype, device=z.device)[:, None, None]
    orders = torch.arange(-bandwidth, bandwidth, dtype=z.dtype, device=z.device)[:, None]
    ratio = ((4 * degrees**2 - 1) / (degrees**2 - orders**2)).sqrt()
    rows, turn = [torch.ones_like(z)], torch.complex(x, y)
    wave = torch.full_like(turn, math.sqrt(2))
    for degree in range(1, bandwidth):
        up = ratio[degree, bandwidth - degree + 1 : bandwidth + degree]
        inner = z * rows[-1]
        if degree > 1:
            down = ratio[degree - 1, bandwidth - degree + 2 : bandwidth + degree - 1]
            inner[1:-1].addcdiv_(rows[-2], down, value=-1)
        wave = turn * wave * math.sqrt(1 + 1 / (2 * degree))
        rows.append(torch.cat([wave.imag, inner.mul_(up), wave.real]))
    return torch.cat(rows).T.reshape(*points.shape[:-1], bandwidth**2)


def check_bandwidth(bandwidth: int, resolution: int) -> None:
    """Raise unless a grid of ``resolution`` rings can hold the degrees below ``bandwidth``."""
    for name, value in ("bandwidth", bandwidth), ("resolution", resolution):
        if not hasattr(value, "__index__") or value < 1:
            raise ValueError(f"{name} must be a positive integer, got {value!r}")
    if resolution < bandwidth:
        raise ValueError(f"resolution {resolution} is too coarse for bandwidth {bandwidth}")
    check_size("the resolution", resolution, MAX_RESOLUTION, unit="rings", instead=FINER)


def check_rows(name: str, x: Tensor, rows: int) -> None:
    """Raise unless ``x`` is real floating point, with ``rows`` entries along its first axis."""
    if x.shape[:1] != (rows,):
        raise ValueError(f"{name} must have shape ({rows}, ...), got {tuple(x.shape)}")
    if not x.is_floating_point():
        raise TypeError(f"{name} must be real floating point, got {x.dtype}; use .float()")


class Tables(NamedTuple):
    """A transform, split into a Fourier series round each ring and a sparse step between rings."""

    waves: Tensor  # (angles, orders): the sines and cosines of an angle
    to_rings: SparseMatrix  # from a spectrum to each ring's Fourier series
    from_rings: SparseMatrix


class Transform:
    """What the two grids share: tables that are built once for each dtype and device."""

    def __init__(self, resolution: int, bandwidth: int | None):
        self.resolution = resolution
        self.bandwidth = resolution if bandwidth is None else bandwidth
        check_bandwidth(self.bandwidth, resolution)

    def _factorise(self) -> Tables:
        raise NotImplementedError

    def _waves(self) -> Tensor:
        order = torch.arange(1 - self.bandwidth, self.bandwidth)
        angle = torch.arange(2 * self.resolution).double() * torch.pi / self.resolution
        phase = angle[:, None] * order.abs()
        return torch.where(order < 0, phase.sin(), phase.cos())

    def _tables(self, like: Tensor) -> Tables:
        def build() -> Tables:
            with torch.device("cpu"):
                waves, *matrices = self._factorise()
            moved = [matrix.to(like.dtype).to(like.device) for matrix in matrices]
            return Tables(waves.to(like), *moved)

        return remember(self, (like.dtype, like.device), build)


class Sphere(Transform):
    r"""A grid on the sphere, and the transform between values on it and harmonic coefficients.

    There are ``resolution`` rings from north to south, at the Gauss–Legendre nodes of
    :math:`\cos\beta`, each with ``2 * resolution`` equally spaced points. A weighted sum then gives
    the exact mean of any product of two harmonics of degree below ``resolution``. The transforms
    act on the first axis and follow their input's dtype and device. They handle the longitude and
    the rings one at a time, in :math:`O(B^3)` operations where a table needs :math:`O(B^4)`.

    Parameters
    ----------
    resolution
        The number of rings, at most 64.
    bandwidth
        The transforms keep the degrees below this, which is at most ``resolution``. ``None`` takes
        ``resolution``.

    Attributes
    ----------
    points
        Unit vectors, ring by ring, of shape ``(2 * resolution**2, 3)``. Like the other three, they
        are float64 on the CPU.
    weights
        Each point's weight in an integral, of shape ``(2 * resolution**2,)``. They sum to 1.
    beta
        Each ring's angle from the north pole, in radians, of shape ``(resolution,)``.
    alpha
        The longitudes of a ring's points, in radians, of shape ``(2 * resolution,)``.

    Examples
    --------
    >>> from gdlbook.spherical import Sphere
    >>> sphere = Sphere(2)
    >>> z = sphere.points[:, 2]
    >>> sphere.analyse(5 + 3**0.5 * z).round().abs().tolist()
    [5.0, 0.0, 1.0, 0.0]
    """

    def __init__(self, resolution: int, *, bandwidth: int | None = None):
        super().__init__(resolution, bandwidth)
        nodes, weights = map(torch.from_numpy, roots_legendre(resolution))
        self.beta = (-nodes).acos()
        self.alpha = torch.arange(2 * resolution, device="cpu").double() * torch.pi / resolution
        beta, alpha = torch.cartesian_prod(self.beta, self.alpha).T
        self.points = torch.stack(
            [beta.sin() * alpha.cos(), beta.sin() * alpha.sin(), beta.cos()], 1
        )
        self.weights = weights.repeat_interleave(2 * resolution) / (4 * resolution)

    @property
    def basis(self) -> Tensor:
        """The harmonics at the grid's points, ``(points, bandwidth**2)``."""
        return remember(self, "basis", lambda: harmonics(self.points, self.bandwidth))

    def analyse(self, values: Tensor) -> Tensor:
        r"""Return the spectrum :math:`\hat f = \int f\,Y`, of shape ``(bandwidth**2, ...)``.

        Parameters
        ----------
        values
            The signal :math:`f` at each of the grid's points, of shape ``(points, ...)``.
        """
        check_rows("values", values, len(self.points))
        waves, _, from_rings = self._tables(values)
        h = waves.T @ values.reshape(self.resolution, len(waves), values[0].numel())
        return from_rings @ h.view(from_rings.shape[1], *values.shape[1:])

    def synthesise(self, coefficients: Tensor) -> Tensor:
        r"""Return the values :math:`f = \hat f \cdot Y` on the grid, of shape ``(points, ...)``.

        Parameters
        ----------
        coefficients
            The spectrum :math:`\hat f`, of shape ``(bandwidth**2, ...)``, in the order of
            :func:`harmonics`.
        """
        check_rows("coefficients", coefficients, self.bandwidth**2)
        waves, to_rings, _ = self._tables(coefficients)
        h = (to_rings @ coefficients).view(self.resolution, waves.shape[1], coefficients[0].numel())
        return (waves @ h).view(len(self.points), *coefficients.shape[1:])

    def _factorise(self) -> Tables:
        """Write each harmonic, on each ring, as a height times one wave of the longitude."""
        rings, orders, size = self.resolution, 2 * self.bandwidth - 1, self.bandwidth**2
        ring, column = torch.cartesian_prod(torch.arange(rings), torch.arange(size)).T
        degree = column.double().sqrt().long()
        order = column - degree**2 - degree
        # At longitude 0 the cosine is 1, and the sine of the same order has the same height.
        heights = harmonics(self.points[:: 2 * rings], self.bandwidth)
        values = heights[ring, degree**2 + degree + order.abs()]
        row = ring * orders + order + self.bandwidth - 1
        to_rings = SparseMatrix.from_entries(row, column, values, (rings * orders, size))
        weights = self.weights[:: 2 * rings].repeat_interleave(orders)
        return Tables(self._waves(), to_rings, to_rings.T.scaled(columns=weights))
