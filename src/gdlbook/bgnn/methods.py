"""Trees alone, a GNN alone, Res-GNN and BGNN (Ivanov and Prokhorenkova, 2021)."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pandas as pd
import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from gdlbook._checks import check_counts
from gdlbook.bgnn.models import NetworkModel, TableScaler, TreeModel
from gdlbook.bgnn.networks import TableGNN
from gdlbook.bgnn.trees import Booster, block_history
from gdlbook.graph import Graph, as_graph
from gdlbook.nodes import Task
from gdlbook.tables import node_table
from gdlbook.tables.encoder import Scaling
from gdlbook.training import Fit, descend, fit, make_optimizer

Network = str | Callable[[int, int], nn.Module]


@dataclass(frozen=True, repr=False)
class BGNNFit(Fit):
    """What :func:`fit_bgnn` returns, at the round with the lowest validation loss.

    Attributes
    ----------
    prediction
        Probabilities of shape ``(nodes, classes)``, or values like ``y``.
    history
        The training and validation loss of each round. Its epochs are rounds.
    model
        The encoding, the trees and the network together. Given the table and the graph, it returns
        ``prediction`` again.
    from_trees
        The prediction when the network reads ``tree_output``. ``prediction`` is made from
        ``inputs`` instead, and is usually better near training nodes.
    tree_output
        The trees' sum :math:`F`, of shape ``(nodes, outputs)``, in the standardised units of
        :class:`~gdlbook.nodes.Task`.
    inputs
        The optimised inputs :math:`U`, in the same shape and units.
    booster
        The trees.
    """

    from_trees: Tensor
    tree_output: Tensor
    inputs: Tensor
    booster: Booster


def network_features(
    data: Data, *, scaling: Scaling = "rank", table: pd.DataFrame | None = None
) -> Tensor:
    """Encode the table for a network: centred on the training rows, with a spread near 1.

    The result has shape ``(rows, features)``.

    Parameters
    ----------
    data
        It needs ``table`` (or ``x``), ``y``, ``train_mask`` and ``val_mask``.
    scaling
        How numeric columns are scaled: ``"rank"``, ``"range"`` or ``"standard"``, as in
        :class:`~gdlbook.tables.TableEncoder`.
    table
        Another table with the same columns, to encode by the rules from ``data``. ``None`` encodes
        that of ``data``.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.bgnn import network_features
    >>> train = torch.tensor([True, True, True, False])
    >>> data = Data(torch.tensor([[1.], [2.], [900.], [2.]]), y=torch.ones(4), train_mask=train,
    ...             val_mask=~train)
    >>> network_features(data).flatten()  # ranks, so the outlier does not stand out
    tensor([-1.5000,  0.0000,  1.5000,  0.0000])
    """
    return TableScaler(data, Task(data), scaling)(node_table(data) if table is None else table)


def fit_trees(
    data: Data, *, trees: int = 1000, depth: int = 6, lr: float = 0.1, patience: int = 50
) -> Fit:
    """Fit boosted trees to ``data.table`` (or ``data.x``), ignoring the graph.

    The ensemble is cut at its best length. The prediction is probabilities of shape
    ``(nodes, classes)``, or values like ``y``. The :class:`Booster` itself is
    ``fit.model.booster``.

    Parameters
    ----------
    data
        It needs ``table`` (or ``x``), ``y``, ``train_mask`` and ``val_mask``.
    trees
        The most trees to grow.
    depth
        The depth of each tree, from 1 to 16.
    lr
        The factor in (0, 1] that shrinks each tree.
    patience
        Stop after this many trees without a lower validation loss.

    Examples
    --------
    >>> from gdlbook import datasets
    >>> from gdlbook.bgnn import fit_trees
    >>> from gdlbook.nodes import accuracy
    >>> data = datasets.block_model(200, features=4, signal=4)
    >>> fit = fit_trees(data, trees=20)
    >>> accuracy(fit.model(data.x), data, "test_mask") > 80
    True
    """
    task, table, start = Task(data), node_table(data), time.perf_counter()
    booster = Booster(table, task.train, task.outputs, depth=depth, lr=lr, bins=255)
    output = booster.grow(task.train_y, trees, validation=(task.val, task.val_y), patience=patience)
    history = block_history(booster.blocks[0], task.scale, time.perf_counter() - start)
    model = TreeModel(data, task, booster).eval()
    return Fit(model.decode(output.to(task.device, task.dtype)), history, model)


def _network(gnn: Network, in_channels: int, task: Task) -> nn.Module:
    build = partial(TableGNN, kind=gnn) if isinstance(gnn, str) else gnn
    if isinstance(build, nn.Module):
        raise TypeError("gnn must be a name, or a function (in_channels, out_channels) -> module")
    with torch.device("cpu"):  # so that a seed gives the same weights on every device
        return build(in_channels, task.outputs).to(task.device, task.dtype)


def _train(
    model: NetworkModel,
    x: Tensor,
    data: Data,
    task: Task,
    *,
    lr: float,
    weight_decay: float,
    epochs: int,
    patience: int,
) -> Fit:
    """Train the model's network on ``x``, the input that the model would make for it."""
    network, graph = model.network, as_graph(data)
    optimizer = make_optimizer(network.parameters(), lr=lr, weight_decay=weight_decay)
    history = fit(
        lambda: descend(optimizer, task.train_loss(network(x, graph))),
        lambda: task.val_loss(network(x, graph)),
        model=model,
        epochs=epochs,
        patience=patience,
        maximize=False,
        evaluate_every=5,
    )
    with torch.no_grad():
        return Fit(task.decode(network(x, graph)), history, model)


