"""What is kept of each method that was tried: its model, its output and its validation score."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd
import torch
from torch import Tensor, nn

from gdlbook.graph import Graph
from gdlbook.metrics import Calibration
from gdlbook.metrics.scores import Estimate

if TYPE_CHECKING:
    from gdlbook.own_graph.problem import Problem

# Gives a fitted method's raw output again, perhaps on other features or edges.
Rerun = Callable[["Problem"], Tensor]


@dataclass(frozen=True)
class Readout:
    """From a method's raw rows to values in the target's units, or to probabilities."""

    calibration: Calibration | None = None
    shares: Tensor | None = None
    boost: float = 0
    centre: float = 0
    scale: float = 1

    def reached(self, raw: Tensor) -> Tensor:
        """Whether each row says anything."""
        return raw.any(1) | (self.calibration is None)

    def output(self, raw: Tensor) -> Tensor:
        """Values, or calibrated probabilities."""
        if self.calibration is None or self.shares is None:
            return raw.double().flatten() * self.scale + self.centre
        return self.calibration(raw.double()).where(raw.any(1, keepdim=True), self.shares)

    def scores(self, raw: Tensor) -> Tensor:
        """What the metric reads: the output, perhaps with rare classes weighted up."""
        return self.boosted(self.output(raw), raw)

    def boosted(self, output: Tensor, raw: Tensor) -> Tensor:
        """The scores, for a caller who already has the ``output`` of these rows."""
        if not self.boost or self.shares is None:
            return output
        weighted = output / self.shares.where(self.shares > 0, 1) ** self.boost
        weighted /= weighted.sum(1, keepdim=True)
        return weighted.where(raw.any(1, keepdim=True), self.shares)


class FittedModel(nn.Module):
    """A method as :func:`compare` fitted it, with the scaling of its inputs and its target.

    ``model(data.x, data.edge_index)`` gives the report's predictions again: values in the units of
    the target, or a row of scores for each node whose largest is the predicted class. ``x`` may be
    a DataFrame like ``data.table``, and must be one to give new values to the methods that read raw
    columns. Label propagation, C&S, RP and BGNN carry the training labels, so they need the same
    nodes in the same order. ``fitted`` is the bare network, trees or result inside.

    >>> from gdlbook import compare, datasets
    >>> data = datasets.block_model(100)
    >>> report = compare(data, methods=["linear"])
    >>> classes = report.models["linear"](data.x, data.edge_index).argmax(1)
    >>> classes.tolist() == report.predict("linear")["prediction"].tolist()
    True
    """

    uses_graph = True  # compare sets it, from its table of methods

    def __init__(self, problem: Problem, fitted: Any, rerun: Rerun, readout: Readout) -> None:
        super().__init__()
        self.fitted, self.rerun, self.readout = fitted, rerun, readout
        self._problem = problem
        self.eval()

    def forward(
        self,
        x: Tensor | pd.DataFrame | None,
        edge_index: Graph | Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        return self._apply_to(self.readout.scores, x, edge_index, edge_weight)

    def predict(
        self,
        x: Tensor | pd.DataFrame | None,
        edge_index: Graph | Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        """Like a call, but with calibrated probabilities, in which no rare class is weighted up."""
        return self._apply_to(self.readout.output, x, edge_index, edge_weight)

    @torch.no_grad()
    def _apply_to(
        self, read: Callable[[Tensor], Tensor], x: Any, edges: Any, weight: Tensor | None
    ) -> Tensor:
        if edges is None and self.uses_graph:
            raise ValueError("this model uses the graph; pass edge_index after the features")
        problem = self._problem.like(x, edges, weight)
        raw = self.rerun(problem)
        return read(raw.cpu().reshape(len(raw), -1)).to(problem.graph.device)


@dataclass(frozen=True)
class Trial:
    """One method, fitted with one choice of settings.

    Attributes
    ----------
    reached
        False for a node that the method knew nothing about, which gets the constant's answer.
    loss
        The cross-entropy or squared error on the validation nodes, which breaks ties.
    """

    settings: dict[str, Any]
    model: FittedModel
    raw: Tensor
    reached: Tensor
    validation: Estimate
    loss: float

    @property
    def output(self) -> Tensor:
        """For every node, on the CPU: calibrated ``(n, C)`` probabilities, or values."""
        return self.model.readout.output(self.raw)

    @property
    def scores(self) -> Tensor:
        """What the metric reads: ``output``, perhaps with rare classes weighted up."""
        return self.model.readout.scores(self.raw)

    @property
    def merit(self) -> tuple[float, float]:
        """Higher is better. Differences that are only rounding count as ties."""
        return float(f"{self.validation.merit:.9g}"), -float(f"{self.loss:.6g}")
