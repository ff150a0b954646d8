"""PyG has neither method, so the peers are plain baselines. Layers map 16 channels to 16, at order
1, and are timed forwards and backwards in float32, with operators and bases built beforehand. The
Cayley layer takes 10 Jacobi steps, beside the same steps with torch's CSR product; solved exactly,
it is beside torch's dense solve, which must be repeated because the zoom is learned. The motif
layer is beside a CSR product per motif. Motifs are counted from arcs already in each library's own
format. NetworkX returns only the 13 totals; the SciPy formula returns the same matrix as ours, from
three sparse products. Graphs other than Cora are synthetic."""

import warnings
from functools import partial

import networkx as nx
import torch

from benchmarks.speed.core import torch_csr
from benchmarks.speed.gcn import race_layer
from benchmarks.workloads import synthetic, with_gradients
from gdlbook import Graph, datasets, default_device
from gdlbook.spectral import MOTIFS, CayleyConv, MotifConv, cayley_transform, motif_graphs
from gdlbook.training import seeded

TRIANGLES = list(MOTIFS)[6:]


def directed(nodes, hubs=False):
    """Keep each arc of an undirected graph with chance 0.4, which leaves a few two-way pairs."""
    arcs = synthetic(nodes, features=1, hubs=hubs, degree=14).edge_index
    return Graph(arcs[:, torch.rand(arcs.shape[1], device=arcs.device) < 0.4], num_nodes=nodes)


def features(graph):
    return torch.randn(graph.num_nodes, 16, device=graph.device)


def race_cayley(table, case, data, steps):
    graph, x = Graph.from_data(data), data.x
    layer, s = CayleyConv(16, 16, steps=steps).to(x.device), torch_csr(graph.normalized())

    def product(z):
        return torch.view_as_complex((s @ torch.view_as_real(z).flatten(1)).view(-1, 16, 2))

    def jacobi(z, h):
        y = start = ((h - 1j) * z - h * product(z)) / (h + 1j)
        for _ in range(steps):
            y = torch.addcmul(start, h / (h + 1j), product(y))
        return y

    if steps is None:
        eye = torch.eye(len(x), device=x.device)
        laplacian = eye - s.to_dense()

    def dense(z, h):  # C(t) = 1 - 2i / (t + i)
        return z - 2j * torch.linalg.solve(h * laplacian + 1j * eye, z)

    def theirs():
        plain, real, imaginary = (x @ layer.weight.flatten(1)).chunk(3, 1)
        turned = (jacobi if steps else dense)(torch.complex(real, imaginary), layer.zoom)
        return plain + 2 * turned.real + layer.bias

    method, peer = ("Cayley layer", "torch CSR") if steps else ("Exact Cayley layer", "Dense solve")
    race_layer(table, method, case, lambda: layer(x, graph), peer, theirs, [*layer.parameters()])


def race_motif_layer(table, case, graph):
    layer, x = MotifConv(16, 16).to(graph.device), features(graph)
    graphs = [graph.to_undirected(), *motif_graphs(graph).values()]
    parts = [(k, torch_csr(g.normalized())) for k, g in enumerate(graphs) if len(g.edge_weight)]

    def theirs():
        (own, sent), alpha = (x @ layer.weight.flatten(1)).chunk(2, 1), layer.attention[0]
        sent = sent.contiguous()
        return own - sum(alpha[k] * (s @ sent) for k, s in parts) + layer.bias

    weights = [*layer.parameters()]
    race_layer(table, "Motif layer", case, lambda: layer(x, graph), "torch CSR", theirs, weights)


def race_census(table, case, graph):
    network = nx.DiGraph(graph.edge_index.T.tolist())
    census = nx.triadic_census(network)
    for name, found in motif_graphs(graph).items():
        assert found.edge_weight.sum() == 6 * census[nx.triad_type(nx.DiGraph(list(MOTIFS[name])))]
    peers = {"NetworkX": lambda: nx.triadic_census(network)}
    table.add("All 13 motifs", case, lambda: motif_graphs(graph), peers, check="equal totals")


def race_feed_forward(table, case, graph):
    a = graph.adjacency.to_scipy()

    def ours():
        return motif_graphs(graph, ["feed-forward"])["feed-forward"]

    def formula():
        u = a - a * a.T
        c = (u @ u + u @ u.T + u.T @ u) * u
        return c + c.T

    assert (ours().adjacency.to_scipy() != formula()).nnz == 0
    table.add("Feed-forward graph", case, ours, {"SciPy formula": formula}, check="equal")


def grow(table):
    def layer(make, graph):
        conv = make(16, 16).to(graph.device)
        return with_gradients(partial(conv, features(graph), graph), conv.parameters())

    def cayley(nodes):
        return layer(CayleyConv, Graph.from_data(synthetic(nodes, degree=14)))

    def counting(names, hubs, nodes):
        return partial(motif_graphs, directed(nodes, hubs), names)

    nodes = partial(table.growth, unit="nodes")
    wedges = r"\sum_i d_i^2"
    nodes("Cayley layer", cayley, 5_000, complexity="rTmd")
    nodes("Motif layer", lambda n: layer(MotifConv, directed(n)), 2_000, complexity=f"d {wedges}")
    nodes("All 13 motifs", partial(counting, list(MOTIFS), False), 2_000, complexity=wedges)
    triangles = partial(counting, TRIANGLES, True)
    nodes("Triangle motifs, with hubs", triangles, 20_000, complexity="m^{3/2}", time=32)


def run(table):
    with warnings.catch_warnings(action="ignore"), seeded(0):  # torch warns of unchecked CSR
        small, large = synthetic(1_000, degree=14), synthetic(30_000, hubs=True, degree=14)
        race_cayley(table, "1,000 nodes", small, 10)
        race_cayley(table, "30,000 nodes with hubs", large, 10)
        race_cayley(table, "1,000 nodes", small, None)

        cora = Graph.from_data(datasets.load("cora", directed=True).to(default_device()))
        race_motif_layer(table, "Cora", cora)
        race_motif_layer(table, "10,000 nodes", directed(10_000))
        race_census(table, "Cora", cora)
        race_feed_forward(table, "Cora", cora)
        race_feed_forward(table, "30,000 nodes with hubs", directed(30_000, hubs=True))

        grow(table)
        graph, hubs = Graph.from_data(large), directed(300_000, hubs=True)
        table.refusal("Exact Cayley layer", lambda: cayley_transform(graph, large.x, 1, steps=None))
        table.refusal("All 13 motifs", lambda: motif_graphs(hubs))
