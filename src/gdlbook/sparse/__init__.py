"""Sparse matrices, the library's one sparse product, and features that are mostly zero."""

from gdlbook.sparse.features import Features, compact, dropout
from gdlbook.sparse.matrix import SparseMatrix

__all__ = ["Features", "SparseMatrix", "compact", "dropout"]
