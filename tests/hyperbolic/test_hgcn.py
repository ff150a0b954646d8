import math

import geoopt
import networkx as nx
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from gdlbook import Graph, SparseMatrix, datasets
from gdlbook.hyperbolic import HGCN, HGCNConv, SaturationWarning, distance
from gdlbook.hyperbolic.space import Space
from gdlbook.links import fit_link_predictor, link_metrics, split_edges
from gdlbook.nodes import accuracy, fit_classifier
from gdlbook.training import seeded
from tests.helpers import from_networkx, graphs, karate, no_stray_tensors, scramble_test_labels

pytestmark = pytest.mark.filterwarnings("error::gdlbook.hyperbolic.SaturationWarning")
quick = settings(max_examples=15, derandomize=True, deadline=None)
AGGREGATIONS = ["origin", "midpoint", "local"]


def stirred(module):
    """Give biases, curvatures and attention values that matter."""
    with seeded(1):
        for parameter in module.double().parameters():
            nn.init.normal_(parameter, std=0.3)
    return module


def oracle(c):
    return geoopt.PoincareBall(torch.tensor(c, dtype=torch.float64))


@pytest.mark.parametrize("attention", [False, True])
@pytest.mark.parametrize("aggregation", AGGREGATIONS)
def test_a_layer_matches_geoopt(aggregation, attention):
    layer = stirred(HGCNConv(3, 2, aggregation=aggregation, attention=attention))
    graph, x = Graph.from_data(karate()), torch.randn(34, 3).double()
    ball = oracle(layer.space.c)
    h = ball.mobius_add(
        ball.mobius_matvec(layer.weight.T, ball.expmap0(x)), ball.expmap0(layer.bias)
    )
    w = graph.adjacency.to_dense() + torch.eye(34)
    w = w * (-layer.beta * ball.dist(h[:, None], h)).exp() if attention else w
    w = w / w.sum(1, keepdim=True)
    expected = {
        "origin": ball.expmap0(w @ ball.logmap0(h)),
        "midpoint": torch.stack([ball.weighted_midpoint(h, row) for row in w]),
        "local": ball.expmap(h, (w[..., None] * ball.logmap(h[:, None], h)).sum(1)),
    }
    torch.testing.assert_close(ball.expmap0(layer(x, graph)), expected[aggregation])


def test_the_model_matches_the_papers_chain_of_balls():
    model, graph = stirred(HGCN(3, dim=2)), Graph.from_data(karate())
    x, a = torch.randn(34, 3).double(), graph.normalized("row", self_loops=True).to_dense()
    balls = [oracle(part.space.c) for part in (model.first, model.second, model)]
    h = balls[0].expmap0(x)
    for k, (layer, activation) in enumerate(
        [(model.first, torch.relu), (model.second, torch.clone)]
    ):
        ball = balls[k]
        h = ball.mobius_add(ball.mobius_matvec(layer.weight.T, h), ball.expmap0(layer.bias))
        h = balls[k + 1].expmap0(activation(ball.logmap0(ball.expmap0(a @ ball.logmap0(h)))))
    pairs = torch.randint(34, (2, 50))
    torch.testing.assert_close(model.decode(model(x, graph), pairs), 2 - balls[2].dist2(*h[pairs]))


@quick
@given(graphs(), st.sampled_from(AGGREGATIONS))
def test_the_flat_twin_is_the_limit(graph, aggregation):
    options = {"aggregation": aggregation, "attention": True}
    flat, curved = stirred(HGCN(3, c=None, **options)), HGCN(3, c=1e-12, **options).double()
    curved.load_state_dict(flat.state_dict(), strict=False)
    with seeded(0):
        x = torch.randn(graph.num_nodes, 3).double()
    ours, theirs = (m.decode(m(x, graph), graph.edge_index) for m in (curved, flat))
    torch.testing.assert_close(ours, theirs)


@quick
@given(graphs(), st.sampled_from(AGGREGATIONS), st.sampled_from([1e-8, 0.5, 100.0]))
def test_relabelling_permutes_the_output_and_gradients_are_finite(graph, aggregation, c):
    with seeded(0):
        model = HGCN(3, c=c, aggregation=aggregation, attention=True).double()
        x, order = 0.1 * torch.randn(graph.num_nodes, 3).double(), torch.randperm(graph.num_nodes)
    x[0] = 0
    moved = Graph(order.argsort()[graph.edge_index], graph.edge_weight, num_nodes=len(x))
    z = model(x, graph)
    torch.testing.assert_close(model(x[order], moved), z[order])
    model.decode(z, torch.stack([order, order.sort().values])).sum().backward()
    assert all(p.grad.isfinite().all() for p in model.parameters())
    assert model.space.c == c


@quick
@given(st.floats(0.01, 100), st.integers(1, 5))
def test_listed_distances_are_the_balls(c, dim):
    with seeded(dim):
        x, pairs = Space(c).points(2 * torch.randn(6, dim) / c**0.5), torch.randint(6, (2, 20))
    torch.testing.assert_close(Space(c).between(x, x, pairs), distance(*x[pairs], c=c))


def test_curvature_reaches_a_layer_only_through_its_bias():
    layer, x, arcs = stirred(HGCNConv(3, 2)), torch.randn(34, 3).double(), karate().edge_index
    (change,) = layer.space.parameters()
    assert torch.autograd.grad(layer(x, arcs).sum(), change)[0].abs() > 1e-3
    nn.init.zeros_(layer.bias)
    assert torch.autograd.grad(layer(x, arcs).sum(), change)[0].abs() < 1e-10


