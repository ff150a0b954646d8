"""Run the methods that suit a graph, and choose among them on validation data."""

import copy
import time
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch_geometric.data import Data

from gdlbook._cache import reusable
from gdlbook.metrics.scores import choose_metric
from gdlbook.nodes import labelled
from gdlbook.own_graph.comparing.homophily import Homophily
from gdlbook.own_graph.comparing.leaks import suspect_columns
from gdlbook.own_graph.comparing.problem import Problem
from gdlbook.own_graph.comparing.report import Report
from gdlbook.own_graph.comparing.trials import Trial, assess
from gdlbook.own_graph.wording import PARTS
from gdlbook.own_graph.writing import node_labels
from gdlbook.training import seeded
from gdlbook.training.loop import must_finish
from gdlbook.training.progress import ProgressBar


@reusable()
@torch.enable_grad()
def compare(
    data: Data,
    *,
    metric: str | None = None,
    methods: Sequence[str] | None = None,
    include: Sequence[str] = (),
    seed: int = 0,
) -> Report:
    """Fit the methods that suit the task and its size, and report which to use.

    The methods are ``"constant"``; ``"linear"``, ``"MLP"`` and ``"trees"``, which ignore the
    graph; ``"label propagation"``, ``"C&S"``, ``"RP"``, ``"GCN"``, ``"ChebNet"``, ``"GAT"`` and
    ``"BGNN"``; and on request ``"Graph-BERT"`` and ``"HGCN"``. Each learns from the training nodes
    and picks among a few settings on the validation nodes. None is given a test label.
    Time and memory are at most linear in the number of nodes and edges, except for RP's feature
    kernel, which is quadratic and is used only up to 5,000 nodes. Nodes × classes is limited to
    25 million. An interrupt stops the comparison, and returns a report of the finished methods.

    Parameters
    ----------
    data
        From :func:`read_graph`, or any graph with one target ``y`` and the three masks. The
        methods run on its device; trees always use the CPU.
    metric
        For classes ``"balanced_accuracy"`` (the default: the mean over classes of the share that
        is right), ``"accuracy"``, ``"macro_f1"`` or ``"roc_auc"``, all in per cent. For values
        ``"rmse"`` (the default) or ``"mae"``.
    methods
        Run only these, beside the constant and, for C&S, a linear base.
    include
        Run these too, however slow they may be.
    seed
        For the networks' weights and the trees. The split belongs to ``data``.

    Examples
    --------
    >>> from gdlbook import compare, datasets
    >>> report = compare(datasets.block_model(500, homophily=0.9), methods=["label propagation"])
    >>> report.winner, report.beats_constant
    ('label propagation', True)
    """
    from gdlbook.own_graph.comparing.methods import METHODS  # which loads CatBoost
    from gdlbook.own_graph.comparing.planning import caveats, plan

    _check(data)
    if isinstance(data.x, np.ndarray):
        data = copy.copy(data).update({"x": torch.from_numpy(data.x)})
    scoring = choose_metric(metric, regression=data.y.is_floating_point())
    problem = Problem(data, scoring)
    names, left_out = plan(problem, methods, include)
    trials: dict[str, Trial] = {}
    seconds: dict[str, float] = {}
    cut: list[str] = []
    try:
        with ProgressBar(names, name="Comparing", unit="method") as progress, must_finish():
            for name in progress:
                progress.set_description(f"Trying {name}", refresh=False)
                progress.update(0)
                method, start = METHODS[name], time.perf_counter()
                try:
                    with seeded(seed):
                        candidates = method.search(problem, trials)
                        tried = map(partial(assess, problem, method), candidates)
                        best = max(tried, key=lambda trial: trial.merit)
                    seconds[name], trials[name] = time.perf_counter() - start, best
                except FloatingPointError as error:
                    left_out[name] = f"it failed: {error}"
    except KeyboardInterrupt:
        if not trials:
            raise
        cut = [name for name in names if name not in trials and name not in left_out]
        left_out |= dict.fromkeys(cut, "the comparison was interrupted")

    notes = caveats(problem, list(trials))
    if "table" in data and not problem.inputs.from_table:
        notes.append("data.x no longer matches data.table, so the methods read data.x.")
    test, test_y = (part.cpu().flatten() for part in labelled(data, "test_mask"))
    return Report(
        metric=scoring.label,
        winner=max(trials, key=lambda name: trials[name].merit),
        trials=trials,
        tests={
            name: scoring.estimate(trial.model.readout.scores(trial.raw[test]), test_y)
            for name, trial in trials.items()
        },
        seconds=seconds,
        uses_graph={name: METHODS[name].edges is not None for name in trials},
        homophily=Homophily.of(problem.data),
        left_out=left_out,
        interrupted=cut,
        suspects=suspect_columns(problem),
        notes=notes,
        nodes=node_labels(data, problem.task.outputs),
        target=str(getattr(data, "target_name", "y")),
    )


def _check(data: Data) -> None:
    if not isinstance(data, Data):
        raise TypeError(f"expected the result of read_graph, got {type(data).__name__}")
    if data.y is None:
        raise ValueError("there is nothing to predict; pass target= to read_graph")
    if len(names := getattr(data, "node_names", data.y)) != data.num_nodes:
        raise ValueError(f"data has {data.num_nodes:,} nodes, but {len(names):,} names or labels")
    for part in PARTS:  # the test mask too, before any work is done
        labelled(data, f"{part}_mask")
