"""**Layers:** a forward and backward pass in float32, with shared weights, on a batch that both
sides have seen before. Molecules have 32 channels. PyG's `GatedGraphConv` has no bond types, so the
typed layer is set against `RGCNConv` and a `GRUCell`, and the untyped one against `GatedGraphConv`.
`MFConv` is the fingerprint layer without bond features, so ours runs with its bond weights at
zero. Text GCN has 200 hidden units and dropout 0.5; its peer uses PyG's normalisation once, and
then torch's CSR product, with the transpose known to be the same matrix.

**Circular fingerprints:** a table of 2,048 counts at radius 2, from molecules that each side holds
in its own form. RDKit is given our atom features and keeps redundant environments. Its hashes are
not ours, so we compare the numbers of distinct identifiers."""

import warnings
from functools import partial

import numpy as np
import torch
import torch_geometric.nn as pyg
from rdkit import Chem
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
from torch.nn import functional as F
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor

from benchmarks.speed_table import agreement
from benchmarks.workloads import synthetic, with_gradients
from gdlbook import datasets, default_device
from gdlbook import message_passing as mp
from gdlbook.datasets.molecules import BONDS
from gdlbook.message_passing import FingerprintConv, GatedConv, TextGCN, text_graph
from gdlbook.whole_graphs import collate


def race(table, method, case, ours, name, peer, *, check=None):
    """Each side is a forward pass, and the tensors that it has to give gradients to."""
    check = check or agreement(ours[0](), peer[0](), tolerance=1e-4)
    table.add(method, case, with_gradients(*ours), {name: with_gradients(*peer)}, check=check)


@torch.no_grad()
def layers():
    """Our three layers, each with PyG's counterpart holding the same weights."""
    typed, relational = GatedConv(32), pyg.RGCNConv(32, 32, 4, aggr="add", root_weight=False)
    relational.load_state_dict({"weight": typed.weight, "bias": typed.bias})
    untyped, gated = GatedConv(32, edge_types=1), pyg.GatedGraphConv(32, 3)
    gated.weight.copy_(untyped.weight)
    gated.rnn = untyped.gru
    conv, mf = FingerprintConv(32, 32), pyg.MFConv(32, 32, max_degree=4)
    conv.bond_weight.zero_()
    for degree, (neighbours, own) in enumerate(zip(mf.lins_l, mf.lins_r, strict=True)):
        neighbours.load_state_dict(
            {"weight": conv.atom_weight[degree - 1].T, "bias": conv.own.bias}
        )
        own.weight.copy_(conv.own.weight)
    return torch.nn.ModuleList([typed, relational, untyped, gated, conv, mf]).to(default_device())


def molecules(table, graphs):
    batch = collate(graphs, device=default_device())
    arcs, kinds, size = batch.edge_index, batch.edge_type, f"{len(graphs)} molecules"
    x = torch.randn(batch.num_nodes, 32, device=arcs.device, requires_grad=True)
    typed, relational, untyped, gated, conv, mf = layers()

    def three_steps():
        h = x
        for _ in range(3):
            h = typed.gru(relational(h, arcs, kinds), h)
        return h

    def side(layer, *graph):
        return partial(layer, x, *graph), [x, *layer.parameters()]

    steps = three_steps, [x, *relational.parameters(), *typed.gru.parameters()]
    for method, case, ours, name, peer in (
        ("Gated layer", "4 bond types, ", side(typed, arcs, kinds), "RGCNConv", steps),
        ("Gated layer", "1 type, ", side(untyped, arcs), "GatedGraphConv", side(gated, arcs)),
        ("Fingerprint layer", "", side(conv, arcs, kinds), "MFConv", side(mf, arcs)),
    ):
        race(table, method, case + size, ours, f"PyG {name}", peer)


def many_types(table):
    data = synthetic(5000, features=32, hubs=True)
    x, arcs, kinds = data.x, data.edge_index, data.edge_index.sum(0) % 32
    ours = GatedConv(32, edge_types=32, steps=1).to(x.device)
    theirs = pyg.RGCNConv(32, 32, 32, aggr="add", root_weight=False).to(x.device)
    theirs.load_state_dict({"weight": ours.weight, "bias": ours.bias})
    own = partial(ours, x, arcs, kinds), ours.parameters()
    peer = (
        lambda: ours.gru(theirs(x, arcs, kinds), x),
        [*theirs.parameters(), *ours.gru.parameters()],
    )
    race(
        table, "Gated layer", "32 types, 5,000 nodes with hubs, one step", own, "PyG RGCNConv", peer
    )


