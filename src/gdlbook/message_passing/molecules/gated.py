"""Gated graph neural networks (Li et al., 2016), with a weight matrix for each type of edge."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.nn import global_add_pool
from torch_geometric.nn.inits import reset

from gdlbook._checks import check_counts
from gdlbook.graph import GraphLike
from gdlbook.message_passing.molecules._typed_edges import as_typed_graph
from gdlbook.nn import checked_input, glorot_
from gdlbook.whole_graphs import GraphRegressor


class GatedConv(nn.Module):
    r"""Repeat :math:`h_v \gets \mathrm{GRU}(\sum_{u \to v} W_{k(u, v)} h_u + b,\ h_v)`.

    The state starts as ``x`` padded with zeros to ``channels`` columns, and all ``steps`` share
    their weights. :math:`W_k^\top` is ``weight[k]``. Messages follow the arcs only: on a directed
    graph, add each arc's reverse under a type of its own. PyG's ``GatedGraphConv`` differs in
    having one type of edge and a new matrix at each step. With :math:`d` channels, a step costs
    :math:`O((n + m) d^2)` at most, however many types there are.

    Parameters
    ----------
    channels
        The width of each node's state, which must be at least that of ``x``.
    steps
        The number of rounds of message passing. It may be 0.
    edge_types
        The number of types of edge, which are numbered from 0. Each has its own matrix.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.message_passing import GatedConv
    >>> layer, arcs = GatedConv(4), torch.tensor([[0, 0, 0], [1, 2, 3]])
    >>> h = layer(torch.ones(4, 3), arcs, torch.tensor([0, 0, 1]))
    >>> torch.allclose(h[1], h[2]), torch.allclose(h[1], h[3])  # node 3 has another type of bond
    (True, False)
    """

    def __init__(self, channels: int, *, steps: int = 3, edge_types: int = 4):
        super().__init__()
        check_counts(0, steps=steps)
        check_counts(1, edge_types=edge_types)
        self.steps = steps
        self.weight = nn.Parameter(torch.empty(edge_types, channels, channels))
        self.bias = nn.Parameter(torch.empty(channels))
        self.gru = nn.GRUCell(channels, channels)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        glorot_(self.weight, fan_in=len(self.bias), fan_out=len(self.bias))
        nn.init.zeros_(self.bias)
        self.gru.reset_parameters()

    def forward(self, x: Tensor, edge_index: GraphLike, edge_type: Tensor | None = None) -> Tensor:
        """Return the nodes' final states, of shape ``(nodes, channels)``.

        Parameters
        ----------
        x
            Node features, of shape ``(nodes, features)``, with at most ``channels`` features.
        edge_index
            The graph: a tensor of shape ``(2, arcs)`` with the sources above the targets, a
            :class:`~gdlbook.graph.Graph` or a PyG ``Data``. Edge weights are not read.
        edge_type
            Each arc's type, an integer below ``edge_types``, of shape ``(arcs,)``. ``None`` takes a
            ``Data``'s own types, and otherwise makes them all 0. A :class:`~gdlbook.graph.Graph`
            has only type 0, and needs ``None``.
        """
        types, channels, _ = self.weight.shape
        if x.dim() != 2 or x.shape[1] > channels:
            raise ValueError(f"x must have at most {channels} columns, got shape {tuple(x.shape)}")
        by_type = as_typed_graph(edge_index, edge_type, len(x)).by_type(types)
        h = F.pad(x, (0, channels - x.shape[1]))
        for _ in range(self.steps):
            h = self.gru(by_type(h, self.weight) + self.bias, h)
        return h


class GatedGraphNetwork(GraphRegressor):
    r"""A :class:`GatedConv`, a gated sum over the nodes, and a linear head.

    A graph's vector is :math:`\tanh \sum_v \sigma(f_1 [h_v \Vert x_v]) \odot \tanh(f_2 [h_v \Vert
    x_v])`, with linear :math:`f_1` and :math:`f_2`.

    Parameters
    ----------
    hidden
        The width of the nodes' states and of a graph's vector. At least ``in_channels``.
    steps
        The number of rounds of message passing.
    edge_types
        The number of types of edge, which are numbered from 0.
    squash
        Whether to apply the outer tanh, which bounds the prediction. Drop it for a target that
        grows with the graph.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.message_passing import GatedGraphNetwork
    >>> model, no_bonds = GatedGraphNetwork(3, squash=False), torch.zeros(2, 0).long()
    >>> one, two = (model(Data(torch.ones(n, 3), no_bonds)) - model.head.bias for n in (1, 2))
    >>> torch.allclose(two, 2 * one, atol=1e-5)  # each lone atom adds the same amount
    True
    """

    def __init__(
        self,
        in_channels: int,
        *,
        hidden: int = 32,
        steps: int = 3,
        edge_types: int = 4,
        squash: bool = True,
    ):
        super().__init__()
        if hidden < in_channels:
            raise ValueError(
                f"the state starts as the padded features, so hidden must be at least "
                f"{in_channels}, got {hidden}"
            )
        self.in_channels, self.squash = in_channels, squash
        self.conv = GatedConv(hidden, steps=steps, edge_types=edge_types)
        self.gate = nn.Linear(hidden + in_channels, hidden)
        self.value = nn.Linear(hidden + in_channels, hidden)
        self.head = nn.Linear(hidden, 1)

    def reset_parameters(self) -> None:
        for part in self.children():
            reset(part)

    def embed(self, data: Data) -> Tensor:
        """Return the gated sum for each graph, of shape ``(graphs, hidden)``.

        Parameters
        ----------
        data
            One graph or a ``Batch`` of them, with ``x`` of shape ``(nodes, in_channels)``,
            ``edge_index`` and, optionally, an integer ``edge_type`` for each arc.
        """
        checked_input(data.x, self.in_channels)
        both = torch.cat([self.conv(data.x, data), data.x], dim=1)
        gated = self.gate(both).sigmoid() * self.value(both).tanh()
        total = global_add_pool(gated, data.batch, getattr(data, "num_graphs", 1))
        return total.tanh() if self.squash else total
