"""All in float32, with each side's normalised operator built beforehand, and outputs compared under
shared weights. *GCN* and *ChebNet* (three terms) are one training step, with fused Adam, of the
two-layer network with 16 hidden units and dropout 0.5. PyG gets the fastest set-up that we could
build: sparse features where its layer takes them, with dropout on their values, and the quicker of
`edge_index` and a CSR adjacency. The other layers are timed forwards and backwards, on a batch of
50 signals on a grid of pixels. PyG has no free or spline layer, and its Graclus needs a compiled
extension, so those two rows have plain baselines. Graphs that are not named are synthetic."""

import warnings
from functools import partial

import numpy as np
import scipy.sparse
import torch
import torch_geometric.nn as pyg
from torch.nn import functional as F
from torch_geometric.utils import scatter, to_torch_csr_tensor

from benchmarks.speed_table import agreement
from benchmarks.workloads import synthetic, with_gradients
from gdlbook import Graph, datasets, default_device, spectral
from gdlbook.nodes import labelled, normalize_rows
from gdlbook.sparse import compact
from gdlbook.spectral import GCN, ChebConv, FourierBasis, GCNConv, SpectralConv
from gdlbook.training import descend, seeded


class Peer(torch.nn.Module):
    """The same network from PyG's layers, with the weights of ours."""

    def __init__(self, ours):
        super().__init__()
        self.first, self.second = twin(ours.first), twin(ours.second)

    def forward(self, x, graph):
        if x.layout == torch.sparse_csr:
            values = F.dropout(x.values(), 0.5, self.training)
            x = torch.sparse_csr_tensor(x.crow_indices(), x.col_indices(), values, x.shape)
        else:
            x = F.dropout(x, 0.5, self.training)
        return self.second(F.dropout(self.first(x, graph).relu(), 0.5, self.training), graph)

    optimizer = GCN.optimizer


class CachedChebConv(pyg.ChebConv):
    """PyG's layer normalises the graph on every call. This one does so once, as ours does."""

    operator = None

    def __norm__(self, *args, **kwargs):
        self.operator = self.operator or super().__norm__(*args, **kwargs)
        return self.operator


def twin(layer):
    sizes = layer.weight.shape[0], layer.weight.shape[-1]
    if isinstance(layer, ChebConv):
        peer = CachedChebConv(*sizes, K=layer.weight.shape[1])
        weights = {f"lins.{k}.weight": w.T for k, w in enumerate(layer.weight.unbind(1))}
    else:
        peer, weights = pyg.GCNConv(*sizes, cached=True), {"lin.weight": layer.weight.T}
    peer.load_state_dict(weights | {"bias": layer.bias})
    return peer.to(layer.weight.device)


def network(data, layer):
    return GCN(data.num_features, data.num_classes, layer=layer).to(default_device())


def training_step(data, model, x, graph):
    (nodes, y), optimizer = labelled(data), model.train().optimizer()
    return lambda: descend(optimizer, F.cross_entropy(model(x, graph)[nodes], y))


def race_step(table, case, data, layer):
    model, x, arcs = network(data, layer), compact(data.x), data.edge_index
    graph, their_x, adjacencies = Graph.from_data(data), data.x, [arcs]
    if layer is GCNConv:
        their_x = data.x if x is data.x else data.x.to_sparse_csr()
        adjacencies.append(to_torch_csr_tensor(arcs, size=data.num_nodes))
    costs = []
    for adjacency in adjacencies:
        peer = Peer(model).eval()
        check = agreement(model.eval()(x, graph), peer(their_x, adjacency), tolerance=1e-4)
        costs.append(table.measure(training_step(data, peer, their_x, adjacency)))
    ours = table.measure(training_step(data, model, x, graph))
    best = min(costs, key=lambda cost: cost.seconds)
    table.record("GCN" if layer is GCNConv else "ChebNet", case, ours, "PyG", best, check=check)


def race_layer(table, method, case, ours, peer, theirs, inputs, their_inputs=None):
    """Race two forward passes, with their gradients to `inputs`, unless the peer has its own."""
    check = agreement(ours(), theirs(), tolerance=1e-3)
    peers = {peer: with_gradients(theirs, their_inputs or inputs)}
    table.add(method, case, with_gradients(ours, inputs), peers, check=check)


