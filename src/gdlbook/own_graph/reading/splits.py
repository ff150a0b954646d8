"""Divide the labelled nodes into training, validation and test."""

import re
from typing import Literal

import numpy as np
import pandas as pd

from gdlbook.nodes.splits import stratified_parts
from gdlbook.own_graph.reading.cells import Spelling, typed_column
from gdlbook.own_graph.reading.sheets import Sheet, distinct_text
from gdlbook.own_graph.reading.vocabulary import plain
from gdlbook.own_graph.wording import PARTS, counted, listed
from gdlbook.tables.encoder import as_numbers, is_numeric

RareClasses = Literal["error", "train", "drop"]

_PART_WORDS = {"train": 0, "training": 0, "test": 2, "testing": 2, "": -1}
_PART_WORDS |= dict.fromkeys(["val", "valid", "validation", "dev"], 1)
_SPLIT_NAMES = ("set", "subset", "part", "partition", "fold", "dataset", "mask", "usage")
_MARKS = {"", "0", "1", "0.0", "1.0", "true", "false"}


def named_split(sheet: Sheet, given: str, target: str, found: list[str]) -> list[str]:
    """Return the caller's column. If it is among the masks that were ``found``, return them all."""
    if (column := sheet.column(given, "split")) == target:
        raise ValueError(f"column {target!r} cannot be both the target and the split")
    return found if column in found else [column]


def find_split(sheet: Sheet, target: str) -> list[str]:
    """Return the one column that holds the user's split, or their masks, or nothing."""
    if found := [column for column in sheet.find(["split"]) if column != target]:
        return found[:1]

    def words(column: str) -> set[str]:
        return {word.casefold() for word in distinct_text(sheet.cells[column])[1]}

    for column in sheet.find(_SPLIT_NAMES):
        if column != target and {_PART_WORDS.get(w) for w in words(column)} - {-1, 1} == {0, 2}:
            return [column]
    masks = [c for c in sheet.cells if c != target and _part_of(c) >= 0 and words(c) <= _MARKS]
    # Alone, a column called "valid" or "train" is more likely a feature.
    return masks if len(masks) > 1 or any("mask" in plain(mask) for mask in masks) else []


def _part_of(mask: str) -> int:
    return _PART_WORDS.get(re.sub("^(is|in|mask)|(mask|set)$", "", plain(mask)), -1)


def split_nodes(
    sheet: Sheet,
    target: str,
    y: np.ndarray,
    classes: list[str] | None,
    *,
    columns: list[str],
    rare_classes: RareClasses,
    train: float,
    val: float,
    seed: int,
    spelling: Spelling,
) -> tuple[np.ndarray, str]:
    """Return each node's place in ``PARTS``, or -1 for none, and words for how it was chosen."""
    if not (train > 0 and val > 0 and train + val < 1):
        raise ValueError(f"train and val must be positive and sum to under 1, got {train}, {val}")
    if rare_classes not in ("error", "train", "drop"):
        raise ValueError(f"rare_classes must be 'error', 'train' or 'drop', got {rare_classes!r}")
    known = ~np.isnan(y) if classes is None else y >= 0
    if known.sum() < 3 or len(np.unique(y[known])) < 2:
        raise ValueError(
            f"too few labels in column {target!r} of {sheet.name}: {known.sum()} filled cell(s) "
            f"with {len(np.unique(y[known]))} distinct value(s); at least 3 and 2 are needed"
        )
    rng, parts = np.random.default_rng(seed), np.full(len(y), -1)
    if not columns:
        rare = np.zeros(len(y), bool)
        if classes is not None:
            rare[known] = np.bincount(y[known])[y[known]] < 3
            if rare.any() and (rare_classes == "error" or (rare == known).all()):
                raise _too_rare(sheet, target, y, classes, rare)
        parts[known & ~rare] = stratified_parts(y[known & ~rare], val, 1 - train - val, rng)
        how = f"stratified, seed {seed}"
        if rare.any():
            parts[rare] = 0 if rare_classes == "train" else -1
            fate = "only train" if rare_classes == "train" else "are not used"
            how += f"; rare classes, with {counted(int(rare.sum()), 'node')}, {fate}"
        return parts, how

    if _part_of(columns[0]) >= 0 and (len(columns) > 1 or "mask" in plain(columns[0])):
        parts[known], how = _from_masks(sheet, columns, spelling)[known], f"from {listed(columns)}"
    elif is_numeric(keys := typed_column(sheet, columns[0], spelling, remedy="")):
        times = as_numbers(keys)
        if (undated := known & np.isnan(times)).any():
            raise ValueError(f"{sheet.at(int(undated.argmax()))} has a label but no {columns[0]!r}")
        parts[known], how = _in_order(times[known], train, val), f"in order of {columns[0]!r}"
    else:
        parts[known], how = _from_words(sheet, keys)[known], f"from column {columns[0]!r}"
    if how.startswith("from") and (parts == 0).any() and not (parts == 1).any():
        parts[parts == 0] = stratified_parts(y[parts == 0], val / (train + val), 0, rng)
        how += ", with validation nodes drawn from its training nodes"
    for number, part in enumerate(PARTS):
        if not (parts == number).any():
            raise ValueError(
                f"the split in {listed(columns)} of {sheet.name} leaves no labelled {part} node; "
                f"add some, or pass split=False for a random split"
            )
    return parts, how


