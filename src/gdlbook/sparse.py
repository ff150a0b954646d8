"""Sparse matrices and the library's one sparse product."""

from __future__ import annotations

from typing import Any, overload

import scipy.sparse
import torch
from torch import Tensor
from torch.nn import functional as F

from gdlbook.memo import remember, reusable
from gdlbook.pattern import Pattern


class _Product(torch.autograd.Function):
    """``matrix @ x``. The backward is made of such products, so it differentiates again."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, x: Tensor, matrix: SparseMatrix) -> Tensor:
        ctx.matrix = matrix
        ctx.save_for_backward(x if values.requires_grad else None)
        # Detaching selects the kernels' variants that keep no books for a backward pass.
        return matrix.pattern.multiply(values.detach(), x.detach())

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        matrix, (x,), needs = ctx.matrix, ctx.saved_tensors, ctx.needs_input_grad
        grad_values = _Sample.apply(grad, x, matrix.pattern) if needs[0] else None
        return grad_values, matrix.T @ grad if needs[1] else None, None


class _Sample(torch.autograd.Function):
    """``left @ right.T`` on a pattern: the gradient of a product to its matrix's values."""

    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor, pattern: Pattern) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(left, right)
        return pattern.sample(left, right)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        matrix, (left, right) = SparseMatrix(ctx.pattern, grad), ctx.saved_tensors
        return matrix @ right, matrix.T @ left, None


