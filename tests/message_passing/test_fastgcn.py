import networkx as nx
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.nn import GCNConv

from gdlbook import Graph, datasets
from gdlbook.message_passing import (
    FastGCN,
    LayerSampler,
    receptive_field,
    train_fastgcn,
)
from gdlbook.message_passing.sampling.minibatch import exact_block
from gdlbook.nodes import accuracy
from gdlbook.training import seeded
from tests.helpers import from_networkx, graphs, no_stray_tensors, scramble_test_labels

PROPOSALS = [(scope, power) for scope in ("graph", "batch") for power in (0, 1, 2)]


def operator(network):
    return from_networkx(network).normalized(self_loops=True)


def estimate(sampler, h, nodes):
    block = sampler.block(nodes)
    return block.matrix @ h[block.inputs]


def proposal(dense, nodes, scope, power):
    lengths = (dense if scope == "graph" else dense[nodes]).norm(dim=0)
    q = lengths**power * (lengths > 0)
    return q / q.sum()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(graphs(), st.lists(st.integers(0, 99), min_size=1, max_size=6))
def test_an_exact_block_gives_the_rows_of_the_product(graph, picks):
    nodes, h = torch.tensor(picks) % graph.num_nodes, torch.randn(graph.num_nodes, 2)
    block = exact_block(graph.adjacency, nodes)
    torch.testing.assert_close(block.matrix @ h[block.inputs], (graph @ h)[nodes])
    assert torch.equal(block.inputs[block.own], nodes)


def test_receptive_fields_are_balls():
    club = nx.karate_club_graph()
    for hops, field in enumerate(receptive_field(from_networkx(club), torch.tensor([16]), hops=4)):
        assert field.tolist() == sorted(nx.single_source_shortest_path_length(club, 16, hops))


@pytest.mark.parametrize(("scope", "power"), PROPOSALS)
def test_single_draws_weighted_by_q_give_the_exact_mean_and_variance(scope, power, monkeypatch):
    a_hat, nodes = operator(nx.lollipop_graph(4, 4)), torch.tensor([3, 4, 4])
    h, dense = torch.randn(8, 2).double(), a_hat.to_dense()
    sampler, q = LayerSampler(a_hat, samples=1, scope=scope, power=power), torch.zeros(7).double()
    # The batch listens to nodes 0 to 5. The seventh outcome is a draw that misses it.
    q[:6] = proposal(dense, nodes, scope, power)[:6]
    q[6] = 1 - q.sum()
    # Force a draw just inside each end of every outcome's stretch of the unit interval.
    draws = iter(torch.cat([q.cumsum(0) - q + 1e-9, q.cumsum(0) - 1e-9]).split(1))
    monkeypatch.setattr(torch, "rand", lambda *_, **__: next(draws))
    estimates, again = torch.stack([estimate(sampler, h, nodes) for _ in range(14)]).split(7)
    assert torch.equal(estimates[:6], again[:6])
    exact = dense[nodes] @ h
    torch.testing.assert_close(torch.einsum("u,uvd->vd", q, estimates), exact)
    errors = (estimates - exact).square().sum((1, 2))
    torch.testing.assert_close(q @ errors, sampler.variance(h, nodes))


@pytest.mark.parametrize(("scope", "power"), PROPOSALS)
def test_many_draws_converge_at_the_predicted_rate(scope, power):
    a_hat, nodes, h = operator(nx.karate_club_graph()), torch.arange(8), torch.randn(34, 3)
    sampler = LayerSampler(a_hat, samples=20_000, scope=scope, power=power)
    errors = [(estimate(sampler, h, nodes) - (a_hat @ h)[nodes]).square().sum() for _ in range(30)]
    assert 0.6 < sum(errors) / 30 / sampler.variance(h, nodes) < 1.6
    assert max(errors) < 0.05


def test_with_equal_rows_the_squared_proposal_ties_with_uniform_and_the_unsquared_wins():
    a_hat, h = operator(nx.star_graph(9)), torch.ones(10, 1).double()
    uniform, plain, squared = (
        LayerSampler(a_hat, power=power).variance(h, torch.tensor([0, 1])) for power in (0, 1, 2)
    )
    torch.testing.assert_close(uniform, squared)
    assert plain < 0.9 * uniform


def test_only_the_whole_graph_proposal_gets_noisier_on_a_larger_graph():
    def noise(n, scope):
        sampler = LayerSampler(operator(nx.cycle_graph(n)), scope=scope)
        return float(sampler.variance(torch.ones(n, 1), torch.arange(0, 9, 3)))

    assert noise(1000, "graph") > 10 * noise(100, "graph")
    assert noise(1000, "batch") == pytest.approx(noise(100, "batch"), abs=1e-6)


