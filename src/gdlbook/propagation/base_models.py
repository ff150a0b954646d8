"""Simple models that give Correct and Smooth its starting point."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data

from gdlbook.graph import GraphLike, as_graph
from gdlbook.metrics import accuracy_and_loss
from gdlbook.nodes import NodeModel, Scaler, Task
from gdlbook.sparse import Features, SparseMatrix, dropout
from gdlbook.spectral.eigen import leading_eigenpairs
from gdlbook.training import Fit, descend, fit, make_optimizer


def spectral_embedding(graph: GraphLike, *, k: int = 64) -> Tensor:
    r"""The top ``k`` eigenvectors of :math:`D_\tau^{-1/2} (A + \tau/n)\, D_\tau^{-1/2}`.

    Here :math:`\tau` is the mean degree and :math:`D_\tau = D + \tau I`. The faint edge between
    every pair of nodes stops tiny components from taking the leading eigenvectors. It has rank one,
    so it is never stored. Each Lanczos step takes :math:`O(m + nk)` time for :math:`m` edges. It
    runs on the host, and the result is float64, of shape ``(nodes, k)``.

    Parameters
    ----------
    graph
        An undirected graph: a :class:`~gdlbook.graph.Graph`, a PyG ``Data`` or an ``edge_index``.
    k
        How many eigenvectors to find. Those of the largest eigenvalues come first.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.propagation import spectral_embedding
    >>> two_pairs = torch.tensor([[0, 1, 2, 3], [1, 0, 3, 2]])
    >>> side = spectral_embedding(two_pairs, k=2)[:, 1]  # the second vector tells them apart
    >>> (side / side[0]).round(decimals=3).tolist()
    [1.0, 1.0, -1.0, -1.0]
    """
    graph = as_graph(graph)
    graph.require_undirected("the spectral embedding")
    a, n = graph.adjacency.to_scipy(), graph.num_nodes
    tau = a.sum() / n or 1.0
    scale = (a.sum(axis=1)[:, None] + tau) ** -0.5

    def product(x: np.ndarray) -> np.ndarray:
        x = scale * x
        return scale * (a @ x + tau * x.mean(0))

    vectors = leading_eigenpairs(product, n, k)[1]
    return torch.from_numpy(vectors).to(graph.device)


class BaseModel(nn.Module):
    """A linear classifier, or with ``hidden`` units an MLP. It ignores the graph.

    Parameters
    ----------
    classes
        The number of classes, and so of logits for each node.
    hidden
        The width of the MLP's one hidden layer, or 0 for a linear classifier.
    dropout
        The probability of zeroing each hidden unit during training. A linear classifier has none.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.propagation import BaseModel
    >>> model = BaseModel(2, 1)
    >>> model.first.weight.data, model.first.bias.data = torch.tensor([[1., -1.]]), torch.ones(1)
    >>> model(torch.tensor([[5., 3.]])).tolist()
    [[3.0]]
    """

    def __init__(self, in_channels: int, classes: int, *, hidden: int = 0, dropout: float = 0.5):
        super().__init__()
        self.first = nn.Linear(in_channels, hidden or classes)
        self.second = nn.Linear(hidden, classes) if hidden else None
        self.dropout = dropout

    def reset_parameters(self) -> None:
        self.first.reset_parameters()
        if self.second is not None:
            self.second.reset_parameters()

    def forward(
        self, x: Features, edge_index: GraphLike | None = None, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Return each node's logits, of shape ``(nodes, classes)``.

        Parameters
        ----------
        x
            Node features, dense or sparse, of shape ``(nodes, in_channels)``.
        edge_index
            Ignored. It lets the model be called like a graph network.
        edge_weight
            Ignored too, whatever its shape.
        """
        h = x @ self.first.weight.T + self.first.bias
        if self.second is None:
            return h
        return self.second(dropout(h.relu(), self.dropout, self.training))


