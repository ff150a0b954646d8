"""Look for single columns that know the answer suspiciously well."""

import numpy as np
import pandas as pd

from gdlbook.own_graph.comparing.problem import Problem
from gdlbook.tables.encoder import as_categories, as_numbers, is_numeric

_MOST_ROWS, _FEWEST_ROWS = 2_000, 10
# The share of the constant's error that one column may remove, and the same if it is like an id.
_SUSPECT, _SUSPECT_ID = 0.85, 0.5


def suspect_columns(p: Problem) -> list[str]:
    """Name the columns that by themselves predict the validation labels almost without error.

    Each validation node copies the label of the training node with the nearest value. That finds a
    coded copy of the label, and a row number in a table that was sorted by class.
    """
    if not p.columns or len(p.task.val) < _FEWEST_ROWS:
        return []
    y = p.data.y.numpy(force=True)
    train, val = (
        _sample(nodes.numpy(force=True), y, p.task.regression)
        for nodes in (p.task.train, p.task.val)
    )
    rows = np.concatenate([train, val])
    if p.inputs.table is not None:
        table = p.inputs.table.iloc[rows]
    else:
        table = pd.DataFrame(p.data.x[rows].numpy(force=True))
        table = table.loc[:, (table != 0).sum() >= _FEWEST_ROWS]  # most words are too rare
    suspects = []
    for name, column in table.items():
        numeric = is_numeric(column)
        values = as_numbers(column) if numeric else pd.factorize(as_categories(column))[0]
        values = np.nan_to_num(values.astype(float), nan=-1e300, posinf=1e300, neginf=-1e300)
        guess = y[train][_nearest(values[: len(train)], values[len(train) :])]
        like_id = numeric and column.is_unique and (values == values.round()).all()
        if _skill(guess, y[val], p.task.regression) >= (_SUSPECT_ID if like_id else _SUSPECT):
            suspects.append(str(name) if p.inputs.from_table else f"data.x[:, {name}]")
    return suspects


def _sample(nodes: np.ndarray, y: np.ndarray, regression: bool) -> np.ndarray:
    """At most about ``_MOST_ROWS`` nodes, with no class left out."""
    if regression:
        return nodes[:: 1 + len(nodes) // _MOST_ROWS]
    shuffled = pd.Series(np.random.default_rng(0).permutation(nodes))
    each = max(5, _MOST_ROWS // len(np.unique(y[nodes])))
    return shuffled.groupby(y[shuffled]).head(each).to_numpy()


def _nearest(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    distinct, first = np.unique(known, return_index=True)
    return first[((distinct[1:] + distinct[:-1]) / 2).searchsorted(wanted)]


def _skill(guess: np.ndarray, y: np.ndarray, regression: bool) -> float:
    """The share of the constant's error that is gone: by RMSE, or by balanced accuracy."""
    if regression:
        return float(1 - np.sqrt(np.mean((guess - y) ** 2)) / y.std()) if y.std() else 0
    _, classes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    right, chance = (np.bincount(classes, guess == y) / sizes).mean(), 1 / len(sizes)
    return float((right - chance) / (1 - chance)) if chance < 1 else 0
