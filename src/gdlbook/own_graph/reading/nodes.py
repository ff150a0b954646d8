"""Join the edges to the node table: every node gets a number, a name and a row."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gdlbook.own_graph.reading.ids import find_ids, matching_column
from gdlbook.own_graph.reading.names import Mentions, of_kind, spelt_alike
from gdlbook.own_graph.reading.numbering import UnknownNodes, node_names, number_ends, own_names
from gdlbook.own_graph.reading.sheets import Sheet, is_blank
from gdlbook.own_graph.reading.vocabulary import noun

_TOTALS = {"total", "totals", "grand total", "sum"}


def join_nodes(
    mentions: Mentions,
    nodes: Sheet | None,
    *,
    id_column: str | None,
    unknown_nodes: UnknownNodes,
    bipartite: bool | None,
) -> tuple[np.ndarray, pd.Index, Sheet, str | None]:
    """Return the edges' ends, the names, a table with a row for each, and its column of ids."""
    if unknown_nodes not in ("error", "add", "drop"):
        raise ValueError(f"unknown_nodes must be 'error', 'add' or 'drop', got {unknown_nodes!r}")
    two_kinds = mentions.shares_names_between_kinds(bipartite, nodes is not None)
    if nodes is None:
        mentions = mentions.by_kind() if two_kinds else mentions
        ends, names = number_ends(mentions, own_names(mentions), unknown_nodes)
        if len(names) == 0:
            raise ValueError(f"{mentions.sheet.name} has no rows")
        return ends, names, Sheet(pd.DataFrame(index=range(len(names))), "the node table"), None

    mentioned = mentions.keys()
    ids = find_ids(nodes, id_column, mentioned, mentions.columns)
    names, hint = node_names(nodes, ids), ""
    if two_kinds:
        mentions, names = _one_kind_described(mentions, nodes, names, str(ids.name))
    elif not mentioned.isin(spelt_alike(names.to_numpy())).all():
        other = matching_column(nodes, mentioned, least=1)
        if other not in (None, ids.name):
            hint = f"Column {other!r} has them all: if it holds the ids, pass id_column={other!r}"
    ends, names = number_ends(mentions, names, unknown_nodes, hint=hint)
    _refuse_footer(nodes, names, ends)
    if extra := len(names) - len(nodes.cells):
        cells = nodes.cells.reset_index(drop=True).reindex(range(len(names)))
        nodes = replace(nodes, cells=cells.set_axis([*nodes.cells.index, *names[-extra:]]))
    return ends, names, nodes, None if ids.name is None else str(ids.name)


def _one_kind_described(
    mentions: Mentions, nodes: Sheet, names: pd.Index, id_column: str
) -> tuple[Mentions, pd.Index]:
    """The table describes one kind of node. The other kind's names are added to it."""
    kinds = mentions.kinds
    if (side := next((i for i in (0, 1) if noun(kinds[i]) == noun(id_column)), None)) is None:
        raise ValueError(
            f"{mentions.sheet.name} uses the same names in {kinds[0]!r} and {kinds[1]!r}. If a "
            f"name means the same node in both, pass bipartite=False. If not, rename the column "
            f"{id_column!r} of {nodes.name} after the kind that it describes"
        )
    mentions = mentions.by_kind()
    others = mentions.words[np.unique(mentions.codes[1 - side])]
    described = of_kind(kinds[side], spelt_alike(names.to_numpy()))
    return mentions, pd.Index([*described, *others[others != ""]], dtype=object)


def _refuse_footer(nodes: Sheet, names: pd.Index, ends: np.ndarray) -> None:
    """A comment or a last row that no edge mentions may be no node at all."""
    for row, name in enumerate(names[: len(nodes.cells)] if nodes.separator else []):
        if name.startswith("# ") and row not in ends:
            raise ValueError(f"{nodes.at(row)} looks like a comment; delete or rename it")
    last = len(nodes.cells) - 1
    if last in ends:
        return
    if names[last].strip(" :").casefold() in _TOTALS:
        raise ValueError(f"{nodes.at(last)} looks like a row of totals; delete or rename it")
    lone = nodes.cells.shape[1] > 1 and (~is_blank(nodes.cells.iloc[last])).sum() == 1
    # Under a title, any lone cell is suspect. Elsewhere it must be a phrase among plain ids.
    phrase = " " in names[last] and not any(" " in name for name in names[:last])
    if nodes.is_grid and lone and (nodes.titled or phrase):
        raise ValueError(f"{nodes.at(last)} looks like a footnote; delete it, or move the node up")
