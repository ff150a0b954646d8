"""The methods that ``compare`` knows, and the settings that each tries."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

from torch import Tensor, nn
from torch_geometric.data import Data

from gdlbook import propagation
from gdlbook.bgnn import fit_bgnn, fit_trees
from gdlbook.bgnn.models import TableScaler
from gdlbook.graph import Graph
from gdlbook.nodes import NodeModel, Scaler
from gdlbook.own_graph.comparing.networks import Dense, EmbeddedAttention, train_network
from gdlbook.own_graph.comparing.problem import Problem, on_graph
from gdlbook.own_graph.comparing.trials import Candidate, FittedModel, Method, Trial
from gdlbook.sparse import SparseMatrix, compact
from gdlbook.spectral import GCN, ChebConv

Earlier = dict[str, Trial]

# Effort follows the problem's size, roughly its nodes plus arcs, and never the clock, so that a
# seed gives the same result on a busy machine.
SMALL, LARGE = 100_000, 1_000_000
MOST_KERNEL_NODES = 5_000


def _by_size[T](problem: Problem, small: T, medium: T, large: T) -> T:
    return small if problem.size <= SMALL else medium if problem.size <= LARGE else large


def _constant(p: Problem, _: Earlier) -> Iterator[Candidate]:
    rows = {"commonest class": p.constant}
    if p.task.regression:
        rows = {"mean": p.constant, "median": p.train_y.median().double().view(1)}
    for rule, row in rows.items():
        raw = row.expand(p.data.num_nodes, -1)
        yield Candidate({"rule": rule}, raw, partial(_always, row), reads=None)


def _always(row: Tensor, x: None, graph: None) -> Tensor:
    return row[None]


def _scaler(p: Problem) -> Scaler:
    """Standardise dense columns. Sparse rows get the length of Cora's, which the priors suit."""
    x = compact(p.data.x)
    return Scaler(x, length=4) if isinstance(x, SparseMatrix) else Scaler(x[p.task.train])


def _linear(p: Problem, _: Earlier) -> Iterator[Candidate]:
    train = partial(train_network, propagation.BaseModel, p.task, graph=None, epochs=200)
    for prior in 2.0, 20.0:
        fit = train(p.data.x, scale=_scaler(p), prior=prior)
        yield Candidate({"prior": prior, "numbers": "ranks"}, fit.prediction, fit.model)
    if p.inputs.has_amounts:  # ranks resist outliers, but only the values can extrapolate
        fit = train(p.data.table, scale=TableScaler(p.data, p.task, "standard"), prior=2.0)
        yield Candidate({"prior": 2.0, "numbers": "values"}, fit.prediction, fit.model, "table")


def _networks(
    p: Problem, family: Callable[..., nn.Module], graph: Graph | None, *, tries: int = 2
) -> Iterator[Candidate]:
    """Try a light and a heavy penalty. Many sparse columns, such as words, need the heavy one."""
    x, epochs = compact(p.data.x), _by_size(p, 200, 200, 100)
    wide = isinstance(x, SparseMatrix) and p.columns > 100
    grid = [(0.5, 10.0), (0.5, 2.0)] if wide else [(0.0, 0.5), (0.5, 10.0)]
    for dropout, prior in grid[: _by_size(p, 2, tries, 1)]:
        build = partial(family, dropout=dropout)
        fit = train_network(build, p.task, x, graph, scale=_scaler(p), prior=prior, epochs=epochs)
        yield Candidate({"dropout": dropout, "prior": prior}, fit.prediction, fit.model)


def _mlp(p: Problem, _: Earlier) -> Iterator[Candidate]:
    return _networks(p, partial(GCN, hidden=32, layer=Dense), None)


def _gcn(p: Problem, _: Earlier) -> Iterator[Candidate]:
    return _networks(p, partial(GCN, hidden=32), p.graph)


def _chebnet(p: Problem, _: Earlier) -> Iterator[Candidate]:
    return _networks(p, partial(GCN, hidden=32, layer=ChebConv), p.graph)


def _gat(p: Problem, _: Earlier) -> Iterator[Candidate]:
    return _networks(p, EmbeddedAttention, p.given, tries=1)


def _hgcn(p: Problem, _: Earlier) -> Iterator[Candidate]:
    from gdlbook.hyperbolic import HGCN  # geoopt is slow to import

    return _networks(p, partial(HGCN, hidden=32), p.graph)


def _graph_bert(p: Problem, _: Earlier) -> Iterator[Candidate]:
    from gdlbook.graphbert import train_graph_bert  # it compiles code on import

    for k in _by_size(p, (7, 15), (7,), (7,)):
        fit = train_graph_bert(p.data, k=k, epochs=60, patience=15)
        model = NodeModel(fit.model, decode=p.task.decode)
        yield Candidate({"k": k}, model.decode(fit.prediction), model)


