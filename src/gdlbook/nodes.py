"""Node-level tasks: checked masks and labels, scores, and a fit of any node classifier."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data

from gdlbook.graph import Graph, inverse_power
from gdlbook.sparse import Features, compact
from gdlbook.training import History, descend, fit

# By the mask being read, the pairs that must not overlap. Whoever reads the validation labels is
# choosing a model. Training labels alone are free, for a last fit on all of them.
_DISJOINT = {
    "val_mask": [("train", "val"), ("train", "test"), ("val", "test")],
    "test_mask": [("train", "test"), ("val", "test")],
}


def labelled(data: Data, mask: str = "train_mask") -> tuple[Tensor, Tensor]:
    """Return the nodes in one of ``data``'s masks and their labels, both checked.

    Labels outside the mask are not read, so they may be -1 or NaN. A column of class numbers
    comes back flat. A validation or test node that is also in another mask is refused.

    >>> data = Data(y=torch.tensor([1, -1, 0]), train_mask=torch.tensor([True, False, True]),
    ...             num_nodes=3)
    >>> labelled(data)
    (tensor([0, 2]), tensor([1, 0]))
    """
    chosen, y, n = getattr(data, mask, None), data.y, data.num_nodes
    if not isinstance(chosen, Tensor) or chosen.dtype != torch.bool:
        found = getattr(chosen, "dtype", type(chosen).__name__)
        raise ValueError(f"{mask} must be a Boolean tensor, got {found}")
    if chosen.shape != (n,):
        raise ValueError(f"{mask} must have shape ({n},), got {tuple(chosen.shape)}")
    if not isinstance(y, Tensor) or y.shape[:1] != (n,):
        raise ValueError(f"y must be a tensor with a label for each of the {n} nodes")
    nodes = chosen.nonzero().flatten()
    if len(nodes) == 0:
        raise ValueError(f"{mask} selects no node")
    for first, second in _DISJOINT.get(mask, []):
        _refuse_overlap(data, f"{first}_mask", f"{second}_mask")
    y = y[nodes]
    if y.is_floating_point():
        bad = ~y.isfinite().reshape(len(y), -1).all(1)
    elif y.numel() == len(y):
        y = y.flatten().long()
        bad = y < 0
    else:
        raise ValueError(f"integer y must hold one class per node, got shape {tuple(data.y.shape)}")
    if bad.any():
        raise ValueError(
            f"node {int(nodes[bad][0])} is in {mask} but its label is {y[bad][0].tolist()}"
        )
    return nodes, y


def _refuse_overlap(data: Data, *names: str) -> None:
    masks = [getattr(data, name, None) for name in names]
    if all(isinstance(m, Tensor) and m.shape == (data.num_nodes,) for m in masks):
        shared = torch.stack([data[name] for name in names]).all(0).nonzero()
        if len(shared):
            raise ValueError(
                f"node {int(shared[0])} is in both {' and '.join(names)}; a score is honest only "
                f"on nodes that played no part in fitting or choosing, so take it out of one"
            )


def class_labels(data: Data, mask: str = "train_mask") -> tuple[Tensor, Tensor]:
    """Like :func:`labelled`, for a method that only classifies.

    >>> class_labels(Data(y=torch.tensor([0.5]), train_mask=torch.tensor([True]), num_nodes=1))
    Traceback (most recent call last):
    ValueError: y is floating point, which means regression; use y.long() for classes
    """
    nodes, y = labelled(data, mask)
    if y.is_floating_point():
        raise ValueError("y is floating point, which means regression; use y.long() for classes")
    return nodes, y


def count_classes(data: Data) -> int:
    """Return ``data.num_classes`` if set, else the number that the training labels imply.

    >>> data = Data(y=torch.tensor([1, 0, 2]), train_mask=torch.tensor([True, True, False]),
    ...             num_nodes=3)
    >>> count_classes(data)
    2
    """
    return max(int(labelled(data)[1].max()) + 1, int(getattr(data, "num_classes", 0)))


def training_targets(data: Data, *, classes: int | None = None) -> tuple[Tensor, Tensor]:
    """Return the training nodes and a matrix of their targets.

    Class numbers become one-hot rows, in the dtype of ``data.x`` if it has a floating one.
    A floating-point ``y`` means regression and keeps its values, one column per target.

    >>> data = Data(y=torch.tensor([1, 0, 2]), train_mask=torch.tensor([True, True, False]),
    ...             num_nodes=3)
    >>> training_targets(data)[1]
    tensor([[0., 1.],
            [1., 0.]])
    """
    nodes, y = labelled(data)
    if y.is_floating_point():
        return nodes, y.reshape(len(y), -1)
    classes = count_classes(data) if classes is None else classes
    if y.max() >= classes:
        raise ValueError(f"a training node has class {int(y.max())}, but there are only {classes}")
    floating = data.x is not None and data.x.dtype.is_floating_point
    dtype = data.x.dtype if floating else torch.get_default_dtype()
    return nodes, y.new_zeros(len(y), classes, dtype=dtype).scatter_(1, y[:, None], 1)


def predict(scores: Tensor) -> Tensor:
    """Return each row's best class, or -1 for an all-zero row, which no label reached.

    >>> predict(torch.tensor([[0.1, 0.7], [0.0, 0.0]]))
    tensor([ 1, -1])
    """
    return scores.argmax(1).where(scores.any(1), -1)


def accuracy(scores: Tensor, data: Data, mask: str) -> float:
    """The percentage of the nodes in ``mask`` that ``scores`` gets right. Unreached is wrong.

    >>> data = Data(y=torch.tensor([1, 0, 2]), train_mask=torch.tensor([True, True, False]),
    ...             num_nodes=3)
    >>> accuracy(torch.tensor([[0., 1.], [0., 1.], [0., 1.]]), data, "train_mask")
    50.0
    """
    nodes, y = labelled(data, mask)
    return 100 * int((predict(scores[nodes]) == y).sum()) / len(y)


def accuracy_and_loss(logits: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The accuracy in per cent and the mean cross-entropy, by which a classifier's epoch is chosen.

    A class that has no logit, because no training node has it, is wrong and adds no loss.

    >>> accuracy_and_loss(torch.zeros(2, 2), torch.tensor([0, 1]))
    (tensor(50.), tensor(0.6931))
    """
    known = y.where(y < logits.shape[1], -1)
    loss = F.cross_entropy(logits, known, ignore_index=-1, reduction="sum")
    return 100 * (logits.argmax(1) == y).sum() / len(y), loss / len(y)


