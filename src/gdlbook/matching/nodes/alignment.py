"""Align two networks that have no features, by training on noisy copies of one of them."""

import numpy as np
import torch
from scipy.sparse.csgraph import breadth_first_order
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import subgraph

from gdlbook._checks import check_counts
from gdlbook.graph import Graph, GraphLike, as_graph
from gdlbook.links import NonEdges
from gdlbook.matching.nodes.consensus import Matcher, SinkhornMatcher
from gdlbook.matching.nodes.pairs import Pair, batch_pairs, check_dense, check_partners
from gdlbook.matching.nodes.training import fit_matcher, one_to_one
from gdlbook.training import Fit, seeded

DEGREE_FEATURES = 12


def noisy_copy(network: GraphLike, *, add: float = 0.0, remove: float = 0.0, seed: int = 0) -> Pair:
    """Pair an undirected network with a shuffled copy that has lost and gained random edges.

    New edges join nodes that were not linked, as far as there are any. Weights, self-loops and
    features are dropped from both graphs.

    Parameters
    ----------
    network
        Up to 5,000 nodes, as a :class:`~gdlbook.graph.Graph`, a PyG ``Data`` or an ``edge_index``
        of shape ``(2, arcs)``.
    add
        How many edges the copy gains, as a share of the network's edges. It may exceed 1.
    remove
        The share of the network's edges that the copy loses, from 0 to 1.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.matching import noisy_copy
    >>> path = Data(edge_index=torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]), num_nodes=3)
    >>> noisy_copy(path, add=0.5).target.num_edges
    6
    """
    if not (0 <= add < np.inf and 0 <= remove <= 1):
        raise ValueError(f"need add >= 0 and remove in [0, 1], got {add} and {remove}")
    graph, rng = _simple(network), np.random.default_rng(seed)
    (edges, _), non_edges, n = graph.edges(), NonEdges(graph), graph.num_nodes
    m = edges.shape[1]
    new = rng.choice(non_edges.count, min(round(add * m), non_edges.count), replace=False)
    kept = edges[:, edges.new_tensor(rng.permutation(m)[round(remove * m) :])]
    truth = edges.new_tensor(rng.permutation(n))
    moved = truth[torch.cat([kept, non_edges[edges.new_tensor(new)]], dim=1)]
    # A Graph sorts its arcs, so their order does not give the truth away.
    source, target = (
        Data(edge_index=g.edge_index, num_nodes=n)
        for g in (graph, Graph.from_edges(moved, num_nodes=n))
    )
    return Pair(source, target, truth)


def with_degree_features(pair: Pair) -> Pair:
    r"""Describe two undirected networks by their structure alone, ready for :func:`batch_pairs`.

    ``x`` holds 12 overlapping bumps along :math:`\log(1 + d_i)`. The arc from ``j`` to ``i`` has
    two edge types, weighted :math:`1/\sqrt{d_i}` and :math:`1/\sqrt{d_i d_j}`; the first keeps the
    variance of random signals at 1. Weights and self-loops are ignored.

    Parameters
    ----------
    pair
        The two networks, of which only the nodes and edges are read. Its ``truth`` is kept.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.matching import Pair, with_degree_features
    >>> path = Data(edge_index=torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]), num_nodes=3)
    >>> with_degree_features(Pair(path, path)).source.edge_attr[:2]  # into an end, into the middle
    tensor([[1.0000, 0.7071],
            [0.7071, 0.7071]])
    """

    def describe(network: GraphLike) -> Data:
        graph = _simple(network)
        arcs, degree = graph.edge_index, graph.degree.to(torch.get_default_dtype())
        centres = 0.5 * torch.arange(DEGREE_FEATURES, device=arcs.device)
        x = (-4 * (degree.log1p()[:, None] - centres) ** 2).exp()
        sender, receiver = degree[arcs].rsqrt()
        return Data(x=x, edge_index=arcs, edge_attr=torch.stack([receiver, sender * receiver], 1))

    return Pair(describe(pair.source), describe(pair.target), pair.truth)


