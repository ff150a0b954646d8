import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from gdlbook import datasets
from gdlbook.bgnn import Booster, fit_trees
from gdlbook.bgnn.bins import Bins
from gdlbook.nodes import rmse


def mixed_table(n=60):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {"size": np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n))}
        | {"town": rng.choice(["a", "b", None], n), "open": rng.random(n) < 0.5}
    )


def test_one_stump_by_hand():
    # The mean is 4. Each leaf holds its residuals' sum over (2 rows + CatBoost's penalty of 3).
    booster = Booster(pd.DataFrame({"x": [1, 2, 3, 4]}), torch.arange(4), 1, depth=1, lr=0.5)
    output = booster.grow(torch.tensor([[2.0], [2], [6], [6]]), 1)
    assert output.flatten().tolist() == pytest.approx([3.6, 3.6, 4.4, 4.4])


@pytest.mark.parametrize("columns", [["size", "open"], ["size", "town", "open"]])
@pytest.mark.parametrize("outputs", [1, 3])
def test_the_cache_equals_a_fresh_sum(columns, outputs):
    table = mixed_table()[columns]
    booster = Booster(table, torch.arange(40), outputs)
    first = booster.grow(torch.arange(40) % outputs, 3)
    for _ in range(3):
        booster.grow(torch.randn(40, outputs), 3)
    torch.testing.assert_close(booster.output, booster.predict(table))
    torch.testing.assert_close(booster.output[45:], booster.predict(table[45:]))
    booster.keep(1)
    torch.testing.assert_close(booster.output, first)


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        (torch.ones(3, 1), r"shape \(4, 1\), got \(3, 1\)"),
        (torch.ones(4), r"shape \(4, 1\)"),
        (torch.full((4, 1), torch.nan), "must be finite"),
    ],
)
def test_bad_targets_are_refused(targets, message):
    with pytest.raises(ValueError, match=message):
        Booster(pd.DataFrame({"x": range(4)}), torch.arange(4), 1).grow(targets, 1)


@pytest.mark.parametrize("bins", [9, 255])
def test_every_pair_of_neighbouring_bins_can_be_split(bins):
    table = pd.DataFrame({"x": [np.nan, *np.arange(7.0) ** 3]})
    for cut in range(1, 8):
        booster = Booster(table, torch.arange(8), 1, depth=1, bins=bins)
        output = booster.grow((torch.arange(8) >= cut).double()[:, None], 1).flatten()
        assert output.diff().nonzero().item() == cut - 1


def test_binary_columns_get_one_threshold_each():
    booster = Booster(pd.DataFrame(np.eye(4)), torch.arange(4), 2, bins=255)
    booster.grow(torch.arange(4) % 2, 5)
    assert booster.blocks[0].get_params()["feature_border_type"] != "Uniform"
    assert max(map(len, booster.blocks[0].get_borders().values())) == 1


def test_trees_learn_from_gaps_and_from_many_valued_categories():
    town = np.arange(1000) % 50
    table = pd.DataFrame({"town": town.astype(str), "size": np.where(town < 25, np.nan, 1.0)})
    y = torch.from_numpy(town % 2 + 2.0 * (town < 25))[:, None]
    output = Booster(table, torch.arange(900), 1, lr=0.3).grow(y[:900], 30)
    assert (output - y)[900:].abs().max() < 0.25


@given(st.lists(st.floats(), min_size=1, max_size=30), st.integers(4, 12))
def test_bins_keep_the_order_and_set_gaps_apart(values, bins):
    table = pd.DataFrame({"x": values})
    codes = Bins(table, np.arange(len(values) // 2 + 1), bins)(table).flatten().astype(int)
    assert ((codes == 0) == np.isnan(values)).all()
    assert codes.max() < bins
    assert (np.diff(codes[np.argsort(values)][: (codes > 0).sum()]) >= 0).all()


def test_nothing_to_split_on_gives_the_mean_or_the_class_shares():
    table = pd.DataFrame({"x": [np.nan, np.nan, np.nan, np.nan, 1]})
    booster = Booster(table, torch.arange(4), 3)
    assert booster.grow(torch.tensor([0, 0, 0, 2]), 5)[4].tolist() == [0.75, 0, 0.25]
    assert booster.grow(torch.ones(4, 3), 5)[4].tolist() == [1.75, 1, 1.25]


def test_a_class_absent_from_training_gets_no_probability():
    data = datasets.block_model(80, classes=3, features=3, signal=4)
    data.train_mask &= data.y != 1
    prediction = fit_trees(data, trees=10).prediction
    assert (prediction[:, 1] == 0).all()
    assert (prediction.argmax(1) == data.y)[data.train_mask].float().mean() > 0.9


@pytest.mark.parametrize("columns", [0, 1, 2])
def test_the_ensemble_is_cut_at_its_best_validation_loss(columns):
    data = datasets.block_model(100, features=3, signal=2)
    if columns:
        data.y = 50 * (data.x[:, :columns] + torch.randn(100, columns))
    result = fit_trees(data, lr=0.5, depth=3, patience=5)
    if columns:
        loss = rmse(result.prediction, data, "val_mask")
    else:
        loss = F.nll_loss(result.prediction.log()[data.val_mask], data.y[data.val_mask]).item()
    assert loss == pytest.approx(min(result.history.scores), rel=1e-4)
    assert result.model.booster.size == result.history.best_epoch == len(result.history.scores) - 5


def test_no_file_is_written_and_nothing_printed(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    data = datasets.block_model(60)
    data.table = mixed_table()
    fit_trees(data, trees=3)
    assert list(tmp_path.iterdir()) == []
    assert capfd.readouterr() == ("", "")


def test_a_booster_survives_pickling_and_grows_on():
    table = pd.DataFrame({"x": [0.0, 1, 2, 3], "kind": list("abab")})
    booster, y = Booster(table, torch.arange(4), 1), torch.arange(4.0)[:, None]
    booster.grow(y, 5)
    loaded = pickle.loads(pickle.dumps(booster))
    assert torch.equal(loaded.predict(table), booster.predict(table))
    torch.testing.assert_close(loaded.grow(y, 5), loaded.predict(table))
