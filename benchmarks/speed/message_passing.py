"""Forward and backward pass of a first layer on the whole graph, in float32, with shared weights
and no dropout, since PyG's `GATConv` drops other things. GAT has 8 heads of 8 units, and MixHop 20
units for each of the powers 0, 1 and 2. Both sides have their graph ready. PyG's `GATConv` gets the
quicker of dense and CSR features, and self-loops added beforehand. Its `MixHopConv` takes only
dense features, and gets a CSR adjacency that is already normalised. The synthetic graphs have a
mean degree of 8 and dense features. The receptive subgraph is the two-hop one of 100 nodes, as a
graph ready to multiply."""

import warnings
from functools import partial
from unittest import mock

import torch
import torch_geometric.nn as pyg
from torch_geometric.utils import add_self_loops, k_hop_subgraph, to_torch_csr_tensor

from benchmarks.speed.core import pyg_operator
from benchmarks.speed_table import agreement
from benchmarks.workloads import synthetic, with_gradients
from gdlbook import Graph, datasets, default_device
from gdlbook.message_passing import GATConv, MixHopConv, receptive_subgraph
from gdlbook.nodes import normalize_rows
from gdlbook.sparse import compact


def gat(x, data):
    ours = GATConv(x.shape[1], 8, heads=8)
    theirs = pyg.GATConv(x.shape[1], 8, heads=8, add_self_loops=False)
    weights = {"att_src": ours.a_sender[None], "att_dst": ours.a_receiver[None], "bias": ours.bias}
    theirs.load_state_dict(weights | {"lin.weight": ours.weight.flatten(1).T})
    looped, _ = add_self_loops(data.edge_index, num_nodes=len(x))
    layouts = [x] if compact(x) is x else [x, x.to_sparse_csr()]
    return ours, theirs, [(features, looped) for features in layouts]


def mixhop(x, data):
    ours, theirs = MixHopConv(x.shape[1], (20, 20, 20)), pyg.MixHopConv(x.shape[1], 20, bias=False)
    theirs.load_state_dict({f"lins.{k}.weight": w.T for k, w in enumerate(ours.weight.chunk(3, 1))})
    return ours, theirs, [(x, pyg_operator(data, self_loops=True))]


def pass_of(layer, inputs):
    return with_gradients(partial(layer, *inputs), layer.parameters())


def race(table, method, case, make, data):
    x = normalize_rows(data.x)
    ours, theirs, set_ups = make(x, data)
    ours, theirs = ours.to(x.device), theirs.to(x.device)
    inputs = compact(x), Graph.from_data(data)
    check = agreement(ours(*inputs), theirs(*set_ups[0]), tolerance=1e-5)
    costs = [table.measure(pass_of(theirs, set_up), 0.3) for set_up in set_ups]
    best = min(costs, key=lambda cost: cost.seconds)
    table.record(method, case, table.measure(pass_of(ours, inputs), 0.3), "PyG", best, check=check)


def on_synthetic(layer):
    def prepare(nodes):
        data = synthetic(nodes)
        return pass_of(layer.to(default_device()), (data.x, Graph.from_data(data)))

    return prepare


def race_subgraph(table, case, data):
    graph, targets = Graph.from_data(data), torch.arange(100, device=default_device())

    def theirs():
        nodes, arcs, _, _ = k_hop_subgraph(
            targets, 2, data.edge_index, True, data.num_nodes, directed=True
        )
        return nodes, to_torch_csr_tensor(arcs, size=len(nodes))

    def ours():
        return receptive_subgraph(graph, targets, hops=2)

    check = agreement(ours().nodes, theirs()[0], tolerance=0)
    table.add("Receptive subgraph", case, ours, {"PyG k_hop_subgraph": theirs}, check=check)


def run(table):
    graphs = {
        "Cora": datasets.load("cora").to(default_device()),
        "PubMed": datasets.load("pubmed").to(default_device()),
        "10,000 nodes, 64 columns": synthetic(10_000, features=64),
        "30,000 nodes with hubs, 16 columns": synthetic(30_000, hubs=True),
    }
    # PyG's MixHopConv has no cache, so its normalisation of the ready matrix is switched off.
    ready = mock.patch(f"{pyg.MixHopConv.__module__}.gcn_norm", lambda a, *_: (a, None))
    with warnings.catch_warnings(action="ignore"), ready:  # torch warns of unchecked CSR
        for method, make in ("GAT layer", gat), ("MixHop layer", mixhop):
            for case, data in graphs.items():
                race(table, method, case, make, data)
        race_subgraph(table, "Cora", graphs["Cora"])
        race_subgraph(table, "100,000 nodes", synthetic(100_000))
    layers = {"GAT layer": GATConv(16, 8, heads=8), "MixHop layer": MixHopConv(16, (20, 20, 20))}
    for method, layer in layers.items():
        table.growth(method, on_synthetic(layer), 10_000, unit="nodes", complexity="(n + m)d")
