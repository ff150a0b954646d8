"""The Graph Distance Network: embed the nodes, price their edits, and match them softly."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import networkx as nx
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gdlbook._checks import check_counts, check_size
from gdlbook.matching.edit._batching import by_size
from gdlbook.matching.edit.bipartite import MatrixKind, cost_matrix
from gdlbook.matching.edit.labelled import UNKNOWN, Vocabulary, check_count
from gdlbook.matching.transport.assignment import sinkhorn_value
from gdlbook.sparse import SparseMatrix

Norm = Literal["l1", "l2", "mlp"]


@dataclass(frozen=True)
class PackedGraphs:
    """Label codes of ``nodes``, ``(graphs, n)``, and ``arcs``, ``(graphs, n, n)``; 0 is absent."""

    nodes: np.ndarray
    arcs: np.ndarray

    def __len__(self) -> int:
        return len(self.nodes)

    def __getitem__(self, index: np.ndarray) -> PackedGraphs:
        return PackedGraphs(self.nodes[index], self.arcs[index])


class NodeEncoder(nn.Module):
    r"""Layers :math:`u_i = \mathrm{LeakyReLU}(h_i W + b)`, :math:`h'_i = u_i + \sum_j u_j E_{ji}`.

    There is one matrix :math:`E` for each edge label (and direction), shared by the layers.
    """

    def __init__(self, vocabulary: Vocabulary, width: int, layers: int) -> None:
        super().__init__()
        # A graph with no edges at all still needs one matrix, for labels met later.
        shape = (max(1, len(vocabulary.edges)), 2 if vocabulary.directed else 1, width, width)
        self.edge = nn.Parameter(0.3 * torch.randn(shape) / width**0.5)
        self.embedding = nn.Parameter(torch.randn(len(vocabulary.nodes), width))
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(layers - 1))

    def forward(self, graphs: PackedGraphs) -> Tensor:
        """Return the first u and every layer's output side by side: ``(graphs, n, channels)``."""
        # An unknown label gets the mean of the known ones. Padding does too, and is never read.
        table, edge = (torch.cat([w.mean(0)[None], w]) for w in (self.embedding, self.edge))
        adjacency, edge = _typed_adjacency(graphs, edge), edge.permute(2, 0, 1, 3).flatten(1)
        labels = torch.as_tensor(graphs.nodes, device=table.device).flatten()
        u = F.leaky_relu(F.embedding((labels - 1).clamp(0), table))
        states = [u]
        for layer in [None, *self.layers]:
            u = u if layer is None else F.leaky_relu(layer(states[-1]))
            states.append(u + adjacency @ (u @ edge).view(-1, u.shape[1]))
        return torch.cat(states, dim=1).unflatten(0, graphs.nodes.shape)


