"""Embed a hierarchy in the ball or in flat space, and score how much of it survives."""

import math
from typing import Literal, NamedTuple

import torch
from geoopt.optim import RiemannianAdam
from torch import Tensor, nn
from torch.nn.functional import softplus

from gdlbook._checks import check_counts, check_size
from gdlbook.graph import Graph
from gdlbook.hyperbolic.distances import distance0
from gdlbook.hyperbolic.space import Space
from gdlbook.training import Fit, descend, fit, make_optimizer

Geometry = Literal["poincare", "euclidean"]

# Scoring holds this many distances at a time. During training it samples this many nodes.
_BLOCK, _SCORED_NODES = 2**19, 2000
# The loss always gains by spreading out. A penalty from here on keeps points within range.
_PENALTY_RADIUS = 18.0


class Reconstruction(NamedTuple):
    """How well distances pick out each node's ancestors. Both are 1 at best.

    Attributes
    ----------
    mean_average_precision
        From 0 to 1, and higher is better: the precision at each of a node's ancestors, averaged
        over them and then over nodes.
    mean_rank
        At least 1, and lower is better: an ancestor's rank by distance among the nodes that are not
        ancestors, averaged over pairs.
    """

    mean_average_precision: float
    mean_rank: float


class HierarchyEmbedding(nn.Module):
    r"""A float64 point for each node, in ``points``, starting within 0.001 of the origin.

    Call it for those points. :func:`embed_hierarchy` builds and trains one. Euclidean distance is
    :math:`2\|x - y\|`, the limit of the ball's as the curvature vanishes.

    Parameters
    ----------
    num_nodes
        The number of nodes to embed.
    dim
        The number of coordinates of each point.
    space
        ``"poincare"`` for the ball of curvature -1, or ``"euclidean"`` for flat space.
    device
        Where to keep the points. ``None`` is PyTorch's default device.

    Examples
    --------
    >>> from gdlbook.hyperbolic import HierarchyEmbedding
    >>> bool(HierarchyEmbedding(7, dim=2)().norm(dim=1).max() < 0.001)
    True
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
        check_counts(1, dim=dim)
        self.space = _space(space)
        start = torch.empty(num_nodes, dim, dtype=torch.float64, device=device)
        self.points = self.space.parameter(start.uniform_(-0.001 / dim**0.5, 0.001 / dim**0.5))

    def forward(self) -> Tensor:
        """Return a copy of the points, of shape ``(nodes, dim)``."""
        return self.points.clone()

    def loss(self, pairs: Tensor, rivals: Tensor, *, sharpness: float) -> Tensor:
        """The cross-entropy of picking each ancestor from among it and the nodes ``rivals``.

        Parameters
        ----------
        pairs
            Node numbers of shape ``(2, pairs)``: each node above one of its ancestors.
        rivals
            The negative samples: distinct node numbers, of shape ``(negatives,)``. A node is not
            compared with itself or with its other ancestors.
        sharpness
            The inverse temperature: a logit is minus this times the distance.
        """
        (node, ancestor), x, k = pairs, self.points, len(rivals)
        # A node and its ancestors are not its rivals. Column k takes those that were not drawn.
        slots = torch.arange(k, device=x.device)
        column = node.new_full((len(x),), k).index_copy(0, rivals, slots)
        excluded = x.new_zeros(len(x), k + 1)
        excluded[node, column[ancestor]] = excluded[rivals, slots] = 1e4
        logits = -excluded[:, :k].add(self.space.pairwise(x, x[rivals]), alpha=sharpness)
        apart = self.space.between(x, x, pairs)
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
) -> Fit:
    r"""Place each node nearer to its ancestors than to other nodes (Nickel and Kiela, 2017).

    For a node :math:`u` with ancestor :math:`v`, the loss is the cross-entropy of the logits
    :math:`-s\,d(u, \cdot)` over :math:`v` and some nodes that are not ancestors of :math:`u`.
    Each epoch is one step of Riemannian Adam on all pairs. All nodes share that step's random
    rivals, so their distances are one matrix product. Points more than 18 from the origin pay a
    penalty, which keeps them within :func:`max_distance`. Of four evenly spaced checks, the best
    :func:`reconstruction` is kept. Use :func:`gdlbook.training.seeded` to fix the result.

    The prediction is the ``(nodes, dim)`` points, and the model a :class:`HierarchyEmbedding`.

    Parameters
    ----------
    pairs
        Shape ``(2, pairs)``: each node above each of its ancestors, not just its parent. Repeats,
        and pairs of a node with itself, are ignored.
    dim
        The number of coordinates of each point.
    space
        ``"poincare"`` for the ball of curvature -1, or ``"euclidean"`` for flat space.
    lr
        The peak step length. Steps grow for half of the run, so that the branches sort themselves
        out near the origin, and then shrink to zero.
    sharpness
        The inverse temperature :math:`s`. With ``None`` it is 2, or 0.7 in up to two dimensions,
        where a stronger pull would stop tangled branches from passing each other.
    negatives
        Rivals per step: by default a sixteenth of the nodes, kept between 64 and 512. Of 64 nodes
        or fewer, an eighth are drawn, but at least 4: without the noise of sampling, branches stay
        tangled. Time and memory grow as nodes times rivals, which is limited to 50 million.
    num_nodes
        The number of nodes to embed. With ``None``, one more than the largest in ``pairs``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import embed_hierarchy, reconstruction
    >>> pairs = torch.tensor([[1, 2, 3, 3, 4, 4], [0, 0, 1, 0, 2, 0]])
    >>> fit = embed_hierarchy(pairs, dim=3, epochs=60)
    >>> reconstruction(fit.model(), pairs).mean_average_precision > 0.8
    True
    """
    graph = _checked(pairs, num_nodes)
    pairs, n = graph.edge_index, graph.num_nodes
    sharpness = (2.0 if dim > 2 else 0.7) if sharpness is None else sharpness
    if negatives is None:
        negatives = min(max(n // 16, 64), 512) if n > 64 else max(n // 8, 4)
    for name, value in {"epochs": epochs, "sharpness": sharpness, "negatives": negatives}.items():
        if not value > 0:
            raise ValueError(f"{name} must be positive, got {value}")
    size = n * min(n, negatives)
    check_size("a step", size, 50_000_000, unit="distances", instead="use fewer negatives")
    model = HierarchyEmbedding(n, dim, space=space, device=pairs.device)
    optimizer = make_optimizer(
        model.parameters(),
        lr=lr / 2 if model.space.flat else lr,  # a flat step is twice as long as in coordinates
        schedule=lambda t: 1 - abs(2 * (t + 1) / (epochs + 1) - 1),
        method=RiemannianAdam,
    )
    scored = pairs[0].unique()
    scored = scored[torch.randperm(len(scored), device=pairs.device)[:_SCORED_NODES]]

    def step() -> Tensor:
        rivals = torch.randperm(n, device=pairs.device)[:negatives]
        loss = model.loss(pairs, rivals, sharpness=sharpness)
        if not model.space.flat:
            loss = loss + (distance0(model.points) - _PENALTY_RADIUS).relu().square().mean()
        return descend(optimizer, loss)

    def evaluate() -> float:
        return reconstruction(model.points, pairs, space=space, nodes=scored)[0]

    history = fit(step, evaluate, model=model, epochs=epochs, evaluate_every=math.ceil(epochs / 4))
    return Fit(model().detach(), history, model)


@torch.no_grad()
def reconstruction(
    points: Tensor, pairs: Tensor, *, space: Geometry = "poincare", nodes: Tensor | None = None
) -> Reconstruction:
    """Rank each node's ancestors by distance, against all other nodes but the node itself.

    If :math:`w_i` of those others are at least as near as the :math:`i`-th nearest ancestor,
    that ancestor has rank :math:`w_i + 1` and precision :math:`i / (i + w_i)`. Ranks are
    averaged over pairs; precisions over each node's ancestors, and then over nodes. Ties count
    against the embedding. Each node scored costs :math:`O(nd)` time.

    Parameters
    ----------
    points
        Each node's point, of shape ``(n, d)``.
    pairs
        Node numbers of shape ``(2, pairs)``: each node above one of its ancestors.
    space
        Where the points lie: ``"poincare"``, the ball of curvature -1, or ``"euclidean"``.
    nodes
        The numbers of the nodes to score, of shape ``(count,)``. With ``None``, all that have an
        ancestor.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import reconstruction
    >>> line = torch.tensor([[0.], [1.], [3.], [4.]])
    >>> reconstruction(line, torch.tensor([[0], [2]]), space="euclidean")
    Reconstruction(mean_average_precision=0.5, mean_rank=2.0)
    """
    pairwise, n = _space(space).pairwise, len(points)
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
        # Count the non-ancestors that rank ahead of each ancestor, by binning and a running sum.
        first = torch.searchsorted(true, apart)
        wrong = true.new_zeros(len(rows), true.shape[1] + 1)
        wrong = wrong.scatter_add_(1, first, true.new_ones(1).expand_as(first)).cumsum(1)[:, :-1]
        real = true.isfinite()
        found = real.cumsum(1)
        precisions.append((real * found / (found + wrong)).sum(1) / count)
        ranks.append(wrong[real] + 1)
    return Reconstruction(torch.cat(precisions).mean().item(), torch.cat(ranks).mean().item())


def _space(name: str) -> Space:
    if name not in ("poincare", "euclidean"):
        raise ValueError(f"space must be 'poincare' or 'euclidean', got {name!r}")
    return Space(1.0 if name == "poincare" else None)


def _checked(pairs: Tensor, num_nodes: int | None) -> Graph:
    graph = Graph(pairs, num_nodes=num_nodes).without_self_loops()
    if not len(graph.edge_weight):
        raise ValueError("pairs must relate at least two different nodes")
    return graph