def test_without_sampling_the_model_is_pygs_gcn():
    graph, x, model = from_networkx(nx.karate_club_graph()), torch.randn(34, 5), FastGCN(5, 3)
    a_hat, nodes = graph.normalized(self_loops=True), torch.tensor([9, 2, 30])
    first, second = GCNConv(5, 16, bias=False), GCNConv(16, 3, bias=False)
    first.lin.weight, second.lin.weight = (linear.weight for linear in model.linears)
    expected = second(first(x, graph.edge_index).relu(), graph.edge_index)[nodes]
    batch = LayerSampler(a_hat, samples=None).batch(a_hat @ x, nodes)
    torch.testing.assert_close(model(batch), expected)
    assert batch.rows == 3 + len(receptive_field(graph, nodes, hops=1)[1])


def test_draws_that_all_miss_give_zero_rows_and_a_finite_gradient():
    a_hat = Graph(torch.zeros(2, 0).long(), num_nodes=10_000).normalized(self_loops=True)
    sampler, model = LayerSampler(a_hat, samples=1, scope="graph"), FastGCN(2, 2, layers=3)
    logits = model(sampler.batch(torch.ones(10_000, 2), torch.tensor([0]), hops=2))
    logits.sum().backward()
    assert logits.tolist() == [[0, 0]]
    assert model.linears[-1].weight.grad.isfinite().all()


def test_training_uses_the_graph_and_never_the_test_labels(device):
    data = datasets.block_model(400, homophily=0.9).to(device)
    with seeded(0):
        logits = train_fastgcn(data, samples=100, batch_size=32, steps=60).prediction
    scrambled = scramble_test_labels(data)
    with seeded(0):
        again = train_fastgcn(scrambled, samples=100, batch_size=32, steps=60).prediction
    torch.testing.assert_close(logits, again)
    assert accuracy(logits, data, "test_mask") > 70  # features alone give about 55


def test_sparse_double_features_and_no_edges_work():
    data = datasets.block_model(40)
    data.x, data.edge_index = data.x.double().to_sparse(), data.edge_index[:, :0]
    logits = train_fastgcn(data, steps=2, layers=3).prediction
    assert logits.dtype == torch.float64
    assert logits.isfinite().all()


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_the_fitted_model_is_the_exact_gcn_on_a_new_graph(layers):
    data, other = datasets.block_model(60), datasets.block_model(30, seed=1)
    model, weight = train_fastgcn(data, steps=2, layers=layers).model, 1.0 + other.edge_index.sum(0)
    a_hat = Graph(other.edge_index, weight, num_nodes=30).normalized(self_loops=True)
    h = (other.x - data.x.mean(0)) / data.x.std(0, correction=0)
    for depth, linear in enumerate(model.network.fastgcn.linears):
        h = linear(a_hat @ (h.relu() if depth else h))
    torch.testing.assert_close(model(other.x, other.edge_index, weight), h)


def test_a_node_that_nobody_listens_to_is_never_drawn():
    chain = Graph(torch.tensor([[0], [1]])).adjacency
    sampler = LayerSampler(chain, samples=50, power=0)
    assert estimate(sampler, torch.tensor([2.0, 5]), torch.tensor([0, 1])).tolist() == [0, 2]
    assert estimate(sampler, torch.tensor([2.0, 5]), torch.tensor([0])).tolist() == [0]


def test_gradients_reach_the_edge_weights():
    weight = torch.ones(2, requires_grad=True)
    pair = Graph(torch.tensor([[0, 1], [1, 0]]), weight).adjacency
    estimate(LayerSampler(pair, samples=3), torch.tensor([2.0, 5]), torch.tensor([0])).backward()
    assert weight.grad.tolist() == [0, 5]


def test_no_tensor_strays_from_the_device(device):
    graph = from_networkx(nx.path_graph(5)).to(device)
    x, nodes, model = torch.ones(5, 2, device=device), torch.arange(2).to(device), FastGCN(2, 2)
    model.to(device)
    with no_stray_tensors():
        sampler = LayerSampler(graph.normalized(self_loops=True), scope="graph")
        results = [model(sampler.batch(x, nodes)), sampler.variance(x, nodes)]
        results += receptive_field(graph, nodes, hops=1)
    assert {result.device.type for result in results} == {device.type}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"samples": 0}, "samples must be at least 1"),
        ({}, {"scope": "layer"}, "scope must be"),
        ({}, {"power": -1}, "power must lie"),
        ({}, {"layers": 0}, "layers must be at least 1"),
        ({"x": torch.full((40, 2), torch.nan)}, {}, "node 0 are not finite"),
        ({"y": torch.rand(40)}, {}, "regression"),
        ({"train_mask": torch.ones(40).long()}, {}, "train_mask must be a Boolean"),
        ({"edge_index": torch.tensor([[0, 1, 2], [1, 2, 0]])}, {}, "no reverse"),
    ],
)
def test_bad_input_is_named(change, options, message):
    with pytest.raises(ValueError, match=message):
        train_fastgcn(datasets.block_model(40).update(change), **options)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [([-1], "node -1 lies"), ([3], "node 3 lies"), ([True], "mask"), ([], "non-empty")],
)
def test_bad_batches_are_named(nodes, message):
    with pytest.raises(ValueError, match=message):
        LayerSampler(operator(nx.path_graph(3))).block(torch.tensor(nodes))
