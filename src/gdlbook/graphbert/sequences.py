"""Turn a graph into one short sequence per node, and serve the sequences in batches."""

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor
from torch_geometric.data import Data

from gdlbook._checks import check_nodes
from gdlbook.graph import Graph
from gdlbook.graphbert.context import Normalization, contexts
from gdlbook.graphbert.hops import hop_distances
from gdlbook.graphbert.roles import wl_roles
from gdlbook.message_passing.minibatch import HOST, renumbered, send
from gdlbook.nodes import Scaler
from gdlbook.sparse import Features, SparseMatrix, compact


@dataclass(frozen=True, eq=False)
class Batch:
    r"""All that the model needs for ``b`` nodes, each a sequence of ``t = k + 1`` tokens.

    Attributes
    ----------
    x
        ``(u, d)``: the features of the ``u`` distinct nodes that the batch touches, once each.
    centers
        ``(b,)``: the row of ``x`` of each sequence's own node.
    slots
        ``(b, t)``: the row of ``x`` of each token.
    roles, ranks, hops
        ``(b, t)``: each token's three indices.
    mask
        ``(b, t)``: false for padding.
    neighbors
        ``(b, u)``: the batch's rows of GCN's :math:`\hat A`.
    """

    x: Features
    centers: Tensor
    slots: Tensor
    roles: Tensor
    ranks: Tensor
    hops: Tensor
    mask: Tensor
    neighbors: SparseMatrix


@dataclass(frozen=True, eq=False)
class Tables:
    """The attributes of :class:`Sequences` from which batches are cut."""

    x: Features
    tokens: Tensor
    hops: Tensor
    roles: Tensor
    a_hat: SparseMatrix

    def features(self, nodes: Tensor) -> Features:
        """Return ``x[nodes]``, dense or sparse."""
        x = self.x
        return x.index_select(0, nodes) if isinstance(x, Tensor) else x.take_rows(nodes)


class Sequences:
    """Each node followed by its context, held as indices. No label is read.

    Time and memory are linear in the edges and in ``n * k``. Batches are cut on the host, from a
    copy of the tables there, so that a GPU never has to report a batch's size.

    Parameters
    ----------
    data
        An undirected graph with floating-point features ``x``, dense or sparse.
    k, alpha, normalization
        Passed to :func:`contexts`.
    rounds
        Passed to :func:`wl_roles`.
    feature_length
        The features go through :class:`gdlbook.nodes.Scaler`, and are then multiplied by
        one number, so that rows have this root-mean-square length. The authors' settings suit
        Cora's rows, of length about 4. ``None`` keeps the features as they are.

    Attributes
    ----------
    tokens, hops
        ``(n, k + 1)``: node numbers and their distances from the first. -1 pads both.
    roles
        ``(n,)``: each node's role.

    Examples
    --------
    >>> data = Data(x=torch.eye(3), edge_index=torch.tensor([[0, 1], [1, 0]]))
    >>> sequences = Sequences(data, k=1)
    >>> sequences.tokens.tolist()
    [[0, 1], [1, 0], [2, -1]]
    >>> sequences.batch(torch.tensor([2, 0])).mask.tolist()
    [[True, False], [True, True]]
    """

    def __init__(
        self,
        data: Data,
        *,
        k: int = 7,
        alpha: float = 0.15,
        normalization: Normalization = "column",
        rounds: int = 2,
        feature_length: float | None = 4.0,
    ) -> None:
        x = _checked_features(data)
        self.x = x if feature_length is None else Scaler(x, length=feature_length)(x)
        graph = Graph.from_data(data)
        context = contexts(graph, k, alpha=alpha, normalization=normalization)
        nodes = torch.arange(graph.num_nodes, device=graph.device)
        self.tokens = torch.cat([nodes[:, None], context], dim=1)
        self.hops = hop_distances(graph, self.tokens)
        self.roles = wl_roles(graph, rounds=rounds)
        a_hat = graph.normalized(self_loops=True)
        self.a_hat = a_hat.with_values(a_hat.values.detach().to(self.x.dtype))
        self.host: Tables = send(
            Tables(self.x, self.tokens, self.hops, self.roles, self.a_hat), HOST
        )

    def __len__(self) -> int:
        return len(self.tokens)

    def batch(self, nodes: Tensor, *, device: torch.device | None = None) -> Batch:
        """Gather the sequences of ``nodes``, at a cost that does not grow with the graph.

        The batch is sent to ``device``, by default that of the data.
        """
        host, nodes = self.host, send(nodes, HOST)
        check_nodes(nodes, len(self))
        tokens = host.tokens.index_select(0, nodes)
        mask = tokens >= 0
        tokens = tokens.where(mask, tokens[:, :1])
        block = renumbered(host.a_hat.take_rows(nodes), tokens.flatten())
        slots = cast(Tensor, block.own).view_as(tokens)
        batch = Batch(
            x=host.features(block.inputs),
            centers=slots[:, 0],
            slots=slots,
            roles=host.roles.take(tokens),
            ranks=torch.arange(tokens.shape[1], device=HOST).expand_as(tokens),
            hops=host.hops.index_select(0, nodes).clamp(min=0),
            mask=mask,
            neighbors=block.matrix,
        )
        return send(batch, device or self.x.device)


def _checked_features(data: Data) -> Features:
    if data.x is None:
        raise ValueError("data.x is missing; Graph-BERT needs node features")
    if len(data.x.shape) != 2 or data.x.shape[0] != data.num_nodes:
        raise ValueError(
            f"data.x must have shape ({data.num_nodes}, features), got {tuple(data.x.shape)}"
        )
    if not data.x.dtype.is_floating_point:
        raise TypeError(f"data.x must be floating point, got {data.x.dtype}; use x.float()")
    x = compact(data.x.detach() if isinstance(data.x, Tensor) else data.x)
    bad = ~(x if isinstance(x, Tensor) else x.values).isfinite()
    if bad.any():
        column = bad.nonzero()[0, 1] if isinstance(x, Tensor) else x.pattern.columns[bad][0]
        raise ValueError(f"column {int(column)} of data.x holds NaN or infinity; fill the gaps")
    return x


def _rescaled(x: Features, length: float) -> Features:
    if not 0 < length < torch.inf:
        raise ValueError(f"feature_length must be positive and finite, or None, got {length}")
    values = x if isinstance(x, Tensor) else x.values
    if not values.any():
        return x
    values = values / values.abs().max()  # first, so that the squares cannot overflow
    values *= length / (values.square().sum() / x.shape[0]).sqrt()
    return values if isinstance(x, Tensor) else x.with_values(values)
