import networkx as nx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gdlbook import Graph, datasets
from gdlbook.graphbert import _push, contexts, hop_distances, hops, intimacy, wl_roles
from tests.helpers import arcs, from_networkx, graphs, no_stray_tensors

FIVE = Graph(torch.tensor([[0, 1, 1, 2], [1, 2, 3, 4]])).to_undirected()
BOTH = pytest.mark.parametrize("normalization", ["column", "symmetric"])


def network_of(graph):
    return nx.from_scipy_sparse_array(graph.adjacency.to_scipy())


def found_and_best(graph, context, rows, normalization="column"):
    """For some rows: the intimacy of the context, and of the best possible one, by the series."""
    start = torch.zeros(graph.num_nodes, len(rows)).index_put(
        (rows, torch.arange(len(rows))), torch.tensor(1.0)
    )
    total = start
    for _ in range(50):
        total = start + 0.85 * (graph.normalized(normalization).T @ total)
    exact, context = (total * (1 - start)).T, context[rows]
    found = (exact.gather(1, context.clamp(min=0)) * (context >= 0)).sum(1)
    return found, exact.topk(context.shape[1]).values.sum(1)


def test_five_nodes_by_hand():
    rows = {
        "column": [0.2595, 0.1289, 0.0857, 0.1095, 0.0729],
        "symmetric": [0.2595, 0.2232, 0.1213, 0.1095, 0.0729],
    }
    for name, row in rows.items():
        assert intimacy(FIVE, normalization=name)[0].tolist() == pytest.approx(row, abs=5e-5)
    assert contexts(FIVE, k=2)[0].tolist() == [1, 3]
    assert contexts(FIVE, k=2, normalization="symmetric")[0].tolist() == [1, 2]


@given(graphs(), st.sampled_from([0.15, 0.6]))
def test_intimacy_identities(graph, alpha):
    m, d = intimacy(graph, alpha=alpha), graph.degree
    step = (1 - alpha) * graph.normalized("column").to_dense()
    series = alpha * torch.eye(len(m), dtype=m.dtype)
    for _ in range(8):  # each round doubles the number of terms
        series, step = series + step @ series, step @ step
    torch.testing.assert_close(m, series)
    torch.testing.assert_close(m.sum(0), torch.ones_like(d).where(d > 0, alpha))
    torch.testing.assert_close(m * d, (m * d).T)
    symmetric = intimacy(graph, alpha=alpha, normalization="symmetric")
    torch.testing.assert_close(symmetric * d.sqrt()[:, None], m * d.sqrt())


def test_columns_are_personalised_pagerank():
    club = nx.karate_club_graph()
    rank = nx.pagerank(club, 0.85, {5: 1}, weight=None, tol=1e-12, max_iter=500)
    column = intimacy(from_networkx(club))[:, 5]
    assert column.tolist() == pytest.approx([rank[i] for i in range(34)], abs=1e-9)


@BOTH
@given(graph=graphs(), k=st.integers(0, 14))
def test_small_graphs_are_ranked_exactly_and_padded(graph, k, normalization):
    context = contexts(graph, k, normalization=normalization)
    exact, network = intimacy(graph, normalization=normalization), network_of(graph)
    assert context.shape == (graph.num_nodes, k)
    for i, row in enumerate(context.tolist()):
        others = list(nx.node_connected_component(network, i) - {i})
        real = min(k, len(others))
        assert row[real:] == [-1] * (k - real)
        assert len(set(row[:real]) & set(others)) == real
        best = exact[i, others].topk(real).values
        torch.testing.assert_close(exact[i, row[:real]], best, rtol=1e-4, atol=0)


