"""Edit distance relaxed to a linear assignment of nodes, and a comparison by counting."""

from collections.abc import Sequence
from typing import Literal

import networkx as nx
import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from torch import Tensor
from torch.nn import functional as F

from gdlbook._checks import check_size
from gdlbook.matching.edit.exact import assignment_cost, check_costs
from gdlbook.matching.edit.labelled import Vocabulary, check_count, check_graph

MatrixKind = Literal["bp", "no-bp"]


def cost_matrix(
    substitute: Tensor,
    delete: Tensor,
    insert: Tensor,
    *,
    kind: MatrixKind = "bp",
    sizes: tuple[Tensor, Tensor] | None = None,
) -> Tensor:
    """Arrange the costs of editing nodes as a square assignment problem.

    The ``"bp"`` matrix has size ``n1 + n2`` and the blocks ``[[substitute, delete], [insert, 0]]``,
    with each deletion cost repeated along its row and each insertion cost down its column. The
    ``"no-bp"`` matrix is its top-left square of size ``max(n1, n2)``.

    Parameters
    ----------
    substitute
        The cost of turning each node of the first graph into each node of the second, of shape
        ``(..., n1, n2)``.
    delete
        The cost of deleting each node of the first graph, of shape ``(..., n1)``.
    insert
        The cost of inserting each node of the second graph, of shape ``(..., n2)``.
    kind
        ``"bp"``, in which any node may stay unmatched, or ``"no-bp"``, in which only the larger
        graph's surplus nodes do.
    sizes
        For a padded batch, the true ``n1`` and ``n2`` of each pair, as two tensors of shape
        ``(...)``. Each pair's matrix is then the top-left block of the result, as :func:`sinkhorn`
        expects. ``None`` means that there is no padding.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.matching import cost_matrix
    >>> cost_matrix(torch.tensor([[0, 1]]), torch.tensor([2]), torch.tensor([3, 4]))
    tensor([[0, 1, 2],
            [3, 4, 0],
            [3, 4, 0]])
    """
    if kind not in ("bp", "no-bp"):
        raise ValueError(f"kind must be 'bp' or 'no-bp', got {kind!r}")
    if substitute.shape != (*delete.shape, insert.shape[-1]):
        raise ValueError(
            f"substitute must have a row per deletion and a column per insertion, got shapes "
            f"{tuple(substitute.shape)}, {tuple(delete.shape)} and {tuple(insert.shape)}"
        )
    n1, n2 = substitute.shape[-2:]
    n = n1 + n2 if kind == "bp" else max(n1, n2)
    index = torch.arange(n, device=substitute.device)
    row = (index < (n1 if sizes is None else sizes[0][..., None]))[..., :, None]
    column = (index < (n2 if sizes is None else sizes[1][..., None]))[..., None, :]
    delete, insert = F.pad(delete, (0, n - n1))[..., None], F.pad(insert, (0, n - n2))[..., None, :]
    real_rows = F.pad(substitute, (0, n - n2, 0, n - n1)).where(column, delete)
    return real_rows.where(row, insert.where(column, 0))


def local_costs(
    g1: nx.Graph, g2: nx.Graph, *, relabel: float = 1, indel: float = 2
) -> tuple[Tensor, Tensor, Tensor]:
    """Return costs for :func:`cost_matrix` that look at each node and the labels of its edges.

    A node pays for its own edit, and for half of the cheapest edits of its edges, since every edge
    has two ends. Their best assignment therefore costs no more than the edit distance. The costs of
    substitution, deletion and insertion have shapes ``(n1, n2)``, ``(n1,)`` and ``(n2,)``, and are
    on the CPU.

    Parameters
    ----------
    g1
        The NetworkX graph to edit. Its nodes and edges may have a ``"label"``.
    g2
        The NetworkX graph that the edits must produce. It is directed only if ``g1`` is.
    relabel
        The cost of changing the label of a node or an edge.
    indel
        The cost of inserting or deleting a node or an edge. A deleted node's edges cost extra.

    Examples
    --------
    >>> import networkx as nx
    >>> from gdlbook.matching import local_costs
    >>> local_costs(nx.path_graph(2), nx.path_graph(3))[0]
    tensor([[0., 1., 0.],
            [0., 1., 0.]], dtype=torch.float64)
    """
    check_costs(relabel, indel)
    instead = "use count_features, which matches no nodes"
    for graph in g1, g2:
        check_graph(graph)
        check_size("a dense cost matrix", len(graph), 2000, instead=instead)
    vocabulary = Vocabulary([g1, g2])
    (nodes1, arcs1), (nodes2, arcs2) = vocabulary.encode(g1), vocabulary.encode(g2)
    substitute = relabel * (nodes1[:, None] != nodes2).astype(float)
    delete, insert = np.full(len(g1), float(indel)), np.full(len(g2), float(indel))
    sides = [(arcs1, arcs2), (arcs1.T, arcs2.T)] if vocabulary.directed else [(arcs1, arcs2)]
    for first, second in sides:
        a, b = (_histograms(arcs, len(vocabulary.edges)) for arcs in (first, second))
        degree1, degree2 = a.sum(1), b.sum(1)
        surplus = np.abs(degree1[:, None] - degree2)
        changed = (cdist(a, b, "cityblock") - surplus) / 2
        substitute += (indel * surplus + min(relabel, 2 * indel) * changed) / 2
        delete += indel / 2 * degree1
        insert += indel / 2 * degree2
    return torch.from_numpy(substitute), torch.from_numpy(delete), torch.from_numpy(insert)


