"""Gated graph neural networks (Li et al., 2016), with a weight matrix for each type of edge."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.nn import global_add_pool

from gdlbook.message_passing.typed_edges import TypedGraph, as_typed_graph, bonds_of
from gdlbook.nn import checked_input, glorot
from gdlbook.whole_graphs import GraphRegressor


class GatedConv(nn.Module):
    r"""Repeat :math:`h_v \gets \mathrm{GRU}(\sum_{u \to v} W_{k(u, v)} h_u + b,\ h_v)`.

    The state starts as ``x`` padded with zeros to ``channels`` columns, and all ``steps`` share
    their weights. :math:`W_k^\top` is ``weight[k]``. Messages follow the arcs only: on a directed
    graph, add each arc's reverse under a type of its own. PyG's ``GatedGraphConv`` differs in
    having one type of edge and a new matrix at each step. With :math:`d` channels, a step costs
    :math:`O((n + m) d^2)` at most, however many types there are.

    >>> GatedConv(8)(torch.ones(2, 3), torch.tensor([[0, 1], [1, 0]])).shape
    torch.Size([2, 8])
    """

    def __init__(self, channels: int, *, steps: int = 3, edge_types: int = 4):
        super().__init__()
        if steps < 0 or edge_types < 1:
            raise ValueError(
                f"steps must be at least 0 and edge_types at least 1, got {steps} and {edge_types}"
            )
        self.steps = steps
        self.weight = glorot(edge_types, channels, channels, fan_in=channels, fan_out=channels)
        self.bias = nn.Parameter(torch.zeros(channels))
        self.gru = nn.GRUCell(channels, channels)

    def forward(
        self, x: Tensor, edge_index: Tensor | TypedGraph, edge_type: Tensor | None = None
    ) -> Tensor:
        types, channels, _ = self.weight.shape
        if x.dim() != 2 or x.shape[1] > channels:
            raise ValueError(f"x must have at most {channels} columns, got shape {tuple(x.shape)}")
        by_type = as_typed_graph(edge_index, edge_type, len(x)).by_type(types)
        h = F.pad(x, (0, channels - x.shape[1]))
        for _ in range(self.steps):
            h = self.gru(by_type(h, self.weight).add(self.bias), h)
        return h


class GatedGraphNetwork(GraphRegressor):
    r"""A :class:`GatedConv`, a gated sum over the nodes, and a linear head.

    A graph's vector is :math:`\tanh \sum_v \sigma(f_1 [h_v \Vert x_v]) \odot
    \tanh(f_2 [h_v \Vert x_v])`, with linear :math:`f_1` and :math:`f_2`. The outer tanh bounds
    the prediction; ``squash=False`` drops it, for a target that grows with the graph.

    >>> pair = Data(x=torch.ones(2, 3), edge_index=torch.tensor([[0, 1], [1, 0]]))
    >>> GatedGraphNetwork(3)(pair).shape
    torch.Size([1])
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

    def embed(self, data: Data) -> Tensor:
        """Return the gated sum for each graph."""
        checked_input(data.x, self.in_channels)
        h = self.conv(data.x, bonds_of(data))
        both = torch.cat([h, data.x], dim=1)
        total = global_add_pool(
            self.gate(both).sigmoid() * self.value(both).tanh(),
            data.batch,
            getattr(data, "num_graphs", 1),
        )
        return total.tanh() if self.squash else total
