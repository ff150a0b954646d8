"""Turn a graph into one short sequence per node, and serve the sequences in batches."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from gdlbook._checks import check_nodes
from gdlbook.graph import as_graph
from gdlbook.graphbert.context import WalkNormalization, contexts
from gdlbook.graphbert.hops import hop_distances
from gdlbook.graphbert.roles import wl_roles
from gdlbook.nodes import Scaler
from gdlbook.sparse import Features, SparseMatrix, compact


@dataclass(frozen=True, eq=False)
class Batch:
    r"""All that the model needs for ``b`` nodes, each a sequence of ``t = k + 1`` tokens.

    Attributes
    ----------
    x
        The features of the ``u`` distinct nodes that the batch touches, once each, of shape
        ``(u, features)``.
    centres
        The row of ``x`` of each sequence's own node, of shape ``(b,)``.
    slots
        The row of ``x`` of each token, of shape ``(b, t)``.
    roles
        Each token's Weisfeiler–Lehman role, of shape ``(b, t)``.
    ranks
        Each token's place in its sequence, of shape ``(b, t)``. The node itself is 0, and its
        context follows in order of intimacy.
    hops
        Each token's distance in edges from its sequence's own node, of shape ``(b, t)``.
    mask
        Boolean, of shape ``(b, t)``, and false for padding.
    neighbours
        The batch's rows of GCN's :math:`\hat A`, with a column for each row of ``x``, of shape
        ``(b, u)``.
    """

    x: Features
    centres: Tensor
    slots: Tensor
    roles: Tensor
    ranks: Tensor
    hops: Tensor
    mask: Tensor
    neighbours: SparseMatrix

    def to(self, device: torch.device | str) -> Batch:
        """Return this batch on another device.

        Parameters
        ----------
        device
            The device to move every field to.
        """
        return Batch(**{name: part.to(device) for name, part in vars(self).items()})


class Sequences:
    """Each node followed by its context, held as indices. No label is read.

    Time and memory are linear in the edges and in ``n * k``.

    Parameters
    ----------
    data
        An undirected graph with ``edge_index`` and floating-point features ``x``, dense or sparse.
    k
        The number of nodes in each context, so a sequence has ``k + 1`` tokens.
    alpha
        The probability that intimacy's random walk stops before each step: see :func:`intimacy`.
    normalization
        How that walk normalises the adjacency matrix: ``"column"`` or ``"symmetric"``.
    rounds
        The number of Weisfeiler–Lehman refinements behind the roles: see :func:`wl_roles`.
    feature_length
        The features go through :class:`gdlbook.nodes.Scaler`, which gives the rows this
        root-mean-square length. The authors' settings suit Cora's rows, of length about 4. ``None``
        keeps the features as they are.

    Attributes
    ----------
    tokens
        Each node's number and then its context's, of shape ``(n, k + 1)``, padded with -1.
    hops
        Each token's distance in edges from the first, of shape ``(n, k + 1)``, padded with -1.
    roles
        Each node's role, of shape ``(n,)``.
    x
        The rescaled features, of shape ``(n, features)``.
    scale
        The module that rescaled them.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.graphbert import Sequences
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
        normalization: WalkNormalization = "column",
        rounds: int = 2,
        feature_length: float | None = 4.0,
    ) -> None:
        x = _checked_features(data)
        if feature_length is not None and not 0 < feature_length < torch.inf:
            raise ValueError(
                f"feature_length must be positive and finite, or None, got {feature_length}"
            )
        self.scale = nn.Identity() if feature_length is None else Scaler(x, length=feature_length)
        self.x: Features = self.scale(x)
        graph = as_graph(data)
        context = contexts(graph, k, alpha=alpha, normalization=normalization)
        nodes = torch.arange(graph.num_nodes, device=graph.device)
        self.tokens = torch.cat([nodes[:, None], context], dim=1)
        self.hops = hop_distances(graph, self.tokens)
        self.roles = wl_roles(graph, rounds=rounds)
        a_hat = graph.normalized(self_loops=True)
        self.a_hat = a_hat.with_values(a_hat.values.detach().to(self.x.dtype))

    def __len__(self) -> int:
        return len(self.tokens)

    def batch(self, nodes: Tensor, *, device: torch.device | None = None) -> Batch:
        """Gather the sequences of ``nodes``, at a cost that does not grow with the graph.

        Parameters
        ----------
        nodes
            Node numbers, of shape ``(sequences,)``. The batch keeps their order.
        device
            Where to send the batch. With ``None`` it stays on the device of the data.
        """
        check_nodes(nodes, len(self))
        nodes = nodes.to(self.tokens.device)
        tokens, neighbours = self.tokens[nodes], self.a_hat.take_rows(nodes)
        mask = tokens >= 0
        tokens = tokens.where(mask, tokens[:, :1])
        touched = torch.cat([tokens.flatten(), neighbours.csr()[1]]).unique()
        slots = torch.searchsorted(touched, tokens)
        batch = Batch(
            x=feature_rows(self.x, touched),
            centres=slots[:, 0],
            slots=slots,
            roles=self.roles[tokens],
            ranks=torch.arange(tokens.shape[1], device=nodes.device).expand_as(tokens),
            hops=self.hops[nodes].clamp(min=0),
            mask=mask,
            neighbours=neighbours.take_columns(touched),
        )
        return batch if device is None else batch.to(device)


def feature_rows(x: Features, rows: Tensor) -> Features:
    """Return ``x[rows]``, dense or sparse."""
    return x.index_select(0, rows) if isinstance(x, Tensor) else x.take_rows(rows)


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
        column = bad.nonzero()[0, 1] if isinstance(x, Tensor) else x.entries()[1][bad][0]
        raise ValueError(f"column {int(column)} of data.x holds NaN or infinity; fill the gaps")
    return x
