"""Predicting classes or values for whole graphs: batches, a split, training and the score.

A graph's ``y`` holds one target or several. Floating-point ones mean regression; integers and
Booleans mean classes.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Batch, Data

from gdlbook._checks import check_counts, check_disjoint
from gdlbook.metrics.scores import accuracy_and_loss, root_mean_square
from gdlbook.nodes.splits import stratified_parts
from gdlbook.training import Fit, cosine, descend, fit, make_optimizer
from gdlbook.training.loop import Evaluation

__all__ = ["GraphRegressor", "collate", "fit_graphs", "graph_score", "split_graphs"]

_STRUCTURE = "x", "edge_index", "edge_type", "edge_weight", "edge_attr"


class GraphRegressor(nn.Module):
    """A network that embeds each graph, applies ``head``, and answers in the target's units.

    Subclasses define ``embed`` and ``head``. The buffers ``centre`` and ``spread`` hold the mean
    and standard deviation of the training targets, so that the weights can stay near unit size.
    The output has shape ``(graphs, targets, classes)``, less any of the last two axes that would
    have length 1.

    >>> import torch
    >>> from torch import nn
    >>> from torch_geometric.data import Data
    >>> from gdlbook.whole_graphs import GraphRegressor
    >>> class Total(GraphRegressor):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.head = nn.Linear(1, 1)
    ...     def embed(self, data):
    ...         return data.x.sum(0, keepdim=True)
    >>> model = Total()
    >>> model.set_outputs(4, targets=2)  # two questions, each with four possible answers
    >>> model(Data(x=torch.ones(3, 1))).shape
    torch.Size([1, 2, 4])
    """

    head: nn.Module
    centre: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centre", torch.tensor(0.0))
        self.register_buffer("spread", torch.tensor(1.0))

    def embed(self, data: Data) -> Tensor:
        """Return a vector for each graph, of shape ``(graphs, width)``, for ``head`` to read.

        Parameters
        ----------
        data
            A batch of graphs from :func:`collate`, with the fields that the subclass reads.
        """
        raise NotImplementedError

    def set_outputs(self, count: int, *, targets: int = 1) -> None:
        """Give each target 1 output for a value, or one for each class, by a new last layer.

        :func:`fit_graphs` calls this. Call it yourself before you load the weights of a model with
        classes or with several targets.

        Parameters
        ----------
        count
            The outputs for each target: 1 for a value, or else the number of classes.
        targets
            How many targets each graph has in ``y``.
        """
        shape = () if targets == 1 else (targets, 1)
        self.centre, self.spread = self.centre.new_zeros(shape), self.spread.new_ones(shape)
        layers = [m for m in self.head.modules() if isinstance(m, nn.Linear)]
        if layers and (last := layers[-1]).out_features != count * targets:
            like = last.weight
            new = nn.Linear(last.in_features, count * targets, device=like.device, dtype=like.dtype)
            last.weight, last.bias, last.out_features = new.weight, new.bias, count * targets

    def forward(self, data: Data) -> Tensor:
        """Return values or logits, of shape ``(graphs, targets, classes)``.

        Either of the last two axes is left out if it would have length 1.

        Parameters
        ----------
        data
            A batch of graphs from :func:`collate`, with the fields that :meth:`embed` reads.
        """
        out = self.head(self.embed(data)).unflatten(1, (self.centre.numel(), -1))
        return (self.centre + self.spread * out).squeeze((1, 2))


def collate(graphs: Sequence[Data], *, device: torch.device | str | None = None) -> Batch:
    """Join graphs into one batch, keeping ``x``, ``y``, ``pos`` and PyG's ``edge_`` tensors.

    ``y`` and ``pos`` are left out if some graph lacks them, so measured and unmeasured molecules
    can be mixed.

    Parameters
    ----------
    graphs
        Each needs ``x`` and ``edge_index``. If one has ``edge_type``, ``edge_weight`` or
        ``edge_attr``, all must.
    device
        The device on which to put the batch. ``None`` leaves it where the graphs are.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.whole_graphs import collate
    >>> pair = Data(x=torch.ones(2, 1), edge_index=torch.tensor([[0], [1]]))
    >>> collate([pair, pair]).edge_index.tolist()
    [[0, 2], [1, 3]]
    """
    if len(graphs) == 0:
        raise ValueError("expected at least one graph")
    for key in _STRUCTURE:
        missing = [i for i, graph in enumerate(graphs) if key not in graph]
        if missing and (key in ("x", "edge_index") or len(missing) < len(graphs)):
            raise ValueError(f"graph {missing[0]} has no {key}")
    keys = {*_STRUCTURE, *(key for key in ("y", "pos") if all(key in graph for graph in graphs))}
    batch = Batch.from_data_list(graphs, exclude_keys=list(set(graphs[0].keys()) - keys))
    return batch if device is None else batch.to(device)


def _targets(graphs: Sequence[Data], name: str) -> Tensor:
    """The checked ``(graphs, targets)`` matrix of labels."""
    if len(graphs) == 0:
        raise ValueError(f"{name} needs at least one graph")
    rows = [torch.as_tensor(math.nan if g.y is None else g.y).flatten() for g in graphs]
    for number, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise ValueError(
                f"graph {number} of {name} has {len(row)} targets in y, but the first has "
                f"{len(rows[0])}"
            )
    y = torch.stack(rows)
    if (bad := ~y.isfinite().all(1)).any():
        raise ValueError(f"graph {int(bad.nonzero()[0])} of {name} needs a finite y")
    return y if y.is_floating_point() else y.long()


def _count_classes(y: Tensor) -> int:
    """The number of classes, unless these whole numbers are more like measurements."""
    low, high, distinct = int(y.min()), int(y.max()), len(y.unique())
    if low < 0 or high >= max(4, 2 * distinct) or distinct > max(4, len(y) / 2):
        raise ValueError(
            f"integer y means classes numbered from 0, but {len(y)} graphs have {distinct} values "
            f"from {low} to {high}; renumber the classes, or use y.float() for regression"
        )
    return max(2, high + 1)


def split_graphs(
    graphs: Sequence[Data], *, val: float = 0.1, test: float = 0.1, seed: int = 0
) -> tuple[list[Data], list[Data], list[Data]]:
    """Deal graphs into training, validation and test lists, stratified by their first target.

    Parameters
    ----------
    graphs
        Each needs a finite ``y``, with the same number of targets.
    val
        The share of the graphs for validation.
    test
        The share for testing. Both shares must be positive, and sum to under 1.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.whole_graphs import split_graphs
    >>> graphs = [Data(y=torch.tensor([i % 2])) for i in range(20)]
    >>> [sorted(int(g.y) for g in part) for part in split_graphs(graphs)[1:]]
    [[0, 1], [0, 1]]
    """
    if not (val > 0 and test > 0 and val + test < 1):
        raise ValueError(f"val and test must be positive and sum to under 1, got {val} and {test}")
    y = _targets(graphs, "graphs")[:, 0].numpy(force=True)
    parts = stratified_parts(y, val, test, np.random.default_rng(seed))
    first, second, third = (
        [graphs[i] for i in np.flatnonzero(parts == k).tolist()] for k in range(3)
    )
    if not (second and third):
        raise ValueError(f"{len(graphs)} graphs are too few: a class needs 3 to be in every part")
    return first, second, third


def graph_score(prediction: Tensor, graphs: Sequence[Data]) -> float:
    """The accuracy in per cent, or the RMSE, of a model's output on ``graphs``, over all targets.

    Parameters
    ----------
    prediction
        Values of shape ``(graphs, targets)``, or logits of shape ``(graphs, targets, classes)``.
        With one target, that axis may be left out.
    graphs
        The graphs in the same order, each with its true classes or values in ``y``.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.whole_graphs import graph_score
    >>> graph_score(torch.tensor([3., 3.]), [Data(y=torch.tensor([y])) for y in (1., 5.)])
    2.0
    """
    y = _targets(graphs, "graphs").to(prediction.device)
    if len(prediction) != len(y) or (y.is_floating_point() and prediction.numel() != y.numel()):
        raise ValueError(
            f"prediction has shape {tuple(prediction.shape)}, but the targets have {tuple(y.shape)}"
        )
    if y.is_floating_point():
        return float(root_mean_square(prediction.detach().reshape(y.shape) - y))
    return float(accuracy_and_loss(prediction.detach().reshape(y.numel(), -1), y.flatten())[0])


def fit_graphs(
    model: GraphRegressor,
    train: Sequence[Data],
    val: Sequence[Data],
    *,
    epochs: int = 60,
    batch_size: int = 64,
    lr: float = 0.01,
    weight_decay: float = 0.0,
) -> Fit:
    """Train on the graphs in ``train``, and keep the epoch that does best on ``val``.

    The prediction is the model's output on ``val``. For values, the loss is the squared error of
    the standardised targets. The history's scores are then RMSEs: in the units of ``y`` for one
    target, and in standard deviations for several. For classes, the model gets a logit for each,
    the loss is the cross-entropy, and the scores are accuracies in per cent.

    Adam's rate falls to zero along a cosine. The graphs are dealt into batches once, so that
    their sparse matrices are built once, and each epoch visits the batches in a new order.

    Parameters
    ----------
    model
        The network to train, in place and on its own device. Its last layer is resized to suit
        ``y``.
    train
        The training graphs, each with ``x``, ``edge_index`` and ``y``. A floating-point ``y`` means
        values, and an integer one means classes numbered from 0.
    val
        The validation graphs, in the same form. None of them may also be in ``train``.
    batch_size
        The most graphs in a batch. The batches are made as even in size as they can be.
    lr
        The learning rate at the first update.

    Examples
    --------
    >>> import torch
    >>> from torch import nn
    >>> from torch_geometric.data import Data
    >>> from torch_geometric.nn import global_add_pool
    >>> from gdlbook.whole_graphs import GraphRegressor, collate, fit_graphs
    >>> class Counter(GraphRegressor):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.head = nn.Linear(1, 1)
    ...     def embed(self, data):
    ...         return global_add_pool(data.x, data.batch)
    >>> no_edges, sizes = torch.zeros(2, 0).long(), [1, 2, 4, 3, 5]
    >>> dust = [Data(torch.ones(n, 1), no_edges, y=torch.tensor([n, -10. * n])) for n in sizes]
    >>> fit = fit_graphs(Counter(), dust[:3], dust[3:], epochs=200, lr=0.2)
    >>> fit.model(collate(dust[3:])).round().tolist()
    [[3.0, -30.0], [5.0, -50.0]]
    """
    check_counts(1, batch_size=batch_size)
    check_disjoint(train, val, "graph")
    device = model.centre.device
    train_y, val_y = _targets(train, "train").to(device), _targets(val, "val").to(device)
    if (targets := train_y.shape[1]) != val_y.shape[1]:
        raise ValueError(f"train has {targets} targets in y, but val has {val_y.shape[1]}")
    # Batches of even size: a last one of a few atoms would upset batch normalisation.
    deal = torch.randperm(len(train), device="cpu").tensor_split(math.ceil(len(train) / batch_size))
    batches = [collate([train[i] for i in rows.tolist()], device=device) for rows in deal]
    held_out = collate(val, device=device)

    regression = train_y.is_floating_point() or val_y.is_floating_point()
    classes = 1 if regression else _count_classes(torch.cat([train_y, val_y]))
    model.set_outputs(classes, targets=targets)
    if regression:
        train_y, val_y = train_y.to(model.centre), val_y.to(model.centre)
        spread, centre = torch.std_mean(train_y, 0, correction=0)
        model.centre.copy_(centre.view_as(model.centre))
        model.spread.copy_(spread.where(spread > 0, 1).view_as(model.spread))
    labels = [train_y[rows] for rows in deal]

    def error(out: Tensor, y: Tensor) -> Tensor:
        return (out.view_as(y) - y) / model.spread.flatten()

    def loss(out: Tensor, y: Tensor) -> Tensor:
        if regression:
            return error(out, y).square().mean()
        return F.cross_entropy(out.reshape(-1, classes), y.flatten())

    def step() -> Tensor:
        order = torch.randperm(len(batches), device="cpu").tolist()
        losses = [descend(optimizer, loss(model(batches[i]), labels[i])) for i in order]
        return torch.stack(losses).mean()

    def evaluate() -> Evaluation:
        out = model(held_out)
        if not regression:
            return accuracy_and_loss(out.reshape(-1, classes), val_y.flatten())
        return root_mean_square(error(out, val_y)) * (model.spread if targets == 1 else 1)

    schedule = cosine(epochs * len(batches))
    optimizer = make_optimizer(
        model.parameters(), lr=lr, weight_decay=weight_decay, schedule=schedule
    )
    history = fit(step, evaluate, model=model, epochs=epochs, maximize=not regression)
    with torch.no_grad():
        return Fit(model(held_out), history, model)
