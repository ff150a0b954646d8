import math

import networkx as nx
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close
from torch_geometric.explain.algorithm.utils import set_masks

from gdlbook import Graph, datasets
from gdlbook.spectral import (
    CayleyConv,
    FourierBasis,
    MeanPoolClassifier,
    cayley_map,
    cayley_transform,
    fit_signals,
)
from gdlbook.training import seeded
from tests.helpers import from_networkx, graphs, no_stray_tensors, scramble_test_labels

KINDS = ["normalized", "combinatorial"]
CLUB = from_networkx(nx.karate_club_graph())


def dense(graph, h, kind="normalized"):
    scaled = h * graph.laplacian(kind).to_dense()
    shift = 1j * torch.eye(graph.num_nodes, dtype=torch.float64)
    return torch.linalg.solve(scaled + shift, scaled - shift)


def test_the_map_is_an_angle():
    t = torch.linspace(0, 50, 101, dtype=torch.float64)
    assert_close(cayley_map(t), -torch.exp(2j * t.atan()))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(graphs(), st.sampled_from(KINDS), st.floats(0.01, 0.3))
def test_both_solvers_equal_a_dense_solve_and_are_unitary(graph, kind, h):
    eye = torch.eye(graph.num_nodes, dtype=torch.float64)
    for steps in None, 300:
        c = cayley_transform(graph, eye, h, steps=steps, kind=kind)
        assert_close(c, dense(graph, h, kind), atol=1e-6, rtol=0)
        assert_close(c.mH @ c, eye + 0j, atol=1e-6, rtol=0)


@pytest.mark.parametrize("h", [0.5, 1.0, 10.0])
@pytest.mark.parametrize("steps", [0, 3, 10])
def test_jacobi_contracts_at_the_stated_rate(h, steps):
    error = cayley_transform(CLUB, torch.eye(34).double(), h, steps=steps) - dense(CLUB, h)
    worst = torch.linalg.matrix_norm(error, 2).item()
    assert worst == pytest.approx((h / math.hypot(h, 1)) ** (steps + 1))


@pytest.mark.parametrize("channels", [(2, 5), (5, 2)])
@pytest.mark.parametrize("steps", [None, 80])
def test_layer_and_gradients_equal_a_dense_solve(channels, steps):
    layer = CayleyConv(*channels, order=3, zoom=1.3, steps=steps).double()
    x, w = torch.randn(34, 4, channels[0]).double(), layer.weight
    c, expected = dense(CLUB, layer.zoom), x @ w[:, 0] + layer.bias
    for j in 1, 2, 3:
        projected = (x + 0j) @ torch.complex(w[:, 2 * j - 1], w[:, 2 * j])
        expected = expected + 2 * torch.tensordot(c.matrix_power(j), projected, 1).real
    ours = layer(x, CLUB)
    assert_close(ours, expected)
    grads = [torch.autograd.grad(y.sin().sum(), [w, layer.log_zoom]) for y in (ours, expected)]
    assert_close(*grads, atol=1e-4, rtol=1e-5)


def test_layer_has_the_stated_response():
    layer, x = CayleyConv(1, 1, zoom=4.0, steps=None).double(), torch.randn(34, 1).double()
    c0, a, b = layer.weight.flatten()

    def response(lam):
        return c0 + 2 * (torch.complex(a, b) * cayley_map(layer.zoom * lam)).real

    assert_close(layer(x, CLUB), FourierBasis(CLUB).filter(x, response))


def test_jacobi_layer_is_local():
    y = CayleyConv(1, 1, order=2, steps=2)(torch.eye(10)[:, :1], from_networkx(nx.path_graph(10)))
    assert y[6] != 0
    assert not y[7:].any()


def test_relabelling_batching_and_sparse_features_change_nothing():
    layer, x, order = CayleyConv(3, 4), torch.randn(34, 3), torch.randperm(34)
    y = layer(x, CLUB)
    assert_close(layer(x[order], order.argsort()[CLUB.edge_index]), y[order])
    assert_close(layer(x.to_sparse(), CLUB), y)
    both = torch.cat([CLUB.edge_index, torch.tensor([[34, 35], [35, 34]])], dim=1)
    assert_close(layer(torch.cat([x, x[:3]]), both)[:34], y)


@pytest.mark.parametrize("steps", [None, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_device_and_dtype_are_kept(device, steps, kind):
    graph, x = CLUB.to(device), torch.randn(1, 34, device=device)
    model = MeanPoolClassifier(
        graph, CayleyConv(1, 4, steps=steps, kind=kind), channels=4, classes=3
    )
    with no_stray_tensors():
        y = model(x)  # in training mode, on a batch of one
    assert (y.device.type, y.dtype) == (device.type, torch.float32)
    assert y.isfinite().all()


@pytest.mark.parametrize("option", [{"zoom": 0}, {"steps": -1}, {"order": 0}, {"kind": "row"}])
def test_bad_options_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        CayleyConv(1, 1, **option)


@pytest.mark.parametrize("steps", [None, 2])
def test_a_directed_graph_is_refused(steps):
    with pytest.raises(ValueError, match="to_undirected"):
        cayley_transform(torch.tensor([[0, 1, 2], [1, 2, 0]]), torch.ones(3), 1.0, steps=steps)


def test_torch_func_differentiates_the_input_while_the_weights_are_being_learned():
    layer, x = CayleyConv(2, 2), torch.randn(34, 2, requires_grad=True)
    found = torch.func.grad(lambda x: layer(x, CLUB).sum())(x)
    assert_close(found, torch.autograd.grad(layer(x, CLUB).sum(), x)[0])


def test_reset_parameters_restores_the_first_zoom():
    layer = CayleyConv(1, 1, zoom=3.0)
    layer.log_zoom.data += 1
    layer.reset_parameters()
    assert layer.zoom.item() == pytest.approx(3)


def test_only_jacobi_steps_can_mask_edges():
    jacobi, exact = (CayleyConv(1, 1, steps=steps) for steps in (3, None))
    x, edges = torch.randn(34, 1), CLUB.edge_index
    expected = jacobi(x, edges[:, :0])
    for layer in jacobi, exact:
        set_masks(layer, torch.zeros(edges.shape[1]), edges, apply_sigmoid=False)
    assert_close(jacobi(x, edges), expected)
    with pytest.raises(ValueError, match="give a steps count"):
        exact(x, edges)


def test_a_large_exact_solve_is_refused():
    graph = Graph(torch.tensor([[0, 1], [1, 0]]), num_nodes=20_000)
    with pytest.raises(ValueError, match="limited to 10,000 nodes.*Jacobi"):
        cayley_transform(graph, torch.ones(20_000), 1.0, steps=None)


def test_self_loops_are_ignored():
    looped = Graph(torch.cat([CLUB.edge_index, torch.tensor([[3], [3]])], dim=1))
    found = cayley_transform(looped, torch.eye(34).double(), 0.05, steps=80, kind="combinatorial")
    assert_close(found, dense(CLUB, 0.05, "combinatorial"))


def test_communities_leave_a_gap_and_test_labels_are_not_read():
    data = datasets.load("communities")
    graph = Graph(data.edge_index, num_nodes=360)
    lam = FourierBasis(graph).frequencies
    assert lam[15] > 3 * lam[14]

    def train(data):
        with seeded(0):
            model = MeanPoolClassifier(graph, CayleyConv(1, 2, steps=1), channels=2, classes=15)
            return fit_signals(model, data, epochs=2, batch_size=500).prediction

    assert_close(train(data), train(scramble_test_labels(data)))
