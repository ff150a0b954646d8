"""The report's line on how alike neighbours are."""

import math
from typing import NamedTuple

import torch
from torch_geometric.data import Data

from gdlbook.nodes import edge_homophily


class Homophily(NamedTuple):
    """How alike neighbours are, among the training and validation nodes.

    ``value`` is the share of edges inside a class or, in regression, the correlation between an
    edge's two ends. ``chance`` is what randomly rewired edges would give.
    """

    value: float
    chance: float
    regression: bool

    @staticmethod
    def of(data: Data) -> Homophily:
        """Measure a graph whose other labels have been erased."""
        known, arcs = data.train_mask | data.val_mask, data.edge_index
        ends = data.y[arcs[:, known[arcs].all(0) & (arcs[0] != arcs[1])]].cpu()
        if ends.shape[1] == 0:
            return Homophily(math.nan, math.nan, ends.is_floating_point())
        if ends.is_floating_point():
            return Homophily(float(torch.corrcoef(ends.double())[0, 1]), 0.0, True)
        chance = (ends[0].bincount() / ends.shape[1]).square().sum()
        return Homophily(edge_homophily(data), float(chance), False)

    def __str__(self) -> str:
        if math.isnan(self.value):
            return "Homophily is unknown: too few edges join two labelled nodes."
        if self.regression:
            return f"Homophily: the targets of neighbours have a correlation of {self.value:.2f}."
        share = f"{self.value:.0%} of edges join nodes of one class"
        return f"Homophily: {share}, where chance would give {self.chance:.0%}."
