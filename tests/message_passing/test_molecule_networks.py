import copy
from functools import partial

import networkx as nx
import pytest
import torch
import torch_geometric.nn as pyg
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.testing import assert_close
from torch_geometric.data import Data

from gdlbook import Graph
from gdlbook.message_passing import (
    FingerprintConv,
    GatedConv,
    GatedGraphNetwork,
    NeuralFingerprint,
    circular_fingerprint,
    circular_identifiers,
)
from gdlbook.training import seeded
from gdlbook.whole_graphs import collate, fit_graphs
from tests.helpers import arcs, graphs, no_stray_tensors

MODELS = [
    partial(NeuralFingerprint, 3, hidden=6, length=5),
    partial(NeuralFingerprint, 3, hidden=6, length=5, head_units=8),
    partial(GatedGraphNetwork, 3, hidden=6),
    partial(GatedGraphNetwork, 3, hidden=6, squash=False),
]
few = settings(max_examples=12, deadline=None, derandomize=True)


def decorate(edge_index, n):
    """Random atoms of three kinds, and bond types that agree in both directions."""
    x = F.one_hot(torch.randint(3, (n,)), 3).float()
    return Data(x=x, edge_index=edge_index, edge_type=edge_index.sum(0) % 4, y=x[:, 0].sum()[None])


def example(n=9, seed=0):
    return decorate(arcs(nx.gnp_random_graph(n, 0.4, seed=seed)), n)


def shuffled(data):
    order, arc_order = torch.randperm(data.num_nodes), torch.randperm(data.num_edges)
    edge_index = order.argsort()[data.edge_index[:, arc_order]]
    return Data(x=data.x[order], edge_index=edge_index, edge_type=data.edge_type[arc_order]), order


def test_gated_layer_equals_the_dense_formula_on_a_directed_graph(device):
    edge_index, kinds = torch.randint(7, (2, 20)), torch.randint(4, (20,))
    layer, x = GatedConv(5).double(), torch.randn(7, 3).double()
    torch.nn.init.normal_(layer.bias)
    a = torch.zeros(4, 7, 7).double()
    a.index_put_((kinds, edge_index[1], edge_index[0]), torch.ones(20).double(), accumulate=True)
    h = F.pad(x, (0, 2))
    for _ in range(3):
        h = layer.gru((a @ h @ layer.weight).sum(0) + layer.bias, h)
    assert_close(layer.to(device)(*(t.to(device) for t in (x, edge_index, kinds))).cpu(), h)


def test_gated_layer_equals_pyg_with_one_type_and_tied_steps():
    data, ours, theirs = example(), GatedConv(5, edge_types=1), pyg.GatedGraphConv(5, 3)
    theirs.weight.data.copy_(ours.weight)
    theirs.rnn = ours.gru
    assert_close(ours(data.x, data.edge_index), theirs(data.x, data.edge_index))


@pytest.mark.parametrize("steps", [0, 1, 3])
def test_nodes_beyond_the_steps_have_no_influence(steps):
    x = torch.randn(6, 4, requires_grad=True)
    GatedConv(4, steps=steps)(x, arcs(nx.path_graph(6)))[0].sum().backward()
    assert x.grad.any(1).tolist() == [hops <= steps for hops in range(6)]


def test_gated_readout_equals_its_formula():
    data, model = example(), GatedGraphNetwork(3, hidden=4)
    rows = torch.cat([model.conv(data.x, data.edge_index, data.edge_type), data.x], 1)
    total = sum(model.gate(row).sigmoid() * model.value(row).tanh() for row in rows)
    assert_close(model.embed(data)[0], total.tanh())
    model.squash = False
    assert_close(model.embed(data)[0], total)


def test_fingerprint_layer_equals_a_loop_over_bonds(device):
    network = nx.wheel_graph(7)  # its hub is past max_degree
    network.add_edges_from([(1, 7), (7, 8)])
    data, layer = decorate(arcs(network), 10), FingerprintConv(3, 4)
    expected = layer.own(data.x).detach()
    for (u, v), kind in zip(data.edge_index.T.tolist(), data.edge_type, strict=True):
        slot = min(network.degree[v], 4) - 1
        expected[v] += data.x[u] @ layer.atom_weight[slot] + layer.bond_weight[slot, kind]
    data = data.to(device)
    assert_close(layer.to(device)(data.x, data.edge_index, data.edge_type).cpu(), expected)


