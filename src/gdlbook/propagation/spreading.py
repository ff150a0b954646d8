"""The one iteration behind label propagation and both stages of Correct and Smooth."""

from collections.abc import Callable

import torch
from scipy.sparse.csgraph import dijkstra
from torch import Tensor
from torch_geometric.data import Data

from gdlbook.graph import Graph, Normalization
from gdlbook.nodes.labels import training_targets
from gdlbook.sparse import SparseMatrix


def spread(
    operator: SparseMatrix,
    source: Tensor,
    *,
    alpha: float,
    steps: int = 50,
    project: Callable[[Tensor], Tensor] | None = None,
) -> Tensor:
    r"""Iterate :math:`F \gets \alpha M F + (1 - \alpha) B` from :math:`F = B` (Zhou et al., 2004).

    The result has the shape of :math:`B`. A step takes :math:`O(mC)` time for :math:`m` edges and
    :math:`C` columns, and holds two matrices of the size of :math:`B` beside it.

    Parameters
    ----------
    operator
        :math:`M`, of shape ``(nodes, nodes)``, such as ``graph.normalized()``.
    source
        :math:`B`, the values to spread, of shape ``(nodes,)`` or ``(nodes, columns)``.
    alpha
        The weight of the neighbours against the source, from 0 to 1. Near 1, values spread widely.
    steps
        The number of iterations, and so the most hops that a value can travel.
    project
        A function that is applied to :math:`F` after each step, and may work in place. ``None``
        applies nothing.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import Graph
    >>> from gdlbook.propagation import spread
    >>> s = Graph(torch.tensor([[0, 1], [1, 0]])).normalized()
    >>> spread(s, torch.tensor([3., 0.]), alpha=0.5).round(decimals=3)
    tensor([2., 1.])
    """
    if not 0 <= alpha <= 1:
        raise ValueError(f"alpha must lie in [0, 1], got {alpha}")
    if steps < 0:
        raise ValueError(f"steps must not be negative, got {steps}")
    f = source
    for _ in range(steps):
        f = (operator @ f).lerp_(source, 1 - alpha)
        if project is not None:
            f = project(f)
    return f if steps else source.clone()


def nearby_mean(
    operator: SparseMatrix, values: Tensor, nodes: Tensor, *, alpha: float, steps: int
) -> Tensor:
    """Average the ``values`` known at ``nodes``, weighted by how much each spreads to a node.

    Spreading alone shrinks values towards zero. That is harmless before an argmax, but wrong in
    regression, so we spread a column of ones too and divide by it. Where too little arrives to
    divide by, the answer is NaN.

    >>> import torch
    >>> from gdlbook import Graph
    >>> from gdlbook.propagation.spreading import nearby_mean
    >>> s = Graph(torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])).normalized()
    >>> values, ends = torch.tensor([[2.], [6.]]), torch.tensor([0, 2])
    >>> nearby_mean(s, values, ends, alpha=0.5, steps=50).flatten().round(decimals=3)
    tensor([2.5000, 4.0000, 5.5000])
    """
    source = values.new_zeros(operator.shape[0], values.shape[1] + 1)
    source[nodes] = torch.cat([values, torch.ones_like(values[:, :1])], dim=1)
    total = spread(operator, source, alpha=alpha, steps=steps)
    weight = total[:, -1:]
    # Near underflow the two columns round differently, and their ratio is noise.
    arrived = weight > torch.finfo(weight.dtype).tiny ** 0.5
    return (total[:, :-1] / weight.where(arrived, 1)).where(arrived, torch.nan)


def _from_nearest(operator: SparseMatrix, values: Tensor) -> Tensor:
    """Fill each NaN row from the nearest node that has a value, if a path leads from one."""
    known = ~values[:, 0].isnan()
    if known.all():
        return values
    arcs, sources = operator.to_scipy().T > 0, known.nonzero().flatten().numpy(force=True)
    *_, nearest = dijkstra(arcs, indices=sources, min_only=True, return_predecessors=True)
    nearest = torch.from_numpy(nearest).to(values.device)
    return values[nearest.clamp(min=0)].where(nearest[:, None] >= 0, torch.nan)


def label_propagation(
    data: Data, *, alpha: float = 0.9, steps: int = 50, normalization: Normalization = "symmetric"
) -> Tensor:
    """Spread the training labels over the graph; return ``(nodes, classes)`` scores.

    Scores are clipped to [0, 1] at each step. A node that no label reaches within ``steps`` hops
    gets a zero row, for which :func:`gdlbook.nodes.predict` answers -1. Each step takes
    :math:`O(mC)` time for :math:`m` edges and :math:`C` classes.

    A floating-point ``y`` means regression, with a column per target and no clipping: training
    nodes keep their targets, and the others get a weighted mean of the targets near them. A node
    further than ``steps`` hops from them all copies the nearest node that has an answer. One with
    no path from any label gets NaN.

    Parameters
    ----------
    data
        It needs ``edge_index``, ``y`` and ``train_mask``. Any ``edge_weight`` is used.
    alpha
        How far the labels spread, from 0 to 1: 0 not at all, near 1 widely.
    steps
        The number of iterations, and so the most hops that a label can travel.
    normalization
        How the adjacency matrix is divided by degrees: ``"symmetric"``, which needs an undirected
        graph, ``"row"`` or ``"column"``. See :meth:`gdlbook.graph.Graph.normalized`.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.propagation import label_propagation
    >>> data = Data(edge_index=torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]), num_nodes=3,
    ...             y=torch.tensor([-3., 0., 5.]), train_mask=torch.tensor([True, False, True]))
    >>> label_propagation(data).flatten().round(decimals=3)
    tensor([-3.,  1.,  5.])
    """
    nodes, targets = training_targets(data)
    operator = Graph.from_data(data).normalized(normalization).to(targets.dtype)
    if data.y.is_floating_point():
        mean = nearby_mean(operator, targets, nodes, alpha=alpha, steps=steps)
        return _from_nearest(operator, mean.index_copy_(0, nodes, targets))
    targets = targets.new_zeros(data.num_nodes, targets.shape[1]).index_copy_(0, nodes, targets)
    return spread(operator, targets, alpha=alpha, steps=steps, project=lambda f: f.clamp_(0, 1))
