"""From an edge table and a node table to a graph that every node-level method accepts."""

from collections.abc import Sequence
from typing import Literal

import networkx as nx
import numpy as np
import torch
from torch_geometric.data import Data

from gdlbook.own_graph.reading import sources, summary
from gdlbook.own_graph.reading.cells import Spelling
from gdlbook.own_graph.reading.edges import WeightColumn, read_edges
from gdlbook.own_graph.reading.ends import EdgeColumns, find_end_columns
from gdlbook.own_graph.reading.features import read_features
from gdlbook.own_graph.reading.labels import TaskName, read_target
from gdlbook.own_graph.reading.names import Mentions
from gdlbook.own_graph.reading.nodes import join_nodes
from gdlbook.own_graph.reading.numbering import UnknownNodes
from gdlbook.own_graph.reading.sheets import Sheet
from gdlbook.own_graph.reading.sources import Source
from gdlbook.own_graph.reading.splits import (
    RareClasses,
    find_split,
    named_split,
    split_nodes,
)
from gdlbook.own_graph.wording import PARTS
from gdlbook.tables import attach_table, encode_table


def read_graph(
    edges: Source | nx.Graph,
    nodes: Source | None = None,
    *,
    target: str | None = None,
    task: TaskName | None = None,
    features: Sequence[str] | None = None,
    categorical: Sequence[str] = (),
    edge_columns: EdgeColumns = None,
    id_column: str | None = None,
    weight_column: WeightColumn = None,
    directed: bool | None = None,
    bipartite: bool | None = None,
    unknown_nodes: UnknownNodes = "error",
    unknown_labels: object = (),
    rare_classes: RareClasses = "error",
    split: str | Literal[False] | None = None,
    train: float = 0.6,
    val: float = 0.2,
    seed: int = 0,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    encoding: str | None = None,
    verbose: bool = True,
) -> Data:
    """Read a graph from two tables, a graph file or NetworkX, and print what was read.

    The summary names every guess. Whatever has two readings, such as ``1,234`` or ``01/02/2024``,
    raises a ``ValueError`` that names the cell and the option that settles it. Column names match
    in any letter case. Time and memory are linear in the size of the tables, apart from sorting
    the edges. :doc:`Reading your files </book/files>` has the rules.

    Parameters
    ----------
    edges
        The table with a row for each edge: a DataFrame, or the path of a CSV, TSV, Excel or Parquet
        file, which may be compressed. Or a NetworkX graph, or a GraphML, GEXF or GML file.
    nodes
        The table with a row for each node, as a DataFrame or the path of such a table. With
        ``None``, a graph's node attributes serve instead, and an edge table alone has no labels.
    target
        The column of ``nodes`` to predict. A blank cell means "predict this one". With ``None``
        there are no labels and no split.
    task
        ``"classification"`` or ``"regression"``. By default text is a class, and so are whole
        numbers that take at most 20 values. If more of them look like classes, you are asked.
    features
        The columns to learn from. By default all the rest, except ids, row numbers and text that
        hardly ever repeats.
    categorical
        Columns whose cells are names, to be taken as written even if they look like numbers.
    edge_columns
        The two columns of ``edges`` that hold the source and the target. By default they are found
        by their names, such as ``source`` and ``target``, or by their cells. Without a header,
        columns are numbered from 0.
    id_column
        The column of ``nodes`` that holds the names that the edges use. By default it is found by
        its name, such as ``id``, or by its cells.
    weight_column
        The column of ``edges`` that holds the weights. By default it is found by its name, such as
        ``weight``, or by its cells. ``False`` ignores the weights.
    directed
        Whether to keep each edge one-way. By default only if a graph, or Gephi's column ``Type``,
        says so. Repeated edges count once, or add their weights. A two-way edge takes the larger
        weight of its two directions. Self-loops are kept.
    bipartite
        Whether the two ends are different kinds of node, so that user 7 is not film 7. If any name
        is used for both, the nodes are then called ``"user 7"`` and ``"film 7"``.
    unknown_nodes
        For an edge whose end is not in ``nodes``: ``"error"``, ``"add"`` the node with a blank row,
        or ``"drop"`` the edge. Both of those drop an edge with a blank end, and keep its other end.
    unknown_labels
        Cells of the target that count as blank, such as ``["?"]`` or ``[-1]``.
    rare_classes
        For a class with fewer than the three nodes that a split needs: ``"error"``, ``"train"`` on
        its nodes without scoring it, or ``"drop"`` them from the split.
    split
        A column of ``train``, ``val`` and ``test``. Or a column of dates or numbers: the earliest
        nodes then train, and the latest test. By default the column called ``split``, or the
        columns ``train_mask``, ``val_mask`` and ``test_mask``. ``False`` ignores those.
    train
        The share of the labelled nodes for training, unless a column names each node's part.
    val
        The share of the labelled nodes for validation. The rest are for testing.
    seed
        The seed of the stratified split.
    header
        Whether the edge file has a row that names its columns. By default this is guessed.
    separator
        The one character between the cells of a text file, such as ``";"``. By default it is
        guessed.
    decimal
        The decimal mark, ``"."`` or ``","``. By default it is worked out for each column.
    date_format
        How dates are written, such as ``"%d/%m/%Y"``. By default it is worked out for each column.
    encoding
        The encoding of text files, such as ``"shift_jis"``. By default it is whichever of UTF-8,
        UTF-16 and Windows-1252 fits.
    verbose
        Whether to print the summary. Either way it is kept in ``data.summary``.

    Returns
    -------
    Data
        On the CPU, with nodes in the order of the node table. ``node_names`` lists their ids as
        text. ``table`` holds the raw features, and ``x`` their encoding by a
        :class:`~gdlbook.tables.TableEncoder` fitted on the training rows; with no features, both
        are one column of ones. ``y`` holds positions in ``class_names`` (-1 if blank) or values
        (NaN). It also has ``edge_index``, any ``edge_weight``, the three masks and ``summary``.
        If no node is both a source and a target, ``side`` marks the targets' side.

    Examples
    --------
    >>> import pandas as pd
    >>> from gdlbook import read_graph
    >>> edges = pd.DataFrame({"From": list("abcde"), "To": list("bcdef")})
    >>> nodes = pd.DataFrame({"id": list("abcdefg"), "age": [31, 35, None, 52, 58, 61, 40],
    ...                       "team": ["red"] * 3 + ["blue"] * 3 + [None]})
    >>> data = read_graph(edges, nodes, target="team")
    Graph:    7 nodes and 5 two-way edges; 1 isolated node
    Features: 1 numeric ('age'); 1 blank cell
    Target:   'team', classification into 'blue' (3), 'red' (3); 1 node to predict
    Split:    2 train, 2 val, 2 test; stratified, seed 0
    >>> data.y
    tensor([ 1,  1,  1,  0,  0,  0, -1])
    """
    spelling = Spelling(decimal, date_format)
    source, table = sources.load(
        edges,
        nodes,
        edge_columns=edge_columns,
        node_columns=[target, id_column],
        header=header,
        encoding=encoding,
        separator=separator,
    )
    if isinstance(source, nx.Graph):
        if table is None:
            table, id_column = sources.node_attributes(source), sources.GRAPH_ID
        directed = source.is_directed() if directed is None else directed
        source = sources.edge_attributes(source, weight_column, directed)
        edge_columns, bipartite = sources.GRAPH_ENDS, False
    if table is None and target is not None:
        raise ValueError(f"target={target!r} needs a node table, as the second argument")

    mentions = Mentions.read(source, find_end_columns(source, edge_columns))
    ends, names, table, ids = join_nodes(
        mentions, table, id_column=id_column, unknown_nodes=unknown_nodes, bipartite=bipartite
    )
    data, about_edges = read_edges(
        mentions.sheet,
        mentions.columns,
        ends,
        len(names),
        weight_column=weight_column,
        directed=directed,
        spelling=spelling,
    )
    data.node_names = names.tolist()

    as_written = _columns(table, categorical, "categorical")
    used, about_labels = {ids}, []
    if target is not None:
        target = data.target_name = table.column(target, "target")
        found = find_split(table, target)
        split_by = named_split(table, split, target, found) if split else found
        y, classes = read_target(
            table,
            target,
            task,
            spelling,
            as_written=target in as_written,
            unknown_labels=unknown_labels,
        )
        parts, how = split_nodes(
            table,
            target,
            y,
            classes,
            columns=[] if split is False else split_by,
            rare_classes=rare_classes,
            train=train,
            val=val,
            seed=seed,
            spelling=spelling,
        )
        _attach_labels(data, y, classes, parts)
        sizes = ", ".join(f"{(parts == i).sum():,} {part}" for i, part in enumerate(PARTS))
        about_labels = [
            ("Target", summary.describe_target(target, y, classes)),
            ("Split", f"{sizes}; {how}"),
        ]
        used |= {target, *split_by, *found}

    chosen = [column for column in table.cells if column and column not in used]
    if features is not None:
        chosen = _columns(table, features, "features")
        if target in chosen:
            raise ValueError(f"the target {target!r} cannot also be a feature")
    typed, remarks = read_features(table, chosen, as_written, spelling, may_drop=features is None)
    x = torch.ones(len(names), 1, device="cpu")
    if typed.shape[1]:
        x = encode_table(typed, getattr(data, "train_mask", None))
    data = attach_table(data, typed if typed.shape[1] else typed.assign(constant=1.0), x)

    lines = [("Graph", about_edges), ("Features", summary.describe_features(typed, remarks))]
    guesses = [("Guessed", summary.describe_guesses(s)) for s in (source, table) if s.guesses]
    data.summary = "\n".join(f"{t + ':':9} {text}" for t, text in lines + about_labels + guesses)
    if verbose:
        print(data.summary)
    return data


def _columns(sheet: Sheet, names: Sequence[str], argument: str) -> list[str]:
    names = [names] if isinstance(names, str) else names
    return list(dict.fromkeys(sheet.column(name, argument) for name in names))


def _attach_labels(data: Data, y: np.ndarray, classes: list[str] | None, parts: np.ndarray) -> None:
    data.y = torch.tensor(y, device="cpu")
    if classes is not None:
        data.class_names, data.num_classes = classes, len(classes)
    elif np.abs(y[parts == 0]).max() < min(1e4 * y[parts == 0].std(), 1e15):
        data.y = data.y.float()  # unless the values differ only in digits that float32 lacks
    for number, part in enumerate(PARTS):
        data[f"{part}_mask"] = torch.from_numpy(parts == number)
