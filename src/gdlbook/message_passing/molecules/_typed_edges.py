"""Graphs whose arcs have types, and sums in which each kind of arc has its own weights."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import Data

from gdlbook._cache import remember
from gdlbook._checks import check_arcs
from gdlbook.graph import GraphLike, as_graph
from gdlbook.sparse import SparseMatrix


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

    Types are all 0 by default, and a repeated arc counts each time.
    """

    def __init__(self, edge_index: Tensor, edge_type: Tensor | None, num_nodes: int):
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

    def by_type(self, types: int) -> GroupedSum:
        """Group the arcs by their type, which must be below ``types``."""
        return remember(
            self, ("type", types), lambda: self._grouped(self._checked_types(types), types)
        )

    def by_degree(self, degrees: int) -> GroupedSum:
        """Group the arcs by their receiver's degree: 1, 2, ..., and ``degrees`` or more."""
        return remember(
            self, ("degree", degrees), lambda: self._grouped(self._degree_group(degrees), degrees)
        )

    def type_counts(self, degrees: int, types: int) -> SparseMatrix:
        """Count the types that reach each node, in the block of columns of its degree."""

        def build() -> SparseMatrix:
            columns = self._degree_group(degrees) * types + self._checked_types(types)
            return _count(self.target, columns, (self.num_nodes, degrees * types))

        return remember(self, ("counts", degrees, types), build)

    def _checked_types(self, types: int) -> Tensor:
        if (bad := (self.types < 0) | (self.types >= types)).any():
            arc = int(bad.nonzero()[0])
            raise ValueError(
                f"edge {arc} has type {int(self.types[arc])}, outside 0 to {types - 1}; "
                f"raise edge_types"
            )
        return self.types

    def _degree_group(self, degrees: int) -> Tensor:
        return self.target.bincount()[self.target].clamp(max=degrees) - 1

    def _grouped(self, group: Tensor, groups: int) -> GroupedSum:
        n = self.num_nodes
        keys, row = (group * n + self.target).unique(return_inverse=True)
        return GroupedSum(
            _count(row, self.source, (len(keys), n)),
            (keys // n).bincount(minlength=groups).tolist(),
            _count(keys % n, torch.arange(len(keys), device=keys.device), (n, len(keys))),
        )


def as_typed_graph(graph: GraphLike, edge_type: Tensor | None, num_nodes: int) -> TypedGraph:
    """Convert any graph argument, once. A ``Data`` may bring its own ``edge_type``."""
    if isinstance(graph, Data) and graph.edge_index is not None:
        edge_type = graph.get("edge_type") if edge_type is None else edge_type
        graph = graph.edge_index
    if isinstance(graph, Tensor):
        arcs, sources = graph, [graph] if edge_type is None else [graph, edge_type]
        key = TypedGraph, num_nodes
        return remember(sources[-1], key, lambda: TypedGraph(arcs, edge_type, num_nodes), *sources)
    untyped = as_graph(graph, num_nodes)
    if edge_type is not None:
        raise ValueError("a Graph reorders its arcs; pass edge_type with an edge_index or a Data")
    return untyped.operator(TypedGraph, lambda: TypedGraph(untyped.edge_index, None, num_nodes))


def _count(rows: Tensor, columns: Tensor, shape: tuple[int, int]) -> SparseMatrix:
    ones = torch.ones_like(rows, dtype=torch.float32)
    return SparseMatrix.from_entries(rows, columns, ones, shape)
