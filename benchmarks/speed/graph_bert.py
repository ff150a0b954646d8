"""Contexts have k = 7 and the paper's normalisation. *Mass* is the exact intimacy of the chosen
nodes over that of the best possible choice, summed over 64 random nodes; it is also measured on
the 16 largest hubs. PyG's `get_ppr` gets the loosest of ε = 0.01, 0.003, 0.001, 0.0003 that reaches
99% of the mass on the random nodes, and its scores are rescaled by degree and ranked with one sort.
Ours runs at a loose tolerance, near the peer's accuracy, and at its default. Neither side is
charged for compiling. All graphs but Cora are synthetic, with mean degree 8.

A step is a forward and backward pass with the graph residual, on a batch that both sides gathered
beforehand. Its peer has a dense feature row for every token, as the authors' code does, and uses
torch's Transformer layer with the same weights. The block and the structure loss are timed forwards
and backwards too, at width 32.
"""

from functools import partial

import networkx as nx
import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch_geometric.nn import WLConv
from torch_geometric.utils import get_ppr

from benchmarks.speed_table import agreement
from benchmarks.workloads import synthetic, with_gradients
from gdlbook import Graph, datasets, default_device
from gdlbook.distributed import Share
from gdlbook.graphbert import (
    Encoder,
    GraphBert,
    Sequences,
    TransformerBlock,
    contexts,
    hop_distances,
    intimacy,
    structure_loss,
    wl_roles,
)
from gdlbook.graphbert.pretraining import Pretrainer, linked_sample
from gdlbook.training import descend, make_optimizer

K, ALPHA, HUBS = 7, 0.15, 16


def mass_meter(graph, kind="row", alpha=ALPHA, k=K):
    """Return a function from lists of nodes to their share of the mass: (random nodes, hubs).

    The "row" normalisation measures intimacy, and "column" personalised PageRank.
    """
    n, device = graph.num_nodes, graph.device
    sample = torch.randperm(n, generator=torch.Generator().manual_seed(0))[:64].to(device)
    rows = torch.cat([graph.degree.topk(HUBS).indices, sample])
    total = start = (torch.arange(n, device=device)[:, None] == rows).float()
    for _ in range(40):
        total = (graph.normalized(kind) @ total).mul_(1 - alpha).add_(start)
    exact = (total * (1 - start)).T
    best = exact.topk(k).values.sum(1)

    def share(context):
        found = (exact.gather(1, context[rows].clamp(min=0)) * (context[rows] >= 0)).sum(1)
        return [float(found[p].sum() / best[p].sum()) for p in (slice(HUBS, None), slice(HUBS))]

    return share


def words(mass):
    return f"{mass[0]:.2%}, hubs {mass[1]:.2%}"


def by_get_ppr(graph, eps, *, alpha=ALPHA, k=K, by_degree=True):
    n = graph.num_nodes
    (rows, columns), score = get_ppr(graph.edge_index, alpha, eps, num_nodes=n)
    other = rows != columns
    rows, columns, score = rows[other], columns[other], score[other].double()
    order = (2 * rows - (score / graph.degree[columns] if by_degree else score)).argsort()
    counts = rows.bincount(minlength=n)
    rank = torch.arange(len(rows), device=rows.device) - (counts.cumsum(0) - counts)[rows]
    top = rank < k
    return rows.new_full((n, k), -1).index_put((rows[top], rank[top]), columns[order][top])


def compare_contexts(table, name, graph):
    share = mass_meter(graph)
    for eps in 1e-2, 3e-3, 1e-3, 3e-4:
        if (theirs := share(by_get_ppr(graph, eps)))[0] >= 0.99:
            break
    peer = f"PyG get_ppr, ε = {eps:g}", table.measure(lambda: by_get_ppr(graph, eps))
    for method, options in ("Contexts, tolerance 0.3", {"tolerance": 0.3}), ("Contexts", {}):
        work = partial(contexts, graph, K, **options)
        assert min(mass := share(work())) >= 0.99
        check = f"mass {words(mass)}; peer's {words(theirs)}"
        table.record(method, name, table.measure(work), *peer, check=check)


def compare_intimacy(table, name, graph):
    def inverse():
        step = graph.normalized("column").to_scipy().toarray()
        return ALPHA * np.linalg.inv(np.eye(len(step)) - (1 - ALPHA) * step)

    check = agreement(intimacy(graph), inverse(), tolerance=1e-9)
    table.add("Exact intimacy", name, lambda: intimacy(graph), {"NumPy inv": inverse}, check=check)


def compare_roles_and_hops(table, name, graph):
    edges, context = graph.edge_index, contexts(graph)
    network, lists = nx.from_scipy_sparse_array(graph.adjacency.to_scipy()), context.tolist()

    def pyg_roles():
        return WLConv()(WLConv()(edges.new_zeros(graph.num_nodes), edges), edges)

    def networkx_hops():
        length = nx.shortest_path_length
        return [
            [length(network, i, j) if j >= 0 else -1 for j in row] for i, row in enumerate(lists)
        ]

    pairs = torch.stack([wl_roles(graph), pyg_roles()])
    assert len(pairs.T.unique(dim=0)) == len(pairs[0].unique()) == len(pairs[1].unique())
    equal = agreement(hop_distances(graph, context), networkx_hops(), tolerance=0)
    peers = {"PyG WLConv": pyg_roles}
    table.add("WL roles", name, lambda: wl_roles(graph), peers, check="same partition")
    peers = {"NetworkX": networkx_hops}
    table.add("Hop distances", name, lambda: hop_distances(graph, context), peers, check=equal)


