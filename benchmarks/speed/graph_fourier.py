"""The peer is PyGSP, with the normalised Laplacian, in float64 unless the row says otherwise;
PyGSP has no other precision. A basis is timed from a list of arcs or a SciPy matrix, and the
partial one has 16 modes. SciPy's shift-and-invert solver is a second peer on the roads, where it
applies. Filters are timed with the operator or basis already built. The Chebyshev filter is a heat
filter with 30 terms, and the wavelets are five bands, transformed and inverted exactly. The graphs
other than Minnesota's roads are synthetic, with mean degree 16 or less."""

from functools import partial

import numpy as np
import pygsp
import torch
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import eigsh
from torch_geometric.transforms import LargestConnectedComponents

from benchmarks.speed_table import agreement
from benchmarks.workloads import synthetic
from gdlbook import Graph, datasets, default_device
from gdlbook.spectral import FourierBasis, Wavelets, chebyshev_filter


def connected_graph(nodes, hubs=False):
    # PyGSP gives an isolated node the frequency 0 and we give it 1, so a ring joins all nodes.
    arcs = synthetic(nodes, features=1, hubs=hubs, degree=14).edge_index
    ring = torch.arange(nodes, device=arcs.device)
    return Graph(torch.cat([arcs, torch.stack([ring, ring.roll(1)])], dim=1)).to_undirected()


def their_graph(adjacency):
    return pygsp.graphs.Graph(adjacency, lap_type="normalized")


def signals(graph, columns):
    return torch.from_numpy(np.random.default_rng(0).standard_normal((graph.num_nodes, columns)))


def race_basis(table, case, graph, k=None, *, invert=False):
    arcs, weight, adjacency = graph.edge_index, graph.edge_weight, graph.adjacency.to_scipy()

    def ours():
        return FourierBasis(Graph(arcs, weight), k=k).frequencies

    def theirs():
        peer = their_graph(adjacency)
        peer.compute_fourier_basis(k)
        return peer.e

    def inverted():
        return np.sort(eigsh(laplacian(adjacency, normed=True).tocsc(), k, sigma=-1e-3)[0])

    peers = {"PyGSP": theirs}
    if invert:
        peers["SciPy, shift and invert"] = inverted
    check = [agreement(ours(), peer(), tolerance=1e-8) for peer in peers.values()][0]
    table.add("Partial Fourier basis" if k else "Fourier basis", case, ours, peers, check=check)


def heat(lam):
    return torch.exp(-5 * lam)


def race_precisions(table, method, case, ours, theirs, x):
    """Add a row for ours(x) in PyGSP's precision, and one in PyTorch's usual precision."""
    expected, peer_cost = theirs().squeeze(), table.measure(theirs)
    for dtype, note in (torch.float64, ""), (torch.float32, ", float32"):
        work = partial(ours, x.to(default_device(), dtype))
        check = agreement(work().squeeze(), expected, tolerance=1e-4)
        table.record(method, case + note, table.measure(work), "PyGSP", peer_cost, check=check)


def race_filter(table, case, graph, columns):
    peer, x = their_graph(graph.adjacency.to_scipy()), signals(graph, columns)
    peer.estimate_lmax("bounds")
    bank = pygsp.filters.Filter(peer, lambda lam: np.exp(-5 * lam))
    ours = partial(chebyshev_filter, graph, response=heat)
    theirs = partial(bank.filter, x.numpy(), order=29)
    race_precisions(table, "Chebyshev filter", case, ours, theirs, x)


def race_wavelets(table, case, graph, columns):
    bank, peer = Wavelets(FourierBasis(graph)), their_graph(graph.adjacency.to_scipy())
    peer.compute_fourier_basis()
    # Both banks get the gains as tables, so that neither side is timed evaluating them.
    gains = bank.responses.numpy(force=True)
    analysis, synthesis = (
        pygsp.filters.Filter(peer, [lambda _, row=row: row for row in rows])
        for rows in (gains, gains / (gains**2).sum(0))
    )

    def ours(x):
        w = bank.transform(x)
        return torch.cat([w.transpose(1, 2), bank.inverse(w)[..., None]], dim=2)

    def theirs(x):
        w = analysis.filter(x[..., None], method="exact").reshape(*x.shape, -1)
        return np.dstack([w, synthesis.filter(w, method="exact").reshape(x.shape)])

    for count in columns:
        x = signals(graph, count)
        name = f"{case}, {count} {'columns' if count > 1 else 'column'}"
        race_precisions(table, "Wavelets", name, ours, partial(theirs, x.numpy()), x)


def grow(table):
    def basis(nodes, k=None):
        return partial(FourierBasis, connected_graph(nodes), k=k)

    def wavelets(nodes):
        graph = connected_graph(nodes)
        return partial(Wavelets(FourierBasis(graph)).transform, signals(graph, 16).to(graph.device))

    def filtering(nodes):
        data = synthetic(nodes, degree=14)
        return partial(chebyshev_filter, Graph.from_data(data), data.x, heat)

    nodes = partial(table.growth, unit="nodes")
    nodes("Fourier basis", basis, 150, complexity="n^3", time=1000, memory=100)
    nodes("Partial Fourier basis", partial(basis, k=16), 2_000, complexity=r"m + nk \text{ a step}")
    nodes("Wavelets", wavelets, 150, complexity="n^2", time=100)
    nodes("Chebyshev filter", filtering, 10_000, complexity="Kmd")


def run(table):
    # With both components, PyGSP's partial basis lacks the second zero frequency.
    connected = LargestConnectedComponents()(datasets.load("minnesota"))
    roads = Graph.from_data(connected.to(default_device()))
    race_basis(table, "300 nodes", connected_graph(300))
    race_basis(table, "1,500 nodes with hubs", connected_graph(1_500, hubs=True))
    race_basis(table, "2,640 road junctions", roads, 16, invert=True)
    race_basis(table, "20,000 nodes with hubs", connected_graph(20_000, hubs=True), 16)

    large = connected_graph(50_000, hubs=True)
    race_filter(table, "2,640 road junctions, 1 column", roads, 1)
    race_filter(table, "50,000 nodes with hubs, 32 columns", large, 32)
    race_wavelets(table, "1,500 nodes", connected_graph(1_500), (1, 32))

    grow(table)
    table.refusal("Fourier basis", lambda: FourierBasis(large))
    table.refusal("Partial Fourier basis", lambda: FourierBasis(large, k=4_000))
