"""The way back: a graph as the two tables that ``read_graph`` takes."""

import numpy as np
import pandas as pd
from torch_geometric.data import Data

from gdlbook.graph import Graph
from gdlbook.own_graph.wording import PARTS
from gdlbook.tables import node_table


def node_labels(data: Data, classes: int = 0) -> pd.DataFrame:
    """Each node's ``label`` and ``split`` by name. Unnamed classes number at least ``classes``."""
    label = y = data.y.flatten().numpy(force=True)
    if not data.y.is_floating_point():
        names = getattr(data, "class_names", range(max(classes, y.max() + 1)))
        label = pd.Categorical.from_codes(y.clip(min=-1), pd.Index(names))
    masks = [data[f"{part}_mask"].numpy(force=True) for part in PARTS]
    index = pd.Index(getattr(data, "node_names", range(len(y))), name="node")
    return pd.DataFrame({"label": label, "split": np.select(masks, PARTS, "")}, index=index)


def to_tables(data: Data, *, prefix: str = "n") -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the edge table and node table of a labelled graph, ready to be saved as CSV.

    The node table has ``id``, the features, ``label`` and ``split``. A two-way edge takes one row.

    Parameters
    ----------
    data
        It needs ``edge_index``, one target in ``y`` and the three masks. Any ``table`` (or ``x``),
        ``edge_weight``, ``node_names`` and ``class_names`` are used.
    prefix
        Without ``node_names``, a node is called this text followed by its number.

    Examples
    --------
    >>> from gdlbook import datasets
    >>> from gdlbook.own_graph import to_tables
    >>> edges, nodes = to_tables(datasets.block_model(100, features=2))
    >>> list(edges), list(nodes)
    (['source', 'target'], ['id', '0', '1', 'label', 'split'])
    """
    numbered = [f"{prefix}{i}" for i in range(data.num_nodes)]
    names, graph = np.array(getattr(data, "node_names", numbered), object), Graph.from_data(data)
    source, target = graph.edge_index.numpy(force=True)
    edges = pd.DataFrame({"source": names[source], "target": names[target]})
    if data.edge_weight is not None:
        edges["weight"] = graph.edge_weight.numpy(force=True)
    if graph.is_undirected:
        edges = edges[source <= target]
    parts = [pd.DataFrame({"id": names}), node_labels(data)]
    if data.x is not None or "table" in data:
        parts.insert(1, node_table(data).rename(columns=str))
    nodes = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    return edges.reset_index(drop=True), nodes
