"""The methods that ``compare`` knows: the settings that each tries, and when it is left out."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import TypeVar

import torch
from torch import Tensor, nn

from gdlbook import propagation
from gdlbook.bgnn import fit_bgnn, fit_trees
from gdlbook.own_graph import reruns
from gdlbook.own_graph.networks import GAT, train_network
from gdlbook.own_graph.problem import Problem
from gdlbook.own_graph.trials import Rerun, Trial
from gdlbook.sparse import SparseMatrix
from gdlbook.spectral import GCN, ChebConv, GCNConv
from gdlbook.spectral.gcn import Layer

T = TypeVar("T")
# A search is given the problem, and the best trial of each method that ran before it.
Search = Callable[[Problem, dict[str, Trial]], Iterator[Trial]]

# Effort follows the problem's size, roughly its nodes plus arcs, and never the clock, so that a
# seed gives the same result on a busy machine.
SMALL, LARGE = 100_000, 1_000_000
MOST_GAT_ARCS, MOST_TREE_WORK, MOST_KERNEL_NODES = 300_000, 1_000, 5_000


def _by_size(problem: Problem, small: T, medium: T, large: T) -> T:
    return small if problem.size <= SMALL else medium if problem.size <= LARGE else large


@torch.no_grad()
def _try(p: Problem, settings: dict[str, object], fitted: object, rerun: Rerun) -> Trial:
    return p.assess(settings, rerun(p), fitted, rerun)


def _constant(p: Problem, _: dict[str, Trial]) -> Iterator[Trial]:
    if p.regression:
        for rule, value in ("mean", p.centre), ("median", float(p.train_y.median())):
            row = p.train_y.new_tensor([(value - p.centre) / p.scale], dtype=torch.float64)
            yield _try(p, {"rule": rule}, value, partial(reruns.constant, row))
    else:
        rerun = partial(reruns.constant, p.shares)
        yield _try(p, {"rule": "commonest class"}, p.shares, rerun)


def _networks(
    p: Problem, family: Callable[..., nn.Module], edges: reruns.Edges, *, tries: int = 2
) -> Iterator[Trial]:
    """Try a light and a heavy penalty. Many sparse columns, such as words, need the heavy one."""
    light, heavy = {"dropout": 0.0, "prior": 0.5}, {"dropout": 0.5, "prior": 10.0}
    x, epochs = p.inputs.scaled, _by_size(p, 200, 200, 100)
    wide = isinstance(x, SparseMatrix) and p.columns > 100
    grid = [heavy, {"dropout": 0.5, "prior": 2.0}] if wide else [light, heavy]
    for settings in grid[: _by_size(p, 2, tries, 1)]:
        build, graph = partial(family, dropout=settings["dropout"]), reruns.graph_of(p, edges)
        model = train_network(p, build, x, graph, prior=settings["prior"], epochs=epochs)
        rerun = partial(reruns.network, model, edges, "ranks")
        yield _try(p, dict(settings), model, rerun)


def _linear(p: Problem, _: dict[str, Trial]) -> Iterator[Trial]:
    # Ranks resist outliers, but only the values themselves can extrapolate.
    grid: list[tuple[reruns.Numbers, float]] = [("ranks", 2.0), ("ranks", 20.0)]
    for numbers, prior in grid + [("values", 2.0)] * p.inputs.has_amounts:
        x = reruns.features_of(p, numbers)
        model = train_network(p, propagation.BaseModel, x, None, prior=prior, epochs=200)
        rerun = partial(reruns.network, model, None, numbers)
        yield _try(p, {"prior": prior, "numbers": numbers}, model, rerun)


class _Dense(nn.Linear):
    """A layer that ignores the graph, and so turns a GCN into an MLP."""

    def forward(self, x: Tensor, graph: object = None) -> Tensor:
        return x @ self.weight.T + self.bias


def _mlp(p: Problem, _: dict[str, Trial]) -> Iterator[Trial]:
    return _networks(p, partial(GCN, hidden=32, layer=_Dense), None)


def _convolutions(p: Problem, _: dict[str, Trial], *, layer: Layer) -> Iterator[Trial]:
    return _networks(p, partial(GCN, hidden=32, layer=layer), "two-way")


def _gat(p: Problem, _: dict[str, Trial]) -> Iterator[Trial]:
    return _networks(p, GAT, "as given", tries=1)


def _trees(p: Problem, _: dict[str, Trial]) -> Iterator[Trial]:
    most = 1000 if p.columns * p.outputs <= 100 else 300
    for depth in _by_size(p, (4, 6), (4, 6), (6,)):
        result = fit_trees(p.data, depth=depth, trees=_by_size(p, most, most, 300))
        rerun = partial(reruns.trees, result.model)
        yield p.assess({"depth": depth}, result.prediction, result.model, rerun)


def _bgnn(p: Problem, _: dict[str, Trial]) -> Iterator[Trial]:
    rounds, patience = _by_size(p, (60, 6), (100, 10), (15, 3))
    for input_lr in _by_size(p, (0.005, 0.02), (0.005,), (0.005,)):
        result = fit_bgnn(p.directed, input_lr=input_lr, rounds=rounds, patience=patience)
        rerun = partial(reruns.bgnn, result, p)
        yield p.assess({"input_lr": input_lr}, result.prediction, result, rerun)


def _label_propagation(p: Problem, _: dict[str, Trial]) -> Iterator[Trial]:
    for alpha in 0.5, 0.9, 0.99:
        raw = propagation.label_propagation(p.data, alpha=alpha)
        rerun = partial(reruns.label_propagation, alpha)
        trial = p.assess({"alpha": alpha}, raw.nan_to_num(0), None, rerun)
        yield replace(trial, reached=~raw[:, 0].isnan().cpu()) if p.regression else trial


def _correct_and_smooth(p: Problem, earlier: dict[str, Trial]) -> Iterator[Trial]:
    # The best base may fit its training nodes too well to leave errors worth spreading.
    bases = [name for name in ("linear", "MLP", "trees") if name in earlier]
    if not bases:
        raise FloatingPointError("no base model could be fitted")
    best = max(bases, key=lambda name: earlier[name].merit)
    alphas = _by_size(p, (0, 0.5, 0.8, 0.95), (0, 0.5, 0.8, 0.95), (0, 0.5, 0.8))
    steps = _by_size(p, 50, 50, 20)
    for name, first in product(dict.fromkeys([bases[0], best]), alphas):
        base = earlier[name].model
        corrected = reruns.corrected(p, base, earlier[name].raw, first, steps)
        for second in alphas:
            scores = propagation.smooth(p.data, corrected, alpha=second, steps=steps, graph=p.graph)
            settings = {"base": name, "correct_alpha": first, "smooth_alpha": second}
            rerun = partial(reruns.correct_and_smooth, base, first, second, steps)
            yield p.assess(settings, scores, base, rerun)


def _residual_propagation(p: Problem, _: dict[str, Trial]) -> Iterator[Trial]:
    grid = [(2, False, 100), (6, False, _by_size(p, 100, 100, 30))]
    if p.has_features and p.data.num_nodes <= MOST_KERNEL_NODES:
        steps = 10_000 if len(p.train) <= 1000 else 1000  # few labels allow a closed form
        grid += [(hops, True, steps) for hops in (1, 2)]
    for hops, features, steps in grid:
        kernel = reruns.kernel_of(p, hops, features)
        result = propagation.fit_residuals(kernel, p.data, steps=steps, metric=p.metric.merit)
        settings = {"hops": hops, "features": features, "steps": result.step}
        rerun = partial(reruns.residual_propagation, hops, features, steps)
        trial = p.assess(settings, result.scores, result, rerun)
        if p.regression and not features:
            arrived = kernel.from_nodes(p.train, result.scores.new_ones(len(p.train), 1))
            trial = replace(trial, reached=arrived.flatten().cpu() > 0)
        yield trial


def _graph_bert(p: Problem, _: dict[str, Trial]) -> Iterator[Trial]:
    from gdlbook import graphbert  # it compiles code on import

    for k in _by_size(p, (7, 15), (7,), (7,)):
        sequences = reruns.sequences_of(p, k)
        with p.graph.device:
            model = graphbert.GraphBert(graphbert.Encoder(p.columns), p.outputs)
        graphbert.fine_tune(model, sequences, p.data, epochs=60, patience=15)
        raw = graphbert.infer(model, sequences).softmax(1)
        yield p.assess({"k": k}, raw, model, partial(reruns.graph_bert, model, k))


def _hgcn(p: Problem, _: dict[str, Trial]) -> Iterator[Trial]:
    from gdlbook.hyperbolic import HGCN  # geoopt is slow to import

    return _networks(p, partial(HGCN, hidden=32), "two-way")


@dataclass(frozen=True)
class Method:
    """A search over settings, and what it needs."""

    search: Search
    uses_graph: bool = True
    needs_features: bool = True
    on_request: bool = False


# From simple to elaborate, since a tie in both score and loss goes to the earlier.
METHODS = {
    "constant": Method(_constant, uses_graph=False, needs_features=False),
    "linear": Method(_linear, uses_graph=False),
    "MLP": Method(_mlp, uses_graph=False),
    "trees": Method(_trees, uses_graph=False),
    "label propagation": Method(_label_propagation, needs_features=False),
    "C&S": Method(_correct_and_smooth),
    "RP": Method(_residual_propagation, needs_features=False),
    "GCN": Method(partial(_convolutions, layer=GCNConv)),
    "ChebNet": Method(partial(_convolutions, layer=ChebConv)),
    "GAT": Method(_gat),
    "BGNN": Method(_bgnn),
    "Graph-BERT": Method(_graph_bert, on_request=True),
    "HGCN": Method(_hgcn, on_request=True),
}


def plan(
    p: Problem, methods: Sequence[str] | None, include: Sequence[str]
) -> tuple[list[str], dict[str, str]]:
    """Return the methods to run, and the reason for leaving out each of the others."""
    asked = _recognised(methods or ()) | _recognised(include)
    asked |= {"constant"} | ({"linear"} if "C&S" in asked else set())
    left_out = {}
    for name, method in METHODS.items():
        if methods is not None and name not in asked:
            left_out[name] = "not listed in methods="
        elif method.needs_features and not p.has_features:
            left_out[name] = "it needs node features that vary"
        elif method.uses_graph and p.arcs == 0:
            left_out[name] = "the graph has no edges"
        elif name == "Graph-BERT" and p.regression:
            left_out[name] = "it only classifies"
        elif name not in asked and (cost := _too_costly(name, p)):
            left_out[name] = f"{cost} (include= overrides this)"
    return [name for name in METHODS if name not in left_out], left_out


def _too_costly(name: str, p: Problem) -> str | None:
    if METHODS[name].on_request:
        return "run only on request"
    if name == "GAT" and p.arcs > MOST_GAT_ARCS:
        return f"slow on more than {MOST_GAT_ARCS // 2:,} edges"
    if name in ("trees", "BGNN") and p.columns * p.outputs > MOST_TREE_WORK:
        return f"trees are slow on {p.columns:,} features" + f" and {p.outputs} classes" * (
            not p.regression
        )
    return None


def _recognised(names: Sequence[str]) -> set[str]:
    known = {name.casefold(): name for name in METHODS}
    names = [names] if isinstance(names, str) else names
    if unknown := [name for name in names if str(name).casefold() not in known]:
        raise ValueError(f"no method {unknown[0]!r}; choose from {', '.join(METHODS)}")
    return {known[name.casefold()] for name in names}


def caveats(p: Problem, ran: list[str]) -> list[str]:
    """Say where a method was given less than the user might assume."""
    remarks = {
        "Only GAT and BGNN follow the edges' directions; the others take them as two-way.": (
            p.is_directed
        ),
        f"RP ignores the features on more than {MOST_KERNEL_NODES:,} nodes.": (
            "RP" in ran and p.has_features and p.data.num_nodes > MOST_KERNEL_NODES
        ),
        "On a graph of this size, the costly methods try one setting.": SMALL < p.size <= LARGE,
        "On a graph of this size, the costly methods try one setting and stop early.": (
            p.size > LARGE
        ),
    }
    return [remark for remark, applies in remarks.items() if applies]
