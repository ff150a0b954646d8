"""Pairs of graphs to be matched node by node, and batches of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import Data

from gdlbook._checks import check_arcs, check_size, check_weights
from gdlbook.sparse import SparseMatrix

MAX_NODES = 5_000


class Pair(NamedTuple):
    """Two graphs to be matched node by node and, if it is known, their true match.

    Each graph has node features ``x`` and an ``edge_index``. An optional ``edge_attr`` of shape
    ``(arcs, K)`` says how much each arc belongs to each of :math:`K` edge types; without it there
    is one type, weighted by ``edge_weight`` if that is present.

    Attributes
    ----------
    source
        The graph whose nodes look for partners.
    target
        The graph in which they look.
    truth
        The target node of each source node, or -1 for none, of shape ``(source nodes,)``. ``None``
        if the match is unknown.
    """

    source: Data
    target: Data
    truth: Tensor | None = None


@dataclass(frozen=True)
class PairBatch:
    """Pairs padded to ``n1`` source nodes and ``n2`` target nodes; see :func:`batch_pairs`.

    Attributes
    ----------
    x
        Node features, of shape ``(pairs, n1 + n2, features)``, source nodes first.
    adjacency
        The arcs of all the graphs, for ``K`` edge types. With all the nodes of ``x`` numbered in
        turn, row ``K * i + k`` holds the arcs of type ``k`` into node ``i``.
    sources
        A Boolean mask of the source nodes that are not padding, of shape ``(pairs, n1)``.
    targets
        The same for the target nodes, of shape ``(pairs, n2)``.
    truth
        The true target node of each source node, of shape ``(pairs, n1)``. It is -1 for padding,
        and where there is no known partner.
    """

    x: Tensor
    adjacency: SparseMatrix
    sources: Tensor
    targets: Tensor
    truth: Tensor

    def split(self, h: Tensor) -> tuple[Tensor, ...]:
        """Cut values into the sources' ``(pairs, n1, ...)`` and targets' ``(pairs, n2, ...)``.

        Parameters
        ----------
        h
            Values for all the nodes, of shape ``(pairs, n1 + n2, ...)``.
        """
        return h.split([self.sources.shape[1], self.targets.shape[1]], dim=1)

    def to(self, device: torch.device | str) -> PairBatch:
        """Return this batch on another device."""
        return PairBatch(**{name: value.to(device) for name, value in vars(self).items()})


def batch_pairs(pairs: Sequence[Pair]) -> PairBatch:
    """Check pairs and pack them for a matcher. A graph has at most 5,000 nodes.

    Parameters
    ----------
    pairs
        A list of at least one :class:`Pair`. All the graphs need floating-point ``x``, and the same
        numbers of node features and of edge types.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.matching import Pair, batch_pairs
    >>> edge = Data(x=torch.ones(2, 1), edge_index=torch.tensor([[0], [1]]))
    >>> node = Data(x=torch.ones(1, 1), edge_index=torch.zeros(2, 0).long())
    >>> batch = batch_pairs([Pair(edge, edge, torch.tensor([1, 0])), Pair(node, edge)])
    >>> batch.sources.tolist(), batch.truth.tolist()
    ([[True, True], [True, False]], [[1, 0], [-1, -1]])
    """
    if isinstance(pairs, Pair) or not len(pairs):
        raise ValueError("pairs must be a list of at least one Pair; write [pair] for a single one")
    graphs = [graph for pair in pairs for graph in pair[:2]]
    names = [f"the {side} of pair {p}" for p in range(len(pairs)) for side in ("source", "target")]
    xs, arcs, types = zip(*map(_parts, graphs, names, strict=True), strict=True)
    for what, parts in ("node features", xs), ("edge types", types):
        if len(widths := {part.shape[1] for part in parts}) > 1:
            raise ValueError(f"all graphs need the same number of {what}, got {sorted(widths)}")
    n1, n2 = (max(map(len, xs[side::2])) for side in (0, 1))
    starts = [g // 2 * (n1 + n2) + g % 2 * n1 for g in range(len(graphs))]
    x = xs[0].new_zeros(len(pairs) * (n1 + n2), xs[0].shape[1])
    real = x.new_zeros(len(x), dtype=torch.bool)
    for start, features in zip(starts, xs, strict=True):
        x[start : start + len(features)], real[start : start + len(features)] = features, True
    truth = x.new_full((len(pairs), n1), -1, dtype=torch.long)
    for p, pair in enumerate(pairs):
        if pair.truth is not None:
            check_partners(pair.truth, len(xs[2 * p]), len(xs[2 * p + 1]), f"truth of pair {p}")
            truth[p, : len(pair.truth)] = pair.truth

    senders, receivers = torch.cat([a + start for a, start in zip(arcs, starts, strict=True)], 1)
    weights, kinds = torch.cat(types).to(x.dtype), types[0].shape[1]
    arc, kind = weights.nonzero().T
    adjacency = SparseMatrix.from_entries(
        receivers[arc] * kinds + kind, senders[arc], weights[arc, kind], (len(x) * kinds, len(x))
    )
    sources, targets = real.view(len(pairs), -1).split([n1, n2], dim=1)
    return PairBatch(x.view(len(pairs), n1 + n2, -1), adjacency, sources, targets, truth)


def check_dense(count: int) -> None:
    """Refuse a graph whose table of scores would be too large."""
    instead = "match smaller pieces, or keep a few candidates for each node, as sparse DGMC does"
    check_size("dense matching", count, MAX_NODES, instead=instead)


def check_partners(partners: Tensor, n1: int, n2: int, name: str) -> None:
    """Require one target node, or -1, for each source node."""
    if partners.shape != (n1,) or partners.dtype not in (torch.int32, torch.int64):
        raise ValueError(
            f"{name} must hold one integer for each of the {n1} source nodes, got "
            f"{partners.dtype} in shape {tuple(partners.shape)}"
        )
    if (bad := (partners < -1) | (partners >= n2)).any():
        raise ValueError(f"{name} names node {int(partners[bad][0])}, but the target has {n2}")


def _parts(graph: Data, name: str) -> tuple[Tensor, Tensor, Tensor]:
    x, arcs, types = graph.x, graph.edge_index, graph.edge_attr
    if x is None or x.dim() != 2 or not x.is_floating_point() or not len(x):
        raise ValueError(f"{name} needs floating-point x of shape (nodes, d), with a node or more")
    check_dense(len(x))
    if types is not None and (types.dim() != 2 or len(types) != graph.num_edges):
        raise ValueError(f"{name} needs a row of edge_attr per arc, got {tuple(types.shape)}")
    try:
        check_arcs(arcs, len(x))
        columns = [graph.edge_weight] if types is None else types.unbind(1)
        types = torch.stack([check_weights(arcs, weight) for weight in columns], dim=1)
    except (TypeError, ValueError) as error:
        raise type(error)(f"in {name}, {error}") from None
    if (bad := ~x.isfinite()).any():
        raise ValueError(f"x is not finite at node {int(bad.nonzero()[0, 0])} in {name}")
    return x, arcs.long(), types
