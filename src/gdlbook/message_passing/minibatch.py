"""The parts of a graph that a mini-batch needs, found without a pass over the whole graph.

The size of such a part depends on the nodes in it, and a GPU would have to stop and report it. So
the samplers cut their batches on the host, and only :func:`send` them over.
"""

from __future__ import annotations

from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

import torch
from torch import Tensor

from gdlbook._checks import check_counts, check_nodes
from gdlbook.graph import Graph, as_graph
from gdlbook.sparse import SparseMatrix
from gdlbook.sparse._pattern import Pattern

HOST = torch.device("cpu")


@dataclass(frozen=True)
class Block:
    """One layer's share of a batch: ``matrix @ h`` maps its input nodes to its output nodes.

    ``inputs`` names the node behind each column. If the output nodes are among the inputs,
    ``own`` says where.
    """

    matrix: SparseMatrix
    inputs: Tensor
    own: Tensor | None = None


@dataclass(frozen=True)
class MiniBatch:
    """All that a model reads in one step: input features, and blocks from first layer to last."""

    x: Tensor
    blocks: tuple[Block, ...]

    @property
    def rows(self) -> int:
        """How many node vectors the model handles, over its input and all layers."""
        return len(self.x) + sum(block.matrix.shape[0] for block in self.blocks)


def send(value: Any, device: torch.device) -> Any:
    """Move a tensor or sparse matrix, or a tuple or dataclass of them. No GPU is waited for."""
    if isinstance(value, Tensor | SparseMatrix) and value.device == device:
        return value
    if isinstance(value, Tensor):
        return value.to(device, non_blocking=device.type == "cuda")
    if isinstance(value, SparseMatrix):
        return SparseMatrix(send(value.pattern, device), send(value.values, device))
    if isinstance(value, tuple):
        return tuple(send(part, device) for part in value)
    if is_dataclass(value) and not isinstance(value, type):
        parts = {part.name: send(getattr(value, part.name), device) for part in fields(value)}
        return replace(value, **parts)
    return value


def renumbered(rows: SparseMatrix, nodes: Tensor) -> Block:
    """Keep the columns that ``rows`` uses or that ``nodes`` names; ``own`` places the latter."""
    offsets, columns = rows.pattern.offsets, rows.pattern.columns
    inputs, slot = torch.cat([nodes.long(), columns]).unique(return_inverse=True)
    pattern = Pattern(offsets, slot[len(nodes) :].to(offsets.dtype), (rows.shape[0], len(inputs)))
    return Block(SparseMatrix(pattern, rows.values), inputs, slot[: len(nodes)])


def exact_block(matrix: SparseMatrix, nodes: Tensor) -> Block:
    """Cut the rows ``nodes`` out of a square matrix, and keep the columns that they use.

    ``block.matrix @ h[block.inputs]`` equals ``(matrix @ h)[nodes]``. The inputs include ``nodes``.
    The time is that of sorting those rows' entries.

    >>> path = Graph(torch.tensor([[0, 1, 2], [1, 2, 3]])).to_undirected()
    >>> block = exact_block(path.adjacency, torch.tensor([3]))
    >>> block.inputs.tolist(), block.matrix.to_dense().tolist()
    ([2, 3], [[1.0, 0.0]])
    """
    check_nodes(nodes, matrix.shape[0])
    return renumbered(matrix.take_rows(nodes), nodes)


def receptive_field(graph: Graph | Tensor, nodes: Tensor, *, hops: int) -> list[Tensor]:
    """List the nodes within 0, 1, ..., ``hops`` arcs of ``nodes``: what each depth has to read.

    >>> path = Graph(torch.tensor([[0, 1, 2], [1, 2, 3]])).to_undirected()
    >>> [field.tolist() for field in receptive_field(path, torch.tensor([0]), hops=2)]
    [[0], [0, 1], [0, 1, 2]]
    """
    check_counts(0, hops=hops)
    adjacency = as_graph(graph).adjacency
    check_nodes(nodes, adjacency.shape[0])
    reached = [nodes.unique()]
    for _ in range(hops):
        senders = adjacency.take_rows(reached[-1]).pattern.columns
        reached.append(torch.cat([reached[-1].long(), senders]).unique())
    return reached