@BOTH
@pytest.mark.parametrize("k", [7, 30])
@pytest.mark.parametrize(
    "make",
    [
        lambda: Graph.from_data(datasets.block_model(2000, heavy_tails=True)),
        lambda: from_networkx(nx.barabasi_albert_graph(1000, 1, seed=0)),
        lambda: from_networkx(nx.random_geometric_graph(500, 0.12, seed=0)),
        lambda: from_networkx(nx.lollipop_graph(120, 60)),
        lambda: from_networkx(nx.complete_bipartite_graph(3, 600)),
    ],
    ids=["heavy tails", "tree", "geometric", "clique with a tail", "three hubs"],
)
def test_contexts_hold_the_exact_mass_for_hubs_and_others(make, k, normalization):
    graph = make()
    context = contexts(graph, k, normalization=normalization)
    rows = torch.cat([graph.degree.topk(5).indices, torch.randperm(graph.num_nodes)[:40]])
    found, best = found_and_best(graph, context, rows, normalization)
    assert found.sum() >= 0.995 * best.sum()
    assert (found >= 0.98 * best).all()


def test_a_star_of_100_000_leaves():
    n = 100_001
    leaves = torch.arange(1, n)
    star = Graph(torch.stack([0 * leaves, leaves])).to_undirected()
    context = contexts(star, k=3)
    assert context[[0, 1, n - 1]].tolist() == [[1, 2, 3], [0, 2, 3], [0, 1, 2]]
    assert (hop_distances(star, context)[1:] == torch.tensor([1, 2, 2])).all()
    assert wl_roles(star).bincount().tolist() == [n - 1, 1]


def test_a_hub_is_credited_with_what_its_leaves_return():
    # Node 0 joins a star of 600 to a clique of 200. The star's centre has the larger degree, but
    # its leaves hand nearly everything back.
    network = nx.disjoint_union_all([nx.empty_graph(1), nx.star_graph(600), nx.complete_graph(200)])
    network.add_edges_from([(0, 1), (0, 602)])
    graph = from_networkx(network)
    assert intimacy(graph)[0].topk(2).indices.tolist() == [0, 1]
    assert contexts(graph, k=1)[0].tolist() == [1]


def test_the_searches_stay_in_bounds_when_run_as_plain_python(monkeypatch):
    # Compiled code checks no index, and NumPy does.
    network = nx.disjoint_union_all([nx.lollipop_graph(5, 4), nx.star_graph(70), nx.empty_graph(1)])
    graph = from_networkx(network)
    context = contexts(graph, k=3, tolerance=0.5)
    distances = hop_distances(graph, context)
    places = [(_push, name) for name in ("_push", "_largest_first", "_rank")]
    places.append((hops, "bidirectional_search"))
    for module, name in places:
        monkeypatch.setattr(module, name, getattr(module, name).py_func)
    assert torch.equal(contexts(graph, k=3, tolerance=0.5), context)
    assert torch.equal(hop_distances(graph, context), distances)


def test_long_contexts_on_a_path():
    path = from_networkx(nx.path_graph(200))
    context = contexts(path, k=120)
    assert context[0].tolist() == list(range(1, 121))
    assert hop_distances(path, context)[0].tolist() == list(range(1, 121))


def test_ties_go_to_the_lower_number():
    assert contexts(from_networkx(nx.cycle_graph(100)), k=4)[0].tolist() == [1, 99, 2, 98]
    assert contexts(from_networkx(nx.complete_graph(9)), k=3)[1].tolist() == [0, 2, 3]


def test_renumbering_a_graph_without_ties_renumbers_the_contexts():
    edges = torch.tensor(list(nx.gnm_random_graph(300, 900, seed=0).edges)).T
    weight, new = 0.1 + torch.rand(900), torch.randperm(300)
    before = contexts(Graph(edges, weight, num_nodes=300).to_undirected())
    after = contexts(Graph(new[edges], weight, num_nodes=300).to_undirected())
    assert torch.equal(after[new], new[before].where(before >= 0, -1))


def test_other_components_and_threads_change_nothing(monkeypatch):
    club, other = nx.karate_club_graph(), nx.gnm_random_graph(800, 2000, seed=0)
    both = from_networkx(nx.disjoint_union(club, other))
    context = contexts(both)
    hops = hop_distances(both, context)
    assert torch.equal(context[:34], contexts(from_networkx(club)))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    assert torch.equal(contexts(both), context)
    assert torch.equal(hop_distances(both, context), hops)