def race_signals(table, side, channels):
    graph = spectral.pixel_graph(side)[0].to(default_device())
    x = torch.randn(side**2, 50, channels, device=graph.device, requires_grad=True)
    width = f"{channels} channels" if channels > 1 else "1 channel"
    case = f"50 signals of {side} × {side} pixels, {width}"

    layer = ChebConv(channels, 32, K=5).to(graph.device)
    batch_first = x.detach().transpose(0, 1).contiguous().requires_grad_()
    peer = twin(layer)
    theirs = partial(peer, batch_first, graph.edge_index, graph.edge_weight.float())
    ours = partial(layer, x, graph)
    inputs = [x, *layer.parameters()], [batch_first, *peer.parameters()]
    race_layer(table, "ChebNet", case, ours, "PyG", lambda: theirs().transpose(0, 1), *inputs)

    spline = SpectralConv(channels, 32, FourierBasis(graph), K=8)

    def three_products():
        gains = (spline.splines @ spline.weight.flatten(1)).view(-1, channels, 32)
        spectrum = (spline.modes.T @ x.flatten(1)).view(x.shape)
        return (spline.modes @ spectrum.bmm(gains).flatten(1)).view(-1, 50, 32) + spline.bias

    inputs = [x, *spline.parameters()]
    race_layer(
        table, "Spline layer", case, lambda: spline(x), "Plain PyTorch", three_products, inputs
    )

    h = ours().detach().requires_grad_()
    cluster = spectral.coarsen(graph, levels=2)[1]
    members = spectral.cluster_members(cluster)
    pools = partial(spectral.max_pool, h, members), partial(scatter, h, cluster, 0, len(members))
    case = f"50 signals of {side} × {side} pixels, 32 channels"
    race_layer(table, "Max pooling", case, pools[0], "PyG", partial(pools[1], reduce="max"), [h])


def plain_coarsening(a):
    """Graclus as it is defined: a visit to each node's row, then the product with the clusters."""
    n, inverse = a.shape[0], 1 / np.maximum(a.sum(1), 1e-12)
    cluster, count = np.full(n, -1), 0
    for i in np.random.default_rng(0).permutation(n).tolist():
        if cluster[i] < 0:
            cluster[i], row = count, slice(a.indptr[i], a.indptr[i + 1])
            others = a.indices[row]
            score = a.data[row] * (inverse[i] + inverse[others]) * (cluster[others] < 0)
            if score.any():
                cluster[others[score.argmax()]] = count
            count += 1
    members = scipy.sparse.csr_array((np.ones(n), (np.arange(n), cluster)))
    return members.T @ a @ members, cluster


def race_coarsening(table, case, data):
    graph = Graph.from_data(data)
    ours = partial(spectral.coarsen, graph)
    theirs = partial(plain_coarsening, graph.adjacency.to_scipy())
    check = agreement(ours()[1], theirs()[1], tolerance=0)
    table.add("Coarsening", case, ours, {"Plain NumPy and SciPy": theirs}, check=check)


def grow(table):
    def step(layer, nodes):
        data = synthetic(nodes, degree=14)
        return training_step(data, network(data, layer), data.x, Graph.from_data(data))

    def coarsening(nodes):
        return partial(spectral.coarsen, Graph.from_data(synthetic(nodes, degree=14)))

    def spline(nodes):
        data = synthetic(nodes, degree=14)
        layer = SpectralConv(16, 16, FourierBasis(data), K=8)
        return with_gradients(partial(layer, data.x), layer.parameters())

    nodes = partial(table.growth, unit="nodes")
    nodes("GCN", partial(step, GCNConv), 20_000, complexity="md + nd^2")
    nodes("ChebNet", partial(step, ChebConv), 20_000, complexity="K(md + nd^2)")
    nodes("Spline layer", spline, 150, complexity="n^2 d + nd^2", time=100)
    nodes("Coarsening", coarsening, 10_000, complexity=r"m \log m", time=12)


def run(table):
    with warnings.catch_warnings(action="ignore"), seeded(0):  # torch warns of unchecked CSR
        cora, pubmed = (datasets.load(name).to(default_device()) for name in ("cora", "pubmed"))
        cora.x, pubmed.x = normalize_rows(cora.x), normalize_rows(pubmed.x)
        large, case = synthetic(50_000, features=32, hubs=True, degree=14), "50,000 nodes with hubs"
        race_step(table, "PubMed, 500 sparse columns", pubmed, GCNConv)
        for layer in GCNConv, ChebConv:
            race_step(table, "Cora, 1,433 sparse columns", cora, layer)
            race_step(table, f"{case}, 32 dense columns", large, layer)
        race_signals(table, 14, 1)
        race_signals(table, 28, 16)
        race_coarsening(table, "3,000 nodes", synthetic(3_000, degree=14))
        race_coarsening(table, case, large)
        grow(table)
