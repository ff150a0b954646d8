"""Shortest-path distances from each node to a few others."""

import numpy as np
import torch
from torch import Tensor

from gdlbook.graph import GraphLike, as_graph
from gdlbook.graphbert._compiled import from_every_node, host_edges
from gdlbook.graphbert._search import bidirectional_search


def hop_distances(graph: GraphLike, targets: Tensor) -> Tensor:
    """Count the edges on a shortest path from each node ``i`` to each of ``targets[i]``.

    The paths run through the whole graph and the counts are exact. An edge is one hop whatever
    its weight, and an edge of weight 0 is no edge.

    Parameters
    ----------
    graph
        An undirected :class:`~gdlbook.graph.Graph`, PyG ``Data`` or ``edge_index``.
    targets
        Node numbers of shape ``(n, k)``, such as :func:`contexts` returns.

    Returns
    -------
    Tensor
        Of the same shape, with -1 where the target is -1 or cannot be reached.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.graphbert import hop_distances
    >>> path = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
    >>> hop_distances(path, torch.tensor([[1, 2], [1, -1], [0, 1]]))
    tensor([[ 1,  2],
            [ 0, -1],
            [ 2,  1]])
    """
    if targets.dim() != 2 or targets.dtype not in (torch.int32, torch.int64):
        raise ValueError(
            f"targets must be integers of shape (nodes, k), got {targets.dtype} of shape "
            f"{tuple(targets.shape)}"
        )
    n = len(targets)
    a = host_edges(as_graph(graph, n), "counting hops")
    wanted = np.ascontiguousarray(targets.numpy(force=True), dtype=np.int64)
    if (outside := wanted[(wanted < -1) | (wanted >= n)]).size:
        raise ValueError(f"targets names node {outside[0]}, outside 0 to {n - 1}; pad with -1")
    out = np.full(wanted.shape, -1, dtype=np.int64)
    offsets, columns = a.indptr.astype(np.int64), a.indices.astype(np.int32)
    from_every_node(bidirectional_search, n, offsets, columns, wanted, out)
    return torch.from_numpy(out).to(targets.device)