def fit_base_model(
    data: Data,
    *,
    hidden: int = 0,
    embedding: Tensor | None = None,
    dropout: float = 0.5,
    lr: float = 0.02,
    weight_decay: float | None = None,
    epochs: int = 100,
) -> Fit:
    """Train a :class:`BaseModel` on ``data.x``, ``embedding`` or both, each rescaled.

    The prediction is the class probabilities of all nodes, of shape ``(nodes, classes)``. The model
    keeps the embedding, so pass it ``data.x`` alone. Sparse features stay sparse, and an epoch of
    the linear model takes :math:`O(ndC)` time for :math:`d` non-zero features a node.

    Parameters
    ----------
    data
        It needs class numbers in ``y``, ``train_mask`` and ``val_mask``, and also ``x`` unless
        there is an ``embedding``.
    hidden
        The width of the MLP's one hidden layer, or 0 for a linear classifier.
    embedding
        More features, of shape ``(nodes, width)``, such as :func:`spectral_embedding` gives.
        ``None`` uses ``data.x`` alone.
    dropout
        The probability of zeroing each hidden unit during training. A linear classifier has none.
    weight_decay
        The strength of the penalty on large weights. ``None`` means 2 over the number of training
        nodes, since a fixed prior counts for less as labels accumulate.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.propagation import fit_base_model
    >>> y, first = torch.tensor([0, 1, 0, 1]), torch.arange(4) < 2
    >>> data = Data(x=y[:, None].float(), y=y, train_mask=first, val_mask=~first)
    >>> fit = fit_base_model(data)
    >>> fit.model(data.x).argmax(1)
    tensor([0, 1, 0, 1])
    """
    task = Task(data, classes_only=True)
    if data.x is None and embedding is None:
        raise ValueError("data.x is missing; pass embedding=spectral_embedding(graph) instead")
    if embedding is not None and (embedding.dim() != 2 or len(embedding) != data.num_nodes):
        raise ValueError(
            f"embedding must have a row for each of the {data.num_nodes} nodes, got shape "
            f"{tuple(embedding.shape)}; pass num_nodes to Graph if the last nodes are isolated"
        )
    scale = _Inputs(data.x, embedding)
    x = scale(data.x)
    # No node's output depends on another's, so each pass needs only its own rows.
    train_x, val_x = (
        x[rows] if isinstance(x, Tensor) else x.take_rows(rows) for rows in (task.train, task.val)
    )
    model = BaseModel(x.shape[1], task.outputs, hidden=hidden, dropout=dropout)
    model.to(x.device, x.dtype)
    decay = 2 / len(task.train) if weight_decay is None else weight_decay
    optimizer = make_optimizer(model.parameters(), lr=lr, weight_decay=decay)
    history = fit(
        lambda: descend(optimizer, F.cross_entropy(model(train_x), task.train_y)),
        lambda: accuracy_and_loss(model(val_x), task.val_y),
        model=model,
        epochs=epochs,
    )
    with torch.no_grad():
        return Fit(
            task.decode(model(x)), history, NodeModel(model, scale=scale, decode=task.decode)
        )


def base_probabilities(
    data: Data, *, hidden: int = 0, embedding: Tensor | None = None, epochs: int = 100
) -> Tensor:
    """Return the ``(nodes, classes)`` probabilities that :func:`fit_base_model` predicts.

    Parameters
    ----------
    data
        It needs class numbers in ``y``, ``train_mask`` and ``val_mask``, and also ``x`` unless
        there is an ``embedding``.
    hidden
        The width of the MLP's one hidden layer, or 0 for a linear classifier.
    embedding
        More features, of shape ``(nodes, width)``, such as :func:`spectral_embedding` gives.
        ``None`` uses ``data.x`` alone.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.propagation import base_probabilities
    >>> y, first = torch.tensor([0, 1, 0, 1]), torch.arange(4) < 2
    >>> data = Data(x=y[:, None].float(), y=y, train_mask=first, val_mask=~first)
    >>> base_probabilities(data).argmax(1)
    tensor([0, 1, 0, 1])
    """
    return fit_base_model(data, hidden=hidden, embedding=embedding, epochs=epochs).prediction


class _Inputs(nn.Module):
    """The features and the embedding side by side, each scaled to rows of typical length 4."""

    embedding: Tensor | None

    def __init__(self, x: Features | None, embedding: Tensor | None) -> None:
        super().__init__()
        self.scale = None if x is None else Scaler(x, length=4)
        if embedding is not None:
            dtype = embedding.dtype if self.scale is None else self.scale.factor.dtype
            embedding = Scaler(embedding.to(dtype), length=4)(embedding).to_dense()
        self.register_buffer("embedding", embedding)

    def forward(self, x: Features) -> Features | None:
        if self.scale is None:
            return self.embedding
        x = self.scale(x)
        if self.embedding is None:
            return x
        if x.shape[0] != len(self.embedding):
            raise ValueError(
                f"this model holds an embedding of {len(self.embedding)} nodes, got {x.shape[0]}"
            )
        if isinstance(x, Tensor):
            return torch.cat([x, self.embedding], dim=1)
        (i, j, a), (k, m, b) = x.entries(), SparseMatrix.from_tensor(self.embedding).entries()
        entries = torch.cat([i, k]), torch.cat([j, m + x.shape[1]]), torch.cat([a, b])
        shape = x.shape[0], x.shape[1] + self.embedding.shape[1]
        return SparseMatrix.from_entries(*entries, shape)
