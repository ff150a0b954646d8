"""Neighbourhoods chosen by random walks: the items that short walks visit most."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from gdlbook._checks import check_counts
from gdlbook.graph import GraphLike, as_graph
from gdlbook.message_passing.sampling._walkers import Stepper, most_visited
from gdlbook.sparse import SparseMatrix

_VISITS_AT_ONCE = 2**18


@dataclass(frozen=True)
class Visits:
    """For each item, the other items that random walks from it visited most.

    Attributes
    ----------
    items
        Of shape ``(items, k)``. Row ``u`` lists those found from ``u``, most visited first. Unused
        places hold -1.
    counts
        How often each was visited, in the same shape. Unused places hold 0.
    """

    items: Tensor
    counts: Tensor

    def weights(self, neighbours: int, *, importance: bool = True) -> SparseMatrix:
        """Return the ``(items, items)`` pooling matrix, whose rows sum to 1.

        An item that reached no other has a zero row.

        Parameters
        ----------
        neighbours
            How many of its most visited items each item pools over, from 1 to ``k``.
        importance
            Whether to weigh them by their visit counts. Otherwise they weigh alike.
        """
        n, k = self.items.shape
        if not 1 <= neighbours <= k:
            raise ValueError(f"neighbours must lie between 1 and k={k}, got {neighbours}")
        counts = self.counts[:, :neighbours]
        shares = F.normalize((counts if importance else counts > 0).double(), p=1)
        rows, places = counts.nonzero().T
        return SparseMatrix.from_entries(
            rows, self.items[rows, places].long(), shares[rows, places], (n, n)
        )

    def hard_negatives(
        self, queries: Tensor, count: int, *, skip: int, generator: torch.Generator | None = None
    ) -> Tensor:
        """Draw ``(queries, count)`` items that the walks found, but not among the first ``skip``.

        Where the drawn place is unused, a random item stands in.

        Parameters
        ----------
        queries
            The numbers of the items that need negatives, of shape ``(queries,)``.
        count
            How many to draw for each query, with replacement.
        skip
            How many of a query's most visited items to pass over, from 0 to ``k - 1``.
        generator
            The source of the random draws. ``None`` uses torch's random state.
        """
        n, k = self.items.shape
        if not 0 <= skip < k:
            raise ValueError(f"hard negatives need skip between 0 and k - 1 = {k - 1}, got {skip}")
        shape, device = (len(queries), count), "cpu" if generator is None else generator.device
        places = torch.randint(skip, k, shape, generator=generator, device=device)
        stand_ins = torch.randint(n, shape, generator=generator, device=device)
        rows, places = queries[:, None].to(self.items.device), places.to(self.items.device)
        found = self.items[rows, places].to(queries.device, torch.long)
        return found.where(found >= 0, stand_ins.to(queries.device))


def random_walk_visits(
    graph: GraphLike,
    *,
    k: int = 50,
    walks: int = 100,
    stop: float = 0.3,
    num_items: int | None = None,
) -> Visits:
    r"""Send ``walks`` walkers from every item, and keep the ``k`` other items that they visit most.

    A walker moves to a node that its own node receives from, in proportion to the weights. Up to
    rounding of the number of walkers, the expected counts are ``walks`` times
    :math:`\sum_{j \ge 1} (1 - \text{stop})^{j-1} P^j`, with :math:`P = D^{-1} A`. Off the diagonal,
    that is proportional to personalised PageRank.

    The work is about ``walks / stop`` steps per item. It is done on the host, and drawn from
    torch's random state.

    Parameters
    ----------
    k
        How many of the most visited items to keep for each item.
    walks
        The number of walkers that start from each item.
    stop
        The share of the walkers that retires after each step, from 0.01 to 1.
    num_items
        The number of items, if the graph also has collections (users, boards, baskets). Number the
        items first: walkers pass through the other nodes without counting them. With ``None``,
        every node is an item.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.message_passing import random_walk_visits
    >>> random_walk_visits(torch.tensor([[0, 1], [1, 0]]), k=2, walks=4, stop=0.5)
    Visits(items=tensor([[ 1, -1], [ 0, -1]], dtype=torch.int32),
           counts=tensor([[5, 0], [5, 0]], dtype=torch.int32))
    """
    graph = as_graph(graph)
    n = graph.num_nodes if num_items is None else num_items
    check_counts(1, k=k, walks=walks)
    if not 0.01 <= stop <= 1:
        raise ValueError(f"stop must lie between 0.01 and 1, got {stop}")
    if not 1 <= n <= graph.num_nodes:
        raise ValueError(f"num_items must lie between 1 and the {graph.num_nodes} nodes, got {n}")
    alive = [walks]
    while remaining := round(walks * (1 - stop) ** len(alive)):
        alive.append(remaining)
    step, found = Stepper(graph), []
    size = max(1, _VISITS_AT_ONCE // sum(alive))
    for first in range(0, n, size):
        start = np.arange(first, min(first + size, n), dtype=np.int32)[:, None]
        path = [start.repeat(walks, 1)]
        for walkers in alive:
            path.append(step(path[-1][:, :walkers]))
        visited = np.concatenate(path[1:], 1)
        found.append(most_visited(np.where((visited < n) & (visited != start), visited, -1), k))
    return Visits(*(torch.cat(parts).to(graph.device) for parts in zip(*found, strict=True)))
