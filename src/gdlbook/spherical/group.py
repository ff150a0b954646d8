"""Wigner matrices, and the Fourier transform on the group of rotations."""

import torch
from torch import Tensor

from gdlbook._cache import remember
from gdlbook._checks import check_size
from gdlbook.sparse import SparseMatrix
from gdlbook.spherical.rotations import check_rotations, rotation
from gdlbook.spherical.sphere import FINER, Sphere, Tables, Transform, check_rows, harmonics

MAX_BANDWIDTH = 32


def wigner(rotations: Tensor, bandwidth: int) -> list[Tensor]:
    r"""Return the real Wigner matrices :math:`D^l(R) = \int Y^l(Rx)\,Y^l(x)^\top dx`.

    They satisfy :math:`Y^l(Rx) = D^l(R)\,Y^l(x)`. Entry ``l`` of the list has shape
    ``(..., 2l + 1, 2l + 1)``. A rotation costs :math:`O(B^5)` operations.

    Parameters
    ----------
    rotations
        Rotation matrices, of shape ``(..., 3, 3)``.
    bandwidth
        The number of degrees :math:`B`, at most 32: the list has those from 0 to :math:`B - 1`.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spherical import wigner
    >>> torch.allclose(wigner(torch.eye(3), 2)[1], torch.eye(3), atol=1e-6)
    True
    """
    check_rotations(rotations)
    _check_limit(bandwidth)
    sphere, sizes = Sphere(bandwidth), list(range(1, 2 * bandwidth, 2))
    points = sphere.points.to(rotations)
    fixed = (sphere.basis * sphere.weights[:, None]).to(rotations).split(sizes, -1)
    parts = []
    # In chunks, since each rotation's harmonics take far more memory than its matrices.
    for chunk in rotations.reshape(-1, 3, 3).split(max(1, 2**21 // bandwidth**4)):
        moved = harmonics(points @ chunk.mT, bandwidth).split(sizes, -1)
        parts.append([after.mT @ before for after, before in zip(moved, fixed, strict=True)])
    return [
        torch.cat(pieces).view(*rotations.shape[:-2], size, size)
        for size, pieces in zip(sizes, zip(*parts, strict=True), strict=True)
    ]


def _check_limit(bandwidth: int) -> None:
    check_size("the bandwidth", bandwidth, MAX_BANDWIDTH, unit="degrees", instead=FINER)


def degree_blocks(coefficients: Tensor, *, domain: str) -> list[Tensor]:
    """Split the first axis of a spectrum into a view per degree.

    Parameters
    ----------
    coefficients
        A spectrum, of shape ``(coefficients, ...)``, that holds whole degrees from 0 up.
    domain
        Where the signal lives. On the ``"sphere"``, degree ``l`` is ``(2l + 1, ...)``. On
        ``"rotations"`` it is the matrix ``(2l + 1, 2l + 1, ...)``, stored row by row.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spherical import degree_blocks
    >>> [block.tolist() for block in degree_blocks(torch.arange(10.), domain="rotations")]
    [[[0.0]], [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]]]
    """
    if domain not in ("sphere", "rotations"):
        raise ValueError(f"domain must be 'sphere' or 'rotations', got {domain!r}")
    axes = 1 if domain == "sphere" else 2
    sizes: list[int] = []
    while not sizes or sum(sizes) < len(coefficients):
        sizes.append((2 * len(sizes) + 1) ** axes)
    check_rows(f"a spectrum of whole degrees on the {domain}", coefficients, sum(sizes))
    return [
        part.unflatten(0, (2 * degree + 1,) * axes)
        for degree, part in enumerate(coefficients.split(sizes))
    ]


def rotate(coefficients: Tensor, matrix: Tensor, *, domain: str) -> Tensor:
    r"""Return the spectrum of :math:`f(R^{-1} \cdot)`: each block is multiplied by :math:`D^l(R)`.

    No grid is involved, so the result is exact.

    Parameters
    ----------
    coefficients
        The spectrum of :math:`f`, of shape ``(coefficients, ...)``. The result has the same shape.
    matrix
        The rotation :math:`R`, of shape ``(3, 3)``.
    domain
        Where the signal lives, ``"sphere"`` or ``"rotations"``: see :func:`degree_blocks`.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spherical import rotate, rotation
    >>> north = torch.tensor([0.0, 0, 1, 0])  # degree 1 is ordered (y, z, x)
    >>> rotate(north, rotation(0, torch.pi / 2, 0), domain="sphere").round().abs()
    tensor([0., 0., 0., 1.])
    """
    if matrix.shape != (3, 3):
        raise ValueError(f"expected one 3 × 3 rotation, got shape {tuple(matrix.shape)}")
    parts = degree_blocks(coefficients, domain=domain)
    turned = [
        torch.tensordot(d.to(coefficients), part, 1)
        for d, part in zip(wigner(matrix.double(), len(parts)), parts, strict=True)
    ]
    return torch.cat(turned if domain == "sphere" else [part.flatten(0, 1) for part in turned])


class RotationGroup(Transform):
    r"""A grid on the rotations, and the transform between values on it and Wigner blocks.

    A signal is :math:`g(R) = \sum_l \langle G^l, D^l(R) \rangle`, and
    :math:`G^l = (2l + 1) \int g\,D^l`. The grid is that of ``Sphere(resolution)`` times
    ``2 * resolution`` spins, in the order :math:`(\beta, \alpha, \gamma)`: ``4 * resolution**3``
    rotations. The transforms act on the first axis and follow their input's dtype and device.

    As :math:`D(R) = D(R_z(\alpha))\,D(R_y(\beta))\,D(R_z(\gamma))`, the angles are handled one at
    a time, in :math:`O(B^4)` operations where a table of every :math:`D^l(R)` needs :math:`O(B^6)`.

    Parameters
    ----------
    resolution
        The number of values of :math:`\beta`, at most 64. The other two angles have twice as many.
    bandwidth
        The transforms keep the degrees below this, which is at most 32 and at most ``resolution``.
        ``None`` takes ``resolution``.

    Attributes
    ----------
    size
        The length of a spectrum, :math:`\sum_l (2l + 1)^2`.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spherical import RotationGroup
    >>> group = RotationGroup(3)
    >>> spectrum = torch.randn(group.size)
    >>> values = group.synthesise(spectrum)
    >>> len(values), torch.allclose(group.analyse(values), spectrum, atol=1e-5)
    (108, True)
    """

    def __init__(self, resolution: int, *, bandwidth: int | None = None):
        super().__init__(resolution, bandwidth)
        _check_limit(self.bandwidth)
        self.size = sum((2 * degree + 1) ** 2 for degree in range(self.bandwidth))
        self._sphere = Sphere(resolution)

    @property
    def rotations(self) -> Tensor:
        """The grid, ``(4 * resolution**3, 3, 3)``, in float64 on the CPU."""
        beta, alpha = self._sphere.beta, self._sphere.alpha
        angles = alpha[:, None], beta[:, None, None], alpha
        return remember(self, "rotations", lambda: rotation(*angles).flatten(0, 2))

    @property
    def weights(self) -> Tensor:
        """Each rotation's weight in an integral, ``(4 * resolution**3,)``. They sum to 1."""
        spins = 2 * self.resolution
        return self._sphere.weights.repeat_interleave(spins) / spins

    def synthesise(self, coefficients: Tensor) -> Tensor:
        """Return a signal's values on the grid, of shape ``(rotations, ...)``.

        Parameters
        ----------
        coefficients
            The signal's spectrum, of shape ``(size, ...)``.
        """
        check_rows("coefficients", coefficients, self.size)
        waves, to_rings, _ = self._tables(coefficients)
        (angles, orders), width = waves.shape, coefficients[0].numel()
        h = waves @ (to_rings @ coefficients).view(self.resolution * orders, orders, width)
        h = waves @ h.view(self.resolution, orders, angles * width)
        return h.view(self.resolution * angles**2, *coefficients.shape[1:])

    def analyse(self, values: Tensor) -> Tensor:
        """Return a signal's spectrum, of shape ``(size, ...)``.

        Parameters
        ----------
        values
            The signal at each of :attr:`rotations`, of shape ``(rotations, ...)``.
        """
        check_rows("values", values, 4 * self.resolution**3)
        waves, _, from_rings = self._tables(values)
        (angles, orders), width = waves.shape, values[0].numel()
        h = waves.T @ values.reshape(self.resolution, angles, angles * width)
        h = waves.T @ h.view(self.resolution * orders, angles, width)
        return from_rings @ h.view(self.resolution * orders**2, *values.shape[1:])

    def _factorise(self) -> Tables:
        return Tables(self._waves(), *_ring_matrices(self._sphere, self.bandwidth))


def _ring_matrices(sphere: Sphere, bandwidth: int) -> tuple[SparseMatrix, SparseMatrix]:
    """Write each Wigner entry, on each ring, as two terms wave(alpha) * wave(gamma)."""
    top, rings, orders = bandwidth - 1, sphere.resolution, 2 * bandwidth - 1
    entries = []
    sizes: list[int] = []
    for degree, tilt in enumerate(wigner(rotation(0, sphere.beta, 0), bandwidth)):
        span = torch.arange(-degree, degree + 1)
        ring, m, n = torch.cartesian_prod(torch.arange(rings), span, span).T
        column = len(sizes) + (m + degree) * len(span) + n + degree
        # A turn about z has cos(m angle) at (m, m), and -sin(m angle) at (m, -m).
        for p, left, wave_a in (m, 1, m.abs()), (-m, -m.sign(), -m.abs()):
            for q, right, wave_g in (n, 1, n.abs()), (-n, n.sign(), -n.abs()):
                value = left * right * tilt[ring, p + degree, q + degree]
                row = (ring * orders + wave_a + top) * orders + wave_g + top
                keep = ((p < 0) == (q < 0)) & (value != 0)  # a tilt never mixes sine with cosine
                entries.append((row[keep], column[keep], value[keep]))
        sizes += [len(span)] * len(span) ** 2

    rows, columns, values = map(torch.cat, zip(*entries, strict=True))
    to_rings = SparseMatrix.from_entries(rows, columns, values, (rings * orders**2, len(sizes)))
    weights = sphere.weights[:: 2 * rings].repeat_interleave(orders**2) / (2 * rings)
    return to_rings, to_rings.T.scaled(rows=torch.tensor(sizes), columns=weights)
