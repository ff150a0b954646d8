"""The ChebNet and GCN layers.

Both take ``x`` of shape ``(nodes, in_channels)``, dense or sparse, or ``(nodes, batch,
in_channels)`` for many signals on one graph.
"""

import torch
from torch import Tensor, nn

from gdlbook.graph import GraphLike
from gdlbook.nn import GraphLayer, glorot_
from gdlbook.sparse import Features
from gdlbook.spectral.chebyshev import chebyshev_convolution, scaled_laplacian


class ChebConv(GraphLayer):
    r"""The ChebNet layer :math:`\sum_{k<K} T_k(\tilde L) X W_k + b` (Defferrard et al., 2016).

    :math:`W_k` is ``weight[:, k]``. The products with the graph take :math:`O(Km)` time per channel
    of the narrower side.

    Parameters
    ----------
    K
        The number of Chebyshev terms, at least 1. The layer reaches ``K - 1`` hops.

    Examples
    --------
    >>> import torch
    >>> from torch import nn
    >>> from gdlbook.spectral import ChebConv
    >>> layer = ChebConv(1, 1, K=2)
    >>> _ = nn.init.ones_(layer.weight)  # each node's value, less its neighbour's
    >>> layer(torch.tensor([[3.], [1.]]), torch.tensor([[0, 1], [1, 0]])).flatten().tolist()
    [2.0, -2.0]
    """

    def __init__(self, in_channels: int, out_channels: int, K: int = 3, *, bias: bool = True):
        super().__init__(in_channels)
        if K < 1:
            raise ValueError(f"K counts terms and must be at least 1, got {K}")
        self.out_channels, self.K = out_channels, K
        self.weight = nn.Parameter(torch.empty(in_channels, K, out_channels))
        self.bias = nn.Parameter(torch.empty(out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        glorot_(self.weight, fan_in=self.K * self.in_channels, fan_out=self.out_channels)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(
        self, x: Features, edge_index: GraphLike, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Return features of shape ``(nodes, ..., out_channels)``. The graph must be undirected.

        Parameters
        ----------
        x
            Node features of shape ``(nodes, in_channels)``, dense or sparse, or
            ``(nodes, batch, in_channels)`` for many signals on one graph.
        """
        x, graph = self.checked(x, edge_index, edge_weight)
        laplacian = self.masked(scaled_laplacian(graph), edge_index)
        y = chebyshev_convolution(laplacian, x, self.weight)
        return y if self.bias is None else y + self.bias


class GCNConv(GraphLayer):
    r"""The GCN layer :math:`\hat A X W + b` (Kipf and Welling, 2017).

    The product with the graph takes :math:`O(m)` time per output channel. An isolated node keeps
    its own features, through its self-loop.

    >>> import torch
    >>> from torch import nn
    >>> from gdlbook.spectral import GCNConv
    >>> layer = GCNConv(1, 1)
    >>> _ = nn.init.ones_(layer.weight)
    >>> layer(torch.tensor([[2.], [0.]]), torch.tensor([[0, 1], [1, 0]])).flatten().tolist()
    [1.0, 1.0]
    """

    def __init__(self, in_channels: int, out_channels: int, *, bias: bool = True):
        super().__init__(in_channels)
        self.out_channels = out_channels
        self.weight = nn.Parameter(torch.empty(in_channels, out_channels))
        self.bias = nn.Parameter(torch.empty(out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        glorot_(self.weight, fan_in=self.in_channels, fan_out=self.out_channels)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(
        self, x: Features, edge_index: GraphLike, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Return features of shape ``(nodes, ..., out_channels)``. The graph must be undirected.

        Parameters
        ----------
        x
            Node features of shape ``(nodes, in_channels)``, dense or sparse, or
            ``(nodes, batch, in_channels)`` for many signals on one graph.
        """
        x, graph = self.checked(x, edge_index, edge_weight)
        a_hat = self.masked(graph.normalized(self_loops=True), edge_index)
        y = a_hat @ (x @ self.weight)
        return y if self.bias is None else y + self.bias
