"""Synthetic graphs of mean degree 8, in float32. A step is sampling, forward, backward and Adam.
PyG's neighbour loaders need compiled extensions, so the baselines are what runs without them.

FastGCN has two layers, 64 hidden units, batches of 256 and 400 draws. Its baseline samples with
SciPy's slicing and NumPy's `choice`, as the authors' code does, and then runs *our* model and
sparse product. PinSage has two layers of width 64, 5 neighbours, 32 pairs, 32 shared negatives and
one hard negative per pair. Its baseline cuts out a batch with PyG's `k_hop_subgraph` and pools with
PyG's `SimpleConv`. The walks, and the features times the adjacency, are made beforehand.

The walks keep each item's ten most visited others, from 100 walkers. *Mass* is the exact
personalised PageRank of those ten over that of the best ten, on 64 random nodes and on the 16
largest hubs. PyG's `get_ppr` gets the loosest of ε = 0.01, 0.005, 0.003, 0.002, 0.001 that comes
within a point of our mass on the random nodes, or else the last.
It is not charged for compiling."""

from functools import cache, partial
from types import SimpleNamespace

import numpy as np
import torch
from torch.nn import functional as F
from torch_geometric.nn import SimpleConv
from torch_geometric.utils import k_hop_subgraph

from benchmarks.speed.graph_bert import by_get_ppr, mass_meter, words
from benchmarks.speed_table import agreement
from benchmarks.workloads import synthetic
from gdlbook import Graph, SparseMatrix, default_device
from gdlbook import message_passing as mp
from gdlbook.training import descend, seeded

CASES = {
    "20,000 nodes, 64 features": (20_000, False, 64),
    "200,000 nodes with hubs, 16 features": (200_000, True, 16),
}


@cache
def world(n, hubs=False, features=16):
    data = synthetic(n, features=features, hubs=hubs)
    return data, Graph.from_data(data)


def stepper(model, loss):
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    return lambda: descend(optimizer, loss())


def scipy_block(matrix, nodes, samples, rng):
    rows = matrix[nodes.numpy()]
    q = np.sqrt(np.bincount(rows.indices, rows.data**2, minlength=rows.shape[1]))
    q /= q.sum()
    drawn, times = np.unique(rng.choice(len(q), samples, p=q), return_counts=True)
    block = rows[:, drawn]
    values = block.data * (times / (samples * q[drawn]))[block.indices]
    *parts, drawn = (
        torch.as_tensor(part, device=default_device())
        for part in (block.indptr, block.indices, values, drawn)
    )
    return mp.Block(SparseMatrix.from_csr(*parts, block.shape), drawn)


def fastgcn_routes(data, graph, samples=400):
    """Two functions from nodes to their batch, ours and SciPy's, and the whole graph as one."""
    a_hat, rng = graph.normalized(self_loops=True), np.random.default_rng(0)
    x, copy = a_hat @ data.x, a_hat.to_scipy()
    whole = mp.MiniBatch(x, (mp.Block(a_hat, torch.arange(len(x), device=x.device)),))

    def with_scipy(nodes):
        block = scipy_block(copy, nodes, samples, rng)
        return mp.MiniBatch(x.index_select(0, block.inputs), (block,))

    return partial(mp.LayerSampler(a_hat, samples=samples).batch, x), with_scipy, whole


def fastgcn_step(data, logits, model):
    def loss():
        nodes = torch.randint(data.num_nodes, (256,))
        return F.cross_entropy(logits(nodes), data.y[nodes])

    return stepper(model, loss)


def fastgcn(table, case, data, graph):
    model, few = mp.FastGCN(data.num_features, 4, hidden=64).to(graph.device), torch.arange(4)
    ours, theirs, whole = fastgcn_routes(data, graph, 200_000)
    limits = torch.stack([model(ours(few)), model(theirs(few))])
    check = agreement(limits, model(whole)[:4], tolerance=0.01) + " with 200,000 draws"

    ours, theirs, whole = fastgcn_routes(data, graph)
    draw = partial(torch.randint, data.num_nodes, (256,))
    peers = {"SciPy sampler": lambda: theirs(draw())}
    table.add("FastGCN sampler", case, lambda: ours(draw()), peers, check=check)
    peers = {"SciPy sampler": fastgcn_step(data, lambda nodes: model(theirs(nodes)), model)}
    if data.num_nodes < 100_000:
        peers["whole graph"] = fastgcn_step(data, lambda nodes: model(whole)[nodes], model)
    step = fastgcn_step(data, lambda nodes: model(ours(nodes)), model)
    table.add("FastGCN step", case, step, peers, check=check)