def fit_gnn(
    data: Data,
    *,
    gnn: Network = "sage",
    lr: float = 0.01,
    weight_decay: float = 0.0,
    epochs: int = 1000,
    patience: int = 100,
    scaling: Scaling = "rank",
) -> Fit:
    """Train a GNN on the encoded table, with no trees. It is validated every five epochs.

    The prediction is probabilities of shape ``(nodes, classes)``, or values like ``y``. The GNN
    itself is ``fit.model.network``.

    Parameters
    ----------
    data
        A graph with ``table`` (or ``x``), ``edge_index``, ``y``, ``train_mask`` and ``val_mask``.
    gnn
        A ``kind`` of :class:`TableGNN`, or a function ``(in_channels, out_channels)`` that builds a
        module to be called as ``module(x, graph)`` with a :class:`~gdlbook.Graph`.
    patience
        Stop after this many epochs without a lower validation loss.
    scaling
        How numeric columns are scaled: ``"rank"``, ``"range"`` or ``"standard"``, as in
        :class:`~gdlbook.tables.TableEncoder`.

    Examples
    --------
    >>> from functools import partial
    >>> from gdlbook import datasets
    >>> from gdlbook.bgnn import TableGNN, fit_gnn
    >>> from gdlbook.nodes import accuracy
    >>> data = datasets.block_model(200, features=4, signal=3)
    >>> fit = fit_gnn(data, gnn=partial(TableGNN, hidden=64, dropout=0.5), epochs=20)
    >>> accuracy(fit.model(data.x, data.edge_index), data, "test_mask") > 80
    True
    """
    task = Task(data)
    scale = TableScaler(data, task, scaling)
    x = scale(node_table(data))
    model = NetworkModel(_network(gnn, x.shape[1], task), scale, task.decode)
    return _train(
        model, x, data, task, lr=lr, weight_decay=weight_decay, epochs=epochs, patience=patience
    )


