"""Turn a table of numbers, categories, Booleans, dates and gaps into a feature matrix."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import torch
from pandas.api.types import infer_dtype
from torch import Tensor
from torch_geometric.data import Data

from gdlbook._checks import check_size
from gdlbook.tables.rows import current_table

Scaling = Literal["rank", "range", "standard"]

_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_MOST_KNOTS = 1000


def node_table(data: Data) -> pd.DataFrame:
    """Return ``data.table``, or else ``data.x`` as a table: one row per node, in node order.

    The table counts unless ``data.x`` has been changed since :func:`attach_table` joined the two.

    Parameters
    ----------
    data
        It needs ``table``, or ``x`` of shape ``(nodes, features)``.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.tables import node_table
    >>> node_table(Data(x=torch.ones(3, 2))).shape
    (3, 2)
    """
    table = current_table(data)
    if table is None:
        if data.x is None:
            raise ValueError("this method needs node features, in data.table or data.x")
        if data.x.dim() != 2:
            raise ValueError(f"data.x must have shape (nodes, features), got {tuple(data.x.shape)}")
        if data.x.layout != torch.strided:
            check_size(
                "a table made of sparse features",
                data.x.numel(),
                200_000_000,
                unit="cells",
                instead="use a GCN, which keeps them sparse, or reduce the columns by an SVD",
            )
        table = pd.DataFrame(data.x.detach().to_dense().numpy(force=True))
    if len(table) != data.num_nodes:
        raise ValueError(f"the table has {len(table)} rows for {data.num_nodes} nodes")
    return table


def is_numeric(column: pd.Series) -> bool:
    """Whether a column holds numbers, Booleans or times. Anything else is a category.

    To have numeric codes treated as names, use ``column.astype("category")``.

    >>> import pandas as pd
    >>> from gdlbook.tables.encoder import is_numeric
    >>> is_numeric(pd.Series([1, None])), is_numeric(pd.Series([1, 2], dtype="category"))
    (True, False)
    """
    return column.dtype.kind in "biufmM" or (
        column.dtype == object and infer_dtype(column, skipna=True) in _NUMERIC
    )


def as_numbers(column: pd.Series) -> np.ndarray:
    """Return a numeric column in float64, with NaN for gaps and times in seconds.

    >>> import pandas as pd
    >>> from gdlbook.tables.encoder import as_numbers
    >>> as_numbers(pd.Series(pd.to_timedelta(["1 min", None]))).tolist()
    [60.0, nan]
    """
    if column.dtype.kind == "M":
        # In the column's own unit: nanoseconds would overflow on a date such as 9999-12-31.
        column = column - pd.Timestamp(0, tz=column.dt.tz).as_unit(column.dt.unit)
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    try:
        return column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"column {column.name!r} should hold numbers: {error}") from error


def as_categories(column: pd.Series) -> np.ndarray:
    """Return a column as text, with ``""`` for gaps.

    >>> import pandas as pd
    >>> from gdlbook.tables.encoder import as_categories
    >>> as_categories(pd.Series(["a", None, 3])).tolist()
    ['a', '', '3']
    """
    if isinstance(column.dtype, pd.CategoricalDtype):  # convert each name only once
        names = as_categories(column.cat.categories.to_series())
        return np.append(names, "")[column.array.codes]  # a gap has the code -1
    return column.astype("string").fillna("").to_numpy(object)


@dataclass(frozen=True)
class _Number:
    """A piecewise linear map onto [0, 1], and a flag for gaps if training rows had any."""

    knots: np.ndarray
    heights: np.ndarray
    fill: float
    flag_gaps: bool

    @staticmethod
    def fit(column: pd.Series, scaling: Scaling) -> _Number:
        values = as_numbers(column)
        finite = values[np.isfinite(values)]
        knots, counts = np.unique(finite if len(finite) else [0.0], return_counts=True)
        # Equal values share the middle of the ranks that they occupy.
        heights = counts.cumsum() - counts / 2 if scaling == "rank" else knots / 2  # no overflow
        heights = (heights - heights[0]) / (heights[-1] - heights[0] or 1)
        fill = float(np.median(heights.repeat(counts)))
        if len(knots) > _MOST_KNOTS:
            # Keep the knots on both sides of each level, so that a much repeated value stays exact.
            above = heights.searchsorted(np.linspace(0, 1, _MOST_KNOTS))
            kept = np.union1d(above, (above - 1).clip(0))
            knots, heights = knots[kept], heights[kept]
        return _Number(knots, heights, fill, bool(len(finite) and np.isnan(values).any()))

    def names(self, name: object) -> list[str]:
        return [str(name), f"{name} is missing"] if self.flag_gaps else [str(name)]

    def __call__(self, column: pd.Series) -> list[np.ndarray]:
        values = as_numbers(column)
        gaps = np.isnan(values)
        # np.interp starts each search from the last answer, so sorted values need almost none.
        order, scaled = values.argsort(), np.empty(len(values))
        scaled[order] = np.interp(values[order], self.knots, self.heights).clip(0, 1)
        scaled[gaps] = self.fill
        return [scaled, gaps] if self.flag_gaps else [scaled]


@dataclass(frozen=True)
class _Standard(_Number):
    """The straight line through the knots, which goes on beyond them."""

    @staticmethod
    def fit(column: pd.Series, scaling: Scaling) -> _Number:
        values = as_numbers(column)
        finite = values[np.isfinite(values)]
        knots = np.array([finite.min(), finite.max()] if len(finite) else [0.0, 0.0])
        shares = np.interp(finite, knots, [0, 1]) if len(finite) else np.zeros(1)
        heights = (np.array([0, 1]) - shares.mean()) / (shares.std() or np.inf)
        return _Standard(knots, heights, 0.0, bool(len(finite) and np.isnan(values).any()))

    def __call__(self, column: pd.Series) -> list[np.ndarray]:
        values, (low, high) = as_numbers(column), self.knots / 2  # halved, for no overflow
        share = np.nan_to_num((values / 2 - low) / (high - low or 1), posinf=1, neginf=0)
        scaled = self.heights[0] + share.clip(-1e6, 1e6) * np.ptp(self.heights)
        gaps = np.isnan(values)
        scaled[gaps] = self.fill
        return [scaled, gaps] if self.flag_gaps else [scaled]


@dataclass(frozen=True)
class _Category:
    """An indicator for each common value, and one for all others if training rows had any."""

    levels: list[str]
    flag_others: bool

    @staticmethod
    def fit(column: pd.Series, most: int) -> _Category:
        counts = pd.Series(as_categories(column)).value_counts().sort_index()
        # A gap keeps its own column however rare it is.
        ranked = sorted(counts.sort_values(ascending=False, kind="stable").index, key=bool)
        crowded = len(ranked) > most
        return _Category(sorted(ranked[: most - crowded]), crowded)

    def names(self, name: object) -> list[str]:
        named = [f"{name} = {level}" if level else f"{name} is missing" for level in self.levels]
        return [*named, f"{name} is another value"] if self.flag_others else named

    def __call__(self, column: pd.Series) -> list[np.ndarray]:
        if len(self.levels) + self.flag_others == 1:  # training says nothing about other values
            return [np.zeros(len(column))]
        codes = pd.Index(self.levels, dtype=object).get_indexer(as_categories(column))
        indicators = [codes == code for code in range(len(self.levels))]
        return [*indicators, codes == -1] if self.flag_others else indicators


class TableEncoder:
    """Learn from a table's training rows how to encode any row as numbers in [0, 1].

    A **numeric** column (numbers, Booleans, times) becomes one feature. Values beyond those seen
    in training, infinities included, go to the nearer end. A gap takes the median, and also sets
    a second feature if training rows had gaps. A column that training rows leave constant or
    empty encodes to zero. A **category** becomes one indicator per value, a gap being a
    value like any other. Labels are never read. The cost is one sort of each column.

    ``encoder(table)`` returns a matrix of shape ``(rows, features)``, on the CPU. It matches the
    columns by name, and takes a ``dtype``.

    Parameters
    ----------
    table
        All rows, or the training rows alone.
    rows
        The training rows, as a Boolean mask of shape ``(rows,)`` or as a vector of positions.
        ``None`` means all rows.
    scaling
        ``"rank"`` spreads the training values evenly, so that outliers do no harm. ``"range"`` is
        min-max scaling, which keeps ratios of differences. ``"standard"`` leaves [0, 1]: it gives a
        mean of 0, also to gaps, and a deviation of 1. It does not clip, so a line can extrapolate.
    max_categories
        The most features that one category may take. Rarer values share the last.

    Examples
    --------
    >>> import pandas as pd
    >>> from gdlbook.tables import TableEncoder
    >>> table = pd.DataFrame({"size": [10, 15, 20], "town": ["Ayr", None, "Ayr"]})
    >>> encoder = TableEncoder(table)
    >>> encoder.names
    ['size', 'town is missing', 'town = Ayr']
    >>> encoder(table)
    tensor([[0.0000, 0.0000, 1.0000],
            [0.5000, 1.0000, 0.0000],
            [1.0000, 0.0000, 1.0000]])
    """

    def __init__(
        self,
        table: pd.DataFrame,
        rows: Tensor | np.ndarray | None = None,
        *,
        scaling: Scaling = "rank",
        max_categories: int = 32,
    ) -> None:
        if scaling not in ("rank", "range", "standard"):
            raise ValueError(f"scaling must be 'rank', 'range' or 'standard', got {scaling!r}")
        if max_categories < 2:
            raise ValueError(f"max_categories must be at least 2, got {max_categories}")
        if table.columns.has_duplicates:
            twice = table.columns[table.columns.duplicated()][0]
            raise ValueError(f"the table has two columns named {twice!r}; rename one")
        # A column's type is read from all its rows: the training rows may hold only gaps.
        numeric = {name: is_numeric(column) for name, column in table.items()}
        if rows is not None:
            table = table.iloc[rows.numpy(force=True) if isinstance(rows, Tensor) else rows]
        if len(table) == 0:
            raise ValueError("there are no training rows to fit the encoding on")
        number = _Standard if scaling == "standard" else _Number
        self._columns: dict[object, _Number | _Category] = {
            name: number.fit(column, scaling)
            if numeric[name]
            else _Category.fit(column, max_categories)
            for name, column in table.items()
        }

    @property
    def names(self) -> list[str]:
        """What each feature stands for."""
        return [label for name, code in self._columns.items() for label in code.names(name)]

    def __call__(self, table: pd.DataFrame, *, dtype: torch.dtype = torch.float32) -> Tensor:
        """Return the finite ``(rows, features)`` matrix, on the CPU. Columns match by name."""
        if missing := [name for name in self._columns if name not in table.columns]:
            raise ValueError(f"the table lacks the column {missing[0]!r}")
        exact = np.float64 if dtype == torch.float64 else np.float32
        x = np.empty((len(self.names), len(table)), dtype=exact)
        features = (part for name, code in self._columns.items() for part in code(table[name]))
        for row, feature in zip(x, features, strict=True):
            row[:] = feature
        return torch.from_numpy(x).T.contiguous().to(dtype)


def encode_table(
    table: pd.DataFrame,
    rows: Tensor | np.ndarray | None = None,
    *,
    scaling: Scaling = "rank",
    max_categories: int = 32,
    dtype: torch.dtype = torch.float32,
) -> Tensor:
    """Fit a :class:`TableEncoder` on the training ``rows``, and encode the whole table.

    The result has shape ``(rows, features)``, and is on the CPU.

    Parameters
    ----------
    table
        Raw columns: numbers, categories, Booleans, dates and gaps.
    rows
        The training rows, as a Boolean mask of shape ``(rows,)`` or as a vector of positions.
        ``None`` means all rows.
    scaling
        ``"rank"`` spreads the training values evenly over [0, 1], ``"range"`` is min-max scaling,
        and ``"standard"`` gives a mean of 0 and a deviation of 1.
    max_categories
        The most features that one category may take, at least 2. Rarer values share the last.

    Examples
    --------
    >>> import pandas as pd
    >>> import torch
    >>> from gdlbook.tables import encode_table
    >>> encode_table(pd.DataFrame({"size": [10, 20, 15, 99]}), torch.tensor([0, 1])).flatten()
    tensor([0.0000, 1.0000, 0.5000, 1.0000])
    """
    encoder = TableEncoder(table, rows, scaling=scaling, max_categories=max_categories)
    return encoder(table, dtype=dtype)
