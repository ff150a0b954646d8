import networkx as nx
import pytest
import torch
import torch_geometric.nn as pyg
from hypothesis import given, settings
from torch.testing import assert_close
from torch_geometric.explain.algorithm.utils import set_masks

from gdlbook.datasets import block_model
from gdlbook.message_passing import MixHop, MixHopConv, fit_mixhop
from gdlbook.spectral import GCNConv
from gdlbook.training import seeded
from tests.helpers import arcs, graphs

CLUB = arcs(nx.karate_club_graph())


@settings(max_examples=20, deadline=None, derandomize=True)
@given(graphs())
def test_the_dense_formula(graph):
    a = graph.adjacency.to_dense() + torch.eye(graph.num_nodes)
    a_hat = a / torch.outer(a.sum(1), a.sum(1)).sqrt()
    layer, x = MixHopConv(3, (2, 0, 1, 3)).double(), torch.randn(graph.num_nodes, 3).double()
    weights = layer.weight.split(layer.widths, 1)
    expected = [a_hat.matrix_power(k) @ x @ w for k, w in enumerate(weights)]
    assert_close(layer(x, graph), torch.cat(expected, 1))


def test_it_agrees_with_pyg_with_and_without_an_edge_mask(device):
    ours, theirs = MixHopConv(5, (3, 3, 3)).to(device), pyg.MixHopConv(5, 3, bias=False).to(device)
    theirs.load_state_dict({f"lins.{k}.weight": w.T for k, w in enumerate(ours.weight.chunk(3, 1))})
    x, club = torch.randn(34, 5, device=device), CLUB.to(device)
    assert_close(ours(x, club), theirs(x, club))
    plain, mask = ours(x, club), torch.randn(club.shape[1], device=device)
    for layer in ours, theirs:
        set_masks(layer, mask, club)
    assert_close(ours(x, club), theirs(x, club))
    assert not torch.allclose(ours(x, club), plain)


def test_power_one_is_gcn_and_power_zero_is_a_dense_layer():
    x, dense, first, gcn = (
        torch.randn(34, 5),
        MixHopConv(5, [3]),
        MixHopConv(5, [0, 3]),
        GCNConv(5, 3),
    )
    gcn.weight = first.weight
    assert_close(first(x, CLUB), gcn(x, CLUB))
    assert_close(dense(x, CLUB), x @ dense.weight)


def test_the_output_is_a_softmax_mixture_of_blocks():
    model, seen = MixHop(5, 3, output_blocks=(0, 1, 1)).eval(), []
    model.mixture.data = torch.tensor([1.0, 3.0]).log()
    model.second.register_forward_hook(lambda layer, inputs, output: seen.append(output))
    assert_close(model(torch.randn(34, 5), CLUB), 0.25 * seen[0][:, :3] + 0.75 * seen[0][:, 3:])


@pytest.mark.parametrize(("columns", "ignored"), [(100, True), (5, False)])
def test_the_length_of_an_input_row_is_ignored_only_if_it_is_wide(columns, ignored):
    model, x = MixHop(columns, 3).eval(), torch.randn(34, columns)
    scaled = model(x * (0.1 + torch.rand(34, 1)), CLUB)
    assert torch.allclose(scaled, model(x, CLUB), atol=1e-5) == ignored


def test_a_directed_graph_is_refused():
    with pytest.raises(ValueError, match="to_undirected"):
        MixHopConv(1, (1, 1))(torch.ones(3, 1), torch.tensor([[0, 1, 2], [1, 2, 0]]))


@pytest.mark.parametrize("widths", [(), (0, 0), (3, -1)])
def test_bad_widths_are_refused(widths):
    with pytest.raises(ValueError, match="widths"):
        MixHopConv(1, widths)


def test_weight_decay_is_added_to_the_gradient_of_the_layers_alone():
    data, weights = block_model(40), []
    for weight_decay in 0, 0.2:
        with seeded(0):
            model = MixHop(16, 4)
            start = model.first.weight.detach().clone()
            fit_mixhop(model, data, lr=0.5, weight_decay=weight_decay, epochs=1)
        weights.append((model.first.weight, model.shift))
    assert_close(weights[0][0] - weights[1][0], 0.5 * 0.2 * start)
    assert_close(weights[0][1], weights[1][1])
