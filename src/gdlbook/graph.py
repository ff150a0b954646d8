"""A checked sparse adjacency matrix and its cached operators."""

from collections.abc import Callable, Hashable
from typing import Literal

import torch
from torch import Tensor
from torch_geometric.data import Data

from gdlbook._cache import remember, reusable
from gdlbook._checks import check_arcs, check_weights
from gdlbook.sparse import SparseMatrix

__all__ = ["Graph", "GraphLike"]

Normalization = Literal["symmetric", "row", "column"]
LaplacianKind = Literal["normalized", "combinatorial", "random_walk"]


class Graph:
    """A weighted graph, possibly directed, held as the sparse matrix ``adjacency``.

    As in PyG, column ``e`` of ``edge_index`` is an arc from ``edge_index[0, e]`` to
    ``edge_index[1, e]``, and an undirected edge is listed both ways. ``adjacency[i, j]`` is the
    weight of the arc from ``j`` to ``i``, so ``graph @ x`` adds up what each node receives.
    Repeated arcs add their weights.

    Operators are built on first use and kept. They are held in float64 and multiply in the
    dtype of ``x``. Gradients reach ``edge_weight``; build a new graph whenever it changes.

    Parameters
    ----------
    edge_index
        Node numbers of shape ``(2, arcs)``, with the sources above the targets.
    edge_weight
        Finite, non-negative weights, of shape ``(arcs,)``. ``None`` gives every arc weight 1.
    num_nodes
        How many nodes there are. ``None`` means the largest index plus one, which misses isolated
        nodes at the end.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import Graph
    >>> path = Graph(torch.tensor([[0, 1], [1, 2]])).to_undirected()
    >>> path @ torch.tensor([1., 10., 100.])
    tensor([ 10., 101.,  10.])
    >>> path.laplacian("combinatorial") @ torch.tensor([1., 1., 1.])
    tensor([0., 0., 0.])
    """

    @reusable()
    def __init__(
        self, edge_index: Tensor, edge_weight: Tensor | None = None, *, num_nodes: int | None = None
    ) -> None:
        self.num_nodes = check_arcs(edge_index, num_nodes)
        weight = check_weights(edge_index, edge_weight)
        source, target = edge_index
        shape = (self.num_nodes, self.num_nodes)
        # PyG lists arcs by source, which is the transpose's order. So one sort gives both matrices,
        # and with them the check for symmetry.
        mirror = SparseMatrix.from_entries(source, target, weight, shape)
        self.adjacency = mirror.T
        self.operator("one-way arc", lambda: _one_way_arc(self.adjacency, mirror))

    @staticmethod
    def from_data(data: Data) -> Graph:
        """Build the graph of a PyG ``Data``.

        Parameters
        ----------
        data
            It needs ``edge_index``. Its ``num_nodes``, and any ``edge_weight``, are used too.
        """
        return Graph(data.edge_index, data.edge_weight, num_nodes=data.num_nodes)

    @staticmethod
    def from_edges(
        edges: Tensor, weight: Tensor | None = None, *, num_nodes: int | None = None
    ) -> Graph:
        """Build an undirected graph from edges that are each listed once.

        Parameters
        ----------
        edges
            The two ends of each edge, of shape ``(2, edges)``. A self-loop gets twice its weight.
        weight
            Finite, non-negative weights, of shape ``(edges,)``. ``None`` gives every edge weight 1.
        num_nodes
            How many nodes there are. ``None`` means the largest index plus one, which misses
            isolated nodes at the end.
        """
        both_ways = None if weight is None else weight.repeat(2)
        return Graph(torch.cat([edges, edges.flip(0)], 1), both_ways, num_nodes=num_nodes)

    def edges(self) -> tuple[Tensor, Tensor]:
        """List an undirected graph's edges once each, and their weights, without loops or zeros.

        The two tensors have shapes ``(2, edges)`` and ``(edges,)``.
        """
        self.require_undirected("listing each edge once")
        arcs, weight = self.edge_index, self.edge_weight.detach()
        keep = (arcs[0] < arcs[1]) & (weight > 0)
        return arcs[:, keep], weight[keep]

    @property
    def device(self) -> torch.device:
        """Where the graph's tensors live."""
        return self.adjacency.device

    @property
    def edge_index(self) -> Tensor:
        """The distinct arcs, sorted by target, of shape ``(2, arcs)``."""
        targets, sources, _ = self.adjacency.entries()
        return torch.stack([sources, targets])

    @property
    def edge_weight(self) -> Tensor:
        """The weight of each column of :attr:`edge_index`, of shape ``(arcs,)``."""
        return self.adjacency.values

    @property
    def degree(self) -> Tensor:
        """The total weight arriving at each node, of shape ``(nodes,)``."""
        return self.adjacency.row_sums()

    @property
    def is_undirected(self) -> bool:
        """Whether every arc has a reverse of the same weight."""
        return self._one_way_arc is None

    @property
    def _one_way_arc(self) -> tuple[int, int] | None:
        return self.operator("one-way arc", lambda: _one_way_arc(self.adjacency, self.adjacency.T))

    def require_undirected(self, purpose: str) -> None:
        """Raise ``ValueError``, naming a one-way arc, unless the graph is undirected.

        Parameters
        ----------
        purpose
            What needs an undirected graph, such as ``"the Laplacian"``. It opens the message.
        """
        if (arc := self._one_way_arc) is not None:
            source, target = arc
            raise ValueError(
                f"{purpose} needs an undirected graph, but the edge {source} -> {target} has no "
                f"reverse of equal weight; use Graph.to_undirected(), or PyG's ToUndirected() "
                f"on a Data"
            )

    def to_undirected(self) -> Graph:
        """Give each pair of nodes the larger of its two weights, in both directions."""
        arcs, n = self.edge_index, self.num_nodes
        keys = torch.cat([arcs[1] * n + arcs[0], arcs[0] * n + arcs[1]])
        keys, slot = keys.unique(return_inverse=True)
        weight = self.edge_weight.new_zeros(len(keys))
        weight = weight.scatter_reduce(0, slot, self.edge_weight.repeat(2), "amax")
        return Graph(torch.stack([keys % n, keys // n]), weight, num_nodes=n)

    def without_self_loops(self) -> Graph:
        """Drop every arc from a node to itself."""
        keep = self.adjacency.pattern.rows != self.adjacency.pattern.columns
        if keep.all():
            return self
        return Graph(self.edge_index[:, keep], self.edge_weight[keep], num_nodes=self.num_nodes)

    def to(self, device: torch.device | str) -> Graph:
        """Return a copy on another device."""
        arcs, weight = self.edge_index.to(device), self.edge_weight.to(device)
        return Graph(arcs, weight, num_nodes=self.num_nodes)

    def operator[T](self, key: Hashable, build: Callable[[], T]) -> T:
        """Return ``build()``, and keep it while the weights stay the same.

        Parameters
        ----------
        key
            The name under which the result is kept. Include every setting that it depends on.
        build
            A function of no arguments that computes the result, called if none is kept.
        """
        return remember(self, key, build, self.edge_weight)

    def normalized(
        self, kind: Normalization = "symmetric", *, self_loops: bool = False
    ) -> SparseMatrix:
        r"""The adjacency matrix divided by degrees, of shape ``(nodes, nodes)``.

        Isolated nodes get zero rows.

        Parameters
        ----------
        kind
            ``"symmetric"`` is :math:`S = D^{-1/2} A D^{-1/2}` and needs an undirected graph.
            ``"row"`` is :math:`D^{-1} A`, the mean over neighbours. ``"column"`` is
            :math:`A D^{-1}`, one step of a random walk.
        self_loops
            Whether to first give a loop of weight 1 to each node that has none, which turns
            :math:`S` into GCN's :math:`\hat A`.
        """
        if kind not in ("symmetric", "row", "column"):
            raise ValueError(f"kind must be 'symmetric', 'row' or 'column', got {kind!r}")
        if kind == "symmetric":
            self.require_undirected("symmetric normalisation")

        def build() -> SparseMatrix:
            a = self.adjacency
            if self_loops:
                looped = a.pattern.rows[a.pattern.rows == a.pattern.columns].long()
                a = a.plus_diagonal(a.values.new_ones(self.num_nodes).index_fill(0, looped, 0))
            if kind == "row":
                return a.scaled(rows=inverse_power(a.row_sums(), 1))
            if kind == "column":
                return a.scaled(columns=inverse_power(a.T.row_sums(), 1))
            scale = inverse_power(a.row_sums(), 0.5)
            return a.scaled(rows=scale, columns=scale)

        return self.operator(("normalized", kind, self_loops), build)

    def laplacian(self, kind: LaplacianKind = "normalized") -> SparseMatrix:
        """A ``(nodes, nodes)`` Laplacian of an undirected graph. Self-loops are ignored.

        Parameters
        ----------
        kind
            ``"normalized"`` is :math:`I - S`, ``"combinatorial"`` is :math:`D - A` and
            ``"random_walk"`` is :math:`I - D^{-1} A`. An isolated node has 0 on the diagonal of
            :math:`D - A`, and 1 in the other two.
        """
        if kind not in ("normalized", "combinatorial", "random_walk"):
            raise ValueError(
                f"kind must be 'normalized', 'combinatorial' or 'random_walk', got {kind!r}"
            )
        self.require_undirected("the Laplacian")

        def build() -> SparseMatrix:
            graph = self.without_self_loops()
            a, diagonal = graph.adjacency, graph.degree
            if kind != "combinatorial":
                a = graph.normalized("symmetric" if kind == "normalized" else "row")
                diagonal = torch.ones_like(diagonal)
            return a.with_values(-a.values).plus_diagonal(diagonal)

        return self.operator(("laplacian", kind), build)

    def __matmul__(self, x: Tensor) -> Tensor:
        return self.adjacency @ x

    def __repr__(self) -> str:
        return f"Graph(nodes={self.num_nodes}, arcs={len(self.edge_weight)})"


type GraphLike = Graph | Data | Tensor


@torch.compiler.disable
def as_graph(
    graph: GraphLike, num_nodes: int | None = None, edge_weight: Tensor | None = None
) -> Graph:
    """Turn any graph argument into a :class:`Graph`. Unchanged tensors are converted only once."""
    if isinstance(graph, Data):
        if graph.edge_index is None:
            raise ValueError("the Data has no edge_index, but a graph is needed here")
        weight = graph.edge_weight if edge_weight is None else edge_weight
        graph = as_graph(graph.edge_index, graph.num_nodes, weight)
    elif isinstance(graph, Tensor):
        arcs, sources = graph, [graph] if edge_weight is None else [graph, edge_weight]
        return remember(
            arcs,
            (Graph, num_nodes),
            lambda: Graph(arcs, edge_weight, num_nodes=num_nodes),
            *sources,
        )
    elif not isinstance(graph, Graph):
        raise TypeError(
            f"expected a Graph, a Data or an edge_index tensor, got {type(graph).__name__}"
        )
    elif edge_weight is not None:
        raise ValueError("a Graph holds its own weights; pass edge_weight with an edge_index")
    if num_nodes is not None and graph.num_nodes != num_nodes:
        raise ValueError(
            f"the graph has {graph.num_nodes} nodes but the input has {num_nodes} rows; "
            f"pass num_nodes to Graph if the last nodes are isolated"
        )
    return graph


@torch.no_grad()
def _one_way_arc(a: SparseMatrix, mirror: SparseMatrix) -> tuple[int, int] | None:
    """The source and target of an arc that is heavier than its reverse. ``mirror`` is ``a.T``."""
    _, columns, values = a.csr()
    if not values.all():  # an arc of weight 0 needs no reverse
        rows, kept = a.pattern.rows, values != 0
        a = a.from_entries(rows[kept], columns[kept], values[kept], a.shape)
        return _one_way_arc(a, a.T)
    # A matrix is symmetric if its sorted list of entries is that of its transpose.
    differ = (a.pattern.rows != mirror.pattern.rows) | (columns != mirror.pattern.columns)
    # Weights computed in float32 may differ between directions by rounding.
    differ |= (values - mirror.values).abs_().div_(values) > 1e-5
    if not differ.any():
        return None
    # At the first difference, the entry that sorts earlier is missing or lighter on the other side.
    k = int(differ.nonzero()[0])
    ours, theirs = (
        (int(m.pattern.rows[k]), int(m.pattern.columns[k]), -float(m.values[k]))
        for m in (a, mirror)
    )
    return (ours[1], ours[0]) if ours < theirs else theirs[:2]


def inverse_power(degree: Tensor, power: float) -> Tensor:
    """Return ``degree ** -power``, with 0 (and a finite gradient) where the degree is 0."""
    positive = degree > 0
    return degree.where(positive, 1).pow(-power) * positive
