"""What every method is given, and how its raw output becomes a scored prediction."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from gdlbook.graph import Graph, as_graph
from gdlbook.limits import check_size
from gdlbook.nodes import count_classes, labelled
from gdlbook.own_graph.calibration import Calibration
from gdlbook.own_graph.inputs import Inputs
from gdlbook.own_graph.metrics import Estimate, Metric

# Every method keeps a score for each node and class.
MOST_SCORES = 25_000_000

# Gives a fitted method's raw output again, perhaps on other features or edges.
Rerun = Callable[["Problem"], Tensor]


class Problem:
    """A copy of the data with no test label in it, so that no method can read one.

    ``data`` has two-way edges, and ``directed`` has the edges as given. In both, the target of a
    regression is standardised on the training nodes.
    """

    def __init__(self, source: Data, metric: Metric) -> None:
        (self.train, train_y), (self.val, val_y) = labelled(source), labelled(source, "val_mask")
        self.metric, self.regression = metric, train_y.is_floating_point()
        if train_y.numel() != len(train_y):
            raise ValueError(
                f"compare predicts one target, but y has shape {tuple(source.y.shape)}"
            )
        self.train_y, self.val_y = train_y.flatten().cpu(), val_y.flatten().cpu()
        n, seen = source.num_nodes, torch.cat([train_y, val_y]).flatten()
        if self.regression:
            self.outputs, self.centre = 1, float(train_y.double().mean())
            self.scale = float(train_y.double().std(correction=0)) or 1.0
            seen = ((seen.double() - self.centre) / self.scale).float()
        else:
            self.outputs = max(count_classes(source), int(val_y.max()) + 1)
            remedy = "for regression on whole numbers, pass task='regression' to read_graph"
            check_size("classification", self.outputs, 1000, unit="classes", instead=remedy)
            remedy = "merge rare classes, take a subgraph, or call one method by itself"
            size = n * self.outputs
            check_size("compare", size, MOST_SCORES, unit="nodes × classes", instead=remedy)
            self.shares = self.train_y.bincount(minlength=self.outputs).double() / len(train_y)
        y = seen.new_full((n,), torch.nan if self.regression else -1)
        y[torch.cat([self.train, self.val])] = seen
        masks = {mask: source[mask].clone() for mask in ("train_mask", "val_mask")}
        self._labels = {"y": y, "num_classes": self.outputs} | masks
        self._edge_index = source.edge_index.clone()
        self._hold(Inputs(source, self.train), Graph.from_data(source))

    def _hold(self, inputs: Inputs, given: Graph) -> None:
        x, n, self.inputs, self.given = inputs.x, given.num_nodes, inputs, given
        self.is_directed, self.has_features = not given.is_undirected, x is not None
        self.graph = given.to_undirected() if self.is_directed else given
        self.arcs, self.columns = len(self.graph.edge_weight), 0 if x is None else x.shape[1]
        self.size = n + self.arcs + (0 if x is None else int(x.count_nonzero()) // 32)
        shared = {"x": x, "table": inputs.table, "num_nodes": n} | self._labels
        self.data, self.directed = (
            Data(edge_index=graph.edge_index, edge_weight=graph.edge_weight, **shared)
            for graph in (self.graph, given)
        )

    def like(
        self, x: Tensor | pd.DataFrame | None, edges: Graph | Tensor | None, weight: Tensor | None
    ) -> Problem:
        """The same labels with other features or edges. The user's own edges keep their weights."""
        inputs, other = self.inputs.like(x), copy.copy(self)
        n = self.data.num_nodes if x is None else len(x)
        own = isinstance(edges, Tensor) and torch.equal(
            edges.to(self.graph.device), self._edge_index
        )
        if weight is not None and isinstance(edges, Tensor):
            edges = Graph(edges, weight, num_nodes=n)
        elif own or edges is None:
            edges = self.given if n == self.data.num_nodes else self._edge_index[:, :0]
        other._hold(inputs, as_graph(edges, n).to(self.graph.device))
        return other

    def assess(
        self,
        settings: dict[str, Any],
        raw: Tensor,
        fitted: Any,
        rerun: Rerun,
        *,
        uses_graph: bool = True,
    ) -> Trial:
        """Score a method's standardised values, or its class scores, on the validation nodes.

        A zero row of class scores means that no label reached the node.
        """
        raw = raw.detach().cpu().reshape(len(raw), -1)
        if not raw.isfinite().all():
            raise FloatingPointError("its predictions are not finite")
        on_val = raw[self.val.cpu()].double()
        if self.regression:
            readout = Readout(centre=self.centre, scale=self.scale)
            loss = (readout.output(on_val) - self.val_y).square().mean()
        else:
            known = on_val.any(1) if on_val.any() else slice(None)
            readout = Readout(Calibration.fit(on_val[known], self.val_y[known]), self.shares)
            output = readout.output(on_val)
            loss = -output.gather(1, self.val_y[:, None]).clamp(min=1e-300).log().mean()
            if (raw != raw[0]).any():
                # Dividing by a class's share is the best rule if every class counts alike.
                rules = (replace(readout, boost=power) for power in (0, 0.5, 1))
                readout = max(rules, key=lambda r: self.metric.merit(r.scores(on_val), self.val_y))
            if readout.boost:
                settings = settings | {"rare_class_boost": readout.boost}
        estimate = self.metric.estimate(readout.scores(on_val), self.val_y)
        model = FittedModel(self, fitted, rerun, readout, uses_graph)
        return Trial(settings, model, raw, readout.reached(raw), estimate, float(loss))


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
        if not self.boost or self.shares is None:
            return self.output(raw)
        weighted = self.output(raw).div_(self.shares.where(self.shares > 0, 1) ** self.boost)
        weighted /= weighted.sum(1, keepdim=True)
        return weighted.where(raw.any(1, keepdim=True), self.shares)


class FittedModel(nn.Module):
    """A method as :func:`compare` fitted it, with the scaling of its inputs and its target.

    ``model(data.x, data.edge_index)`` gives the report's predictions again: values in the units of
    the target, or a row of scores for each node whose largest is the predicted class. ``x`` may be
    a DataFrame like ``data.table``, and must be one to give new values to the methods that read raw
    columns. Label propagation, C&S, RP and BGNN carry the training labels, so they need the same
    nodes. ``fitted`` is the bare network, :class:`~gdlbook.bgnn.Booster` or result inside.

    >>> from gdlbook import compare, datasets
    >>> data = datasets.block_model(100)
    >>> report = compare(data, methods=["linear"])
    >>> classes = report.models["linear"](data.x, data.edge_index).argmax(1)
    >>> classes.tolist() == report.predict("linear")["prediction"].tolist()
    True
    """

    def __init__(
        self, problem: Problem, fitted: Any, rerun: Rerun, readout: Readout, uses_graph: bool
    ) -> None:
        super().__init__()
        self.fitted, self.rerun, self.readout = fitted, rerun, readout
        self._problem, self._uses_graph = problem, uses_graph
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
        if edges is None and self._uses_graph:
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
