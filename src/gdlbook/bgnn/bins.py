"""Cut a table's numeric columns into bins, once for all the trees that will read it."""

from typing import Any

import numpy as np
import pandas as pd

from gdlbook.tables.encoder import as_categories, as_numbers, is_numeric

type Rows = pd.DataFrame | np.ndarray


class Bins:
    """Replace each number by its bin among the training rows' quantiles; bin 0 is for gaps.

    A tree only asks which side of a threshold a value lies on, so bin numbers serve as well as
    values, and the sorting that finds them is needed only once. Categories stay categories.

    >>> import numpy as np
    >>> import pandas as pd
    >>> from gdlbook.bgnn.bins import Bins
    >>> table = pd.DataFrame({"size": [3.0, 700.0, None, 5.0]})
    >>> Bins(table, np.arange(4), 8)(table).argsort(0).flatten().tolist()
    [2, 0, 3, 1]
    """

    def __init__(self, table: pd.DataFrame, train: np.ndarray, bins: int) -> None:
        if not 4 <= bins <= 255:
            raise ValueError(f"bins must lie between 4 and 255, got {bins}")
        if table.shape[1] == 0:
            raise ValueError("the table has no columns; trees need node features")
        self.columns = table.columns
        self.edges = [
            self._edges(as_numbers(column)[train], bins) if is_numeric(column) else None
            for _, column in table.items()
        ]
        self.categories = [i for i, edges in enumerate(self.edges) if edges is None]

    @staticmethod
    def _edges(values: np.ndarray, bins: int) -> np.ndarray:
        ordered = np.sort(values[~np.isnan(values)])
        edges = np.unique(ordered)
        if len(edges) > bins - 2:
            edges = np.unique(ordered[np.arange(bins - 2) * len(ordered) // (bins - 2)])
        return edges

    def __call__(self, table: pd.DataFrame) -> Rows:
        if not table.columns.equals(self.columns):
            raise ValueError(f"expected the columns {list(self.columns)}, got {list(table)}")
        columns: list[Any] = []
        for edges, (_, column) in zip(self.edges, table.items(), strict=True):
            if edges is None:
                columns.append(pd.Categorical(as_categories(column)))
            else:
                values = as_numbers(column)
                bins = np.where(np.isnan(values), 0, 1 + edges.searchsorted(values))
                columns.append(bins.astype(np.uint8))
        # Trees read a column at a time, so the array is column-major.
        return pd.DataFrame(dict(enumerate(columns))) if self.categories else np.stack(columns).T