def test_unit_weights_loops_and_empty_edges_change_nothing():
    edges = arcs(nx.karate_club_graph())
    extra = torch.cat([edges, torch.tensor([[3, 16, 26], [3, 26, 16]])], dim=1)
    weight = torch.cat([torch.ones(edges.shape[1]), torch.tensor([5.0, 0, 0])])
    graph, everyone = Graph(extra, weight.requires_grad_()), torch.arange(34).expand(34, 34)
    assert torch.equal(contexts(graph), contexts(edges))
    assert torch.equal(wl_roles(graph), wl_roles(edges))
    assert torch.equal(hop_distances(graph, everyone), hop_distances(edges, everyone))
    torch.testing.assert_close(intimacy(graph), intimacy(edges))


@pytest.mark.parametrize("n", [0, 3])
def test_no_edges(n):
    graph = from_networkx(nx.empty_graph(n))
    padding = torch.full((n, 7), -1)
    assert torch.equal(contexts(graph), padding)
    assert torch.equal(hop_distances(graph, padding), padding)
    assert wl_roles(graph).tolist() == [0] * n
    torch.testing.assert_close(intimacy(graph), 0.15 * torch.eye(n, dtype=torch.float64))


@given(st.integers(1, 40), st.floats(0.5, 2), st.integers(0, 1000))
def test_hops_equal_networkx(n, edges_per_node, seed):
    network = nx.gnm_random_graph(n, int(n * edges_per_node), seed=seed)
    lengths = dict(nx.all_pairs_shortest_path_length(network))
    hops = hop_distances(from_networkx(network), torch.arange(n).expand(n, n))
    assert hops.tolist() == [[lengths[i].get(j, -1) for j in range(n)] for i in range(n)]


@given(graphs(), st.integers(0, 4))
def test_roles_equal_refinement_by_sorted_lists(graph, rounds):
    network, colors = network_of(graph), [0] * graph.num_nodes
    for _ in range(rounds):
        keys = [(colors[i], *sorted(colors[j] for j in network[i])) for i in network]
        colors = [keys.index(key) for key in keys]
    roles, colors = wl_roles(graph, rounds=rounds), torch.tensor(colors)
    assert torch.equal(roles[:, None] == roles, colors[:, None] == colors)
    assert (roles.bincount().diff() <= 0).all()
    new = torch.randperm(graph.num_nodes)
    renumbered = Graph(new[graph.edge_index], num_nodes=graph.num_nodes)
    assert torch.equal(wl_roles(renumbered, rounds=rounds)[new], roles)


def test_roles_are_more_than_degrees():
    cora = Graph.from_data(datasets.load("cora"))
    assert [len(wl_roles(cora, rounds=r).unique()) for r in (1, 2, 3)] == [37, 1589, 2301]
    assert not wl_roles(from_networkx(nx.petersen_graph()), rounds=5).any()


@pytest.mark.parametrize(
    "function", [intimacy, contexts, wl_roles, lambda g: hop_distances(g, torch.zeros(3, 1).long())]
)
def test_a_directed_cycle_is_refused(function):
    with pytest.raises(ValueError, match=r"\d -> \d.*to_undirected"):
        function(torch.tensor([[0, 1, 2], [1, 2, 0]]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: contexts(FIVE, k=-1), "k must"),
        (lambda: contexts(FIVE, k=2.5), "k must"),
        (lambda: contexts(FIVE, k=10**9), "lower k"),
        (lambda: contexts(FIVE, alpha=0), "alpha"),
        (lambda: contexts(FIVE, tolerance=0), "tolerance"),
        (lambda: intimacy(FIVE, normalization="row"), "normalization"),
        (lambda: intimacy(Graph(FIVE.edge_index, num_nodes=20_000)), "use contexts"),
        (lambda: wl_roles(FIVE, rounds=-1), "rounds"),
        (lambda: hop_distances(FIVE, torch.full((5, 1), 5)), "node 5"),
        (lambda: hop_distances(FIVE, torch.zeros(5, 1)), "integers"),
        (lambda: hop_distances(FIVE, torch.zeros(4, 1).long()), "5 nodes"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_results_follow_the_graph(device):
    graph = FIVE.to(device)
    with no_stray_tensors():
        context = contexts(graph)
        results = [context, intimacy(graph), wl_roles(graph), hop_distances(graph, context)]
    assert all(result.device.type == device.type for result in results)
