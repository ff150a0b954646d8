"""Split the edges of a graph so that no held-out edge can be seen in training."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from gdlbook.graph import Graph, GraphLike, as_graph
from gdlbook.links.pairs import NonEdges, sides


@dataclass(frozen=True)
class LinkSplit:
    """Edges for training, validation and testing, each listed once in a ``(2, edges)`` tensor.

    Attributes
    ----------
    graph
        The training edges alone, in both directions: it is all that a model may see.
    train
        The training edges.
    val
        The validation edges.
    val_negative
        As many distinct pairs as ``val``, which the whole graph does not join.
    test
        The test edges.
    test_negative
        As many such pairs as ``test``, none of which is in ``val_negative``.
    side
        In a bipartite graph, each node's side, of shape ``(nodes,)``. The negatives then join the
        two sides. ``None`` in any other graph.
    """

    graph: Graph
    train: Tensor
    val: Tensor
    val_negative: Tensor
    test: Tensor
    test_negative: Tensor
    side: Tensor | None = field(default=None, kw_only=True)

    def held_out(self, part: str) -> tuple[Tensor, Tensor]:
        """Return the held-out edges and as many non-edges, each of shape ``(2, edges)``.

        Parameters
        ----------
        part
            Which of them: ``"val"`` or ``"test"``.
        """
        if part not in ("val", "test"):
            raise ValueError(f"part must be 'val' or 'test', got {part!r}")
        return getattr(self, part), getattr(self, f"{part}_negative")


def split_edges(
    graph: GraphLike,
    *,
    val: float = 0.05,
    test: float = 0.1,
    seed: int = 0,
    bipartite: bool | None = None,
) -> LinkSplit:
    """Hold out shares of an undirected graph's edges, removing both directions of each.

    Training edges keep their weights. Self-loops and edges of weight zero are dropped.

    If the graph joins two kinds of node, such as users and items, so do the negatives: a pair of
    users is too easy to reject, and would flatter any model.

    Parameters
    ----------
    graph
        An undirected graph: a :class:`~gdlbook.graph.Graph`, a PyG ``Data`` or an ``edge_index``.
        The ``side`` of a ``Data`` is used if every edge crosses it.
    val
        The share of the edges for validation.
    test
        The share of the edges for testing.
    bipartite
        Whether the graph joins two kinds of node. With ``None``, :func:`sides` decides.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import Graph
    >>> from gdlbook.links import split_edges
    >>> ring = Graph(torch.stack([torch.arange(20), torch.arange(20).roll(1)])).to_undirected()
    >>> split = split_edges(ring)
    >>> split.graph, split.val.shape[1], split.test.shape[1]
    (Graph(nodes=20, arcs=34), 1, 2)
    """
    given = getattr(graph, "side", None)
    graph = as_graph(graph)
    graph.require_undirected("an edge split")
    side = sides(graph, bipartite=bipartite, given=given)
    edges, weight = graph.edges()
    total = edges.shape[1]
    sizes = {"val": round(val * total), "test": round(test * total)}
    held = sum(sizes.values())
    for name, size in (sizes | {"train": total - held}).items():
        if size < 1:
            raise ValueError(f"val={val} and test={test} leave no {name} edge among {total}")
    non_edges = NonEdges(graph, side)
    if non_edges.count < held:
        where = "" if side is None else " between its two sides; bipartite=False allows any pair"
        raise ValueError(
            f"{held} held-out edges need as many non-edges, but the graph has "
            f"{non_edges.count}{where}"
        )
    rng = np.random.default_rng(seed)
    order = torch.from_numpy(rng.permutation(total)).to(graph.device)
    numbers = torch.from_numpy(rng.choice(non_edges.count, held, replace=False))
    val_negative, test_negative = non_edges[numbers.to(graph.device)].split([*sizes.values()], 1)
    val_edges, test_edges = edges[:, order[:held]].split([*sizes.values()], 1)
    kept = order[held:].sort().values
    seen = Graph.from_edges(edges[:, kept], weight[kept], num_nodes=graph.num_nodes)
    held_out = val_edges, val_negative, test_edges, test_negative
    return LinkSplit(seen, edges[:, kept], *held_out, side=side)
