import matplotlib.pyplot as plt
import pandas as pd
import pytest
import torch

from gdlbook import compare, datasets, read_graph
from gdlbook.metrics.scores import METRICS
from gdlbook.own_graph import to_tables
from gdlbook.own_graph.comparing import methods, planning
from gdlbook.own_graph.comparing.problem import Problem
from tests.helpers import no_stray_tensors, scramble_test_labels

CHEAP = ["label propagation", "C&S"]


@pytest.fixture
def brief(monkeypatch):
    """Every method runs, but only for a few steps."""

    def shorten(name, **limits):
        function = getattr(methods, name)
        monkeypatch.setattr(methods, name, lambda *a, **k: function(*a, **k | limits))

    shorten("train_network", epochs=4)
    shorten("fit_trees", trees=3)
    shorten("fit_bgnn", rounds=1, steps=2, trees=2)
    monkeypatch.setattr(methods, "SMALL", 0)
    monkeypatch.setattr(methods, "LARGE", 0)


def values(data):
    return data.update({"y": 1000 + 50 * (data.y + data.x[:, 0])})


@pytest.mark.usefixtures("brief")
@pytest.mark.parametrize("regression", [False, True])
def test_no_method_reads_a_test_label(regression, device):
    data = datasets.block_model(160, features=3, homophily=0.9)
    data = (values(data) if regression else data).to(device)
    scrambled, before = scramble_test_labels(data), data.clone()
    first, second = (compare(d, include=["hgcn"]) for d in (data, scrambled))
    assert set(first.scores.index) == set(methods.METHODS) - {"Graph-BERT"} == set(first.models)
    assert first.winner == second.winner != "constant"
    assert first.homophily == second.homophily
    for name in first.scores.index:
        pd.testing.assert_frame_equal(
            *(r.predict(name).drop(columns="label") for r in (first, second))
        )
    assert not first.scores.test.equals(second.scores.test)
    assert all(torch.equal(data[key], before[key]) for key in ("x", "y", "edge_index"))


@pytest.mark.usefixtures("brief")
def test_every_method_keeps_to_the_device(device):
    data = datasets.block_model(40, features=2).to(device)
    with no_stray_tensors():
        report = compare(data, include=["Graph-BERT", "HGCN"])
        assert len(report.scores) == len(methods.METHODS)
        assert len(report.predictions) == 40


@pytest.mark.usefixtures("brief")
@pytest.mark.parametrize("seed", range(4))
def test_nothing_beats_the_constant_on_random_labels(seed):
    data = datasets.block_model(300, features=3, seed=seed)
    data.y = torch.randn(300) if seed % 2 else (torch.rand(300) < 0.2).long()
    report = compare(data)
    assert report.winner == report.scores.index[0]
    assert not report.scores.beats_constant.any()
    assert not report.graph_helped
    assert "Do not rely on it" in str(report)


@pytest.mark.parametrize(("homophily", "helped"), [(0.9, True), (0.25, False)])
def test_whether_the_graph_helped(homophily, helped):
    report = compare(datasets.block_model(800, homophily=homophily, signal=1.5), methods=CHEAP)
    assert (report.beats_constant, report.graph_helped) == (True, helped)
    assert report.homophily[:2] == pytest.approx((homophily, 0.25), abs=0.04)
    assert report.winner == report.scores.validation.idxmax()


def test_a_rare_class_is_found_and_confidence_is_calibrated():
    data = datasets.block_model(4000, features=1, degree=0)
    data.y, data.num_classes = (torch.rand(4000) < 0.05).long(), 2
    data.x = data.x * 0 + torch.randn(4000, 1) + 1.5 * data.y[:, None]
    report = compare(data, methods=["linear"])
    assert report.scores.test["constant"] == 50
    assert report.scores.test["linear"] > 68  # the best possible is 77
    tested = report.predictions.query("split == 'test'")
    right = tested.prediction == tested.label.astype(int)
    assert tested.confidence.mean() == pytest.approx(right.mean(), abs=0.05)


