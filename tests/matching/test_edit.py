import networkx as nx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from gdlbook.matching import (
    assignment_cost,
    best_assignment,
    cost_matrix,
    count_features,
    edit_distance,
    edit_distance_matrix,
    hungarian_bounds,
    local_costs,
)
from gdlbook.matching.edit import exact
from tests.helpers import no_stray_tensors
from tests.matching.labelled_graphs import labelled, renumbered

SEEDS = st.integers(0, 10_000)


def networkx_distance(g1, g2, relabel=1, indel=2):
    costs = {}
    for part in "node", "edge":
        costs[f"{part}_subst_cost"] = lambda a, b: relabel * (a["label"] != b["label"])
        costs[f"{part}_del_cost"] = costs[f"{part}_ins_cost"] = lambda a: indel
    return nx.graph_edit_distance(g1, g2, **costs)


@pytest.mark.parametrize("costs", [(1, 2), (1, 1), (0.3, 0.7), (5, 1)])
@given(n1=st.integers(1, 5), n2=st.integers(1, 5), seed=SEEDS, directed=st.booleans())
def test_equals_networkx(costs, n1, n2, seed, directed):
    g1, g2 = labelled(n1, seed, directed=directed), labelled(n2, seed + 1, directed=directed)
    options = dict(zip(("relabel", "indel"), costs, strict=True))
    distance = edit_distance(g1, g2, **options)
    assert distance == pytest.approx(networkx_distance(g1, g2, *costs))
    lower, upper = hungarian_bounds(g1, g2, **options)
    assert lower - 1e-9 <= distance <= upper + 1e-9


@given(n1=st.integers(0, 6), n2=st.integers(0, 6), seed=SEEDS, directed=st.booleans())
def test_both_solvers_agree(n1, n2, seed, directed):
    g1, g2 = (labelled(n, seed + n, directed=directed, loops=True) for n in (n1, n2))
    distance = edit_distance(g1, g2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exact, "_MAX_ENUMERATED", 0)
        assert edit_distance(g1, g2) == distance


@given(sizes=st.tuples(*[st.integers(0, 10)] * 3), seed=SEEDS)
def test_is_a_metric_that_ignores_numbering(sizes, seed):
    a, b, c = (labelled(n, seed + k, loops=True) for k, n in enumerate(sizes))
    assert edit_distance(a, renumbered(a)) == 0
    distance = edit_distance(a, b)
    assert distance == edit_distance(renumbered(b), a)
    assert distance <= edit_distance(a, c) + edit_distance(c, b)
    assert edit_distance(a, nx.Graph()) == 2 * (len(a) + a.number_of_edges())
    lower, upper = hungarian_bounds(a, b)
    assert lower <= distance <= upper


def test_past_ten_nodes():
    graph = labelled(14, 0, density=0.2)
    changed = renumbered(graph)
    assert edit_distance(graph, changed) == 0
    changed.remove_edge(*next(iter(changed.edges)))
    changed.nodes["v3"]["label"] = "S"
    assert edit_distance(graph, changed) == 3


def test_by_hand():
    assert edit_distance(nx.Graph([(0, 0), (0, 1)]), nx.Graph([(0, 1)])) == 2
    assert edit_distance(nx.DiGraph([(0, 1), (1, 2)]), nx.DiGraph([(0, 1), (2, 1)])) == 4
    triangles = nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))
    assert edit_distance(nx.cycle_graph(6), triangles) == 8
    assert hungarian_bounds(nx.cycle_graph(6), triangles)[0] == 0


def test_tiny_costs_are_not_rounded_away():
    graph = labelled(8, 0, density=1)
    assert edit_distance(graph, renumbered(graph), relabel=1e-9) == 0