def hungarian_bounds(
    g1: nx.Graph, g2: nx.Graph, *, relabel: float = 1, indel: float = 2
) -> tuple[float, float]:
    """Return a lower and an upper bound on :func:`edit_distance`, for up to 2,000 nodes.

    The lower is the optimum of the assignment problem of :func:`local_costs`, found in cubic time.
    The upper pays for the edits that this assignment really implies (Riesen and Bunke, 2009), and
    through ties it depends on the order of the nodes.

    Parameters
    ----------
    g1
        The NetworkX graph to edit. Its nodes and edges may have a ``"label"``.
    g2
        The NetworkX graph that the edits must produce. It is directed only if ``g1`` is.
    relabel
        The cost of changing the label of a node or an edge.
    indel
        The cost of inserting or deleting a node or an edge. A deleted node's edges cost extra.

    Examples
    --------
    >>> import networkx as nx
    >>> from gdlbook.matching import hungarian_bounds
    >>> hungarian_bounds(nx.star_graph(3), nx.star_graph(4))
    (4.0, 4.0)
    """
    cost = cost_matrix(*local_costs(g1, g2, relabel=relabel, indel=indel)).numpy()
    rows, columns = linear_sum_assignment(cost)
    first, second, pairs = list(g1), list(g2), zip(rows, columns, strict=True)
    assignment = {first[i]: second[k] for i, k in pairs if i < len(g1) and k < len(g2)}
    upper = assignment_cost(g1, g2, assignment, relabel=relabel, indel=indel)
    return float(cost[rows, columns].sum()), upper


def count_features(graphs: Sequence[nx.Graph]) -> Tensor:
    """Compare all pairs of up to 2,000 graphs by counting alone, as input for a linear baseline.

    The result, on the CPU, has shape ``(graphs, graphs, 7)``. It holds the pair's total nodes and
    edges, and then the L1 distances between their numbers of nodes, numbers of edges, counts of
    node labels, counts of edge labels, and sorted degrees.

    Parameters
    ----------
    graphs
        NetworkX graphs, all directed or all undirected. Nodes and edges may have a ``"label"``.

    Examples
    --------
    >>> import networkx as nx
    >>> from gdlbook.matching import count_features
    >>> count_features([nx.path_graph(2), nx.path_graph(3)])[0, 1]
    tensor([5., 3., 1., 1., 1., 1., 2.])
    """
    check_count(graphs, instead="pass smaller groups of graphs")
    vocabulary = Vocabulary(graphs)
    nodes = np.zeros((len(graphs), len(vocabulary.nodes) + 2))
    edges = np.zeros((len(graphs), len(vocabulary.edges) + 2))
    degrees = np.zeros((len(graphs), max(map(len, graphs), default=0)))
    for row, graph in enumerate(graphs):
        for _, label in graph.nodes(data="label"):
            nodes[row, vocabulary.nodes[label]] += 1
        for *_, label in graph.edges(data="label"):
            edges[row, vocabulary.edges[label]] += 1
        degrees[row, : len(graph)] = sorted((degree for _, degree in graph.degree), reverse=True)
    n, m = nodes.sum(1, keepdims=True), edges.sum(1, keepdims=True)
    gaps = [cdist(x, x, "cityblock") for x in (n, m, nodes, edges, degrees)]
    return torch.from_numpy(np.stack([n + n.T, m + m.T, *gaps], axis=2)).float()


def _histograms(arcs: np.ndarray, labels: int) -> np.ndarray:
    """How many arcs of each label leave each node."""
    n, codes = len(arcs), labels + 2
    counts = np.bincount((arcs + codes * np.arange(n)[:, None]).ravel(), minlength=n * codes)
    return counts.reshape(n, codes)[:, 1:].astype(float)  # code 0 is no arc
