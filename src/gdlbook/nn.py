"""What graph layers share: PyG's calling convention, checked input and initial weights."""

import math

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from gdlbook.graph import Graph, GraphLike, as_graph
from gdlbook.sparse import Features, SparseMatrix
from gdlbook.sparse.features import as_features

__all__ = ["GraphLayer"]


class GraphLayer(MessagePassing):
    """The base of layers that pass messages by a sparse product, yet fit into a PyG model.

    A subclass is called as ``layer(x, edge_index, edge_weight)``, where ``edge_index`` may also be
    a :class:`~gdlbook.graph.Graph` or a ``Data``. It sends its matrix through :meth:`masked`, which
    is how PyG's ``Explainer`` reaches it.

    >>> import torch
    >>> from gdlbook.nn import GraphLayer
    >>> class NeighbourMean(GraphLayer):
    ...     def forward(self, x, edge_index, edge_weight=None):
    ...         x, graph = self.checked(x, edge_index, edge_weight)
    ...         return self.masked(graph.normalized("row"), edge_index) @ x
    >>> NeighbourMean(1)(torch.tensor([[2.], [4.], [0.]]), torch.tensor([[0, 1], [2, 2]]))[2]
    tensor([3.])
    """

    def __init__(self, in_channels: int) -> None:
        super().__init__(aggr=None)
        self.in_channels = in_channels

    def checked(
        self, x: Features, edge_index: GraphLike, edge_weight: Tensor | None
    ) -> tuple[Features, Graph]:
        """Check the arguments of ``forward``; return the features and the graph.

        Parameters
        ----------
        x
            Node features, dense or sparse, of shape ``(nodes, in_channels)``.
        """
        x = checked_input(x, self.in_channels)
        return x, as_graph(edge_index, x.shape[0], edge_weight)

    def masked(self, matrix: SparseMatrix, edge_index: GraphLike) -> SparseMatrix:
        """Scale each arc's entry by its mask while PyG explains the model; otherwise do nothing.

        As in PyG, the mask acts after any normalisation, and spares self-loops.

        Parameters
        ----------
        matrix
            The ``(nodes, nodes)`` matrix that passes the messages, with an entry for every arc.
        edge_index
            The graph as ``forward`` received it. While the model is being explained, it must be the
            tensor of shape ``(2, arcs)`` that the ``Explainer`` was given.
        """
        if not self.explain:
            return matrix
        if not isinstance(edge_index, Tensor) or self._edge_mask.shape != edge_index.shape[1:]:
            raise ValueError("to be explained, a layer needs the edge_index that the Explainer got")
        mask = self._edge_mask.sigmoid() if self._apply_sigmoid else self._edge_mask
        (rows, columns, values), n = matrix.entries(), matrix.shape[0]
        source, target = edge_index[:, self._loop_mask].long()
        entry = torch.searchsorted(rows * n + columns, target * n + source)
        scale = torch.ones_like(values, dtype=mask.dtype).scatter_reduce(
            0, entry, mask[self._loop_mask], "mean", include_self=False
        )  # the mean, because repeated arcs share one entry
        return matrix.with_values(values * scale)


def checked_input(x: Features, in_channels: int) -> Features:
    """Return ``x`` ready for a product, after checking its last axis."""
    x = as_features(x)
    if len(x.shape) < 2 or x.shape[-1] != in_channels:
        raise ValueError(f"expected x of shape (nodes, {in_channels}), got {tuple(x.shape)}")
    return x


def glorot_(weight: Tensor, *, fan_in: int, fan_out: int) -> None:
    """Draw uniform weights that keep the variance of signals and gradients about constant."""
    bound = math.sqrt(6 / (fan_in + fan_out))
    nn.init.uniform_(weight, -bound, bound)
