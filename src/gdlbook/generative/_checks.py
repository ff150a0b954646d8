"""The check of a graph that the generative models share."""

from torch import Tensor

from gdlbook.graph import Graph


def checked_edges(graph: Graph) -> Tensor:
    """List each edge of an undirected graph once, and refuse a graph with none."""
    graph.require_undirected("a generative model")
    edges, _ = graph.edges()
    if edges.shape[1] == 0:
        raise ValueError("the graph has no edges to learn from")
    return edges
