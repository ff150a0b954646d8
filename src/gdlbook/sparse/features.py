"""Node features, which may be dense or sparse, and dropout for both."""

from typing import overload

import torch
from torch import Tensor

from gdlbook._checks import check_size
from gdlbook.sparse.matrix import SparseMatrix

Features = Tensor | SparseMatrix


def as_features(x: Features) -> Features:
    """Turn torch's sparse layouts into a :class:`SparseMatrix`; pass anything else through."""
    if isinstance(x, Tensor) and x.layout != torch.strided:
        return SparseMatrix.from_tensor(x)
    return x


def compact(x: Features) -> Features:
    """Store features sparsely if under a fifth of them are non-zero, which is then faster.

    Parameters
    ----------
    x
        Node features, of shape ``(nodes, features)``. Sparse ones stay sparse, and a dense tensor
        that requires a gradient stays dense.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.sparse import compact
    >>> compact(torch.eye(10))
    SparseMatrix(shape=(10, 10), entries=10, dtype=torch.float32)
    """
    x = as_features(x)
    if isinstance(x, SparseMatrix) or x.dim() != 2 or x.requires_grad:  # zeros have gradients too
        return x
    return SparseMatrix.from_tensor(x) if x.count_nonzero() < x.numel() / 5 else x


@overload
def dropout(x: Tensor, p: float, training: bool = True) -> Tensor: ...
@overload
def dropout(x: SparseMatrix, p: float, training: bool = True) -> SparseMatrix: ...
def dropout(x: Features, p: float, training: bool = True) -> Features:
    """Zero entries at random and rescale the rest, so that each keeps its expected value.

    Dropping a zero changes nothing, so a sparse matrix draws numbers for its entries alone.

    Parameters
    ----------
    x
        A dense tensor of any shape, or a :class:`SparseMatrix`. The result has the same form.
    p
        The probability of zeroing an entry, from 0 up to but not including 1.
    training
        Whether the model is training. If not, ``x`` is returned as it is.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.sparse import dropout
    >>> dropout(torch.ones(1000), 0.5).unique()
    tensor([0., 2.])
    """
    if not 0 <= p < 1:
        raise ValueError(f"the dropout rate must lie in [0, 1), got {p}")
    if not training or p == 0:
        return x
    if isinstance(x, SparseMatrix):
        return x.with_values(dropout(x.values, p))
    # Twice as fast as F.dropout on a CPU. Half precision is too coarse to draw in.
    scale = torch.rand_like(x, dtype=torch.float32).ge_(p).to(x.dtype).div_(1 - p)
    return scale * x


def dense_features(x: Features | None, num_nodes: int) -> Tensor:
    """Return ``x`` as a checked dense matrix, from which a batch can cut rows cheaply."""
    if x is None:
        raise ValueError("x is missing; this model needs node features")
    x = as_features(x)
    if len(x.shape) != 2 or x.shape[0] != num_nodes:
        raise ValueError(f"expected x of shape ({num_nodes}, features), got {tuple(x.shape)}")
    if isinstance(x, SparseMatrix):
        advice = "reduce the width first, with a truncated SVD for example"
        size = x.shape[0] * x.shape[1]
        check_size("a dense copy of sparse x", size, 2**28, unit="numbers", instead=advice)
        x = x.to_dense()
    if not x.is_floating_point():
        raise TypeError(f"x must be floating point, got {x.dtype}; use x.float()")
    if (bad := ~x.sum(1).isfinite()).any():
        raise ValueError(f"the features of node {int(bad.nonzero()[0])} are not finite")
    return x
