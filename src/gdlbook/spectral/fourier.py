"""The graph Fourier transform."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor

from gdlbook._cache import remember
from gdlbook.graph import GraphLike, as_graph
from gdlbook.spectral.eigen import lowest_eigenpairs

Response = Callable[[Tensor], Tensor]


class FourierBasis:
    r"""The eigenvectors of a Laplacian, :math:`L = \Phi \Lambda \Phi^\top`, smoothest first.

    The whole basis takes :math:`O(n^3)` time and :math:`O(n^2)` memory, and is refused past 10,000
    nodes. The lowest ``k`` frequencies alone are found by Lanczos steps of :math:`O(m + nk)` each,
    whose number grows as the frequencies crowd together. Signals keep their dtype, and take
    :math:`O(nk)` per column to transform.

    Parameters
    ----------
    graph
        An undirected :class:`~gdlbook.graph.Graph`, PyG ``Data`` or ``edge_index``.
    kind
        Which Laplacian :math:`L` is: ``"normalized"`` or ``"combinatorial"``.
    k
        Keep only this many of the lowest frequencies, up to :math:`nk = 10^8`. ``None`` keeps all.

    Attributes
    ----------
    frequencies
        The eigenvalues in increasing order, of shape ``(frequencies,)``, in float64.
    modes
        The eigenvectors :math:`\Phi` as columns, of shape ``(nodes, frequencies)``, in float64.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spectral import FourierBasis
    >>> basis = FourierBasis(torch.tensor([[0, 1], [1, 0]]))
    >>> basis.filter(torch.tensor([4., 0.]), lambda lam: lam < 1).round(decimals=3)
    tensor([2., 2.])
    """

    def __init__(
        self,
        graph: GraphLike,
        *,
        kind: Literal["normalized", "combinatorial"] = "normalized",
        k: int | None = None,
    ):
        if kind not in ("normalized", "combinatorial"):
            raise ValueError(
                f"only the 'normalized' and 'combinatorial' Laplacians are symmetric, got {kind!r}"
            )
        graph = as_graph(graph)
        count = graph.num_nodes if k is None else k
        values, vectors = lowest_eigenpairs(graph.laplacian(kind).to_scipy(), count)
        self.frequencies = torch.from_numpy(values).clamp(min=0).to(graph.device)
        self.modes = torch.from_numpy(vectors).to(graph.device)

    def transform(self, signal: Tensor) -> Tensor:
        r"""Return the spectrum :math:`\hat f = \Phi^\top f`, of shape ``(frequencies, ...)``.

        Parameters
        ----------
        signal
            The values :math:`f` on the nodes, of shape ``(nodes, ...)``.
        """
        return _apply(self._modes_for(signal).T, signal)

    def inverse(self, spectrum: Tensor) -> Tensor:
        r"""Return the signal :math:`\Phi \hat f`, of shape ``(nodes, ...)``.

        Parameters
        ----------
        spectrum
            The coefficient :math:`\hat f` of each mode, of shape ``(frequencies, ...)``.
        """
        return _apply(self._modes_for(spectrum), spectrum)

    def filter(self, signal: Tensor, response: Response) -> Tensor:
        r"""Return :math:`\Phi\, g(\Lambda)\, \Phi^\top f`, in the shape of ``signal``.

        Parameters
        ----------
        signal
            The values :math:`f` on the nodes, of shape ``(nodes, ...)``.
        response
            The frequency response :math:`g`: it maps the tensor of frequencies to their gains.
        """
        spectrum = self.transform(signal)
        gain = response(self.frequencies).to(signal.dtype)
        return self.inverse(gain.view(-1, *[1] * (signal.dim() - 1)) * spectrum)

    def _modes_for(self, x: Tensor) -> Tensor:
        if not (x.is_floating_point() or x.is_complex()):
            raise TypeError(f"a signal must be floating point, got {x.dtype}; use .float()")
        dtype = x.dtype.to_real()  # converting the modes costs more than multiplying by them
        return remember(self, dtype, lambda: self.modes.to(dtype), self.modes)


def _apply(matrix: Tensor, x: Tensor) -> Tensor:
    if x.shape[:1] != matrix.shape[1:]:
        raise ValueError(f"expected {matrix.shape[1]} rows, got shape {tuple(x.shape)}")
    if x.is_complex():  # the matrix is real, so the two parts pass through it as channels
        return torch.view_as_complex(_apply(matrix, torch.view_as_real(x.resolve_conj())))
    # With a few columns, as in a wavelet bank, the transposed product is several times as fast.
    rows = x.reshape(len(x), -1).T @ matrix.T
    return rows.T.contiguous().view(len(matrix), *x.shape[1:])
