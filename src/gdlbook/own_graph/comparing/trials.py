"""What is kept of each method that was tried: its model, its output and its validation score."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import pandas as pd
import torch
from torch import Tensor

from gdlbook.graph import GraphLike
from gdlbook.metrics import Calibration
from gdlbook.metrics.scores import Estimate
from gdlbook.own_graph.comparing.problem import Problem, two_way


@dataclass(frozen=True)
class Candidate:
    """A method's fit with one choice of settings, before it is scored.

    Attributes
    ----------
    raw
        Values, or class scores in which a zero row means that no label reached the node.
    model, reads
        ``model(features, graph)`` gives ``raw`` again, from the features in the form ``reads``.
    reached
        In regression, which nodes a label reached, if that may not be all.
    """

    settings: dict[str, Any]
    raw: Tensor
    model: Callable[[Any, Any], Tensor]
    reads: Literal["x", "table"] | None = "x"
    reached: Tensor | None = None


@dataclass(frozen=True)
class Method:
    """A search over settings, and what it needs.

    The search is given the problem, and the best trial of each method that ran before it. A
    ``transductive`` method carries the training labels, and so is tied to their nodes.
    """

    search: Callable[[Problem, dict[str, Trial]], Iterator[Candidate]]
    edges: Literal["two-way", "as given"] | None = "two-way"
    needs_features: bool = True
    transductive: bool = False
    on_request: bool = False


@dataclass(frozen=True)
class Readout:
    """From a method's raw rows to probabilities, given the classes' ``shares``, or to values."""

    shares: Tensor
    calibration: Calibration | None = None
    boost: float = 0

    def output(self, raw: Tensor) -> Tensor:
        """Values, or calibrated probabilities."""
        if self.calibration is None:
            return raw.double().flatten()
        return self.calibration(raw.double()).where(raw.any(1, keepdim=True), self.shares)

    def scores(self, raw: Tensor) -> Tensor:
        """What the metric reads: the output, perhaps with rare classes weighted up."""
        return self.boosted(self.output(raw), raw)

    def boosted(self, output: Tensor, raw: Tensor) -> Tensor:
        """The scores, for a caller who already has the ``output`` of these rows."""
        if not self.boost:
            return output
        weighted = output / self.shares.where(self.shares > 0, 1) ** self.boost
        weighted /= weighted.sum(1, keepdim=True)
        return weighted.where(raw.any(1, keepdim=True), self.shares)


class FittedModel:
    """A method as :func:`compare` fitted it, with the encoding of its inputs and its calibration.

    ``model(data.x, data.edge_index)`` gives the report's predictions again: values in the units of
    the target, or a row of scores for each node whose largest is the predicted class. ``x`` may be
    a DataFrame like ``data.table``, and must be one to give new values to the methods that read raw
    columns. Label propagation, C&S, RP and BGNN carry the training labels, so they need the same
    nodes in the same order. ``fitted`` is the method's own model, such as a
    :class:`~gdlbook.nodes.NodeModel`. No gradients are given.

    :func:`compare` builds these. Take them from :attr:`Report.models`.

    Parameters
    ----------
    problem
        The graph and task that were compared on, with the encoding of the features.
    method
        What the method needs of the graph, and whether it is tied to its own nodes.
    candidate
        The method's fit with the chosen settings.
    readout
        The calibration that turns its raw output into probabilities or values.

    Examples
    --------
    >>> from gdlbook import compare, datasets
    >>> data = datasets.block_model(100)
    >>> report = compare(data, methods=["linear"])
    >>> classes = report.models["linear"](data.x, data.edge_index).argmax(1)
    >>> classes.tolist() == report.predict("linear")["prediction"].tolist()
    True
    """

    def __init__(self, problem: Problem, method: Method, candidate: Candidate, readout: Readout):
        self.fitted, self.reads, self.readout = candidate.model, candidate.reads, readout
        self._problem, self._edges = problem, method.edges
        self._transductive = method.transductive

    def __call__(
        self,
        x: Tensor | pd.DataFrame | None,
        edge_index: GraphLike | None = None,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        raw = self._raw(x, edge_index, edge_weight)
        return self.readout.scores(raw).to(self._problem.task.device)

    def predict(
        self,
        x: Tensor | pd.DataFrame | None,
        edge_index: GraphLike | None = None,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        """Like a call, but with calibrated probabilities, in which no rare class is weighted up.

        The result has shape ``(nodes, classes)``, or ``(nodes,)`` for values.

        Parameters
        ----------
        x
            Node features like ``data.x``, of shape ``(nodes, features)``, or a DataFrame like
            ``data.table``. ``None`` suits a graph that has no features.
        edge_index
            The graph: a tensor of shape ``(2, arcs)``, a :class:`~gdlbook.graph.Graph` or a PyG
            ``Data``. ``None`` suits only a method that ignores the graph.
        """
        raw = self._raw(x, edge_index, edge_weight)
        return self.readout.output(raw).to(self._problem.task.device)

    @torch.no_grad()
    def _raw(self, x: Any, edges: GraphLike | None, weight: Tensor | None) -> Tensor:
        p, graph = self._problem, None
        if edges is None and self._edges:
            raise ValueError("this model uses the graph; pass edge_index after the features")
        inputs, n = p.inputs.like(x), p.data.num_nodes if x is None else len(x)
        if self._transductive and (n != p.data.num_nodes or inputs.reordered(p.inputs)):
            raise ValueError(
                f"this model carries the training labels of {p.data.num_nodes:,} nodes, so it "
                f"needs those nodes in their order"
            )
        if edges is not None and self._edges:
            graph = p.graph_like(edges, weight, n)
            graph = two_way(graph) if self._edges == "two-way" else graph
        features = inputs.raw_table() if self.reads == "table" else inputs.x
        raw = self.fitted(features if self.reads else None, graph)
        return _as_rows(raw).expand(n, -1)  # the constant has only one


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


def assess(p: Problem, method: Method, candidate: Candidate) -> Trial:
    """Calibrate a candidate on the validation nodes, and score it there."""
    raw, settings = _as_rows(candidate.raw), candidate.settings
    if not raw.isfinite().all():
        raise FloatingPointError("its predictions are not finite")
    on_val, readout = raw[p.task.val.cpu()].double(), Readout(p.constant)
    if p.task.regression:
        reached = raw.new_ones(len(raw)).bool() if candidate.reached is None else candidate.reached
        output = readout.output(on_val)
        loss = (output - p.val_y).square().mean()
    else:
        reached, known = raw.any(1), on_val.any(1) if on_val.any() else slice(None)
        readout = replace(readout, calibration=Calibration.fit(on_val[known], p.val_y[known]))
        output = readout.output(on_val)
        loss = -output.gather(1, p.val_y[:, None]).clamp(min=1e-300).log().mean()
        if (raw != raw[0]).any():
            # Dividing by a class's share is the best rule if every class counts alike.
            readout = max(
                (replace(readout, boost=power) for power in (0, 0.5, 1)),
                key=lambda rule: p.metric.merit(rule.boosted(output, on_val), p.val_y),
            )
        if readout.boost:
            settings = settings | {"rare_class_boost": readout.boost}
    estimate = p.metric.estimate(readout.boosted(output, on_val), p.val_y)
    model = FittedModel(p, method, candidate, readout)
    return Trial(settings, model, raw, reached.cpu(), estimate, float(loss))


def _as_rows(raw: Tensor) -> Tensor:
    return raw.detach().cpu().reshape(len(raw), -1)
