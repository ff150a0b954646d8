import networkx as nx
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.data import Data

from gdlbook import datasets
from gdlbook.matching import (
    Pair,
    align_networks,
    edges_preserved,
    fit_aligner,
    noisy_copy,
    with_degree_features,
)
from gdlbook.training import seeded
from tests.helpers import arcs, graphs, no_stray_tensors


def data(network):
    return Data(
        edge_index=arcs(nx.convert_node_labels_to_integers(network)), num_nodes=len(network)
    )


def edge_set(edge_index):
    return set(map(frozenset, edge_index.T.tolist()))


@pytest.fixture(scope="module")
def model():
    with seeded(0):
        return fit_aligner(data(nx.les_miserables_graph()), steps=80).model


@settings(max_examples=40, deadline=None, derandomize=True)
@given(graphs(), st.sampled_from([0, 0.3, 50]), st.sampled_from([0, 0.3, 1]))
def test_noisy_copy_changes_exactly_the_stated_edges(graph, add, remove):
    n = graph.num_nodes
    network = Data(edge_index=graph.edge_index, num_nodes=n)
    source, target, truth = noisy_copy(network, add=add, remove=remove)
    before, after = edge_set(truth[source.edge_index]), edge_set(target.edge_index)
    m = len(before)
    assert sorted(truth.tolist()) == list(range(n))
    assert len(before - after) == round(remove * m)
    assert len(after - before) == min(round(add * m), n * (n - 1) // 2 - m)
    assert target.num_edges == 2 * len(after)
    expected = 100 * len(before & after) / m if m else 100
    assert edges_preserved(source, target, truth) == pytest.approx(expected)


def test_an_unseen_network_is_aligned(model):
    source, target, truth = noisy_copy(data(nx.barabasi_albert_graph(60, 3, seed=0)), add=0.03)
    partners = align_networks(source, target, model=model)
    assert (partners == truth).float().mean() > 0.8
    assert torch.equal(partners, align_networks(source, target, model=model))


def test_restarts_help_on_a_symmetric_network(model):
    source, target, _ = noisy_copy(data(nx.cycle_graph(12)))
    once, best = (
        edges_preserved(source, target, align_networks(source, target, model=model, restarts=k))
        for k in (0, 3)
    )
    assert best > once


@pytest.mark.parametrize(("n1", "n2"), [(5, 3), (3, 5), (1, 1)])
@pytest.mark.parametrize("shape", [nx.path_graph, nx.empty_graph])
def test_partners_are_distinct_for_any_sizes(model, shape, n1, n2):
    partners = align_networks(data(shape(n1)), data(shape(n2)), model=model, rounds=2)
    found = partners[partners >= 0].tolist()
    assert (len(partners), len(found), len(set(found))) == (n1, min(n1, n2), min(n1, n2))


def test_loops_and_repeated_arcs_are_ignored():
    star = data(nx.star_graph(4))
    untidy = Data(edge_index=torch.cat([star.edge_index, torch.tensor([[0, 2], [1, 2]])], 1))
    untidy.num_nodes = 5
    source, target, _ = with_degree_features(Pair(star, untidy))
    assert torch.equal(source.x, target.x)
    assert source.edge_attr.unique(dim=0).tolist() == [[0.5, 0.5], [1.0, 0.5]]


def test_weights_are_ignored_even_if_negative():
    star = data(nx.star_graph(4))
    signed = Data(edge_index=star.edge_index, edge_weight=torch.randn(8), num_nodes=5)
    assert edges_preserved(signed, star, torch.arange(5)) == 100


def test_a_fit_is_not_taken_for_its_model():
    path = data(nx.path_graph(3))
    with pytest.raises(TypeError, match=r"fit\.model"):
        align_networks(path, path, model=fit_aligner(path, steps=1))


def test_everything_stays_on_the_device(device):
    network = data(nx.disjoint_union(nx.path_graph(3), nx.empty_graph(4))).to(device)
    aligner = fit_aligner(network, steps=1, piece=5).model
    with no_stray_tensors():
        source, target, _ = noisy_copy(network, add=0.5)
        partners = align_networks(source, target, model=aligner, rounds=1)
    assert partners.device == network.edge_index.device


def test_bad_networks_are_refused_before_training():
    path = data(nx.path_graph(3))
    for network, message in [
        (Data(edge_index=torch.tensor([[0, 1, 2], [1, 2, 0]]), num_nodes=3), "no reverse"),
        (Data(edge_index=torch.tensor([[0], [7]]), num_nodes=3), "0 -> 7"),
        (Data(edge_index=path.edge_index, num_nodes=10**7), "limited to 5,000"),
    ]:
        with pytest.raises(ValueError, match=message):
            align_networks(path, network)
    with pytest.raises(ValueError, match="remove"):
        noisy_copy(path, remove=5)


def test_the_mushroom_body_has_its_published_size():
    fly = datasets.load("mushroom-body")
    assert (fly.num_nodes, fly.num_edges, len(fly.y.unique())) == (209, 7425, 4)
    assert datasets.load("mushroom-body", min_synapses=3).edge_weight.min() == 3
    with pytest.raises(ValueError, match="at least 1"):
        datasets.load("mushroom-body", min_synapses=0)


def test_yeast_reads_an_edge_list(tmp_path, monkeypatch):
    (tmp_path / "edges.txt").write_text("0 1\n5 2\n")
    monkeypatch.setattr("gdlbook.datasets.yeast.fetch", lambda *_, **__: tmp_path / "edges.txt")
    assert datasets.load("yeast", noise=5).edge_index.tolist() == [[0, 1, 2, 5], [1, 0, 5, 2]]
    with pytest.raises(ValueError, match="per cent"):
        datasets.load("yeast", noise=0.05)
