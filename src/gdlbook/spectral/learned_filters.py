"""Filters learned directly in the Fourier basis: free ones and splines."""

import numpy as np
import torch
from scipy.interpolate import BSpline
from torch import Tensor, nn

from gdlbook.graph import GraphLike
from gdlbook.nn import glorot_
from gdlbook.spectral.fourier import FourierBasis


def spline_basis(frequencies: Tensor, K: int) -> Tensor:
    """Evaluate ``K`` cubic B-splines, evenly spread over the frequencies. Rows sum to 1.

    Parameters
    ----------
    frequencies
        The Laplacian's eigenvalues, of shape ``(frequencies,)``.
    K
        The number of splines, at least 4. The result has shape ``(frequencies, K)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spectral import spline_basis
    >>> spline_basis(torch.tensor([0., 1., 2.]), 4)[1]
    tensor([0.1250, 0.3750, 0.3750, 0.1250])
    """
    if K < 4:
        raise ValueError(f"cubic splines need K of at least 4, got {K}")
    lam = frequencies.numpy(force=True).astype(float)
    # A graph without edges has a single frequency, and knots must not coincide.
    knots = np.pad(np.linspace(lam.min(), max(lam.max(), lam.min() + 1e-6), K - 2), 3, "edge")
    return torch.from_numpy(BSpline.design_matrix(lam, knots, 3).toarray()).to(frequencies)


class SpectralConv(nn.Module):
    r"""The layer :math:`y_q = \sum_p \Phi\, \mathrm{diag}(w_{pq})\, \Phi^\top x_p + b_q`.

    The filters are learned in the Fourier basis (Bruna et al., 2014). The layer is tied to the
    graph of ``basis``, and costs :math:`O(n^2)` per channel.

    Parameters
    ----------
    basis
        The Fourier basis :math:`\Phi` of the graph on which the signals live.
    K
        The response is a cubic spline with this many coefficients, at least 4. With ``None``, each
        frequency has a free weight.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import Graph
    >>> from gdlbook.spectral import FourierBasis, SpectralConv
    >>> ring = Graph.from_edges(torch.stack([torch.arange(7), torch.arange(7).roll(1)]))
    >>> layer = SpectralConv(1, 1, FourierBasis(ring))
    >>> layer.weight.data[:, 0, 0] = torch.eye(7)[0]  # keep the constant mode alone: the mean
    >>> layer(torch.arange(7.)[:, None]).detach().flatten().round(decimals=3)
    tensor([3., 3., 3., 3., 3., 3., 3.])
    """

    modes: Tensor
    splines: Tensor | None

    def __init__(
        self, in_channels: int, out_channels: int, basis: FourierBasis, *, K: int | None = None
    ):
        super().__init__()
        dtype, count = torch.get_default_dtype(), len(basis.frequencies) if K is None else K
        splines = None if K is None else spline_basis(basis.frequencies, K).to(dtype)
        self.register_buffer("modes", basis.modes.to(dtype), persistent=False)
        self.register_buffer("splines", splines, persistent=False)
        self.weight = nn.Parameter(torch.empty(count, in_channels, out_channels))
        self.bias = nn.Parameter(torch.empty(out_channels))
        self.reset_parameters()
        self.to(basis.modes.device)

    def reset_parameters(self) -> None:
        glorot_(self.weight, fan_in=self.weight.shape[1], fan_out=self.weight.shape[2])
        nn.init.zeros_(self.bias)

    def response(self) -> Tensor:
        """The gain at each frequency, of shape ``(frequencies, in_channels, out_channels)``."""
        if self.splines is None:
            return self.weight
        return torch.tensordot(self.splines, self.weight, dims=1)

    def forward(
        self, x: Tensor, edge_index: GraphLike | None = None, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Return features of shape ``(nodes, ..., out_channels)``.

        Parameters
        ----------
        x
            Dense node features, of shape ``(nodes, in_channels)`` or
            ``(nodes, batch, in_channels)``.
        edge_index
            Ignored, since the basis fixes the graph. It lets this stand in for any graph layer.
        edge_weight
            Ignored too, whatever its shape.
        """
        if not isinstance(x, Tensor) or x.layout != torch.strided:
            raise TypeError("this layer needs dense features; give fit_classifier x=data.x")
        if x.dim() < 2 or (len(x), x.shape[-1]) != (len(self.modes), self.weight.shape[1]):
            raise ValueError(
                f"this layer is tied to a graph of {len(self.modes)} nodes and takes "
                f"{self.weight.shape[1]} channels, got shape {tuple(x.shape)}"
            )
        spectrum = torch.tensordot(self.modes.T, x, dims=1)
        filtered = torch.einsum("k...p,kpq->k...q", spectrum, self.response())
        return torch.tensordot(self.modes, filtered, dims=1) + self.bias
