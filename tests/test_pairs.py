"""In a graph of users and items, every negative joins a user to an item."""

import networkx as nx
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gdlbook import Graph, generative, links, read_graph
from gdlbook.links import NonEdges, sides
from tests.helpers import from_networkx


def purchases(users, items, count, seed, shuffle):
    """A bipartite graph, and which of its nodes are items."""
    generator = torch.Generator().manual_seed(seed)
    chosen = torch.randperm(users * items, generator=generator)[:count]
    number = torch.arange(users + items)
    number = torch.randperm(users + items, generator=generator) if shuffle else number
    edges = number[torch.stack([chosen // items, users + chosen % items])]
    return Graph.from_edges(edges, num_nodes=users + items), number.argsort() >= users


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 36), st.integers(0, 99))
def test_the_non_edges_are_exactly_the_missing_pairs_across(users, items, count, seed):
    graph, side = purchases(users, items, count, seed, shuffle=True)
    non_edges = NonEdges(graph, side)
    missing = ((side[:, None] != side) & (graph.adjacency.to_dense() == 0)).triu().nonzero()
    assert sorted(non_edges[torch.arange(non_edges.count)].T.tolist()) == missing.tolist()


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("split_by", [links.split_edges, generative.split_nodes])
def test_negatives_cross_the_sides_in_testing_and_in_training(split_by, shuffle, monkeypatch):
    graph, side = purchases(100, 20, 900, 0, shuffle)
    split, drawn, sample = split_by(graph), [], NonEdges.sample
    monkeypatch.setattr(NonEdges, "sample", lambda *a: drawn.append(sample(*a)) or drawn[-1])
    x = torch.randn(120, 3)
    generative.fit_vgae(generative.VGAE(3), x, split, epochs=1)
    links.fit_link_predictor(generative.VGAE(3), x, split, epochs=1)
    i, j = torch.cat([split.val_negative, split.test_negative, *drawn], 1)
    assert len(drawn) == 2
    assert (side[i] != side[j]).all()


def test_a_tree_has_two_sides_only_on_request():
    tree = from_networkx(nx.balanced_tree(2, 4))
    assert sides(tree) is None
    assert sides(tree, bipartite=True)[:7].tolist() == [0, 1, 1, 0, 0, 0, 0]
    assert links.split_edges(purchases(10, 10, 40, 0, False)[0], bipartite=False).side is None
    with pytest.raises(ValueError, match="not bipartite"):
        sides(from_networkx(nx.cycle_graph(5)), bipartite=True)


def test_the_reader_tells_the_sides_of_a_graph_that_is_too_sparse_to_show_them():
    users, items = torch.randint(1000, (2, 600)).tolist()
    table = pd.DataFrame({"from": map("u{}".format, users), "to": map("i{}".format, items)})
    data = read_graph(table, verbose=False)
    for i, j in links.split_edges(data).test_negative.T.tolist():
        assert data.node_names[i][0] != data.node_names[j][0]
