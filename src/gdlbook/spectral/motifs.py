"""The 13 connected patterns of three nodes in a directed graph, and where they occur."""

from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np
import scipy.sparse
import torch

from gdlbook._checks import check_size
from gdlbook.graph import Graph, GraphLike, as_graph

# The arcs of each motif on nodes 0, 1 and 2: six open motifs, then seven triangles.
MOTIFS: dict[str, tuple[tuple[int, int], ...]] = {
    "chain": ((0, 1), (1, 2)),
    "fan-out": ((1, 0), (1, 2)),
    "fan-in": ((0, 1), (2, 1)),
    "into pair": ((0, 1), (1, 2), (2, 1)),
    "out of pair": ((1, 0), (1, 2), (2, 1)),
    "two pairs": ((0, 1), (1, 0), (1, 2), (2, 1)),
    "cycle": ((0, 1), (1, 2), (2, 0)),
    "feed-forward": ((0, 1), (1, 2), (0, 2)),
    "paired chain": ((0, 1), (1, 2), (0, 2), (2, 0)),
    "paired fan-out": ((1, 0), (1, 2), (0, 2), (2, 0)),
    "paired fan-in": ((0, 1), (2, 1), (0, 2), (2, 0)),
    "near clique": ((0, 1), (1, 0), (1, 2), (2, 1), (0, 2)),
    "clique": ((0, 1), (1, 0), (1, 2), (2, 1), (0, 2), (2, 0)),
}
_OPEN = tuple(MOTIFS)[:6]
_MAX_WEDGES = 20_000_000
_CHUNK = 250_000


def motif_graphs(graph: GraphLike, motifs: Sequence[str] = tuple(MOTIFS)) -> dict[str, Graph]:
    """Return an undirected graph per motif, whose weights count the copies that hold both nodes.

    A copy is *induced*: its three nodes have the motif's arcs and no others. Self-loops and arcs of
    weight 0 are ignored; other weights count as 1.

    Nothing dense is built. The seven triangles take :math:`O(m^{3/2})` time, however large the
    hubs. An open motif joins a node's neighbours to each other, so asking for one is refused past
    20 million pairs of edges that share a node.

    Parameters
    ----------
    motifs
        The names of the motifs to count, which are keys of ``MOTIFS`` and of the result.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spectral import motif_graphs
    >>> arcs = torch.tensor([[0, 1, 2, 2], [1, 2, 0, 3]])
    >>> motif_graphs(arcs)["cycle"].degree.tolist()
    [2.0, 2.0, 2.0, 0.0]
    """
    graph = as_graph(graph)
    check_motifs(motifs, tuple(MOTIFS))
    n, table = graph.num_nodes, _motif_table(motifs)
    relation = _relations(graph)
    centre = np.repeat(np.arange(n), np.diff(relation.indptr))
    end, code, degree = relation.indices, relation.data, np.diff(relation.indptr).astype(np.int64)
    rank = np.empty(n, dtype=np.int64)
    rank[degree.argsort(kind="stable")] = np.arange(n)
    upward = rank[centre] < rank[end]
    if set(motifs) & set(_OPEN):
        wedges = int((degree * (degree - 1) // 2).sum())
        advice = "ask for triangles only, such as 'cycle' and 'feed-forward'"
        check_size("an open motif", wedges, _MAX_WEDGES, unit="pairs of edges", instead=advice)
    else:
        kept = np.flatnonzero(upward)
        centre, end, code, upward = centre[kept], end[kept], code[kept], upward[kept]

    found = [np.empty((4, 0), dtype=np.int32)]
    for first, second in _wedges(centre, n):
        closing = relation[end[first], end[second]]
        motif = table[code[first], code[second], closing]
        # A triangle is met at each corner, and counted at the one of lowest degree.
        keep = (motif >= 0) & ((closing == 0) | (upward[first] & upward[second]))
        first, second = first[keep], second[keep]
        found.append(np.stack([motif[keep], centre[first], end[first], end[second]], dtype="i4"))
    copies = np.concatenate(found, axis=1)
    return {
        name: _pair_counts(copies[1:, copies[0] == k], n, graph.device)
        for k, name in enumerate(motifs)
    }


def check_motifs(motifs: Sequence[str], known: Sequence[str]) -> None:
    """Raise ``ValueError`` unless ``motifs`` lists distinct names from ``known``."""
    if not motifs or not set(motifs) <= set(known) or len(set(motifs)) < len(motifs):
        raise ValueError(f"motifs must be a list of distinct names from {known}, got {motifs!r}")


def _relations(graph: Graph) -> scipy.sparse.csr_array:
    """Entry (i, j) is 1 for an arc from i to j alone, 2 for its reverse alone, and 3 for both."""
    incoming = (graph.without_self_loops().adjacency.to_scipy() > 0).astype(np.int8)
    return 2 * incoming + incoming.T


def _motif_table(motifs: Sequence[str]) -> np.ndarray:
    """Map the relations (a, b), (a, c) and (b, c) to a position in ``motifs``, or to -1."""
    table = np.full((4, 4, 4), -1, dtype=np.int8)
    for k, name in enumerate(motifs):
        arcs = MOTIFS[name]
        for a, b, c in permutations(range(3)):
            pairs = (a, b), (a, c), (b, c)
            table[tuple(((i, j) in arcs) + 2 * ((j, i) in arcs) for i, j in pairs)] = k
    return table


def _wedges(centre: np.ndarray, n: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield, in chunks, every pair of positions at which the sorted ``centre`` has one value."""
    later = np.bincount(centre, minlength=n).cumsum()[centre] - np.arange(len(centre)) - 1
    cuts = later.cumsum().searchsorted(np.arange(_CHUNK, later.sum(), _CHUNK))
    for block in np.split(np.arange(len(centre)), cuts):
        counts = later[block]
        first = block.repeat(counts)
        offset = np.arange(len(first)) - (counts.cumsum() - counts).repeat(counts)
        if len(first):
            yield first, first + 1 + offset


def _pair_counts(triples: np.ndarray, n: int, device: torch.device) -> Graph:
    """Join the three nodes in each column of ``triples``. Repeated edges add up."""
    edges = np.stack([triples.ravel(), triples[[1, 2, 0]].ravel()])
    return Graph.from_edges(torch.from_numpy(edges).to(device), num_nodes=n)
