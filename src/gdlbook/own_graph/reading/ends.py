"""Decide which columns of the edge table hold an edge's two ends."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gdlbook.own_graph.reading.names import node_keys, spelt_alike
from gdlbook.own_graph.reading.sheets import Sheet, distinct_text, is_blank
from gdlbook.own_graph.reading.vocabulary import (
    NODE_NOUNS,
    ROW_NUMBERS,
    WEIGHT_NAMES,
    end_pairs,
    noun,
    plain,
)

EdgeColumns = Sequence[str | int] | None


def names_edges(row: list[str], given: EdgeColumns) -> bool:
    """Whether a row names the columns that an edge table needs."""
    cells = {cell.strip().casefold() for cell in row}
    if given is not None and not isinstance(given, str):
        return all(isinstance(name, str) and name.strip().casefold() in cells for name in given)
    return bool(end_pairs(row, sure=True)) or {"u", "v"} <= cells


def find_end_columns(edges: Sheet, given: EdgeColumns) -> list[str]:
    """Return the columns of the edges' sources and targets."""
    if given is not None:
        ends = [] if isinstance(given, str) else [edges.column(c, "edge_columns") for c in given]
        if len(ends) != 2 or ends[0] == ends[1]:
            raise ValueError(f"edge_columns must name two different columns, got {given!r}")
        return ends
    columns = list(edges.cells)
    if len(pairs := end_pairs(columns, sure=True)) == 1:
        return list(pairs[0])
    _refuse_other_layouts(edges)
    if len(columns) < 2:
        raise edges.lacks("needs two columns, for the two ends of an edge")
    if not edges.has_header:
        return _numbered_ends(edges, columns)
    rest = [c for c in columns if plain(c) not in (*ROW_NUMBERS, *WEIGHT_NAMES, "type")]
    pairs = pairs or end_pairs(rest[:3], sure=False)
    if not pairs and len(rest) > 2 and plain(rest[0]) == "id":
        rest = rest[1:]  # the edges' own ids
    if not pairs and (len(rest) == 2 or (len(rest) > 2 and _hold_nodes(edges, rest[:2]))):
        pairs = [(rest[0], rest[1])]
    if len(pairs) != 1:
        example = f", such as edge_columns={(pairs or [tuple(rest[:2])])[0]}" if rest[1:] else ""
        raise edges.lacks(
            f"does not show which two columns hold the ends of an edge; pass edge_columns= with "
            f"their names{example}"
        )
    edges.note("edges from {!r} to {!r}".format(*pairs[0]))
    return list(pairs[0])


def _numbered_ends(edges: Sheet, columns: list[str]) -> list[str]:
    """Without a header, the first two columns, unless the cells speak for another pair."""
    if len(columns) == 2:
        return columns
    cells = [node_keys(edges.cells[column]) for column in columns[:3]]
    first, second, third = map(set, cells)
    is_text = [any(map(str.isalpha, "".join(column[:9]))) for column in cells[1:]]
    if all(is_text) and not first & second and first & third:
        edges.note("edges from the first column to the third")  # subject, relation, object
        return [columns[0], columns[2]]
    row_numbers = cells[0].tolist() == list(map(str, range(len(cells[0]))))
    if row_numbers and 2 * len(second & third) > len(second):
        others = "(1, 2)"
    elif all(is_text) and not first & second and len(second) < len(third):
        others = "(0, 2)"
    elif len(columns) > 4 and not _hold_nodes(edges, columns[:2]):
        others = "(2, 3)"
    else:
        return columns[:2]
    raise ValueError(
        f"{edges.name} has no header, and its first two columns may not be the ends of an edge. "
        f"Pass their numbers, from 0, such as edge_columns={others} or edge_columns=(0, 1)"
    )


def _hold_nodes(edges: Sheet, columns: list[str]) -> bool:
    """Whether both columns are named for nodes or ids, or hold much the same text."""
    named = (noun(c) in NODE_NOUNS or re.search(r"(\b|_)(?i:id)$|[a-z]I[dD]$", c) for c in columns)
    if all(named) and not {*map(plain, columns)} & {"id", "name", "x", "y"}:
        return True
    first, second = (set(distinct_text(edges.cells[column])[1]) for column in columns)
    shared = [name for name in first & second if any(map(str.isalpha, name))]
    return 4 * len(shared) > min(len(first), len(second))


def _refuse_other_layouts(edges: Sheet) -> None:
    """The first two columns of a matrix, or of lists of neighbours, would pass for edges."""
    cells, (rows, width) = edges.cells, edges.cells.shape
    if width < 3:
        return
    labels = spelt_alike(np.array(list(cells)[1:], object))
    named = (
        edges.has_header and width == rows + 1 and list(node_keys(cells.iloc[:, 0])) == [*labels]
    )
    square = False
    # Numbers that name the columns pass for one more row.
    if rows == width or (rows == width + 1 and not edges.has_header):
        corner = cells.iloc[rows - width :].iloc[:50, :50].apply(pd.to_numeric, errors="coerce")
        values = corner.to_numpy(float)
        # A few weighted edges may also make a square.
        telling = width > 4 or np.isin(values, (0, 1)).all() or not values.diagonal().any()
        square = telling and not np.isnan(values).any()
    if named or square:
        header = "0" if edges.has_header or rows > width else "None"
        load = "index_col=0" if named else f"header={header}"
        raise ValueError(
            f"{edges.name} looks like an adjacency matrix, not a list of edges. Load it as m = "
            f"pandas.read_csv(path, {load}), with its separator, and pass "
            f"networkx.from_pandas_adjacency(m.set_axis(m.index, axis=1))"
            f", with create_using=networkx.DiGraph if it is directed"
        )
    lying = not edges.has_header and rows <= 3 and width > 4
    if lying and cells.map(str).map(str.isdigit).all(axis=None):
        raise ValueError(
            f"{edges.name} has {rows} rows of {width:,} numbers. If each column is an edge, as in "
            f"an edge_index, load it with pandas and pass the transposed table"
        )
    if not edges.has_header and is_blank(cells.iloc[:, -1]).any():
        raise ValueError(
            f"{edges.name} has no header, and rows of different lengths. If each lists a node's "
            f"neighbours, pass networkx.read_adjlist(path); if each is one edge, pass "
            f"the numbers of its ends' columns, such as edge_columns=(0, 1)"
        )
