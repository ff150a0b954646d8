"""GraphRNN's simple variant: a graph as a sequence of rows, and a GRU that writes them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import networkx as nx
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gdlbook._checks import check_size
from gdlbook.device import default_device
from gdlbook.training import History, descend, fit

MAX_NODES = 1000


def _check_bits(bits: int, instead: str) -> None:
    check_size("GraphRNN's table of rows", bits, 200_000_000, unit="bits", instead=instead)


def bfs_rows(graph: nx.Graph) -> Tensor:
    """Write a connected graph as ``(n - 1, M)`` Boolean rows, in a random breadth-first order.

    Entry ``[i - 1, k - 1]`` says whether node ``i`` is joined to node ``i - k``, and ``M`` is the
    longest such look back. The order is drawn from torch's random state. Weights and loops are
    ignored. The limit is 1,000 nodes.

    >>> bfs_rows(nx.complete_graph(3)).int().tolist()
    [[1, 0], [1, 1]]
    """
    check_size("GraphRNN", len(graph), MAX_NODES, instead="model small subgraphs")
    if graph.is_directed():
        raise ValueError("GraphRNN needs undirected graphs; use graph.to_undirected()")
    if len(graph) < 2:
        raise ValueError(f"GraphRNN needs at least two nodes in a graph, got {len(graph)}")
    priority = dict(zip(graph, torch.randperm(len(graph), device="cpu").tolist(), strict=True))
    rank = priority.__getitem__
    start = min(graph, key=rank)
    tree = nx.bfs_edges(graph, start, sort_neighbors=lambda ns: sorted(ns, key=rank))
    place = {start: 0} | {node: i for i, (_, node) in enumerate(tree, 1)}
    if len(place) < len(graph):
        raise ValueError("GraphRNN needs connected graphs; pass each component as a graph")
    ends = [(place[u], place[v]) for u, v in graph.edges() if u != v]
    low, high = torch.tensor(ends, device="cpu").aminmax(dim=1)
    rows = torch.zeros(len(graph) - 1, int((high - low).max()), dtype=torch.bool, device="cpu")
    rows[high - 1, high - low - 1] = True
    return rows


def rows_to_graph(rows: Tensor) -> nx.Graph:
    """Undo :func:`bfs_rows`, up to the names of the nodes. The first empty row ends the graph.

    >>> list(rows_to_graph(torch.tensor([[1, 0], [0, 1], [0, 0], [1, 1]])).edges)
    [(0, 1), (0, 2)]
    """
    bits = rows.numpy(force=True) != 0
    rows_used = int(bits.any(1).cumprod().sum())
    row, column = bits[:rows_used].nonzero()
    if (column > row).any():
        raise ValueError("a row looks back past the first node; row i may use i + 1 columns")
    graph = nx.empty_graph(rows_used + 1)
    graph.add_edges_from(zip((row - column).tolist(), (row + 1).tolist(), strict=True))
    return graph


class GraphRNN(nn.Module):
    """A GRU that reads the rows so far, and an MLP that gives independent bits for the next.

    This is the simple variant of You et al. (2018). ``width`` is the longest look back, and
    samples are cut off at ``max_nodes``. A graph costs time in proportion to their product.

    >>> len(GraphRNN(width=3, max_nodes=6).sample(2))
    2
    """

    gru: Any  # torch's type hints omit the weights of a GRU

    def __init__(self, width: int, max_nodes: int, *, hidden: int = 64):
        super().__init__()
        self.width, self.max_nodes = width, max_nodes
        self.gru = nn.GRU(width, hidden, batch_first=True)
        self.head = nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, width))

    def forward(self, rows: Tensor) -> Tensor:
        """Return logits for each of the ``(graphs, steps, width)`` rows, given the earlier ones."""
        previous = F.pad(rows[:, :-1], (0, 0, 1, 0), value=1.0)  # a row of ones starts a graph
        return self.head(self.gru(previous)[0])

    def loss(self, rows: Tensor) -> Tensor:
        """Minus the log-probability per graph. Each ends with one or more empty rows."""
        bits = F.binary_cross_entropy_with_logits(self(rows), rows, reduction="none")
        reached = F.pad(rows[:, :-1].any(2), (1, 0), value=True)
        return (bits.tril() * reached[..., None]).sum() / len(rows)  # row i has i + 1 bits

    @torch.no_grad()
    def sample_rows(self, count: int) -> Tensor:
        """Draw ``(count, max_nodes - 1, width)`` rows, feeding each back as the next input."""
        row, state, rows = self.gru.weight_ih_l0.new_ones(count, 1, self.width), None, []
        for i in range(self.max_nodes - 1):
            out, state = self.gru(row, state)
            row = self.head(out).sigmoid().bernoulli()
            row[..., i + 1 :] = 0
            rows.append(row)
        return torch.cat(rows, 1)

    def sample(self, count: int) -> list[nx.Graph]:
        """Draw ``count`` connected graphs."""
        _check_bits(count * self.max_nodes * self.width, "draw fewer graphs at a time")
        return [rows_to_graph(rows) for rows in self.sample_rows(count).cpu()]


def fit_graph_rnn(
    train: Sequence[nx.Graph],
    val: Sequence[nx.Graph],
    *,
    hidden: int = 64,
    steps: int = 1000,
    orders: int = 20,
    device: torch.device | str | None = None,
) -> tuple[GraphRNN, History]:
    """Train on ``orders`` breadth-first orders of each graph; keep the best validation loss.

    Each step is one of Adam on 32 sequences, at a rate that falls from 0.01 to zero. The sequences
    are padded to one size, and limited to 200 million bits in all. ``device`` defaults to
    :func:`~gdlbook.default_device`.

    >>> model, history = fit_graph_rnn([nx.cycle_graph(5)], [nx.cycle_graph(4)], steps=2)
    >>> model.width, model.max_nodes
    (2, 5)
    """
    if min(len(train), len(val), orders) < 1:
        raise ValueError("train and val each need a graph, and orders must be at least 1")
    device = default_device() if device is None else device
    graphs, sequences, length, width = [*train] * orders + [*val] * min(orders, 5), [], 0, 0
    for graph in graphs:
        sequences.append(bfs_rows(graph))
        length, width = max(length, len(sequences[-1])), max(width, sequences[-1].shape[1])
        _check_bits(len(graphs) * length * width, "use fewer orders, or fewer or smaller graphs")
    padded = [F.pad(s, (0, width - s.shape[1], 0, length + 1 - len(s))) for s in sequences]
    rows, cut = torch.stack(padded).to(device), len(train) * orders
    with torch.device(device):
        model = GraphRNN(width, length + 1, hidden=hidden)
    optimizer = torch.optim.Adam(model.parameters(), 0.01, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    dtype = model.gru.weight_ih_l0.dtype

    def step() -> Tensor:
        batch = rows[torch.randint(cut, (32,), device=device)].to(dtype)
        loss = descend(optimizer, model.loss(batch))
        schedule.step()
        return loss

    history = fit(
        step,
        lambda: model.loss(rows[cut:].to(dtype)),
        model=model,
        epochs=steps,
        maximize=False,
        evaluate_every=50,
    )
    return model, history
