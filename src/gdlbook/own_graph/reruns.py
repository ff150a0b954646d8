"""Each fitted method's raw output on a problem. These are what a returned model calls.

Their other arguments come first and are bound with ``partial``, so that a report can be pickled.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from gdlbook import propagation
from gdlbook.bgnn import BGNNFit, Booster, network_features
from gdlbook.graph import Graph
from gdlbook.own_graph.problem import Problem
from gdlbook.own_graph.trials import FittedModel
from gdlbook.sparse import Features

if TYPE_CHECKING:
    from gdlbook.graphbert import Sequences

Edges = Literal["two-way", "as given"] | None
Numbers = Literal["ranks", "values"]


def graph_of(p: Problem, edges: Edges) -> Graph | None:
    """The graph that a network reads."""
    return None if edges is None else p.graph if edges == "two-way" else p.given


def features_of(p: Problem, numbers: Numbers) -> Features:
    """The features that a network reads."""
    return p.inputs.scaled if numbers == "ranks" else p.inputs.standardised


def kernel_of(p: Problem, hops: int, features: bool) -> propagation.PropagationKernel:
    """The kernel of residual propagation."""
    return propagation.PropagationKernel(p.graph, p.data.x if features else None, hops=hops)


def sequences_of(p: Problem, k: int) -> Sequences:
    """Graph-BERT's contexts, on features that are scaled by the comparison's own rule."""
    from gdlbook.graphbert import Sequences  # it compiles code on import

    x = p.inputs.scaled  # sparse rows already have the length of 4 that the encoder expects
    x = x * (4 / p.columns**0.5) if isinstance(x, Tensor) else x.to_dense()
    data = Data(x, p.data.edge_index, edge_weight=p.data.edge_weight)
    return Sequences(data, k=k, feature_length=None)


def _with_labels(p: Problem) -> Data:
    if not p.same_nodes:
        raise ValueError(
            f"this model carries the training labels of {len(p.data.y):,} nodes, so it needs those "
            f"nodes in their order"
        )
    return p.data


def _decoded(p: Problem, out: Tensor) -> Tensor:
    return out if p.regression else out.softmax(1)


def constant(row: Tensor, p: Problem) -> Tensor:
    return row.expand(p.data.num_nodes, -1)


def network(model: nn.Module, edges: Edges, numbers: Numbers, p: Problem) -> Tensor:
    return _decoded(p, model(features_of(p, numbers), graph_of(p, edges)))


def trees(booster: Booster, p: Problem) -> Tensor:
    return booster.predict(p.inputs.raw_table()).float()


def bgnn(result: BGNNFit, fitted_on: Problem, p: Problem) -> Tensor:
    _with_labels(p)
    table = p.inputs.raw_table()
    x = network_features(fitted_on.data, table=table)
    # Training moved each node's input away from the trees' output. That displacement stays.
    u = result.inputs + (result.booster.predict(table).to(result.inputs) - result.tree_output)
    return _decoded(p, result.model(torch.cat([x, u], 1), p.given))


def label_propagation(alpha: float, p: Problem) -> Tensor:
    return propagation.label_propagation(_with_labels(p), alpha=alpha).nan_to_num(0)


def corrected(p: Problem, base: FittedModel, raw: Tensor, alpha: float, steps: int) -> Tensor:
    """The first stage of C&S, from the raw output of its base."""
    start = (raw if p.regression else base.readout.output(raw.cpu())).to(p.graph.device).float()
    return propagation.correct(_with_labels(p), start, alpha=alpha, steps=steps, graph=p.graph)


def correct_and_smooth(
    base: FittedModel, first: float, second: float, steps: int, p: Problem
) -> Tensor:
    scores = corrected(p, base, base.rerun(p), first, steps)
    return propagation.smooth(p.data, scores, alpha=second, steps=steps, graph=p.graph)


def residual_propagation(hops: int, features: bool, steps: int, p: Problem) -> Tensor:
    kernel, data = kernel_of(p, hops, features), _with_labels(p)
    return propagation.fit_residuals(kernel, data, steps=steps, metric=p.metric.merit).scores


def graph_bert(model: nn.Module, k: int, p: Problem) -> Tensor:
    from gdlbook.graphbert import infer

    return infer(model, sequences_of(p, k)).softmax(1)
