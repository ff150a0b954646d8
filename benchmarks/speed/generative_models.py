"""**VGAE:** one training step (fresh non-edges, forward, backward, Adam) in float32. PyG's `VGAE`
has its best set-up: sparse features, both heads in one `GCNConv`, a cached CSR adjacency, each edge
listed once, and fused Adam. It is timed with its own `negative_sampling`, and again with unchecked
random pairs, which is cheaper but sometimes calls an edge a non-edge. The losses are compared with
shared weights, noise and pairs, and with PyG's decoder in float64, since in float32 it saturates.

**G-GCN:** the same, for a newly drawn history of three stages. The peer cuts each stage with PyG's
`subgraph`, uses unchecked pairs, and leaves out the adaptive prior, so the losses are compared
without it.

**Block model:** one graph from seven equal communities, with a mean degree near 4. The peer is
NetworkX's sparse `stochastic_block_model`. Both edge counts are compared with their expectation.
The fit is ten steps of Adam, against the same steps on the likelihood written over all pairs."""

import warnings
from unittest import mock

import networkx as nx
import torch
import torch_geometric.nn as pyg
from torch.nn import functional as F
from torch_geometric.utils import add_self_loops, negative_sampling, subgraph, to_torch_csr_tensor

from benchmarks.speed_table import agreement
from benchmarks.workloads import synthetic
from gdlbook import Graph, datasets, default_device
from gdlbook.generative import VGAE, BlockModel, fit_block_model, split_nodes, vgae_loss
from gdlbook.generative.link_prediction.growing import growth_history, growth_loss
from gdlbook.links import NonEdges
from gdlbook.nodes import normalize_rows
from gdlbook.sparse import compact
from gdlbook.training import descend, make_optimizer, seeded


class Encoder(torch.nn.Module):
    def __init__(self, weights, cached):
        super().__init__()
        layers = (pyg.GCNConv(*weight.shape, bias=False, cached=cached) for weight in weights)
        self.layers = torch.nn.ModuleList(layers)

    def forward(self, x, adjacency):
        return self.layers[1](self.layers[0](x, adjacency).relu(), adjacency).chunk(2, 1)


def twin(ours, *, cached):
    """PyG's VGAE with the weights of ours. They go in last, since its constructor resets them."""
    weights = ours.first.weight, ours.heads.weight
    peer = pyg.VGAE(Encoder(weights, cached)).to(weights[0].device)
    for layer, weight in zip(peer.encoder.layers, weights, strict=True):
        layer.load_state_dict({"lin.weight": weight.T})
    return peer


def citations(name):
    data = datasets.load(name.lower()).to(default_device())
    data.x = normalize_rows(data.x)  # PyG caps the loss of a pair, which larger codes would reach
    return data


def step(model, loss):
    optimizer = make_optimizer(model.parameters(), lr=0.01)
    return lambda: descend(optimizer, loss())


def vgae_step(table, name):
    data = citations(name)
    graph, n, device = Graph.from_data(data), data.num_nodes, data.x.device
    x, edges, non_edges = compact(data.x), graph.edges()[0], NonEdges(graph)
    inputs, m = (data.x.to_sparse_csr(), to_torch_csr_tensor(data.edge_index, size=n)), len(edges.T)
    looped = add_self_loops(edges, num_nodes=n)[0]
    ours = VGAE(data.num_features).to(device)
    peer = twin(ours, cached=True)

    def our_loss(negative):
        return vgae_loss(*ours.encode(x, graph), edges, negative)

    def peer_loss(negative, dtype=torch.float32):
        z = peer.encode(*inputs).to(dtype)
        return peer.recon_loss(z, looped, negative) / 2 + peer.kl_loss() / n

    losses, negative = [], non_edges.sample(m)
    for loss in our_loss, lambda negative: peer_loss(negative, torch.float64):
        with seeded(0):
            losses.append(loss(negative))
    check = agreement(*losses, tolerance=1e-5)
    draws = {
        "PyG": lambda: negative_sampling(data.edge_index, n, m),
        "PyG, unchecked pairs": lambda: torch.randint(n, (2, m), device=device),
    }
    peers = {label: step(peer, lambda d=draw: peer_loss(d())) for label, draw in draws.items()}
    mine = step(ours, lambda: our_loss(non_edges.sample(m)))
    table.add("VGAE step", name, mine, peers, check=check)


