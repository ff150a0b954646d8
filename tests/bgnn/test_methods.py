import pickle
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from torch import nn
from torch_geometric.data import Data
from torch_geometric.nn import SAGEConv

from gdlbook import Graph, datasets
from gdlbook.bgnn import (
    Booster,
    TableGNN,
    fit_bgnn,
    fit_gnn,
    fit_res_gnn,
    fit_trees,
    methods,
    network_features,
)
from gdlbook.nodes import Task, accuracy, rmse
from gdlbook.training import make_optimizer, seeded
from tests.helpers import arcs, graphs, mask, no_stray_tensors, scramble_test_labels

QUICK = {
    "trees": partial(fit_trees, trees=5, depth=2),
    "gnn": partial(fit_gnn, epochs=10),
    "res_gnn": partial(fit_res_gnn, trees=5, depth=2, epochs=10, folds=2),
    "bgnn": partial(fit_bgnn, rounds=3, steps=3, trees=3, depth=2),
}
each_method = pytest.mark.parametrize("method", QUICK.values(), ids=QUICK)
each_task = pytest.mark.parametrize("regression", [True, False])


def towns(regression, n=90):
    """A graph whose table has numbers, categories, Booleans, gaps and an unusable column."""
    data = datasets.block_model(n, classes=3, features=2, signal=2)
    rng = np.random.default_rng(0)
    data.table = pd.DataFrame(
        {
            "size": np.where(rng.random(n) < 0.1, np.nan, data.x[:, 0].numpy()),
            "town": np.where(rng.random(n) < 0.1, None, data.y.numpy().astype(str)),
            "open": data.x[:, 1].numpy() > 0,
            "late": np.where(data.train_mask.numpy(), np.nan, 1.0),
        }
    )
    if regression:
        data.y = data.y + data.x[:, 0]
    data.x, data.num_nodes = None, n
    return data


def run(method, data, **options):
    with seeded(0):
        return method(data, **options)


@each_method
@each_task
def test_mixed_tables_give_finite_results_that_ignore_test_labels(method, regression, device):
    data = towns(regression).to(device)
    table, y = data.table.copy(), data.y.clone()
    with no_stray_tensors():
        prediction = run(method, data).prediction
    assert prediction.shape == ((90,) if regression else (90, 3))
    assert prediction.isfinite().all()
    assert (prediction.device, prediction.dtype) == (data.y.device, torch.float32)
    assert data.table.equals(table)
    assert torch.equal(data.y, y)
    hidden = data.clone()
    hidden.y[hidden.test_mask] = torch.nan if regression else -1
    for other in scramble_test_labels(data), hidden:
        torch.testing.assert_close(run(method, other).prediction, prediction)


@each_method
@each_task
def test_the_model_gives_the_prediction_again_from_the_raw_table(method, regression, device):
    data = towns(regression)
    data.edge_weight = 1.0 + data.edge_index.sum(0) % 3
    result = run(method, data.to(device))
    model = pickle.loads(pickle.dumps(result.model))
    with no_stray_tensors():
        found = model(data.table, data.edge_index, data.edge_weight)
    torch.testing.assert_close(found, result.prediction)
    with pytest.raises(ValueError, match="pass a DataFrame"):
        model(torch.ones(90, 4), data)


@each_method
def test_a_model_that_read_x_checks_its_width(method):
    data = datasets.block_model(60, features=3)
    with pytest.raises(ValueError, match=r"\(nodes, 3\), got \(60, 4\)"):
        method(data).model(torch.ones(60, 4), data.edge_index)


@pytest.mark.parametrize("name", ["res_gnn", "bgnn"])
def test_other_nodes_get_the_trees_own_output(name):
    data = towns(True)
    result = run(QUICK[name], data)
    twice = pd.concat([data.table] * 2), torch.cat([data.edge_index, data.edge_index + 90], 1)
    with pytest.raises(ValueError, match="new_nodes=True"):
        result.model(*twice)
    first, second = result.model(*twice, new_nodes=True).chunk(2)
    torch.testing.assert_close(first, second)
    assert not torch.allclose(first, result.prediction)
    if name == "bgnn":
        torch.testing.assert_close(first, result.from_trees)


