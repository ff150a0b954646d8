"""Synthetic graphs of mean degree 14. The draws are random, so for splits and non-edges we check
the counts, and that no non-edge is an edge. Our times include indexing the edges, which a training
run does only once."""

from functools import partial

import torch
from torch_geometric.transforms import RandomLinkSplit
from torch_geometric.utils import negative_sampling

from benchmarks.workloads import synthetic
from gdlbook import Graph, default_device
from gdlbook.links import NonEdges, split_edges
from gdlbook.ranking import leave_one_out, popularity, rank_held_out

problem = partial(synthetic, degree=14)


def no_edges_among(pairs, data):
    n, (i, j) = data.num_nodes, data.edge_index
    assert not torch.isin(pairs[0] * n + pairs[1], i * n + j).any()
    return "no edge drawn"


def race_split(table, case, data):
    peer = RandomLinkSplit(0.05, 0.1, is_undirected=True, add_negative_train_samples=False)

    ours = split_edges(data)
    assert abs(2 * ours.test.shape[1] - len(peer(data)[2].edge_label)) <= 2
    check = no_edges_among(ours.test_negative, data)
    peers = {"PyG": lambda: peer(data)}
    table.add("Edge split", case, lambda: split_edges(data), peers, check=check)


def race_non_edges(table, case, data):
    graph, count = Graph.from_data(data), data.num_edges // 2
    peers = {"PyG": lambda: negative_sampling(data.edge_index, data.num_nodes, count)}
    check = no_edges_among(NonEdges(graph).sample(count), data)
    table.add("Non-edges", case, lambda: NonEdges(graph).sample(count), peers, check=check)


def ranking(users, items=2_000):
    pairs = torch.stack([torch.arange(users).repeat(10), torch.randint(items, (10 * users,))])
    split = leave_one_out(pairs.to(default_device()), shape=(users, items))
    return lambda: rank_held_out(popularity(split.train), split, "test")


def splitting(nodes):
    data = problem(nodes)
    return lambda: split_edges(data)


def run(table):
    for case, nodes, hubs in ("3,000 nodes", 3_000, False), ("100,000 with hubs", 100_000, True):
        race_split(table, case, problem(nodes, hubs=hubs))
    for case, nodes, hubs in ("3,000 nodes", 3_000, False), ("100,000 with hubs", 100_000, True):
        race_non_edges(table, case, problem(nodes, hubs=hubs))
    table.growth("Edge split", splitting, 20_000, unit="nodes", complexity=r"m \log m", time=12)
    table.growth(
        "Ranking all items",
        ranking,
        3_000,
        unit="users",
        complexity=r"\text{users} \times \text{items}",
        memory=1,
    )
