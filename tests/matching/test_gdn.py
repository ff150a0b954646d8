import networkx as nx
import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from gdlbook import datasets, matching
from gdlbook.matching import GraphDistanceNetwork
from gdlbook.matching.edit.training import sample_triplets
from tests.helpers import no_stray_tensors
from tests.matching.labelled_graphs import labelled, renumbered

NORMS = pytest.mark.parametrize("norm", ["l1", "l2", "mlp"])
MATRICES = pytest.mark.parametrize("matrix", ["bp", "no-bp"])


def plain_embeddings(model, graph):
    """The encoder's formula, one arc at a time."""
    encoder, codes = model.encoder, model.vocabulary
    u = F.leaky_relu(encoder.embedding[[codes.nodes[v] - 2 for _, v in graph.nodes(data="label")]])
    states = [u]
    for layer in [None, *encoder.layers]:
        u = u if layer is None else F.leaky_relu(layer(states[-1]))
        h = u.clone()
        for i, j, label in graph.edges(data="label"):
            h[i] += u[j] @ encoder.edge[codes.edges[label] - 2, 0]
            h[j] += u[i] @ encoder.edge[codes.edges[label] - 2, -1]
        states.append(h)
    return torch.cat(states, 1)


@NORMS
@MATRICES
@pytest.mark.parametrize("directed", [False, True])
def test_equals_the_formula(norm, matrix, directed):
    graphs = [labelled(n, n, directed=directed) for n in (6, 4)]
    model = GraphDistanceNetwork(graphs, norm=norm, matrix=matrix, steps=None, hidden=4).double()
    model.alpha.data.normal_()

    def nu(v):
        if norm == "mlp":
            hidden = (model.norm.project(v).abs() + model.norm.bias).relu()
            return F.softplus(model.norm.output(hidden))[..., 0]
        return v.norm(dim=-1) if norm == "l2" else v.abs().sum(-1) / 4

    x, y = (plain_embeddings(model, graph) for graph in graphs)
    costs = nu(x[:, None] - y), nu(model.alpha * x), nu(model.alpha * y)
    expected = matching.sinkhorn_value(matching.cost_matrix(*costs, kind=matrix), model.reg)
    assert_close(model.distance_matrix(graphs)[0, 1], expected, atol=1e-4, rtol=0)


@NORMS
@MATRICES
def test_ignores_node_order_and_batch(norm, matrix, device):
    graphs = [labelled(n, k) for k, n in enumerate((5, 5, 3, 40, 0))]
    model = GraphDistanceNetwork(graphs, norm=norm, matrix=matrix, hidden=8).to(device)
    with no_stray_tensors():
        together, alone = model.distance_matrix(graphs), model.distance_matrix(graphs[:3])
    assert together.isfinite().all()
    assert_close(together[:3, :3], alone, atol=1e-4, rtol=0)
    assert_close(model.distance_matrix(list(map(renumbered, graphs[:3]))), alone, atol=1e-4, rtol=0)


@NORMS
def test_symmetric_at_convergence_with_finite_gradients(norm):
    graphs = [labelled(5, 0), labelled(5, 1), labelled(3, 2)]
    model = GraphDistanceNetwork(graphs, norm=norm, steps=None)
    packed, pairs = model.pack(graphs), torch.tensor([[0, 0, 1], [1, 2, 1]])
    distances = model(packed, pairs)
    assert_close(distances, model(packed, pairs.flip(0)), atol=1e-4, rtol=0)
    distances.sum().backward()
    assert all(p.grad.isfinite().all() and p.grad.any() for p in model.parameters())


def test_many_pairs_of_mixed_sizes_equal_one_pair_at_a_time():
    graphs = [labelled(n, k) for k, n in enumerate((70, 3, 9, 3, 25))]  # in groups of six pairs
    model, pairs = GraphDistanceNetwork(graphs, hidden=4).double(), torch.randint(5, (2, 20))
    packed = model.pack(graphs)
    assert_close(model(graphs, pairs), torch.cat([model(packed, p) for p in pairs.split(1, 1)]))


def test_unknown_labels_and_no_edges():
    model = GraphDistanceNetwork([nx.empty_graph(3)])
    assert model.distance_matrix([nx.empty_graph(3), nx.empty_graph(2)]).isfinite().all()
    with pytest.warns(UserWarning, match="1 of the graphs, the first at position 1"):
        assert model.distance_matrix([nx.empty_graph(3), labelled(4, 0)]).isfinite().all()


