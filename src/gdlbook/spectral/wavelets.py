"""Spectral graph wavelets (Hammond, Vandergheynst and Gribonval, 2011)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gdlbook.spectral.fourier import FourierBasis


class Wavelets:
    r"""A low-pass filter, then a band-pass filter :math:`s\lambda\, e^{1 - s\lambda}` per scale.

    ``responses`` has a row per filter. Each transform takes :math:`O(n^2)` per filter and column.
    For a graph too large for a whole basis, give the bands to :func:`chebyshev_filter`.

    Parameters
    ----------
    basis
        The graph's whole Fourier basis, built without ``k``.
    scales
        The positive scale :math:`s` of each band, which peaks at :math:`\lambda = 1/s`. A larger
        scale gives a wider wavelet. Together the filters must cover every frequency.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spectral import FourierBasis, Wavelets
    >>> bank = Wavelets(FourierBasis(torch.tensor([[0, 1], [1, 0]])), scales=[4, 1])
    >>> bank.inverse(bank.transform(torch.tensor([3., 1.]))).round(decimals=3)
    tensor([3., 1.])
    """

    def __init__(self, basis: FourierBasis, *, scales: Sequence[float] = (64, 16, 4, 1)):
        if not scales or min(scales) <= 0:
            raise ValueError(f"scales must be positive numbers, got {scales}")
        if basis.modes.shape[0] != basis.modes.shape[1]:
            raise ValueError("wavelets need the whole Fourier basis; build it without k")
        lam = basis.frequencies
        bands = [s * lam * torch.exp(1 - s * lam) for s in scales]
        self.basis = basis
        self.responses = torch.stack([torch.exp(-2 * max(scales) * lam), *bands])
        coverage = self.responses.square().sum(0)
        if coverage.min() < 1e-8:  # inverting would amplify rounding errors 10,000 times
            gap = lam[coverage.argmin()]
            raise ValueError(f"no band covers frequency {gap:.3g}; add a scale near {1 / gap:.3g}")
        self._duals = self.responses / coverage

    def transform(self, signal: Tensor) -> Tensor:
        """Return the wavelet coefficients, of shape ``(nodes, filters, ...)``.

        Parameters
        ----------
        signal
            Values on the nodes, of shape ``(nodes, ...)``.
        """
        spectrum = self.basis.transform(signal)
        gains = self.responses.to(signal.dtype)
        return self.basis.inverse(torch.einsum("fk,k...->kf...", gains, spectrum))

    def inverse(self, coefficients: Tensor) -> Tensor:
        """Return the signal whose coefficients are nearest to these: exact if they are unedited.

        Parameters
        ----------
        coefficients
            Wavelet coefficients, of shape ``(nodes, filters, ...)``. The signal has shape
            ``(nodes, ...)``.
        """
        spectra = self.basis.transform(coefficients)
        gains = self._duals.to(coefficients.dtype)
        return self.basis.inverse(torch.einsum("fk,kf...->k...", gains, spectra))
