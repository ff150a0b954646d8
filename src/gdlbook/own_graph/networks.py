"""One way to train every network in a comparison, for classes and for values."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn

from gdlbook.graph import Graph
from gdlbook.message_passing import GATConv
from gdlbook.nodes import Task
from gdlbook.own_graph.problem import Problem
from gdlbook.sparse import Features, dropout
from gdlbook.training import descend, fit


class GAT(nn.Module):
    """A linear map, which may read sparse features, then two attention layers."""

    def __init__(self, in_channels: int, out_channels: int, *, dropout: float) -> None:
        super().__init__()
        self.first, self.rate = nn.Linear(in_channels, 32), dropout
        self.hidden, self.last = GATConv(32, 8, heads=4), GATConv(32, out_channels)

    def forward(self, x: Features, graph: Graph) -> Tensor:
        h = dropout(x, self.rate, self.training) @ self.first.weight.T + self.first.bias
        h = self.hidden(h, graph).relu()
        return self.last(dropout(h, self.rate, self.training), graph)


def train_network(
    problem: Problem,
    build: Callable[[int, int], nn.Module],
    x: Features,
    graph: Graph | None,
    *,
    prior: float,
    epochs: int,
) -> nn.Module:
    """Train ``build(columns, outputs)`` with Adam, and keep the lowest validation loss.

    The weights of its layer ``first`` decay by ``prior`` over the number of training nodes, since
    a fixed prior counts for less as labels accumulate.
    """
    task = Task(problem.data)
    with torch.device("cpu"):  # so that a seed gives the same weights on every device
        model = build(x.shape[1], task.outputs).to(task.device)
    groups = [
        {"params": [weight], "weight_decay": prior / len(task.train) * (name == "first.weight")}
        for name, weight in model.named_parameters()
    ]
    optimizer = torch.optim.Adam(groups, 0.02, fused=True)
    fit(
        lambda: descend(optimizer, task.train_loss(model(x, graph))),
        lambda: task.val_loss(model(x, graph)),
        model=model,
        epochs=epochs,
        patience=40,
        maximize=False,
        evaluate_every=4,
    )
    return model
