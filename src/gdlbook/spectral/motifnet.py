"""The MotifNet layer: polynomial filters for a directed graph, through its motifs."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gdlbook._checks import check_counts
from gdlbook.graph import Graph, GraphLike, as_graph
from gdlbook.nn import checked_input, glorot_
from gdlbook.sparse import Features, SparseMatrix
from gdlbook.spectral.chebyshev import scaled_laplacian
from gdlbook.spectral.motifs import MOTIFS, check_motifs, motif_graphs

_ALL = ("edge", *MOTIFS)


class MotifConv(nn.Module):
    r"""A polynomial in learned mixtures of motif Laplacians, after Monti et al. (2018).

    .. math:: X_0 = X, \quad X_j = \sum_k \alpha_{jk} \tilde L_k X_{j-1}, \quad
              Y = \sum_{j=0}^{r} X_j W_j + b

    :math:`W_j` is ``weight[:, j]``. :math:`\tilde L_k = L_k - I` is the shifted Laplacian of the
    k-th of ``motifs``, with a zero row for a node in no copy of it. The operators are built once
    per graph by :func:`motif_graphs`, whose size limit applies. Each step takes time in proportion
    to the edges of all the motif graphs.

    Parameters
    ----------
    order
        The degree :math:`r` of the polynomial, at least 1.
    motifs
        The names of the motifs to mix: keys of ``MOTIFS``, or ``"edge"``, the graph with its
        directions dropped. The default is all 13 and ``"edge"``.

    Examples
    --------
    >>> import torch
    >>> from torch import nn
    >>> from gdlbook.spectral import MotifConv
    >>> layer = MotifConv(1, 1, motifs=["cycle"])
    >>> _ = nn.init.ones_(layer.weight)  # each node's value, less the mean of its cycle's others
    >>> cycle_with_tail = torch.tensor([[0, 1, 2, 2], [1, 2, 0, 3]])
    >>> layer(torch.tensor([[2.], [4.], [6.], [8.]]), cycle_with_tail).flatten().tolist()
    [-3.0, 0.0, 3.0, 8.0]
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        order: int = 1,
        *,
        motifs: Sequence[str] = _ALL,
        bias: bool = True,
    ):
        super().__init__()
        check_motifs(motifs, _ALL)
        check_counts(1, order=order)
        self.motifs = tuple(motifs)
        self.weight = nn.Parameter(torch.empty(in_channels, order + 1, out_channels))
        self.scores = nn.Parameter(torch.empty(order, len(motifs)))
        self.bias = nn.Parameter(torch.empty(out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        in_channels, terms, out_channels = self.weight.shape
        glorot_(self.weight, fan_in=terms * in_channels, fan_out=out_channels)
        nn.init.zeros_(self.scores)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    @property
    def attention(self) -> Tensor:
        r"""The mixtures :math:`\alpha`, of shape ``(order, motifs)``. Each step's row sums to 1."""
        return self.scores.softmax(1)

    def forward(
        self, x: Features, edge_index: GraphLike, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Return features of shape ``(nodes, ..., out_channels)``.

        Parameters
        ----------
        x
            Node features of shape ``(nodes, in_channels)``, dense or sparse, or
            ``(nodes, batch, in_channels)`` for many signals on one graph.
        edge_weight
            The weight of each arc, of shape ``(arcs,)``. By default the graph's own, or 1. Only
            ``"edge"`` uses their sizes; to the motifs, any positive weight is an arc.
        """
        in_channels, _, out_channels = self.weight.shape
        x = checked_input(x, in_channels)
        stack = _stacked_laplacians(as_graph(edge_index, x.shape[0], edge_weight), self.motifs)
        # Project first, since features are usually wide. Each step then finishes one term.
        h = x @ self.weight.flatten(1)
        y = h[..., :out_channels]
        for alpha in self.attention:
            h = h[..., out_channels:]
            h = torch.einsum("k,k...->...", alpha, (stack @ h).view(len(alpha), *h.shape))
            y = y + h[..., :out_channels]
        return y if self.bias is None else y + self.bias


def _stacked_laplacians(graph: Graph, motifs: tuple[str, ...]) -> SparseMatrix:
    """One shifted Laplacian below another, so that a single product applies them all."""

    def build() -> SparseMatrix:
        counted = [name for name in motifs if name != "edge"]
        graphs = motif_graphs(graph, counted) if counted else {}
        graphs["edge"], n = graph.to_undirected(), graph.num_nodes
        blocks = [scaled_laplacian(graphs[name]).entries() for name in motifs]
        shifted = [(rows + k * n, *rest) for k, (rows, *rest) in enumerate(blocks)]
        rows, columns, values = map(torch.cat, zip(*shifted, strict=True))
        return SparseMatrix.from_entries(rows, columns, values, (len(motifs) * n, n))

    return graph.operator(("motifs", motifs), build)
