import math
import re
import weakref

import networkx as nx
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from torch.testing import assert_close

from gdlbook import Graph
from gdlbook.graph import as_graph
from tests.helpers import arcs, graphs, no_stray_tensors


@given(graphs())
def test_operators_equal_their_dense_formulas(graph):
    a, eye = graph.adjacency.to_dense(), torch.eye(graph.num_nodes).double()
    inverse = (1 / a.sum(1)).nan_to_num(posinf=0).diag()
    s, root = inverse.sqrt() @ a @ inverse.sqrt(), (a.sum(1) + 1).sqrt()
    assert_close(graph.normalized().to_dense(), s)
    assert_close(graph.normalized("row").to_dense(), inverse @ a)
    assert_close(graph.normalized("column").to_dense(), a @ inverse)
    assert_close(graph.normalized(self_loops=True).to_dense(), (a + eye) / root / root[:, None])
    assert_close(graph.normalized(self_loops=True) @ root, root)
    assert_close(graph.laplacian().to_dense(), eye - s)
    assert_close(graph.laplacian("combinatorial").to_dense(), a.sum(1).diag() - a)
    assert_close(graph.laplacian("random_walk").to_dense(), eye - inverse @ a)


def test_operators_stay_on_the_device_and_are_cached(device):
    edge_index = arcs(nx.path_graph(3)).to(device)
    with no_stray_tensors():
        graph = Graph(edge_index).to_undirected()
        operators = graph.laplacian(), graph.normalized(self_loops=True), graph.normalized("column")
    assert all(operator.device == edge_index.device for operator in operators)
    assert graph.laplacian() is operators[0]


def test_arcs_run_from_source_to_target_and_repeats_add():
    graph = Graph(torch.tensor([[0, 0, 1], [1, 1, 2]]), torch.tensor([1.0, 2, 5]))
    assert (graph @ torch.tensor([1.0, 10, 100])).tolist() == [0, 3, 50]
    assert graph.normalized("column").to_dense().sum(0).tolist() == [1, 1, 0]


def test_to_undirected_does_not_double_two_way_edges():
    graph = Graph(torch.tensor([[0, 1, 1], [1, 0, 2]]), torch.tensor([1.0, 2, 5])).to_undirected()
    assert graph.adjacency.to_dense().tolist() == [[0, 2, 0], [2, 0, 5], [0, 5, 0]]


@pytest.mark.parametrize("weight", [-2.0, math.nan, math.inf])
def test_a_bad_weight_names_its_edge(weight):
    with pytest.raises(ValueError, match=r"edge 1 \(1 -> 2\) has weight"):
        Graph(torch.tensor([[0, 1], [1, 2]]), torch.tensor([1.0, weight]))


@pytest.mark.parametrize("node", [3, -1])
def test_a_bad_index_names_its_edge(node):
    with pytest.raises(ValueError, match=rf"edge 1 \(1 -> {node}\)"):
        Graph(torch.tensor([[0, 1], [1, node]]), num_nodes=3)


def test_malformed_edge_lists_are_refused():
    with pytest.raises(ValueError, match="transpose"):
        Graph(torch.zeros(3, 2, dtype=torch.long))
    with pytest.raises(TypeError, match="integers"):
        Graph(torch.zeros(2, 3))


@pytest.mark.parametrize("operator", [Graph.normalized, Graph.laplacian])
def test_symmetric_operators_refuse_one_way_edges(operator):
    with pytest.raises(ValueError, match=r"edge 0 -> 1 has no reverse.*to_undirected"):
        operator(Graph(torch.tensor([[0, 1, 2], [1, 2, 0]])))
    with pytest.raises(ValueError, match="edge 1 -> 0"):
        operator(Graph(torch.tensor([[0, 1], [1, 0]]), torch.tensor([1.0, 2])))


def test_gradients_reach_edge_weights_beside_an_isolated_node():
    edge_index, x = arcs(nx.path_graph(3)), torch.randn(4, 2).double()

    def smoothed(weight):
        return Graph(edge_index, weight[[0, 0, 1, 1]], num_nodes=4).normalized() @ x

    assert torch.autograd.gradcheck(smoothed, torch.tensor([1.0, 2]).double().requires_grad_())


def test_a_bare_edge_index_is_converted_once_but_edits_are_seen():
    edge_index = torch.tensor([[0], [1]])
    first = as_graph(edge_index, 3)
    assert as_graph(edge_index, 3) is first
    edge_index.numpy()[1, 0] = 2
    assert as_graph(edge_index, 3).edge_index.tolist() == [[0], [2]]
    assert first.edge_index.tolist() == [[0], [1]]


@given(graphs(min_nodes=2), st.integers(0, 10_000), st.sampled_from([0.0, 0.5, 2.0, 1.001]))
def test_one_changed_arc_is_noticed_in_any_order(graph, seed, factor):
    assume(len(graph.edge_weight))
    order = torch.randperm(len(graph.edge_weight), generator=torch.Generator().manual_seed(seed))
    arcs, weight = graph.edge_index[:, order], graph.edge_weight[order]
    shuffled = Graph(arcs, weight, num_nodes=graph.num_nodes)
    assert shuffled.is_undirected
    assert torch.equal(shuffled.adjacency.to_dense(), graph.adjacency.to_dense())
    assert not Graph(arcs[:, 1:]).is_undirected
    weight[0] *= factor
    assert not Graph(arcs, weight).is_undirected


def test_balanced_directed_graphs_do_not_pass_for_undirected():
    # In a directed ring every node sends and receives once, so plain sums cannot tell.
    for n in 3, 4, 2**16, 2**16 + 1:
        ring = torch.stack([torch.arange(n), torch.arange(n).roll(1)])
        both = torch.cat([ring, ring.flip(0)], dim=1)
        assert not Graph(ring).is_undirected
        assert Graph(both).is_undirected
        assert not Graph(both, torch.tensor([1.0, 2.0]).repeat_interleave(n)).is_undirected


def test_each_direction_of_a_mirrored_edge_gets_its_own_gradient():
    weight = torch.ones(2, requires_grad=True)
    (Graph(torch.tensor([[0, 1], [1, 0]]), weight) @ torch.tensor([3.0, 5.0])).sum().backward()
    assert weight.grad.tolist() == [3, 5]


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 2, st.integers(0, 2)), min_size=1, max_size=12))
def test_the_arc_that_is_blamed_is_heavier_than_its_reverse(arcs):
    table = torch.tensor(arcs).T
    graph = Graph(table[:2], table[2], num_nodes=4)
    a = graph.adjacency.to_dense()
    assert graph.is_undirected == torch.equal(a, a.T)
    if not graph.is_undirected:
        with pytest.raises(ValueError, match="no reverse") as error:
            graph.normalized()
        source, target = map(int, re.search(r"(\d) -> (\d)", str(error.value)).groups())
        assert a[target, source] > a[source, target]


def test_operators_follow_weights_that_are_changed_in_place():
    graph, ones = Graph.from_edges(torch.tensor([[0], [1]])), torch.ones(2)
    assert (graph @ ones).sum() == graph.laplacian("combinatorial").to_dense().trace() == 2
    graph.edge_weight.mul_(2)
    assert (graph @ ones).sum() == graph.laplacian("combinatorial").to_dense().trace() == 4


def test_a_graph_is_freed_with_its_edge_index():
    arcs = torch.tensor([[0, 1], [1, 0]])
    graph = as_graph(arcs)
    operator = weakref.ref(graph.normalized(self_loops=True).T)
    del graph, arcs
    assert operator() is None
