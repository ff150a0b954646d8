"""Intimacy between nodes, and the context that it picks for each."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from gdlbook._checks import check_size
from gdlbook.graph import Graph, GraphLike, as_graph
from gdlbook.graphbert._push import largest_in_each_row
from gdlbook.sparse import SparseMatrix

WalkNormalization = Literal["column", "symmetric"]


def intimacy(
    graph: GraphLike, *, alpha: float = 0.15, normalization: WalkNormalization = "column"
) -> Tensor:
    r"""The exact, dense intimacy matrix :math:`M = \alpha (I - (1 - \alpha) A D^{-1})^{-1}`.

    :math:`M_{ij}` is the chance that a random walk from :math:`j`, which stops before each step
    with probability :math:`\alpha`, stops at :math:`i`. Column :math:`j` is thus the personalised
    PageRank of :math:`j`, and sums to 1; an isolated node has only :math:`M_{jj} = \alpha`.
    Self-loops are ignored. The time is cubic, and the limit is 10,000 nodes.

    Parameters
    ----------
    graph
        An undirected :class:`~gdlbook.graph.Graph`, PyG ``Data`` or ``edge_index``. It may be
        weighted.
    alpha
        The probability :math:`\alpha` of stopping, strictly between 0 and 1. The larger, the nearer
        to its start a walk stays.
    normalization
        ``"column"`` is the paper's :math:`A D^{-1}` (Zhang et al., 2020). ``"symmetric"`` puts
        :math:`D^{-1/2} A D^{-1/2}` in its place, as the authors' code does.

    Returns
    -------
    Tensor
        Shape ``(n, n)``, in float64, on the graph's device.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.graphbert import intimacy
    >>> intimacy(torch.tensor([[0, 1], [1, 0]]), alpha=0.5)
    tensor([[0.6667, 0.3333],
            [0.3333, 0.6667]], dtype=torch.float64)
    """
    graph = as_graph(graph)
    check_size("the dense intimacy matrix", graph.num_nodes, 10_000, instead="use contexts()")
    _check_normalization(normalization)
    # The symmetric system is positive definite, so Cholesky's method inverts it in half the work.
    system = -_step(graph, alpha, "symmetric").to_dense()
    system.diagonal().add_(1)
    m = alpha * torch.cholesky_inverse(torch.linalg.cholesky(system))
    if normalization == "symmetric":
        return m
    degree = graph.without_self_loops().degree
    root = degree.where(degree > 0, 1).sqrt()
    return root[:, None] * m / root


def contexts(
    graph: GraphLike,
    k: int = 7,
    *,
    alpha: float = 0.15,
    normalization: WalkNormalization = "column",
    tolerance: float = 0.05,
) -> Tensor:
    """For each node ``i``, the ``k`` others with the largest entries in row ``i`` of intimacy.

    A local search on the CPU replaces the dense :func:`intimacy`, so time and memory are linear
    in the size of the graph. It may swap nodes of nearly equal intimacy. Nodes that tie because
    the graph is symmetric are listed by number. The first call after installation compiles the
    search, which takes a few seconds.

    Parameters
    ----------
    graph
        An undirected :class:`~gdlbook.graph.Graph`, PyG ``Data`` or ``edge_index``. It may be
        weighted.
    k
        The number of nodes in each context, not counting the node itself.
    alpha
        The probability that the random walk stops before each step, strictly between 0 and 1.
    normalization
        How the adjacency matrix is normalised, ``"column"`` or ``"symmetric"``: see
        :func:`intimacy`.
    tolerance
        A node passes intimacy on while it holds more than this share of the ``k``-th best score,
        within a budget of work. Smaller is slower and closer to exact. The symmetric normalisation
        needs a finer search, and uses a tenth of this value.

    Returns
    -------
    Tensor
        Shape ``(n, k)``, most intimate first, on the graph's device. Where a component has too
        few nodes, -1 pads the row.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import Graph
    >>> from gdlbook.graphbert import contexts
    >>> path = Graph(torch.tensor([[0, 1], [1, 2]]), num_nodes=4).to_undirected()
    >>> contexts(path, k=3)
    tensor([[ 1,  2, -1],
            [ 0,  2, -1],
            [ 1,  0, -1],
            [-1, -1, -1]])
    """
    graph = as_graph(graph)
    if not isinstance(k, int | np.integer) or k < 0:
        raise ValueError(f"k must be a whole number, 0 or more, got {k!r}")
    if not 0 < tolerance < 1:
        raise ValueError(f"tolerance must lie in (0, 1), got {tolerance}")
    n = graph.num_nodes
    check_size("the table of contexts", n * k, 10**9, unit="entries", instead="lower k")
    step = _step(graph, alpha, normalization).to_scipy().astype(np.float64)
    step.eliminate_zeros()
    if normalization == "symmetric":
        tolerance /= 10  # it favours hubs, whose scores arrive as many small amounts
    return torch.from_numpy(largest_in_each_row(step, k, tolerance)).to(graph.device)


def _check_normalization(normalization: str) -> None:
    if normalization not in ("column", "symmetric"):
        raise ValueError(f"normalization must be 'column' or 'symmetric', got {normalization!r}")


def _step(graph: Graph, alpha: float, normalization: WalkNormalization) -> SparseMatrix:
    """One step of the walk, times the chance of taking it."""
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie in (0, 1), got {alpha}")
    _check_normalization(normalization)
    graph.require_undirected("intimacy")
    walk = graph.without_self_loops().normalized(normalization)
    return walk.with_values((1 - alpha) * walk.values)
