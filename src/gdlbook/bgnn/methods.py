"""A GNN alone, Res-GNN and BGNN (Ivanov and Prokhorenkova, 2021)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import pandas as pd
import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from gdlbook.bgnn.networks import TableGNN
from gdlbook.bgnn.trees import Booster
from gdlbook.graph import Graph
from gdlbook.nodes import Task
from gdlbook.tables import TableEncoder, node_table
from gdlbook.tables.encoder import Scaling
from gdlbook.training import Fit, descend, fit

Network = str | Callable[[int, int], nn.Module]


@dataclass(frozen=True)
class BGNNFit(Fit):
    """What :func:`fit_bgnn` returns, at the round with the lowest validation loss.

    Attributes
    ----------
    from_trees
        The prediction when the network reads ``tree_output``. ``prediction`` is made from
        ``inputs`` instead, and is usually better near training nodes.
    tree_output, inputs
        The trees' sum :math:`F`, and the optimised inputs :math:`U`. Both have shape
        ``(n, outputs)``, in the standardised units of :class:`Task`.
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

    Given another ``table`` with the same columns, that one is encoded, by the rules from ``data``.

    >>> from gdlbook import datasets
    >>> network_features(datasets.block_model(100, features=3)).shape
    torch.Size([100, 3])
    """
    task, own = Task(data), node_table(data)
    encode = partial(TableEncoder(own, task.train, scaling=scaling), dtype=task.dtype)
    x = encode(own).to(task.device)
    centre = x[task.train].mean(0)
    x = x if table is None else encode(table).to(task.device)
    return 3 * (x - centre)  # evenly spread values have a deviation of 0.29


def _network(gnn: Network, in_channels: int, task: Task) -> nn.Module:
    build = partial(TableGNN, kind=gnn) if isinstance(gnn, str) else gnn
    if isinstance(build, nn.Module):
        raise TypeError("gnn must be a name, or a function (in_channels, out_channels) -> module")
    with torch.device("cpu"):  # so that a seed gives the same weights on every device
        return build(in_channels, task.outputs).to(task.device, task.dtype)


def _train(
    model: nn.Module, x: Tensor, data: Data, task: Task, rate: float, epochs: int, patience: int
) -> Fit:
    graph = Graph.from_data(data)
    optimizer = torch.optim.Adam(model.parameters(), rate, fused=True)
    history = fit(
        lambda: descend(optimizer, task.train_loss(model(x, graph))),
        lambda: task.val_loss(model(x, graph)),
        model=model,
        epochs=epochs,
        patience=patience,
        maximize=False,
        evaluate_every=5,
    )
    with torch.no_grad():
        return Fit(task.decode(model(x, graph)), history, model)


def fit_gnn(
    data: Data,
    *,
    gnn: Network = "sage",
    rate: float = 0.01,
    epochs: int = 1000,
    patience: int = 100,
    scaling: Scaling = "rank",
) -> Fit:
    """Train a GNN on the encoded table, with no trees. It is validated every five epochs.

    ``gnn`` is a ``kind`` of :class:`TableGNN`, or a function ``(in_channels, out_channels)``
    that builds a module to be called as ``module(x, graph)`` with a :class:`~gdlbook.Graph`.
    ``rate`` is Adam's, and ``scaling`` goes to :class:`~gdlbook.tables.TableEncoder`.

    >>> from gdlbook import datasets
    >>> wide = partial(TableGNN, hidden=64, dropout=0.5)
    >>> fit_gnn(datasets.block_model(100), gnn=wide, epochs=5).prediction.shape
    torch.Size([100, 4])
    """
    task, x = Task(data), network_features(data, scaling=scaling)
    return _train(_network(gnn, x.shape[1], task), x, data, task, rate, epochs, patience)


def fit_res_gnn(
    data: Data,
    *,
    gnn: Network = "sage",
    rate: float = 0.01,
    epochs: int = 1000,
    patience: int = 100,
    trees: int = 1000,
    depth: int = 6,
    tree_rate: float = 0.1,
    bins: int = 64,
    folds: int | None = 5,
    append: bool = True,
) -> Fit:
    """Fit trees to the labels once, then train a GNN that reads their output as more columns.

    Trees fit their own training rows too well, which teaches the network to trust them too much.
    So each training node gets the output of trees that were fitted without its fold.
    ``folds=None`` uses the one ensemble everywhere, as the paper does. At most ``trees`` are
    grown; validation picks how many. Other options are as in :func:`fit_gnn` and :func:`fit_bgnn`.

    >>> from gdlbook import datasets
    >>> fit_res_gnn(datasets.block_model(100), trees=5, epochs=5).prediction.shape
    torch.Size([100, 4])
    """
    if folds is not None and folds < 2:
        raise ValueError(f"folds must be at least 2, or None, got {folds}")
    task, table = Task(data), node_table(data)
    x = network_features(data)[:, : None if append else 0]
    model = _network(gnn, x.shape[1] + task.outputs, task)
    plant = partial(Booster, table, outputs=task.outputs, depth=depth, rate=tree_rate, bins=bins)
    booster = plant(task.train)
    u = booster.grow(task.train_y, trees, validation=(task.val, task.val_y)).to(x)
    if folds is not None and len(task.train) > 1:
        fold = torch.randperm(len(task.train), device=task.device) % folds
        for k in range(min(folds, len(task.train))):
            held, kept = task.train[fold == k], fold != k
            u[held] = plant(task.train[kept]).grow(task.train_y[kept], booster.size).to(x)[held]
    return _train(model, torch.cat([x, u], 1), data, task, rate, epochs, patience)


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
    rate: float = 0.01,
    input_rate: float = 0.005,
    rounds: int = 100,
    patience: int = 10,
    steps: int = 10,
    trees: int = 10,
    depth: int = 6,
    tree_rate: float = 0.1,
    bins: int = 64,
    append: bool = True,
) -> BGNNFit:
    r"""Train boosted trees and a GNN together.

    Each round adds a block of trees to the sum :math:`F`, sets :math:`U = F`, and takes Adam steps
    on the network's weights and on :math:`U`. The first block is fitted to the labels, and each
    later one to the last displacement :math:`U - F` of the training nodes. Test labels are never
    read. Wrap the call in :func:`~gdlbook.training.seeded` to repeat a run. A round takes time
    and memory linear in the number of nodes and edges.

    Parameters
    ----------
    data
        A graph with ``table`` (or ``x``), ``y``, ``train_mask`` and ``val_mask``.
    gnn
        ``"sage"``, ``"gcn"``, ``"gat"``, or a function that builds a network: see :func:`fit_gnn`.
    rate, input_rate
        Adam's rates for the weights and for :math:`U`, which moves by about
        ``steps * input_rate`` standard deviations of the target in a round, or less.
    rounds, patience
        The most rounds, and how many to allow without a lower validation loss.
    steps, trees
        Adam steps and new trees in each round.
    depth, tree_rate, bins
        See :class:`Booster`.
    append
        Whether the network reads the encoded table beside :math:`U`, or :math:`U` alone.

    Examples
    --------
    >>> from gdlbook import datasets
    >>> result = fit_bgnn(datasets.block_model(100), rounds=2)
    >>> result.prediction.shape, result.from_trees.shape
    (torch.Size([100, 4]), torch.Size([100, 4]))
    """
    for name, count in ("rounds", rounds), ("steps", steps):
        if count < 1:
            raise ValueError(f"{name} must be at least 1, got {count}")
    if not input_rate >= 0:
        raise ValueError(f"input_rate must not be negative, got {input_rate}")
    task, table = Task(data), node_table(data)
    x = network_features(data)[:, : None if append else 0]
    network = _network(gnn, x.shape[1] + task.outputs, task)
    model = _Joint(network, x, Graph.from_data(data), task.outputs)
    booster = Booster(table, task.train, task.outputs, depth=depth, rate=tree_rate, bins=bins)
    groups: list[dict] = [{"params": network.parameters()}, {"params": [model.u], "lr": input_rate}]
    optimizer = torch.optim.Adam(groups, rate, fused=True)

    def one_round() -> Tensor:
        displacement = (model.u.detach() - model.f)[task.train]
        model.restart(booster.grow(displacement if booster.blocks else task.train_y, trees))
        for _ in range(steps):
            loss = descend(optimizer, task.train_loss(model(model.u)))
        return loss

    history = fit(
        one_round,
        lambda: task.val_loss(model(model.u)),
        model=model,
        epochs=rounds,
        patience=patience,
        maximize=False,
    )
    booster.keep(history.best_epoch)
    with torch.no_grad():
        prediction, from_trees = task.decode(model(model.u)), task.decode(model(model.f))
    return BGNNFit(prediction, history, network, from_trees, model.f, model.u.detach(), booster)