def test_learns_edit_distances(device):
    data = datasets.load("molecule-distances")
    graphs, distances = data["train"]
    train, val = (graphs[:60], distances[:60, :60]), (graphs[60:80], distances[60:80, 60:80])
    model = GraphDistanceNetwork(graphs).to(device)
    with no_stray_tensors():
        fit = matching.fit_distances(model, train, val, epochs=4)
        error = matching.pair_rmse(model.distance_matrix(val[0]), val[1])
    assert error == pytest.approx(fit.history.best_score)
    assert error < 0.5 * val[1][tuple(matching.all_pairs(20))].std()


@pytest.mark.parametrize("loss", ["pair", "triplet"])
def test_learns_which_differences_matter(loss, device):
    # The group is the colour of a path, and its length is a distraction.
    graphs = [nx.path_graph(n) for _ in range(2) for n in range(2, 10)]
    groups = torch.arange(16) // 8
    for graph, group in zip(graphs, groups.tolist(), strict=True):
        graph.nodes[0]["label"] = group
    model = GraphDistanceNetwork(graphs, norm="l2", hidden=8).to(device)
    before = matching.similarity_scores(model.distance_matrix(graphs), groups)["pair AUC"]
    with no_stray_tensors():
        train, val = (graphs, groups), ([graph.copy() for graph in graphs], groups)
        matching.fit_similarity(model, train, val, loss=loss, epochs=40, lr=0.08)
        after = matching.similarity_scores(model.distance_matrix(graphs), groups)["pair AUC"]
    assert before < 80
    assert after > 95


def test_triplets_cover_exactly_the_valid_choices():
    groups = [3, 1, 3, 9, 1, 3]
    drawn = set(map(tuple, sample_triplets(torch.tensor(groups), repeats=200).T.tolist()))
    assert drawn == {
        (a, p, n)
        for a, p, n in torch.cartesian_prod(*[torch.arange(6)] * 3).tolist()
        if a != p and groups[a] == groups[p] != groups[n]
    }


def test_ties_score_half():
    scores = matching.similarity_scores(torch.ones(4, 4), torch.tensor([0, 0, 1, 1]))
    assert scores == {"pair AUC": 50, "triplet accuracy": 50}


def test_triplet_accuracy_counts_every_triplet():
    distances, groups = torch.randint(4, (9, 9)).float(), torch.arange(9) % 4
    wins = [
        ((distances[a, groups != groups[a]] - distances[a, p]).sign() + 1).mean() / 2
        for a, p in torch.cartesian_prod(*[torch.arange(9)] * 2)
        if a != p and groups[a] == groups[p]
    ]
    accuracy = matching.similarity_scores(distances, groups)["triplet accuracy"]
    assert accuracy == pytest.approx(100 * float(torch.stack(wins).mean()))


def test_all_pairs_of_too_many_graphs_are_refused():
    many = [nx.path_graph(2)] * 2001
    learned = GraphDistanceNetwork(many[:1]).distance_matrix
    for compare in learned, matching.edit_distance_matrix, matching.count_features:
        with pytest.raises(ValueError, match="limited to 2,000 graphs"):
            compare(many)


def test_bad_input():
    graphs = [nx.path_graph(2), nx.path_graph(3)]
    model, good = GraphDistanceNetwork(graphs), (graphs, torch.ones(2, 2))
    for call, message in [
        (lambda: GraphDistanceNetwork(graphs, norm="l3"), "norm must be"),
        (lambda: GraphDistanceNetwork(graphs, matrix="full"), "matrix must be"),
        (lambda: GraphDistanceNetwork([]), "at least one node"),
        (lambda: model.pack([nx.path_graph(201)]), "limited to 200 nodes"),
        (lambda: model.pack([nx.DiGraph([(0, 1)])]), "directed with undirected"),
        (lambda: model(model.pack(graphs), torch.tensor([0, 1])), "pairs must have shape"),
        (lambda: matching.fit_distances(model, (graphs, torch.ones(3, 3)), good), "train needs"),
        (lambda: matching.fit_distances(model, good, (graphs, good[1] / 0)), "val distances"),
        (lambda: matching.fit_distances(model, good, good), "graph 0 of val is also in train"),
        (lambda: matching.fit_similarity(model, good, good), "train has 2 graphs"),
        (lambda: sample_triplets(torch.tensor([0, 0])), "two groups"),
        (lambda: sample_triplets(torch.tensor([0, 1])), "two groups"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