def fit_res_gnn(
    data: Data,
    *,
    gnn: Network = "sage",
    lr: float = 0.01,
    weight_decay: float = 0.0,
    epochs: int = 1000,
    patience: int = 100,
    trees: int = 1000,
    depth: int = 6,
    tree_lr: float = 0.1,
    bins: int = 64,
    folds: int | None = 5,
    append: bool = True,
) -> Fit:
    """Fit trees to the labels once, then train a GNN that reads their output as more columns.

    Trees fit their own training rows too well, which teaches the network to trust them too much. So
    each training node gets the output of trees that were fitted without its fold. The prediction is
    probabilities of shape ``(nodes, classes)``, or values like ``y``.

    The model keeps the folds' outputs, so it takes these nodes in their order. On any others, call
    it with ``new_nodes=True``.

    Parameters
    ----------
    data
        A graph with ``table`` (or ``x``), ``edge_index``, ``y``, ``train_mask`` and ``val_mask``.
    gnn
        ``"sage"``, ``"gcn"``, ``"gat"``, or a function that builds a network: see :func:`fit_gnn`.
    lr
        Adam's learning rate for the network.
    patience
        Stop after this many epochs without a lower validation loss.
    trees
        The most trees to grow. Validation picks how many.
    depth
        The depth of each tree, from 1 to 16.
    tree_lr
        The factor in (0, 1] that shrinks each tree.
    bins
        How many bins the trees cut each numeric column into, from 4 to 255.
    folds
        Into how many parts the training nodes are dealt, at least 2. ``None`` uses the one ensemble
        everywhere, as the paper does.
    append
        Whether the network reads the encoded table beside the trees' output, or that output alone.

    Examples
    --------
    >>> from gdlbook import datasets
    >>> from gdlbook.bgnn import fit_res_gnn
    >>> from gdlbook.nodes import accuracy
    >>> data = datasets.block_model(200, features=4, signal=3)
    >>> fit = fit_res_gnn(data, trees=5, epochs=20)
    >>> accuracy(fit.model(data.x, data.edge_index), data, "test_mask") > 80
    True
    """
    if folds is not None and folds < 2:
        raise ValueError(f"folds must be at least 2, or None, got {folds}")
    task, table = Task(data), node_table(data)
    scale = TableScaler(data, task)
    x = scale(table)[:, : None if append else 0]
    network = _network(gnn, x.shape[1] + task.outputs, task)
    plant = partial(Booster, table, outputs=task.outputs, depth=depth, lr=tree_lr, bins=bins)
    booster = plant(task.train)
    f = booster.grow(task.train_y, trees, validation=(task.val, task.val_y)).to(x)
    u = f.clone()
    if folds is not None and len(task.train) > 1:
        fold = torch.randperm(len(task.train), device=task.device) % folds
        for k in range(min(folds, len(task.train))):
            held, kept = task.train[fold == k], fold != k
            u[held] = plant(task.train[kept]).grow(task.train_y[kept], booster.size).to(x)[held]
    displacement = None if folds is None else u - f
    model = NetworkModel(
        network, scale, task.decode, booster=booster, displacement=displacement, append=append
    )
    x = torch.cat([x, u], 1)
    return _train(
        model, x, data, task, lr=lr, weight_decay=weight_decay, epochs=epochs, patience=patience
    )


class _Joint(nn.Module):
    """The network with its inputs and the trees' output, so that one checkpoint holds all three."""

    f: Tensor

    def __init__(self, network: nn.Module, x: Tensor, graph: Graph, outputs: int) -> None:
        super().__init__()
        self.network, self.x, self.graph = network, x, graph
        self.u = nn.Parameter(x.new_zeros(len(x), outputs))
        self.register_buffer("f", x.new_zeros(len(x), outputs))

    @torch.no_grad()
    def restart(self, tree_output: Tensor) -> None:
        # Copy in place: the optimiser holds on to this very parameter.
        self.u.copy_(self.f.copy_(tree_output))

    def forward(self, u: Tensor) -> Tensor:
        return self.network(torch.cat([self.x, u], 1), self.graph)


