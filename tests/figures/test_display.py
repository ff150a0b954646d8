import ast
import inspect
import json
import re

import matplotlib.pyplot as plt
import pytest
import torch
from matplotlib.colors import to_hex

from gdlbook import figures, results
from gdlbook.figures import display
from gdlbook.training import Scores, repeat
from tests.public import public_objects

NAMES = ["</script><script>alert(1)</script>", "$x^$", "=1+1"]


@pytest.fixture
def shown(monkeypatch):
    outputs = []
    monkeypatch.setattr(display, "display", lambda bundle, raw: outputs.append(bundle))
    return outputs


@pytest.fixture
def ax():
    plt.switch_backend("agg")
    yield plt.subplots()[1]
    plt.close("all")


def test_names_stay_text_in_an_interactive_page():
    page = display.interactive_page("filter", {"names": NAMES, "x": torch.tensor([0.12345])})
    assert NAMES[0] not in page
    assert json.loads(re.search(r"DATA=(.*),COLORS=", page)[1]) == {"names": NAMES, "x": [0.123]}


def test_names_stay_text_in_tables_and_captions(shown):
    figures.show_table({NAMES[0]: {NAMES[0]: NAMES[0], "b": Scores((1.0, 3.0))}})
    figures.show_interactive("filter", {}, caption=NAMES[0])
    assert all("<script" not in output["text/html"] for output in shown)
    assert "2.0 ± 1.4" in shown[0]["text/plain"]


def test_names_stay_text_in_plots(ax):
    figures.draw_graph(torch.tensor([[0], [1]]), torch.eye(3)[:, :2], labels=NAMES, ax=ax)
    figures.plot_scores(dict.fromkeys(NAMES, 1.0), xlabel="score", ax=ax.twinx())
    ax.figure.canvas.draw()  # "$x^$" would fail here if it were read as maths
    assert [text.get_text() for text in ax.texts] == NAMES


def test_classes_and_signals_get_their_own_colours(ax):
    arcs, pos = torch.tensor([[0], [1]]), torch.eye(2)
    classes = figures.draw_graph(arcs, pos, torch.tensor([1, -1]), ax=ax)
    assert [to_hex(c).upper() for c in classes.get_facecolor()] == [figures.COLORS[1], "#DDDDDD"]
    assert figures.draw_graph(arcs, pos, torch.tensor([-1.0, 3]), ax=ax).get_clim() == (-3, 3)


def test_a_band_spans_one_standard_deviation(ax):
    figures.plot_band([0, 1], [Scores((1.0, 2.0, 3.0))] * 2, ax=ax)
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {1, 3}


def test_a_method_is_listed_without_its_indent(shown):
    figures.show_source(Scores.__str__)
    assert shown[0]["text/plain"] == "def __str__(self) -> str:\n    return format(self)\n"


def test_a_listing_leaves_out_arguments_and_examples_but_no_code(shown):
    figures.show_source(Scores, repeat)
    listing = shown[0]["text/plain"]
    assert 'sample standard deviation."""\n' in listing
    assert 'stops all of it.\n    """\n' in listing
    assert not re.search(">>>|---", listing)


def test_every_listing_is_the_same_code_as_its_source(shown):
    def code(text):
        tree = ast.parse(text)
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
                del node.body[0]
        return ast.dump(tree)

    for name, value in public_objects(lambda value: True).items():
        figures.show_source(value)
        assert code(shown[-1]["text/plain"]) == code(inspect.getsource(value)), name
        assert ">>>" not in shown[-1]["text/plain"], name


def test_stored_results_are_shown_as_stored(shown):
    figures.show_results("gcn", datasets=("Cora",))
    assert f"{results.scores('gcn', 'Cora', 'GCN'):.1f}" in shown[0]["text/plain"]
    assert "PubMed" not in shown[0]["text/plain"]
    assert "](../book/results/gcn.md)" in shown[1]["text/markdown"]
    with pytest.raises(ValueError, match="accuracy/gcn"):
        figures.show_results("nothing")