def circular(table, graphs):
    def convert(graph):
        mol = Chem.RWMol()
        for _ in graph.elements:
            mol.AddAtom(Chem.Atom("C"))  # the features below say what it is
        for (u, v), kind in zip(graph.edge_index.T.tolist(), graph.edge_type.tolist(), strict=True):
            if u < v:
                mol.AddBond(u, v, Chem.BondType.names[BONDS[kind].upper()])
        features = (graph.x.long() << torch.arange(21)).sum(1).tolist()
        return {"mol": mol, "customAtomInvariants": features}

    mols, batch = [convert(g) for g in graphs], collate(graphs, device=default_device())
    morgan = GetMorganGenerator(radius=2, fpSize=2048, includeRedundantEnvironments=True)
    for graph, mol in zip(graphs[:64], mols, strict=False):
        theirs = morgan.GetSparseCountFingerprint(**mol).GetNonzeroElements()
        counts = mp.circular_identifiers(graph).unique(return_counts=True)[1]
        assert graph.num_nodes == 1 or sorted(theirs.values()) == sorted(counts.tolist())
    table.add(
        "Circular fingerprint",
        f"{len(graphs)} molecules",
        lambda: mp.circular_fingerprint(batch),
        {"RDKit": lambda: np.stack([morgan.GetCountFingerprintAsNumPy(**mol) for mol in mols])},
        check="equal counts of identifiers",
    )


class SymmetricProduct(torch.autograd.Function):
    """Spares torch the transpose that it would build in every backward pass."""

    @staticmethod
    def forward(ctx, matrix, x):
        ctx.matrix = matrix
        return matrix @ x

    @staticmethod
    def backward(ctx, grad):
        return None, ctx.matrix @ grad


def text(table, texts):
    graph = text_graph(texts).graph.to(default_device())
    n, product = graph.num_nodes, SymmetricProduct.apply
    model = TextGCN(n, 8).to(graph.device).eval()
    a_hat = to_torch_csr_tensor(*gcn_norm(graph.edge_index, graph.edge_weight.float(), n), size=n)

    def peer():
        h = F.dropout(product(a_hat, model.table).relu(), 0.5, model.training)
        return product(a_hat, h @ model.second.weight) + model.second.bias

    check = agreement(model(None, graph), peer(), tolerance=1e-5)
    model.train()
    case = f"{len(texts):,} texts"
    ours = partial(model, None, graph), model.parameters()
    race(table, "Text GCN", case, ours, "torch CSR", (peer, model.parameters()), check=check)


def growth(table, train, texts):
    def on_molecules(work):
        def prepare(count):
            batch = collate((train[:300] * (count // 300)), device=default_device())
            return work(batch)

        return prepare

    def of_model(model):
        model.to(default_device())
        return on_molecules(lambda batch: with_gradients(partial(model, batch), model.parameters()))

    for method, prepare, complexity in (
        ("Gated graph network", of_model(mp.GatedGraphNetwork(21)), "(n + m)d^2"),
        ("Neural fingerprint", of_model(mp.NeuralFingerprint(21)), "md + nd^2"),
        (
            "Circular fingerprint",
            on_molecules(lambda b: lambda: mp.circular_fingerprint(b)),
            "nd + m",
        ),
    ):
        table.growth(method, prepare, 600, unit="molecules", complexity=complexity)

    def corpus(count):
        return [texts[i % len(texts)] for i in range(0, 7 * count, 7)]

    def build(count):
        chosen = corpus(count)
        return lambda: text_graph(chosen)

    def classify(count):
        graph = text_graph(corpus(count)).graph.to(default_device())
        model = TextGCN(graph.num_nodes, 8).to(graph.device)
        return with_gradients(partial(model, None, graph), model.parameters())

    table.growth("Text graph", build, 4000, unit="texts", complexity="tw^2")
    table.growth("Text GCN", classify, 4000, unit="texts", complexity="(n + m)d")
    table.refusal("Circular fingerprint", lambda: mp.circular_fingerprint(train[0], length=10**9))


def run(table):
    train, texts = datasets.load("solubility")["train"], datasets.load("glosses").texts
    for graphs in train[:64], train:
        molecules(table, graphs)
        circular(table, graphs)
    many_types(table)
    with warnings.catch_warnings(action="ignore"):  # torch warns of unchecked CSR
        text(table, texts[::10])
        text(table, texts)
    growth(table, train, texts)
