"""What a sampler hands to a model: features, and a small sparse matrix for each layer."""

from dataclasses import dataclass

import torch
from torch import Tensor

from gdlbook.sparse import SparseMatrix


@dataclass(frozen=True)
class Block:
    """One layer's share of a batch: ``matrix @ h`` maps its input nodes to its output nodes.

    Attributes
    ----------
    matrix
        The weight of each input node in each output node, of shape ``(outputs, inputs)``.
    inputs
        The number, in the whole graph, of the node behind each column, of shape ``(inputs,)``.
    own
        Each output node's position among the inputs, of shape ``(outputs,)``. ``None`` if the
        inputs need not include the output nodes.
    """

    matrix: SparseMatrix
    inputs: Tensor
    own: Tensor | None = None


@dataclass(frozen=True)
class MiniBatch:
    """All that a model reads in one step: input features, and sparse blocks.

    Attributes
    ----------
    x
        The features of the first block's input nodes, of shape ``(inputs, features)``.
    blocks
        A :class:`Block` for each hop, from the first layer to the last.
    """

    x: Tensor
    blocks: tuple[Block, ...]

    @property
    def rows(self) -> int:
        """How many node vectors the model handles, over its input and all layers."""
        return len(self.x) + sum(block.matrix.shape[0] for block in self.blocks)


def exact_block(matrix: SparseMatrix, nodes: Tensor) -> Block:
    """Cut the rows ``nodes`` out of a square matrix, and keep the columns that they use.

    ``block.matrix @ h[block.inputs]`` equals ``(matrix @ h)[nodes]``. The inputs include ``nodes``.
    The time is that of sorting those rows' entries, whatever the size of the matrix.
    """
    nodes = nodes.to(matrix.device, torch.long)
    offsets, columns, values = matrix.take_rows(nodes).csr()
    inputs, place = torch.cat([nodes, columns]).unique(return_inverse=True)
    own, columns = place.split([len(nodes), len(columns)])
    rows = SparseMatrix.from_csr(offsets, columns, values, (len(nodes), len(inputs)))
    return Block(rows, inputs, own)