def pinsage_parts(data, graph):
    visits = mp.random_walk_visits(graph, k=16, walks=10, stop=0.5)
    sampler, arcs = mp.PinSageSampler(data.x, visits, neighbours=5), data.edge_index.cpu()

    def loss(network, source):
        pairs = arcs[:, torch.randint(arcs.shape[1], (32,))]
        hard = sampler.visits.hard_negatives(pairs[0], 1, skip=10)
        return mp.pinsage_loss(network, source, pairs, torch.randint(len(data.x), (32,)), hard)

    return mp.PinSage(data.num_features).to(graph.device), sampler, loss


def pinsage(table, case, data, graph):
    model, sampler, loss = pinsage_parts(data, graph)
    (targets, sources, shares), pool = sampler.weights.entries(), SimpleConv()
    arcs, unsampled = torch.stack([sources, targets]), SimpleNamespace(batch=lambda items: items)

    def with_pyg(items):
        items, options = items.to(graph.device), {"num_nodes": len(data.x), "directed": True}
        nodes, part, own, used = k_hop_subgraph(items, 2, arcs, True, **options)
        h, weight = F.dropout(data.x[nodes], model.dropout, model.training), shares[used]
        for conv in model.convs:
            pooled = pool(conv.message(h).relu(), part, weight)
            h = F.normalize(conv.update(torch.cat([h, pooled], 1)).relu())
        return F.normalize(model.head(h[own]))

    routes, losses = [partial(loss, model, sampler), partial(loss, with_pyg, unsampled)], []
    model.eval()
    for route in routes:
        with seeded(0), torch.no_grad():
            losses.append(route())
    check = "losses " + agreement(*losses, tolerance=1e-5)
    ours, theirs = (stepper(model.train(), route) for route in routes)
    table.add("PinSage step", case, ours, {"PyG k_hop_subgraph": theirs}, check=check)


def receptive_fields(table, case, data, graph):
    nodes = torch.arange(64, device=graph.device)

    def ours():
        return mp.receptive_field(graph, nodes, hops=2)[-1]

    def theirs():
        return k_hop_subgraph(nodes, 2, data.edge_index, num_nodes=graph.num_nodes)[0]

    case, check = case.rsplit(",", 1)[0], agreement(ours(), theirs(), tolerance=0)
    table.add("Receptive field", case, ours, {"PyG k_hop_subgraph": theirs}, check=check)


def walks(table, case, graph):
    share = mass_meter(graph, "column", 0.3, 10)
    mass = share(mp.random_walk_visits(graph, k=10).items.long())
    for eps in 0.01, 0.005, 0.003, 0.002, 0.001:
        peer = partial(by_get_ppr, graph, eps, alpha=0.3, k=10, by_degree=False)
        if (theirs := share(peer()))[0] >= mass[0] - 0.01:
            break
    assert mass[0] > 0.9
    ours, peers = partial(mp.random_walk_visits, graph, k=10), {f"PyG get_ppr, ε = {eps:g}": peer}
    check = f"mass {words(mass)}; peer's {words(theirs)}"
    table.add("PinSage walks", case, ours, peers, check=check)


def one_fastgcn_step(n):
    (data, graph), model = world(n), mp.FastGCN(16, 4, hidden=64).to(default_device())
    batch = fastgcn_routes(data, graph)[0]
    return fastgcn_step(data, lambda nodes: model(batch(nodes)), model)


def one_pinsage_step(n):
    model, sampler, loss = pinsage_parts(*world(n))
    return stepper(model, partial(loss, model, sampler))


def all_walks(n):
    return partial(mp.random_walk_visits, world(n)[1])


def run(table):
    with seeded(0):
        for method in fastgcn, pinsage, receptive_fields:
            for case, shape in CASES.items():
                method(table, case, *world(*shape))
        walks(table, "3,000 nodes", world(3_000)[1])
        walks(table, "30,000 nodes with hubs", world(30_000, True)[1])
        table.growth("PinSage walks", all_walks, 10_000, unit="nodes", complexity="n + m")
        for name, step in ("FastGCN step", one_fastgcn_step), ("PinSage step", one_pinsage_step):
            table.growth(name, step, 10_000, unit="nodes", complexity="1", time=1, memory=1)

    visits = mp.random_walk_visits(world(3_000)[1])
    none = torch.zeros(0, dtype=torch.long)
    wide = SparseMatrix.from_entries(none, none, none.float(), (3_000, 10**6))
    table.refusal("Sampling from sparse features", lambda: mp.PinSageSampler(wide, visits))
    world.cache_clear()
