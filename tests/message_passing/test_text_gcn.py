import math
from itertools import permutations

import pytest
import torch
import torch_geometric.nn as pyg
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close
from torch_geometric.data import Data

from gdlbook import datasets
from gdlbook.message_passing import TextGCN, text_graph, train_text_gcn
from gdlbook.nodes import accuracy
from gdlbook.training import seeded
from tests.helpers import mask, no_stray_tensors, scramble_test_labels


def test_weights_by_hand():
    graph, words = text_graph(["Red fox, red", "red wine", "white wine"], min_count=1)
    a, node = graph.adjacency.to_dense(), {word: 3 + i for i, word in enumerate(words)}
    assert a[0, node["red"]] == pytest.approx(2 * math.log(3 / 2))
    assert a[0, node["fox"]] == pytest.approx(math.log(3))
    assert a[node["red"], node["fox"]] == pytest.approx(math.log(3 / 2))
    assert a[node["red"], node["wine"]] == 0  # their PMI is log(3 / 4)
    assert graph.is_undirected


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.sampled_from("abcde"), max_size=8), max_size=6), st.integers(1, 5))
def test_graph_equals_enumeration(documents, window):
    documents = [*documents, ["a"]]
    graph, words = text_graph([" ".join(d) for d in documents], window=window, min_count=1)
    n = len(documents)
    runs = [d[i : i + window] for d in documents if d for i in range(max(1, len(d) - window + 1))]
    expected = torch.zeros(n + len(words), n + len(words)).double()

    def count(groups, *wanted):
        return sum(set(wanted) <= set(group) for group in groups)

    for j, word in enumerate(words, n):
        for i, document in enumerate(documents):
            weight = document.count(word) * math.log(n / count(documents, word))
            expected[i, j] = expected[j, i] = weight
    for (i, u), (j, v) in permutations(enumerate(words, n), 2):
        ratio = count(runs, u, v) * len(runs) / (count(runs, u) * count(runs, v))
        expected[i, j] = math.log(max(ratio, 1))
    assert_close(graph.adjacency.to_dense(), expected)
    assert (graph.edge_weight > 0).all()


def test_rare_and_stop_words_go_and_leave_isolated_documents():
    graph, words = text_graph(["the fox", "the old fox", "the end", ""], stop_words=["the"])
    assert words == ["fox"]
    assert graph.degree[2:4].tolist() == [0, 0]
    assert TextGCN(5, 2)(None, graph).isfinite().all()


def test_model_equals_pyg_on_the_identity(device):
    graph = text_graph(["red fox", "red wine", "white wine"], min_count=1).graph.to(device)
    model = TextGCN(7, 2, hidden=4).to(device).eval()
    first, second = pyg.GCNConv(7, 4, bias=False).to(device), pyg.GCNConv(4, 2).to(device)
    first.lin.weight.data, second.lin.weight.data = model.table.T, model.second.weight.T
    edges = graph.edge_index, graph.edge_weight.float()
    with no_stray_tensors():
        ours = model(None, graph)
    assert_close(ours, second(first(torch.eye(7, device=device), *edges).relu(), *edges))


def test_it_learns_and_never_reads_test_labels(device):
    full = datasets.load("glosses")
    data = datasets.random_split(Data(y=full.y[::8], num_nodes=600))
    graph, outputs = text_graph(full.texts[::8]).graph, []
    for version in data, scramble_test_labels(data):
        version = version.to(device)
        with seeded(0), no_stray_tensors():
            outputs.append(train_text_gcn(version, graph, hidden=32, epochs=30).prediction)
    assert_close(*outputs)
    assert accuracy(outputs[0], data, "test_mask") > 45  # chance is 12.5


def test_bad_input_is_refused():
    with pytest.raises(TypeError, match="not one string"):
        text_graph("red fox")
    with pytest.raises(TypeError, match="text 1 is nan"):
        text_graph(["red fox", math.nan])
    with pytest.raises(ValueError, match="lower min_count"):
        text_graph(["red fox"])
    with pytest.raises(ValueError, match="window"):
        text_graph(["red red"], window=0)
    graph = text_graph(["red fox", "red wine"]).graph
    with pytest.raises(ValueError, match="train again"):
        TextGCN(9, 2)(None, graph)
    data = Data(y=torch.arange(5), train_mask=mask(5, [0]), val_mask=mask(5, [1]), num_nodes=5)
    with pytest.raises(ValueError, match="all the texts"):
        train_text_gcn(data, graph)
    data.train_mask = data.train_mask.long()
    with pytest.raises(ValueError, match="train_mask"):
        train_text_gcn(data, graph)