def _too_rare(
    sheet: Sheet, target: str, y: np.ndarray, classes: list[str], rare: np.ndarray
) -> ValueError:
    row = int(rare.argmax())
    advice = (
        "Correct its spelling, or pass rare_classes='train' to learn such classes without scoring "
        "them, or rare_classes='drop' to leave them out"
    )
    if (rare == (y >= 0)).all():
        advice = "So does every other class: is this the column to predict?"
    return ValueError(
        f"{sheet.at(row)}: too few labels for class {classes[y[row]]!r} in column {target!r}. It "
        f"has {(y == y[row]).sum()}, and needs 3 to train, validate and test. {advice}"
    )


def _from_words(sheet: Sheet, keys: pd.Series) -> np.ndarray:
    words = keys.astype("string").fillna("")
    named = words.str.casefold().map(_PART_WORDS)
    if named.hasnans:
        row = int(named.isna().argmax())
        raise ValueError(
            f"{sheet.at(row)}: {words[row]!r} in column {keys.name!r} should be 'train', 'val', "
            f"'test' or blank; a column of numbers or dates also works"
        )
    return named.to_numpy(int)


def _from_masks(sheet: Sheet, masks: list[str], spelling: Spelling) -> np.ndarray:
    """If no mask is for testing, or for training, that part is all the other nodes."""
    inside = np.stack([as_numbers(typed_column(sheet, m, spelling, remedy="")) == 1 for m in masks])
    if (twice := inside.sum(0) > 1).any():
        row = int(twice.argmax())
        first, second, *_ = np.array(masks)[inside[:, row]].tolist()
        raise ValueError(
            f"{sheet.at(row)} is in both {first!r} and {second!r}; take it out of one, or pass "
            f"split=False for a random split"
        )
    numbers = np.array(list(map(_part_of, masks)))
    rest = next((part for part in (0, 2) if part not in numbers), -1)
    return np.where(inside.any(0), numbers[inside.argmax(0)], rest)


def _in_order(times: np.ndarray, train: float, val: float) -> np.ndarray:
    """Cut where the shares come closest. Nodes of one time stay together."""
    _, moment, counts = np.unique(times, return_inverse=True, return_counts=True)
    if len(counts) < 3:
        return 2 * moment
    before = counts.cumsum() / len(times)
    last_train = np.abs(before[:-2] - train).argmin()
    last_val = max(last_train + 1, np.abs(before[:-1] - train - val).argmin())
    return np.searchsorted([last_train, last_val], moment)
