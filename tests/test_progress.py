"""Progress bars, switched on, in a terminal. tests/site/test_jupyterlab.py has the notebook's."""

import re
import time

import pytest
from torch import nn

from gdlbook.spectral import GCN
from gdlbook.training import fit, progress, repeat


@pytest.fixture
def drawn(monkeypatch, capsys):
    """Return what has been drawn on the terminal's line, state by state."""
    monkeypatch.delenv("TQDM_DISABLE")
    monkeypatch.setattr(progress, "DELAY", 0)
    return lambda: [state.strip() for state in capsys.readouterr().err.split("\r") if state]


def train(model):
    def step():
        time.sleep(0.11)  # tqdm redraws ten times a second
        return 0.0

    return fit(step, lambda: 1.0, model=model, epochs=50, patience=2).best_score


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: nn.ModuleList([model])])
def test_a_fit_that_stops_early_has_a_named_bar_that_clears(drawn, wrap):
    train(wrap(GCN(2, 2)))
    *states, last = drawn()
    assert re.fullmatch(r"GCN: .* 2/50 .*best 1\]", states[-1])
    assert last == ""


def test_a_series_has_one_bar_on_which_its_fits_report(drawn):
    repeat(lambda seed: train(GCN(2, 2)), seeds=iter([3, 4]))
    *states, last = drawn()
    assert all(state.startswith("Seeds:") and "\n" not in state for state in states)
    assert any(re.search(r" 1/2 .*GCN: epoch [12]/50", state) for state in states)
    assert last == ""


def test_a_bar_that_ends_in_an_error_is_not_the_next_one_s_outer_bar(drawn):
    with pytest.raises(ZeroDivisionError):
        repeat(lambda seed: 1 / seed)
    assert drawn()[-1] == ""
    train(GCN(2, 2))
    assert drawn()[0].startswith("GCN:")


def test_the_variable_hides_the_bars(drawn, monkeypatch):
    monkeypatch.setenv("TQDM_DISABLE", "1")
    repeat(lambda seed: train(GCN(2, 2)), seeds=1)
    assert drawn() == []
