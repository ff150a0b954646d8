"""Turn whatever the caller gave, a path, a DataFrame or a NetworkX graph, into two sheets."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import networkx as nx
import pandas as pd

from gdlbook.own_graph.reading.delimited import HeaderTest
from gdlbook.own_graph.reading.ends import EdgeColumns, names_edges
from gdlbook.own_graph.reading.files import read_file
from gdlbook.own_graph.reading.headers import edge_table, node_table
from gdlbook.own_graph.reading.ids import names_nodes
from gdlbook.own_graph.reading.sheets import Sheet, from_frame
from gdlbook.own_graph.reading.vocabulary import WEIGHT_NAMES, plain

type Source = str | os.PathLike[str] | pd.DataFrame

# Names that no attribute of a graph will have.
GRAPH_ID, GRAPH_ENDS = "(node)", ("(source)", "(target)")


def load(
    edges: Source | nx.Graph,
    nodes: Source | None,
    *,
    edge_columns: EdgeColumns,
    node_columns: Sequence[object],
    header: bool | None,
    encoding: str | None,
    separator: str | None,
) -> tuple[Sheet | nx.Graph, Sheet | None]:
    """Open both sources, and find their headers. ``node_columns`` are the caller's names."""

    def opened(source: Source, role: str, is_header: HeaderTest) -> Sheet | nx.Graph:
        if isinstance(source, pd.DataFrame):
            return from_frame(source, f"the {role} table")
        if not isinstance(source, str | os.PathLike):
            raise TypeError(
                f"the {role} table must be a path or a DataFrame, got {type(source).__name__}"
            )
        path = Path(source).expanduser()
        return read_file(path, role, is_header, encoding=encoding, separator=separator)

    is_header: HeaderTest = partial(names_nodes, given=node_columns)
    table = None if nodes is None else opened(nodes, "node", is_header)
    if isinstance(table, nx.Graph):
        raise ValueError(f"{nodes} holds a whole graph; pass it as the first argument")
    if table is not None and table.is_grid:
        table = node_table(table, is_header)
    is_header = partial(names_edges, given=edge_columns)
    found = edges if isinstance(edges, nx.Graph) else opened(edges, "edge", is_header)
    if isinstance(found, Sheet) and found.is_grid:
        found = edge_table(found, is_header, table, header)
    return found, table


def node_attributes(graph: nx.Graph) -> Sheet:
    """A row for each node of a NetworkX graph, with its id under ``GRAPH_ID``."""
    default = graph.graph.get("node_default", {})  # from GraphML and GEXF
    rows = [default | row for _, row in graph.nodes(data=True)]
    cells = pd.DataFrame(rows, index=list(map(str, graph))).rename(columns=str)
    cells = cells.drop(columns="viz", errors="ignore")  # how Gephi drew it
    if "label" in cells and cells["label"].astype(str).tolist() == cells.index.tolist():
        cells = cells.drop(columns="label")  # GEXF repeats each id as a label
    cells.insert(0, GRAPH_ID, pd.Series(list(graph), cells.index, dtype=object))
    return Sheet(cells, "the graph's node table")


def edge_attributes(graph: nx.Graph, weight: object, directed: bool) -> Sheet:
    """A row for each edge of a NetworkX graph, with its ends under ``GRAPH_ENDS``."""
    edges = list((graph.to_directed(as_view=True) if directed else graph).edges(data=True))
    default = graph.graph.get("edge_default", {})
    default = default if isinstance(default, dict) else {}  # in GEXF it may be the direction
    cells = pd.DataFrame([default | row for *_, row in edges], index=range(len(edges)))
    cells = cells.drop(columns=["id", "networkx_key"], errors="ignore").rename(columns=str)
    for name in cells:
        if plain(name) in WEIGHT_NAMES or name.casefold() == str(weight).casefold():
            cells[name] = cells[name].astype(object).where(cells[name].notna(), 1)  # as in NetworkX
    for side, name in enumerate(GRAPH_ENDS):
        cells.insert(side, name, pd.Series([edge[side] for edge in edges], dtype=object))
    return Sheet(cells, "the graph's edge table")
