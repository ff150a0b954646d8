import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from scipy.optimize import minimize
from torch.nn import functional as F
from torch.testing import assert_close
from torch_geometric.data import Data

from gdlbook import Graph, datasets
from gdlbook.generative import (
    BlockModel,
    base_gcn,
    bayesian_gcn,
    calibration_error,
    dropout_average,
    edge_weights,
    fit_block_model,
    learn_graph,
    nonparametric_gcn,
    rewire,
    temperature_scale,
)
from gdlbook.generative.uncertain_graphs._nearest import nearest_pairs
from gdlbook.generative.uncertain_graphs.graph_learning import neighbourhood_labels
from gdlbook.nodes import accuracy
from gdlbook.training import seeded
from tests.helpers import from_networkx, graphs, no_stray_tensors, scramble_test_labels

PAIRS = torch.triu_indices(6, 6, 1)
CLUB = from_networkx(nx.karate_club_graph())


@pytest.fixture(scope="module")
def data():
    return datasets.block_model(120, classes=3, homophily=0.9, signal=2)


def mixed():
    return BlockModel(
        (2 * torch.randn(6, 2)).softmax(1), torch.tensor([1.5, 0.4]), torch.tensor(0.1)
    )


def test_one_hot_memberships_give_a_stochastic_block_model():
    model = mixed().hardened()
    first, second = model.membership.argmax(1)[PAIRS]
    assert_close(model.rate(PAIRS), model.strength[first].where(first == second, 0.1))


def test_likelihood_is_the_sum_over_all_pairs():
    model, joined = mixed(), torch.rand(15) < 0.4
    p = 1 - (-model.rate(PAIRS)).exp()
    assert_close(model.log_likelihood(PAIRS[:, joined]), p.where(joined, 1 - p).log().sum())


def test_samples_have_the_stated_edge_probabilities():
    """Thirty copies of each node give 900 draws for each pair in every sample."""
    small = mixed()
    large = BlockModel(small.membership.repeat(30, 1), small.strength, small.background)
    a = torch.stack([large.sample().adjacency.to_dense() for _ in range(10)])
    assert a.max() == 1
    assert torch.equal(a, a.mT)
    assert not a.diagonal(dim1=1, dim2=2).any()
    shares = a.view(10, 30, 6, 30, 6).mean((0, 1, 3))[*PAIRS].float()
    assert_close(shares, 1 - (-small.rate(PAIRS)).exp(), atol=0.02, rtol=0)


def test_fit_repairs_doubtful_memberships_and_finds_the_rates():
    y = torch.arange(200) % 2
    truth = BlockModel(F.one_hot(y).float(), torch.tensor([0.2, 0.1]), torch.tensor(0.005))
    guess = F.one_hot(y).float()
    guess[:40] = 0.5
    fitted = fit_block_model(truth.sample(), guess, steps=80).model
    assert (fitted.membership.argmax(1) == y).float().mean() > 0.98
    assert_close(fitted.strength, truth.strength, rtol=0.2, atol=0)


def test_edge_weights_match_a_general_solver():
    z = 2 * torch.rand(15).double()
    incidence = (F.one_hot(PAIRS[0], 6) + F.one_hot(PAIRS[1], 6)).T.numpy()

    def objective(w):
        return 2 * z.numpy() @ w - np.log(incidence @ w).sum() + 2 * w @ w

    best = minimize(objective, np.ones(15), bounds=[(1e-12, None)] * 15, tol=1e-12).x
    ours = edge_weights(PAIRS, z, 6, tolerance=1e-8)
    assert_close(ours, torch.from_numpy(best), atol=1e-4, rtol=0)
    assert (ours == 0).any()
    with pytest.warns(UserWarning, match="no convergence"):
        edge_weights(PAIRS, z, 6, steps=1)


def test_distances_match_their_definition(monkeypatch):
    monkeypatch.setattr("gdlbook.generative.uncertain_graphs._nearest._BLOCK", 200)
    labels, embedding, club = torch.randint(3, (34,)), torch.randn(34, 2), nx.karate_club_graph()
    near = [labels[[node, *club[node]]] for node in club]
    z2 = torch.tensor([[(a[:, None] != b).float().mean() for b in near] for a in near])
    z1 = (embedding[:, None] - embedding).square().sum(2)
    z = (z1 + z1.max() / z2.max() * z2).fill_diagonal_(torch.inf)
    found, _ = nearest_pairs(embedding, neighbourhood_labels(CLUB, labels), 5)
    assert_close(found, z.sort().values[:, :5], atol=1e-4, rtol=1e-4)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(graphs(min_nodes=4))
def test_learned_graphs_isolate_no_node(graph):
    n = graph.num_nodes
    with seeded(n):
        learned = learn_graph(
            torch.randint(2, (n, 2)).float(), torch.arange(n) % 2, graph, degree=2
        )
    assert learned.is_undirected
    assert (learned.degree > 0).all()
    assert learned.edge_weight.mean() == pytest.approx(1)


def test_learned_degree_is_near_the_request_at_any_scale():
    points, labels = torch.randn(200, 8), torch.zeros(200).long()
    for scale in 1e-3, 1e3:
        learned = learn_graph(scale * points, labels, Graph(PAIRS, num_nodes=200), degree=8)
        assert 5 < len(learned.edge_weight) / 200 < 13


