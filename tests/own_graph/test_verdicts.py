"""The comparison picks, claims and returns only what is true."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.transforms import LargestConnectedComponents

from gdlbook import compare, datasets, read_graph
from gdlbook.bgnn import fit_trees
from gdlbook.nodes import accuracy
from gdlbook.own_graph import to_tables
from gdlbook.own_graph.comparing import networks, planning
from gdlbook.tables import node_table
from tests.own_graph.test_compare import brief  # noqa: F401 (a fixture)


def ring(**columns):
    """A node table with these columns, on a ring of all but its last nodes."""
    nodes = pd.DataFrame(columns).rename_axis("id").reset_index()
    ends = np.random.default_rng(1).permutation(len(nodes))[:-20]
    return pd.DataFrame({"from": ends, "to": np.roll(ends, 1)}), nodes


def read(tables, **options):
    return read_graph(*tables, target="y", verbose=False, **options)


def test_a_rare_class_that_is_found_is_predicted():
    fraud = np.arange(1000) % 67 == 0
    tables = ring(y=np.where(fraud, "fraud", "ok"), flag=fraud)
    report = compare(read(tables), methods=["linear", "trees"])
    assert report.winner != "constant"
    assert (report.predictions["prediction"] == report.predictions["label"]).all()
    assert "Do not rely on it" in str(report)  # three frauds in each part prove little


def test_the_graph_helped_only_if_a_model_without_it_lost():
    data = datasets.block_model(600, homophily=0.9, signal=0.7)
    alone, beside = (compare(data, methods=m) for m in (["GCN"], ["GCN", "linear"]))
    assert (alone.beats_constant, alone.graph_helped, beside.graph_helped) == (True, False, True)
    assert "graph helped" not in str(alone)
    assert "no model without the graph was run" in str(alone)


@pytest.mark.usefixtures("brief")
@pytest.mark.parametrize("kind", ["tensor", "words", "table", "values"])
def test_every_returned_model_gives_the_reported_predictions(kind, device):
    data = datasets.block_model(120, features=3, signal=2)
    data.x, data.y = 1000 + 50 * data.x, data.y.clamp(max=2) // 2  # unequal classes
    data.num_classes = 2
    if kind == "words":
        data.x = (torch.rand(120, 150) < 0.05).float()
    if kind in ("table", "values"):
        edges, nodes = to_tables(data)
        nodes["town"], edges["weight"] = ["a", "b", None] * 40, np.arange(len(edges)) % 5
        nodes["label"] = 500 + nodes["0"] if kind == "values" else nodes["label"]
        data = read_graph(edges, nodes, target="label", directed=True, verbose=False)
    data = data.to(device)
    report = pickle.loads(pickle.dumps(compare(data, include=["HGCN", "Graph-BERT"])))
    assert len(report.models) >= 12
    for name, model in report.models.items():
        trial, found = report.trials[name], model(data.x, data.edge_index).cpu()
        torch.testing.assert_close(found, trial.scores, atol=2e-3, rtol=1e-4, msg=name)
        given = data.table if "table" in data else data.x
        found = model.predict(given, data.edge_index, data.edge_weight).cpu()
        torch.testing.assert_close(found, trial.output, atol=2e-3, rtol=1e-4, msg=name)


@pytest.mark.usefixtures("brief")
@pytest.mark.parametrize("double", ["x", "y"])
@pytest.mark.parametrize("regression", [False, True])
def test_double_precision_and_a_column_of_labels_work_in_every_method(double, regression):
    data, offset = datasets.block_model(120, features=3, signal=3), 1e12 if double == "y" else 0
    data.x = data.x.double() if double == "x" else data.x
    if regression:
        data.y = (data.y.double() if double == "y" else data.y.float()) + offset
    data.y = data.y[:, None]
    report = compare(data)
    assert len(report.models) == 11
    assert report.beats_constant
    for name, model in report.models.items():
        found = model(data.x, data)
        torch.testing.assert_close(found, report.trials[name].scores, atol=2e-3, rtol=0, msg=name)


def test_a_returned_network_takes_other_nodes():
    data = read_graph(*to_tables(datasets.block_model(120)), target="label", verbose=False)
    report, order = compare(data, methods=["GCN", "trees", "RP"]), torch.randperm(120)
    moved, part = data.subgraph(order), data.subgraph(order[:50])
    found = report.models["GCN"](moved.x, moved.edge_index)
    torch.testing.assert_close(found, report.trials["GCN"].scores[order], atol=1e-4, rtol=0)
    found = report.models["trees"](part.table.assign(extra=1))
    torch.testing.assert_close(found, report.trials["trees"].scores[order[:50]])
    for name, inputs, message in [
        ("GCN", [data.x], "pass edge_index"),
        ("GCN", [data.x[:, :3], data.edge_index], "expected 16 features"),
        ("trees", [part.x], "pass a DataFrame"),
        ("RP", [part.x, part.edge_index], "needs those nodes"),
        ("RP", [moved.x, moved.edge_index], "in their order"),
    ]:
        with pytest.raises(ValueError, match=message):
            report.models[name](*inputs)


@pytest.mark.parametrize("method", ["RP", "label propagation"])
@pytest.mark.parametrize(("classes", "homophily", "degree"), [(2, 0.7, 20), (20, 0.4, 8)])
def test_propagation_is_calibrated(method, classes, homophily, degree):
    data = datasets.block_model(4000, classes=classes, homophily=homophily, degree=degree)
    data.x = torch.ones(4000, 1)
    tested = compare(data, methods=[method]).predictions.query("split == 'test'")
    error = tested["confidence"] - (tested["prediction"] == tested["label"])
    fifths = pd.qcut(tested["confidence"].rank(method="first"), 5)
    assert error.groupby(fifths).mean().abs().mean() < 0.04


def edited_then_moved(data):
    data.table = data.table.assign(size=data.y.numpy())
    return data.subgraph(torch.randperm(data.num_nodes))


CHANGES = {
    "replaced": lambda d: d.update({"x": d.y[:, None].float()}),
    "widened": lambda d: d.update({"x": torch.cat([d.x, d.y[:, None]], 1)}),
    "changed in place": lambda d: (d.x[:, 0].copy_(d.y), d)[1],
    "table edited": lambda d: d.update({"table": d.table.assign(size=d.y.numpy())}),
    "edited, then reordered": edited_then_moved,
    "reordered": lambda d: d.subgraph(torch.randperm(d.num_nodes)),
    "largest component": LargestConnectedComponents(),
    "table sorted": lambda d: d.update({"table": d.table.sort_values("size")}),
    "moved by PyG alone": lambda d: Data.subgraph(d, torch.randperm(d.num_nodes)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_users_present_features_are_used(change):
    rng = np.random.default_rng(0)
    y, telling = rng.integers(2, size=300), list(CHANGES).index(change) > 4
    data = read(ring(y=y, size=rng.random(300) + 5 * y * telling))
    data = CHANGES[change](data)
    assert compare(data, methods=["linear"]).scores["test"]["linear"] == 100
    assert accuracy(fit_trees(data, trees=20).prediction, data, "test_mask") > 95


def test_a_table_that_the_user_moved_is_not_moved_again():
    data = read(ring(y=[0, 1] * 30, size=np.arange(60.0)))
    for order in torch.randperm(60), torch.randperm(60)[:30]:
        moved = data.subgraph(order)
        assert moved.table["size"].tolist() == order.tolist()
        moved.table = data.table.iloc[order].reset_index(drop=True)
        assert node_table(moved)["size"].tolist() == order.tolist()


def test_a_table_that_cannot_be_matched_to_the_nodes_is_refused():
    data = read(ring(y=[0, 1] * 30, size=np.arange(60.0)))
    data.table = data.table.assign(size=1.0)
    with pytest.raises(ValueError, match="can no longer be matched"):
        node_table(Data.subgraph(data, torch.randperm(60)))


def test_an_interrupt_stops_the_comparison_and_says_so(monkeypatch):
    steps, descend = iter(range(10**6)), networks.descend

    def interrupted(*arguments):
        if next(steps) == 30:
            raise KeyboardInterrupt
        return descend(*arguments)

    monkeypatch.setattr(networks, "descend", interrupted)
    report = compare(datasets.block_model(200), methods=["label propagation", "GCN", "GAT"])
    assert next(steps) == 31
    assert set(report.scores.index) == {"constant", "label propagation"}
    assert report.interrupted == ["GCN", "GAT"]
    assert "Interrupted, so this is without GCN, GAT" in str(report)


def test_columns_that_know_the_answer_are_left_out_or_named():
    rng, y = np.random.default_rng(0), np.arange(600) // 200
    leaks = {"code": np.array([7, 3, 5])[y], "word": np.array(list("pqr"))[y], "n": np.arange(600)}
    data = read(ring(y=y, index=np.arange(600), honest=y + rng.normal(size=600), **leaks))
    assert "left out 'index'" in data.summary
    report = compare(data, methods=[])
    assert report.suspects == list(leaks)
    assert "Check for a leak in 'code', 'word', 'n'" in str(report)
    value = rng.normal(size=600)
    data = read(ring(y=value, tax=value / 80, honest=value + rng.normal(size=600) / 2))
    assert compare(data, methods=[]).suspects == ["tax"]


@pytest.mark.parametrize("x", [np.arange(300.0), 1.02 ** np.arange(300)])
def test_a_linear_model_extrapolates(x):
    data = read(ring(y=2 * x, x=x, time=np.arange(300)), split="time")
    found = compare(data, methods=["linear"]).predictions["prediction"]
    assert found.iloc[-1] == pytest.approx(2 * x[-1], rel=0.01)


def test_too_many_scores_are_refused_before_any_work(monkeypatch):
    monkeypatch.setattr(planning, "METHODS", None)
    data = datasets.block_model(100_000, classes=1000, degree=0, features=1)
    with pytest.raises(ValueError, match="limited to 25,000,000 nodes × classes"):
        compare(data)


def test_inference_mode_does_no_harm():
    data = datasets.block_model(100)
    with torch.inference_mode():
        inside = compare(data.clone(), methods=["GCN", "C&S"])
    pd.testing.assert_frame_equal(
        inside.predictions, compare(data, methods=["GCN", "C&S"]).predictions
    )