@pytest.mark.parametrize("name", ["gnn", "res_gnn", "bgnn"])
def test_weight_decay_shrinks_the_weights(name):
    fits = [run(QUICK[name], towns(True), weight_decay=decay) for decay in (0, 10)]
    free, decayed = (result.model.network.embed.weight.norm() for result in fits)
    assert decayed < free


@each_method
def test_regression_follows_the_units_shape_and_dtype_of_y(method):
    data = towns(True)
    data.y = torch.stack([data.y, -data.y], 1).double()
    small = run(method, data).prediction
    data.y = 1e5 * data.y - 3e6
    torch.testing.assert_close(run(method, data).prediction, 1e5 * small - 3e6)
    assert (small.shape, small.dtype) == ((90, 2), torch.float64)


@each_method
@each_task
def test_one_training_node_and_no_edges(method, regression):
    data = towns(regression)
    data.train_mask = mask(90, [int(data.train_mask.nonzero()[0])])
    data.edge_index = data.edge_index[:, :0]
    assert method(data).prediction.isfinite().all()


@each_method
def test_bad_masks_are_named(method):
    for change, message in [
        (lambda m: m.long(), "train_mask must be a Boolean"),
        (torch.zeros_like, "train_mask selects no node"),
        (torch.ones_like, "in both train_mask and val_mask"),
    ]:
        data = towns(True)
        data.train_mask = change(data.train_mask)
        with pytest.raises(ValueError, match=message):
            method(data)