def test_sparse_features_unit_weights_and_batching_change_nothing():
    model, arcs = stirred(HGCN(5, attention=True)).float(), karate().edge_index
    x = torch.randn(34, 5).relu()
    expected = model(x, arcs)
    for sparse in x.to_sparse(), SparseMatrix.from_tensor(x):
        torch.testing.assert_close(model(sparse, Graph(arcs, torch.ones(156))), expected)
    both = model(torch.cat([x, -x]), torch.cat([arcs, arcs + 34], 1))
    torch.testing.assert_close(both[:34], expected)


def test_float32_vectors_keep_their_length_and_saturation_is_announced():
    layer, alone = HGCNConv(1, 1), from_networkx(nx.empty_graph(3))
    nn.init.ones_(layer.weight)
    x = torch.tensor([[4.0], [7.0], [500.0]])
    torch.testing.assert_close(layer(x, alone), x)
    nn.init.constant_(layer.bias, 5)
    torch.testing.assert_close(layer(x, alone), x + 5)
    with pytest.warns(SaturationWarning):
        HGCN(1).points(x)


@pytest.mark.parametrize("length", [0.1, 8.9, 9.1, 12.0, 100.0])
def test_a_shift_matches_the_lorentz_boost_at_any_length(length):
    v, b = torch.tensor([[length, 0.0], [0.3, -0.4]], dtype=torch.float64)
    v.requires_grad_()
    # On the hyperboloid, boost the lift of exp(b), which lies 1 from the origin, along v.
    r, u = 2 * v.norm(), v / v.norm()
    lifted = 2 * b * math.sinh(1)
    moved = lifted + ((r.cosh() - 1) * (lifted @ u) + r.sinh() * math.cosh(1)) * u
    results = Space().shift(v, b), moved / moved.norm() * moved.norm().asinh() / 2
    torch.testing.assert_close(*results, atol=1e-6, rtol=0)
    gradients = (torch.autograd.grad(result.sum(), v)[0] for result in results)
    torch.testing.assert_close(*gradients, atol=1e-6, rtol=0)


@pytest.mark.parametrize("seed", range(10))
def test_default_training_gives_no_nan_and_no_saturation(seed):
    data = datasets.load("epidemic", num_nodes=150, seed=seed)
    with seeded(seed):
        model = HGCN(16)
        history = fit_link_predictor(
            model, data.x, split_edges(data, seed=seed), epochs=100
        ).history
    assert history.losses[-1] < history.losses[0] / 2
    assert all(p.isfinite().all() for p in model.parameters())
    assert model.space.c != 1


def test_links_are_learned_and_a_fixed_curvature_stays(device):
    data = datasets.load("epidemic", num_nodes=400).to(device)
    model, split = HGCN(16, c=0.5, learn_c=False).to(device), split_edges(data)
    optimizer = model.optimizer(lr=0.02, weight_decay=1e-3)
    fit = fit_link_predictor(model, data.x, split, optimizer=optimizer, folds=5, epochs=100)
    assert link_metrics(fit.score, split, "test")["AUC"] > 80
    assert model.space.c == model.first.space.c == 0.5


def test_classification_learns_and_ignores_test_labels():
    data, logits = datasets.load("epidemic", num_nodes=300), []
    for version in data, scramble_test_labels(data):
        with seeded(0):
            logits.append(fit_classifier(HGCN(16, 2, dropout=0.1), version, epochs=40).prediction)
    assert accuracy(logits[0], data, "test_mask") > 75
    assert torch.equal(*logits)


def test_a_reset_restores_the_curvatures_and_the_names_of_saved_weights_stay():
    model = stirred(HGCN(3, 2, c=0.5, attention=True))
    model.reset_parameters()
    assert [part.space.c for part in (model, model.first, model.second)] == [0.5] * 3
    assert model.first.beta == 0
    names = {"weight", "bias", "beta", "space.curvature.log_change", "space.curvature.initial"}
    assert model.first.state_dict().keys() == names


def test_bad_input_is_named():
    arcs = torch.tensor([[0], [1]])
    for options in {"c": 0}, {"aggregation": "sum"}, {"temperature": 0}:
        with pytest.raises(ValueError, match=f"{next(iter(options))} must"):
            HGCN(2, **options)
    with pytest.raises(ValueError, match="shape"):
        HGCN(2)(torch.ones(2, 3), arcs)
    with pytest.raises(ValueError, match="batch"):
        HGCN(2)(torch.ones(2, 4, 2), arcs)
    with pytest.raises(ValueError, match="nan"):
        HGCN(2)(torch.full((2, 2), torch.nan), arcs)


@pytest.mark.parametrize("c", [1.0, None])
@pytest.mark.parametrize("aggregation", AGGREGATIONS)
def test_dtype_and_device_are_kept(aggregation, c, device):
    model = HGCN(3, c=c, aggregation=aggregation, attention=True, dropout=0.5).to(device)
    x, arcs = torch.randn(34, 3, device=device), karate().edge_index.to(device)
    with no_stray_tensors():
        logits = model.decode(model(x, arcs), arcs)
    assert (logits.dtype, logits.device) == (x.dtype, x.device)
