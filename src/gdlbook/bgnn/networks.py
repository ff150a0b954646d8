"""The graph networks that read a table."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch_geometric.nn.inits import reset

from gdlbook.graph import GraphLike
from gdlbook.message_passing import GATConv
from gdlbook.nn import GraphLayer
from gdlbook.sparse import dropout
from gdlbook.spectral import GCNConv


class _MeanLayer(GraphLayer):
    """GraphSAGE's layer. A node with no incoming edge has a mean of zero."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.own, self.neighbours = nn.Linear(width, width), nn.Linear(width, width, bias=False)

    def reset_parameters(self) -> None:
        reset(self.own)
        reset(self.neighbours)

    def forward(self, x: Tensor, edge_index: GraphLike, edge_weight: Tensor | None) -> Tensor:
        _, graph = self.checked(x, edge_index, edge_weight)
        mean = self.masked(graph.normalized("row"), edge_index)
        return self.own(x) + self.neighbours(mean @ x)


class _AttentionLayer(nn.Module):
    """A GAT layer with four heads, plus a linear map of the node itself."""

    def __init__(self, width: int) -> None:
        super().__init__()
        if width % 4:
            raise ValueError(f"'gat' has four heads, so hidden must divide by 4, got {width}")
        self.conv = GATConv(width, width // 4, heads=4)
        self.own = nn.Linear(width, width, bias=False)

    def forward(self, x: Tensor, edge_index: GraphLike, edge_weight: Tensor | None) -> Tensor:
        return self.conv(x, edge_index, edge_weight) + self.own(x)


_LAYERS: dict[str, Callable[[int], nn.Module]] = {
    "sage": _MeanLayer,
    "gcn": lambda width: GCNConv(width, width),
    "gat": _AttentionLayer,
}


class TableGNN(nn.Module):
    r"""A linear map, graph layers :math:`H \leftarrow H + \mathrm{ReLU}(\mathrm{layer}(H))`, and
    a linear read-out, which lets the result take any value.

    Parameters
    ----------
    kind
        ``"sage"`` is GraphSAGE's layer :math:`H W_1 + P H W_2 + b`, where :math:`P H` is the
        neighbours' mean. ``"gcn"`` needs an undirected graph. ``"gat"`` is the slowest.
    hidden
        The width of the graph layers. ``"gat"`` has four heads, so it needs a multiple of 4.
    layers
        How many graph layers, and so how many hops the network sees.
    dropout
        The probability of zeroing each entry of a graph layer's input during training.

    Examples
    --------
    On a path, two layers cannot tell the first node that the fourth has changed:

    >>> import torch
    >>> from gdlbook.bgnn import TableGNN
    >>> model, path = TableGNN(1, 1), torch.tensor([[1, 2, 3], [0, 1, 2]])
    >>> before = model(torch.tensor([[1.], [1.], [1.], [1.]]), path)
    >>> after = model(torch.tensor([[1.], [1.], [1.], [9.]]), path)
    >>> (before != after).flatten().tolist()
    [False, True, True, True]
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        kind: str = "sage",
        hidden: int = 32,
        layers: int = 2,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        if kind not in _LAYERS:
            raise ValueError(f"no GNN {kind!r}; choose from {', '.join(_LAYERS)}")
        self.embed, self.read = nn.Linear(in_channels, hidden), nn.Linear(hidden, out_channels)
        self.layers = nn.ModuleList(_LAYERS[kind](hidden) for _ in range(layers))
        self.dropout = dropout

    def reset_parameters(self) -> None:
        for part in self.children():
            reset(part)

    def forward(
        self, x: Tensor, edge_index: GraphLike, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Return each node's logits or values, of shape ``(nodes, out_channels)``.

        Parameters
        ----------
        x
            Dense node features, of shape ``(nodes, in_channels)``, as from
            :func:`network_features`.
        """
        h = self.embed(x)
        for layer in self.layers:
            update = layer(dropout(h, self.dropout, self.training), edge_index, edge_weight)
            h = h + torch.relu(update)
        return self.read(h)
