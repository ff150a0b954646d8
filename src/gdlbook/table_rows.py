"""Keep the rows of ``data.table`` with their nodes, whatever is done to ``data``."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data


def attach_table(data: Data, table: pd.DataFrame, x: Tensor | None = None) -> Data:
    """Give ``data`` its raw ``table`` and the matrix ``x`` that stands for it, and return it.

    PyG's ``subgraph`` and transforms move the rows of a tensor, but not those of a DataFrame. So
    ``data.row_keys`` notes each node's place and a hash of both its rows.

    >>> data = Data(edge_index=torch.tensor([[0], [1]]))
    >>> data = attach_table(data, pd.DataFrame({"town": ["Ayr", "Hull"]}), torch.eye(2))
    >>> current_table(data.subgraph(torch.tensor([1, 0])))["town"].tolist()
    ['Hull', 'Ayr']
    """
    of_x = np.zeros(len(table), np.int64) if x is None else _matrix_hashes(x)
    keys = torch.from_numpy(np.stack([np.arange(len(table)), _table_hashes(table), of_x], axis=1))
    data.table, data.x, data.row_keys = table, x, keys if x is None else keys.to(x.device)
    return data


def _table_hashes(table: pd.DataFrame) -> np.ndarray:
    return pd.util.hash_pandas_object(table, index=False).to_numpy().view(np.int64)


def _matrix_hashes(x: Tensor) -> np.ndarray:
    bits = x.detach().float().reshape(len(x), -1).contiguous().numpy(force=True).view(np.int32)
    odd = np.random.default_rng(0).integers(2**62, size=bits.shape[1]) | 1
    return np.einsum("ij,j->i", bits, odd)  # the sums wrap around, as a hash should


def current_table(data: Data) -> pd.DataFrame | None:
    """Return ``data.table`` in the present order of the nodes, unless ``data.x`` supersedes it.

    It does once it has been changed since :func:`attach_table`, or if the nodes were reordered and
    the table edited too, so that its rows can no longer be told apart.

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
    if x is not None and (x.layout != torch.strided or not np.array_equal(_matrix_hashes(x), of_x)):
        return None
    if np.array_equal(places, np.arange(len(table))):
        return table
    hashes, first = np.unique(_table_hashes(table), return_index=True)
    if ((found := pd.Index(hashes).get_indexer(of_table)) >= 0).all():
        return table.iloc[first[found]].reset_index(drop=True)
    # A table of the subgraph's own length can only have been made for it.
    return table if len(table) == len(places) <= places.max() else None
