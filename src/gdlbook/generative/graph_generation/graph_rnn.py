"""GraphRNN's simple variant: a graph as a sequence of rows, and a GRU that writes them."""

from collections.abc import Sequence

import networkx as nx
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gdlbook._checks import check_counts, check_disjoint, check_size
from gdlbook.device import default_device
from gdlbook.training import Fit, cosine, descend, fit, make_optimizer, seeded

MAX_NODES = 1000


def _check_bits(bits: int, instead: str) -> None:
    check_size("GraphRNN's table of rows", bits, 200_000_000, unit="bits", instead=instead)


def bfs_rows(graph: nx.Graph) -> Tensor:
    """Write a connected graph as ``(n - 1, M)`` Boolean rows, in a random breadth-first order.

    Entry ``[i - 1, k - 1]`` says whether node ``i`` is joined to node ``i - k``, and ``M`` is the
    longest such look back. The order is drawn from torch's random state. Weights and loops are
    ignored.

    Parameters
    ----------
    graph
        A connected, undirected NetworkX graph of 2 to 1,000 nodes.

    Examples
    --------
    >>> import networkx as nx
    >>> from gdlbook.generative import bfs_rows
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

    Parameters
    ----------
    rows
        Of shape ``(rows, width)``. Entry ``[i - 1, k - 1]`` is non-zero if node ``i`` is joined to
        node ``i - k``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.generative import rows_to_graph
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


def _stacked(sequences: list[Tensor], length: int, width: int) -> Tensor:
    """Pad the rows of several graphs to one shape, with at least one empty row after each."""
    for rows in sequences:
        if len(rows) >= length or rows.shape[1] > width:
            raise ValueError(
                f"a graph has {len(rows) + 1} nodes and looks back {rows.shape[1]} in this order, "
                f"but the model's limits are {length} and {width}"
            )
    return torch.stack([F.pad(s, (0, width - s.shape[1], 0, length - len(s))) for s in sequences])


class GraphRNN(nn.Module):
    """A GRU that reads the rows so far, and an MLP that gives independent bits for the next.

    This is the simple variant of You et al. (2018). A graph costs time in proportion to
    ``width * max_nodes``.

    Parameters
    ----------
    width
        The longest look back: a new node can be joined to this many nodes just before it.
    max_nodes
        The most nodes that a graph may have. Samples are cut off there.
    hidden
        The width of the GRU's state and of the MLP's hidden layer.

    Examples
    --------
    >>> import networkx as nx
    >>> import torch
    >>> from gdlbook.generative import GraphRNN
    >>> model = GraphRNN(width=2, max_nodes=4)
    >>> path, triangle = model(model.rows_of([nx.path_graph(3), nx.cycle_graph(3)]))
    >>> torch.allclose(path[1], triangle[1])  # both graphs begin with one edge
    True
    >>> all(nx.is_connected(graph) for graph in model.sample(10))
    True
    """

    def __init__(self, width: int, max_nodes: int, *, hidden: int = 64):
        super().__init__()
        self.width, self.max_nodes = width, max_nodes
        self.gru = nn.GRU(width, hidden, batch_first=True)
        self.head = nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, width))

    def forward(self, rows: Tensor) -> Tensor:
        """Return logits for each row given the earlier ones, of shape ``(graphs, steps, width)``.

        Parameters
        ----------
        rows
            Floating-point 0s and 1s, of shape ``(graphs, steps, width)``, as from :meth:`rows_of`.
        """
        previous = F.pad(rows[:, :-1], (0, 0, 1, 0), value=1.0)  # a row of ones starts a graph
        return self.head(self.gru(previous)[0])

    def rows_of(self, graphs: Sequence[nx.Graph], *, seed: int = 0) -> Tensor:
        """Write graphs as ``(graphs, max_nodes, width)`` input for ``forward`` and :meth:`loss`.

        Parameters
        ----------
        graphs
            Connected, undirected NetworkX graphs. One that has more than ``max_nodes`` nodes, or
            looks back further than ``width`` in the order drawn, is refused.
        seed
            Draws each graph's breadth-first order.
        """
        with seeded(seed):
            sequences = [bfs_rows(graph) for graph in graphs]
        return _stacked(sequences, self.max_nodes, self.width).to(next(self.parameters()))

    def loss(self, rows: Tensor) -> Tensor:
        """Return minus the log-probability of a graph's rows, averaged over the graphs.

        Parameters
        ----------
        rows
            Of shape ``(graphs, steps, width)``, as from :meth:`rows_of`. Each graph ends with one
            or more empty rows.
        """
        bits = F.binary_cross_entropy_with_logits(self(rows), rows, reduction="none")
        reached = F.pad(rows[:, :-1].any(2), (1, 0), value=True)
        return (bits.tril() * reached[..., None]).sum() / len(rows)  # row i has i + 1 bits

    @torch.no_grad()
    def sample_rows(self, count: int) -> Tensor:
        """Draw ``(count, max_nodes - 1, width)`` rows, feeding each back as the next input.

        Parameters
        ----------
        count
            The number of graphs whose rows are drawn.
        """
        row, state, rows = next(self.parameters()).new_ones(count, 1, self.width), None, []
        for i in range(self.max_nodes - 1):
            out, state = self.gru(row, state)
            row = self.head(out).sigmoid().bernoulli()
            row[..., i + 1 :] = 0
            rows.append(row)
        return torch.cat(rows, 1)

    def sample(self, count: int) -> list[nx.Graph]:
        """Draw connected NetworkX graphs, from torch's random state.

        Parameters
        ----------
        count
            The number of graphs. ``count * max_nodes * width`` is limited to 200 million.
        """
        _check_bits(count * self.max_nodes * self.width, "draw fewer graphs at a time")
        return [rows_to_graph(rows) for rows in self.sample_rows(count).cpu()]


def fit_graph_rnn(
    train: Sequence[nx.Graph],
    val: Sequence[nx.Graph],
    *,
    hidden: int = 64,
    steps: int = 1000,
    orders: int = 20,
    batch_size: int = 32,
    lr: float = 0.01,
    weight_decay: float = 0.0,
    device: torch.device | str | None = None,
) -> Fit:
    """Train on ``orders`` breadth-first orders of each graph; keep the best validation loss.

    Draw graphs with ``fit.model.sample``. The prediction is the logits of the rows of ``val``. The
    sequences are padded to one size, and limited to 200 million bits in all.

    Parameters
    ----------
    train
        The graphs to imitate: connected, undirected NetworkX graphs of 2 to 1,000 nodes.
    val
        Other such graphs, whose loss is measured every 50 steps and after the last.
    hidden
        The width of the GRU's state and of the MLP's hidden layer.
    steps
        The number of Adam updates, each on one batch.
    orders
        The number of random orders drawn for each training graph. A validation graph gets as many,
        up to 5.
    batch_size
        The number of sequences in a step, drawn with replacement.
    lr
        The first learning rate, which falls to 0 along a cosine.
    device
        Where to train. ``None`` means :func:`~gdlbook.default_device`.

    Examples
    --------
    >>> import networkx as nx
    >>> from gdlbook.generative import fit_graph_rnn
    >>> val = [nx.cycle_graph(4)]
    >>> fit = fit_graph_rnn([nx.cycle_graph(4)], val, hidden=16, steps=100, orders=1)
    >>> (fit.model(fit.model.rows_of(val))[0] > 0).tril().int().tolist()  # a square, then a stop
    [[1, 0], [0, 1], [1, 1], [0, 0]]
    """
    if min(len(train), len(val)) < 1:
        raise ValueError("train and val each need a graph")
    check_counts(1, steps=steps, orders=orders, batch_size=batch_size)
    check_disjoint(train, val, "graph")
    device = default_device() if device is None else device
    held_out, graphs = [*val] * min(orders, 5), [*train] * orders
    count, cut = len(held_out) + len(graphs), len(held_out)
    with seeded(0):  # the first orders are those of rows_of, so the model is wide enough for them
        sequences = _add_rows([], held_out, count)
    sequences = _add_rows(sequences, graphs, count)
    length, width = max(map(len, sequences)) + 1, max(s.shape[1] for s in sequences)
    rows = _stacked(sequences, length, width).to(device)
    with torch.device(device):
        model = GraphRNN(width, length, hidden=hidden)
    optimizer = make_optimizer(
        model.parameters(), lr=lr, weight_decay=weight_decay, schedule=cosine(steps)
    )
    dtype = torch.get_default_dtype()

    def step() -> Tensor:
        batch = rows[torch.randint(cut, len(rows), (batch_size,), device=device)]
        return descend(optimizer, model.loss(batch.to(dtype)))

    history = fit(
        step,
        lambda: model.loss(rows[:cut].to(dtype)),
        model=model,
        epochs=steps,
        maximize=False,
        evaluate_every=50,
    )
    with torch.no_grad():
        return Fit(model(model.rows_of(val)), history, model)


def _add_rows(sequences: list[Tensor], graphs: list[nx.Graph], count: int) -> list[Tensor]:
    """Append each graph's rows, but stop as soon as ``count`` padded ones would be too large."""
    length = max(map(len, sequences), default=0)
    width = max((rows.shape[1] for rows in sequences), default=0)
    for graph in graphs:
        sequences.append(rows := bfs_rows(graph))
        length, width = max(length, len(rows)), max(width, rows.shape[1])
        _check_bits(count * length * width, "use fewer orders, or fewer or smaller graphs")
    return sequences
