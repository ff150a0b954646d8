"""Cut delimited text into a grid of cells. Its separator, comments and stray quotes are found."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, takewhile

import pandas as pd

from gdlbook.own_graph.reading.sheets import HEADER_RULE, Sheet
from gdlbook.own_graph.wording import counted

HeaderTest = Callable[[list[str]], bool]

# A tie goes to the earlier, since a comma is the likeliest to occur inside a cell.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_SAMPLE_LINES = 200
DECLARED_BIPARTITE = "its first line says that it is bipartite"
# A space must follow the mark, because #python is a good name for a node.
_OPENING_COMMENT = re.compile(r"[#%]+( .*)?|\s*")
_COMMENT = re.compile(r"\n#+(?: .*)?(?=\n|\Z)")


def read_delimited(text: str, name: str, is_header: HeaderTest, separator: str | None) -> Sheet:
    """Return every cell as text, in rows that are numbered from 1. Comments become empty rows."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    opening = list(takewhile(_OPENING_COMMENT.fullmatch, _lines(text)))
    rest = text[sum(len(line) + 1 for line in opening) :]
    body, comments = _without_comments(rest, lambda line: False)
    remarks = [line for line in opening if line.strip()]
    sample = list(islice((line for line in _lines(body) if line.strip("\t ,;|")), _SAMPLE_LINES))
    if not sample:
        raise ValueError(f"{name} is empty")

    chosen = separator or _separator(sample, is_header)
    chosen = " " if chosen == r"\s+" else chosen
    if len(chosen) != 1:
        raise ValueError(f"separator must be one character, such as ';' or ' ', got {separator!r}")
    rows = _split(sample, chosen)
    # SNAP and NumPy write the header as the last comment.
    header = re.sub(r"^[#%]+ *+(?!of )", "", remarks[-1]) if remarks else ""
    (names,) = _split([header], chosen)
    above = "\n" * len(opening)
    if len(names) == len(rows[-1]) and is_header(names) and not any(map(is_header, rows[:20])):
        above, remarks = above[1:] + header + "\n", remarks[:-1]

    usual = _usual_width(rows)[1]
    if comments and chosen != " " and usual > 1:
        # A line with a cell for each column may be a row, as "# 12 Main St" is.
        body, comments = _without_comments(
            rest, lambda line: len(_split([line], chosen)[0]) == usual
        )
    for line in sample[: next((i for i, row in enumerate(rows[:20]) if is_header(row)), 0)]:
        if line.count('"') % 2:  # a title's open quote must not swallow the header
            body = body.replace(line, line.replace('"', ""), 1)
    literal = _has_stray_quotes(body, name, chosen, usual, len(opening))
    width = max(map(len, rows))
    sheet = Sheet(_parse(above + body, name, chosen, width, literal), name, True, chosen)
    if separator is None and chosen != ",":
        sheet.note(f"separated by {_SEPARATORS.get(chosen, 'spaces')}")
    if comments + len(remarks):
        sheet.note(f"skipped {counted(comments + len(remarks), 'comment')}")
    if text.startswith("% bip "):  # as in the KONECT collection
        sheet.note(DECLARED_BIPARTITE)
    if literal:
        sheet.note("quotes taken as part of the text")
    return sheet


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in re.finditer("^.*", text, re.MULTILINE))


def _without_comments(text: str, is_row: Callable[[str], bool]) -> tuple[str, int]:
    """Empty each comment line, except inside a quoted cell. Also return how many there were."""
    parts, inside, count, done = [], False, 0, 0
    for comment in _COMMENT.finditer(text):
        parts.append(text[done : comment.start()])
        inside ^= bool(parts[-1].count('"') % 2)
        kept = inside or is_row(comment[0][1:])
        done = comment.start() if kept else comment.end()
        parts.append("" if kept else "\n")
        count += not kept
    return "".join([*parts, text[done:]]), count


def _split(lines: Iterable[str], separator: str) -> list[list[str]]:
    """Each line by itself, so that an open quote cannot swallow the next."""
    lines = (" ".join(line.split()) for line in lines) if separator == " " else lines
    cut = (line[: csv.field_size_limit()] for line in lines)
    return [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in cut]


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest width above 1, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


def _separator(lines: list[str], is_header: HeaderTest) -> str:
    """The one that reveals a header, or else that cuts the most lines into equally many cells."""

    def support(separator: str) -> tuple[bool, int]:
        rows = _split(lines, separator)
        return any(len(row) > 1 and is_header(row) for row in rows[:20]), _usual_width(rows)[0]

    best = max(_SEPARATORS, key=support)
    named, count = support(best)
    # Names are full of spaces, so those separate only if nothing else does.
    only_in_title = count == 1 and best not in lines[-1] and " " in lines[-1].strip()
    if not named and (only_in_title or 2 * count < support(" ")[1]):
        return "," if any(is_header([line]) for line in lines[:20]) else " "
    return best if count else ","


def _has_stray_quotes(text: str, name: str, separator: str, width: int, skipped: int) -> bool:
    """Whether a cell merely starts with a quote, and would swallow the rows up to the next one.

    A quoted cell may rightly span lines. It is stray if it does not close at the end of a cell,
    or if the lines that it spans are all whole rows.
    """
    if '"' not in text:
        return False
    edge, lines = re.escape(separator), text.split("\n")
    cell = re.compile(rf'(?<![^{edge}\n]) *"(?:[^"]++|"")*+(" *(?![^{edge}\n]))?')

    def whole(rows: list[str]) -> bool:
        return all(row.count(separator) == width - 1 for row in rows if row.strip())

    row, done = 0, 0
    for found in cell.finditer(text):
        if not (spanned := found[0].count("\n")):
            continue
        row, done = row + text.count("\n", done, found.start()), found.start()
        # Prose has commas, so two lines may pass for rows by chance. It has no tabs.
        telling = width > 1 and (spanned > 1 or separator == "\t")
        if found[1] is None or (telling and whole(lines[row : row + spanned + 1])):
            if whole(lines) and (found[1] is None or separator == "\t"):
                return True
            raise ValueError(
                f"{name}, line {skipped + row + 1}: a quote opens here and takes in the next "
                f"{counted(spanned, 'line')}. Delete it, or write it twice inside a quoted cell. "
                f"If the cell really is that long, pass the table as a DataFrame"
            )
    return False


def _parse(text: str, name: str, separator: str, width: int, literal: bool) -> pd.DataFrame:
    try:
        cells = pd.read_csv(
            # A first row of full width tells pandas how many columns to expect.
            io.BytesIO((separator.join("-" * width) + "\n" + text).encode()),
            sep=r"\s+" if separator == " " else separator,
            header=None,
            dtype=object,
            na_filter=False,  # "NA" and "null" are good node names
            quoting=csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        cause = str(error).split("error: ")[-1].strip()
        cause = re.sub(r"(?<=line )\d+", lambda line: str(int(line[0]) - 1), cause)
        raise ValueError(
            f"{name} is not a regular table ({cause}); {HEADER_RULE}, and a cell that holds the "
            f"separator needs quotes on both sides"
        ) from error
    return cells.iloc[1:]
