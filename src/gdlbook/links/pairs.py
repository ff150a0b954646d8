"""The pairs of nodes in an undirected graph: its edges, and the non-edges that could be edges."""

import numpy as np
import scipy.sparse
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor
from torch.nn import functional as F

from gdlbook.graph import GraphLike, as_graph

# Each independent cycle is even by chance half of the time.
_TELLING_CYCLES = 5


def sides(
    graph: GraphLike, *, bipartite: bool | None = None, given: Tensor | None = None
) -> Tensor | None:
    """Return each node's side of a bipartite graph, as a Boolean, or ``None`` for any other graph.

    Every tree can be given two sides, which need not be two kinds of node. So by default a graph
    counts as bipartite if it also has five independent cycles, or numbers one side before the
    other. The sides have shape ``(nodes,)``. The first node of each component is on side ``False``,
    and an isolated node sides with the node before it.

    Parameters
    ----------
    graph
        An undirected graph: a :class:`~gdlbook.graph.Graph`, a PyG ``Data`` or an ``edge_index``.
    bipartite
        ``True`` insists on two sides, and raises ``ValueError`` if there are none. ``False`` always
        gives ``None``. ``None`` decides by the rule above.
    given
        Known sides, as Booleans of shape ``(nodes,)``, such as the ``side`` of a ``Data`` from
        ``read_graph``. They are kept if every edge crosses them.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import Graph
    >>> from gdlbook.links import sides
    >>> sides(Graph.from_edges(torch.tensor([[0, 0, 1], [2, 3, 3]])))
    tensor([False, False,  True,  True])
    """
    if bipartite is False:
        return None
    graph = as_graph(graph)
    is_mask = isinstance(given, Tensor) and given.dtype == torch.bool
    if given is not None and is_mask and (given[graph.edge_index].sum(0) == 1).all():
        return given
    (i, j), n = graph.edges()[0].numpy(force=True), graph.num_nodes
    # Give each node two copies, and let edges change copy. Only an odd cycle joins a node's two.
    ends = np.concatenate([i, i + n]), np.concatenate([j + n, j])
    cover = scipy.sparse.coo_array((np.ones(2 * len(i), bool), ends), shape=(2 * n, 2 * n))
    count, component = connected_components(cover, directed=False)
    own, twin = component.reshape(2, n)
    if (own == twin).any():
        if bipartite:
            node = (own == twin).argmax()
            raise ValueError(f"the graph is not bipartite: node {node} can reach an odd cycle")
        return None
    linked = np.bincount(np.concatenate([i, j]), minlength=n) > 0
    side = _for_isolated_too(own > twin, linked)
    cycles, in_order = len(i) - n + count // 2, side.any() and (side[1:] >= side[:-1]).all()
    if bipartite or in_order or cycles >= _TELLING_CYCLES:
        return torch.from_numpy(side).to(graph.device)
    return None


def sides_of_arcs(arcs: np.ndarray, num_nodes: int) -> Tensor | None:
    """Mark the targets of ``(2, count)`` arcs, if they and the sources are two separate groups.

    >>> import numpy as np
    >>> from gdlbook.links.pairs import sides_of_arcs
    >>> sides_of_arcs(np.array([[0, 2], [1, 3]]), num_nodes=4)
    tensor([False,  True, False,  True])
    """
    is_source, is_target = (np.bincount(ends, minlength=num_nodes) > 0 for ends in arcs)
    if (is_source & is_target).any() or min(is_source.sum(), is_target.sum()) < 2:
        return None
    return torch.from_numpy(_for_isolated_too(is_target, is_source | is_target))


def _for_isolated_too(side: np.ndarray, linked: np.ndarray) -> np.ndarray:
    """An isolated node sides with the node before it."""
    return side[np.maximum.accumulate(np.arange(len(side)) * linked)]


class NonEdges:
    """The pairs ``i < j`` that a graph does not join, numbered from 0 but never listed.

    Memory grows with the edges, and sampling rejects nothing, however dense the graph is.

    Parameters
    ----------
    graph
        An undirected graph: a :class:`~gdlbook.graph.Graph`, a PyG ``Data`` or an ``edge_index``.
    side
        Each node's side, of shape ``(nodes,)``, as :func:`sides` returns it. Only pairs on
        different sides then count. With ``None``, all pairs do.

    Attributes
    ----------
    count
        How many non-edges there are.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.links import NonEdges
    >>> path = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
    >>> NonEdges(path).sample(2).T.tolist()
    [[0, 2], [0, 2]]
    """

    def __init__(self, graph: GraphLike, side: Tensor | None = None) -> None:
        graph = as_graph(graph)
        graph.require_undirected("sampling non-edges")
        (i, j), _ = graph.edges()
        # Pairs are numbered by j, and then by i among the earlier nodes that j could be joined to.
        # Those partners are a run of `_members`, which lists one side and then the other.
        nodes = torch.arange(graph.num_nodes, device=graph.device)
        self._members, rank, partners, first = nodes, nodes, nodes, torch.zeros_like(nodes)
        if side is not None:
            if (side[i] == side[j]).any():
                raise ValueError("an edge joins two nodes of one side")
            ones = side.cumsum(0) - side.long()
            rank = torch.where(side, ones, nodes - ones)
            self._members, partners = side.argsort(stable=True), nodes - rank
            first = ~side * (~side).sum()
        self._before = F.pad(partners.cumsum(0), (1, 0))
        self._shift, self._has_sides = first - self._before[:-1], side is not None
        places = self._before[j] + rank[i]  # the edges come in this order
        self._non_edges_before = places - torch.arange(len(places), device=places.device)
        self.count = self.pairs_before(graph.num_nodes) - len(places)

    def pairs_before(self, node: int) -> int:
        """How many pairs, joined or not, lie among the nodes that are numbered below ``node``.

        Parameters
        ----------
        node
            A node's number, or the number of nodes to count the pairs of the whole graph.
        """
        return int(self._before[node])

    def __getitem__(self, numbers: Tensor) -> Tensor:
        place = numbers + torch.searchsorted(self._non_edges_before, numbers, right=True)
        if self._has_sides:
            j = torch.searchsorted(self._before, place, right=True) - 1
            return torch.stack([self._members[place + self._shift[j]], j])
        # Here j(j - 1)/2 pairs come before j. The root can be off by one either way, so start high
        # and correct in integers.
        j = (2 * place.double()).sqrt().long() + 1
        for _ in range(2):
            j -= (j * (j - 1) // 2 > place).long()
        return torch.stack([place - j * (j - 1) // 2, j])

    def sample(self, size: int) -> Tensor:
        """Draw ``(2, size)`` non-edges uniformly, with replacement, from torch's random state.

        Parameters
        ----------
        size
            How many pairs to draw.
        """
        if self.count == 0:
            raise ValueError("the graph is complete, so it has no non-edge to sample")
        return self[torch.randint(self.count, (size,), device=self._non_edges_before.device)]
