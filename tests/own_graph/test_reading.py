from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from scipy.sparse.csgraph import connected_components

import gdlbook
from gdlbook import Graph, bgnn, datasets, propagation
from gdlbook.graphbert import train_graph_bert
from gdlbook.hyperbolic import HGCN
from gdlbook.nodes import fit_classifier
from gdlbook.own_graph import to_tables
from gdlbook.spectral import ChebConv, train_gcn
from tests.helpers import no_stray_tensors

read_graph = partial(gdlbook.read_graph, verbose=False)
NO_EDGES = pd.DataFrame({"source": [], "target": []})


def nodes(n=60, **columns):
    return pd.DataFrame({"id": [f"n{i}" for i in range(n)]} | columns)


def parts(data):
    """0, 1 and 2 for training, validation and test nodes, and -1 for the rest."""
    return (data.train_mask + 2 * data.val_mask + 3 * data.test_mask - 1).tolist()


def test_results_carry_the_users_names():
    data = read_graph(pd.DataFrame({"SRC": [2, 0], "Dst": [0.0, 1.0]}), directed=True)
    assert data.node_names == ["2", "0", "1"]
    assert data.edge_index.T.tolist() == [[0, 1], [1, 2]]


def test_repeats_loops_and_isolated_nodes(capsys):
    edges = pd.DataFrame({"a": ["n0", "n0", "n1", "n2"], "b": ["n1", "n1", "n0", "n2"]})
    edges["calls"] = [1, 2, 2.5, 4]
    options = {"edge_columns": ("a", "b"), "weight_column": "CALLS"}
    dense = lambda data: Graph.from_data(data).adjacency.to_dense()[:3, :3].tolist()  # noqa: E731
    assert dense(read_graph(edges, nodes(4), **options)) == [[0, 3, 0], [3, 0, 0], [0, 0, 4]]
    one_way = read_graph(edges, nodes(4), directed=True, **options)
    assert dense(one_way) == [[0, 2.5, 0], [3, 0, 0], [0, 0, 4]]
    plain = gdlbook.read_graph(edges, nodes(4), edge_columns=("a", "b"))
    assert dense(plain) == [[0, 1, 0], [1, 0, 0], [0, 0, 1]]
    assert capsys.readouterr().out == (
        "Graph:    4 nodes and 2 two-way edges; 2 repeated edges merged; 1 self-loop; "
        "2 isolated nodes; ignored 'calls'\nFeatures: none\n"
    )


def test_networkx():
    club = nx.karate_club_graph()
    club.add_node("visitor")
    club.add_edge(0, 33)
    data = read_graph(club, target="club")
    assert data.node_names == [str(node) for node in club]
    assert (data.class_names, data.y[-1]) == (["Mr. Hi", "Officer"], -1)
    assert (Graph.from_data(data).adjacency.to_dense().numpy() == nx.to_numpy_array(club)).all()
    assert read_graph(nx.DiGraph([((0, 1), "b")]), directed=True).edge_index.tolist() == [[0], [1]]
    assert read_graph(nx.path_graph(2), directed=True).edge_index.shape == (2, 2)
    with pytest.raises(ValueError, match="repeats the id '1'"):
        read_graph(nx.Graph([(1, "1")]))


def test_empty_rows_of_a_dataframe_are_skipped():
    assert read_graph(NO_EDGES, pd.DataFrame({"id": [4, None, 2]})).node_names == ["4", "2"]


@pytest.mark.parametrize("index_name", [None, "id"])
def test_ids_in_the_index(index_name):
    table = pd.DataFrame({"v": [1, None]}, index=pd.Index(["b", "a"], name=index_name))
    assert read_graph(NO_EDGES, table).node_names == ["b", "a"]


@pytest.mark.parametrize(
    ("values", "task", "classes"),
    [
        ([10, 2, None] * 20, None, ["2", "10"]),
        ([True, False] * 30, None, ["False", "True"]),
        (["1", "2", "3+"] * 20, "classification", ["1", "2", "3+"]),
        ([0.5, 1.5] * 30, "classification", ["0.5", "1.5"]),
        ([0.5, 1.5] * 30, None, None),
        (range(60), None, None),
        ([1, 2, None] * 20, "regression", None),
    ],
)
def test_the_task_follows_from_the_target(values, task, classes):
    data = read_graph(NO_EDGES, nodes(y=values), target="Y", task=task)
    assert getattr(data, "class_names", None) == classes
    assert data.y.is_floating_point() == (classes is None)
    assert [part == -1 for part in parts(data)] == [value is None for value in values]


def test_a_large_offset_keeps_its_digits():
    values = 1e12 + np.arange(60) / 4
    assert read_graph(NO_EDGES, nodes(y=values), target="y").y.tolist() == values.tolist()


def test_splits_are_seeded_and_stratified():
    table = nodes(103, y=["common"] * 100 + ["rare"] * 3)
    first, again, other = (
        parts(read_graph(NO_EDGES, table, target="y", seed=s)) for s in (0, 0, 1)
    )
    assert first == again != other
    assert np.bincount(first[:100]).tolist() == [60, 20, 20]
    assert sorted(first[100:]) == [0, 1, 2]
    values = parts(read_graph(NO_EDGES, nodes(100, y=np.arange(100.0)), target="y"))
    assert all(np.bincount(tenth).tolist() == [6, 2, 2] for tenth in np.reshape(values, (10, 10)))


def test_a_split_from_a_column():
    table = nodes(
        6, y=list("ababa") + [None], Split=["Train", "train", "VALID", "test", "", "test"]
    )
    data = read_graph(NO_EDGES, table, target="y")
    assert parts(data) == [0, 0, 1, 2, -1, -1]
    assert list(data.table) == ["constant"]
    table = nodes(10, y=list("ab") * 5, part=["train"] * 8 + ["test"] * 2)
    assert np.bincount(parts(read_graph(NO_EDGES, table, target="y", split="part"))).tolist() == [
        6,
        2,
        2,
    ]


