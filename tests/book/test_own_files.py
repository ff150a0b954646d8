"""A reader puts their own files into the one cell of "Your own graph", and changes nothing else."""

import ast

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pandas as pd
import pytest

from book._ext.chapters import read_chapters, source, tags
from tests.book.static import undefined_names

(CHAPTER,) = (chapter for chapter in read_chapters().values() if chapter.topic == "your_own_graph")
(CELL,) = (cell for cell in CHAPTER.cells if "show-input" in tags(cell))
SAVED = ["figure.png", "predictions.csv", "scores.csv"]
# Two rings that no edge joins. Every tenth node is left for the cell to fill in.
NODES = np.arange(80)
RING = NODES // 40
BLANK = NODES % 10 == 3

pytestmark = pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_cell(*answers):
    """Run the cell with no names defined, after replacing what follows each of its first `=`."""
    lines = source(CELL).splitlines()
    for i, answer in enumerate(answers):
        lines[i] = f"{lines[i].partition('=')[0]}= {answer!r}"
    exec("\n".join(lines), {})


def write_rings(edges, nodes, ids, columns, **options):
    """The last of the columns is the target."""
    ids, table = np.array(ids), pd.DataFrame({"name": ids} | columns)
    table.iloc[BLANK, -1] = None
    table.to_csv(nodes, index=False, **options)
    ends = [(ids[i], ids[40 * RING[i] + (i + step) % 40]) for i in NODES for step in (1, 2)]
    pd.DataFrame(ends, columns=["from", "to"]).to_csv(edges, index=False, **options)


def read_results(folder):
    assert sorted(file.name for file in folder.iterdir()) == SAVED
    halves = np.array_split(plt.imread(folder / "figure.png")[..., :3], 2, axis=1)
    assert all((np.ptp(half, axis=2) > 0.2).any() for half in halves)  # both panels have colour
    predictions = pd.read_csv(folder / "predictions.csv", dtype={"node": str}, index_col="node")
    return predictions, pd.read_csv(folder / "scores.csv", index_col="method")


def test_classes_with_text_ids_and_semicolons(tmp_path, capsys):
    ids, teams = [f"Zoë, no. {i}" for i in NODES], np.array(["red", "blue"])[RING]
    noise = np.random.default_rng(0).normal(size=len(NODES)).round(2)
    columns = {"height": noise, "town": np.array(["Ayr", "Hull"])[NODES % 2], "team": teams}
    write_rings("knows.csv", "people.csv", ids, columns, sep=";", decimal=",")

    run_cell("knows.csv", "people.csv", "team")

    predictions, scores = read_results(tmp_path / "results-1")
    assert predictions.index.tolist() == ids
    assert predictions["label"].isna().tolist() == BLANK.tolist()
    assert predictions["prediction"][BLANK].tolist() == teams[BLANK].tolist()
    assert scores["test"].iloc[0] == pytest.approx(100)
    assert scores["test"]["constant"] == pytest.approx(50)
    assert {"trees", "GCN"} < set(scores.index)
    assert f"results-1, beside knows.csv:\n{', '.join(SAVED)}" in capsys.readouterr().out


def test_numbers_in_another_folder(tmp_path):
    (tmp_path / "data").mkdir()
    area = np.random.default_rng(0).uniform(50, 150, len(NODES)).round(1)
    ids, price = [f"{i:03}" for i in NODES], 3 * area + 20
    write_rings("data/roads.csv", "data/plots.csv", ids, {"area": area, "price": price})

    run_cell("data/roads.csv", "data/plots.csv", "price")

    predictions, scores = read_results(tmp_path / "data" / "results-1")
    assert predictions.index.tolist() == ids
    assert np.abs(predictions["prediction"] - price)[BLANK].mean() < price.std() / 5
    tested = predictions.query("split == 'test'")
    rmse = np.sqrt(((tested["prediction"] - tested["label"]) ** 2).mean())
    assert scores["test"].iloc[0] == pytest.approx(rmse, abs=0.01)
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


@pytest.mark.parametrize("values", [["red", "blue"], [1.5, 7.5]], ids=["classes", "numbers"])
def test_no_features(tmp_path, values):
    truth = np.array(values)[RING]
    write_rings("links.csv", "nodes.csv", [f"n{i}" for i in NODES], {"answer": truth})

    run_cell("links.csv", "nodes.csv", "answer")

    predictions, scores = read_results(tmp_path / "results-1")
    filled = predictions["prediction"][BLANK].tolist()
    assert filled == pytest.approx(truth[BLANK].tolist(), abs=0.5)
    assert set(scores.index) == {"constant", "label propagation", "RP"}


def test_neither_inputs_nor_earlier_results_are_overwritten(tmp_path):
    teams = np.array(["red", "blue"])[RING]
    write_rings("scores.csv", "predictions.csv", [f"n{i}" for i in NODES], {"team": teams})
    (tmp_path / "results-1").mkdir()
    (tmp_path / "results-1" / "scores.csv").write_text("from an earlier run")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.csv")}

    run_cell("scores.csv", "predictions.csv", "team")

    assert {path: path.read_bytes() for path in before} == before
    assert read_results(tmp_path / "results-2")[0]["prediction"].tolist() == teams.tolist()


def test_the_lesson_runs_without_the_cell(tmp_path):
    notebook = nbformat.read(CHAPTER.path, as_version=4)
    notebook.cells = [cell for cell in notebook.cells if cell.id != CELL["id"]]
    nbformat.write(notebook, tmp_path / CHAPTER.path.name)
    assert undefined_names(tmp_path) == []


def test_running_the_cell_again_changes_no_name_of_the_lesson():
    statements = ast.parse(source(CELL)).body
    targets = [part for s in statements if isinstance(s, ast.Assign) for part in s.targets]
    others = [c for c in CHAPTER.cells if c["cell_type"] == "code" and c is not CELL]
    assert len(targets) > 3
    assert names(targets) & names(ast.parse(source(cell)) for cell in others) == set()


def names(trees):
    return {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}
