"""Decide what a column of text holds: numbers, dates, truth values or names."""

import re
import unicodedata
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from gdlbook.own_graph.reading.sheets import Sheet, distinct_text
from gdlbook.tables.encoder import is_numeric

GAPS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "-", "\\n"})

_TRUTHS = GAPS | {"true", "false"}
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(,\d\d)*([, '’]\d{3})+(\.\d*)?")
_SWAP_MARKS = str.maketrans(",.", ".,")
_CURRENCY = r"(?:[A-Z]{0,2}[$¢-¥֏৳฿៛₠-⃀]|(?:USD|EUR|GBP|INR|CHF|Rs\.?)(?= ?\d))"
_UNIT = rf"{_CURRENCY}|[%‰]|[a-zµ°][A-Za-z/²³]{{0,6}}|(?<=\s)[^\W\d][\w/²³]{{0,8}}"
# A number with a unit before or after it, such as -$5, 12 kg or 40%.
_QUANTITY = re.compile(rf"([-+−]?)({_CURRENCY})?\s*([-+−]?\d(?:[\d.,'’\s]*\d)?)\s*({_UNIT})?")
_DECORATED = re.compile(rf"[-+(<>~ ]*{_CURRENCY}?\s*\d[\d., ]*[-+)]*")  # (3.5), <5, 1,2,3
_ZEROS = re.compile(r"0\d+")
_NOT_A_NUMBER = re.compile(r"\d_\d")  # although float() would accept 1_2
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d\d?[-. ]+{_MONTH}[-, ]+\d+|{_MONTH}[- ]\d\d?[-, ]+\d+"
    r"|\d{4}-(0[1-9]|1[0-2]))([ T].*)?",
    re.IGNORECASE,
)

# pandas guesses the format only of dates whose year has four digits.
_SHORT_DATES = [
    day.replace("/", mark) + time
    for day in ("%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%d/%b/%y", "%b/%d/%y", "%d/%B/%y")
    for mark in "/-. "
    for time in ("", " %H:%M", " %H:%M:%S", " %I:%M %p")
    if not day.startswith("%y") or mark == "-"
]

Refusal = Callable[[np.ndarray, str], ValueError]


@dataclass(frozen=True)
class Spelling:
    """How numbers and dates are written. ``None`` accepts whatever has only one reading."""

    decimal: str | None = None
    date_format: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', got {self.decimal!r}")


def hardly_repeats(counts: np.ndarray) -> bool:
    """Whether values with these counts are too many to learn from, as names of people are."""
    return bool(np.count_nonzero(counts) > max(32, counts.sum() / 2))


def as_names(cells: pd.Series) -> pd.Series:
    """Return a column as a category, numbered from 0, in which only a blank is a gap."""
    codes, words = distinct_text(cells)
    again, names = pd.factorize(pd.Series(words, dtype=object).mask(words == ""), sort=True)
    return pd.Series(pd.Categorical.from_codes(again[codes], names), name=cells.name)


def typed_column(sheet: Sheet, column: str, spelling: Spelling, *, remedy: str) -> pd.Series:
    """Return a column as numbers, dates or a category, numbered from 0.

    A column that is mostly numbers or dates but not wholly, or that has two readings, is refused.
    ``remedy`` tells the reader of that error what else they can do.
    """
    cells = sheet.cells[column]
    if is_numeric(cells):
        return cells.reset_index(drop=True)
    if sheet.holds_names(column):
        return as_names(cells)
    codes, words = distinct_text(cells)
    folded = list(map(str.casefold, words))
    filled = ~np.fromiter(map(GAPS.__contains__, folded), bool, len(words))
    counts = np.bincount(codes, minlength=len(words)) * filled

    def mostly(chosen: np.ndarray) -> bool:
        return 2 * counts[chosen].sum() > counts.sum()

    def matches(pattern: re.Pattern[str]) -> np.ndarray:
        return np.array([bool(pattern.fullmatch(word)) for word in words], dtype=bool)

    def refuse(bad: np.ndarray, problem: str) -> ValueError:
        row = int((bad & filled)[codes].argmax())
        where = f"{sheet.at(row)}: {words[codes[row]]!r} in column {column!r}"
        return ValueError(f"{where} {problem}{remedy}")

    if _TRUTHS.issuperset(folded):
        truth = np.where(filled, [word == "true" for word in folded], np.nan)
        return pd.Series(truth[codes], name=column)
    bare, unit = _without_unit(words, filled)
    numbers, mark = _numbers(bare, filled, spelling.decimal, sheet.separator, refuse)
    read = ~np.isnan(numbers)
    form = spelling.date_format
    if (form and mostly(_parse_dates(words, form).notna())) or (
        not mostly(read) and mostly(matches(_DATE))
    ):
        dates, found = _dates(np.where(filled, words, ""), filled, form, refuse)
        if not form and found != "ISO8601":
            sheet.note(f"dates as {found}", column)
        return pd.Series(dates[codes], name=column)
    if (read | ~filled).all():
        if _are_codes(words, counts):
            return as_names(cells)
        if mark == "," and not spelling.decimal:
            sheet.note("decimal commas", column)
        if unit:
            sheet.note(f"the unit {unit!r}", column)
        return pd.Series(numbers[codes], name=column)
    if mostly(read | matches(_DECORATED)):
        raise refuse(~read, "is not a plain number; correct it, or leave it blank")
    if hardly_repeats(counts) and mostly(read | matches(_QUANTITY)):
        raise refuse(~read, "is a number, but the column has no one unit; write plain numbers")
    return as_names(cells)


def _without_unit(words: np.ndarray, filled: np.ndarray) -> tuple[np.ndarray, str]:
    """If every filled cell is a number with the same unit, return the numbers and that unit."""
    bare, units = words.copy(), set()
    for i in np.flatnonzero(filled):
        found = _QUANTITY.fullmatch(words[i])
        units.add(found and " ".join(filter(None, (found[2], found[4]))))
        if not found or not all(units) or len(units) > 1:
            return words, ""
        bare[i] = found[1] + found[3]
    return bare, "".join(filter(None, units))


def _are_codes(words: np.ndarray, counts: np.ndarray) -> bool:
    """Whether these numbers are names, as postcodes are. A stray 07 does not make them so."""
    text = "\n".join(["", *words])
    if "_" in text and _NOT_A_NUMBER.search(text):
        return True
    if not re.search(r"\n0\d", text):
        return False
    padded = np.array([len(word) if _ZEROS.fullmatch(word) else 0 for word in words])
    return bool(padded.max() >= 5 or 20 * counts[padded >= 3].sum() >= counts.sum())


def _number(word: str) -> float:
    """Read a number with a decimal point, and perhaps grouped thousands. NaN if it is none."""
    try:
        return float(word)
    except ValueError:
        word = unicodedata.normalize("NFKC", word).replace("−", "-")
    try:
        return float(re.sub("[, '’]", "", word) if _GROUPED.fullmatch(word) else word)
    except ValueError:
        return np.nan


def _read_all(words: np.ndarray, filled: np.ndarray, mark: str) -> np.ndarray:
    numbers, texts = np.full(len(words), np.nan), words[filled]
    if mark == ",":
        texts = np.array([word.translate(_SWAP_MARKS) for word in texts], object)
    try:
        numbers[filled] = texts  # calls float() on each
    except ValueError:
        numbers[filled] = list(map(_number, texts))
    return numbers


def _numbers(
    words: np.ndarray,
    filled: np.ndarray,
    decimal: str | None,
    separator: str | None,
    refuse: Refusal,
) -> tuple[np.ndarray, str]:
    """Return the reading that leaves the fewest cells unread, and its decimal mark."""
    # Semicolons separate the fields where a comma is the decimal mark, and 1.234 may be 1234.
    doubt = separator == ";" or "," in "".join(words)
    marks = [".", ","] if doubt and not decimal else [decimal or "."]
    readings = [_read_all(words, filled, mark) for mark in marks]
    failures = [(np.isnan(reading) & filled).sum() for reading in readings]
    if failures == [0, 0] and (differ := filled & (readings[0] != readings[1])).any():
        raise refuse(differ, "may have decimals or thousands; pass decimal='.' or decimal=','")
    best = int(np.argmin(failures))
    if best and not failures[best] and _may_be_lists(words[filled]):
        listing = np.array(["," in word for word in words])
        raise refuse(listing, "may be a decimal or a list of answers; pass decimal=','")
    return readings[best], marks[best]


def _may_be_lists(words: np.ndarray) -> bool:
    """Whether cells such as 1,2 are made of a few answers, half of which also stand alone."""
    alone = {word for word in words if "," not in word}
    lists = [word.split(",") for word in words if "," in word]
    parts = {part for answers in lists for part in answers}
    distinct = all(len(set(answers)) == len(answers) for answers in lists)
    return distinct and len(alone) <= 20 and 2 * len(parts & alone) >= len(parts)


def _parse_dates(words: np.ndarray, form: str) -> pd.DatetimeIndex:
    return pd.to_datetime(words, format=form, errors="coerce", utc=True)


def _dates(
    words: np.ndarray, filled: np.ndarray, date_format: str | None, refuse: Refusal
) -> tuple[pd.DatetimeIndex, str]:
    """Return the dates, and their format."""
    forms = ["ISO8601", *([date_format] if date_format else [])]
    if not date_format:
        with warnings.catch_warnings(action="ignore"):  # pandas warns if it overrules dayfirst
            guesses = {
                guess_datetime_format(word, dayfirst=day_first)
                for word in words[filled][:20]
                for day_first in (True, False)
            }
        forms += sorted(form for form in guesses if form and not form.startswith("%Y"))
        if not re.search(r"\d{4}", words[filled][0]):
            first = words[filled][:1]
            forms += [form for form in _SHORT_DATES if _parse_dates(first, form).notna().all()]
    readings = {form: _parse_dates(words, form) for form in reversed(forms)}
    found = min(readings, key=lambda form: readings[form].isna().sum())
    best = readings[found]
    if (best.isna() & filled).any():
        raise refuse(best.isna(), "cannot be read as a date; correct it, or pass date_format=")
    for form, other in () if date_format else readings.items():
        if other[filled].notna().all() and (differ := filled & (other != best)).any():
            advice = f"pass date_format={found!r} or date_format={form!r}"
            raise refuse(differ, f"can be read as two different dates; {advice}")
    return (_within_a_century(best) if "%y" in found else best), found


def _within_a_century(dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Cut two-digit years at their widest gap. Python cuts at 69, which puts 55 after 85."""
    years = np.unique(dates.year.dropna())
    last = years[np.diff(years, append=years[0] + 100).argmax()]
    return dates.where(dates.year <= last, dates - pd.DateOffset(years=100))