def fit_bgnn(
    data: Data,
    *,
    gnn: Network = "sage",
    lr: float = 0.01,
    weight_decay: float = 0.0,
    input_lr: float = 0.005,
    rounds: int = 100,
    patience: int = 10,
    steps: int = 10,
    trees: int = 10,
    depth: int = 6,
    tree_lr: float = 0.1,
    bins: int = 64,
    append: bool = True,
) -> BGNNFit:
    """Train boosted trees and a GNN together.

    Each round adds a block of trees to the sum :math:`F`, sets :math:`U = F`, and takes Adam steps
    on the network's weights and on :math:`U`. The first block is fitted to the labels, and each
    later one to the last displacement :math:`U - F` of the training nodes. Test labels are never
    read. Wrap the call in :func:`~gdlbook.training.seeded` to repeat a run. A round takes time
    and memory linear in the number of nodes and edges.

    The model keeps the displacement, so it takes these nodes in their order. On any others, call it
    with ``new_nodes=True``: its network then reads :math:`F`, as for ``from_trees``.

    Parameters
    ----------
    data
        A graph with ``table`` (or ``x``), ``edge_index``, ``y``, ``train_mask`` and ``val_mask``.
    gnn
        ``"sage"``, ``"gcn"``, ``"gat"``, or a function that builds a network: see :func:`fit_gnn`.
    lr
        Adam's learning rate for the network's weights.
    weight_decay
        The strength of the penalty on large weights. It spares :math:`U`.
    input_lr
        Adam's learning rate for :math:`U`, which moves by about ``steps * input_lr`` standard
        deviations of the target in a round, or less.
    rounds
        The most rounds to run.
    patience
        Stop after this many rounds without a lower validation loss.
    steps
        The number of Adam steps in each round.
    trees
        The number of new trees in each round.
    depth
        The depth of each tree, from 1 to 16.
    tree_lr
        The factor in (0, 1] that shrinks each tree.
    bins
        How many bins the trees cut each numeric column into, from 4 to 255.
    append
        Whether the network reads the encoded table beside :math:`U`, or :math:`U` alone.

    Examples
    --------
    >>> from gdlbook import datasets
    >>> from gdlbook.bgnn import fit_bgnn
    >>> from gdlbook.nodes import accuracy
    >>> data = datasets.block_model(200, features=4, signal=3)
    >>> fit = fit_bgnn(data, rounds=2)
    >>> accuracy(fit.model(data.x, data.edge_index), data, "test_mask") > 80
    True
    """
    check_counts(1, rounds=rounds, steps=steps)
    if not input_lr >= 0:
        raise ValueError(f"input_lr must not be negative, got {input_lr}")
    task, table = Task(data), node_table(data)
    scale = TableScaler(data, task)
    x = scale(table)[:, : None if append else 0]
    network = _network(gnn, x.shape[1] + task.outputs, task)
    joint = _Joint(network, x, as_graph(data), task.outputs)
    booster = Booster(table, task.train, task.outputs, depth=depth, lr=tree_lr, bins=bins)
    weights = {"params": network.parameters(), "weight_decay": weight_decay}
    optimizer = make_optimizer([weights, {"params": [joint.u], "lr": input_lr}], lr=lr)

    def one_round() -> Tensor:
        displacement = (joint.u.detach() - joint.f)[task.train]
        joint.restart(booster.grow(displacement if booster.blocks else task.train_y, trees))
        for _ in range(steps):
            loss = descend(optimizer, task.train_loss(joint(joint.u)))
        return loss

    history = fit(
        one_round,
        lambda: task.val_loss(joint(joint.u)),
        model=joint,
        epochs=rounds,
        patience=patience,
        maximize=False,
    )
    booster.keep(history.best_epoch)
    u, f = joint.u.detach(), joint.f
    model = NetworkModel(
        network, scale, task.decode, booster=booster, displacement=u - f, append=append
    )
    with torch.no_grad():
        prediction, from_trees = task.decode(joint(u)), task.decode(joint(f))
    return BGNNFit(prediction, history, model.eval(), from_trees, f, u, booster)
