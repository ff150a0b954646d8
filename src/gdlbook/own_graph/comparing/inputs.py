"""The user's features, in the two forms that the methods read."""

import copy

import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data

from gdlbook.nodes.features import is_bag_of_words, is_constant
from gdlbook.tables import TableEncoder, node_table
from gdlbook.tables.encoder import is_numeric
from gdlbook.tables.rows import current_table


class Inputs:
    """Features as a ``table``, if they are one, and as a matrix ``x``. Constants are ``None``.

    The encoding is learned on the training rows, and :meth:`like` applies it to other values.
    """

    def __init__(self, source: Data, train: Tensor) -> None:
        self.device = train.device
        self.table, self.x, self._encoder = current_table(source), None, None
        self.from_table = self.table is not None
        dense = source.x is not None and source.x.layout == torch.strided
        if self.from_table or (dense and not is_bag_of_words(source.x)):
            features = Data(x=source.x, table=self.table, num_nodes=source.num_nodes)
            self.table = node_table(features).copy()
            self._encoder = TableEncoder(self.table, train)
            self.x = self._encoder(self.table).to(self.device)
        elif source.x is not None:
            self.x = _counts(source.x)
        if self.x is None or is_constant(self.x):
            self.table = self.x = None
            return
        given = source.x if self.from_table and source.x is not None else self.x
        self._given = self.x if _same(given, self.x) else given.detach().clone()
        self._fitted_table = self.table

    @property
    def has_amounts(self) -> bool:
        """Whether some column has numbers that their ranks would distort."""
        columns = [] if self.table is None else self.table.items()
        return any(is_numeric(column) and column.nunique() > 2 for _, column in columns)

    def raw_table(self) -> pd.DataFrame:
        """The table, for a method that cannot work from the encoded matrix."""
        if self.table is not None:
            return self.table
        if self._encoder is not None:
            raise ValueError(
                "this model reads raw columns, which a changed data.x does not hold; "
                "pass a DataFrame like data.table"
            )
        return node_table(Data(x=self.x))

    def reordered(self, other: Inputs) -> bool:
        """Whether ``other`` holds these very rows in another order."""
        if self.x is None or other.x is None or torch.equal(self.x, other.x):
            return False
        return torch.equal(self.x.unique(dim=0), other.x.unique(dim=0))

    def like(self, features: Tensor | pd.DataFrame | None) -> Inputs:
        """Other values of the same features, given as a table or in the form of ``data.x``."""
        if self.x is None or (self.from_table and _same(features, self._given)):
            return self
        if features is None:
            raise ValueError("the comparison had node features, so this model needs them too")
        other = copy.copy(self)
        if isinstance(features, Tensor):
            if features.shape[1:] != self._width():
                raise ValueError(f"expected {self._width()[0]} features, got {features.shape[1:]}")
            if self._encoder is None or (self.from_table and self._given is self.x):
                other.table, other.x = None, _counts(features).to(self.device)
                return other
            if self.from_table:
                raise ValueError("the comparison read data.table, so pass a DataFrame like it")
            features = node_table(Data(x=features))
        if self._encoder is None or self._fitted_table is None:
            raise ValueError("the comparison read data.x, so pass a tensor like it")
        other.x = self._encoder(features).to(self.device)
        other.table = features[self._fitted_table.columns]
        return other

    def _width(self) -> tuple[int, ...]:
        table = None if self.from_table else self._fitted_table
        return tuple((self._given if table is None else table).shape[1:])


def _same(x: object, other: Tensor) -> bool:
    return isinstance(x, Tensor) and torch.equal(x.to_dense().to(other), other.to_dense())


def _counts(x: Tensor) -> Tensor:
    """Features such as word counts, which need no encoding."""
    x = x.detach().to_dense().float()
    if not x.isfinite().all():
        raise ValueError("data.x holds NaN or infinite values; fill them, or use data.table")
    return x