def _trees(p: Problem, _: Earlier) -> Iterator[Candidate]:
    most = 1000 if p.columns * p.task.outputs <= 100 else 300
    for depth in _by_size(p, (4, 6), (4, 6), (6,)):
        fit = fit_trees(p.data, depth=depth, trees=_by_size(p, most, most, 300))
        yield Candidate({"depth": depth}, fit.prediction, fit.model, "table")


def _bgnn(p: Problem, _: Earlier) -> Iterator[Candidate]:
    data, (rounds, patience) = on_graph(p.data, p.given), _by_size(p, (60, 6), (100, 10), (15, 3))
    for input_lr in _by_size(p, (0.005, 0.02), (0.005,), (0.005,)):
        fit = fit_bgnn(data, input_lr=input_lr, rounds=rounds, patience=patience)
        yield Candidate({"input_lr": input_lr}, fit.prediction, fit.model, "table")


def _label_propagation(p: Problem, _: Earlier) -> Iterator[Candidate]:
    for alpha in 0.5, 0.9, 0.99:
        raw = propagation.label_propagation(p.data, alpha=alpha)  # NaN where no value arrives
        fill = float(p.constant[0])
        model, reached = partial(_spread_labels, p.data, alpha, fill), ~raw[:, 0].isnan()
        yield Candidate({"alpha": alpha}, raw.nan_to_num(fill), model, None, reached)


def _spread_labels(data: Data, alpha: float, fill: float, x: None, graph: Graph) -> Tensor:
    return propagation.label_propagation(on_graph(data, graph), alpha=alpha).nan_to_num(fill)


def _correct_and_smooth(p: Problem, earlier: Earlier) -> Iterator[Candidate]:
    # The best base may fit its training nodes too well to leave errors worth spreading.
    bases = [name for name in ("linear", "MLP", "trees") if name in earlier]
    if not bases:
        raise FloatingPointError("no base model could be fitted")
    best = max(bases, key=lambda name: earlier[name].merit)
    alphas = _by_size(p, (0, 0.5, 0.8, 0.95), (0, 0.5, 0.8, 0.95), (0, 0.5, 0.8))
    steps = _by_size(p, 50, 50, 20)
    for name, first in product(dict.fromkeys([bases[0], best]), alphas):
        base, start = earlier[name].model, earlier[name].output.to(p.task.device, p.task.dtype)
        corrected = propagation.correct(p.data, start, alpha=first, steps=steps, graph=p.graph)
        for second in alphas:
            scores = propagation.smooth(p.data, corrected, alpha=second, steps=steps, graph=p.graph)
            stages = {"correct_alpha": first, "smooth_alpha": second}
            model = partial(_repair_base, p, base, steps=steps, **stages)
            yield Candidate({"base": name} | stages, scores, model, base.reads)


def _repair_base(p: Problem, base: FittedModel, x: Any, graph: Graph, **options: Any) -> Tensor:
    start = base.readout.output(base.fitted(x, None).cpu()).to(p.task.device, p.task.dtype)
    return propagation.correct_and_smooth(on_graph(p.data, graph), start, **options)


def _residual_propagation(p: Problem, _: Earlier) -> Iterator[Candidate]:
    grid, train = [(2, False, 100), (6, False, _by_size(p, 100, 100, 30))], p.task.train
    if p.columns and p.data.num_nodes <= MOST_KERNEL_NODES:
        steps = 10_000 if len(train) <= 1000 else 1000  # few labels allow a closed form
        grid += [(hops, True, steps) for hops in (1, 2)]
    for hops, features, steps in grid:
        kernel = propagation.PropagationKernel(p.graph, p.data.x if features else None, hops=hops)
        fit = propagation.fit_residuals(kernel, p.data, steps=steps, metric=p.metric.merit)
        reached = None
        if p.task.regression and not features:
            reached = kernel.from_nodes(train, fit.prediction.new_ones(len(train), 1))[:, 0] > 0
        settings = {"hops": hops, "features": features, "steps": fit.history.best_epoch}
        yield Candidate(settings, fit.prediction, fit.model, "x" if features else None, reached)


# From simple to elaborate, since a tie in both score and loss goes to the earlier.
METHODS = {
    "constant": Method(_constant, edges=None, needs_features=False),
    "linear": Method(_linear, edges=None),
    "MLP": Method(_mlp, edges=None),
    "trees": Method(_trees, edges=None),
    "label propagation": Method(_label_propagation, needs_features=False, transductive=True),
    "C&S": Method(_correct_and_smooth, transductive=True),
    "RP": Method(_residual_propagation, needs_features=False, transductive=True),
    "GCN": Method(_gcn),
    "ChebNet": Method(_chebnet),
    "GAT": Method(_gat, edges="as given"),
    "BGNN": Method(_bgnn, edges="as given", transductive=True),
    "Graph-BERT": Method(_graph_bert, on_request=True),
    "HGCN": Method(_hgcn, on_request=True),
}
