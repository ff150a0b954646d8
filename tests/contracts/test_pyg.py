"""Every `GraphLayer` works inside a PyG model."""

import inspect

import networkx as nx
import pytest
import torch
from torch.testing import assert_close
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.loader import DataLoader

from gdlbook import message_passing as mp
from gdlbook import spectral
from gdlbook.nn import GraphLayer
from tests.contracts.examples import example_forward
from tests.helpers import arcs
from tests.public import public_objects

LAYERS = public_objects(
    lambda v: inspect.isclass(v) and issubclass(v, GraphLayer) and v is not GraphLayer
)
every_layer = pytest.mark.parametrize("kind", LAYERS.values(), ids=LAYERS)
EDGES = arcs(nx.lollipop_graph(4, 3))


def fresh(kind):
    layer = example_forward(kind)[0].eval()
    layer.reset_parameters()
    return layer, 0.2 * torch.rand(7, layer.in_channels)


def test_the_layers_that_pyg_also_has_are_among_them():
    assert {spectral.GCNConv, spectral.ChebConv, mp.GATConv, mp.MixHopConv} <= {*LAYERS.values()}


@every_layer
def test_a_batch_from_a_loader_gives_each_graph_its_own_result(kind):
    layer, _ = fresh(kind)
    graphs = []
    for network in nx.path_graph(3), nx.empty_graph(1), nx.wheel_graph(6):
        x, edges = 0.2 * torch.rand(len(network), layer.in_channels), arcs(network)
        graphs.append(Data(x, edges, edge_weight=1.0 + edges.sum(0)))
    model = pyg.Sequential(
        "x, edge_index, edge_weight, batch",
        [(layer, "x, edge_index, edge_weight -> x"), (pyg.global_add_pool, "x, batch -> x")],
    )
    (batch,) = DataLoader(graphs, batch_size=3)
    alone = torch.stack([layer(g.x, g.edge_index, g.edge_weight).sum(0) for g in graphs])
    assert_close(model(batch.x, batch.edge_index, batch.edge_weight, batch.batch), alone)


@every_layer
def test_compiling_changes_neither_output_nor_gradient(kind):
    layer, x = fresh(kind)
    torch.compiler.reset()
    results = []
    for model in layer, torch.compile(layer, backend="aot_eager"):
        weight = (1.0 + EDGES.sum(0)).requires_grad_()
        out = model(x, EDGES, weight) + model(x, EDGES)
        results.append((out, torch.autograd.grad(out.square().sum(), [weight, layer.weight])))
    assert_close(*results)


@every_layer
def test_the_explainer_learns_a_mask_for_the_arcs_that_can_matter(kind):
    layer, x = fresh(kind)
    apart = arcs(nx.disjoint_union(nx.complete_graph(3), nx.path_graph(4)))
    config = {"mode": "regression", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(layer, GNNExplainer(5), "model", config, "attributes", "object")
    mask = explainer(x, apart, index=0).edge_mask
    assert (mask[apart[1] == 0] > 0).all()
    assert (mask[apart[1] > 2] == 0).all()


@pytest.mark.parametrize("name", ["GCN", "Chebyshev"])
def test_an_edge_mask_acts_as_it_does_in_pygs_layer(name):
    if name == "GCN":
        ours, theirs = spectral.GCNConv(3, 2), pyg.GCNConv(3, 2)
        theirs.lin.weight.data = ours.weight.data.T
    else:
        ours, theirs = spectral.ChebConv(3, 2, K=3), pyg.ChebConv(3, 2, K=3)
        for k, linear in enumerate(theirs.lins):
            linear.weight.data = ours.weight.data[:, k].T
    x, mask = torch.rand(7, 3), torch.randn(EDGES.shape[1])
    plain = ours(x, EDGES)
    for layer in ours, theirs:
        set_masks(layer, mask, EDGES)
    assert_close(ours(x, EDGES), theirs(x, EDGES))
    clear_masks(ours)
    assert_close(ours(x, EDGES), plain)
