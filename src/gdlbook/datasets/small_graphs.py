"""Families of small connected graphs, for models that generate whole graphs."""

import networkx as nx
import numpy as np
from torch_geometric.data import Data


def two_communities(count: int, *, seed: int = 0) -> list[nx.Graph]:
    """Draw graphs of two equal groups of 6 to 10 nodes, with one edge between the groups.

    A pair inside a group is joined with probability 0.7. Disconnected draws are discarded.

    Parameters
    ----------
    count
        How many graphs to return.

    Examples
    --------
    >>> import networkx as nx
    >>> from gdlbook.datasets.small_graphs import two_communities
    >>> [nx.is_connected(graph) for graph in two_communities(2)]
    [True, True]
    """
    rng, graphs = np.random.default_rng(seed), list[nx.Graph]()
    while len(graphs) < count:
        size, own_seed = rng.integers([6, 0], [11, 2**31]).tolist()
        blocks = nx.planted_partition_graph(2, size, 0.7, 0, seed=own_seed)
        graph = nx.empty_graph(2 * size)
        graph.add_edges_from([*blocks.edges, (0, size)])
        if nx.is_connected(graph):
            graphs.append(graph)
    return graphs


def ego_networks(
    data: Data, *, min_nodes: int = 8, max_nodes: int = 20, seed: int = 0
) -> list[nx.Graph]:
    """Return, shuffled, each distinct two-hop neighbourhood whose size lies in the range.

    Neighbourhoods of nearby nodes overlap, so they are not independent samples.

    Parameters
    ----------
    data
        An undirected graph. Only its ``edge_index`` is read.
    min_nodes
        The fewest nodes in a neighbourhood that is kept.
    max_nodes
        The most nodes in one.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.datasets.small_graphs import ego_networks
    >>> path = Data(edge_index=torch.tensor([[0, 1, 2, 3], [1, 2, 3, 4]]), num_nodes=5)
    >>> [len(graph) for graph in ego_networks(path, min_nodes=5)]
    [5]
    """
    whole = nx.Graph(data.edge_index.T.tolist())
    small = [node for node in whole if all(len(whole[other]) <= max_nodes for other in whole[node])]
    balls = (nx.single_source_shortest_path_length(whole, node, 2) for node in small)
    kept = sorted({tuple(sorted(ball)) for ball in balls if min_nodes <= len(ball) <= max_nodes})
    order = np.random.default_rng(seed).permutation(len(kept))
    return [nx.Graph(whole.subgraph(kept[index])) for index in order]
