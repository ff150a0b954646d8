"""Embed a hierarchy in the ball or in flat space, and score how much of it survives."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import geoopt
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus
from torch.optim.lr_scheduler import LambdaLR

from gdlbook._checks import check_size
from gdlbook.checks import deferred_checks
from gdlbook.graph import Graph
from gdlbook.hyperbolic.distances import distance0, listed_distance, listed_norm, pairwise_distance
from gdlbook.hyperbolic.manifold import PoincareBall
from gdlbook.training import History, descend, fit

Geometry = Literal["poincare", "euclidean"]
Metric = Callable[[Tensor, Tensor], Tensor]

# For each space: the distance between listed pairs of points, and between all pairs.
_METRICS: dict[str, tuple[Metric, Metric]] = {
    "poincare": (listed_distance, pairwise_distance),
    "euclidean": (listed_norm, torch.cdist),
}
# Scoring holds this many distances at a time, and watches this many nodes during training.
_BLOCK, _WATCHED = 2**19, 2000
# The loss always gains by spreading out. A penalty from here on keeps points within range.
_WALL = 18.0


class Reconstruction(NamedTuple):
    """How well distances pick out each node's ancestors. Both are 1 at best."""

    mean_average_precision: float
    mean_rank: float


class HierarchyEmbedding(nn.Module):
    """A float64 point for each node, in ``points``, starting within 0.001 of the origin.

    :func:`embed_hierarchy` builds and trains one, and leaves its record in ``history``.

    >>> HierarchyEmbedding(7, dim=2).points.shape
    torch.Size([7, 2])
    """

    def __init__(
        self,
        num_nodes: int,
        dim: int,
        *,
        space: Geometry = "poincare",
        device: torch.device | None = None,
    ) -> None:
        super().__init__()
        if dim < 1:
            raise ValueError(f"dim must be at least 1, got {dim}")
        self.space, self.history = space, History()
        self.listed, self.pairwise = _metrics(space)
        start = torch.empty(num_nodes, dim, dtype=torch.float64, device=device)
        start.uniform_(-0.001 / dim**0.5, 0.001 / dim**0.5)
        self.points = (
            PoincareBall().parameter(start) if space == "poincare" else nn.Parameter(start)
        )

    @deferred_checks()
    def loss(self, pairs: Tensor, rivals: Tensor, *, sharpness: float) -> Tensor:
        """The cross-entropy of picking each ancestor from among it and the nodes ``rivals``."""
        (node, ancestor), x, k = pairs, self.points, len(rivals)
        # A node and its ancestors are not its rivals. Column k takes those that were not drawn.
        slots = torch.arange(k, device=x.device)
        column = node.new_full((len(x),), k).index_copy(0, rivals, slots)
        excluded = x.new_zeros(len(x), k + 1)
        excluded[node, column[ancestor]] = excluded[rivals, slots] = 1e4
        logits = -excluded[:, :k].add(self.pairwise(x, x[rivals]), alpha=sharpness)
        apart = self.listed(x, pairs)
        return softplus(logits.logsumexp(1)[node] + sharpness * apart).mean()


