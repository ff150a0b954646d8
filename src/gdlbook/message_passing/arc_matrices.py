"""Fixed sparse matrices that carry numbers between the nodes and the arcs of a square matrix.

A product with one is a gather or a sum whose gradient is another such product, which is several
times faster than differentiating through an index.
"""

import torch
from torch import Tensor

from gdlbook.sparse import SparseMatrix
from gdlbook.sparse._pattern import Pattern


def arc_ends(matrix: SparseMatrix) -> SparseMatrix:
    """A row for each arc, with ones in the columns ``receiver`` and ``nodes + sender``."""
    (receivers, senders, _), n = matrix.entries(), matrix.shape[0]
    columns = torch.stack([receivers, n + senders], dim=1).flatten()
    rows = torch.arange(len(columns), device=matrix.device) // 2
    return _ones(rows, columns, (len(senders), 2 * n))


def arrivals(matrix: SparseMatrix) -> SparseMatrix:
    """A row for each node, with ones in the columns of the arcs that reach it."""
    arcs = torch.arange(len(matrix.values), device=matrix.device)
    return _ones(matrix.pattern.rows, arcs, (matrix.shape[0], len(arcs)))


def copies(matrix: SparseMatrix, count: int) -> SparseMatrix:
    """``count`` copies of the pattern along a diagonal, with ones for values."""
    (receivers, senders, _), n = matrix.entries(), matrix.shape[0]
    shift = n * torch.arange(count, device=matrix.device)[:, None]
    return _ones((shift + receivers).flatten(), (shift + senders).flatten(), (count * n, count * n))


def _ones(rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> SparseMatrix:
    pattern = Pattern.from_sorted(rows, columns, shape)
    return SparseMatrix(pattern, torch.ones_like(rows, dtype=torch.float32))
