"""The few lines that say what was read."""

import numpy as np
import pandas as pd
from torch_geometric.data import Data

from gdlbook.own_graph.reading.sheets import Sheet
from gdlbook.own_graph.wording import counted, listed
from gdlbook.tables.encoder import is_numeric


def describe_edges(data: Data, rows: int, directed: bool, ignored: list[str]) -> str:
    """Count the nodes and edges, and anything unusual about them."""
    arcs = data.edge_index.numpy()
    loop = arcs[0] == arcs[1]
    edges = int(len(loop) if directed else (len(loop) + loop.sum()) // 2)
    linked = np.zeros(data.num_nodes, bool)
    for ends in arcs if directed else arcs[1:]:
        linked[ends[~loop]] = True
    kind = "one-way edge" if directed else "two-way edge"
    kind = kind if data.edge_weight is None else f"weighted {kind}"
    parts = [f"{counted(data.num_nodes, 'node')} and {counted(edges, kind)}"]
    if rows != edges:
        parts.append(f"{counted(rows - edges, 'repeated edge')} merged")
    if loop.any():
        parts.append(counted(int(loop.sum()), "self-loop"))
    if not linked.all():
        parts.append(counted(int((~linked).sum()), "isolated node"))
    if ignored:
        parts.append(f"ignored {listed(ignored)}")
    return "; ".join(parts)


def describe_features(table: pd.DataFrame, remarks: list[str]) -> str:
    """List the columns by what they were taken for."""
    kinds: dict[str, list[str]] = {"numeric": [], "date": [], "categorical": []}
    for name, column in table.items():
        kind = "numeric" if is_numeric(column) else "categorical"
        kinds["date" if column.dtype.kind == "M" else kind].append(str(name))
    parts = [f"{len(names):,} {kind} ({listed(names)})" for kind, names in kinds.items() if names]
    parts = parts or ["none"]
    if blank := int(table.isna().to_numpy().sum()):
        parts.append(counted(blank, "blank cell"))
    return "; ".join(parts + remarks)


def describe_target(name: str, y: np.ndarray, classes: list[str] | None) -> str:
    """Name the task, with its classes or its range."""
    if classes is None:
        blank = np.isnan(y)
        task = f"regression from {np.nanmin(y):,.7g} to {np.nanmax(y):,.7g}"
    else:
        blank = y < 0
        sizes = [f"{c!r} ({n:,})" for c, n in zip(classes, np.bincount(y[~blank]), strict=True)]
        more = f" and {len(sizes) - 8:,} more" if len(sizes) > 8 else ""
        task = f"classification into {', '.join(sizes[:8])}{more}"
    return f"{name!r}, {task}; {counted(int(blank.sum()), 'node')} to predict"


def describe_guesses(sheet: Sheet) -> str:
    """List what was inferred about the way in which a table is written."""
    parts = (f"{guess} in {listed(on)}" if on else guess for guess, on in sheet.guesses.items())
    return f"{sheet.name}: {'; '.join(parts)}"
