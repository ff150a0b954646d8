"""Find which row of a grid is the header, if any. Titles and repeated headers are dropped."""

import re
from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from gdlbook.own_graph.reading.delimited import HeaderTest
from gdlbook.own_graph.reading.ids import matching_column
from gdlbook.own_graph.reading.names import spelt_alike
from gdlbook.own_graph.reading.sheets import (
    Sheet,
    as_text,
    distinct_text,
    is_blank,
    with_header,
    without_empty_rows,
)
from gdlbook.own_graph.reading.vocabulary import NODE_NOUNS, noun
from gdlbook.own_graph.wording import counted

_MOST_TITLE_ROWS, _SAMPLE_ROWS = 20, 200
_NUMBER = re.compile(r"[+-]?[\d.]+(e[+-]?\d+)?", re.IGNORECASE)


def node_table(grid: Sheet, is_header: HeaderTest) -> Sheet:
    """The header is the row that names a known column, or else the first that is not a number's."""
    top = _Top(grid)
    if (row := top.named(is_header)) is not None:
        return top.table(row, has_header=True)
    row = next(i for i, span in enumerate(top.spans) if span >= top.usual_span)
    return top.table(row, has_header=not _NUMBER.fullmatch(top.rows[row][0]))


def edge_table(
    grid: Sheet, is_header: HeaderTest, nodes: Sheet | None, header: bool | None
) -> Sheet:
    """The header is the row that names the ends, or else a first row that is unlike an edge."""
    top = _EdgeTop(grid, nodes)
    row = None if header is False else top.named(is_header)
    if row == 0 or (row is not None and not any(map(top.is_edge, range(row + 1)))):
        return top.table(row, has_header=True)
    row = 0
    while top.is_title(row):
        row += 1
    return top.table(row, has_header=top.is_header(row) if header is None else header)


class _Top:
    """The first rows of a grid, as text."""

    def __init__(self, grid: Sheet) -> None:
        self.grid = replace(grid, cells=without_empty_rows(grid.cells))
        sample = self.grid.cells.iloc[:_SAMPLE_ROWS].fillna("").to_numpy().tolist()
        self.rows = [[as_text(cell).strip() for cell in row] for row in sample]
        if not any(map(any, self.rows)):
            raise ValueError(f"{grid.name} is empty")
        self.spans = [max((i + 1 for i, c in enumerate(row) if c), default=0) for row in self.rows]
        self.usual_span = max((count, span) for span, count in Counter(self.spans).items())[1]

    def named(self, is_header: HeaderTest) -> int | None:
        """The widest row that passes the test. A narrower one is a title."""
        rows = [i for i, row in enumerate(self.rows[: _MOST_TITLE_ROWS + 1]) if is_header(row)]
        if self.grid.separator == " ":  # every title is wide then, and "from A to B" would pass
            rows = [i for i in rows if self.spans[i] <= max(self.spans[i + 1 :], default=np.inf)]
        return max(rows, key=self.spans.__getitem__, default=None)

    def table(self, row: int, *, has_header: bool) -> Sheet:
        """The table that starts at this row."""
        cells, names = self.grid.cells.iloc[row + has_header :], self.rows[row]
        sheet = replace(self.grid, cells=cells, has_header=has_header, titled=row > 0)
        if row:
            sheet.note(f"skipped {counted(row, 'title row')}")
        if has_header:
            sheet = _without_repeats(sheet, names)
            # R leaves the column of row names out of the header.
            if len(cells) > 1 and max(self.spans[row + 1 :]) == self.spans[row] + 1 and names[0]:
                names = self._shifted(sheet, names)
        else:
            sheet.note("no header")
            names = ["" if is_blank(cells.iloc[:, i]).all() else str(i) for i in range(len(names))]
        sheet = with_header(sheet, names)
        if sheet.separator is None:  # a workbook's cells have types
            sheet = replace(sheet, cells=sheet.cells.mask(sheet.cells == "").infer_objects())
        return sheet

    @staticmethod
    def _shifted(sheet: Sheet, names: list[str]) -> list[str]:
        if sheet.cells.iloc[:, 0].tolist() != [str(i + 1) for i in range(len(sheet.cells))]:
            return names
        sheet.note("row numbers in a nameless first column")
        return ["", *names[:-1]]


