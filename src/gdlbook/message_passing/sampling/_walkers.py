"""Move many random walkers at once and count their visits, on the host."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from gdlbook.graph import Graph


class Stepper:
    """Moves walkers one step. At a dead end they go to an extra node, ``n``, and stay there."""

    def __init__(self, graph: Graph) -> None:
        a = graph.adjacency.to_scipy().astype(np.float64)
        a.eliminate_zeros()
        degree = np.append(np.diff(a.indptr), 0).astype(np.int32)
        self.first, self.degree = np.where(degree > 0, a.indptr, a.nnz), degree.clip(min=1)
        self.columns = np.append(a.indices, graph.num_nodes).astype(np.int32)
        self.cumulative = None  # with equal weights, a step needs no search
        if (a.data != a.data[:1]).any():
            shares = a.data / a.sum(1).repeat(degree[:-1])
            self.cumulative = np.append(0, shares.cumsum())  # each row's entries span one unit

    def __call__(self, here: np.ndarray) -> np.ndarray:
        first, degree = self.first.take(here), self.degree.take(here)
        if self.cumulative is None:
            draws = torch.randint(2**31 - 1, here.shape, dtype=torch.int32, device="cpu").numpy()
            return self.columns.take(first + draws % degree)
        draws = torch.rand(here.shape, dtype=torch.float64, device="cpu").numpy()
        entry = self.cumulative.searchsorted(self.cumulative.take(first) + draws, "right") - 1
        return self.columns.take(entry.clip(first, first + degree - 1))  # in case of rounding


def most_visited(visited: np.ndarray, k: int) -> tuple[Tensor, Tensor]:
    """The ``k`` commonest entries of each row other than -1, and their counts."""
    ordered = torch.from_numpy(np.sort(visited))  # NumPy sorts short rows faster than torch
    run = F.pad(ordered.diff() != 0, (1, 0)).cumsum(1)  # numbers each row's distinct entries
    shape = len(run), max(k, int(run[:, -1].max()) + 1)
    items = ordered.new_full(shape, -1).scatter_(1, run, ordered)
    counts = ordered.new_zeros(shape).scatter_add_(1, run, (ordered >= 0).int())
    # Break ties at random, or items with low numbers would be everyone's neighbours.
    best = (counts + torch.rand_like(counts, dtype=torch.float32) / 2).topk(k).indices
    return items.gather(1, best), counts.gather(1, best)