def _typed_adjacency(graphs: PackedGraphs, edge: Tensor) -> SparseMatrix:
    """A row for each node, and a column for each (sender, edge label, direction)."""
    (labels, directions), count, n = edge.shape[:2], graphs.nodes.size, graphs.nodes.shape[1]
    codes = np.stack([graphs.arcs, graphs.arcs.mT][:directions], axis=2).ravel()
    entries = np.flatnonzero(codes != 0)
    rows, direction, j = np.unravel_index(entries, (count, directions, n))
    columns = ((rows // n * n + j) * labels + codes[entries] - 1) * directions + direction
    i, j = torch.as_tensor(np.stack([rows, columns]), device=edge.device)
    shape = count, count * labels * directions
    return SparseMatrix.from_entries(i, j, edge.new_ones(len(entries)), shape)


class LearnedNorm(nn.Module):
    r"""The cost :math:`\nu(v) = \mathrm{softplus}(w^\top \mathrm{ReLU}(|Wv| + b) + c)`."""

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        # W(x - y) = Wx - Wy, so the wide layer runs once per node, not once per pair of nodes.
        self.project = nn.Linear(channels, hidden, bias=False)
        self.bias = nn.Parameter(torch.zeros(hidden))
        self.output = nn.Linear(hidden, 1)
        # Positive weights start it off like a norm: the further apart, the dearer.
        nn.init.constant_(self.output.weight, 4 / hidden)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        """Return the cost between each row of ``x`` and each of ``y``, both already projected."""
        hidden = ((x[:, :, None] - y[:, None]).abs() + self.bias).relu_()
        return F.softplus(hidden @ self.output.weight[0] + self.output.bias)


class FixedNorm(nn.Module):
    """The L1 or L2 norm."""

    def __init__(self, p: int) -> None:
        super().__init__()
        self.p, self.project = p, nn.Identity()

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        """Return the distance between each row of ``x`` and each of ``y``."""
        if self.p == 1:
            # The factor gives it the size of an L2 norm, so that one learning rate suits both.
            return torch.cdist(x, y, p=1) / x.shape[-1] ** 0.5
        # The route by a matrix product would blur the distances near 0.
        return torch.cdist(x, y, compute_mode="donot_use_mm_for_euclid_dist")


class GraphDistanceNetwork(nn.Module):
    r"""A learned distance between labelled graphs of up to 200 nodes, after Pitz's report.

    One encoder gives each node an embedding :math:`z`. Substituting a node costs
    :math:`\nu(z_i - z_j)`, and deleting or inserting it :math:`\nu(\alpha \odot z_i)`. The
    distance is the :func:`sinkhorn_value` of their :func:`cost_matrix`, as in Gasteiger et al.
    (2021), so its gradient is exact without differentiating the iterations. It is no metric: it
    can be negative, and need not be 0 from a graph to itself. With a fixed number of steps, a pair
    of graphs of :math:`n` nodes takes :math:`O(n^2)` time and memory.

    Parameters
    ----------
    graphs
        NetworkX graphs, from which the node and edge labels are read: usually the training set.
        Give the same ones to reload saved weights.
    norm
        :math:`\nu`: ``"l1"``, ``"l2"``, or ``"mlp"``, a network with ``norm_hidden`` units that is
        built so that :math:`\nu(-v) = \nu(v)`.
    matrix
        The ``kind`` of :func:`cost_matrix`: ``"bp"``, or the smaller ``"no-bp"``.
    reg
        The regularisation of :func:`sinkhorn`. The smaller, the harder the assignment of nodes.
    steps
        The number of Sinkhorn steps. ``"auto"`` takes 10, or 40 for the BP matrix, which needs
        more. With ``None`` it converges, and the distance is symmetric even between graphs of equal
        size.
    hidden
        The width of each layer of the encoder.
    layers
        The encoder's number of rounds of message passing.
    norm_hidden
        The width of the hidden layer of the ``"mlp"`` norm. The other norms have none.

    Examples
    --------
    >>> import networkx as nx
    >>> import torch
    >>> from gdlbook.matching import GraphDistanceNetwork
    >>> graphs = [nx.path_graph("abc"), nx.star_graph(2), nx.cycle_graph(5)]  # two are alike
    >>> model = GraphDistanceNetwork(graphs)
    >>> from_path, from_star = model(graphs, torch.tensor([[0, 1], [2, 2]]))  # to the cycle
    >>> torch.allclose(from_path, from_star, atol=1e-4)
    True
    """

    def __init__(
        self,
        graphs: Sequence[nx.Graph],
        *,
        norm: Norm = "mlp",
        matrix: MatrixKind = "no-bp",
        reg: float = 0.3,
        steps: int | Literal["auto"] | None = "auto",
        hidden: int = 32,
        layers: int = 3,
        norm_hidden: int = 32,
    ) -> None:
        super().__init__()
        if norm not in ("l1", "l2", "mlp"):
            raise ValueError(f"norm must be 'l1', 'l2' or 'mlp', got {norm!r}")
        if matrix not in ("bp", "no-bp"):
            raise ValueError(f"matrix must be 'bp' or 'no-bp', got {matrix!r}")
        check_counts(1, hidden=hidden, layers=layers, norm_hidden=norm_hidden)
        self.vocabulary = Vocabulary(graphs)
        if not self.vocabulary.nodes:
            raise ValueError("graphs must hold at least one node, to read the labels from")
        self.matrix, self.reg, channels = matrix, reg, (layers + 1) * hidden
        self.steps = {"no-bp": 10, "bp": 40}[matrix] if steps == "auto" else steps
        self.encoder = NodeEncoder(self.vocabulary, hidden, layers)
        self.norm = LearnedNorm(channels, norm_hidden) if norm == "mlp" else FixedNorm(int(norm[1]))
        self.alpha = nn.Parameter(torch.ones(channels))

    def pack(self, graphs: Sequence[nx.Graph]) -> PackedGraphs:
        """Encode graphs once, for many calls of the model. Unknown labels get a warning.

        Parameters
        ----------
        graphs
            NetworkX graphs of up to 200 nodes, directed only if the model's own graphs were.
        """
        n = max([1, *map(len, graphs)])
        instead = "use hungarian_bounds, or count_features, which matches no nodes"
        check_size("GraphDistanceNetwork", n, 200, instead=instead)
        nodes, arcs = np.zeros((len(graphs), n), np.int64), np.zeros((len(graphs), n, n), np.int32)
        for k, graph in enumerate(graphs):
            size = len(graph)
            nodes[k, :size], arcs[k, :size, :size] = self.vocabulary.encode(graph)
        if len(new := np.flatnonzero((nodes == UNKNOWN).any(1) | (arcs == UNKNOWN).any((1, 2)))):
            warnings.warn(
                f"{len(new)} of the graphs, the first at position {new[0]}, have labels that the "
                f"model has never seen; each is read as the mean of the known labels",
                stacklevel=2,
            )
        return PackedGraphs(nodes, arcs)

    def forward(
        self, graphs: Sequence[nx.Graph] | PackedGraphs, pairs: Tensor | np.ndarray | None = None
    ) -> Tensor:
        """Return the distance for each column of ``pairs``, of shape ``(pairs,)``.

        Parameters
        ----------
        graphs
            NetworkX graphs, or the result of :meth:`pack`.
        pairs
            Indices into ``graphs``, of shape ``(2, pairs)``. With ``None``, return the
            :meth:`distance_matrix`, which has no gradient.
        """
        if pairs is None:
            return self.distance_matrix(graphs)
        graphs = graphs if isinstance(graphs, PackedGraphs) else self.pack(graphs)
        # By way of a list, since a tensor cannot share its memory with NumPy under torch.func.
        pairs = np.array(pairs.tolist()) if isinstance(pairs, Tensor) else pairs
        if pairs.ndim != 2 or len(pairs) != 2 or not pairs.size:
            raise ValueError(f"pairs must have shape (2, one or more), got {pairs.shape}")
        used, pairs = np.unique(pairs, return_inverse=True)
        graphs = graphs[used]
        z, sizes = self.encoder(graphs), np.count_nonzero(graphs.nodes, axis=1)
        x, scaled = self.norm.project(z), self.norm.project(self.alpha * z)
        unmatched = self.norm(scaled, torch.zeros_like(scaled[:, :1]))[..., 0]

        def match(pairs: np.ndarray) -> Tensor:
            a, b = sizes[pairs].max(1).clip(1)  # the padding beyond is cut off
            i, j, n1, n2 = torch.as_tensor(np.vstack([pairs, sizes[pairs]]), device=z.device)
            substitute = self.norm(x[:, :a].index_select(0, i), x[:, :b].index_select(0, j))
            delete, insert = unmatched[i, :a], unmatched[j, :b]
            cost = cost_matrix(substitute, delete, insert, kind=self.matrix, sizes=(n1, n2))
            size = n1 + n2 if self.matrix == "bp" else n2
            return sinkhorn_value(cost, self.reg, sizes=size, steps=self.steps)

        smaller_first = np.where(sizes[pairs[0]] <= sizes[pairs[1]], pairs, pairs[::-1])
        return by_size(match, smaller_first, sizes, device=z.device)

    @torch.no_grad()
    def distance_matrix(self, graphs: Sequence[nx.Graph] | PackedGraphs) -> Tensor:
        """Return the symmetric ``(graphs, graphs)`` matrix of distances, without gradients.

        Parameters
        ----------
        graphs
            Up to 2,000 NetworkX graphs, or the result of :meth:`pack`.
        """
        check_count(graphs, instead="call the model on chosen pairs")
        pairs = np.stack(np.triu_indices(len(graphs)))
        first, second = torch.as_tensor(pairs, device=self.alpha.device)
        result = self.alpha.new_zeros(len(graphs), len(graphs))
        result[first, second] = result[second, first] = self(graphs, pairs).to(result)
        return result
