import networkx as nx
import pytest
import torch
from hypothesis import given
from torch.nn.functional import one_hot
from torch.testing import assert_close
from torch_geometric.data import Data

from gdlbook import Graph, datasets, spectral
from gdlbook.nodes import accuracy
from gdlbook.spectral import signals
from tests.helpers import arcs, graphs, no_stray_tensors


@given(graphs())
def test_clusters_are_edges_or_single_nodes_and_weight_is_kept(graph):
    coarse, cluster = spectral.coarsen(graph)
    a, members = graph.adjacency.to_dense(), one_hot(cluster).double()
    assert_close(coarse.adjacency.to_dense(), members.T @ a @ members)
    assert cluster.bincount().max() <= 2
    assert all(i == j or a[i, j] > 0 for i, j in spectral.cluster_members(cluster)[:, [0, -1]])


@given(graphs())
def test_pooling_takes_each_clusters_maximum_even_if_negative(graph):
    cluster, x = spectral.coarsen(graph, levels=2)[1], -torch.rand(graph.num_nodes, 3)
    expected = torch.stack([x[cluster == c].amax(0) for c in cluster.unique()])
    assert_close(spectral.max_pool(x, spectral.cluster_members(cluster)), expected)


def test_a_node_pairs_with_the_neighbour_that_needs_it_most():
    graph = Graph(arcs(nx.Graph([(0, 1), (0, 2), (1, 3), (1, 4)])))
    assert spectral.match_pairs(graph, torch.arange(5)).tolist() == [0, 1, 0, 1, 2]


def test_an_order_that_misses_a_node_is_refused():
    with pytest.raises(ValueError, match="lacks node 2"):
        spectral.match_pairs(Graph(arcs(nx.path_graph(3))), torch.tensor([0]))


def test_floating_point_labels_are_refused():
    data = datasets.random_split(Data(x=torch.eye(10), y=torch.arange(10) % 2))
    data.y = data.y.float()
    with pytest.raises(ValueError, match="floating point"):
        spectral.fit_signals(torch.nn.Linear(10, 2), data)


def test_the_rate_of_fit_signals_falls_once_an_epoch(monkeypatch):
    rates, descend = [], signals.descend

    def watched(optimizer, loss):
        rates.append(optimizer.param_groups[0]["lr"])
        return descend(optimizer, loss)

    monkeypatch.setattr(signals, "descend", watched)
    train = torch.arange(10) < 5
    data = Data(x=torch.eye(10), y=torch.arange(10) % 2, train_mask=train, val_mask=~train)
    spectral.fit_signals(torch.nn.Linear(10, 2), data, epochs=3, batch_size=3, lr=1)
    assert rates == pytest.approx([1, 1, 0.75, 0.75, 0.25, 0.25])


def test_a_pooled_network_learns_on_any_device(device):
    y = torch.arange(200) % 2
    x = 0.02 * torch.randn(200, 16) + torch.eye(16)[15 * y]  # a spike in one of two corners
    data = datasets.random_split(Data(x=x, y=y)).to(device)
    graph = spectral.pixel_graph(4)[0].to(device)
    with no_stray_tensors():
        assert spectral.coarsen(graph, levels=2)[1].device == graph.device
    model = spectral.SignalClassifier(
        graph, lambda i, o, _: spectral.ChebConv(i, o), channels=(4, 4), levels=1, classes=2
    )
    assert accuracy(spectral.fit_signals(model, data, epochs=15).prediction, data, "test_mask") > 95