def test_fingerprint_layer_equals_pyg_without_bond_features():
    data, ours, theirs = example(), FingerprintConv(3, 4), pyg.MFConv(3, 4, max_degree=4)
    ours.bond_weight.data.zero_()
    for degree in range(5):
        weights = {"weight": ours.atom_weight[degree - 1].T, "bias": ours.own.bias}
        theirs.lins_l[degree].load_state_dict(weights)
        theirs.lins_r[degree].weight = ours.own.weight
    assert_close(ours(data.x, data.edge_index), theirs(data.x, data.edge_index))


@few
@given(graphs(), st.integers(0, 3))
def test_fingerprints_sum_to_atoms_times_layers_plus_one(graph, radius):
    data = decorate(graph.edge_index, graph.num_nodes)
    total = graph.num_nodes * (radius + 1)
    assert circular_fingerprint(data, radius=radius, length=7).sum() == total
    neural = NeuralFingerprint(3, radius=radius).eval().embed(data)
    assert neural.sum().item() == pytest.approx(total, rel=1e-5)


@few
@given(graphs())
def test_layers_are_equivariant_and_readouts_invariant(graph):
    data = decorate(graph.edge_index, graph.num_nodes)
    other, order = shuffled(data)
    for layer in GatedConv(4), FingerprintConv(3, 4):
        first, second = (layer(d.x, d.edge_index, d.edge_type) for d in (data, other))
        assert_close(first[order], second)
    for embed in [circular_fingerprint, *(make().eval().embed for make in MODELS)]:
        assert_close(embed(data), embed(other))


@few
@given(graphs())
def test_identifiers_split_atoms_as_weisfeiler_lehman_does(graph):
    data = decorate(graph.edge_index, graph.num_nodes)
    colours = data.x.argmax(1).tolist()
    for row in circular_identifiers(data, radius=3).tolist():
        assert len(set(row)) == len(set(colours)) == len(set(zip(row, colours, strict=True)))
        heard = [[] for _ in colours]
        for (u, v), kind in zip(data.edge_index.T.tolist(), data.edge_type.tolist(), strict=True):
            heard[v].append((kind, colours[u]))
        colours = [(own, *sorted(rest)) for own, rest in zip(colours, heard, strict=True)]


def test_hashes_fill_the_fingerprint_evenly():
    atoms = Data(x=torch.arange(6400.0)[:, None], edge_index=torch.zeros(2, 0).long())
    counts = circular_fingerprint(atoms, radius=0, length=64)
    assert 60 < counts.min() <= counts.max() < 140


def test_a_molecule_gets_one_answer_alone_or_in_a_batch():
    batch = [example(n, seed=n) for n in (1, 6, 9)]
    for function in [circular_fingerprint, *(make().eval() for make in MODELS)]:
        assert_close(function(collate(batch)), torch.cat([function(data) for data in batch]))


@pytest.mark.parametrize("targets", [1, 3])
@pytest.mark.parametrize("classes", [False, True])
def test_contributions_add_up_to_the_prediction(targets, classes):
    batch, model = [example(n, seed=n) for n in (4, 6, 9)], MODELS[0]()
    for graph in batch:
        graph.y = torch.randint(2, (targets,)) if classes else 10 * torch.randn(targets)
    fit_graphs(model, batch[:2], batch[2:], epochs=2)
    shares, constant = model.contributions(batch[1])
    assert_close(shares.sum((0, 1)) + constant, model(batch[1])[0], atol=1e-4, rtol=1e-5)
    with pytest.raises(ValueError, match="linear head"):
        MODELS[1]().contributions(batch[1])


@pytest.mark.parametrize("make", MODELS)
def test_training_learns_to_count_atoms_in_the_targets_units(make):
    data = [example(4 + seed % 5, seed) for seed in range(100)]
    for graph in data:
        graph.y = 1000 + 50 * graph.y
    before, model, val = copy.deepcopy(data[0]), make(), collate(data[80:])
    history = fit_graphs(model, data[:80], data[80:], epochs=40, batch_size=40, lr=0.05).history
    assert history.best_score == pytest.approx(F.mse_loss(model(val), val.y).sqrt().item())
    assert history.best_score < 0.6 * val.y.std()
    assert all(torch.equal(data[0][key], value) for key, value in before)


