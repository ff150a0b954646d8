"""Link prediction: edge splits that do not leak, sampled non-edges, training and scores."""

from gdlbook.links.pairs import NonEdges, sides
from gdlbook.links.scores import auc, average_precision, common_neighbours, link_loss, link_metrics
from gdlbook.links.splits import LinkSplit, split_edges
from gdlbook.links.training import LinkFit, fit_link_predictor

__all__ = [
    "LinkFit",
    "LinkSplit",
    "NonEdges",
    "auc",
    "average_precision",
    "common_neighbours",
    "fit_link_predictor",
    "link_loss",
    "link_metrics",
    "sides",
    "split_edges",
]
