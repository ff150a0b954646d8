"""Classify signals that all live on one graph, such as images on a grid of pixels."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data

from gdlbook.graph import Graph
from gdlbook.metrics import accuracy_and_loss
from gdlbook.nodes.labels import class_labels
from gdlbook.spectral.coarsening import cluster_members, coarsen, max_pool
from gdlbook.training import History, descend, fit


def pixel_graph(side: int, *, k: int = 8) -> tuple[Graph, Tensor]:
    r"""Join each pixel of a square image to its ``k`` nearest; return the graph and positions.

    Weights are :math:`\exp(-d^2/\sigma^2)`, with :math:`\sigma` the mean distance to the ``k``-th.

    >>> pixel_graph(4)[0].num_nodes
    16
    """
    if not 1 <= k < side**2:
        raise ValueError(f"k must lie between 1 and {side**2 - 1}, got {k}")
    row, column = np.divmod(np.arange(side**2), side)
    pos = np.stack([column, -row], axis=1).astype(float)
    distance, neighbour = KDTree(pos).query(pos, np.arange(2, k + 2))
    weight = np.exp(-((distance / distance[:, -1].mean()) ** 2)).ravel()
    arcs = np.stack([neighbour.ravel(), np.arange(side**2).repeat(k)])
    graph = Graph(torch.from_numpy(arcs), torch.from_numpy(weight)).to_undirected()
    return graph, torch.from_numpy(pos)


class SignalClassifier(nn.Module):
    """Graph convolutions, each followed by pooling and ReLU, then dropout and a linear layer.

    ``layer(in_channels, out_channels, graph)`` makes each convolution. Pooling coarsens the graph
    ``levels`` times, or not at all for 0. Input is ``(batch, nodes)``. The model is made on the
    graph's device, and stays there.

    >>> from gdlbook.spectral import ChebConv
    >>> model = SignalClassifier(pixel_graph(4)[0], lambda i, o, _: ChebConv(i, o), levels=1)
    >>> model(torch.rand(5, 16)).shape
    torch.Size([5, 10])
    """

    def __init__(
        self,
        graph: Graph,
        layer: Callable[[int, int, Graph], nn.Module],
        *,
        channels: Sequence[int] = (10,),
        levels: int = 0,
        classes: int = 10,
        dropout: float = 0.0,
    ):
        super().__init__()
        self.layers = nn.ModuleList()
        self.stages: list[tuple[Graph, Tensor | None]] = []
        for before, after in zip((1, *channels), channels, strict=False):
            self.layers.append(layer(before, after, graph))
            coarse, cluster = coarsen(graph, levels=levels) if levels else (graph, None)
            self.stages.append((graph, None if cluster is None else cluster_members(cluster)))
            graph = coarse
        self.head = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(graph.num_nodes * channels[-1], classes)
        )
        self.to(graph.device)

    def forward(self, signals: Tensor) -> Tensor:
        h = signals.T.unsqueeze(-1)  # nodes first, so that one sparse product serves the batch
        for layer, (graph, members) in zip(self.layers, self.stages, strict=True):
            h = layer(h, graph)
            h = (h if members is None else max_pool(h, members)).relu()
        return self.head(h.transpose(0, 1).flatten(1))


def fit_signals(
    model: nn.Module, data: Data, *, epochs: int = 10, batch_size: int = 50, lr: float = 0.01
) -> tuple[Tensor, History]:
    """Train on mini-batches of the rows of ``data.x``; return every row's logits and the history.

    Adam's rate falls to zero along a cosine, and the best validation epoch is kept.

    >>> y, train = torch.arange(20) % 2, torch.arange(20) < 10
    >>> data = Data(x=torch.eye(2)[y], y=y, train_mask=train, val_mask=~train)
    >>> fit_signals(nn.Linear(2, 2), data, lr=1)[1].best_score
    100.0
    """
    (train, train_y), (val, val_y) = class_labels(data), class_labels(data, "val_mask")
    optimizer = torch.optim.Adam(model.parameters(), lr, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)

    def step() -> Tensor:
        losses = [
            descend(optimizer, F.cross_entropy(model(data.x[train[batch]]), train_y[batch]))
            for batch in torch.randperm(len(train), device=train.device).split(batch_size)
        ]
        schedule.step()
        return torch.stack(losses).mean()

    @torch.no_grad()
    def logits(x: Tensor) -> Tensor:
        return torch.cat([model(batch) for batch in x.split(batch_size)])

    def evaluate() -> tuple[Tensor, Tensor]:
        return accuracy_and_loss(logits(data.x[val]), val_y)

    history = fit(step, evaluate, model=model, epochs=epochs)
    return logits(data.x), history
