"""Links for new, isolated nodes: a split by node, and G-GCN's training."""

import itertools
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from gdlbook.generative._checks import checked_edges
from gdlbook.generative.link_prediction.vgae import VGAE, vgae_loss
from gdlbook.graph import Graph, GraphLike, as_graph
from gdlbook.links import LinkFit, LinkSplit, NonEdges, sides
from gdlbook.links.training import minimize_link_loss
from gdlbook.nodes.features import is_constant
from gdlbook.sparse import Features, compact
from gdlbook.training import make_optimizer

# Building a history's graphs costs as much as an epoch, so this many are built and reused.
_HISTORIES = 20


@dataclass(frozen=True)
class NodeSplit(LinkSplit):
    """A :class:`~gdlbook.links.LinkSplit` whose ``graph`` joins only the nodes listed in ``old``.

    The others keep their numbers and are isolated.

    Attributes
    ----------
    graph
        The training edges, in both directions: all that a model may see.
    train
        The edges among the old nodes, each listed once, of shape ``(2, count)``.
    val
        The edges whose later node is a validation node, of shape ``(2, count)``.
    val_negative
        As many non-edges whose later node is a validation node, in the same shape.
    test
        The edges whose later node is a test node, of shape ``(2, count)``.
    test_negative
        As many non-edges whose later node is a test node, in the same shape.
    side
        Each node's side of a bipartite graph, as Booleans of shape ``(nodes,)``. ``None`` for any
        other graph.
    old
        The numbers of the old nodes, of shape ``(old nodes,)``.
    """

    old: Tensor


@dataclass(frozen=True)
class Stage:
    """One step of growth. ``edges`` and ``non_edges`` number the nodes by place in ``nodes``."""

    nodes: Tensor
    visible: Graph
    edges: Tensor
    non_edges: NonEdges


def split_nodes(
    graph: GraphLike, *, val: float = 0.1, test: float = 0.2, seed: int = 0
) -> NodeSplit:
    """Hold out shares of the nodes with all their edges. Edge weights are ignored.

    Nodes arrive in a random order: old, then validation, then test. A pair belongs to the part
    of its later node, and each part gets as many distinct non-edges as it has edges. They join
    the two :func:`~gdlbook.links.sides` of a bipartite graph.

    Parameters
    ----------
    graph
        An undirected :class:`~gdlbook.graph.Graph`, PyG ``Data``, or ``edge_index`` of shape
        ``(2, arcs)``. A ``Data`` may give each node's ``side`` of a bipartite graph.
    val
        The share of the nodes held out for validation, above 0.
    test
        The share held out for testing, above 0. The two shares must sum to less than 1.

    Examples
    --------
    >>> from gdlbook import datasets
    >>> from gdlbook.generative import split_nodes
    >>> split = split_nodes(datasets.block_model(100))
    >>> len(split.old), int((split.graph.degree == 0).sum()) >= 30
    (70, True)
    """
    given = getattr(graph, "side", None)
    graph = as_graph(graph)
    if not (val > 0 and test > 0 and val + test < 1):
        raise ValueError(f"val and test must be positive and sum to under 1, got {val} and {test}")
    edges, n, rng = checked_edges(graph), graph.num_nodes, np.random.default_rng(seed)
    order = torch.from_numpy(rng.permutation(n)).to(graph.device)
    ranked, side = order.argsort()[edges], sides(graph, given=given)
    arrival, non_edges = ranked.amax(0), _non_edges(ranked, order, side)
    cuts = [0, round((1 - val - test) * n), round((1 - test) * n), n]
    parts = []
    for name, (start, stop) in zip(("train", "val", "test"), itertools.pairwise(cuts), strict=True):
        parts.append(edges[:, (start <= arrival) & (arrival < stop)])
        if (count := parts[-1].shape[1]) == 0:
            raise ValueError(f"val={val} and test={test} leave no {name} edge")
        if name != "train":
            # Non-edges are numbered by their later node, so each part owns a range of numbers.
            low, high = (
                non_edges.pairs_before(k) - int((arrival < k).sum()) for k in (start, stop)
            )
            if high - low < count:
                raise ValueError(f"{count} {name} edges need as many non-edges, got {high - low}")
            numbers = torch.from_numpy(low + rng.choice(high - low, count, replace=False))
            parts.append(order[non_edges[numbers.to(graph.device)]])
    seen, old = Graph.from_edges(parts[0], num_nodes=n), order[: cuts[1]]
    return NodeSplit(seen, *parts, old=old, side=side)  # type: ignore[misc]


