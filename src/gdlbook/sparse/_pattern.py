"""Where a sparse matrix has entries, and the two kernels that work on those places."""

import warnings
from dataclasses import dataclass

import torch
from torch import Tensor

from gdlbook._cache import remember

# torch warns once per process that its CSR layout is a beta. Trigger that warning silently.
with warnings.catch_warnings(action="ignore"):
    torch.zeros(1, 1, device="cpu").to_sparse_csr()


@dataclass(frozen=True, eq=False)
class Pattern:
    """Where the entries are, in CSR form. Matrices that differ only in value share one."""

    offsets: Tensor
    columns: Tensor
    shape: tuple[int, int]

    @staticmethod
    def from_sorted(rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> Pattern:
        """Build from positions that are already sorted by row."""
        # 32-bit indices halve the memory that every product has to read.
        dtype = torch.int32 if max(len(rows), *shape) < 2**31 - 1 else torch.int64
        starts = torch.arange(shape[0] + 1, dtype=rows.dtype, device=rows.device)
        offsets = torch.searchsorted(rows.contiguous(), starts, out_int32=dtype == torch.int32)
        return Pattern(offsets, columns.to(dtype, copy=True), shape)

    @property
    def rows(self) -> Tensor:
        """The row of each entry."""
        size = len(self.columns)
        return remember(
            self, "rows", lambda: torch.repeat_interleave(self.offsets.diff(), output_size=size)
        )

    @property
    def transposed(self) -> tuple[Pattern, Tensor]:
        """The transpose's pattern, and the order in which it lists our entries."""

        def build() -> tuple[Pattern, Tensor]:
            rows, order = self.columns.sort(stable=True)
            order = order.to(self.columns.dtype)
            return Pattern.from_sorted(
                rows, self.rows.index_select(0, order), self.shape[::-1]
            ), order

        return remember(self, "transposed", build)

    def multiply(self, values: Tensor, x: Tensor) -> Tensor:
        """The matrix with these values, times ``x``. Neither may require a gradient."""
        x = x.contiguous()
        if x.dtype == torch.float64:  # for which embedding_bag has no vectorised kernel
            return x.new_zeros(self.shape[0], x.shape[1]).addmm_(self._as_torch(values), x)
        # A weighted sum of the rows of x is an embedding bag, torch's fastest sparse kernel.
        return torch.embedding_bag(
            x, self.columns, self.offsets, per_sample_weights=values, include_last_offset=True
        )[0]

    def sample(self, left: Tensor, right: Tensor) -> Tensor:
        """The entries of ``left @ right.T`` at these places. No gradient flows."""
        dtype = torch.promote_types(left.dtype, torch.float32)  # the kernel has no half precision
        zeros = self._as_torch(left.new_zeros(len(self.columns), dtype=dtype))
        first, second = (side.detach().to(dtype).contiguous() for side in (left, right))
        return torch.sparse.sampled_addmm(zeros, first, second.T).values().to(left.dtype)

    def _as_torch(self, values: Tensor) -> Tensor:
        parts = self.offsets, self.columns, values, self.shape
        return torch.sparse_csr_tensor(*parts, device=values.device, check_invariants=False)
