"""The words that the reader's summary and the comparison's report share."""

from collections.abc import Sequence

PARTS = ("train", "val", "test")


def counted(number: int, thing: str) -> str:
    """A number and its noun.

    >>> from gdlbook.own_graph.wording import counted
    >>> counted(1, "node"), counted(2708, "node")
    ('1 node', '2,708 nodes')
    """
    return f"1 {thing}" if number == 1 else f"{number:,} {thing}s"


def listed(names: Sequence[str], most: int = 6) -> str:
    """The first few names, in quotes."""
    shown = ", ".join(map(repr, names[:most]))
    return f"{shown}, ..." if len(names) > most else shown