def growing_step(table, name):
    data = citations(name)
    split, n, device = split_nodes(data), data.num_nodes, data.x.device
    x, csr, arcs = compact(data.x), data.x.to_sparse_csr(), split.graph.edge_index
    ours = VGAE(data.num_features).to(device)
    peer = twin(ours, cached=False)

    def stage_loss(nodes, visible, edges, negative, dtype=torch.float32):
        mean, log_std = (part[nodes] for part in peer.encoder(csr, visible))
        looped = add_self_loops(edges, num_nodes=len(nodes))[0]
        fit = peer.recon_loss(peer.reparametrize(mean, log_std).to(dtype), looped, negative) / 2
        return fit + peer.kl_loss(mean, log_std) / len(nodes)

    def peer_loss():
        order, losses = split.old[torch.randperm(len(split.old), device=device)], []
        for t in range(3):
            earlier, nodes = (order[: len(order) * k // 3] for k in (t, t + 1))
            visible = subgraph(earlier, arcs, num_nodes=n)[0]
            edges = subgraph(nodes, split.train, relabel_nodes=True, num_nodes=n)[0]
            negative = torch.randint(len(nodes), edges.shape, device=device)
            losses.append(stage_loss(nodes, visible, edges, negative))
        return torch.stack(losses).mean()

    stage = growth_history(split, 3)[-1]
    with seeded(0):
        mine = growth_loss(ours, x, [stage], False)
    with seeded(0):
        negative = stage.non_edges.sample(stage.edges.shape[1])
        visible = stage.visible.edge_index
        theirs = stage_loss(stage.nodes, visible, stage.edges, negative, torch.float64)
    table.add(
        "G-GCN step",
        name,
        step(ours, lambda: growth_loss(ours, x, growth_history(split, 3), True)),
        {"PyG, unchecked pairs": step(peer, peer_loss)},
        check=agreement(mine, theirs, tolerance=1e-5),
    )


def communities(size):
    n, device = 7 * size, default_device()
    inside, across = torch.tensor([3.2 / size, 0.8 / (n - size)], device=device)
    membership = F.one_hot(torch.arange(n, device=device) // size).float()
    return BlockModel(membership, inside.repeat(7), across)


def block_sample(table, size):
    model, n = communities(size), 7 * size
    rates = torch.where(torch.eye(7).to(model.strength) > 0, model.strength, model.background)
    p = (-rates).expm1().neg().tolist()
    with table.once() as cost:
        theirs = nx.stochastic_block_model([size] * 7, p, seed=0).number_of_edges()
    for count in len(model.sample().edge_weight) / 2, theirs:
        assert abs(count / (2 * n) - 1) < 0.06
    mine, check = table.measure(model.sample), "edge counts within 6%"
    table.record("Block-model sample", f"{n:,} nodes", mine, "NetworkX", cost, check=check)


def block_fit(size):
    model = communities(size)
    graph, guess = model.sample(), model.membership.softmax(1)
    return lambda: fit_block_model(graph, guess, steps=10).prediction


def race_block_fit(table, size):
    def over_all_pairs(self, edges):
        pi = self.membership
        rate = self.background + (pi * (self.strength - self.background)) @ pi.T
        joined = rate[*edges]
        return ((-(-joined).expm1()).log() + joined).sum() - (rate.sum() - rate.trace()) / 2

    def plain():
        with mock.patch.object(BlockModel, "log_likelihood", over_all_pairs):
            return ours()

    ours = block_fit(size)
    check = agreement(ours(), plain(), tolerance=1e-2)
    table.add("Block-model fit", f"{7 * size:,} nodes", ours, {"all pairs": plain}, check=check)


def growth(table):
    def problem(nodes):
        data = synthetic(nodes, hubs=True)
        return data, VGAE(16).to(default_device())

    def vgae(nodes):
        data, model = problem(nodes)
        graph = Graph.from_data(data)
        edges, non_edges = graph.edges()[0], NonEdges(graph)
        return step(
            model,
            lambda: vgae_loss(*model.encode(data.x, graph), edges, non_edges.sample(len(edges.T))),
        )

    def growing(nodes):
        data, model = problem(nodes)
        split = split_nodes(data)
        return step(model, lambda: growth_loss(model, data.x, growth_history(split, 3), True))

    for method, prepare, complexity in (
        ("VGAE step", vgae, "(n + m)d"),
        ("G-GCN step", growing, "(n + m)d"),
        ("Block-model sample", lambda n: communities(n // 7).sample, r"nC + m \log m"),
        ("Block-model fit", lambda n: block_fit(n // 7), "(n + m)C"),
    ):
        table.growth(method, prepare, 7000, unit="nodes", complexity=complexity)


def run(table):
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):  # torch warns of unchecked CSR
        for race in vgae_step, growing_step:
            for name in "Cora", "PubMed":
                race(table, name)
    for size in 400, 1600:
        block_sample(table, size)
    for size in 100, 400:
        race_block_fit(table, size)
    growth(table)
