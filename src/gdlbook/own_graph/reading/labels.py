"""Read the target column: classes or values, and which labels are unknown."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from gdlbook.own_graph.reading.cells import GAPS, Spelling, as_names, typed_column
from gdlbook.own_graph.reading.names import node_keys
from gdlbook.own_graph.reading.sheets import Sheet
from gdlbook.tables.encoder import as_numbers, is_numeric

TaskName = Literal["classification", "regression"]

MOST_NUMBERED_CLASSES = 20
_CLASS_NAME = re.compile(
    r"class|label|categor|group|cluster|communit|dep(t|artment)|type|code|team|region|(\b|_)id$",
    re.IGNORECASE,
)
_CODES_FOR_UNKNOWN = (-1, -9, -99, -100, -999, -9999)


def read_target(
    sheet: Sheet,
    column: str,
    task: TaskName | None,
    spelling: Spelling,
    *,
    as_written: bool,
    unknown_labels: Any,
) -> tuple[np.ndarray, list[str] | None]:
    """Return class numbers (-1 if blank) and class names, or else values (NaN) and ``None``."""
    if task not in (None, "classification", "regression"):
        raise ValueError(f"task must be 'classification' or 'regression', got {task!r}")
    if given := list(unknown_labels) if is_list_like(unknown_labels) else [unknown_labels]:
        sheet = _blanked(sheet, column, given)
    if task == "regression" or not (task or as_written):
        remedy = "" if task else ", or pass task='classification'"
        if task and sheet.holds_names(column):  # which may be numbers
            sheet = replace(sheet, cells=sheet.cells[[column]].astype(object))
        typed = typed_column(sheet, column, spelling, remedy=remedy)
        if is_numeric(typed) and typed.dtype.kind != "M":
            values = as_numbers(typed)
            if np.isinf(values).any():
                row = int(np.isinf(values).argmax())
                raise ValueError(f"{sheet.at(row)}: {column!r} is infinite")
            if task or not _are_class_numbers(sheet, column, values):
                if not task and (code := _code_for_unknown(values)) is not None:
                    raise _may_be_unknown(sheet, column, values, code, "task='regression'")
                return values, None
            return _classes(
                sheet, column, _unknown_classes(sheet, column, values), as_written=False
            )
        if task or typed.dtype.kind == "M":
            raise ValueError(f"column {column!r} of {sheet.name} must hold numbers for regression")
    gaps = None
    if not as_written:
        words = pd.Series(node_keys(sheet.cells[column]))
        values = pd.to_numeric(words, errors="coerce").to_numpy(float)
        if (np.isnan(values) == (words == "")).all():
            gaps = _unknown_classes(sheet, column, values)
    return _classes(sheet, column, gaps, as_written=as_written)


def _blanked(sheet: Sheet, column: str, labels: Sequence[object]) -> Sheet:
    given = node_keys(pd.Series(labels, dtype=object))
    unknown = pd.Series(node_keys(sheet.cells[column])).isin(given).to_numpy()
    return replace(sheet, cells=sheet.cells[column].mask(unknown).to_frame())


def _are_class_numbers(sheet: Sheet, column: str, values: np.ndarray) -> bool:
    known = values[~np.isnan(values)]
    distinct = np.unique(known[known != _code_for_unknown(values)])
    if not (known == known.round()).all():
        return False
    if len(distinct) <= min(MOST_NUMBERED_CLASSES, max(2, len(known) / 3)):
        return True
    # Classes are numbered without gaps, from 0, 1 or 101, and each has several nodes.
    numbered = distinct[0] % 100 <= 1 and len(distinct) >= 0.8 * (distinct[-1] - distinct[0] + 1)
    if 2 * len(distinct) <= len(known) and (numbered or _CLASS_NAME.search(column)):
        raise ValueError(
            f"column {column!r} of {sheet.name} holds {len(distinct):,} whole numbers from "
            f"{distinct[0]:.0f} to {distinct[-1]:.0f}. Pass task='classification' if they name "
            f"classes, or task='regression' if they are amounts"
        )
    return False


def _code_for_unknown(values: np.ndarray) -> int | None:
    """A number such as -1 or -999, if it is the only negative one and is not half of the values."""
    negative = np.unique(values[values < 0])
    if len(negative) == 1 and negative[0] in _CODES_FOR_UNKNOWN:
        return int(negative[0]) if len(np.unique(values[values >= 0])) > 1 else None
    return None


def _unknown_classes(sheet: Sheet, column: str, values: np.ndarray) -> np.ndarray:
    """Which numbered classes are blank, or stand for a blank."""
    if (code := _code_for_unknown(values)) is None:
        return np.isnan(values)
    if code == -1 and np.nanmax(values) == 1:  # as in negative, neutral and positive
        raise _may_be_unknown(sheet, column, values, code, f"categorical=[{column!r}]")
    sheet.note(f"{code} is an unknown label", column)
    return np.isnan(values) | (values == code)


def _may_be_unknown(
    sheet: Sheet, column: str, values: np.ndarray, code: int, keep: str
) -> ValueError:
    return ValueError(
        f"{sheet.at(int((values == code).argmax()))}: {code} in column {column!r} may mean that "
        f"the label is unknown. If so, pass unknown_labels=[{code}]; if not, pass {keep}"
    )


def _classes(
    sheet: Sheet, column: str, gaps: np.ndarray | None, *, as_written: bool
) -> tuple[np.ndarray, list[str]]:
    labels = as_names(sheet.cells[column])
    labels = labels if gaps is None else labels.mask(gaps).cat.remove_unused_categories()
    names = labels.cat.categories
    numbers = pd.to_numeric(names, errors="coerce")
    keys = names.str.casefold() if numbers.hasnans else numbers
    labels = labels.cat.reorder_categories(names[keys.argsort(kind="stable")])
    doubts = {
        "may mean that the label is unknown; if so, pass unknown_labels=[{!r}]": keys.isin(
            GAPS - {"none"}
        ),
        "is also spelt another way; choose one spelling": keys.duplicated(keep=False),
    }
    for doubt, suspect in doubts.items():
        if suspect.any() and not as_written:
            name = labels.value_counts()[names[suspect]].idxmin()
            raise ValueError(
                f"{sheet.at((labels == name).argmax())}: {name!r} in column {column!r} "
                f"{doubt.format(name)}. If it is a class of its own, pass categorical=[{column!r}]"
            )
    return labels.cat.codes.to_numpy(np.int64), list(labels.cat.categories)