def test_bad_options_and_graphs_are_named():
    data = towns(False)
    for options, message in [
        ({"gnn": "mlp"}, "choose from sage"),
        ({"rounds": 0}, "rounds"),
        ({"steps": 0}, "steps"),
        ({"trees": 0}, "trees"),
        ({"depth": 20}, "depth"),
        ({"bins": 1000}, "bins"),
        ({"tree_lr": 2}, "lr"),
        ({"input_lr": -1}, "input_lr"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit_bgnn(data, **options)
    with pytest.raises(ValueError, match="folds"):
        fit_res_gnn(data, folds=1)
    with pytest.raises(TypeError, match="in_channels"):
        fit_gnn(data, gnn=TableGNN(3, 3))
    with pytest.raises(ValueError, match="y holds classes"):
        rmse(data.y, data, "val_mask")
    data.edge_index = torch.tensor([[0, 1, 2], [1, 2, 0]])
    with pytest.raises(ValueError, match="no reverse"):
        fit_bgnn(data, gnn="gcn")
    data.edge_weight = torch.tensor([1.0, -2, 1])
    with pytest.raises(ValueError, match=r"edge 1 \(1 -> 2\)"):
        fit_bgnn(data)
    data.y = data.y * 100_000
    with pytest.raises(ValueError, match=r"y\.float\(\)"):
        fit_bgnn(data)


@pytest.mark.parametrize("gnn", ["sage", "gcn", "gat"])
def test_the_graph_lifts_bgnn_above_trees(gnn):
    data = datasets.block_model(300, classes=2, features=2, signal=0.7, homophily=0.95, seed=1)
    alone = accuracy(fit_trees(data, trees=30).prediction, data, "test_mask")
    together = accuracy(fit_bgnn(data, gnn=gnn, rounds=3).prediction, data, "test_mask")
    assert together > alone + 10


@each_task
@pytest.mark.parametrize("append", [True, False])
def test_the_checkpoint_holds_weights_inputs_and_trees_of_one_round(regression, append):
    data = towns(regression)
    result = fit_bgnn(data, input_lr=0.1, patience=2, trees=2, depth=2, append=append)
    assert len(result.booster.blocks) == result.history.best_epoch < len(result.history.epochs)
    torch.testing.assert_close(result.booster.predict(data.table).float(), result.tree_output)
    task, x = Task(data), network_features(data)[:, : None if append else 0]
    for u, expected in (result.tree_output, result.from_trees), (result.inputs, result.prediction):
        out = result.model.network(torch.cat([x, u], 1), data.edge_index)
        torch.testing.assert_close(task.decode(out), expected)
    assert task.val_loss(out).item() == pytest.approx(result.history.best_score, rel=1e-5)


def test_frozen_inputs_give_res_gnn():
    data = towns(True)
    data.table = data.table[["size", "open"]]
    frozen = run(fit_bgnn, data, input_lr=0, trees=3, steps=5, rounds=4)
    plain = run(fit_res_gnn, data, folds=None, trees=3, epochs=20)
    torch.testing.assert_close(frozen.prediction, plain.prediction)


class Fixed(nn.Module):
    """A network that only multiplies its input by a power of the GCN operator."""

    def __init__(self, in_channels, out_channels, hops):
        super().__init__()
        self.hops, self.unused, self.seen = hops, nn.Parameter(torch.zeros(1)), []

    def forward(self, u, graph):
        self.seen.append(u.detach().clone())
        for _ in range(self.hops):
            u = graph.normalized(self_loops=True) @ u
        return u


def path():
    x, y = torch.randn(2, 12, dtype=torch.float64)
    train = mask(12, [0, 1, 2, 4])
    return Data(
        x=x[:, None], y=y, edge_index=arcs(nx.path_graph(12)), train_mask=train, val_mask=~train
    )


@pytest.mark.parametrize("hops", [0, 1])
def test_one_plain_step_gives_boosting_and_residual_propagation(hops, monkeypatch):
    monkeypatch.setattr(methods, "make_optimizer", partial(make_optimizer, method=torch.optim.SGD))
    monkeypatch.setattr(Task, "_loss", lambda self, out, y: (out - y).square().sum() / 2)
    targets, grow = [], Booster.grow
    monkeypatch.setattr(Booster, "grow", lambda b, t, k: targets.append(t) or grow(b, t, k))
    data = path()
    network = partial(Fixed, hops=hops)
    result = fit_bgnn(data, gnn=network, append=False, steps=1, rounds=2, input_lr=0.3)
    task, (f, u, *_) = Task(data), result.model.network.seen
    a = Graph.from_data(data).normalized(self_loops=True).to_dense().matrix_power(hops)
    residual = torch.zeros_like(f).index_put((task.train,), task.train_y - (a @ f)[task.train])
    torch.testing.assert_close(targets[0], task.train_y)
    torch.testing.assert_close(targets[1], 0.3 * (a.T @ residual)[task.train])
    torch.testing.assert_close(a @ u, a @ f + 0.3 * a @ a.T @ residual)


def test_inputs_move_only_within_reach_of_a_training_node():
    result = fit_bgnn(path(), rounds=2)
    moved = (result.inputs != result.tree_output).flatten()
    assert moved.tolist() == [True] * 7 + [False] * 5


def test_out_of_fold_outputs_hide_a_nodes_own_label():
    data = datasets.block_model(200, features=4)
    data.y = torch.randn(200, dtype=torch.float64)
    data.y[data.val_mask] = data.y[data.train_mask][:40]  # lets the trees run on and memorise
    data.x[data.val_mask] = data.x[data.train_mask][:40]
    options = {"gnn": lambda *sizes: Scaled(), "append": False, "trees": 30, "epochs": 1}

    def correlation(folds):
        u = fit_res_gnn(data, folds=folds, **options).prediction
        return np.corrcoef(u[data.train_mask], data.y[data.train_mask])[0, 1]

    assert correlation(None) > 0.6
    assert abs(correlation(3)) < 0.35


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.factor = nn.Parameter(torch.ones(1))

    def forward(self, u, graph):
        return self.factor * u


@given(graphs())
def test_mean_layer_matches_pyg(graph):
    graph = Graph(graph.edge_index, num_nodes=graph.num_nodes)
    ours, theirs, h = (
        TableGNN(1, 1, hidden=3).layers[0],
        SAGEConv(3, 3),
        torch.randn(graph.num_nodes, 3),
    )
    theirs.lin_l.weight, theirs.lin_l.bias = ours.neighbours.weight, ours.own.bias
    theirs.lin_r.weight = ours.own.weight
    torch.testing.assert_close(ours(h, graph, None), theirs(h, graph.edge_index))


def test_edge_weights_of_one_change_nothing():
    data = towns(True)
    plain = run(QUICK["bgnn"], data).prediction
    data.edge_weight = torch.ones(data.num_edges)
    torch.testing.assert_close(run(QUICK["bgnn"], data).prediction, plain)
