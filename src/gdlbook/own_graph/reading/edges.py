"""Read the edges' weights and directions, and merge the rows into arcs."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

from gdlbook.graph import Graph
from gdlbook.links.pairs import sides_of_arcs
from gdlbook.own_graph.reading.cells import Spelling, typed_column
from gdlbook.own_graph.reading.sheets import Sheet, distinct_text
from gdlbook.own_graph.reading.summary import describe_edges
from gdlbook.own_graph.reading.vocabulary import WEIGHT_NAMES, plain
from gdlbook.tables.encoder import as_numbers

WeightColumn = str | int | Literal[False] | None

_DIRECTIONS = {"directed", "undirected", "mutual", ""}
# A third number that is larger than this is a time.
_LARGEST_GUESSED_WEIGHT = 1e7


def read_edges(
    sheet: Sheet,
    columns: list[str],
    ends: np.ndarray,
    num_nodes: int,
    *,
    weight_column: WeightColumn,
    directed: bool | None,
    spelling: Spelling,
) -> tuple[Data, str]:
    """Return a graph of the rows whose ``ends`` are both known, and a line about it."""
    kept = (ends >= 0).all(0)
    if not kept.all():
        sheet = replace(sheet, cells=sheet.cells[kept])
        ends = ends[:, kept]
    weighted_by = _find_weights(sheet, columns, weight_column)
    weights = None if weighted_by is None else _read_weights(sheet, weighted_by, spelling)
    directed_by, one_way = _read_directions(sheet, columns) if directed is None else (None, None)
    if one_way is not None and (directed := bool(one_way.any())):
        back = ~one_way & (ends[0] != ends[1])
        ends = np.hstack([ends, ends[::-1, back]])
        weights = None if weights is None else np.concatenate([weights, weights[back]])

    # Repeated arcs add up, and a two-way edge takes the larger of its two directions.
    weight = None if weights is None else torch.tensor(weights, device="cpu")
    graph = Graph(torch.from_numpy(np.ascontiguousarray(ends)), weight, num_nodes=num_nodes)
    graph = graph if directed else graph.to_undirected()
    data = Data(edge_index=graph.edge_index, num_nodes=num_nodes)
    if weights is not None:
        data.edge_weight = graph.edge_weight.float()
    data.side = sides_of_arcs(ends, num_nodes)
    ignored = [c for c in sheet.cells if c and c not in (*columns, weighted_by, directed_by)]
    return data, describe_edges(data, ends.shape[1], bool(directed), ignored)


def _find_weights(sheet: Sheet, ends: list[str], given: WeightColumn) -> str | None:
    if given is not None:
        return None if given is False else sheet.column(given, "weight_column")
    others = [column for column in sheet.cells if column not in ends]
    if sheet.has_header or len(others) != 1:
        return next((column for column in others if plain(column) in WEIGHT_NAMES), None)
    cells = sheet.cells[others[0]].astype(str).str.replace(",", ".")
    if pd.to_numeric(cells, errors="coerce").between(0, _LARGEST_GUESSED_WEIGHT).all():
        sheet.note("the third column holds weights")
        return others[0]
    return None


def _read_weights(edges: Sheet, column: str, spelling: Spelling) -> np.ndarray:
    """Return a column of finite weights, none negative."""
    typed = typed_column(edges, column, spelling, remedy=", or pass weight_column=False")
    typed = typed if typed.dtype.kind in "biuf" else typed.astype(object)
    weights = as_numbers(pd.to_numeric(typed, errors="coerce"))
    if (bad := ~((weights >= 0) & (weights <= np.finfo(np.float32).max))).any():
        row = int(bad.argmax())
        raise ValueError(
            f"{edges.at(row)}: the weight in column {column!r} must be a finite number, 0 or more, "
            f"got {str(edges.cells[column].iloc[row])!r}; weight_column=False ignores the weights"
        )
    return weights


def _read_directions(sheet: Sheet, ends: list[str]) -> tuple[str | None, np.ndarray | None]:
    """Gephi's column ``Type`` says of each edge whether it is directed."""
    for column in sheet.find(["type"]):
        codes, words = distinct_text(sheet.cells[column])
        folded = [word.casefold() for word in words]
        if column not in ends and any(folded) and _DIRECTIONS.issuperset(folded):
            sheet.note("directions", column)
            return column, (np.array(folded) == "directed")[codes]
    return None, None
