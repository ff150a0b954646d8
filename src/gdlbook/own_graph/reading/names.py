"""Decide which cells name the same node, and which name no node at all."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gdlbook.own_graph.reading.delimited import DECLARED_BIPARTITE
from gdlbook.own_graph.reading.sheets import Sheet, distinct_text
from gdlbook.own_graph.reading.vocabulary import ACTORS, ROLES, THINGS, end_pairs, noun

# How pandas, R and NumPy write a whole number once it has been a float.
_FLOAT = re.compile(r"-?(0|[1-9]\d{0,14})(\.0+|,0)|-?\d(\.\d+)?[eE]\+(0\d|1[0-4])")
_MAYBE_FLOAT = re.compile(r"\.0+\n|,0\n|[eE]\+")
# The second kind are also good names, so they are suspect only among numbers.
GAP_WORDS, GAPS_AMONG_NUMBERS = {"NULL", "null", "NaN", "nan", "N/A", "\\N"}, {"NA", "None", "-1"}
# How a comment, a rule under a header, a footer or a second header begins.
_NOT_A_NAME = re.compile(r"#.*|[-+=:| ]{3,}|(grand )?totals?:?|\(\d+ rows.*|from|source|src", re.I)


def spelt_alike(words: np.ndarray) -> np.ndarray:
    """Return the names with ``2.0`` as ``2``. Anything else, such as ``007``, stays as written.

    >>> import numpy as np
    >>> from gdlbook.own_graph.reading.names import spelt_alike
    >>> spelt_alike(np.array(["2.0", "1e+05", "1.10", "007"], object)).tolist()
    ['2', '100000', '1.10', '007']
    """

    def whole(word: str) -> str:
        number = float(word.replace(",", ".")) if _FLOAT.fullmatch(word) else 0.5
        return str(int(number)) if number.is_integer() else word

    if not _MAYBE_FLOAT.search("\n".join([*words, ""])):
        return words
    return np.fromiter(map(whole, words), object, len(words))


def node_keys(cells: pd.Series) -> np.ndarray:
    """Each cell in the form by which nodes are matched."""
    codes, words = distinct_text(cells)
    return spelt_alike(words)[codes]


def may_be_ids(cells: pd.Series) -> bool:
    """Whether no cell is a list, and hardly any repeats: a repeat gets its own error later."""
    if not all(map(pd.api.types.is_hashable, cells.dropna().iloc[:1])):
        return False
    return cells.nunique() > 0.9 * len(cells)


@dataclass(frozen=True)
class Mentions:
    """The ends of the edges: ``(2, rows)`` ``codes`` into ``words``, in order of appearance."""

    sheet: Sheet
    columns: list[str]
    codes: np.ndarray
    words: np.ndarray

    @staticmethod
    def read(sheet: Sheet, columns: list[str]) -> Mentions:
        """Collect the names in two columns."""
        ends = sheet.cells[columns]
        ends = ends if ends.dtypes.nunique() == 1 else ends.astype(object)
        codes, words = distinct_text(pd.Series(ends.to_numpy().ravel(), name=columns[0]))
        again, words = pd.factorize(words)
        return Mentions(sheet, columns, again[codes].reshape(-1, 2).T, words)

    def keys(self) -> pd.Index:
        """The distinct names, as they are matched."""
        return pd.Index(spelt_alike(self.words[self.words != ""]), dtype=object)

    def doubtful(self) -> np.ndarray:
        """Which words may be no nodes: words for a gap, and those of a comment or a footer."""
        words, size = self.words, len(self.words)
        if not (self.sheet.is_grid and size):
            return np.zeros(size, bool)
        left, right = (np.bincount(side, minlength=size) for side in self.codes)
        listed = pd.Index(words, dtype=object)
        gaps, others = listed.isin(GAP_WORDS), listed.isin(GAPS_AMONG_NUMBERS)
        if others.any() and all(map(str.isdigit, spelt_alike(words[~others & (words != "")]))):
            gaps |= others
        doubtful = gaps & ((left == 0) | (right == 0))
        marked = np.zeros(size, bool)
        marked[right == 0] = [bool(_NOT_A_NAME.fullmatch(word)) for word in words[right == 0]]
        once = (left + right == 1) | (words == "")
        comment = np.zeros(size, bool)
        comment[marked] = [word.startswith("# ") for word in words[marked]]
        first, second = self.codes
        rows = comment[first] | (marked[first] & once[first] & once[second])
        rows |= (first == second) & listed.str.startswith("---")[first]
        if 2 * rows.sum() <= len(rows):  # otherwise they are hashtags
            elsewhere = np.bincount(self.codes[:, ~rows].ravel(), minlength=size) > 0
            doubtful |= ~elsewhere
        return doubtful

    def shares_names_between_kinds(self, bipartite: bool | None, has_table: bool) -> bool:
        """Whether the columns hold two kinds of node, and some name stands for one of each."""
        if bipartite is False or (bipartite is None and self._is_one_kind()):
            return False
        bipartite = bipartite or DECLARED_BIPARTITE in self.sheet.guesses
        keys = spelt_alike(self.words)
        left, right = (set(keys[np.unique(side)]) for side in self.codes)
        if not (shared := left & right - {""}):
            return False
        first, second = map(noun, self.columns)
        if bipartite or ({first, second} & ACTORS and {first, second} & THINGS):
            return True
        # Two series of numbers meet in rows such as 7,7, which few real graphs have.
        loops = keys[self.codes[0]] == keys[self.codes[1]]
        if loops.any() and not has_table and all(map(str.isdigit, shared)):
            row = int(loops.argmax())
            raise ValueError(
                f"{self.sheet.at(row)} has {keys[self.codes[0, row]]!r} in both "
                f"{self.columns[0]!r} and {self.columns[1]!r}. Pass bipartite=True if those are "
                f"two kinds of node, or bipartite=False if a number means the same node in both"
            )
        return False

    def _is_one_kind(self) -> bool:
        first, second = map(noun, self.columns)
        paired = any(end_pairs(self.columns, sure=sure) for sure in (True, False))
        role = {first, second} & ROLES and not {first, second} & THINGS
        related = first in second or second in first or bool(role)
        declared = DECLARED_BIPARTITE in self.sheet.guesses
        return not declared and (paired or related or not self.sheet.has_header)

    @property
    def kinds(self) -> list[str]:
        """What to call the nodes of each column."""
        return self.columns if self.sheet.has_header else ["left", "right"]

    def by_kind(self) -> Mentions:
        """Put the column's name in front of each node's, and list one kind before the other."""
        sides = [pd.factorize(spelt_alike(self.words)[side]) for side in self.codes]
        words = [of_kind(k, names) for k, (_, names) in zip(self.kinds, sides, strict=True)]
        again, distinct = pd.factorize(np.concatenate(words))
        codes = again[np.stack([sides[0][0], sides[1][0] + len(words[0])])]
        self.sheet.note("two kinds of node", *self.columns)
        return replace(self, codes=codes, words=distinct)


def of_kind(kind: str, names: np.ndarray) -> np.ndarray:
    """Names such as ``user 7``. A blank stays blank."""
    return np.where(names == "", "", f"{kind} " + names).astype(object)