def embed_hierarchy(
    pairs: Tensor,
    *,
    dim: int = 5,
    space: Geometry = "poincare",
    epochs: int = 500,
    lr: float = 1.0,
    sharpness: float | None = None,
    negatives: int | None = None,
    num_nodes: int | None = None,
) -> HierarchyEmbedding:
    r"""Place each node nearer to its ancestors than to other nodes (Nickel and Kiela, 2017).

    For a node :math:`u` with ancestor :math:`v`, the loss is the cross-entropy of the logits
    :math:`-s\,d(u, \cdot)` over :math:`v` and some nodes that are not ancestors of :math:`u`.
    Each epoch is one step of Riemannian Adam on all pairs. All nodes share that step's random
    rivals, so their distances are one matrix product. Points more than 18 from the origin pay a
    penalty, which keeps them within :func:`max_distance`. Of four evenly spaced checks, the best
    :func:`reconstruction` is kept. Use :func:`gdlbook.training.seeded` to fix the result.

    Parameters
    ----------
    pairs
        Shape ``(2, pairs)``: each node above each of its ancestors, not just its parent.
        Repeats, and pairs of a node with itself, are ignored.
    lr
        The peak step length. Steps grow for half of the run, so that the branches sort themselves
        out near the origin, and then shrink to zero.
    sharpness
        :math:`s`. By default 2, or 0.7 in two dimensions, where a stronger pull would stop
        tangled branches from passing each other.
    negatives
        Rivals per step: by default a sixteenth of the nodes, kept between 64 and 512. Time and
        memory grow as nodes times rivals, which is limited to 50 million.

    Examples
    --------
    >>> pairs = torch.tensor([[1, 2, 3, 3, 4, 4], [0, 0, 1, 0, 2, 0]])
    >>> model = embed_hierarchy(pairs, dim=3, epochs=60)
    >>> reconstruction(model.points, pairs).mean_average_precision > 0.8
    True
    """
    graph = _checked(pairs, num_nodes)
    pairs, n = graph.edge_index, graph.num_nodes
    sharpness = (2.0 if dim > 2 else 0.7) if sharpness is None else sharpness
    negatives = min(max(n // 16, 64), 512) if negatives is None else negatives
    for name, value in {"epochs": epochs, "sharpness": sharpness, "negatives": negatives}.items():
        if not value > 0:
            raise ValueError(f"{name} must be positive, got {value}")
    size = n * min(n, negatives)
    check_size("a step", size, 50_000_000, unit="distances", instead="use fewer negatives")
    model = HierarchyEmbedding(n, dim, space=space, device=pairs.device)
    optimizer = geoopt.optim.RiemannianAdam(model.parameters(), lr=lr)
    schedule = LambdaLR(optimizer, lambda t: 1 - abs(2 * (t + 1) / (epochs + 1) - 1))
    watched = pairs[0].unique()
    watched = watched[torch.randperm(len(watched), device=pairs.device)[:_WATCHED]]

    def step() -> Tensor:
        rivals = torch.randperm(n, device=pairs.device)[:negatives]
        loss = model.loss(pairs, rivals, sharpness=sharpness)
        if space == "poincare":
            loss = loss + (distance0(model.points) - _WALL).relu().square().mean()
        loss = descend(optimizer, loss)
        schedule.step()
        return loss

    def evaluate() -> float:
        return reconstruction(model.points, pairs, space=space, nodes=watched)[0]

    every = math.ceil(epochs / 4)
    model.history = fit(step, evaluate, model=model, epochs=epochs, evaluate_every=every)
    return model


@torch.no_grad()
@deferred_checks()
def reconstruction(
    points: Tensor, pairs: Tensor, *, space: Geometry = "poincare", nodes: Tensor | None = None
) -> Reconstruction:
    r"""Rank each node's ancestors by distance, against all other nodes but the node itself.

    If :math:`w_i` of those others are at least as near as the :math:`i`-th nearest ancestor,
    that ancestor has rank :math:`w_i + 1` and precision :math:`i / (i + w_i)`. Ranks are
    averaged over pairs; precisions over each node's ancestors, and then over nodes. Ties count
    against the embedding. Each node scored costs :math:`O(nd)` time.

    Parameters
    ----------
    points
        Shape ``(n, d)``.
    pairs
        Shape ``(2, pairs)``: a node above one of its ancestors.
    nodes
        Score only these. By default, all that have an ancestor.

    Examples
    --------
    >>> line = torch.tensor([[0.], [1.], [3.], [4.]])
    >>> reconstruction(line, torch.tensor([[0], [2]]), space="euclidean")
    Reconstruction(mean_average_precision=0.5, mean_rank=2.0)
    """
    pairwise, n = _metrics(space)[1], len(points)
    if points.dim() != 2 or not points.isfinite().all():
        raise ValueError(f"points must be finite with shape (n, d), got {tuple(points.shape)}")
    node, ancestor = _checked(pairs, n).edge_index
    scored = node.unique() if nodes is None else node[torch.isin(node, nodes)].unique()
    if not len(scored):
        raise ValueError("none of the nodes to score has an ancestor")
    precisions, ranks = [], []
    for rows in scored.split(max(1, _BLOCK // n)):
        mine = torch.isin(node, rows)
        related = torch.searchsorted(rows, node[mine]), ancestor[mine]
        count = related[0].bincount()
        apart = pairwise(points[rows], points)
        true = torch.full_like(apart, torch.inf).index_put_(related, apart[related])
        true = true.topk(int(count.max()), largest=False).values
        apart[related] = torch.inf
        apart.scatter_(1, rows[:, None], torch.inf)
        # An impostor spoils the first ancestor that is no nearer than it, and all later ones.
        first = torch.searchsorted(true, apart)
        wrong = true.new_zeros(len(rows), true.shape[1] + 1)
        wrong = wrong.scatter_add_(1, first, true.new_ones(1).expand_as(first)).cumsum(1)[:, :-1]
        real = true.isfinite()
        found = real.cumsum(1)
        precisions.append((real * found / (found + wrong)).sum(1) / count)
        ranks.append(wrong[real] + 1)
    return Reconstruction(torch.cat(precisions).mean().item(), torch.cat(ranks).mean().item())


def _metrics(space: str) -> tuple[Metric, Metric]:
    if space not in _METRICS:
        raise ValueError(f"space must be 'poincare' or 'euclidean', got {space!r}")
    return _METRICS[space]


def _checked(pairs: Tensor, num_nodes: int | None) -> Graph:
    graph = Graph(pairs, num_nodes=num_nodes).without_self_loops()
    if not len(graph.edge_weight):
        raise ValueError("pairs must relate at least two different nodes")
    return graph
