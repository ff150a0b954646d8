"""Graphs whose arcs have types, and sums in which each kind of arc has its own weights."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor
from torch_geometric.data import Data

from gdlbook._cache import remember, reusable
from gdlbook._checks import check_arcs
from gdlbook.sparse import SparseMatrix

T = TypeVar("T")


class GroupedSum(NamedTuple):
    r"""The map :math:`\sum_{u \to v} h_u W_{g(u, v)}`, where :math:`g` sorts the arcs into groups.

    ``gather`` has a row for each group that reaches each node, and adds up its senders. The rows
    are sorted by group, so each group takes one dense product; ``scatter`` adds up a node's rows.
    """

    gather: SparseMatrix
    sizes: list[int]
    scatter: SparseMatrix

    def __call__(self, h: Tensor, weight: Tensor) -> Tensor:
        groups = zip((self.gather @ h).split(self.sizes), weight, strict=True)
        return self.scatter @ torch.cat([sums @ w for sums, w in groups])


class TypedGraph:
    """Arcs with a whole number each, such as the bonds of molecules, checked once.

    The molecular layers take one in place of ``edge_index`` and ``edge_type``. They then have no
    need to look for edits to those tensors, for which a GPU would have to wait. Types are all 0
    by default, and a repeated arc counts each time.

    >>> graph = TypedGraph(torch.tensor([[1, 2], [0, 0]]), torch.tensor([0, 1]), num_nodes=3)
    >>> h, weight = torch.tensor([[1.], [10.], [100.]]), torch.tensor([[[2.]], [[3.]]])
    >>> graph.by_type(2)(h, weight).flatten()  # node 0 hears 2 × 10 + 3 × 100
    tensor([320.,   0.,   0.])
    """

    @reusable()
    def __init__(self, edge_index: Tensor, edge_type: Tensor | None = None, *, num_nodes: int):
        self.num_nodes = check_arcs(edge_index, num_nodes)
        self.source, self.target = edge_index.to(torch.long, copy=True)
        if edge_type is None:
            edge_type = torch.zeros_like(self.source)
        if edge_type.shape != self.source.shape or edge_type.dtype not in (torch.int, torch.long):
            raise ValueError(
                f"edge_type must hold one integer for each of the {len(self.source)} arcs, got "
                f"{edge_type.dtype} of shape {tuple(edge_type.shape)}"
            )
        self.types = edge_type.to(torch.long, copy=True)
        self._built: dict[object, Any] = {}

    def by_type(self, types: int) -> GroupedSum:
        """Group the arcs by their type, which must be below ``types``."""
        return self._once(("type", types), lambda: self._grouped(self._below(types), types))

    def by_degree(self, degrees: int) -> GroupedSum:
        """Group the arcs by their receiver's degree: 1, 2, ..., and ``degrees`` or more."""
        return self._once(("degree", degrees), lambda: self._grouped(self._rank(degrees), degrees))

    def type_counts(self, degrees: int, types: int) -> SparseMatrix:
        """Count the types that reach each node, in the block of columns of its degree."""

        def build() -> SparseMatrix:
            columns = self._rank(degrees) * types + self._below(types)
            return _count(self.target, columns, (self.num_nodes, degrees * types))

        return self._once(("counts", degrees, types), build)

    def _once(self, key: object, build: Callable[[], T]) -> T:
        if key not in self._built:
            with reusable():
                self._built[key] = build()
        return self._built[key]

    def _below(self, types: int) -> Tensor:
        if (bad := (self.types < 0) | (self.types >= types)).any():
            arc = int(bad.nonzero()[0])
            raise ValueError(
                f"edge {arc} has type {int(self.types[arc])}, outside 0 to {types - 1}; "
                f"raise edge_types"
            )
        return self.types

    def _rank(self, degrees: int) -> Tensor:
        return self.target.bincount()[self.target].clamp(max=degrees) - 1

    def _grouped(self, group: Tensor, groups: int) -> GroupedSum:
        n = self.num_nodes
        keys, row = (group * n + self.target).unique(return_inverse=True)
        return GroupedSum(
            _count(row, self.source, (len(keys), n)),
            (keys // n).bincount(minlength=groups).tolist(),
            _count(keys % n, torch.arange(len(keys), device=keys.device), (n, len(keys))),
        )


def as_typed_graph(arcs: TypedGraph | Tensor, edge_type: Tensor | None, n: int) -> TypedGraph:
    """Accept a :class:`TypedGraph` on ``n`` nodes, or bare tensors, which are converted once."""
    if isinstance(arcs, TypedGraph):
        if edge_type is not None or arcs.num_nodes != n:
            raise ValueError(
                f"a TypedGraph of {arcs.num_nodes} nodes takes as many rows, got {n}, "
                f"and no separate edge_type"
            )
        return arcs
    parts = [arcs] if edge_type is None else [arcs, edge_type]
    return remember(
        parts[-1], (TypedGraph, n), lambda: TypedGraph(arcs, edge_type, num_nodes=n), *parts
    )


def bonds_of(data: Data) -> TypedGraph:
    """Return ``data.typed_graph`` if it is set, else the graph of its arcs and their types."""
    if "typed_graph" in data:
        return data.typed_graph
    return as_typed_graph(data.edge_index, data.get("edge_type"), len(data.x))


def _count(rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> SparseMatrix:
    ones = torch.ones_like(rows, dtype=torch.float32)
    return SparseMatrix.from_entries(rows, columns, ones, shape)