def edge_homophily(data: Data) -> float:
    """The share of edges that join nodes of one class. It reads all labels: a diagnostic only.

    >>> edge_homophily(Data(edge_index=torch.tensor([[0, 1], [1, 2]]), y=torch.tensor([0, 0, 1])))
    0.5
    """
    source, target = data.y.flatten()[data.edge_index]
    known = (source >= 0) & (target >= 0) & (data.edge_index[0] != data.edge_index[1])
    return float((source == target)[known].float().mean())


def normalize_rows(x: Tensor) -> Tensor:
    """Scale each row so that its absolute values sum to 1. Zero rows stay zero.

    >>> normalize_rows(torch.tensor([[1., -3.]]))
    tensor([[ 0.2500, -0.7500]])
    """
    if x.layout == torch.strided:
        return F.normalize(x, p=1, dim=1)
    x = x.to_sparse_coo().coalesce()
    return x * inverse_power(x.abs().sum(1).to_dense(), 1)[:, None]


def fit_classifier(
    model: nn.Module,
    data: Data,
    *,
    x: Features | None = None,
    graph: Graph | Tensor | None = None,
    optimizer: torch.optim.Optimizer | None = None,
    epochs: int = 200,
    patience: int | None = None,
) -> tuple[Tensor, History]:
    """Train ``model(x, graph)`` on the training nodes; keep its most accurate validation epoch.

    Returns the logits of all nodes and the history. By default ``x`` is ``data.x``, stored
    sparsely if it is mostly zero, ``graph`` is the graph of ``data``, and the optimiser is Adam
    with rate 0.01 and weight decay 5e-4. Pass ``x=data.x, graph=data.edge_index`` for a model
    made of PyG's layers. Ties go to the lower validation loss. Test labels are never read.

    >>> from gdlbook import datasets
    >>> from gdlbook.spectral import GCN
    >>> data = datasets.block_model(200, signal=3)
    >>> logits, history = fit_classifier(GCN(16, 4), data, epochs=50)
    >>> accuracy(logits, data, "test_mask") > 70
    True
    """
    (train, train_y), (val, val_y) = class_labels(data), class_labels(data, "val_mask")
    if x is None and data.x is None:
        raise ValueError("data.x is missing; this model needs node features")
    x = compact(data.x) if x is None else x
    graph = Graph.from_data(data) if graph is None else graph
    chosen = optimizer or torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4, fused=True)
    history = fit(
        lambda: descend(chosen, F.cross_entropy(model(x, graph)[train], train_y)),
        lambda: accuracy_and_loss(model(x, graph)[val], val_y),
        model=model,
        epochs=epochs,
        patience=patience,
    )
    with torch.no_grad():
        return model(x, graph), history
