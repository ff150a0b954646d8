"""Read the columns to learn from, and leave out those that only identify a row."""

import re

import numpy as np
import pandas as pd

from gdlbook.own_graph.reading.cells import Spelling, as_names, hardly_repeats, typed_column
from gdlbook.own_graph.reading.sheets import Sheet
from gdlbook.own_graph.reading.vocabulary import ACTORS, ROW_NUMBERS, THINGS, noun, plain
from gdlbook.own_graph.wording import listed
from gdlbook.tables.encoder import as_numbers, is_numeric

_ID_ENDING = re.compile(
    r"(^|[\W_])(?i:id|idx|index|no|nr|num|number|key|row|rowid|serial|uid|ref)\W*$"
    r"|[a-z](Id|ID|No|Number|Key|Index)$|^(?i:id|unnamed)[\W_]"
)


def read_features(
    sheet: Sheet, columns: list[str], as_written: list[str], spelling: Spelling, *, may_drop: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Return the typed columns, and remarks for the summary."""
    table = {}
    remarks: dict[str, list[str]] = {}

    def remark(text: str, name: str) -> None:
        remarks.setdefault(text, []).append(name)

    for name in columns:
        if name in as_written:
            table[name] = as_names(sheet.cells[name])
            continue
        column = typed_column(sheet, name, spelling, remedy=f", or pass categorical=[{name!r}]")
        if not is_numeric(column):
            counts = column.value_counts()
            if may_drop and hardly_repeats(counts.to_numpy()):
                remark("left out {}, whose text hardly repeats", name)
                continue
            usual = {word.casefold(): word for word in reversed(counts.index)}
            if len(usual) < len(counts):
                column = as_names(column.map({w: usual[w.casefold()] for w in counts.index}))
                remark("ignored letter case in {}", name)
        elif may_drop and _numbers_the_rows(name, column):
            # A table that is sorted by its target would give the answers away.
            remark("left out {}, whose numbers only identify the rows", name)
            continue
        table[name] = column
    cells = pd.DataFrame(table, index=pd.RangeIndex(len(sheet.cells)))
    return cells, [text.format(listed(names)) for text, names in remarks.items()]


def _numbers_the_rows(name: str, column: pd.Series) -> bool:
    """Whether it is named like an id, and holds whole numbers that do not repeat."""
    named = _ID_ENDING.search(name) or (
        plain(name).endswith("id") and noun(name) in ACTORS | THINGS
    )
    if column.dtype.kind in "mM" or not (named or plain(name) in ROW_NUMBERS):
        return False
    values = as_numbers(column.dropna())
    # pandas' index starts again in each table of several that were joined.
    distinct = plain(name) in ROW_NUMBERS or len(np.unique(values)) > 0.95 * len(values)
    return bool(len(values) > 2 and distinct and (values == values.round()).all())
