"""Train a Graph Distance Network on known distances, or on which graphs belong together."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import networkx as nx
import torch
from torch import Tensor

from gdlbook._checks import check_counts, check_disjoint
from gdlbook.matching.edit.gdn import GraphDistanceNetwork, PackedGraphs
from gdlbook.matching.edit.labelled import check_count
from gdlbook.matching.edit.scores import all_pairs, pair_loss, pair_rmse, triplet_loss
from gdlbook.training import Fit, cosine, descend, fit, make_optimizer

Split = tuple[Sequence[nx.Graph], Tensor]


def fit_distances(
    model: GraphDistanceNetwork,
    train: Split,
    val: Split,
    *,
    epochs: int = 10,
    batch_size: int = 128,
    lr: float = 0.015,
    weight_decay: float = 0.15,
) -> Fit:
    """Fit ``model`` to known distances by squared error, and keep its best validation epoch.

    An epoch visits every pair of training graphs once. The prediction is the matrix of distances
    among the graphs of ``val``, and the scores in the history are RMSEs.

    Parameters
    ----------
    model
        The network, which is trained in place.
    train
        A list of two or more NetworkX graphs, and their distances, of shape ``(graphs, graphs)``.
    val
        The same for up to 2,000 other graphs, which choose the epoch.
    batch_size
        The number of pairs of graphs in a step.
    lr
        The learning rate of AdamW, which warms up over the first twentieth of the steps and falls
        to 0 along a cosine.
    weight_decay
        AdamW's decay: each step shrinks the weights by this share times the learning rate.

    Examples
    --------
    >>> import networkx as nx
    >>> from gdlbook.matching import GraphDistanceNetwork, edit_distance_matrix, fit_distances
    >>> paths = [nx.path_graph(n) for n in (2, 4, 5, 7)], [nx.path_graph(n) for n in (3, 6)]
    >>> train, val = ((graphs, edit_distance_matrix(graphs)) for graphs in paths)
    >>> fit = fit_distances(GraphDistanceNetwork(train[0]), train, val, epochs=30)
    >>> round(fit.model(val[0])[0, 1].item())  # three more nodes and three more edges
    12
    """
    for name, (graphs, distances) in ("train", train), ("val", val):
        if len(graphs) < 2 or distances.shape != (len(graphs), len(graphs)):
            raise ValueError(
                f"{name} needs two graphs or more and the square matrix of their distances, got "
                f"{len(graphs)} graphs and shape {tuple(distances.shape)}"
            )
        if not distances.isfinite().all():
            raise ValueError(f"the {name} distances must all be finite")
    packed, held_out = _packed(model, train[0], val[0])
    pairs, targets = all_pairs(len(packed)), train[1].to(model.alpha)

    def loss(batch: Tensor) -> Tensor:
        first, second = batch.to(targets.device)
        return (model(packed, batch) - targets[first, second]).square().mean()

    def evaluate() -> float:
        return pair_rmse(model(held_out), val[1])

    step = _epoch(model, lambda: pairs, loss, epochs, batch_size, lr, weight_decay)
    history = fit(step, evaluate, model=model, epochs=epochs, maximize=False)
    return Fit(model(held_out), history, model)


def fit_similarity(
    model: GraphDistanceNetwork,
    train: Split,
    val: Split,
    *,
    loss: Literal["pair", "triplet"] = "triplet",
    epochs: int = 10,
    batch_size: int = 64,
    lr: float = 0.015,
    weight_decay: float = 0.15,
) -> Fit:
    """Train ``model`` to put the graphs of a group close together, and others far apart.

    An epoch draws a triplet for every graph. The epoch that is kept has the best validation triplet
    accuracy, on triplets drawn once. The prediction is the matrix of distances among the graphs of
    ``val``.

    Parameters
    ----------
    model
        The network, which is trained in place.
    train
        A list of NetworkX graphs, and the number of each one's group, of shape ``(graphs,)``. There
        must be at least two groups, and a group with two graphs or more.
    val
        The same for up to 2,000 other graphs, which choose the epoch.
    loss
        ``"triplet"`` for :func:`triplet_loss`, or ``"pair"`` for :func:`pair_loss`, which reads a
        triplet as one pair from the same group and one from different groups.
    batch_size
        The number of triplets in a step.
    lr
        The learning rate of AdamW, which warms up over the first twentieth of the steps and falls
        to 0 along a cosine.
    weight_decay
        AdamW's decay: each step shrinks the weights by this share times the learning rate.

    Examples
    --------
    >>> import networkx as nx
    >>> import torch
    >>> from gdlbook.matching import GraphDistanceNetwork, fit_similarity, similarity_scores
    >>> def paths_and_cycles(*sizes):
    ...     graphs = [shape(n) for n in sizes for shape in (nx.path_graph, nx.cycle_graph)]
    ...     return graphs, torch.arange(len(graphs)) % 2
    >>> train, val = paths_and_cycles(4, 6, 7, 9), paths_and_cycles(5, 8)
    >>> fit = fit_similarity(GraphDistanceNetwork(train[0]), train, val, epochs=40)
    >>> similarity_scores(fit.model(val[0]), val[1])
    {'pair AUC': 100.0, 'triplet accuracy': 100.0}
    """
    if loss not in ("pair", "triplet"):
        raise ValueError(f"loss must be 'pair' or 'triplet', got {loss!r}")
    for name, (graphs, groups) in ("train", train), ("val", val):
        if groups.shape != (len(graphs),):
            raise ValueError(f"{name} has {len(graphs)} graphs, but groups {tuple(groups.shape)}")
    packed, held_out = _packed(model, train[0], val[0])
    val_triplets = sample_triplets(val[1].cpu(), repeats=4)
    same = torch.tensor([[True], [False]], device=model.alpha.device)

    def near_and_far(graphs: PackedGraphs, triplets: Tensor) -> Tensor:
        return model(graphs, torch.cat([triplets[:2], triplets[::2]], 1)).view(2, -1)

    def batch_loss(triplets: Tensor) -> Tensor:
        d = near_and_far(packed, triplets)
        return triplet_loss(d[0], d[1]) if loss == "triplet" else pair_loss(d, same)

    def evaluate() -> tuple[Tensor, Tensor]:
        near, far = near_and_far(held_out, val_triplets)
        return 50 * ((far - near).sign() + 1).mean(), triplet_loss(near, far)

    draw = partial(sample_triplets, train[1].cpu())
    step = _epoch(model, draw, batch_loss, epochs, batch_size, lr, weight_decay)
    history = fit(step, evaluate, model=model, epochs=epochs)
    return Fit(model(held_out), history, model)


def sample_triplets(groups: Tensor, *, repeats: int = 1) -> Tensor:
    """Draw ``(3, triplets)`` indices: an anchor, another of its group, and one of another group.

    ``groups`` numbers the group of each graph. Every graph that is not alone in its group is an
    anchor ``repeats`` times.
    """
    ordered, order = groups.sort(stable=True)
    start = torch.searchsorted(ordered, ordered)
    size = torch.searchsorted(ordered, ordered, right=True) - start
    anchor = (size > 1).nonzero().flatten().repeat(repeats)
    if not len(anchor) or size[0] == len(groups):
        raise ValueError("triplets need at least two groups, and a group with two graphs or more")
    start, size = start[anchor], size[anchor]
    draws = torch.randint(2**62, (2, len(anchor)), device=groups.device)
    positive = start + (anchor - start + 1 + draws[0] % (size - 1)) % size
    negative = (start + size + draws[1] % (len(groups) - size)) % len(groups)
    return order[torch.stack([anchor, positive, negative])]


def _packed(
    model: GraphDistanceNetwork, train: Sequence[nx.Graph], val: Sequence[nx.Graph]
) -> tuple[PackedGraphs, PackedGraphs]:
    check_disjoint(train, val, "graph")
    check_count(val, instead="put fewer graphs in val")
    return model.pack(train), model.pack(val)


def _epoch(
    model: GraphDistanceNetwork,
    examples: Callable[[], Tensor],
    loss: Callable[[Tensor], Tensor],
    epochs: int,
    batch_size: int,
    lr: float,
    weight_decay: float,
) -> Callable[[], Tensor]:
    """Return a function that descends by AdamW on the shuffled columns of ``examples()``."""
    check_counts(1, batch_size=batch_size)
    count = examples().shape[1]
    steps = epochs * math.ceil(count / batch_size)
    optimizer = make_optimizer(
        model.parameters(),
        lr=lr,
        weight_decay=weight_decay,
        schedule=cosine(steps, warmup=steps // 20),
        clip=1.0,  # squared errors span orders of magnitude, and one outlier would stall Adam
        method=partial(torch.optim.AdamW, betas=(0.9, 0.99), fused=True),
    )

    def step() -> Tensor:
        batches = examples()[:, torch.randperm(count, device="cpu")].split(batch_size, dim=1)
        return torch.stack([descend(optimizer, loss(batch)) for batch in batches]).mean()

    return step