def test_a_split_by_time_keeps_ties_together():
    when = [f"{year}-01-31" for year in (2024, 2023, 2022, 2021, 2020)] * 2
    data = read_graph(NO_EDGES, nodes(10, y=list("ab") * 5, day=when), target="y", split="day")
    assert parts(data) == [2, 1, 0, 0, 0] * 2


def test_encoding_is_fitted_on_training_rows():
    table = nodes(
        5,
        size=[10, 15, 20, 1000, -5],
        town=["Ayr", None, "Ayr", "Hull", "Ayr"],
        late=[None, None, None, 1.0, 2.0],
        y=list("ababa"),
        split=["train"] * 3 + ["val", "test"],
    )
    before = table.copy()
    with no_stray_tensors():
        x = read_graph(NO_EDGES, table, target="y").x
    assert x.T.tolist() == [[0, 0.5, 1, 1, 0], [0, 1, 0, 0, 0], [1, 0, 1, 0, 1], [0] * 5]
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "lable"}, r"no column 'lable' .*did you mean 'label'.*'id', 'label'"),
        ({"edges": pd.DataFrame({"x": [], "y": [], "z": []})}, "pass edge_columns=.*'x', 'y'"),
        ({"edges": NO_EDGES.assign(src=[], dst=[])}, "pass edge_columns="),
        ({"edges": pd.DataFrame({"from": ["n0"], "to": ["n77"]})}, "row 0: 'n77' in column 'to'"),
        ({"nodes": pd.DataFrame({"who": ["a"], "label": [1]})}, "pass id_column=.*'who'"),
        ({"nodes": nodes(3, label=["a", "b", None])}, "too few labels in column 'label'"),
        ({"nodes": nodes(label="a")}, "too few labels in column 'label'"),
        ({"nodes": nodes(3, label=[1.5, np.inf, 2])}, "row 1: 'label' is infinite"),
        ({"nodes": nodes(6, label=list("ab") * 3, v=[[1]] * 6)}, "'v' holds lists"),
        ({"nodes": nodes(6, label=list("ab") * 3, split="tarin")}, "row 0: 'tarin'"),
        ({"nodes": nodes(6, label=list("ab") * 3, split="train")}, "no labelled test node"),
        ({"nodes": None, "edges": pd.DataFrame({"u": [0], "v": [1]})}, "needs a node table"),
        ({"task": "regression"}, "must hold numbers"),
        ({"task": "ranking"}, "task must be"),
        ({"features": ["label"]}, "cannot also be a feature"),
        ({"train": 0.9}, "sum to under 1"),
    ],
)
def test_bad_tables_are_refused(options, message):
    defaults = {"edges": NO_EDGES, "nodes": nodes(label=list("ab") * 30), "target": "label"}
    with pytest.raises(ValueError, match=message):
        read_graph(**defaults | options)


def test_tables_round_trip(device):
    source = datasets.block_model(80).to(device)
    with no_stray_tensors():
        data = read_graph(*to_tables(source), target="label").to(device)
    assert torch.equal(data.y, source.y)
    assert parts(data) == parts(source)
    assert torch.equal(data.edge_index, Graph.from_data(source).edge_index)


CLASSIFIERS = {
    "C&S": lambda d: propagation.correct_and_smooth(d, propagation.base_probabilities(d, epochs=2)),
    "GCN": lambda d: train_gcn(d, epochs=2).prediction,
    "ChebNet": lambda d: train_gcn(d, layer=ChebConv, epochs=2).prediction,
    "Graph-BERT": lambda d: train_graph_bert(d, k=3, epochs=1).prediction,
    "HGCN": lambda d: fit_classifier(HGCN(d.x.shape[1], 4).to(d.x.device), d, epochs=2).prediction,
}
FOR_BOTH_TASKS = {
    "label propagation": propagation.label_propagation,
    "RP": partial(propagation.residual_propagation, steps=5),
    "trees": lambda d: bgnn.fit_trees(d, trees=2).prediction,
    "GAT": lambda d: bgnn.fit_gnn(d, gnn="gat", epochs=2).prediction,
    "Res-GNN": lambda d: bgnn.fit_res_gnn(d, trees=2, epochs=2, folds=2).prediction,
    "BGNN": lambda d: bgnn.fit_bgnn(d, rounds=1, steps=1, trees=2).prediction,
}


@pytest.mark.parametrize("kind", ["classes", "values", "no features"])
def test_the_result_goes_straight_into_every_method(kind, device):
    edges, table = to_tables(datasets.block_model(60, features=1, degree=2))
    table = table.assign(town=["a", "b", None] * 20, day="2024-01-31").drop(columns="split")
    table.loc[:4, ["0", "label"]] = None
    data = read_graph(
        edges.assign(weight=2.5),
        table,
        target="label",
        task="regression" if kind == "values" else None,
        features=[] if kind == "no features" else None,
    ).to(device)
    _, component = connected_components(Graph.from_data(data).adjacency.to_scipy())
    reached = np.isin(component, component[data.train_mask.cpu().numpy()])
    for name, method in (FOR_BOTH_TASKS | ({} if kind == "values" else CLASSIFIERS)).items():
        result = method(data)
        assert result.numel() == (60 if kind == "values" else 240), name
        finite = result.isfinite().reshape(60, -1).all(1).cpu().numpy()
        unreached = (name, kind) == ("label propagation", "values")
        assert (finite == reached if unreached else finite).all(), name
