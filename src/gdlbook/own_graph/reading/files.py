"""Open a file with the library that knows its format."""

import io
import math
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import charset_normalizer
import networkx as nx
import pandas as pd
from pandas.io.common import get_handle

from gdlbook.own_graph.reading.delimited import HeaderTest, read_delimited
from gdlbook.own_graph.reading.sheets import Sheet, from_frame
from gdlbook.own_graph.wording import listed

_COMPRESSED = {".gz", ".bz2", ".xz", ".zip"}
_EXCEL, _PARQUET = {".xlsx", ".xlsm", ".xls"}, {".parquet", ".pq"}
_GRAPHS = {".graphml": nx.read_graphml, ".gexf": nx.read_gexf, ".gml": nx.read_gml}
_ENCODINGS = {"utf_8": None, "utf_16": "UTF-16", "cp1252": "Windows-1252"}
_FORMATS = "CSV, TSV, Excel (.xlsx, .xls), Parquet, GraphML, GEXF or GML"
_NOT_TABLES = {
    r'\s*(\{\s*["}]|\[\s*[\[{"\]])': "JSON. Load it with pandas.read_json, or with json and "
    "networkx.node_link_graph, and pass the result",
    r"\s*<(\?xml|!doctype|html|graphml|gexf)": "XML or HTML. If it is GraphML or GEXF, end its "
    "name with .graphml or .gexf",
    r"%%MatrixMarket": "a Matrix Market matrix. Pass "
    "networkx.from_scipy_sparse_array(scipy.io.mmread(path))",
    r"\*(vertices|network)\b": "a Pajek network. Pass networkx.read_pajek(path)",
}
# How networkx.write_edgelist writes an edge by default.
_WITH_ATTRIBUTES = re.compile(r"\S+ \S+ \{('.*)?\}\r?$", re.MULTILINE)


def read_file(
    path: Path, role: str, is_header: HeaderTest, *, encoding: str | None, separator: str | None
) -> Sheet | nx.Graph:
    """Return a graph, a table, or the bare grid of a file whose header is still to be found.

    ``role`` is ``"node"`` or ``"edge"``, and picks among the sheets of a workbook.
    """
    suffix = Path(path.stem if path.suffix.lower() in _COMPRESSED else path).suffix.lower()
    if suffix in _PARQUET and path.is_dir():  # as Spark writes it
        frame = _attempt(path, "read as Parquet", partial(pd.read_parquet, path))
        return from_frame(frame, path.name)
    path.open("rb").close()  # a missing or locked file raises its own, familiar error
    raw = _attempt(path, "unpacked", partial(_unpack, path))
    if suffix in _GRAPHS:
        return _attempt(path, f"read as {suffix}", partial(_GRAPHS[suffix], io.BytesIO(raw)))
    if suffix in _PARQUET:
        frame = _attempt(path, "read as Parquet", partial(pd.read_parquet, io.BytesIO(raw)))
        return from_frame(frame, path.name)
    if suffix in _EXCEL:
        book = _attempt(path, "read as Excel", partial(pd.ExcelFile, io.BytesIO(raw)))
        return _worksheet(book, path.name, role)

    text, found = _decode(raw, path.name, encoding)
    for start, advice in _NOT_TABLES.items():
        if re.match(start, text, re.IGNORECASE):
            raise ValueError(f"{path.name} is not a table but {advice}")
    if _WITH_ATTRIBUTES.match(text):
        # Such a list does not say if it is directed, so its rows are kept as they are.
        parse = partial(nx.parse_edgelist, text.splitlines(), None, create_using=nx.MultiDiGraph)
        return from_frame(nx.to_pandas_edgelist(_attempt(path, "read as edges", parse)), path.name)
    sheet = read_delimited(text, path.name, is_header, separator)
    if found:
        sheet.note(f"{found} text")
    return sheet


def _attempt[T](path: Path, action: str, work: Callable[[], T]) -> T:
    try:
        return work()
    except Exception as error:  # each engine has its own kinds
        raise ValueError(f"{path.name} cannot be {action}: {error}") from error


def _unpack(path: Path) -> bytes:
    with get_handle(path, "rb", compression="infer", is_text=False) as file:
        return file.handle.read()


def _decode(raw: bytes, name: str, encoding: str | None) -> tuple[str, str | None]:
    """Return the text, and the name of its encoding if that was a guess."""
    if encoding is not None:
        try:
            return raw.decode(encoding).lstrip("\ufeff"), None
        except UnicodeError as error:
            raise ValueError(f"{name} is not {encoding} text; leave out encoding=") from error
    # Every encoding that fits is listed. Bytes are hardly ever valid UTF-8 by accident.
    matches = charset_normalizer.from_bytes(
        raw, cp_isolation=list(_ENCODINGS), threshold=math.inf, preemptive_behaviour=False
    )
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None or "\0" in (text := str(match)):
        raise ValueError(
            f"{name} is not text in UTF-8, UTF-16 or Windows-1252. For other text pass encoding=; "
            f"a file of {_FORMATS} needs its usual ending"
        )
    return text, _ENCODINGS.get(match.encoding)


def _worksheet(book: pd.ExcelFile, name: str, role: str) -> Sheet:
    """The sheet that is named for its role, or else the first."""
    words = {"edge": "edge|link|relation|connection", "node": "node|vert|element"}[role]
    with book:
        titles = book.sheet_names
        title, *more = [t for t in titles if re.search(words, t, re.IGNORECASE)] or titles[:1]
        if more:
            raise ValueError(
                f"{name} has the sheets {listed([title, *more])}; choose or join them with "
                f"pandas.read_excel, and pass the DataFrame"
            )
        cells = pd.read_excel(book, title, header=None, dtype=object, na_filter=False)
    sheet = Sheet(cells.set_axis(cells.index + 1), name, is_grid=True)
    if len(titles) > 1:
        sheet.note(f"sheet {title!r}, of {len(titles)}")
    return sheet
