"""Classify signals that all live on one graph, such as images on a grid of pixels."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data

from gdlbook._checks import check_counts
from gdlbook.graph import Graph, GraphLike, as_graph
from gdlbook.metrics import accuracy_and_loss
from gdlbook.nodes import Task
from gdlbook.spectral.coarsening import cluster_members, coarsen, max_pool
from gdlbook.training import Fit, cosine, descend, fit, make_optimizer


def pixel_graph(side: int, *, k: int = 8) -> tuple[Graph, Tensor]:
    r"""Join each pixel of a square image to its ``k`` nearest; return the graph and positions.

    Weights are :math:`\exp(-d^2/\sigma^2)`, with :math:`\sigma` the mean distance to the ``k``-th.
    Pixels are numbered row by row. The positions, of shape ``(side**2, 2)``, are (column, -row).

    Parameters
    ----------
    side
        The width and the height of the image, in pixels.
    k
        How many nearest pixels each one chooses. An edge joins two if either chose the other.

    Examples
    --------
    >>> from gdlbook.spectral import pixel_graph
    >>> graph, positions = pixel_graph(2, k=2)
    >>> graph.edges()[0].T.tolist(), positions[1].tolist()  # a square, without its diagonals
    ([[0, 1], [0, 2], [1, 3], [2, 3]], [1.0, 0.0])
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

    The model is made on the graph's device, and stays there.

    Parameters
    ----------
    graph
        The graph on which all the signals live: a :class:`~gdlbook.graph.Graph`, PyG ``Data`` or
        ``edge_index``. Pooling needs it to be undirected.
    layer
        Called as ``layer(in_channels, out_channels, graph)`` to make each convolution, with the
        graph, coarsened so far, on which it will run.
    channels
        The number of output channels of each convolution. The input has one.
    levels
        How many times each pooling coarsens the graph, roughly halving it. 0 means no pooling.
    classes
        The number of classes, and so of logits.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spectral import ChebConv, SignalClassifier, pixel_graph
    >>> model = SignalClassifier(pixel_graph(4)[0], lambda i, o, _: ChebConv(i, o), levels=1)
    >>> model.stages[0][1].shape  # pooling joins the 16 pixels in pairs
    torch.Size([8, 2])
    >>> blank = model(torch.zeros(1, 16))  # a blank image leaves only the last layer's bias
    >>> torch.equal(blank[0], model.head[1].bias)
    True
    """

    def __init__(
        self,
        graph: GraphLike,
        layer: Callable[[int, int, Graph], nn.Module],
        *,
        channels: Sequence[int] = (10,),
        levels: int = 0,
        classes: int = 10,
        dropout: float = 0.0,
    ):
        super().__init__()
        graph = as_graph(graph)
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
        """Return logits, of shape ``(batch, classes)``.

        Parameters
        ----------
        signals
            One value for each node in each example, of shape ``(batch, nodes)``.
        """
        h = signals.T.unsqueeze(-1)  # nodes first, so that one sparse product serves the batch
        for layer, (graph, members) in zip(self.layers, self.stages, strict=True):
            h = layer(h, graph)
            h = (h if members is None else max_pool(h, members)).relu()
        return self.head(h.transpose(0, 1).flatten(1))


class MeanPoolClassifier(nn.Module):
    """One graph layer, ReLU, a mean over all nodes, batch normalisation and a linear layer.

    The mean forgets which node is which. Its values differ little between signals, so they are
    standardised. The model is made on the graph's device.

    Parameters
    ----------
    layer
        A graph layer from one channel to ``channels``. It is called as ``layer(x, graph)``, with
        ``x`` of shape ``(nodes, batch, 1)``.
    channels
        The number of output channels of ``layer``.
    classes
        The number of classes, and so of logits.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spectral import ChebConv, MeanPoolClassifier
    >>> edge = torch.tensor([[0, 1], [1, 0]])
    >>> model = MeanPoolClassifier(edge, ChebConv(1, 8), channels=8, classes=3).eval()
    >>> signal, swapped = model(torch.tensor([[1., 5.], [5., 1.]]))
    >>> torch.allclose(signal, swapped)
    True
    """

    def __init__(self, graph: GraphLike, layer: nn.Module, *, channels: int, classes: int):
        super().__init__()
        self.graph, self.layer = as_graph(graph), layer
        # The means' variances can be smaller than the usual eps, and move quickly in training.
        self.norm = nn.BatchNorm1d(channels, eps=1e-8, momentum=0.3)
        self.head = nn.Linear(channels, classes)
        self.to(self.graph.device)

    def forward(self, signals: Tensor) -> Tensor:
        """Return logits, of shape ``(batch, classes)``.

        Parameters
        ----------
        signals
            One value for each node in each example, of shape ``(batch, nodes)``, as
            :func:`fit_signals` gives it.
        """
        means = self.layer(signals.T.unsqueeze(-1), self.graph).relu().mean(0)
        self.norm.train(self.training and len(means) > 1)  # a last batch of one has no variance
        return self.head(self.norm(means))


def fit_signals(
    model: nn.Module,
    data: Data,
    *,
    epochs: int = 10,
    batch_size: int = 50,
    lr: float = 0.01,
    weight_decay: float = 0.0,
) -> Fit:
    """Train on mini-batches of the rows of ``data.x``. The prediction is every row's logits.

    Adam's rate falls along a cosine from epoch to epoch, and the best validation epoch is kept.

    Parameters
    ----------
    model
        Maps a batch of signals to logits, as :class:`SignalClassifier` does. It is trained in
        place.
    data
        The examples: ``x`` of shape ``(signals, nodes)``, and for each of its rows a class number
        in ``y`` and an entry in ``train_mask`` and ``val_mask``. It needs no edges.
    batch_size
        The number of signals in each step.

    Examples
    --------
    >>> import torch
    >>> from torch import nn
    >>> from torch_geometric.data import Data
    >>> from gdlbook.spectral import fit_signals
    >>> y, train = torch.arange(20) % 2, torch.arange(20) < 10
    >>> data = Data(x=torch.eye(2)[y], y=y, train_mask=train, val_mask=~train)
    >>> fit = fit_signals(nn.Linear(2, 2), data, lr=1)
    >>> fit.model(data.x)[-4:].argmax(1)
    tensor([0, 1, 0, 1])
    """
    check_counts(1, batch_size=batch_size)
    task = Task(data, classes_only=True)
    batches, by_epoch = math.ceil(len(task.train) / batch_size), cosine(epochs)
    optimizer = make_optimizer(
        model.parameters(),
        lr=lr,
        weight_decay=weight_decay,
        schedule=lambda update: by_epoch(update // batches),
    )

    def loss(batch: Tensor) -> Tensor:
        return F.cross_entropy(model(data.x[task.train[batch]]), task.train_y[batch])

    def step() -> Tensor:
        order = torch.randperm(len(task.train), device=task.device)
        return torch.stack([descend(optimizer, loss(b)) for b in order.split(batch_size)]).mean()

    @torch.no_grad()
    def logits(x: Tensor) -> Tensor:
        return torch.cat([model(batch) for batch in x.split(batch_size)])

    history = fit(
        step,
        lambda: accuracy_and_loss(logits(data.x[task.val]), task.val_y),
        model=model,
        epochs=epochs,
    )
    return Fit(logits(data.x), history, model)
