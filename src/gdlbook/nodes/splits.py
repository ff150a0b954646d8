"""Deal labelled nodes into training, validation and test parts."""

import numpy as np


def stratified_parts(
    y: np.ndarray, val: float, test: float, rng: np.random.Generator
) -> np.ndarray:
    """Give each class, or each tenth of the range of values, its share of every part.

    Returns 0, 1 or 2 for each label in ``y``: training, validation or test.
    """
    order = rng.permutation(len(y))
    order = order[y[order].argsort(kind="stable")]
    if y.dtype.kind == "f":
        groups = np.array_split(order, np.clip(len(y) // 10, 1, 10))
    else:
        groups = np.split(order, np.flatnonzero(np.diff(y[order])) + 1)
    parts = np.zeros(len(y), dtype=int)
    for group in map(rng.permutation, groups):
        # Every part gets a node of each group, and training comes first.
        tested = min(max(1, round(test * len(group))), len(group) - 2) if test else 0
        validated = min(max(1, round(val * len(group))), len(group) - tested - 1)
        parts[group[:tested]], parts[group[tested : tested + validated]] = 2, 1
    return parts
