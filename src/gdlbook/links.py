"""Link prediction: edge splits that do not leak, sampled non-edges, scores, and a fit."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data

from gdlbook.features import is_constant
from gdlbook.graph import Graph
from gdlbook.pairs import NonEdges, each_edge_once, sides, undirected
from gdlbook.sparse import Features
from gdlbook.training import History, descend, fit

PairScorer = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class LinkSplit:
    """Edges for training, validation and testing, each listed once in a ``(2, count)`` tensor.

    ``graph`` holds the training edges alone, in both directions: it is all that a model may see.
    The negatives are as many distinct pairs that the whole graph does not join. In a bipartite
    graph they join its two sides, and ``side`` says which each node is on.
    """

    graph: Graph
    train: Tensor
    val: Tensor
    val_negative: Tensor
    test: Tensor
    test_negative: Tensor
    side: Tensor | None = field(default=None, kw_only=True)

    def held_out(self, part: str) -> tuple[Tensor, Tensor]:
        """Return the edges and the non-edges of ``"val"`` or ``"test"``."""
        if part not in ("val", "test"):
            raise ValueError(f"part must be 'val' or 'test', got {part!r}")
        return getattr(self, part), getattr(self, f"{part}_negative")


def split_edges(
    graph: Graph | Data,
    *,
    val: float = 0.05,
    test: float = 0.1,
    seed: int = 0,
    bipartite: bool | None = None,
) -> LinkSplit:
    """Hold out shares of an undirected graph's edges, removing both directions of each.

    Training edges keep their weights. Self-loops and edges of weight zero are dropped.

    If the graph joins two kinds of node, such as users and items, so do the negatives: a pair of
    users is too easy to reject, and would flatter any model. ``bipartite`` goes to
    :func:`~gdlbook.pairs.sides`.

    >>> ring = Graph(torch.stack([torch.arange(20), torch.arange(20).roll(1)])).to_undirected()
    >>> split = split_edges(ring)
    >>> split.graph, split.val.shape[1], split.test.shape[1]
    (Graph(nodes=20, arcs=34), 1, 2)
    """
    given = getattr(graph, "side", None)
    graph = Graph.from_data(graph) if isinstance(graph, Data) else graph
    graph.require_undirected("an edge split")
    side = sides(graph, bipartite=bipartite, given=given)
    edges, weight = each_edge_once(graph)
    total = edges.shape[1]
    sizes = {"val": round(val * total), "test": round(test * total)}
    held = sum(sizes.values())
    for name, size in (sizes | {"train": total - held}).items():
        if size < 1:
            raise ValueError(f"val={val} and test={test} leave no {name} edge among {total}")
    non_edges = NonEdges(graph, side)
    if non_edges.count < held:
        raise ValueError(
            f"{held} held-out edges need as many non-edges, but the graph has {non_edges.count}"
            + " between its two sides; bipartite=False allows any pair" * (side is not None)
        )
    rng = np.random.default_rng(seed)
    order = torch.from_numpy(rng.permutation(total)).to(graph.device)
    numbers = torch.from_numpy(rng.choice(non_edges.count, held, replace=False))
    val_negative, test_negative = non_edges[numbers.to(graph.device)].split([*sizes.values()], 1)
    val_edges, test_edges = edges[:, order[:held]].split([*sizes.values()], 1)
    kept = order[held:].sort().values
    seen = undirected(edges[:, kept], graph.num_nodes, weight[kept])
    held_out = val_edges, val_negative, test_edges, test_negative
    return LinkSplit(seen, edges[:, kept], *held_out, side=side)


def _lessons(graph: Graph, folds: int) -> list[tuple[Graph, Tensor]]:
    """Pair each fold of the edges with the graph that is left without it."""
    edges, weight = each_edge_once(graph)
    if not 1 <= folds <= len(weight):
        raise ValueError(f"folds must lie between 1 and the {len(weight)} edges, got {folds}")
    if folds == 1:
        return [(graph, edges)]
    fold = torch.randperm(len(weight), device=graph.device) % folds
    return [
        (undirected(edges[:, fold != k], graph.num_nodes, weight[fold != k]), edges[:, fold == k])
        for k in range(folds)
    ]


def auc(positive: Tensor, negative: Tensor) -> float:
    """The percentage of (edge, non-edge) pairings in which the edge scores higher. Ties count half.

    This is the area under the ROC curve; guessing gives 50.

    >>> auc(torch.tensor([3., 1.]), torch.tensor([2., 0.]))
    75.0
    """
    positive, negative = _sorted_scores(positive, negative)
    beaten = sum(torch.searchsorted(negative, positive, side=s).sum() for s in ("left", "right"))
    return 50 * int(beaten) / (len(positive) * len(negative))


def average_precision(positive: Tensor, negative: Tensor) -> float:
    """The percentage of edges among the pairs that score at least as high as an edge, on average.

    >>> round(average_precision(torch.tensor([3., 1.]), torch.tensor([2., 0.])), 1)
    83.3
    """
    positive, negative = _sorted_scores(positive, negative)
    right, wrong = (len(s) - torch.searchsorted(s, positive) for s in (positive, negative))
    return 100 * float((right.double() / (right + wrong)).mean())


def _sorted_scores(positive: Tensor, negative: Tensor) -> tuple[Tensor, Tensor]:
    for name, scores in ("positive", positive), ("negative", negative):
        if scores.dim() != 1 or len(scores) == 0:
            raise ValueError(f"{name} must be a non-empty vector, got shape {tuple(scores.shape)}")
        if scores.isnan().any():
            raise FloatingPointError(f"the {name} scores hold NaN; check the inputs and the model")
    return positive.detach().double().sort().values, negative.detach().double().sort().values


def link_metrics(score: PairScorer, split: LinkSplit, part: str) -> dict[str, float]:
    """Return ``{"AUC": ..., "AP": ...}`` of ``score(pairs)`` on ``"val"`` or ``"test"``.

    >>> path = Graph(torch.stack([torch.arange(20), torch.arange(1, 21)])).to_undirected()
    >>> link_metrics(lambda pairs: -(pairs[0] - pairs[1]).abs(), split_edges(path), "test")
    {'AUC': 100.0, 'AP': 100.0}
    """
    with torch.no_grad():
        positive, negative = map(score, split.held_out(part))
    return {"AUC": auc(positive, negative), "AP": average_precision(positive, negative)}


def common_neighbours(graph: Graph, pairs: Tensor) -> Tensor:
    """Count the neighbours that each pair shares: a baseline that learns nothing.

    >>> path = Graph(torch.tensor([[0, 1], [1, 2]])).to_undirected()
    >>> common_neighbours(path, torch.tensor([[0, 0], [2, 1]]))
    tensor([1, 0])
    """
    joined, (i, j) = graph.adjacency.to_scipy() > 0, pairs.numpy(force=True)
    return torch.from_numpy(joined[i].multiply(joined[j]).sum(1)).long().to(pairs.device)


def link_loss(positive: Tensor, negative: Tensor) -> Tensor:
    """Binary cross-entropy of logits: the mean over edges plus the mean over non-edges.

    >>> link_loss(torch.zeros(3), torch.zeros(5))
    tensor(1.3863)
    """
    return F.softplus(-positive).mean() + F.softplus(negative).mean()


def auc_and_loss(score: PairScorer, split: LinkSplit) -> tuple[float, Tensor]:
    """The AUC and the loss of the validation pairs, by which an epoch is chosen.

    >>> path = Graph(torch.stack([torch.arange(20), torch.arange(1, 21)])).to_undirected()
    >>> auc_and_loss(lambda pairs: torch.zeros(pairs.shape[1]), split_edges(path))
    (50.0, tensor(1.3863))
    """
    positive, negative = map(score, split.held_out("val"))
    return auc(positive, negative), link_loss(positive, negative)


def fit_link_predictor(
    model: nn.Module,
    x: Features,
    split: LinkSplit,
    *,
    optimizer: torch.optim.Optimizer | None = None,
    folds: int = 1,
    epochs: int = 200,
    patience: int | None = None,
    evaluate_every: int = 5,
) -> tuple[PairScorer, History]:
    """Train an encoder on the training edges, and keep its epoch of best validation AUC.

    ``model(x, graph)`` returns embeddings ``z``, and ``model.decode(z, pairs)`` a logit for each
    column of ``pairs``. Returns a function from pairs to logits, and the history. The optimiser
    is Adam with rate 0.01 by default.

    Each epoch draws fresh negatives from all pairs that the *training* graph does not join (across
    the sides, if it has two). Sparing the held-out edges would tell the model where they are.

    With ``folds=1``, the published recipe, the model passes messages along the very edges that it
    is asked to predict, which it cannot do at test time. With more, each epoch predicts one fold
    of the training edges from the other folds. That keeps one graph per fold in memory.

    >>> from gdlbook import datasets
    >>> from gdlbook.spectral import GCN
    >>> class Encoder(GCN):
    ...     def decode(self, z, pairs):
    ...         return (z[pairs[0]] * z[pairs[1]]).sum(1)
    >>> data = datasets.block_model(200, homophily=1.0, signal=3)
    >>> split = split_edges(data)
    >>> score, history = fit_link_predictor(Encoder(16, 8), data.x, split, epochs=50)
    >>> link_metrics(score, split, "test")["AUC"] > 70
    True
    """
    decode = getattr(model, "decode", None)
    if decode is None:
        raise TypeError(f"{type(model).__name__} needs a method decode(z, pairs) that gives logits")
    chosen = optimizer or torch.optim.Adam(model.parameters(), 0.01, fused=True)
    non_edges = NonEdges(split.graph, split.side)
    lessons = itertools.cycle(_lessons(split.graph, folds))

    def step() -> Tensor:
        graph, edges = next(lessons)
        pairs = torch.cat([edges, non_edges.sample(edges.shape[1])], 1)
        return descend(chosen, link_loss(*decode(model(x, graph), pairs).chunk(2)))

    def scorer() -> PairScorer:
        with torch.no_grad():
            z = model(x, split.graph)
        return torch.no_grad()(lambda pairs: decode(z, pairs))

    history = fit(
        step,
        lambda: auc_and_loss(scorer(), split),
        model=model,
        epochs=epochs,
        patience=patience,
        evaluate_every=evaluate_every,
    )
    score = scorer()
    if x is not None and is_constant(x) and _is_flat(score(torch.cat(split.held_out("val"), 1))):
        raise ValueError(
            "every node has the same features, so the model cannot tell pairs apart; give it an "
            "input for each node, and x=gdlbook.features.identity_features(num_nodes, x)"
        )
    return score, history


def _is_flat(scores: Tensor) -> bool:
    return torch.allclose(scores, scores[0], atol=1e-6)