class SparseMatrix:
    """A sparse matrix whose product with a dense tensor is fast and differentiable.

    ``matrix @ x`` takes ``x`` of shape ``(columns, ...)``, real or complex, and returns its
    dtype. Gradients of any order flow to ``x`` and to ``values``. Treat it as immutable.

    >>> a = SparseMatrix.from_tensor(torch.tensor([[0., 2.], [1., 0.]]))
    >>> a @ torch.tensor([10., 1.])
    tensor([ 2., 10.])
    """

    def __init__(self, pattern: Pattern, values: Tensor) -> None:
        if values.shape != pattern.columns.shape:
            raise ValueError(
                f"expected {len(pattern.columns)} values, got shape {tuple(values.shape)}"
            )
        self.pattern = pattern
        self.values = values.contiguous()
        self._derived: dict[object, SparseMatrix] = {}

    @staticmethod
    def from_entries(
        rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]
    ) -> SparseMatrix:
        """Build from entries in any order. Repeated positions are added up."""
        for name, index, size in ("row", rows, shape[0]), ("column", columns, shape[1]):
            low, high = map(int, index.aminmax()) if len(index) else (0, -1)
            if low < 0 or high >= size:
                raise ValueError(f"a {name} index lies outside a matrix of shape {shape}")
        keys = columns.long().add(rows, alpha=shape[1])
        if (keys[1:] > keys[:-1]).all():
            values = values.clone()  # so that the caller's later edits cannot reach the matrix
        else:
            keys, order = keys.sort(stable=True)
            values = values.index_select(0, order)
            del order  # a gigabyte on the largest graphs
            if (keys[1:] == keys[:-1]).any():
                keys, slot = keys.unique_consecutive(return_inverse=True)
                values = values.new_zeros(len(keys)).index_add_(0, slot, values)
                del slot
            rows = keys // shape[1]
            columns = keys.sub_(rows, alpha=shape[1])
        return SparseMatrix(Pattern.from_sorted(rows, columns, shape), values)

    @staticmethod
    def from_tensor(x: Tensor) -> SparseMatrix:
        """Convert a 2-D tensor, dense or in any of torch's sparse layouts."""
        if x.dim() != 2:
            raise ValueError(f"expected a matrix, got shape {tuple(x.shape)}")
        shape = (x.shape[0], x.shape[1])
        if x.layout == torch.sparse_csr:
            offsets, columns = x.crow_indices(), x.col_indices()
            pattern = remember(
                x,
                [offsets, columns],
                shape,
                lambda: Pattern(offsets.clone(), columns.clone(), shape),
            )
            return SparseMatrix(pattern, x.values())
        entries = x.to_sparse_coo().coalesce()
        index = entries.indices()
        pattern = remember(
            x, [index], shape, lambda: Pattern.from_sorted(index[0], index[1], shape)
        )
        return SparseMatrix(pattern, entries.values())

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self.pattern.shape

    @property
    def dtype(self) -> torch.dtype:
        """The dtype of the values."""
        return self.values.dtype

    @property
    def device(self) -> torch.device:
        """The device of the values."""
        return self.values.device

    @property
    def T(self) -> SparseMatrix:
        """The transpose. Its pattern is worked out once."""
        if "T" in self._derived:
            return self._derived["T"]
        pattern, order = self.pattern.transposed
        with reusable():
            return self._keep("T", SparseMatrix(pattern, self.values.index_select(0, order)))

    def to(self, target: torch.dtype | torch.device | str) -> SparseMatrix:
        """Return this matrix in another dtype or on another device."""
        if target in self._derived:
            return self._derived[target]
        if target == self.dtype:
            return self
        with reusable():
            values = self.values.to(target)
        if values is self.values:
            return self
        if isinstance(target, torch.dtype):
            return self._keep(target, self.with_values(values))
        offsets, columns = self.pattern.offsets.to(target), self.pattern.columns.to(target)
        return SparseMatrix(Pattern(offsets, columns, self.shape), values)

    def _keep(self, key: object, matrix: SparseMatrix) -> SparseMatrix:
        # A copy made under no_grad would later hide learned values from autograd.
        if not self.values.requires_grad:
            self._derived[key] = matrix
        return matrix

    def with_values(self, values: Tensor) -> SparseMatrix:
        """Return a matrix with the same pattern and new values, at no sorting cost."""
        return SparseMatrix(self.pattern, values)

    def entries(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the row, column and value of every entry, sorted by row."""
        return self.pattern.rows.long(), self.pattern.columns.long(), self.values

    def take_rows(self, rows: Tensor) -> SparseMatrix:
        """Return ``self[rows]``, at a cost that depends on those rows alone.

        >>> a = SparseMatrix.from_tensor(torch.tensor([[0., 2.], [1., 0.]]))
        >>> a.take_rows(torch.tensor([1, 1])).to_dense()
        tensor([[1., 0.],
                [1., 0.]])
        """
        first = self.pattern.offsets.index_select(0, rows)
        lengths = self.pattern.offsets[1:].index_select(0, rows) - first
        offsets = F.pad(lengths.cumsum(0), (1, 0))
        shift = (first - offsets[:-1]).repeat_interleave(lengths)
        entries = shift + torch.arange(len(shift), device=self.device)
        columns = self.pattern.columns.index_select(0, entries)
        pattern = Pattern(offsets.to(columns.dtype), columns, (len(rows), self.shape[1]))
        return SparseMatrix(pattern, self.values.index_select(0, entries))

    def row_sums(self) -> Tensor:
        """Return the sum of each row."""
        return self.values.new_zeros(self.shape[0]).index_add_(0, self.pattern.rows, self.values)

    def scaled(self, *, rows: Tensor | None = None, columns: Tensor | None = None) -> SparseMatrix:
        """Return ``diag(rows) @ self @ diag(columns)``."""
        values = self.values
        for scale, index in (rows, self.pattern.rows), (columns, self.pattern.columns):
            if scale is not None:
                dtype = torch.promote_types(scale.dtype, values.dtype)
                values = scale.to(dtype).index_select(0, index).mul_(values)
        return self.with_values(values)

    def plus_diagonal(self, diagonal: Tensor) -> SparseMatrix:
        """Return ``self + diag(diagonal)``, for a square matrix. Nothing is sorted again."""
        offsets, rows, columns = self.pattern.offsets, self.pattern.rows, self.pattern.columns
        index = torch.arange(len(diagonal), dtype=offsets.dtype, device=self.device)
        (present,) = (rows == columns).nonzero(as_tuple=True)
        absent = torch.ones_like(index).index_put_((rows[present],), index.new_zeros(()))
        # A new diagonal entry goes after those with a smaller column. Each moves later rows along.
        place = offsets[:-1].index_add(0, rows, (columns < rows).to(offsets.dtype))
        place[rows[present]] = present.to(place.dtype)
        moved = F.pad(absent.cumsum(0, dtype=offsets.dtype), (1, 0))
        offsets, place = offsets + moved, place + moved[:-1]
        old = offsets.new_ones(int(offsets[-1]), dtype=torch.bool).index_put_((place,), absent == 0)
        columns = columns.new_empty(len(old)).masked_scatter_(old, columns)
        values = self.values.new_zeros(len(old)).masked_scatter_(old, self.values)
        pattern = Pattern(offsets, columns.index_put_((place,), index), self.shape)
        return SparseMatrix(pattern, values.index_add_(0, place, diagonal.to(self.dtype)))

    def to_dense(self) -> Tensor:
        """Return a dense tensor: rows × columns numbers, so for small matrices only."""
        rows, columns, values = self.entries()
        return values.new_zeros(self.shape).index_put((rows, columns), values)

    def to_scipy(self) -> scipy.sparse.csr_array:
        """Return a SciPy copy on the host."""
        parts = self.values, self.pattern.columns, self.pattern.offsets
        return scipy.sparse.csr_array(
            tuple(part.numpy(force=True) for part in parts), shape=self.shape, copy=True
        )

    def __matmul__(self, x: Tensor) -> Tensor:
        if x.dim() == 0 or len(x) != self.shape[1]:
            raise ValueError(
                f"cannot multiply a {self.shape[0]} × {self.shape[1]} matrix by shape "
                f"{tuple(x.shape)}: the first axis must have length {self.shape[1]}"
            )
        if x.device != self.device:
            raise ValueError(f"the matrix is on {self.device} but x is on {x.device}; use .to()")
        if x.is_complex():
            return torch.view_as_complex(self @ torch.view_as_real(x.resolve_conj()))
        if not x.is_floating_point():
            raise TypeError(f"x must be floating point, got {x.dtype}; use x.float()")
        if x.numel() == 0:
            return x.new_zeros(self.shape[0], *x.shape[1:])
        if x.dim() != 2:
            return (self @ x.reshape(len(x), -1)).view(self.shape[0], *x.shape[1:])
        matrix = self.to(x.dtype)
        if x.requires_grad or matrix.values.requires_grad:
            return _Product.apply(matrix.values, x, matrix)
        return matrix.pattern.multiply(matrix.values, x)

    def __repr__(self) -> str:
        return f"SparseMatrix(shape={self.shape}, entries={len(self.values)}, dtype={self.dtype})"


Features = Tensor | SparseMatrix


def as_features(x: Features) -> Features:
    """Turn torch's sparse layouts into a :class:`SparseMatrix`; pass anything else through.

    >>> as_features(torch.eye(3).to_sparse())
    SparseMatrix(shape=(3, 3), entries=3, dtype=torch.float32)
    """
    if isinstance(x, Tensor) and x.layout != torch.strided:
        return SparseMatrix.from_tensor(x)
    return x


def compact(x: Features) -> Features:
    """Store features sparsely if under a fifth of them are non-zero, which is then faster.

    >>> compact(torch.eye(10))
    SparseMatrix(shape=(10, 10), entries=10, dtype=torch.float32)
    """
    x = as_features(x)
    if isinstance(x, Tensor) and x.dim() == 2 and x.count_nonzero() < x.numel() / 5:
        return SparseMatrix.from_tensor(x)
    return x


@overload
def dropout(x: Tensor, p: float, training: bool = True) -> Tensor: ...
@overload
def dropout(x: SparseMatrix, p: float, training: bool = True) -> SparseMatrix: ...
def dropout(x: Features, p: float, training: bool = True) -> Features:
    """Zero each entry with probability ``p`` and rescale the rest, dense or sparse.

    Dropping a zero changes nothing, so a sparse matrix draws numbers for its entries alone.

    >>> dropout(torch.ones(1000), 0.5).unique()
    tensor([0., 2.])
    """
    if not 0 <= p < 1:
        raise ValueError(f"the dropout rate must lie in [0, 1), got {p}")
    if not training or p == 0:
        return x
    if isinstance(x, SparseMatrix):
        return x.with_values(dropout(x.values, p))
    # Random bits are the cost, so each entry gets 16 of them: twice the speed of F.dropout.
    words = x.new_empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    draws = words.view(torch.int16)[: x.numel()].view(x.shape)
    kept = max(1, round((1 - p) * 2**16))
    mask = draws.to(torch.promote_types(x.dtype, torch.float32)).lt_(kept - 2**15)
    return mask.mul_(2**16 / kept).to(x.dtype).mul_(x)
