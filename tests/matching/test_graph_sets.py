import networkx as nx
import numpy as np
import pytest
import torch

from gdlbook import datasets
from gdlbook.datasets import edit_distances
from gdlbook.matching import edit_distance, edit_distance_matrix
from tools.bundle.bytecode_graphs import control_flow
from tools.bundle.small_graphs import fingerprint


def test_bundled_labels_are_exact_and_molecules_distinct():
    data = datasets.load("molecule-distances")
    assert [len(split.graphs) for split in data.values()] == [144, 48, 48]
    for graphs, distances in data.values():
        assert torch.equal(edit_distance_matrix(graphs[-8:]), distances[-8:, -8:])
    assert len({fingerprint(graph) for split in data.values() for graph in split.graphs}) == 240


def test_no_function_or_graph_crosses_splits():
    data, owner = datasets.load("control-flow"), {}
    functions = [set(split.groups.tolist()) for split in data.values()]
    assert list(map(len, functions)) == [480, 60, 60]
    assert len(set.union(*functions)) == 600
    for graphs, groups in data.values():
        for graph, group in zip(graphs, groups.tolist(), strict=True):
            assert owner.setdefault(fingerprint(graph), group) == group
            assert len(nx.descendants(graph, 0)) == len(graph) - 1


def test_control_flow_of_a_branch():
    labels, arcs = control_flow("def f(x):\n    if x:\n        return 1\n    raise x")
    assert labels == ["branch", "raise", "return"]
    assert arcs == [(0, 1, "jump"), (0, 2, "next")]


def test_copies_are_near_their_base():
    graphs = datasets.preferential_attachment(8, copies=2, edits=1)
    assert all(5 <= len(graph) <= 8 for graph in graphs)
    for base, *copies in zip(*[iter(graphs)] * 3, strict=True):
        assert nx.is_connected(base)
        dearest = 2 + 2 * max(degree for _, degree in base.degree)
        assert all(1 <= edit_distance(base, copy) <= dearest for copy in copies)
    again = datasets.preferential_attachment(8, copies=2, edits=1)
    assert all(map(nx.utils.graphs_equal, graphs, again, strict=True))
    with pytest.raises(ValueError, match="nodes must be a range"):
        datasets.preferential_attachment(nodes=(8, 5))


def test_early_nodes_become_hubs():
    graphs = datasets.preferential_attachment(10, copies=0, nodes=(60, 60))
    assert sum(g.degree[0] for g in graphs) > 3 * sum(g.degree[59] for g in graphs)


def test_reads_the_released_layout(tmp_path, monkeypatch):
    arrays = {
        "dists": np.zeros((1, 1)),
        "0.attr_matrix": np.array([[8.0], [32.0], [8.0]]),
        "0.adj_matrix.indptr": np.array([0, 1, 2, 2]),
        "0.adj_matrix.indices": np.array([1, 0]),
        "0.edge_attr_matrix": np.array([[2.0], [2.0]]),
    }
    np.savez(tmp_path / "set.npz", **arrays)
    monkeypatch.setattr(edit_distances, "fetch", lambda *_, **__: tmp_path / "set.npz")
    (graph,) = datasets.load("aids-distances")["val"].graphs
    assert list(graph.nodes(data="label")) == [(0, 8), (1, 32), (2, 8)]
    assert list(graph.edges(data="label")) == [(0, 1, 2)]
