"""Synthetic labelled graphs with a chosen homophily."""

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.utils import remove_self_loops, to_undirected

from gdlbook.datasets.splits import random_split


def block_model(
    num_nodes: int = 1000,
    *,
    classes: int = 4,
    degree: float = 8,
    homophily: float = 0.8,
    features: int = 16,
    signal: float = 1.0,
    heavy_tails: bool = False,
    seed: int = 0,
) -> Data:
    """Draw a graph with equal classes, in time linear in its size. The split is 60/20/20.

    The result has ``x``, an undirected ``edge_index``, ``y``, ``num_classes`` and the three masks.

    Parameters
    ----------
    num_nodes
        The size of the graph.
    classes
        The number of classes, from 2 to ``num_nodes``.
    degree
        The mean degree to aim for. Repeated edges and loops are dropped, so it falls a little
        short.
    homophily
        The probability that an edge stays inside a class. Otherwise it ends in any other class
        alike.
    features
        The number of columns of ``x``, which are unit Gaussian noise around a mean for each class.
    signal
        The length of each class's mean. At 0 the features say nothing about the class.
    heavy_tails
        Whether the nodes get Pareto-distributed degrees, so that a few are hubs.

    Examples
    --------
    >>> from gdlbook.datasets import block_model
    >>> data = block_model(100, homophily=1.0)
    >>> bool((data.y[data.edge_index[0]] == data.y[data.edge_index[1]]).all())
    True
    """
    if not 0 <= homophily <= 1:
        raise ValueError(f"homophily must lie in [0, 1], got {homophily}")
    if not 2 <= classes <= num_nodes:
        raise ValueError(f"classes must lie between 2 and num_nodes={num_nodes}, got {classes}")
    rng = np.random.default_rng(seed)
    y = np.arange(num_nodes) * classes // num_nodes
    edges = round(num_nodes * degree / 2)
    first = rng.integers(classes, size=edges)
    shift = np.where(rng.random(edges) < homophily, 0, rng.integers(1, classes, size=edges))
    ends = np.stack([first, (first + shift) % classes])

    # Lay each class's nodes along one unit of a line, with widths that follow their popularity.
    width = 1 + rng.pareto(1.5, num_nodes) if heavy_tails else np.ones(num_nodes)
    line = np.cumsum(width / np.bincount(y, width)[y])
    ends = np.searchsorted(line[:-1], ends + rng.random(ends.shape))

    means = rng.standard_normal((classes, features))
    means *= signal / np.linalg.norm(means, axis=1, keepdims=True)
    x = means.astype(np.float32)[y] + rng.standard_normal((num_nodes, features), dtype=np.float32)
    # Shuffle, so that a node's number gives away neither its class nor its neighbours.
    order = rng.permutation(num_nodes)
    edge_index, _ = remove_self_loops(torch.from_numpy(order.argsort()[ends]))
    data = Data(
        x=torch.from_numpy(x[order]),
        edge_index=to_undirected(edge_index, num_nodes=num_nodes),
        y=torch.from_numpy(y[order]),
        num_classes=classes,
    )
    return random_split(data, seed=seed)