def fit_aligner(
    network: GraphLike,
    model: Matcher | None = None,
    *,
    noise: float = 0.25,
    steps: int = 150,
    piece: int = 100,
    lr: float = 0.01,
    weight_decay: float = 0.0,
    seed: int = 0,
) -> Fit:
    r"""Train a matcher on noisy copies of pieces of one network. No true match is needed.

    The prediction is the final :math:`\log M` between the network and itself, which shows the
    nodes that the model cannot tell apart. The history's scores are Hits@1 on further noisy pieces.

    Parameters
    ----------
    network
        An undirected graph of up to 5,000 nodes: a :class:`~gdlbook.graph.Graph`, a PyG ``Data`` or
        an ``edge_index`` of shape ``(2, arcs)``.
    model
        A matcher for 12 features and 2 edge types, which is moved to the network's device and
        trained in place. ``None`` makes a :class:`SinkhornMatcher` with ``accumulate=True`` and 32
        signals.
    noise
        The largest share of a piece's edges, from 0 to 1, that its copy gains or loses at random. A
        copy does one or the other, so one side of a training pair has fewer edges.
    steps
        The number of Adam updates, each on a new piece.
    piece
        The number of nodes in a piece, at least 2. They are those nearest to a random node.
    lr
        The first learning rate, which falls to 0 along a cosine.
    seed
        Draws the pieces and the noise. The first weights and the random signals come from torch's
        random state instead.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.matching import Pair, batch_pairs, fit_aligner, with_degree_features
    >>> path = Data(edge_index=torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]), num_nodes=3)
    >>> fit = fit_aligner(path, steps=8)
    >>> itself = batch_pairs([with_degree_features(Pair(path, path))])
    >>> fit.model(itself, history=False).exp().detach().round(decimals=1).squeeze()
    tensor([[0.5000, 0.0000, 0.5000],
            [0.0000, 1.0000, 0.0000],
            [0.5000, 0.0000, 0.5000]])
    """
    if not 0 <= noise <= 1 or piece < 2:
        raise ValueError(f"need noise in [0, 1] and piece >= 2, got {noise} and {piece}")
    graph, rng = _simple(network), np.random.default_rng(seed)
    arcs, n, links = graph.edge_index, graph.num_nodes, graph.adjacency.to_scipy()

    def example() -> Pair:
        nodes: dict[int, None] = {}
        for start in rng.permutation(n):  # a small component is topped up from others
            nodes |= dict.fromkeys(breadth_first_order(links, start, return_predecessors=False))
            if len(nodes) >= min(piece, n):
                break
        chosen = arcs.new_tensor(list(nodes)[:piece])
        inside, _ = subgraph(chosen, arcs, relabel_nodes=True, num_nodes=n)
        part = Graph(inside, num_nodes=len(chosen))
        change = {str(rng.choice(["add", "remove"])): rng.uniform(0, noise)}
        source, target, truth = noisy_copy(part, **change, seed=int(rng.integers(2**32)))
        if truth is not None and rng.random() < 0.5:
            return with_degree_features(Pair(target, source, truth.argsort()))
        return with_degree_features(Pair(source, target, truth))

    train = [batch_pairs([example()]) for _ in range(steps)]
    val = batch_pairs([example() for _ in range(4)])
    if model is None:
        model = SinkhornMatcher(DEGREE_FEATURES, 2, accumulate=True, signals=32)
    model.to(arcs.device)
    history = fit_matcher(model, train, val, steps=steps, lr=lr, weight_decay=weight_decay).history
    whole = Data(edge_index=arcs, num_nodes=n)
    with torch.no_grad():
        itself = batch_pairs([with_degree_features(Pair(whole, whole))])
        return Fit(model(itself, history=False), history, model)


