"""Exact graph edit distance."""

import itertools
import math
from collections.abc import Hashable, Mapping, Sequence

import networkx as nx
import numpy as np
import torch
from torch import Tensor

from gdlbook._checks import check_size
from gdlbook.matching.edit._search import by_enumeration, by_integer_program
from gdlbook.matching.edit.labelled import Vocabulary, check_count, check_graph

MAX_NODES = 20
_MAX_ENUMERATED = 10


def edit_distance(
    g1: nx.Graph, g2: nx.Graph, *, relabel: float = 1, indel: float = 2, timeout: float = 60
) -> float:
    """Return the cost of the cheapest edits that turn ``g1`` into a copy of ``g2``.

    The graphs are both directed or both undirected, and may have self-loops. Nodes and edges are
    compared by their ``"label"`` attribute, which may be missing. The problem is NP-hard: up to 10
    nodes take milliseconds, larger graphs take seconds or far longer, and more than 20 are refused.

    Parameters
    ----------
    g1
        The NetworkX graph to edit.
    g2
        The NetworkX graph that the edits must produce.
    relabel
        The cost of changing the label of a node or an edge.
    indel
        The cost of inserting or deleting a node or an edge. A deleted node's edges cost extra.
    timeout
        Raise ``TimeoutError`` if the search has not ended after so many seconds.

    Examples
    --------
    >>> import networkx as nx
    >>> from gdlbook.matching import edit_distance
    >>> edit_distance(nx.path_graph(3), nx.cycle_graph(4))  # one more node, two more edges
    6.0
    """
    assignment = best_assignment(g1, g2, relabel=relabel, indel=indel, timeout=timeout)
    return assignment_cost(g1, g2, assignment, relabel=relabel, indel=indel)


def edit_distance_matrix(graphs: Sequence[nx.Graph], **options: float) -> Tensor:
    """Return the ``(graphs, graphs)`` matrix of :func:`edit_distance`, on the CPU.

    Parameters
    ----------
    graphs
        Up to 2,000 NetworkX graphs of at most 20 nodes, all directed or all undirected.
    **options
        ``relabel``, ``indel`` and ``timeout``, passed to :func:`edit_distance` for each pair.

    Examples
    --------
    >>> import networkx as nx
    >>> from gdlbook.matching import edit_distance_matrix
    >>> edit_distance_matrix([nx.path_graph(2), nx.path_graph(3)])
    tensor([[0., 4.],
            [4., 0.]])
    """
    check_count(graphs, instead="call edit_distance on chosen pairs")
    _check_sizes(graphs)
    upper = np.zeros((len(graphs), len(graphs)), dtype=np.float32)
    for i, j in itertools.combinations(range(len(graphs)), 2):
        upper[i, j] = edit_distance(graphs[i], graphs[j], **options)
    return torch.from_numpy(upper + upper.T)


def assignment_cost(
    g1: nx.Graph,
    g2: nx.Graph,
    assignment: Mapping[Hashable, Hashable],
    *,
    relabel: float = 1,
    indel: float = 2,
) -> float:
    """Return the cost of the edits that an assignment implies: an upper bound on the distance.

    Parameters
    ----------
    g1
        The NetworkX graph to edit. Its nodes and edges may have a ``"label"``.
    g2
        The NetworkX graph that the edits must produce. It is directed only if ``g1`` is.
    assignment
        Maps nodes of ``g1`` to distinct nodes of ``g2``. All other nodes of ``g1`` are deleted, and
        all other nodes of ``g2`` inserted.
    relabel
        The cost of changing the label of a node or an edge.
    indel
        The cost of inserting or deleting a node or an edge. A deleted node's edges cost extra.

    Examples
    --------
    >>> import networkx as nx
    >>> from gdlbook.matching import assignment_cost
    >>> assignment_cost(nx.path_graph(2), nx.path_graph(3), {0: 0, 1: 2})
    8.0
    """
    check_costs(relabel, indel)
    for graph, nodes in (g1, assignment.keys()), (g2, assignment.values()):
        check_graph(graph)
        if len({node for node in nodes if node in graph}) < len(assignment):
            raise ValueError("an assignment must map nodes of g1 to distinct nodes of g2")
    if g1.is_directed() != g2.is_directed():
        raise ValueError("cannot compare directed with undirected graphs; use to_undirected()")
    kept = [(g1.nodes[i], g2.nodes[k]) for i, k in assignment.items()]
    for i, j, first in g1.edges(data=True):
        second = g2.get_edge_data(assignment.get(i), assignment.get(j))
        # Deleting an edge and inserting another may be cheaper than relabelling it.
        if second is not None and (
            relabel <= 2 * indel or first.get("label") == second.get("label")
        ):
            kept.append((first, second))
    changed = sum(first.get("label") != second.get("label") for first, second in kept)
    parts = len(g1) + len(g2) + g1.number_of_edges() + g2.number_of_edges()
    return float(indel * (parts - 2 * len(kept)) + relabel * changed)


