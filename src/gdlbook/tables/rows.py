"""Keep the rows of ``data.table`` with their nodes, whatever is done to ``data``."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data


class TableData(Data):
    """A PyG ``Data`` whose ``subgraph`` also moves the rows of ``table``, as PyG's own does not.

    Make one with :func:`attach_table`. The constructor is PyG's, and every field is optional.

    Parameters
    ----------
    x
        Node features, of shape ``(nodes, features)``.
    edge_index
        Node numbers of shape ``(2, arcs)``, with the sources above the targets.
    edge_attr
        The features of each arc, of shape ``(arcs, features)``.
    y
        The labels, usually a class or a value for each node, of shape ``(nodes,)``.
    pos
        The coordinates of each node, of shape ``(nodes, dimensions)``.
    time
        A timestamp for each node or for each arc, of shape ``(nodes,)`` or ``(arcs,)``.
    **kwargs
        Further fields by name, such as ``table`` and ``train_mask``.

    Examples
    --------
    >>> import pandas as pd
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.tables import attach_table
    >>> data = attach_table(Data(edge_index=torch.tensor([[0], [1]])), pd.DataFrame({"a": [5, 6]}))
    >>> data.subgraph(torch.tensor([1, 0])).table["a"].tolist()
    [6, 5]
    """

    def subgraph(self, subset: Tensor) -> Data:
        """Keep the nodes in ``subset``, in its order, with their edges and their rows.

        Parameters
        ----------
        subset
            The numbers of the nodes to keep, of shape ``(kept,)``, or a mask of shape ``(nodes,)``.
        """
        table, part = current_table(self), super().subgraph(subset)
        if table is None:
            part.table = part.row_keys = None
            return part
        rows = table.iloc[subset.numpy(force=True)].reset_index(drop=True)
        return attach_table(part, rows, part.x)


def attach_table(data: Data, table: pd.DataFrame, x: Tensor | None = None) -> TableData:
    """Return ``data`` with a raw ``table``, and the matrix ``x`` that stands for it.

    ``row_keys`` notes each node's place and a hash of both its rows. From those,
    :func:`node_table` can tell what has changed since.

    Parameters
    ----------
    data
        The graph, which is left unchanged. The result shares its other fields.
    table
        Raw features, with a row for each node in the nodes' order.
    x
        The table as numbers, of shape ``(nodes, features)``, such as :func:`encode_table` gives. It
        replaces ``data.x``, so with ``None`` the result has no ``x``.

    Examples
    --------
    >>> import pandas as pd
    >>> from torch_geometric.data import Data
    >>> from gdlbook.tables import attach_table
    >>> list(attach_table(Data(), pd.DataFrame({"age": [30, 40]})).table)
    ['age']
    """
    of_x = np.zeros(len(table), np.int64) if x is None else _matrix_hashes(x)
    keys = torch.from_numpy(np.stack([np.arange(len(table)), _table_hashes(table), of_x], axis=1))
    result = TableData.from_dict(data.to_dict())
    result.table, result.x, result.row_keys = table, x, keys.to(getattr(x, "device", "cpu"))
    if x is None:
        result.num_nodes = len(table)
    return result


def current_table(data: Data) -> pd.DataFrame | None:
    """Return ``data.table`` in the present order of the nodes, unless ``data.x`` supersedes it.

    It does once it has been changed since :func:`attach_table`. A table that was only sorted, or
    that stayed behind when the nodes moved, is put back in their order.

    >>> import pandas as pd
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.tables import attach_table
    >>> from gdlbook.tables.rows import current_table
    >>> data = attach_table(Data(), pd.DataFrame({"age": [30, 40]}), torch.zeros(2, 1))
    >>> data.x = torch.eye(2)
    >>> print(current_table(data))
    None
    """
    table, keys, x = getattr(data, "table", None), getattr(data, "row_keys", None), data.x
    if table is not None and not isinstance(table, pd.DataFrame):
        raise TypeError(f"data.table must be a pandas DataFrame, got {type(table).__name__}")
    if table is None or keys is None:
        return table
    places, of_table, of_x = keys.numpy(force=True).T
    if x is not None and not np.array_equal(_matrix_hashes(x), of_x):
        return None
    moved = not np.array_equal(places, np.arange(len(table)))
    if not moved and table.index.is_monotonic_increasing:
        return table
    hashes, first = np.unique(_table_hashes(table), return_index=True)
    if ((found := pd.Index(hashes).get_indexer(of_table)) >= 0).all():
        return table.iloc[first[found]].reset_index(drop=True)
    if moved:
        raise ValueError(
            f"the {len(table):,} rows of data.table can no longer be matched to the "
            f"{len(places):,} nodes; give it a row for each node in their order and delete "
            f"data.row_keys, or delete data.table to use data.x"
        )
    return table


def _table_hashes(table: pd.DataFrame) -> np.ndarray:
    return pd.util.hash_pandas_object(table, index=False).to_numpy().view(np.int64)


def _matrix_hashes(x: Tensor | np.ndarray) -> np.ndarray:
    x = torch.from_numpy(x) if isinstance(x, np.ndarray) else x
    if x.layout != torch.strided:  # no table is encoded so
        return np.ones(len(x), np.int64)
    bits = x.detach().float().reshape(len(x), x.shape[1:].numel()).contiguous().numpy(force=True)
    odd = np.random.default_rng(0).integers(2**62, size=bits.shape[1]) | 1
    return np.einsum("ij,j->i", bits.view(np.int32), odd)  # the sums wrap around, as a hash should
