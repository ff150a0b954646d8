"""Structural roles by Weisfeiler–Lehman colour refinement."""

import numpy as np
import torch
from torch import Tensor

from gdlbook._checks import check_counts
from gdlbook.graph import GraphLike, as_graph
from gdlbook.graphbert._compiled import host_edges


def wl_roles(graph: GraphLike, *, rounds: int = 2) -> Tensor:
    """Give two nodes one role if ``rounds`` of Weisfeiler–Lehman refinement cannot part them.

    All nodes start with one colour. In each round, a node's new colour stands for its old one
    together with the multiset of its neighbours'. One round gives the degrees. Self-loops and the
    sizes of weights are ignored. Colours are 64-bit hashes, so among a million roles the chance
    that any two merge is under one in ten million per round.

    Parameters
    ----------
    graph
        An undirected :class:`~gdlbook.graph.Graph`, PyG ``Data`` or ``edge_index``.
    rounds
        The number of refinements. Each looks one hop farther, and 0 gives all nodes one role.

    Returns
    -------
    Tensor
        Shape ``(n,)``. Roles are numbered from 0, commonest first. The numbers do not depend on
        the order of the nodes, but they mean nothing in another graph.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import Graph
    >>> from gdlbook.graphbert import wl_roles
    >>> path = Graph.from_edges(torch.tensor([[0, 1, 2, 3], [1, 2, 3, 4]]))
    >>> wl_roles(path, rounds=1)
    tensor([1, 0, 0, 0, 1])
    >>> len(wl_roles(path, rounds=2).unique())
    3
    """
    colors = wl_colors(graph, rounds)
    return numbered(colors, commonest_first(colors))


def wl_colors(graph: GraphLike, rounds: int = 2) -> Tensor:
    """Each node's hashed colour. Unlike its role number, that means the same in every graph."""
    check_counts(0, rounds=rounds)
    graph = as_graph(graph)
    a = host_edges(graph, "Weisfeiler–Lehman refinement")
    colors = np.zeros(graph.num_nodes, dtype=np.uint64)
    for _ in range(rounds):
        # A sum ignores order, so summed hashes stand for a multiset with no need to sort it.
        running = np.pad(np.cumsum(_hash(colors)[a.indices]), (1, 0))
        colors = _hash(_hash(~colors) + np.diff(running[a.indptr]))
    # Flipping the top bit keeps the colours' order as they become signed.
    return torch.from_numpy((colors ^ np.uint64(2**63)).view(np.int64)).to(graph.device)


def commonest_first(colors: Tensor) -> Tensor:
    """The distinct colours, in order of frequency."""
    distinct, counts = colors.unique(return_counts=True)
    return distinct[counts.argsort(descending=True, stable=True)]


def numbered(colors: Tensor, known: Tensor) -> Tensor:
    """Each colour's place in ``known``, or ``len(known)`` if it is not there."""
    ordered, place = known.sort()
    found = torch.searchsorted(ordered, colors).clamp(max=len(known) - 1)
    return place[found].where(ordered[found] == colors, len(known))


def _hash(x: np.ndarray) -> np.ndarray:
    """SplitMix64: a one-to-one scrambling of 64-bit numbers."""
    x = x + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> 27)) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> 31)
