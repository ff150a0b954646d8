"""What GAT and MixHop must both do."""

import networkx as nx
import pytest
import torch
from hypothesis import given, settings
from torch.testing import assert_close

from gdlbook import Graph
from gdlbook.datasets import block_model
from gdlbook.message_passing import GAT, MixHop, fit_gat, fit_mixhop
from gdlbook.nodes import accuracy
from gdlbook.training import seeded
from tests.helpers import arcs, graphs, no_stray_tensors, scramble_test_labels

CLUB = arcs(nx.karate_club_graph())
each_network = pytest.mark.parametrize("network", [GAT, MixHop])
each_recipe = pytest.mark.parametrize(("network", "train"), [(GAT, fit_gat), (MixHop, fit_mixhop)])


@each_network
@settings(max_examples=15, deadline=None, derandomize=True)
@given(graphs())
def test_renumbering_the_nodes_renumbers_the_output(network, graph):
    n, model = graph.num_nodes, network(3, 2).eval()
    x, order = torch.randn(n, 3), torch.randperm(n)
    renumbered = Graph(order.argsort()[graph.edge_index], graph.edge_weight, num_nodes=n)
    assert_close(model(x[order], renumbered), model(x, graph)[order])


@each_network
def test_unit_weights_batching_and_sparse_features_change_nothing(network):
    model, x = network(3, 2).eval(), torch.randn(34, 3).relu()
    alone = model(x, CLUB)
    assert_close(model(x, Graph(CLUB, torch.ones(CLUB.shape[1]))), alone)
    assert_close(model(x.to_sparse(), CLUB), alone)
    batch = torch.cat([x, torch.randn(3, 3)]), torch.cat([CLUB, arcs(nx.path_graph(3)) + 34], 1)
    assert_close(model(*batch)[:34], alone)


@pytest.mark.parametrize(("network", "reach"), [(GAT, 2), (MixHop, 4)])
def test_only_nodes_within_reach_have_influence(network, reach):
    x = torch.randn(7, 3, requires_grad=True)
    network(3, 2).eval()(x, arcs(nx.path_graph(7)))[0].sum().backward()
    assert x.grad.any(1).tolist() == [hop <= reach for hop in range(7)]


@each_network
def test_no_edges_and_zero_features_give_finite_gradients(network):
    model, x = network(3, 2), torch.eye(4, 3, requires_grad=True)
    model(x, torch.zeros(2, 0).long()).square().sum().backward()
    assert all(p.grad.isfinite().all() for p in [x, *model.parameters()])


@each_recipe
def test_training_learns_and_never_reads_test_labels(network, train, device):
    data = block_model(120, homophily=0.9, signal=3).to(device)
    unlabelled = data.clone()
    unlabelled.y[data.test_mask] = -1
    outputs, before = [], data.x.clone()
    for version in data, scramble_test_labels(data), unlabelled:
        with seeded(0):
            outputs.append(
                train(network(16, 4, dropout=0.2).to(device), version, epochs=30).prediction
            )
    assert accuracy(outputs[0], data, "test_mask") > 85
    assert_close(outputs[1], outputs[0])
    assert_close(outputs[2], outputs[0])
    assert torch.equal(data.x, before)


@each_recipe
@pytest.mark.parametrize("sparse", [False, True])
def test_training_keeps_dtype_and_device(network, train, sparse, device):
    data, model = block_model(40).to(device), network(16, 4).to(device, torch.float64)
    data.x = data.x.double().to_sparse() if sparse else data.x.double()
    with no_stray_tensors():
        logits = train(model, data, epochs=2).prediction
    assert (logits.dtype, logits.device.type) == (torch.float64, device.type)


@each_recipe
@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("train_mask", torch.ones(40).long(), "train_mask must be a Boolean"),
        ("val_mask", torch.zeros(40).bool(), "val_mask selects no node"),
        ("y", torch.zeros(40), "regression"),
        ("x", None, "data.x is missing"),
    ],
)
def test_bad_data_is_named(network, train, key, value, message):
    data = block_model(40)
    data.num_nodes = 40
    setattr(data, key, value)
    with pytest.raises(ValueError, match=message):
        train(network(16, 4), data)


@each_recipe
def test_a_class_seen_only_in_validation_is_allowed(network, train):
    data = block_model(60)
    data.y[data.val_mask.nonzero()[0]] = 4
    assert train(network(16, 4), data, epochs=2).prediction.isfinite().all()
