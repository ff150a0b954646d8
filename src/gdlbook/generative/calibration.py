"""How far a classifier's confidence can be trusted, and damage with which to test it."""

from __future__ import annotations

import copy

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor
from torch.nn import functional as F
from torch_geometric.data import Data

from gdlbook.generative.vgae import edges_of
from gdlbook.graph import Graph
from gdlbook.links import NonEdges, sides
from gdlbook.nodes import labelled


def reliability(
    probabilities: Tensor, data: Data, mask: str, *, bins: int = 10
) -> tuple[Tensor, Tensor, Tensor]:
    """Sort the nodes of ``mask`` into equal-width bins by their largest probability.

    Returns each non-empty bin's mean confidence, its accuracy and its share of the nodes, all as
    fractions.

    >>> data = Data(y=torch.tensor([0, 1]), test_mask=torch.tensor([True, True]), num_nodes=2)
    >>> reliability(torch.tensor([[.75, .25], [.75, .25]]), data, "test_mask")
    (tensor([0.7500]), tensor([0.5000]), tensor([1.]))
    """
    if bins < 1:
        raise ValueError(f"bins must be at least 1, got {bins}")
    nodes, y = labelled(data, mask)
    confidence, guess = _checked(probabilities, data)[nodes].max(1)
    slot = (confidence * bins).long().clamp(max=bins - 1)
    columns = torch.stack([confidence, guess == y, torch.ones_like(confidence)], 1)
    sums = columns.new_zeros(bins, 3).index_add(0, slot, columns)
    claimed, right, count = sums[sums[:, 2] > 0].T
    return claimed / count, right / count, count / len(y)


def calibration_error(probabilities: Tensor, data: Data, mask: str, *, bins: int = 10) -> float:
    """The expected calibration error: the mean gap of confidence from accuracy, in points.

    >>> data = Data(y=torch.tensor([0, 1]), test_mask=torch.tensor([True, True]), num_nodes=2)
    >>> calibration_error(torch.tensor([[.75, .25], [.75, .25]]), data, "test_mask")
    25.0
    """
    confidence, right, share = reliability(probabilities, data, mask, bins=bins)
    return 100 * float(share @ (confidence - right).abs())


def temperature_scale(probabilities: Tensor, data: Data) -> Tensor:
    """Raise probabilities to the power that best fits the validation labels, and renormalise.

    No prediction changes class. The power lies between 1/20 and 20.

    >>> data = Data(y=torch.tensor([0, 0, 0, 1]), val_mask=torch.ones(4).bool(), num_nodes=4)
    >>> temperature_scale(torch.tensor([[.6, .4]] * 4), data)[0].round(decimals=2)
    tensor([0.7500, 0.2500])
    """
    nodes, y = labelled(data, "val_mask")
    logits = _checked(probabilities, data).clamp(min=torch.finfo(probabilities.dtype).tiny).log()
    val, y = logits[nodes].cpu().double(), y.cpu()
    best = minimize_scalar(lambda power: F.cross_entropy(power * val, y).item(), bounds=(0.05, 20))
    return (float(best.x) * logits).softmax(1)


def _checked(probabilities: Tensor, data: Data) -> Tensor:
    p = probabilities.detach()
    if p.dim() != 2 or len(p) != data.num_nodes:
        raise ValueError(f"expected shape ({data.num_nodes}, classes), got {tuple(p.shape)}")
    if not ((p >= 0).all() and ((p.sum(1) - 1).abs() < 1e-3).all()):
        raise ValueError("rows must be probabilities; apply softmax to logits first")
    return p


def rewire(data: Data, share: float, *, seed: int = 0) -> Data:
    """Return a shallow copy in which a share of the edges is swapped for random non-edges.

    The number of edges stays the same. A bipartite graph stays so. Weights and loops are dropped.

    >>> from gdlbook import datasets
    >>> data = datasets.block_model(100)
    >>> rewire(data, 0.5).num_edges == data.num_edges
    True
    """
    if not 0 <= share <= 1:
        raise ValueError(f"share must lie in [0, 1], got {share}")
    graph, rng = Graph.from_data(data), np.random.default_rng(seed)
    edges, non_edges = edges_of(graph), NonEdges(graph, sides(graph, given=data.get("side")))
    count = round(share * edges.shape[1])
    if count > non_edges.count:
        raise ValueError(f"cannot move {count} edges: the graph has {non_edges.count} non-edges")
    kept = torch.from_numpy(rng.permutation(edges.shape[1])[count:]).to(graph.device)
    added = torch.from_numpy(rng.choice(non_edges.count, count, replace=False)).to(graph.device)
    result = copy.copy(data)
    moved = torch.cat([edges[:, kept], non_edges[added]], 1)
    result.edge_index, result.edge_weight = (
        Graph.from_edges(moved, num_nodes=graph.num_nodes).edge_index,
        None,
    )
    return result
