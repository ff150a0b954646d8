"""Simple models that give Correct and Smooth its starting point."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data

from gdlbook.graph import Graph, as_graph
from gdlbook.metrics import accuracy_and_loss
from gdlbook.nodes import Scaler, count_classes
from gdlbook.nodes.labels import class_labels
from gdlbook.sparse import Features, SparseMatrix, dropout
from gdlbook.spectral.eigen import leading_eigenpairs
from gdlbook.training import descend, fit


def spectral_embedding(graph: Graph | Tensor, *, k: int = 64) -> Tensor:
    r"""The top ``k`` eigenvectors of :math:`D_\tau^{-1/2} (A + \tau/n)\, D_\tau^{-1/2}`.

    Here :math:`\tau` is the mean degree and :math:`D_\tau = D + \tau I`. The faint edge between
    every pair of nodes stops tiny components from taking the leading eigenvectors. It has rank
    one, so it is never stored. Each Lanczos step takes :math:`O(m + nk)` time for :math:`m`
    edges. It runs on the host, and the result is float64.

    >>> spectral_embedding(torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]), k=3).shape
    torch.Size([3, 3])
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

    >>> BaseModel(3, 2, hidden=8)(torch.ones(5, 3)).shape
    torch.Size([5, 2])
    """

    def __init__(self, in_channels: int, classes: int, *, hidden: int = 0):
        super().__init__()
        self.first = nn.Linear(in_channels, hidden or classes)
        self.second = nn.Linear(hidden, classes) if hidden else None

    def forward(self, x: Features, graph: object = None) -> Tensor:
        h = x @ self.first.weight.T + self.first.bias
        return h if self.second is None else self.second(dropout(h.relu(), 0.5, self.training))


def base_probabilities(
    data: Data, *, hidden: int = 0, embedding: Tensor | None = None, epochs: int = 100
) -> Tensor:
    """Train a :class:`BaseModel` on ``data.x``, ``embedding`` or both; return its probabilities.

    The epoch is chosen on the validation nodes. Sparse features stay sparse, and an epoch of the
    linear model takes :math:`O(ndC)` time for :math:`d` non-zero features a node.

    >>> y, first = torch.tensor([0, 1, 0, 1]), torch.arange(4) < 2
    >>> data = Data(x=y[:, None].float(), y=y, train_mask=first, val_mask=~first)
    >>> base_probabilities(data).argmax(1)
    tensor([0, 1, 0, 1])
    """
    (train, train_y), (val, val_y) = class_labels(data), class_labels(data, "val_mask")
    x = _inputs(data, embedding)
    # No node's output depends on another's, so each pass needs only its own rows.
    train_x, val_x = (
        x[rows] if isinstance(x, Tensor) else x.take_rows(rows) for rows in (train, val)
    )
    model = BaseModel(x.shape[1], count_classes(data), hidden=hidden).to(x.device, x.dtype)
    decay = 2 / len(train)  # a fixed prior counts for less as labels accumulate
    optimizer = torch.optim.Adam(model.parameters(), 0.02, weight_decay=decay, fused=True)
    fit(
        # With the classes first, the softmax runs along whole rows: far faster when they are few.
        lambda: descend(optimizer, F.cross_entropy(model(train_x).T[None], train_y[None])),
        lambda: accuracy_and_loss(model(val_x), val_y),
        model=model,
        epochs=epochs,
    )
    with torch.no_grad():
        return model(x).softmax(1)


def _inputs(data: Data, embedding: Tensor | None) -> Features:
    """Rescale the features and the embedding, and set them side by side."""
    given = [block for block in (data.x, embedding) if block is not None]
    if not given:
        raise ValueError("data.x is missing; pass embedding=spectral_embedding(graph) instead")
    if embedding is not None and (embedding.dim() != 2 or len(embedding) != data.num_nodes):
        raise ValueError(
            f"embedding must have a row for each of the {data.num_nodes} nodes, got shape "
            f"{tuple(embedding.shape)}; pass num_nodes to Graph if the last nodes are isolated"
        )
    dtype = given[0].dtype if given[0].is_floating_point() else torch.get_default_dtype()
    blocks = [Scaler(block.to(dtype), length=4)(block) for block in given]
    if len(blocks) == 1:
        return blocks[0]
    left, right = blocks
    if isinstance(left, Tensor) and isinstance(right, Tensor):
        return torch.cat([left, right], dim=1)
    first, second = (SparseMatrix.from_tensor(b) if isinstance(b, Tensor) else b for b in blocks)
    (i, j, a), (k, m, b) = first.entries(), second.entries()
    entries = torch.cat([i, k]), torch.cat([j, m + left.shape[1]]), torch.cat([a, b])
    return SparseMatrix.from_entries(*entries, (left.shape[0], left.shape[1] + right.shape[1]))
