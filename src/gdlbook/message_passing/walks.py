"""Neighbourhoods chosen by random walks: the items that short walks visit most."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from gdlbook._checks import check_counts
from gdlbook.graph import Graph, as_graph
from gdlbook.message_passing.minibatch import HOST, send
from gdlbook.sparse import SparseMatrix

_VISITS_AT_ONCE = 2**18


@dataclass(frozen=True)
class Visits:
    """Row ``u`` lists the ``items`` that walks from ``u`` visited most, and their ``counts``.

    Both have shape ``(n, k)``, most visited first. Unused places have item -1 and count 0.
    """

    items: Tensor
    counts: Tensor

    def weights(self, neighbours: int, *, importance: bool = True) -> SparseMatrix:
        """The pooling matrix: each row's first ``neighbours`` counts, scaled to sum to 1.

        Without ``importance`` they weigh alike. An item that reached no other has a zero row.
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
        """
        n, k = self.items.shape
        if not 0 <= skip < k:
            raise ValueError(f"hard negatives need skip between 0 and k - 1 = {k - 1}, got {skip}")
        shape, device = (len(queries), count), self.items.device
        places = torch.randint(skip, k, shape, generator=generator, device=device)
        found = self.items[queries[:, None], places].long()
        return found.where(found >= 0, torch.randint(n, shape, generator=generator, device=device))


class _Stepper:
    """Moves walkers one step. At a dead end they go to an extra node, ``n``, and stay there."""

    def __init__(self, graph: Graph) -> None:
        a = graph.adjacency.to_scipy().astype(np.float64)
        a.eliminate_zeros()
        degree = np.append(np.diff(a.indptr), 0).astype(np.int32)
        self.first, self.degree = np.where(degree > 0, a.indptr, a.nnz), degree.clip(min=1)
        self.columns = np.append(a.indices, graph.num_nodes).astype(np.int32)
        self.ladder = None
        if (a.data != a.data[:1]).any():
            shares = a.data / a.sum(1).repeat(degree[:-1])
            self.ladder = np.append(0, shares.cumsum())  # each row's entries span one unit

    def __call__(self, here: np.ndarray) -> np.ndarray:
        first, degree = self.first.take(here), self.degree.take(here)
        if self.ladder is None:
            draws = torch.randint(2**31 - 1, here.shape, dtype=torch.int32, device=HOST).numpy()
            return self.columns.take(first + draws % degree)
        draws = torch.rand(here.shape, dtype=torch.float64, device=HOST).numpy()
        entry = self.ladder.searchsorted(self.ladder.take(first) + draws, "right") - 1
        return self.columns.take(entry.clip(first, first + degree - 1))  # in case of rounding


def _most_visited(visited: np.ndarray, k: int) -> tuple[Tensor, Tensor]:
    """The ``k`` commonest entries of each row other than -1, and their counts."""
    visited.sort()  # NumPy sorts short rows of integers many times faster than torch
    new = np.ones(visited.shape, dtype=bool)
    new[:, 1:] = visited[:, 1:] != visited[:, :-1]
    starts, runs = np.flatnonzero(new), new.sum(1)
    used = np.arange(max(k, runs.max())) < runs[:, None]
    items, counts = np.full(used.shape, -1, np.int32), np.zeros(used.shape, np.int32)
    items[used], counts[used] = visited.take(starts), np.diff(starts, append=visited.size)
    counts[:, 0] *= items[:, 0] >= 0
    # Break ties at random, or items with low numbers would be everyone's neighbours.
    noise = torch.rand(used.shape, dtype=torch.float32, device=HOST).numpy() / 2
    keys = (noise + counts.astype(np.float32)).view(np.int32).astype(np.int64)
    # Positive floats sort as their bits do, so one sort of integers carries each place along.
    keys = np.sort(keys << 32 | np.arange(used.shape[1]))
    best = torch.from_numpy(keys[:, : -k - 1 : -1] & (2**32 - 1))
    return torch.from_numpy(items).gather(1, best), torch.from_numpy(counts).gather(1, best)


def random_walk_visits(
    graph: Graph | Tensor,
    *,
    k: int = 50,
    walks: int = 100,
    stop: float = 0.3,
    num_items: int | None = None,
) -> Visits:
    r"""Send ``walks`` walkers from every item, and keep the ``k`` other items that they visit most.

    A walker moves to a node that its own node receives from, in proportion to the weights. After
    each step the share ``stop`` of the walkers retires. Up to rounding of their number, the
    expected counts are ``walks`` times :math:`\sum_{j \ge 1} (1 - \text{stop})^{j-1} P^j`, with
    :math:`P = D^{-1} A`. Off the diagonal, that is proportional to personalised PageRank.

    If the graph also has collections (users, boards, baskets), number the ``num_items`` items
    first: walkers pass through the other nodes without counting them. The work is about
    ``walks / stop`` steps per item. It is done on the host, and drawn from torch's random state.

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
    step, found = _Stepper(graph), []
    size = max(1, _VISITS_AT_ONCE // sum(alive))
    for first in range(0, n, size):
        start = np.arange(first, min(first + size, n), dtype=np.int32)[:, None]
        path = [start.repeat(walks, 1)]
        for walkers in alive:
            path.append(step(path[-1][:, :walkers]))
        visited = np.concatenate(path[1:], 1)
        found.append(_most_visited(np.where((visited < n) & (visited != start), visited, -1), k))
    return send(Visits(*map(torch.cat, zip(*found, strict=True))), graph.device)
