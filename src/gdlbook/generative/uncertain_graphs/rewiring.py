"""Corrupt a graph, to test how a method copes with wrong edges."""

import copy

import numpy as np
import torch
from torch_geometric.data import Data

from gdlbook.generative._checks import checked_edges
from gdlbook.graph import Graph, as_graph
from gdlbook.links import NonEdges, sides


def rewire(data: Data, share: float, *, seed: int = 0) -> Data:
    """Return a shallow copy in which a share of the edges is swapped for random non-edges.

    The number of edges stays the same. A bipartite graph stays so. Weights and loops are dropped.

    Parameters
    ----------
    data
        An undirected graph with an ``edge_index`` and, optionally, each node's ``side`` of a
        bipartite graph.
    share
        The share of the edges to swap, from 0 to 1.

    Examples
    --------
    >>> from gdlbook import datasets
    >>> from gdlbook.generative import rewire
    >>> data = datasets.block_model(100)
    >>> rewire(data, 0.5).num_edges == data.num_edges
    True
    """
    if not 0 <= share <= 1:
        raise ValueError(f"share must lie in [0, 1], got {share}")
    graph, rng = as_graph(data), np.random.default_rng(seed)
    edges, non_edges = checked_edges(graph), NonEdges(graph, sides(graph, given=data.get("side")))
    count = round(share * edges.shape[1])
    if count > non_edges.count:
        raise ValueError(f"cannot move {count} edges: the graph has {non_edges.count} non-edges")
    kept = torch.from_numpy(rng.permutation(edges.shape[1])[count:]).to(graph.device)
    added = torch.from_numpy(rng.choice(non_edges.count, count, replace=False)).to(graph.device)
    result = copy.copy(data)
    moved = torch.cat([edges[:, kept], non_edges[added]], 1)
    result.edge_index = Graph.from_edges(moved, num_nodes=graph.num_nodes).edge_index
    result.edge_weight = result.edge_attr = result.edge_type = None  # they were the old arcs'
    return result