def _non_edges(edges: Tensor, nodes: Tensor, side: Tensor | None) -> NonEdges:
    """The non-edges among ``nodes``, which both they and ``edges`` number by place."""
    return NonEdges(
        Graph.from_edges(edges, num_nodes=len(nodes)), None if side is None else side[nodes]
    )


def growth_history(split: NodeSplit, batches: int) -> list[Stage]:
    """Let the old nodes arrive in random batches. A stage hides the edges of its last batch.

    With ``batches=0`` there is one stage, which hides nothing.
    """
    n, count = split.graph.num_nodes, len(split.old)
    order = split.old[torch.randperm(count, device=split.old.device)]
    rank = order.new_zeros(n).index_copy(0, order, torch.arange(count, device=order.device))
    ranked = rank[split.train]
    arrival = ranked.amax(0)
    cuts = [count * t // batches for t in range(batches + 1)] if batches else [count, count]
    stages = []
    for start, stop in itertools.pairwise(cuts):
        edges = ranked[:, arrival < stop]
        visible = Graph.from_edges(split.train[:, arrival < start], num_nodes=n)
        if edges.shape[1] and (non_edges := _non_edges(edges, order[:stop], split.side)).count:
            stages.append(Stage(order[:stop], visible, edges, non_edges))
    if not stages:
        raise ValueError("the old nodes form a complete graph, so there is no non-edge to learn")
    return stages


def growth_loss(model: VGAE, x: Features, stages: list[Stage], adaptive_prior: bool) -> Tensor:
    """Average the VGAE loss over the stages; each stage's codes are the prior of the next."""
    losses, codes = [], None
    for stage in stages:
        prior = None
        if adaptive_prior and codes is not None:
            # Zero rows give the newcomers mean 0 and log σ = 0: the standard prior.
            rows = (0, 0, 0, len(stage.nodes) - len(codes[0]))
            prior = F.pad(codes[0], rows), F.pad(codes[1], rows)
        codes = [part.index_select(0, stage.nodes) for part in model.encode(x, stage.visible)]
        negative = stage.non_edges.sample(stage.edges.shape[1])
        losses.append(vgae_loss(codes[0], codes[1], stage.edges, negative, prior=prior))
    return torch.stack(losses).mean()


def fit_growing(
    model: VGAE,
    x: Features,
    split: NodeSplit,
    *,
    batches: int = 3,
    adaptive_prior: bool = True,
    lr: float = 0.01,
    weight_decay: float = 0.0,
    epochs: int = 200,
) -> LinkFit:
    """Train a :class:`VGAE` as G-GCN (Xu et al., 2019), on imagined histories of the old nodes.

    The result is as for :func:`fit_vgae`. The epoch is chosen on the validation nodes; no other use
    is made of any new node. An epoch costs ``batches`` passes over the graph.

    Parameters
    ----------
    model
        The auto-encoder, which is trained in place.
    x
        The features of all nodes, old and new, of shape ``(nodes, in_channels)``, dense or sparse.
        They must not be the same on every node.
    split
        The result of :func:`split_nodes`.
    batches
        The number of random batches in which the old nodes arrive. Each stage of a history hides
        the edges of its last batch. 0 gives ordinary VGAE training on the old nodes.
    adaptive_prior
        Whether each stage's codes are the prior of the next. Otherwise every stage has the standard
        prior.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import datasets, links
    >>> from gdlbook.generative import VGAE, fit_growing, split_nodes
    >>> data = datasets.block_model(160, homophily=1.0, signal=4)
    >>> split = split_nodes(data)
    >>> fit = fit_growing(VGAE(16), data.x, split, epochs=20)
    >>> links.link_metrics(fit.score, split, "test")["AUC"] > 70
    True
    >>> torch.allclose(fit.model(data.x, split.graph), fit.prediction)
    True
    """
    if not isinstance(split, NodeSplit):
        raise TypeError(f"split must come from split_nodes, got {type(split).__name__}")
    if not 0 <= batches <= len(split.old):
        raise ValueError(f"batches must lie in 0 to the {len(split.old)} old nodes, got {batches}")
    if x is None or is_constant(x):
        raise ValueError(
            "a new node is known only by its features, but x is missing or every node has the "
            "same; for links among the present nodes, use split_edges and fit_vgae"
        )
    x, count = compact(x), min(epochs, _HISTORIES) if batches else 1
    histories = itertools.cycle(growth_history(split, batches) for _ in range(count))

    def loss() -> Tensor:
        return growth_loss(model, x, next(histories), adaptive_prior)

    optimizer = make_optimizer(model.parameters(), lr=lr, weight_decay=weight_decay)
    return minimize_link_loss(loss, optimizer, model, x, split, epochs=epochs, evaluate_every=5)
