"""Score a function that rates pairs of nodes, on edges and non-edges that it has not seen."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from gdlbook.graph import GraphLike, as_graph
from gdlbook.links.splits import LinkSplit

PairScorer = Callable[[Tensor], Tensor]


def auc(positive: Tensor, negative: Tensor) -> float:
    """The percentage of (edge, non-edge) pairings in which the edge scores higher. Ties count half.

    This is the area under the ROC curve; guessing gives 50.

    Parameters
    ----------
    positive
        The scores of true edges, of shape ``(edges,)``. Higher means more like an edge.
    negative
        The scores of non-edges, of shape ``(non_edges,)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.links import auc
    >>> auc(torch.tensor([3., 1.]), torch.tensor([2., 0.]))
    75.0
    """
    from sklearn.metrics import roc_auc_score  # slow to import

    return 100 * float(roc_auc_score(*_labels_and_scores(positive, negative)))


def average_precision(positive: Tensor, negative: Tensor) -> float:
    """The percentage of edges among the pairs that score at least as high as an edge, on average.

    Parameters
    ----------
    positive
        The scores of true edges, of shape ``(edges,)``. Higher means more like an edge.
    negative
        The scores of non-edges, of shape ``(non_edges,)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.links import average_precision
    >>> round(average_precision(torch.tensor([3., 1.]), torch.tensor([2., 0.])), 1)
    83.3
    """
    from sklearn.metrics import average_precision_score

    return 100 * float(average_precision_score(*_labels_and_scores(positive, negative)))


def _labels_and_scores(positive: Tensor, negative: Tensor) -> tuple[np.ndarray, np.ndarray]:
    for name, scores in ("positive", positive), ("negative", negative):
        if scores.dim() != 1 or len(scores) == 0:
            raise ValueError(f"{name} must be a non-empty vector, got shape {tuple(scores.shape)}")
        if scores.isnan().any():
            raise FloatingPointError(f"the {name} scores hold NaN; check the inputs and the model")
    # Clamped, because scikit-learn refuses infinite scores.
    both = torch.cat([positive, negative]).cpu().double().clamp(-1e300, 1e300).numpy(force=True)
    return np.arange(len(both)) < len(positive), both


def link_metrics(score: PairScorer, split: LinkSplit, part: str) -> dict[str, float]:
    """Return ``{"AUC": ..., "AP": ...}``, in per cent, on held-out edges and non-edges.

    Parameters
    ----------
    score
        A function from a ``(2, pairs)`` tensor of nodes to a score for each pair, such as
        :meth:`LinkFit.score`. Higher means more like an edge.
    split
        The held-out edges and non-edges, from :func:`split_edges`.
    part
        Which of them to score: ``"val"`` or ``"test"``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import Graph
    >>> from gdlbook.links import link_metrics, split_edges
    >>> path = Graph(torch.stack([torch.arange(20), torch.arange(1, 21)])).to_undirected()
    >>> link_metrics(lambda pairs: -(pairs[0] - pairs[1]).abs(), split_edges(path), "test")
    {'AUC': 100.0, 'AP': 100.0}
    """
    with torch.no_grad():
        positive, negative = map(score, split.held_out(part))
    return {"AUC": auc(positive, negative), "AP": average_precision(positive, negative)}


def common_neighbours(graph: GraphLike, pairs: Tensor) -> Tensor:
    """Count the neighbours that each pair shares: a baseline that learns nothing.

    Parameters
    ----------
    graph
        The edges that may be seen, such as ``split.graph``. Their weights do not change the counts,
        except that an edge of weight 0 is no edge.
    pairs
        The two nodes of each pair, of shape ``(2, pairs)``. The result has shape ``(pairs,)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.links import common_neighbours
    >>> path = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
    >>> common_neighbours(path, torch.tensor([[0, 0], [2, 1]]))
    tensor([1, 0])
    """
    joined, (i, j) = as_graph(graph).adjacency.to_scipy() > 0, pairs.numpy(force=True)
    return torch.from_numpy(joined[i].multiply(joined[j]).sum(1)).long().to(pairs.device)


def link_loss(positive: Tensor, negative: Tensor) -> Tensor:
    """Binary cross-entropy of logits: the mean over edges plus the mean over non-edges.

    Parameters
    ----------
    positive
        The logits of true edges, of shape ``(edges,)``.
    negative
        The logits of non-edges, of shape ``(non_edges,)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.links import link_loss
    >>> link_loss(torch.zeros(3), torch.zeros(5))
    tensor(1.3863)
    """
    return F.softplus(-positive).mean() + F.softplus(negative).mean()
