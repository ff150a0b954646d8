"""Correlation on the sphere and on rotations, and the non-linearity between them.

Every layer maps spectra to spectra, of shape ``(coefficients, batch, channels)``.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from gdlbook.spherical.group import RotationGroup, degree_blocks
from gdlbook.spherical.sphere import check_bandwidth


def _check_input(x: Tensor, weight: Tensor) -> None:
    if x.dim() != 3 or x.shape[::2] != weight.shape[:2]:
        raise ValueError(
            f"expected a spectrum of shape ({len(weight)}, batch, {weight.shape[1]}), "
            f"got {tuple(x.shape)}"
        )


class SphereCorrelation(nn.Module):
    r"""Correlate signals on the sphere with learned filters, giving signals on rotations.

    :math:`(\psi \star f)(R) = \int \psi(R^{-1}x) f(x)\,dx` has the blocks
    :math:`\hat f^l (\hat\psi^l)^\top`, summed over input channels (Cohen et al., 2018). ``weight``
    is :math:`\hat\psi`, of shape ``(bandwidth**2, in_channels, out_channels)``. At bandwidth
    :math:`B`, an example costs :math:`O(B^3)` operations for each pair of channels.

    Parameters
    ----------
    bandwidth
        The number of degrees in the input, the filters and the output.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spherical import SphereCorrelation
    >>> layer = SphereCorrelation(1, 1, bandwidth=2).requires_grad_(False)
    >>> layer.weight[:, 0, 0] = torch.tensor([0., 1, 2, 3])
    >>> layer(torch.tensor([0., 1, 10, 100]).view(4, 1, 1))[1:].view(3, 3)  # the block of degree 1
    tensor([[  1.,   2.,   3.],
            [ 10.,  20.,  30.],
            [100., 200., 300.]])
    """

    def __init__(self, in_channels: int, out_channels: int, *, bandwidth: int):
        super().__init__()
        check_bandwidth(bandwidth, bandwidth)
        shape = bandwidth**2, in_channels, out_channels
        self.weight = nn.Parameter(torch.randn(shape) / math.sqrt(in_channels))
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, x: Tensor) -> Tensor:
        """Return spectra on rotations, of shape ``(coefficients, batch, out_channels)``.

        Parameters
        ----------
        x
            Spectra on the sphere, of shape ``(bandwidth**2, batch, in_channels)``.
        """
        _check_input(x, self.weight)
        signal, filters = (degree_blocks(t, domain="sphere") for t in (x, self.weight))
        out = [
            torch.einsum("mbi,nio->mnbo", f, psi).flatten(0, 1)
            for f, psi in zip(signal, filters, strict=True)
        ]
        return torch.cat([out[0] + self.bias, *out[1:]])  # degree 0 is the constant function


class RotationCorrelation(nn.Module):
    r"""Correlate signals on rotations with learned filters.

    :math:`(\psi \star g)(R) = \int \psi(R^{-1}Q) g(Q)\,dQ` has the blocks
    :math:`G^l (\Psi^l)^\top / (2l + 1)`, summed over input channels. ``weight`` is :math:`\Psi`,
    of shape ``(coefficients, in_channels, out_channels)``. At bandwidth :math:`B`, an example
    costs :math:`O(B^4)` operations for each pair of channels.

    Parameters
    ----------
    bandwidth
        The number of degrees in the input, the filters and the output, at most 32.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spherical import RotationCorrelation, rotate, rotation
    >>> layer, g = RotationCorrelation(2, 4, bandwidth=3), torch.randn(35, 5, 2)
    >>> turn = lambda x: rotate(x, rotation(1, 2, 3), domain="rotations")
    >>> torch.allclose(layer(turn(g)), turn(layer(g)), atol=1e-4)  # it is equivariant
    True
    """

    def __init__(self, in_channels: int, out_channels: int, *, bandwidth: int):
        super().__init__()
        shape = RotationGroup(bandwidth).size, in_channels, out_channels
        self.weight = nn.Parameter(torch.randn(shape) / math.sqrt(in_channels))
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, x: Tensor) -> Tensor:
        """Return spectra on rotations, of shape ``(coefficients, batch, out_channels)``.

        Parameters
        ----------
        x
            Spectra on rotations, of shape ``(coefficients, batch, in_channels)``, where
            ``coefficients`` is ``RotationGroup(bandwidth).size``.
        """
        _check_input(x, self.weight)
        signal, filters = (degree_blocks(t, domain="rotations") for t in (x, self.weight))
        out = [
            torch.einsum("mkbi,nkio->mnbo", g / len(g), psi).flatten(0, 1)
            for g, psi in zip(signal, filters, strict=True)
        ]
        return torch.cat([out[0] + self.bias, *out[1:]])  # degree 0 is the constant function


class GridActivation(nn.Module):
    """Apply ``function`` to a signal's values on a grid of rotations; return to the spectrum.

    This is the one step that is not exactly equivariant: the function makes degrees that the grid
    aliases. A signal costs :math:`O(B^4)` operations at resolution :math:`B`.

    Parameters
    ----------
    in_bandwidth
        The number of degrees in the input.
    out_bandwidth
        The number of degrees to keep on the way back. Keeping fewer is pooling, and 1 gives the
        integral.
    resolution
        The resolution of the :class:`RotationGroup` grid. ``None`` takes the least allowed, the
        larger bandwidth. A higher one reduces the aliasing.
    function
        The non-linearity, which is applied to each value on the grid.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spherical import GridActivation
    >>> entry = torch.eye(10)[5]  # one entry of the Wigner matrix of degree 1
    >>> GridActivation(2, 1, function=torch.square)(entry)  # its mean square
    tensor([0.3333])
    """

    def __init__(
        self,
        in_bandwidth: int,
        out_bandwidth: int,
        *,
        resolution: int | None = None,
        function: Callable[[Tensor], Tensor] = torch.relu,
    ):
        super().__init__()
        resolution = max(in_bandwidth, out_bandwidth) if resolution is None else resolution
        self.before = RotationGroup(resolution, bandwidth=in_bandwidth)
        self.after = RotationGroup(resolution, bandwidth=out_bandwidth)
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        """Return the new spectra, of shape ``(RotationGroup(out_bandwidth).size, ...)``.

        Parameters
        ----------
        x
            Spectra on rotations, of shape ``(RotationGroup(in_bandwidth).size, ...)``.
        """
        return self.after.analyse(self.function(self.before.synthesise(x)))


class Standardise(nn.Module):
    """Remove each channel's mean, and scale each example's spectra to a mean square length of 1.

    Means and lengths are invariant, so this commutes with rotation. A constant signal becomes zero.

    >>> import torch
    >>> from gdlbook.spherical import Standardise
    >>> Standardise()(torch.tensor([9.0, 0, 3, 4]).view(4, 1, 1)).flatten()
    tensor([0.0000, 0.0000, 0.6000, 0.8000])
    """

    def forward(self, x: Tensor) -> Tensor:
        """Return the standardised spectra, in the shape of ``x``.

        Parameters
        ----------
        x
            Spectra on the sphere or on rotations, of shape ``(coefficients, batch, channels)``.
        """
        mean, rest = x[:1], x[1:]
        # The second term keeps the rounding noise on a constant signal from being magnified.
        energy = rest.square().sum(0) + 1e-8 * mean[0].square()
        energy = energy.mean(-1, keepdim=True)
        return torch.cat([torch.zeros_like(mean), rest * energy.where(energy != 0, 1).rsqrt()])
