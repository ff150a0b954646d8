"""What every method is given, and how its raw output becomes a scored prediction."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any

import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data

from gdlbook._checks import check_size
from gdlbook.graph import Graph, as_graph
from gdlbook.metrics import Calibration
from gdlbook.metrics.scores import Metric
from gdlbook.nodes import count_classes, labelled
from gdlbook.own_graph.inputs import Inputs
from gdlbook.own_graph.trials import FittedModel, Readout, Rerun, Trial

# Every method keeps a score for each node and class.
MOST_SCORES = 25_000_000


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
        self._edge_index, self.same_nodes = source.edge_index.clone(), True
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
        other.same_nodes = n == self.data.num_nodes and not _reordered(inputs.x, self.inputs.x)
        other._hold(inputs, as_graph(edges, n).to(self.graph.device))
        return other

    def assess(self, settings: dict[str, Any], raw: Tensor, fitted: Any, rerun: Rerun) -> Trial:
        """Score a method's standardised values, or its class scores, on the validation nodes.

        A zero row of class scores means that no label reached the node.
        """
        raw = raw.detach().cpu().reshape(len(raw), -1)
        if not raw.isfinite().all():
            raise FloatingPointError("its predictions are not finite")
        on_val = raw[self.val.cpu()].double()
        if self.regression:
            readout = Readout(centre=self.centre, scale=self.scale)
            output = readout.output(on_val)
            loss = (output - self.val_y).square().mean()
        else:
            known = on_val.any(1) if on_val.any() else slice(None)
            readout = Readout(Calibration.fit(on_val[known], self.val_y[known]), self.shares)
            output = readout.output(on_val)
            loss = -output.gather(1, self.val_y[:, None]).clamp(min=1e-300).log().mean()
            if (raw != raw[0]).any():
                # Dividing by a class's share is the best rule if every class counts alike.
                readout = max(
                    (replace(readout, boost=power) for power in (0, 0.5, 1)),
                    key=lambda rule: self.metric.merit(rule.boosted(output, on_val), self.val_y),
                )
            if readout.boost:
                settings = settings | {"rare_class_boost": readout.boost}
        estimate = self.metric.estimate(readout.boosted(output, on_val), self.val_y)
        model = FittedModel(self, fitted, rerun, readout)
        return Trial(settings, model, raw, readout.reached(raw), estimate, float(loss))


def _reordered(x: Tensor | None, before: Tensor | None) -> bool:
    if x is None or before is None or torch.equal(x, before):
        return False
    return torch.equal(x.unique(dim=0), before.unique(dim=0))
