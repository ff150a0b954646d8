"""Give the nodes their numbers, and look up the two ends of each edge."""

from typing import Literal

import numpy as np
import pandas as pd

from gdlbook.own_graph.reading.names import GAP_WORDS, GAPS_AMONG_NUMBERS, Mentions, spelt_alike
from gdlbook.own_graph.reading.sheets import Sheet, distinct_text
from gdlbook.own_graph.wording import counted

UnknownNodes = Literal["error", "add", "drop"]


def node_names(nodes: Sheet, ids: pd.Series) -> pd.Index:
    """Return the ids as text, after checking that each row has one of its own."""
    codes, words = distinct_text(ids)
    names = pd.Index(words[codes], dtype=object)
    if len(names) == 0:
        raise ValueError(f"{nodes.name} has no rows")
    if "" in names:
        raise ValueError(f"{nodes.at((names == '').argmax())} has no id in column {ids.name!r}")
    if names.has_duplicates:
        again = int(names.duplicated().argmax())
        first = nodes.cells.index[(names == names[again]).argmax()]
        raise ValueError(f"{nodes.at(again)} repeats the id {names[again]!r} of row {first}")
    return names


def own_names(mentions: Mentions) -> pd.Index:
    """Without a node table, the nodes are those that the edges mention beyond doubt."""
    words = mentions.words[~mentions.doubtful()]
    words = pd.Index(words[words != ""], dtype=object)
    keys, note = pd.Index(spelt_alike(words.to_numpy()), dtype=object), mentions.sheet.note
    whole = all(map(str.isdigit, keys))  # among versions, 1.0 stays as it is beside 1.5
    names = (keys if whole else words.where(~keys.duplicated(keep=False), keys)).unique()
    if len(names) < len(words):
        note("2.0 and 2, and the like, are one node")
    loose = pd.Index(list(map(_loosely, names)), dtype=object)
    if loose.has_duplicates:
        first, second, *_ = names[loose == loose[loose.duplicated()][0]]
        note(f"{first!r} and {second!r} are different nodes")
    for word in names[names.isin(GAP_WORDS | GAPS_AMONG_NUMBERS)]:
        note(f"{word!r} is the name of a node")
    return names


def number_ends(
    mentions: Mentions, names: pd.Index, unknown_nodes: UnknownNodes, *, hint: str = ""
) -> tuple[np.ndarray, pd.Index]:
    """Return the ``(2, rows)`` node numbers, -1 where an edge is to be dropped, and all names."""
    keys = pd.Index(spelt_alike(names.to_numpy()), dtype=object)
    words = spelt_alike(mentions.words)
    if keys.has_duplicates:  # the node table itself tells 2 from 2.0
        keys, words = names, mentions.words
    numbers = keys.get_indexer(pd.Index(words, dtype=object))
    if unknown_nodes == "add" and (new := (numbers < 0) & (words != "")).any():
        places, added = pd.factorize(words[new])
        numbers[new], names = len(names) + places, names.append(pd.Index(added, dtype=object))
        mentions.sheet.note(f"added {counted(len(added), 'node')} that only the edges name")
    ends = numbers[mentions.codes]
    if (unknown := (ends < 0).any(0)).any():
        if unknown_nodes == "error":
            raise _unknown_node(mentions, names, ends, hint)
        mentions.sheet.note(f"dropped {counted(int(unknown.sum()), 'row')} with an unknown end")
    return ends, names


def _unknown_node(mentions: Mentions, names: pd.Index, ends: np.ndarray, hint: str) -> ValueError:
    unknown = (ends < 0).any(0)
    row = int(unknown.argmax())
    side = int(ends[0, row] >= 0)
    name, column = mentions.words[mentions.codes[side, row]], mentions.columns[side]
    if not name:
        return ValueError(
            f"{mentions.sheet.at(row)} has no node in column {column!r}. If such a row is no edge, "
            f"as for the root of a tree, pass unknown_nodes='drop'"
        )
    if mentions.doubtful()[mentions.codes[side, row]]:
        return ValueError(
            f"{mentions.sheet.at(row)}: {name!r} may be a gap, a comment, a header or a footer. If "
            f"so, pass unknown_nodes='drop'; if it is a node, pass unknown_nodes='add'"
        )
    alike = names[names.map(_loosely) == _loosely(name)]
    close = f" (it has {alike[0]!r}, but ids must match exactly)" if len(alike) else ""
    advice = hint or (
        "To go on, pass unknown_nodes='drop' to skip those edges, or unknown_nodes='add' to add "
        "the nodes"
    )
    return ValueError(
        f"{mentions.sheet.at(row)}: {name!r} in column {column!r} is not in the node table{close}. "
        f"{unknown.sum():,} of {ends.shape[1]:,} edges name an unknown node. {advice}"
    )


def _loosely(name: str) -> str:
    """What is left of an id after the usual damage by a spreadsheet."""
    return name.casefold().lstrip("0")