def test_regression_keeps_its_units_and_marks_unreached_nodes():
    edges = pd.DataFrame({"from": list("abde"), "to": list("bcea")})
    nodes = pd.DataFrame({"id": list("abcdez"), "y": [-3, 1.5, 5, -2, -2.5, None]})
    nodes["split"] = ["train", "val", "train", "test", "val", ""]
    report = compare(read_graph(edges, nodes, target="y", verbose=False))
    found = report.predict("label propagation")
    assert found.prediction[["a", "c", "z"]].tolist() == [-3, 5, 1]
    assert found.index[~found.reached].tolist() == ["z"]
    assert report.left_out["GCN"] == "it needs node features that vary"
    assert not report.beats_constant


@pytest.mark.usefixtures("brief")
def test_one_way_weighted_edges():
    edges, nodes = to_tables(datasets.block_model(60, features=2))
    edges["weight"] = range(len(edges))
    report = compare(read_graph(edges, nodes, target="label", directed=True, verbose=False))
    assert len(report.scores) == 11
    assert "follow the edges' directions" in str(report)


def test_costly_methods_are_left_out_with_a_reason(monkeypatch):
    monkeypatch.setattr(planning, "MOST_GAT_ARCS", 100)
    problem = Problem(datasets.block_model(100, features=300), METRICS["accuracy"])
    left_out = planning.plan(problem, None, ["BGNN"])[1]
    assert set(left_out) == {"trees", "GAT", "Graph-BERT", "HGCN"}
    assert "300 features" in left_out["trees"]
    assert "50 edges" in left_out["GAT"]


def test_errors_in_regression_are_drawn_against_the_truth():
    report = compare(values(datasets.block_model(150)), methods=["label propagation"])
    figure, ax = plt.subplots()
    drawn = report.plot_errors(ax).lines[0].get_xydata()
    plt.close(figure)
    tested = report.predictions.query("split == 'test'")
    assert drawn.tolist() == tested[["prediction", "label"]].to_numpy().tolist()


def test_names_stay_text(tmp_path):
    names = ["<script>", "$x^$", "=1+1"]
    data = datasets.block_model(150, classes=3, homophily=1.0)
    data.class_names, data.node_names = names, names + [f"n{i}" for i in range(147)]
    edges, nodes = to_tables(data)
    nodes = nodes.rename(columns={"label": "$y^$<script>"})
    data = read_graph(edges, nodes, target="$y^$<script>", verbose=False)
    report = compare(data, methods=["label propagation"])
    assert report.predictions.index[:3].tolist() == names
    assert set(report.predictions.prediction) == set(names)
    for page in report._repr_html_(), report.predictions.head()._repr_html_():
        assert "<script>" not in page
        assert "mathjax_ignore" in page
    assert "&lt;script&gt;" in page

    figure, (left, right) = plt.subplots(1, 2)
    report.plot(left), report.plot_errors(right)
    figure.canvas.draw()  # "$x^$" is bad mathematics, and would raise here
    assert {label.get_text() for label in right.get_yticklabels()} == set(names)
    plt.close(figure)

    report.to_csv(tmp_path / "out.csv")
    saved = pd.read_csv(tmp_path / "out.csv")
    assert saved.node[:3].tolist() == ["<script>", "$x^$", "'=1+1"]
    assert set(saved.prediction) == {"<script>", "$x^$", "'=1+1"}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"metric": "rmse"}, "one of balanced_accuracy, .* for classification"),
        ({}, {"methods": ["GNC"]}, "no method 'GNC'; choose from constant"),
        ({"y": None}, {}, "pass target="),
        ({"y": torch.ones(40, 2)}, {}, "one target"),
        ({"val_mask": torch.ones(40).long()}, {}, "val_mask must be a Boolean"),
        ({"test_mask": torch.ones(40).bool()}, {}, "in both train_mask and test_mask"),
    ],
)
def test_bad_requests_are_refused(change, options, message):
    with pytest.raises(ValueError, match=message):
        compare(datasets.block_model(40).update(change), **options)