def torch_layer(block):
    layer = nn.TransformerEncoderLayer(32, 2, 32, 0.5, "gelu", 1e-12, batch_first=True)
    layer.load_state_dict(dict(zip(layer.state_dict(), block.parameters(), strict=True)))
    layer.self_attn.dropout, layer.dropout = 0.3, nn.Identity()
    return layer.to(default_device())


def race_backward(table, method, case, modules, ours, peer, theirs, inputs=()):
    modules = nn.ModuleList(modules).eval()
    check = agreement(ours(), theirs(), tolerance=1e-4)
    inputs = [*inputs, *modules.train().parameters()]
    peers = {peer: with_gradients(theirs, inputs)}
    table.add(method, case, with_gradients(ours, inputs), peers, check=check)


def compare_blocks(table, sequences, tokens):
    block = TransformerBlock(32).to(default_device())
    h = torch.randn(sequences, tokens, 32, device=default_device(), requires_grad=True)
    mask, layer = torch.ones_like(h[..., 0], dtype=torch.bool), torch_layer(block)
    case, peer = f"{sequences:,} sequences of {tokens}", "torch TransformerEncoderLayer"
    ours, theirs = lambda: block(h, mask)[0], lambda: layer(h, src_key_padding_mask=~mask)
    race_backward(table, "Transformer block", case, [block, layer], ours, peer, theirs, [h])


def compare_structure_losses(table, n):
    target = Graph.from_data(synthetic(n)).normalized(self_loops=True).to(torch.float32)
    z, dense = torch.randn(n, 32, device=target.device, requires_grad=True), target.to_dense()

    def every_pair():
        u = F.normalize(z)
        return F.mse_loss(u @ u.T, dense)

    ours = partial(structure_loss, z, target)
    race_backward(table, "Structure loss", f"{n:,} nodes", [], ours, "dense pairs", every_pair, [z])


def compare_steps(table, name, data, k):
    sequences = Sequences(data, k=k, feature_length=None)
    nodes = data.train_mask.nonzero().flatten()[:256]
    model = GraphBert(Encoder(data.num_features), data.num_classes).to(data.x.device)
    encoder, batch = model.encoder, sequences.batch(nodes)
    gathered, layers = data.x[sequences.tokens[nodes]], [*map(torch_layer, encoder.blocks)]
    pooled = (sequences.a_hat @ torch.cat([data.x, torch.ones_like(data.x[:, :1])], 1))[nodes]

    def dense():
        r = pooled[:, :-1] @ model.shortcut.weight + pooled[:, -1:] * model.shortcut.bias
        h = encoder.features(gathered)
        for name, rows in encoder.tables.items():
            h = h + F.embedding(getattr(batch, name).clamp(max=len(rows) - 1), rows)
        h = F.dropout(encoder.norm(h), 0.5, model.training)
        for layer in layers:
            h = layer(h, src_key_padding_mask=~batch.mask) + r[:, None, :32]
        real = batch.mask[..., None]
        return model.head((h * real).sum(1) / real.sum(1)) + r[:, 32:]

    race_backward(
        table,
        "Graph-BERT step",
        f"{name}, {len(nodes)} sequences of {k + 1}",
        [model, *layers],
        lambda: model(batch),
        "dense tokens, torch's layer",
        dense,
    )


def preparation(n):
    return partial(Sequences, synthetic(n, features=1, hubs=True))


def star_contexts(n):
    leaves = torch.arange(1, n, device=default_device())
    return partial(contexts, Graph(torch.stack([0 * leaves, leaves])).to_undirected())


def pretraining(n):
    """The steps of `pretrain`, without its closing pass over all nodes."""
    sequences = Sequences(synthetic(n, features=64))
    model = Pretrainer(Encoder(64).to(default_device()))
    optimizer = make_optimizer(model.parameters(), lr=0.001)

    def ten_steps():
        for _ in range(10):
            nodes = linked_sample(sequences, 256)
            descend(optimizer, model(sequences, nodes, Share(len(nodes))))

    return ten_steps


def run(table):
    cora, large = datasets.load("cora").to(default_device()), synthetic(20_000, hubs=True)
    for name, data in ("Cora", cora), ("20,000 nodes with hubs", large):
        compare_contexts(table, name, Graph.from_data(data))
        compare_roles_and_hops(table, name, Graph.from_data(data))
    compare_contexts(table, "10,000 nodes", Graph.from_data(synthetic(10_000)))
    for n in 300, 2_000:
        compare_intimacy(table, f"{n:,} nodes", Graph.from_data(synthetic(n)))
    compare_blocks(table, 256, 8)
    compare_blocks(table, 1_024, 31)
    compare_structure_losses(table, 256)
    compare_structure_losses(table, 3_000)
    compare_steps(table, "Cora", cora, K)
    compare_steps(table, "20,000 nodes with hubs", synthetic(20_000, hubs=True, features=64), 15)

    grow = partial(table.growth, unit="nodes")
    grow("Graph-BERT sequences, with hubs", preparation, 10_000, complexity="m + nk")
    grow("Contexts of a star", star_contexts, 20_000, complexity="m + nk")
    grow("Ten pre-training steps", pretraining, 5_000, complexity="1", time=1, memory=1)
    too_large = Graph.from_data(large)
    table.refusal("Exact intimacy", lambda: intimacy(too_large))
    table.refusal("Contexts", lambda: contexts(too_large, 10**6))
