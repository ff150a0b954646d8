"""Learn a weighted graph from distances: the non-parametric posterior's mode."""

import warnings

import torch
from torch import Tensor
from torch.nn import functional as F

from gdlbook._checks import check_arcs, check_counts, check_size
from gdlbook.generative.uncertain_graphs._nearest import nearest_pairs
from gdlbook.graph import Graph, GraphLike, as_graph

MAX_NODES = 50_000


def edge_weights(
    pairs: Tensor, distance: Tensor, num_nodes: int, *, tolerance: float = 1e-3, steps: int = 5000
) -> Tensor:
    r"""Minimise :math:`\sum_{ij} A_{ij} Z_{ij} - \sum_i \log d_i + \|A\|_F^2` over :math:`A \ge 0`.

    :math:`A` is symmetric with degrees :math:`d`, and is zero outside ``pairs``. The result holds
    their weights, in shape ``(count,)``. Other coefficients on the last two terms only rescale
    :math:`Z` and :math:`A`.

    The solution is :math:`A_{ij} = \max(0, u_i + u_j - 2 Z_{ij}) / 4` with :math:`u_i d_i = 1`.
    We climb the dual in :math:`u` until that holds to within ``tolerance``. A step takes time
    linear in the number of pairs.

    Parameters
    ----------
    pairs
        The candidate edges, each listed once, of shape ``(2, count)``.
    distance
        Each pair's :math:`Z_{ij}`, finite and non-negative, of shape ``(count,)``.
    num_nodes
        The number of nodes, each of which must be in some pair.
    tolerance
        The search ends when every :math:`u_i d_i` is within this of 1.
    steps
        The most steps to take. If they run out, the last weights are returned with a warning.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.generative import edge_weights
    >>> edge_weights(torch.tensor([[0], [1]]), torch.tensor([1.]), 2).round(decimals=2)
    tensor([0.5000])
    """
    if distance.shape != pairs.shape[1:] or not (distance.isfinite() & (distance >= 0)).all():
        raise ValueError("distance must hold a finite, non-negative number for each pair")
    check_counts(1, steps=steps)
    check_arcs(pairs, num_nodes)
    (i, j), ends, z = pairs.long(), pairs.long().flatten(), distance.detach().double()
    candidates = torch.bincount(ends, minlength=num_nodes)
    if not candidates.all():
        raise ValueError(f"node {int(candidates.argmin())} is in no pair, so it can get no edge")
    nearest = z.new_zeros(num_nodes).scatter_reduce(
        0, ends, z.repeat(2), "amin", include_self=False
    )
    u = ahead = nearest + 1
    age, slope = torch.zeros_like(u[0]), candidates / 2
    for _ in range(steps):
        weight = (ahead[i] + ahead[j] - 2 * z).relu() / 4
        degree = torch.zeros_like(u).index_add(0, i, weight).index_add(0, j, weight)
        if (ahead * degree - 1).abs().max() < tolerance:
            break
        # Solve 1/u = degree + slope (u - ahead): no degree can rise faster than that slope.
        b = slope * ahead - degree
        new = (b + (b.square() + 4 * slope).sqrt()) / (2 * slope)
        # Nesterov's momentum, restarted when it points downhill.
        age = (age + 1) * ((slope * (new - ahead)) @ (new - u) > 0)
        u, ahead = new, new + age / (age + 3) * (new - u)
    else:
        warnings.warn(f"no convergence in {steps} steps; scale the distances down", stacklevel=2)
    return weight.to(distance.dtype)


def neighbourhood_labels(graph: Graph, labels: Tensor) -> Tensor:
    """The share of each label among a node and its neighbours, as ``(n, C)`` rows.

    One minus the product of two rows is the share of pairs, one from each neighbourhood, whose
    labels differ.
    """
    return graph.normalized("row", self_loops=True) @ F.one_hot(labels).float()


def learn_graph(embedding: Tensor, labels: Tensor, graph: GraphLike, *, degree: int = 10) -> Graph:
    r"""Build a new graph from node embeddings and predicted labels (Pal et al., 2019).

    The distance is :math:`Z_1 + (\max Z_1 / \max Z_2) Z_2`, where :math:`Z_1` holds the squared
    distances between rows of ``embedding`` and :math:`Z_2` the disagreement between the labels of
    two neighbourhoods in ``graph``. :func:`edge_weights` then chooses among each node's
    ``2 * degree`` nearest, with :math:`Z` scaled so that a typical node keeps roughly ``degree``.
    The weights are scaled to average 1, like the self-loops that a GCN adds.

    The search takes quadratic time but linear memory. The limit is 50,000 nodes.

    Parameters
    ----------
    embedding
        A vector for each node, of shape ``(nodes, dimensions)``.
    labels
        Each node's known or predicted class number, of shape ``(nodes,)``.
    graph
        The observed graph: a :class:`~gdlbook.graph.Graph`, a PyG ``Data``, or an ``edge_index`` of
        shape ``(2, arcs)``.
    degree
        Roughly how many neighbours a typical node should keep, from 1 to ``nodes - 2``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.generative import learn_graph
    >>> points = torch.tensor([[0.], [.1], [5.], [5.1]])
    >>> observed = torch.tensor([[0, 3], [3, 0]])  # one wrong edge
    >>> learned = learn_graph(points, torch.tensor([0, 0, 1, 1]), observed, degree=1)
    >>> learned.adjacency.to_dense().argmax(1)  # each node's strongest tie
    tensor([1, 0, 3, 2])
    """
    n = len(embedding)
    check_size("learn_graph", n, MAX_NODES, instead="give edge_weights your own candidate pairs")
    if embedding.dim() != 2 or not embedding.isfinite().all():
        raise ValueError("embedding must be a finite matrix with a row for each node")
    if labels.shape != (n,) or labels.is_floating_point() or (labels < 0).any():
        raise ValueError(f"labels must hold a class number for each of the {n} nodes")
    if not 1 <= degree <= n - 2:
        raise ValueError(f"degree must lie between 1 and nodes - 2 = {n - 2}, got {degree}")
    shares = neighbourhood_labels(as_graph(graph, n), labels.long()).to(embedding.dtype)
    centred = embedding.detach() - embedding.detach().mean(0)  # products lose digits far from 0
    z, nearest = nearest_pairs(centred, shares, min(2 * degree, n - 1))

    # If neighbours had equal u, this scale would put a node's next candidate at weight zero.
    spread = z[:, degree] * (z[:, degree, None] - z[:, :degree]).sum(1) / 2
    scale = spread[spread > 0].median().rsqrt() if spread.any() else 1
    own = torch.arange(n, device=z.device)[:, None]
    keys, slot = (own.minimum(nearest) * n + own.maximum(nearest)).unique(return_inverse=True)
    distance = z.new_zeros(len(keys)).scatter_reduce(0, slot.flatten(), z.flatten(), "amax")
    pairs = torch.stack([keys // n, keys % n])
    weight = edge_weights(pairs, scale * distance, n)
    kept = weight > 0
    return Graph.from_edges(pairs[:, kept], weight[kept] / weight[kept].mean(), num_nodes=n)
