"""One way to train every network in a comparison, for classes and for values."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from gdlbook.graph import Graph, GraphLike
from gdlbook.message_passing import GATConv
from gdlbook.nodes import NodeModel, Task
from gdlbook.sparse import Features, dropout
from gdlbook.training import Fit, descend, fit, make_optimizer


class Dense(nn.Linear):
    """A layer that ignores the graph, and so turns a GCN into an MLP. ``x`` may be sparse."""

    def forward(self, x: Tensor, edge_index: object = None) -> Tensor:
        return x @ self.weight.T + self.bias


class EmbeddedAttention(nn.Module):
    """A linear map, which may read sparse features, then two graph attention layers.

    It stands in for the paper's :class:`~gdlbook.message_passing.GAT`, which drops inputs for each
    head apart. That takes several times as long, and validates no better on tables.
    """

    def __init__(self, in_channels: int, out_channels: int, *, dropout: float) -> None:
        super().__init__()
        self.first, self.dropout = Dense(in_channels, 32), dropout
        self.hidden, self.last = GATConv(32, 8, heads=4), GATConv(32, out_channels)

    def forward(
        self, x: Features, edge_index: GraphLike, edge_weight: Tensor | None = None
    ) -> Tensor:
        h = self.first(dropout(x, self.dropout, self.training))
        h = self.hidden(h, edge_index, edge_weight).relu()
        return self.last(dropout(h, self.dropout, self.training), edge_index, edge_weight)


def train_network(
    build: Callable[[int, int], nn.Module],
    task: Task,
    features: Any,
    graph: Graph | None,
    *,
    scale: nn.Module,
    prior: float,
    epochs: int,
    lr: float = 0.02,
) -> Fit:
    """Train ``build(columns, outputs)`` on ``scale(features)``; keep the lowest validation loss.

    The weights of its layer ``first`` decay by ``prior`` over the number of training nodes, since
    a fixed prior counts for less as labels accumulate.
    """
    x = scale(features)
    with torch.device("cpu"):  # so that a seed gives the same weights on every device
        network = build(x.shape[1], task.outputs).to(task.device, x.dtype)
    decays = {"first.weight": prior / len(task.train)}
    groups = [
        {"params": [weight], "weight_decay": decays.get(name, 0.0)}
        for name, weight in network.named_parameters()
    ]
    optimizer = make_optimizer(groups, lr=lr)
    history = fit(
        lambda: descend(optimizer, task.train_loss(network(x, graph))),
        lambda: task.val_loss(network(x, graph)),
        model=network,
        epochs=epochs,
        patience=40,
        maximize=False,
        evaluate_every=4,
    )
    with torch.no_grad():
        prediction = task.decode(network(x, graph))
    return Fit(prediction, history, NodeModel(network, scale=scale, decode=task.decode))
