"""Sparse matrices and the library's one sparse product."""

from typing import Any

import scipy.sparse
import torch
from torch import Tensor
from torch.nn import functional as F

from gdlbook._cache import remember
from gdlbook.sparse._pattern import Pattern


class SparseMatrix:
    """A sparse matrix whose product with a dense tensor is fast and differentiable.

    ``matrix @ x`` takes ``x`` of shape ``(columns, ...)``, real or complex, and returns its dtype.
    Gradients of any order flow to ``x`` and to ``values``. Treat it as immutable. Build one with
    :meth:`from_entries`, :meth:`from_tensor` or :meth:`from_csr`.

    Parameters
    ----------
    pattern
        Where the entries are: the ``pattern`` attribute of another matrix.
    values
        The value at each of those places, in the order of :meth:`entries`, of shape ``(entries,)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import SparseMatrix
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

    @staticmethod
    def from_entries(
        rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]
    ) -> SparseMatrix:
        """Build from entries in any order. Repeated positions are added up.

        Parameters
        ----------
        rows
            The row of each entry, of shape ``(entries,)``.
        columns
            The column of each entry, of shape ``(entries,)``.
        values
            The value of each entry, of shape ``(entries,)``.
        shape
            The numbers of rows and of columns.
        """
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
    def from_csr(
        offsets: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]
    ) -> SparseMatrix:
        """Wrap compressed sparse rows (CSR). The indices are not checked.

        Parameters
        ----------
        offsets
            Where the rows start, of shape ``(rows + 1,)``: row ``i`` holds the entries
            ``offsets[i]:offsets[i + 1]``.
        columns
            The column of each entry, row after row, of shape ``(entries,)``.
        values
            The value of each entry, of shape ``(entries,)``.
        shape
            The numbers of rows and of columns.
        """
        return SparseMatrix(Pattern(offsets.to(columns.dtype), columns, shape), values)

    @staticmethod
    def from_tensor(x: Tensor) -> SparseMatrix:
        """Convert a 2-D tensor.

        Parameters
        ----------
        x
            The matrix, of shape ``(rows, columns)``, dense or in any of torch's sparse layouts.
        """
        if x.dim() != 2:
            raise ValueError(f"expected a matrix, got shape {tuple(x.shape)}")
        entries = x.to_sparse_coo().coalesce()
        index, shape = entries.indices(), (x.shape[0], x.shape[1])
        pattern = remember(x, shape, lambda: Pattern.from_sorted(index[0], index[1], shape), index)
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
        pattern, order = self.pattern.transposed
        values = self.values
        return remember(
            self, "T", lambda: SparseMatrix(pattern, values.index_select(0, order)), values
        )

    def to(self, target: torch.dtype | torch.device | str) -> SparseMatrix:
        """Return this matrix in another dtype or on another device.

        Parameters
        ----------
        target
            The dtype for the values, or the device for the whole matrix.
        """
        if isinstance(target, torch.dtype):
            if target == self.dtype:
                return self
            return remember(
                self, target, lambda: self.with_values(self.values.to(target)), self.values
            )
        offsets, columns, values = (part.to(target) for part in self.csr())
        return (
            self if values is self.values else self.from_csr(offsets, columns, values, self.shape)
        )

    def with_values(self, values: Tensor) -> SparseMatrix:
        """Return a matrix with the same pattern and new values, at no sorting cost.

        Parameters
        ----------
        values
            A value for each entry, in the order of :meth:`entries`, of shape ``(entries,)``.
        """
        return SparseMatrix(self.pattern, values)

    def entries(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the row, column and value of every entry, sorted by row."""
        return self.pattern.rows.long(), self.pattern.columns.long(), self.values

    def csr(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the offsets, columns and values that :meth:`from_csr` takes."""
        return self.pattern.offsets, self.pattern.columns, self.values

    def take_rows(self, rows: Tensor) -> SparseMatrix:
        """Return ``self[rows]``, at a cost that depends on those rows alone.

        Parameters
        ----------
        rows
            The numbers of the rows to take, of shape ``(taken,)``, in any order. They may repeat.

        Examples
        --------
        >>> import torch
        >>> from gdlbook import SparseMatrix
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
        values = self.values.index_select(0, entries)
        return self.from_csr(offsets, columns, values, (len(rows), self.shape[1]))

    def take_columns(self, columns: Tensor) -> SparseMatrix:
        """Return ``self[:, columns]``.

        The cost depends on the number of entries, and not on the width of the matrix.

        Parameters
        ----------
        columns
            The numbers of the columns to take, of shape ``(taken,)``, distinct and increasing.

        Examples
        --------
        >>> import torch
        >>> from gdlbook import SparseMatrix
        >>> a = SparseMatrix.from_tensor(torch.tensor([[1., 2., 0.], [0., 3., 4.]]))
        >>> a.take_columns(torch.tensor([0, 2])).to_dense()
        tensor([[1., 0.],
                [0., 4.]])
        """
        offsets, old, values = self.csr()
        if (columns[1:] <= columns[:-1]).any():
            raise ValueError("columns must be distinct and in increasing order")
        columns = columns.to(old.dtype)
        new = torch.searchsorted(columns, old).to(old.dtype)
        kept = F.pad(columns, (0, 1), value=-1).index_select(0, new) == old
        offsets = F.pad(kept.cumsum(0), (1, 0)).index_select(0, offsets)
        return self.from_csr(offsets, new[kept], values[kept], (self.shape[0], len(columns)))

    def row_sums(self) -> Tensor:
        """Return the sum of each row, of shape ``(rows,)``."""
        return self.values.new_zeros(self.shape[0]).index_add_(0, self.pattern.rows, self.values)

    def scaled(self, *, rows: Tensor | None = None, columns: Tensor | None = None) -> SparseMatrix:
        """Return ``diag(rows) @ self @ diag(columns)``.

        Parameters
        ----------
        rows
            A factor for each row, of shape ``(rows,)``. ``None`` means all 1.
        columns
            A factor for each column, of shape ``(columns,)``. ``None`` means all 1.
        """
        values = self.values
        for scale, index in (rows, self.pattern.rows), (columns, self.pattern.columns):
            if scale is not None:
                dtype = torch.promote_types(scale.dtype, values.dtype)
                values = scale.to(dtype).index_select(0, index) * values
        return self.with_values(values)

    def plus_diagonal(self, diagonal: Tensor) -> SparseMatrix:
        """Return ``self + diag(diagonal)``, for a square matrix.

        Parameters
        ----------
        diagonal
            What to add at each place on the diagonal, of shape ``(rows,)``.
        """
        rows, columns = self.pattern.rows, self.pattern.columns
        nodes = torch.arange(len(diagonal), dtype=rows.dtype, device=self.device)
        places = torch.cat([rows, nodes]), torch.cat([columns, nodes])
        values = torch.cat([self.values, diagonal.to(self.dtype)])
        return self.from_entries(*places, values, self.shape)

    def to_dense(self) -> Tensor:
        """Return a dense tensor: rows × columns numbers, so for small matrices only."""
        rows, columns, values = self.entries()
        return values.new_zeros(self.shape).index_put((rows, columns), values)

    def to_scipy(self) -> scipy.sparse.csr_array:
        """Return a SciPy copy on the host."""
        offsets, columns, values = (part.numpy(force=True) for part in self.csr())
        return scipy.sparse.csr_array((values, columns, offsets), shape=self.shape, copy=True)

    @torch.compiler.disable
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
        offsets, columns, values = matrix.csr()
        # Inside torch.func, requires_grad says nothing of the gradients that are wanted outside it.
        transformed = torch._C._are_functorch_transforms_active()
        if not (x.requires_grad or values.requires_grad or transformed):  # skip autograd's overhead
            return matrix.pattern.multiply(values, x)
        return _Product.apply(values, x, offsets, columns, matrix)

    def __repr__(self) -> str:
        return f"SparseMatrix(shape={self.shape}, entries={len(self.values)}, dtype={self.dtype})"


# The two operations below are each other's derivative, so derivatives of any order are right. The
# indices are passed as tensors, beside the object that holds them, for torch.func to unwrap.


class _Product(torch.autograd.Function):
    """``matrix @ x``."""

    generate_vmap_rule = True

    @staticmethod
    def forward(values: Tensor, x: Tensor, offsets: Tensor, columns: Tensor, matrix: Any) -> Tensor:
        # Detaching selects the kernels' variants that save nothing for a backward pass.
        return Pattern(offsets, columns, matrix.shape).multiply(values.detach(), x.detach())

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        values, x, _, _, ctx.matrix = inputs
        ctx.save_for_backward(values, x if values.requires_grad else None)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        _, x = ctx.saved_tensors  # which raises if the values have been changed in place
        pattern, needs = ctx.matrix.pattern, ctx.needs_input_grad
        to_values = (
            _Sample.apply(grad, x, pattern.offsets, pattern.columns, pattern) if needs[0] else None
        )
        return to_values, ctx.matrix.T @ grad if needs[1] else None, None, None, None


class _Sample(torch.autograd.Function):
    """The entries of ``left @ right.T`` on a pattern."""

    @staticmethod
    def forward(
        left: Tensor, right: Tensor, offsets: Tensor, columns: Tensor, pattern: Any
    ) -> Tensor:
        return Pattern(offsets, columns, pattern.shape).sample(left, right)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        left, right, _, _, ctx.pattern = inputs
        ctx.save_for_backward(left, right)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        matrix, (left, right) = SparseMatrix(ctx.pattern, grad), ctx.saved_tensors
        return matrix @ right, matrix.T @ left, None, None, None