def align_networks(
    source: GraphLike,
    target: GraphLike,
    *,
    model: Matcher | None = None,
    rounds: int = 30,
    restarts: int = 3,
    seed: int = 0,
) -> Tensor:
    """Return a distinct target node for each source node, or -1 if the targets run out.

    The networks are undirected, with at most 5,000 nodes, and only their edges are read. The
    model's last match is rounded by :func:`one_to_one`, and the result has shape
    ``(source nodes,)``. This is a heuristic, and unrelated networks get an answer too, so check it
    with :func:`edges_preserved`. A round takes :math:`O(n^2)` time and memory, and the rounding up
    to :math:`O(n^3)` time.

    Parameters
    ----------
    source
        The network whose nodes look for partners: a :class:`~gdlbook.graph.Graph`, a PyG ``Data``
        or an ``edge_index`` of shape ``(2, arcs)``.
    target
        The network in which they look, in any of the same forms.
    model
        A trained matcher, such as ``fit_aligner(source).model``. ``None`` trains one on the spot,
        by :func:`fit_aligner` on the source.
    rounds
        The number of rounds of consensus in each try. A model built with ``rounds=0`` runs none.
    restarts
        The most tries after the first. Consensus cannot break a symmetry, so each of them jitters
        the target's features, and the answer that preserves most edges is kept.

    Examples
    --------
    >>> import networkx as nx
    >>> from torch_geometric.utils import from_networkx
    >>> from gdlbook.matching import align_networks, edges_preserved, fit_aligner, noisy_copy
    >>> source, target, _ = noisy_copy(from_networkx(nx.florentine_families_graph()))
    >>> partners = align_networks(source, target, model=fit_aligner(source, steps=20).model)
    >>> edges_preserved(source, target, partners)
    100.0
    """
    batch = batch_pairs([with_degree_features(Pair(source, target))])
    check_counts(0, rounds=rounds, restarts=restarts)
    if not isinstance(model, Matcher | None):
        raise TypeError(f"model must be a Matcher, such as fit.model; got {type(model).__name__}")
    with seeded(seed):
        model = fit_aligner(source, seed=seed).model if model is None else model
    tries: dict[float, Tensor] = {}
    with seeded(seed), torch.no_grad():
        for _ in range(restarts + 1):
            (log_match,) = model(batch, rounds=rounds if model.rounds else 0, history=False)
            partners = one_to_one(log_match[0])
            tries.setdefault(edges_preserved(source, target, partners), partners)
            if max(tries) == 100:
                break
            features = batch.split(batch.x)[1]
            features += 0.03 * torch.randn_like(features)
    return tries[max(tries)]


def edges_preserved(source: GraphLike, target: GraphLike, partners: Tensor) -> float:
    """Return the percentage of source edges that ``partners`` carries onto target edges.

    This needs no true match. A source without edges scores 100.

    Parameters
    ----------
    source
        The undirected network whose edges are counted: a :class:`~gdlbook.graph.Graph`, a PyG
        ``Data`` or an ``edge_index`` of shape ``(2, arcs)``.
    target
        The undirected network in which they are sought, in any of the same forms.
    partners
        The target node of each source node, or -1 for none, of shape ``(source nodes,)``.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.matching import edges_preserved
    >>> path = Data(edge_index=torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]), num_nodes=3)
    >>> edges_preserved(path, path, torch.tensor([1, 0, 2]))
    50.0
    """
    source, target = _simple(source), _simple(target)
    check_partners(partners, source.num_nodes, n := target.num_nodes, "partners")
    moved, theirs = partners.long()[source.edge_index], target.edge_index
    kept = torch.isin(moved[0] * n + moved[1], theirs[0] * n + theirs[1]) & (moved >= 0).all(0)
    return 100 * int(kept.sum()) / len(kept) if len(kept) else 100.0


def _simple(network: GraphLike) -> Graph:
    """The checked graph, without weights, repeated arcs or self-loops."""
    if isinstance(network, Data):  # its weights play no part, so they may even be negative
        network = Graph(network.edge_index, num_nodes=network.num_nodes)
    graph = as_graph(network).without_self_loops()
    if not graph.num_nodes:
        raise ValueError("a network needs at least one node")
    check_dense(graph.num_nodes)
    if (graph.edge_weight != 1).any():
        graph = Graph(graph.edge_index, num_nodes=graph.num_nodes)
    graph.require_undirected("alignment")
    return graph
