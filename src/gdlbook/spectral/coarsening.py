"""Graclus coarsening, and pooling over its clusters."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from gdlbook._checks import check_counts
from gdlbook.graph import Graph, GraphLike, as_graph, inverse_power


def match_pairs(graph: GraphLike, order: Tensor) -> Tensor:
    """Visit nodes in ``order``, pairing each with its best free neighbour; return cluster numbers.

    The best neighbour maximises ``A[i, j] * (1 / d[i] + 1 / d[j])``. A node with no free neighbour
    is a cluster by itself. The result has shape ``(nodes,)``.

    Parameters
    ----------
    graph
        An undirected :class:`~gdlbook.graph.Graph`, PyG ``Data`` or ``edge_index``.
    order
        The number of every node, in the order of the visits, of shape ``(nodes,)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import Graph
    >>> from gdlbook.spectral import match_pairs
    >>> path = Graph(torch.tensor([[0, 1], [1, 2]])).to_undirected()
    >>> match_pairs(path, torch.tensor([2, 1, 0]))
    tensor([1, 0, 0])
    """
    graph = as_graph(graph)
    graph.require_undirected("coarsening")
    rows, columns, weight = graph.adjacency.entries()
    inverse = inverse_power(graph.degree, 1)
    score = weight * (inverse.index_select(0, rows) + inverse.index_select(0, columns))
    # A memory view gives Python single numbers quickly, without a list of them all.
    offsets, neighbours, scores = (
        part.numpy(force=True).data for part in graph.adjacency.with_values(score).csr()
    )
    cluster, count = [-1] * graph.num_nodes, 0
    for i in order.tolist():
        if cluster[i] < 0:
            cluster[i], partner, best = count, i, 0.0
            for e in range(offsets[i], offsets[i + 1]):
                if scores[e] > best and cluster[neighbours[e]] < 0:
                    partner, best = neighbours[e], scores[e]
            cluster[partner] = count
            count += 1
    if -1 in cluster:
        raise ValueError(f"order must list every node, but it lacks node {cluster.index(-1)}")
    return torch.tensor(cluster, dtype=torch.long, device=graph.device)


def coarsen(graph: GraphLike, *, levels: int = 1, seed: int = 0) -> tuple[Graph, Tensor]:
    r"""Halve the graph ``levels`` times, roughly; return it and each node's cluster.

    The coarse graph adds up the weights between clusters, and keeps those inside a cluster as a
    self-loop. The first level visits nodes in random order, later ones by increasing degree. Each
    takes :math:`O(m \log m)` time, and pairs on the host, since a choice depends on earlier ones.

    Parameters
    ----------
    graph
        An undirected :class:`~gdlbook.graph.Graph`, PyG ``Data`` or ``edge_index``.
    levels
        The rounds of :func:`match_pairs`, at least 1. A cluster has at most ``2**levels`` nodes.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import Graph
    >>> from gdlbook.spectral import coarsen
    >>> path = Graph(torch.tensor([[0, 1, 2], [1, 2, 3]])).to_undirected()
    >>> coarsen(path)[0].adjacency.to_dense().tolist()
    [[2.0, 1.0], [1.0, 2.0]]
    """
    check_counts(1, levels=levels)
    graph = as_graph(graph)
    cluster = torch.arange(graph.num_nodes, device=graph.device)
    order = torch.from_numpy(np.random.default_rng(seed).permutation(graph.num_nodes))
    for _ in range(levels):
        pairs = match_pairs(graph, order)
        graph = Graph(pairs[graph.edge_index], graph.edge_weight, num_nodes=int(pairs.max()) + 1)
        cluster, order = pairs[cluster], graph.degree.argsort(stable=True)
    return graph, cluster


def cluster_members(cluster: Tensor) -> Tensor:
    """List each cluster's nodes in a row. Short rows repeat a member, which no maximum notices.

    The result has shape ``(clusters, size)``, where ``size`` is that of the largest cluster.

    Parameters
    ----------
    cluster
        Each node's cluster, numbered from 0 without gaps, of shape ``(nodes,)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spectral import cluster_members
    >>> cluster_members(torch.tensor([1, 0, 1]))
    tensor([[1, 1],
            [0, 2]])
    """
    sizes = cluster.bincount()
    slots = torch.arange(int(sizes.max()), device=cluster.device).minimum(sizes[:, None] - 1)
    return cluster.argsort(stable=True)[(sizes.cumsum(0) - sizes)[:, None] + slots]


def max_pool(x: Tensor, members: Tensor) -> Tensor:
    """Take the maximum of ``x`` over each cluster. The result has shape ``(clusters, ...)``.

    Parameters
    ----------
    x
        Node features, of shape ``(nodes, ...)``.
    members
        Each cluster's nodes, of shape ``(clusters, size)``, from :func:`cluster_members`.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spectral import cluster_members, max_pool
    >>> max_pool(torch.tensor([3., -1., 5.]), cluster_members(torch.tensor([1, 0, 1])))
    tensor([-1.,  5.])
    """
    # Laid out as an image with a row per cluster, this is ordinary pooling, whose gradient is
    # much quicker than that of amax.
    image = x.index_select(0, members.flatten()).reshape(1, *members.shape, -1).permute(0, 3, 1, 2)
    pooled = F.max_pool2d(image, (1, members.shape[1]))
    return pooled.permute(0, 2, 3, 1).reshape(len(members), *x.shape[1:])