def best_assignment(
    g1: nx.Graph, g2: nx.Graph, *, relabel: float = 1, indel: float = 2, timeout: float = 60
) -> dict[Hashable, Hashable]:
    """Return an assignment whose :func:`assignment_cost` is the :func:`edit_distance`.

    It is a dictionary from nodes of ``g1`` to nodes of ``g2``. A graph has at most 20 nodes.

    Parameters
    ----------
    g1
        The NetworkX graph to edit. Its nodes and edges may have a ``"label"``.
    g2
        The NetworkX graph that the edits must produce. It is directed only if ``g1`` is.
    relabel
        The cost of changing the label of a node or an edge.
    indel
        The cost of inserting or deleting a node or an edge. A deleted node's edges cost extra.
    timeout
        Raise ``TimeoutError`` if the search has not ended after so many seconds.

    Examples
    --------
    >>> import networkx as nx
    >>> from gdlbook.matching import best_assignment
    >>> best_assignment(nx.path_graph("abc"), nx.star_graph(2))["b"]  # centre to centre
    0
    """
    check_costs(relabel, indel)
    if not timeout > 0:
        raise ValueError(f"timeout must be positive, got {timeout}")
    _check_sizes([g1, g2])
    vocabulary = Vocabulary([g1, g2])
    (nodes1, arcs1), (nodes2, arcs2) = vocabulary.encode(g1), vocabulary.encode(g2)
    if not (len(g1) and len(g2)):
        return {}

    # What a match saves, compared with deleting one thing and inserting the other.
    def saving(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return 2.0 * indel - relabel * (a != b)

    def arc_saving(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return saving(a, b).clip(0) * (a * b > 0)

    node = saving(nodes1[:, None], nodes2) + arc_saving(arcs1.diagonal()[:, None], arcs2.diagonal())
    np.fill_diagonal(arcs1, 0)
    np.fill_diagonal(arcs2, 0)
    # arc[i, k, j, l] is saved if i goes to k and j to l. An undirected edge is counted once.
    arcs1 = arcs1 if vocabulary.directed else np.triu(arcs1)
    arc = arc_saving(arcs1[:, None, :, None], arcs2[None, :, None, :])
    # Unless a match can cost more than it saves, some best assignment leaves no two nodes spare.
    if max(node.shape) <= _MAX_ENUMERATED and node.min() >= 0:
        pairs = by_enumeration(node, arc)
    else:
        pairs = by_integer_program(node, arc, timeout)
    first, second = list(g1), list(g2)
    return {first[i]: second[k] for i, k in pairs}


def check_costs(relabel: float, indel: float) -> None:
    """Refuse edit costs that are negative, infinite or NaN."""
    for name, value in ("relabel", relabel), ("indel", indel):
        if not 0 <= value < math.inf:
            raise ValueError(f"{name} must be finite and non-negative, got {value}")


def _check_sizes(graphs: Sequence[nx.Graph]) -> None:
    for graph in graphs:
        check_graph(graph)
        check_size(
            "exact edit distance",
            len(graph),
            MAX_NODES,
            instead="use hungarian_bounds, or train a GraphDistanceNetwork",
        )
