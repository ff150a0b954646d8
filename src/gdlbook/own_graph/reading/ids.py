"""Decide which column of the node table holds the ids."""

from collections.abc import Sequence

import pandas as pd

from gdlbook.own_graph.reading.names import may_be_ids, spelt_alike
from gdlbook.own_graph.reading.sheets import Sheet, distinct_text
from gdlbook.own_graph.reading.vocabulary import ID_NAMES, ROW_NUMBERS, plain

_MOST_ID_CANDIDATES = 20


def names_nodes(row: list[str], given: Sequence[object]) -> bool:
    """Whether a row names the ids, or one of the ``given`` columns."""
    wanted = {plain(name) for name in given if isinstance(name, str) and not name.isdigit()}
    return bool((wanted - {""}).union(*ID_NAMES) & set(map(plain, row)))


def find_ids(nodes: Sheet, given: str | None, mentioned: pd.Index, ends: list[str]) -> pd.Series:
    """Return the ids: the column that is named so, unless the edges plainly use another.

    ``mentioned`` holds the names that the edges use. A result without a name is no column.
    """
    if given is not None:
        return nodes.cells[nodes.column(given, "id_column")]
    wanted = (*ID_NAMES, {*map(plain, ends)} - {"", "0", "1"}, ROW_NUMBERS[:2])
    found = next(filter(None, ([c for c in nodes.cells if plain(c) in w] for w in wanted)), [])
    usual = nodes.cells[found[0]] if len(found) == 1 else None
    if not found and not nodes.is_grid and nodes.cells.index.dtype.kind == "O":
        usual = nodes.cells.index.to_series().rename(None)
    if usual is not None and _share(usual, mentioned) >= 0.5:
        if usual.name is not None and plain(str(usual.name)) not in ID_NAMES[0]:
            nodes.note("ids", str(usual.name))
        return usual
    if (better := matching_column(nodes, mentioned, least=0.9)) is not None:
        nodes.note("ids", better)
        return nodes.cells[better]
    if usual is not None:
        return usual
    places = pd.Series(range(len(nodes.cells)) if nodes.is_grid else nodes.cells.index)
    # Without a node 0, the edges may as well count from 1.
    counts_rows = not found and len(mentioned) > 0 and (not nodes.is_grid or "0" in mentioned)
    if counts_rows and _share(places, mentioned) == 1:
        nodes.note("ids are the rows' numbers, from 0" if nodes.is_grid else "ids in the index")
        return places.rename(None)
    raise nodes.lacks("does not show which column holds the node ids; pass id_column=")


def matching_column(nodes: Sheet, mentioned: pd.Index, *, least: float) -> str | None:
    """The column of distinct cells that holds most of the ``mentioned`` names, if it has enough."""
    shares = {}
    for name, cells in nodes.cells.iloc[:, :_MOST_ID_CANDIDATES].items():
        if may_be_ids(cells):
            shares[str(name)] = _share(cells, mentioned)
    best = max(shares, key=shares.__getitem__, default=None)
    return best if best is not None and len(mentioned) and shares[best] >= least else None


def _share(cells: pd.Series, mentioned: pd.Index) -> float:
    held = spelt_alike(distinct_text(cells)[1])
    return float(mentioned.isin(held).mean()) if len(mentioned) else 1.0
