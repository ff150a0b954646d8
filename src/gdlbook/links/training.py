"""Train an encoder whose embeddings tell edges from non-edges."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from gdlbook.graph import Graph
from gdlbook.links.pairs import NonEdges
from gdlbook.links.scores import auc, link_loss
from gdlbook.links.splits import LinkSplit
from gdlbook.nodes.features import is_constant
from gdlbook.sparse import Features
from gdlbook.training import Fit, descend, fit, make_optimizer


class LinkFit(Fit):
    """A :class:`~gdlbook.training.Fit` whose prediction is an embedding of each node.

    There are too many pairs to list, so :meth:`score` rates those that are asked for.

    Attributes
    ----------
    prediction
        The embeddings on the training graph, with a row for each node.
    history
        The training loss and the validation AUC at each evaluation.
    model
        The encoder at its best validation AUC, in evaluation mode.
    """

    @torch.no_grad()
    def score(self, pairs: Tensor) -> Tensor:
        """The logit of an edge between each pair of nodes, of shape ``(pairs,)``.

        Parameters
        ----------
        pairs
            The two nodes of each pair, of shape ``(2, pairs)``.
        """
        return self.model.decode(self.prediction, pairs)


def fit_link_predictor(
    model: nn.Module,
    x: Features,
    split: LinkSplit,
    *,
    lr: float = 0.01,
    weight_decay: float = 0.0,
    optimizer: torch.optim.Optimizer | None = None,
    folds: int = 1,
    epochs: int = 200,
    patience: int | None = None,
    evaluate_every: int = 5,
) -> LinkFit:
    """Train an encoder on the training edges, and keep its epoch of best validation AUC.

    Each epoch draws fresh negatives from all pairs that the *training* graph does not join (across
    the sides, if it has two). Sparing the held-out edges would tell the model where they are.

    Parameters
    ----------
    model
        The encoder to train, in place. ``model(x, graph)`` returns embeddings ``z``, and
        ``model.decode(z, pairs)`` a logit for each column of ``pairs``.
    x
        Node features, dense or sparse, of shape ``(nodes, features)``.
    split
        The edges, from :func:`split_edges`. Its test edges are never read.
    optimizer
        An optimiser of the model's parameters. ``None`` means Adam with ``lr`` and
        ``weight_decay``, which are otherwise ignored.
    folds
        Into how many parts the training edges are dealt. With 1, the published recipe, the model
        passes messages along the very edges that it is asked to predict, which it cannot do at test
        time. With more, each epoch predicts one fold from the other folds. That keeps one graph per
        fold in memory.
    patience
        Stop after this many epochs without a better one. ``None`` never stops early.
    evaluate_every
        Measure the validation AUC after every so many epochs, and after the last.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import datasets
    >>> from gdlbook.links import fit_link_predictor, link_metrics, split_edges
    >>> from gdlbook.spectral import GCN
    >>> class Encoder(GCN):
    ...     def decode(self, z, pairs):
    ...         return (z[pairs[0]] * z[pairs[1]]).sum(1)
    >>> data = datasets.block_model(200, homophily=1.0, signal=3)
    >>> split = split_edges(data)
    >>> fit = fit_link_predictor(Encoder(16, 8), data.x, split, epochs=50)
    >>> link_metrics(fit.score, split, "test")["AUC"] > 70
    True
    >>> torch.allclose(fit.model(data.x, split.graph), fit.prediction)
    True
    """
    decode = getattr(model, "decode", None)
    if decode is None:
        raise TypeError(f"{type(model).__name__} needs a method decode(z, pairs) that gives logits")
    non_edges = NonEdges(split.graph, split.side)
    turns = itertools.cycle(_folds(split.graph, folds))

    def loss() -> Tensor:
        graph, edges = next(turns)
        pairs = torch.cat([edges, non_edges.sample(edges.shape[1])], 1)
        return link_loss(*decode(model(x, graph), pairs).chunk(2))

    chosen = optimizer or make_optimizer(model.parameters(), lr=lr, weight_decay=weight_decay)
    options = {"epochs": epochs, "patience": patience, "evaluate_every": evaluate_every}
    result = minimize_link_loss(loss, chosen, model, x, split, **options)
    scores = result.score(torch.cat(split.held_out("val"), 1))
    if x is not None and is_constant(x) and torch.allclose(scores, scores[0], atol=1e-6):
        raise ValueError(
            "every node has the same features, so the model cannot tell pairs apart; give it an "
            "input for each node, and x=gdlbook.nodes.identity_features(num_nodes, x)"
        )
    return result


def minimize_link_loss(
    loss: Callable[[], Tensor],
    optimizer: torch.optim.Optimizer,
    model: Any,
    x: Features | None,
    split: LinkSplit,
    **options: Any,
) -> LinkFit:
    """The loop of every link predictor: descend on ``loss``, and keep the best validation AUC."""

    def evaluate() -> tuple[float, Tensor]:
        z = model(x, split.graph)
        positive, negative = (model.decode(z, pairs) for pairs in split.held_out("val"))
        return auc(positive, negative), link_loss(positive, negative)

    history = fit(lambda: descend(optimizer, loss()), evaluate, model=model, **options)
    with torch.no_grad():
        return LinkFit(model(x, split.graph), history, model)


def _folds(graph: Graph, folds: int) -> list[tuple[Graph, Tensor]]:
    """Pair each fold of the edges with the graph that is left without it."""
    edges, weight = graph.edges()
    if not 1 <= folds <= len(weight):
        raise ValueError(f"folds must lie between 1 and the {len(weight)} edges, got {folds}")
    if folds == 1:
        return [(graph, edges)]
    fold, n = torch.randperm(len(weight), device=graph.device) % folds, graph.num_nodes
    return [
        (Graph.from_edges(edges[:, fold != k], weight[fold != k], num_nodes=n), edges[:, fold == k])
        for k in range(folds)
    ]