def test_assignment_uses_the_callers_names_and_leaves_the_graphs_alone():
    graph = labelled(7, 1, loops=True)
    before, copy = graph.copy(), renumbered(graph)
    assignment = best_assignment(graph, copy)
    assert nx.utils.graphs_equal(nx.relabel_nodes(graph, assignment), copy)
    assert nx.utils.graphs_equal(graph, before)


def test_limits():
    with pytest.raises(ValueError, match="limited to 20 nodes, got 5,000; use hungarian_bounds"):
        edit_distance(nx.path_graph(3), nx.path_graph(5000))
    with pytest.raises(ValueError, match="limited to 2,000 nodes"):
        hungarian_bounds(nx.path_graph(3), nx.path_graph(5000))
    with pytest.raises(TimeoutError, match="within 0.01 s"):
        edit_distance(labelled(16, 0), labelled(16, 1), timeout=0.01)


@pytest.mark.parametrize("function", [edit_distance, hungarian_bounds])
def test_bad_input(function):
    path = nx.path_graph(2)
    with pytest.raises(TypeError, match="NetworkX graph, got list"):
        function(path, [(0, 1)])
    for other, options, message in [
        (nx.MultiGraph(path), {}, "parallel edges"),
        (nx.DiGraph(path), {}, "directed with undirected"),
        (nx.Graph([(0, 1, {"label": [1]})]), {}, r"label at 0 - 1 is \[1\]"),
        (nx.Graph([(0, 1, {"label": float("nan")})]), {}, "is nan"),
        (path, {"indel": -1}, "indel must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            function(path, other, **options)


@pytest.mark.parametrize("assignment", [{0: 0, 1: 0}, {0: 7}, {7: 0}])
def test_bad_assignment(assignment):
    with pytest.raises(ValueError, match="distinct nodes"):
        assignment_cost(nx.path_graph(2), nx.path_graph(2), assignment)


def optimum(cost):
    return cost[linear_sum_assignment(cost)].sum().item()


@given(n1=st.integers(1, 6), n2=st.integers(1, 6))
def test_optima_of_the_cost_matrices(n1, n2):
    substitute, delete, insert = 3 * torch.rand(n1, n2), torch.rand(n1), torch.rand(n2)
    bp = cost_matrix(substitute, delete, insert)
    classic = bp.clone()
    classic[:n1, n2:] += 1e6 * (1 - torch.eye(n1))
    classic[n1:, :n2] += 1e6 * (1 - torch.eye(n2))
    assert optimum(bp) == pytest.approx(optimum(classic))
    assert optimum(cost_matrix(substitute, delete, insert, kind="no-bp")) >= optimum(bp) - 1e-6
    cheap = substitute.minimum(delete[:, None] + insert)
    assert optimum(cost_matrix(cheap, delete, insert, kind="no-bp")) == pytest.approx(optimum(bp))


@pytest.mark.parametrize("kind", ["bp", "no-bp"])
def test_padded_cost_matrices(kind, device):
    substitute, delete, insert = (torch.rand(2, *s, device=device) for s in ((4, 5), (4,), (5,)))
    sizes = torch.tensor([[4, 2], [1, 5]], device=device)
    with no_stray_tensors():
        batch = cost_matrix(substitute, delete, insert, kind=kind, sizes=tuple(sizes))
    for k, (a, b) in enumerate(sizes.T):
        alone = cost_matrix(substitute[k, :a, :b], delete[k, :a], insert[k, :b], kind=kind)
        assert torch.equal(batch[k, : len(alone), : len(alone)], alone)


def test_graph_functions_answer_on_the_cpu():
    graphs = [nx.star_graph(3), nx.path_graph(4)]
    with no_stray_tensors():
        assert edit_distance_matrix(graphs).tolist() == [[0, 4], [4, 0]]
        assert count_features(graphs)[0, 1].tolist() == [8, 6, 0, 0, 0, 0, 2]
        assert local_costs(*graphs)[1].tolist() == [5, 3, 3, 3]
        assert hungarian_bounds(*graphs)[0] == 2
