"""A table that can say where each of its cells came from, and what was guessed in reading it."""

import difflib
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from gdlbook.own_graph.wording import listed

HEADER_RULE = "one line above the data must name the columns"


@dataclass(frozen=True)
class Sheet:
    """Cells under distinct column names.

    A *grid* comes from a text file or a workbook, and its rows are numbered as in a spreadsheet.
    ``guesses`` maps each remark for the summary to the columns that it concerns.
    """

    cells: pd.DataFrame
    name: str
    is_grid: bool = False
    separator: str | None = None
    has_header: bool = True
    titled: bool = False
    guesses: dict[str, list[str]] = field(default_factory=dict)

    def note(self, guess: str, *columns: str) -> None:
        """Record a guess."""
        self.guesses[guess] = list(dict.fromkeys([*self.guesses.get(guess, []), *columns]))

    def at(self, position: int) -> str:
        """Name the row at a position, for a message."""
        return f"{self.name}, row {self.cells.index[position]}"

    def holds_names(self, column: str) -> bool:
        """Whether the caller's DataFrame declares this column a category."""
        return isinstance(self.cells[column].dtype, pd.CategoricalDtype)

    def find(self, names: Iterable[Hashable]) -> list[str]:
        """Return the columns that have one of these names, in any letter case."""
        wanted = {str(name).strip().casefold() for name in names}
        return [column for column in self.cells if column.casefold() in wanted]

    def column(self, name: Hashable, argument: str) -> str:
        """Return the one column that the caller's ``argument`` means."""
        found = [str(name)] if str(name) in self.cells else self.find([name])
        if len(found) == 1:
            return found[0]
        close = found or difflib.get_close_matches(str(name), list(self.cells), n=1)
        hint = f" (did you mean {close[0]!r}?)" if close else ""
        raise self.lacks(f"has no column {name!r} for {argument}={hint}")

    def lacks(self, problem: str) -> ValueError:
        """An error that lists the columns."""
        columns = [name[:40] for name in self.cells]
        shown = listed(columns, most=20)
        if not self.has_header:
            shown = f"numbered from 0 to {len(columns) - 1}, since it has no header"
        if self.separator:
            shown += f". If those look wrong: {HEADER_RULE}, or pass separator="
        return ValueError(f"{self.name} {problem}. Its columns are {shown}")


def from_frame(frame: pd.DataFrame, name: str) -> Sheet:
    """Take a DataFrame as it is. A named index becomes a column."""
    named = [level for level in frame.index.names if level is not None and level not in frame]
    cells = frame.reset_index(named) if named else frame
    sheet = Sheet(cells, name, has_header=not isinstance(frame.columns, pd.RangeIndex))
    return with_header(sheet, list(cells))


def is_blank(cells: pd.Series) -> np.ndarray:
    """Which cells hold nothing."""
    if cells.dtype != object:
        return (cells.isna() | (cells == "")).to_numpy(bool)
    return (cells.isna() | cells.isin([""])).to_numpy(bool)


def without_empty_rows(cells: pd.DataFrame) -> pd.DataFrame:
    """Drop the rows in which every cell is blank."""
    empty = np.arange(len(cells))
    for i in range(cells.shape[1]):
        if not len(empty := empty[is_blank(cells.iloc[empty, i])]):
            return cells
    return cells.iloc[np.delete(np.arange(len(cells)), empty)]


def with_header(sheet: Sheet, header: Sequence[Hashable]) -> Sheet:
    """Name the columns. Empty rows and nameless empty columns go."""
    cells = sheet.cells
    names = [unicodedata.normalize("NFC", str(label).strip()) for label in header]
    kept = [i for i, label in enumerate(names) if label or not is_blank(cells.iloc[:, i]).all()]
    # A nameless first column is the index that pandas and R write.
    if nameless := [i for i in kept[1:] if not names[i]]:
        row = int(is_blank(cells.iloc[:, nameless[0]]).argmin())
        raise ValueError(
            f"{sheet.at(row)} has a value in column {nameless[0] + 1}, which has no name; "
            f"{HEADER_RULE}, and a cell that holds the separator needs quotes on both sides"
        )
    columns = pd.Index([names[i] for i in kept], dtype=object)
    if columns.has_duplicates:
        twice = columns[columns.duplicated()][0]
        raise ValueError(f"{sheet.name} has two columns named {twice!r}; rename one")
    cells = cells.iloc[:, kept].set_axis(columns, axis=1)
    if cells.index.dtype.kind != "O" and kept:  # an index of text holds ids, so no row is empty
        cells = without_empty_rows(cells)
    return replace(sheet, cells=cells)


def distinct_text(cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return ``codes`` and ``words`` such that ``words[codes]`` is the column as text.

    A gap is ``""``. Outer spaces go, and each accent takes one form. Whole floats lose their
    ``.0``, which pandas adds to integers beside a gap.

    >>> import pandas as pd
    >>> from gdlbook.own_graph.reading.sheets import distinct_text
    >>> codes, words = distinct_text(pd.Series([7, None, 7]))
    >>> words[codes].tolist()
    ['7', '', '7']
    """
    try:
        codes, values = pd.factorize(cells)
    except TypeError as error:
        raise ValueError(
            f"column {cells.name!r} holds lists or arrays; give each entry a column of its own"
        ) from error
    texts = values.tolist() if values.inferred_type == "string" else map(as_text, values.tolist())
    cleaned = map(partial(unicodedata.normalize, "NFC"), map(str.strip, texts))
    words = np.fromiter(cleaned, object, len(values))
    if (gaps := codes < 0).any():
        return np.where(gaps, len(words), codes), np.append(words, "")
    return codes, words


def as_text(value: object) -> str:
    """A cell as it would be typed."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