class _EdgeTop(_Top):
    """Tells edges from other rows by their first two cells, since nodes recur and names do not."""

    def __init__(self, grid: Sheet, nodes: Sheet | None) -> None:
        super().__init__(grid)
        self.nodes = nodes

    @cached_property
    def _alone(self) -> np.ndarray:
        """For each row, whether neither of its first two cells occurs in a different row."""
        ends = self.grid.cells.iloc[:, [0, min(1, self.grid.cells.shape[1] - 1)]]
        codes, words = distinct_text(pd.Series(ends.to_numpy().ravel()))
        again, keys = pd.factorize(spelt_alike(words))
        first, second = again[codes].reshape(-1, 2).T
        distinct = np.divmod(pd.unique(first * len(keys) + second), len(keys))
        once = (np.bincount(np.concatenate(distinct)) == 1) | (keys == "")
        return once[first] & once[second]

    def _in_node_table(self, row: int) -> bool:
        """Whether a column that may hold the ids has either of the row's first two cells."""
        if self.nodes is None:
            return False
        ends = pd.Index(spelt_alike(np.array(self.rows[row][:2], object)), dtype=object)
        return matching_column(self.nodes, ends[ends != ""], least=0.5) is not None

    def _later(self, row: int) -> list[list[str]]:
        """The rows below, apart from copies of this one, which a repeated header would be."""
        return [other for other in self.rows[row + 1 :] if other != self.rows[row]]

    def _looks_usual(self, row: int) -> bool:
        """Whether each filled cell has the shape of some later one in its column."""
        later = self._later(row)
        numbers = (
            all(_NUMBER.fullmatch(other[i]) for other in later) and not _NUMBER.fullmatch(cell)
            for i, cell in enumerate(self.rows[row])
            if cell and later
        )
        shapes = {_shape(cell) for other in later for cell in other[:2]}
        return not any(numbers) and (not later or shapes >= set(map(_shape, self.rows[row][:2])))

    def is_edge(self, row: int) -> bool:
        """Whether the row is surely an edge."""
        ends = self.rows[row][:2]
        if len(ends) < 2 or not all(ends):
            return False
        if all(map(_NUMBER.fullmatch, ends)):
            return self._looks_usual(row)
        return not self._alone[row] or self._in_node_table(row)

    def is_title(self, row: int) -> bool:
        """Whether the row is too narrow, or is a phrase above something that is unlike an edge."""
        if row + 1 >= min(len(self.rows), _MOST_TITLE_ROWS + 1) or self.is_edge(row):
            return False
        if self.spans[row] < self.usual_span:
            return True
        phrase = any(" " in cell or cell[:1].isdigit() for cell in self.rows[row])
        if self.spans[row] > self.usual_span and self.grid.separator == " ":
            return True
        below = not self.is_edge(row + 1) and (
            self._has_nouns(row + 1) or not self._looks_usual(row + 1)
        )
        return phrase and below and not self._has_nouns(row)

    def _has_nouns(self, row: int) -> bool:
        """Whether it has words that often name columns, and that the later rows lack."""
        later = {noun(cell) for other in self._later(row) for cell in other[:2]}
        words = set(map(noun, self.rows[row][:2])) & NODE_NOUNS
        letters = all(len(word) == 1 for word in words) and any(len(word) == 1 for word in later)
        return bool(later and words - later) and not letters

    def is_header(self, row: int) -> bool:
        """Whether the table's first row names its columns."""
        # pandas numbers the columns of a DataFrame that has no names.
        numbered = self.rows[row] == list(map(str, range(self.usual_span)))
        doubtful = numbered and self.grid.separator in (",", None) and self._alone[row]
        if (
            doubtful
            and self._later(row)
            and self._looks_usual(row)
            and not self._in_node_table(row)
        ):
            raise self._ask(row)
        if self.is_edge(row) or sum(map(bool, self.rows[row])) < min(2, self.usual_span):
            return False
        if self.nodes is not None or self._has_nouns(row):
            return True
        ends = self.rows[row][:2]
        coded = all(re.search(r"\d", cell) for cell in ends)  # as n17 is
        if (coded or any(map(_NUMBER.fullmatch, self.rows[row]))) and self._looks_usual(row):
            return False
        others = self._alone[row + 1 :]
        if not self._looks_usual(row) or (len(others) >= 20 and not others.any()):
            return True
        raise self._ask(row)

    def _ask(self, row: int) -> ValueError:
        ends = self.rows[row][:2]
        return ValueError(
            f"{self.grid.at(row)}: {ends[0]!r} and {ends[-1]!r} may name the columns, or two "
            f"nodes; pass header=True or header=False"
        )


def _shape(cell: str) -> tuple[object, ...]:
    """Which kinds of character a cell starts with and holds, and whether it has several."""
    if _NUMBER.fullmatch(cell):
        return ("number",)
    return cell[:1].isupper(), cell.isupper(), any(map(str.isdigit, cell)), min(len(cell), 2)


def _without_repeats(sheet: Sheet, names: list[str]) -> Sheet:
    """Drop the header where it comes again, as it does in files that were joined."""

    def folded(cells: list[object]) -> list[str]:
        return [str(cell).strip('\ufeff "').casefold() for cell in cells]

    header, cells = folded(list(names)), sheet.cells
    first = next(i for i, name in enumerate(header) if name)
    cases = {case(n) for n in names if n for case in (str, str.lower, str.upper, str.title)}
    forms = [
        form.format(name) for name in cases for form in ("{}", "{} ", "\ufeff{}", '\ufeff"{}"')
    ]
    suspects = np.flatnonzero(cells.iloc[:, first].isin(forms))
    rows = {
        i: folded(row) for i, row in zip(suspects, cells.iloc[suspects].to_numpy(), strict=True)
    }
    again = [i for i, row in rows.items() if sorted(row) == sorted(header)]
    if not again or len(again) < len(suspects):  # in which case those words are values too
        return sheet
    if moved := [i for i in again if rows[i] != header]:
        raise ValueError(
            f"{sheet.at(int(moved[0]))} repeats the header with its columns in another order; "
            f"put all the rows in one order"
        )
    sheet.note(f"skipped {counted(len(again), 'repeated header')}")
    return replace(sheet, cells=cells.drop(cells.index[again]))