def test_both_models_classify_and_leave_the_base_alone(data, device):
    data = data.clone().to(device)
    with no_stray_tensors():
        base = base_gcn(data, normalize=False, epochs=30)
        before = base.prediction
        results = [
            dropout_average(base.model, data.x, data, samples=10),
            temperature_scale(before, data),
            bayesian_gcn(data, base, rounds=2, graphs=5).prediction,
            nonparametric_gcn(
                data, base, embedding=data.x, degree=8, samples=10, epochs=30
            ).prediction,
        ]
        assert 0 <= calibration_error(before, rewire(data, 0.5), "test_mask") <= 100
    assert torch.allclose(base.model(data.x, data), before, atol=1e-6)
    assert not torch.equal(results[0], before)
    for p in results:
        assert_close(p.sum(1), p.new_ones(120))
        assert accuracy(p, data, "test_mask") > 80


def test_test_labels_are_never_read(data):
    def run(data):
        with seeded(0):
            base = base_gcn(data, epochs=3)
            block = bayesian_gcn(data, base, rounds=1, graphs=2).prediction
            learned = nonparametric_gcn(data, base, embedding=data.x, samples=2, epochs=3)
        return block, learned.prediction, temperature_scale(block, data)

    assert_close(run(data), run(scramble_test_labels(data)), atol=0, rtol=0)


def test_without_dropout_the_prediction_is_the_mean_over_the_kept_draws(data):
    fit = bayesian_gcn(data, base_gcn(data, dropout=0, epochs=5), rounds=5, graphs=2)
    x, draws = fit.model.scale(data.x), [*zip(fit.model.members, fit.model.graphs, strict=True)]
    assert len(draws) == 6
    assert_close(fit.prediction, sum(member(x, graph) for member, graph in draws) / 6)
    assert not torch.equal(*(member.network.first.weight for member, _ in draws[:2]))


def test_a_class_may_appear_only_in_validation(data):
    data = data.clone()
    del data.num_classes
    data.train_mask &= data.y < 2
    fit = nonparametric_gcn(data, base_gcn(data, epochs=2), embedding=data.x, epochs=2)
    assert fit.prediction.shape == (120, 3)


@pytest.mark.parametrize(("first", "power"), [(0.501, 20), (0.1, 0.05), (0.6, 2.7095)])
def test_the_power_is_the_best_within_its_bounds(first, power):
    """Three of four labels are the first class, so the best odds are 3, and 1.5 ** 2.7095 = 3."""
    data = Data(y=torch.tensor([0, 0, 0, 1]), val_mask=torch.ones(4).bool(), num_nodes=4)
    p = torch.tensor([[first, 1 - first]] * 4)
    assert_close(temperature_scale(p, data), (power * p.log()).softmax(1), atol=1e-3, rtol=0)


def test_calibration_error_by_hand():
    p = torch.tensor([[1.0, 0], [0.92, 0.08], [0.35, 0.65], [0.35, 0.65]])
    data = Data(y=torch.tensor([0, 1, 1, 1]), test_mask=torch.ones(4).bool(), num_nodes=4)
    assert calibration_error(p, data, "test_mask") == pytest.approx((46 + 35) / 2)


def test_temperature_undoes_a_power():
    truth = (2 * torch.randn(4000, 3)).softmax(1)
    y = torch.multinomial(truth, 1).flatten()
    data = Data(y=y, val_mask=torch.ones(4000).bool(), num_nodes=4000)
    assert_close(temperature_scale((truth.log() / 3).softmax(1), data), truth, atol=0.03, rtol=0)


def test_rewire_moves_exactly_the_share(data):
    before = data.edge_index.clone()
    old, new = ({*map(tuple, d.edge_index.T.tolist())} for d in (data, rewire(data, 0.25)))
    assert len(old) == len(new)
    assert len(new - old) == 2 * round(0.25 * len(old) / 2)
    assert torch.equal(data.edge_index, before)


def test_rewire_drops_what_described_the_old_arcs(data):
    ones = torch.ones(data.num_edges, device=data.x.device)
    described = data.clone().update({"edge_weight": ones, "edge_attr": ones, "edge_type": ones})
    assert rewire(described, 0.25).edge_attrs() == ["edge_index"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: fit_block_model(CLUB, torch.randn(34, 2)), "sum to 1"),
        (lambda d: fit_block_model(PAIRS, torch.ones(6, 1)), "undirected"),
        (lambda d: BlockModel(torch.eye(2), torch.zeros(2), torch.tensor(1.0)).sample(), "weaker"),
        (lambda d: edge_weights(PAIRS, -torch.ones(15), 6), "non-negative"),
        (lambda d: edge_weights(PAIRS, torch.ones(15), 7), "node 6 is in no pair"),
        (lambda d: edge_weights(PAIRS, torch.ones(15), 5), "outside 0 to 4"),
        (lambda d: edge_weights(PAIRS, torch.ones(15), 6, steps=0), "steps must"),
        (lambda d: learn_graph(d.x, d.y, d.edge_index, degree=0), "degree must"),
        (lambda d: learn_graph(d.x, d.y - 1, d.edge_index), "class number"),
        (lambda d: learn_graph(d.x * torch.nan, d.y, d.edge_index), "finite"),
        (lambda d: nonparametric_gcn(Data(num_nodes=10**6)), "limited to 50,000"),
        (lambda d: bayesian_gcn(d, rounds=0), "rounds must"),
        (lambda d: calibration_error(d.x, d, "test_mask"), "apply softmax"),
        (lambda d: rewire(d, 2), "share must"),
    ],
)
def test_bad_input(data, call, message):
    with pytest.raises(ValueError, match=message):
        call(data)