@pytest.mark.parametrize("make", MODELS[::2])
def test_a_prediction_does_not_read_the_label_and_a_seed_repeats(make):
    train, test, answers = [example(6, seed) for seed in range(6)], example(), []
    for label in 0.0, torch.nan:
        test.y = torch.tensor([label])
        with seeded(0):
            fit_graphs(model := make(), train[:4], train[4:], epochs=2)
        answers.append(model(test))
    assert torch.equal(*answers)


@pytest.mark.parametrize("make", MODELS[::2])
def test_no_stray_tensors(make, device):
    batch, model = [example(5, seed).to(device) for seed in range(3)], make().to(device)
    joined = collate(batch)
    with no_stray_tensors():
        outputs = model(joined), model(batch[0]), circular_fingerprint(joined)
    assert all(output.device.type == device.type for output in outputs)


def test_edited_bond_types_are_noticed():
    data = example()
    for layer in GatedConv(4), FingerprintConv(3, 4):
        layer(data.x, data.edge_index, data.edge_type)
        data.edge_type.add_(1).remainder_(4)
        fresh = layer(data.x, data.edge_index.clone(), data.edge_type.clone())
        assert_close(layer(data.x, data.edge_index, data.edge_type), fresh)


@pytest.mark.parametrize("function", [MODELS[0](), MODELS[2](), circular_fingerprint])
def test_bad_arcs_are_named(function):
    x, edge_index = torch.ones(2, 3), torch.tensor([[0, 1], [1, 0]])
    with pytest.raises(ValueError, match=r"edge 0 \(0 -> 2\)"):
        function(Data(x=x, edge_index=2 * edge_index))
    with pytest.raises(ValueError, match="one integer for each of the 2 arcs"):
        function(Data(x=x, edge_index=edge_index, edge_type=torch.ones(2)))
    if function is not circular_fingerprint:
        with pytest.raises(ValueError, match="edge 1 has type 4"):
            function(Data(x=x, edge_index=edge_index, edge_type=torch.tensor([0, 4])))


def test_bad_input_is_refused():
    good, unmeasured, untyped = example(), example(), example()
    unmeasured.y, untyped.edge_type = torch.tensor([torch.nan]), None
    with pytest.raises(ValueError, match="graph 0 of val needs a finite y"):
        fit_graphs(MODELS[0](), [good], [unmeasured])
    with pytest.raises(ValueError, match="train needs at least one graph"):
        fit_graphs(MODELS[0](), [], [good])
    with pytest.raises(ValueError, match="graph 1 has no edge_type"):
        collate([good, untyped])
    with pytest.raises(ValueError, match="hidden must be at least 40"):
        GatedGraphNetwork(40)
    with pytest.raises(ValueError, match="limited to"):
        circular_fingerprint(good, length=10**10)


def test_graphs_with_different_extras_can_be_collated():
    plain, named = example(), example()
    plain.y, named.name = None, "named"
    for pair in [plain, named], [named, plain]:
        assert collate(pair).num_graphs == 2
        assert collate(pair).y is None


@pytest.mark.parametrize("layer", [GatedConv(4), FingerprintConv(3, 4)])
def test_a_data_brings_its_types_and_a_graph_has_none(layer):
    data = example()
    graph, typed = Graph.from_data(data), layer(data.x, data.edge_index, data.edge_type)
    assert_close(layer(data.x, data), typed)
    assert_close(layer(data.x, graph), layer(data.x, data, 0 * data.edge_type))
    assert not torch.allclose(layer(data.x, graph), typed)
    with pytest.raises(ValueError, match="9 nodes but the input has 8 rows"):
        layer(data.x[:8], graph)
    with pytest.raises(ValueError, match="reorders its arcs"):
        layer(data.x, graph, data.edge_type)


@pytest.mark.parametrize("make", MODELS[::2])
def test_lone_atoms_can_be_trained_on(make):
    dust = Data(x=torch.eye(3), edge_index=torch.zeros(2, 0).long())
    model = make()
    model(dust).sum().backward()
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.grad is not None)
    assert model.head.weight.grad.any()
