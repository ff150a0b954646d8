"""*Boosting rounds* are the trees' half of BGNN: 100 rounds, each of which fits 10 trees of depth 6
to a new target on 60% of the rows and then needs the whole ensemble's output on all rows. A tenth
of the residual stands in for the network's displacement. Our time includes binning.
The peer is the loop of the authors' code: hand CatBoost the raw table, merge the
new block into the ensemble, and predict with all trees. It gets our cheaper tree settings (64 bins,
no row sampling), and the check is the RMSE on the other rows. The whole of `fit_bgnn`, and
`fit_gnn`, race the same network made of PyG's `SAGEConv` on a CSR matrix, from the same weights.
Only housing is real data; its category is a grid square of the map. Trees always run on the CPU."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import torch
from catboost import CatBoost, Pool, sum_models
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer
from torch import nn
from torch_geometric.data import Data
from torch_geometric.nn import SAGEConv
from torch_geometric.utils import to_torch_csr_tensor

from benchmarks.speed_table import agreement
from benchmarks.workloads import synthetic
from gdlbook import datasets
from gdlbook.bgnn import Booster, TableGNN, fit_bgnn, fit_gnn, fit_trees, network_features
from gdlbook.nodes import Task
from gdlbook.tables import encode_table, node_table
from gdlbook.training import descend, seeded

ROUNDS, TREES, EPOCHS = 100, 10, 40
SETTINGS = {
    "depth": 6,
    "learning_rate": 0.1,
    "border_count": 63,
    "bootstrap_type": "No",
    "random_strength": 0,
    "max_ctr_complexity": 1,
    "ctr_target_border_count": 4,
    "allow_writing_files": False,
    "verbose": False,
}


def our_trees(table, train, outputs):
    booster = Booster(table, torch.from_numpy(train), outputs)
    return lambda targets: booster.grow(torch.from_numpy(targets), TREES).numpy()


def their_trees(table, train, outputs):
    threads, rows, ensemble = torch.get_num_threads(), table.iloc[train], None
    categories = list(table.select_dtypes("category"))
    loss = "RMSE" if outputs == 1 else "MultiRMSE"
    fixed = {"iterations": TREES, "loss_function": loss, "thread_count": threads}

    # The default policy averages the category statistics of blocks with different targets, which
    # ruins the predictions.
    merge = partial(sum_models, ctr_merge_policy="KeepAllTables")

    def grow(targets):
        nonlocal ensemble
        pool = Pool(rows, targets.squeeze(), cat_features=categories, thread_count=threads)
        block = CatBoost(SETTINGS | fixed | {"metric_period": TREES}).fit(pool)
        ensemble = block if ensemble is None else merge([ensemble, block])
        return ensemble.predict(table, thread_count=threads).reshape(len(table), outputs)

    return grow


def boost(method, features, y, rounds=ROUNDS):
    """Return the held-out error after the last round."""
    held = np.arange(len(y)) % 5 < 2
    grow, targets = method(features, np.flatnonzero(~held), y.shape[1]), y[~held]
    for _ in range(rounds):
        residual = y - grow(targets)
        targets = 0.1 * residual[~held]
    return np.sqrt(np.mean(residual[held] ** 2))


def random_table(rows, columns, outputs=1):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, columns))
    y = np.sin(2 * x[:, :outputs]) + x[:, -1:] * x[:, -2:-1] / 2
    return pd.DataFrame(x), y + rng.standard_normal(y.shape)


def race_once(table, method, case, ours, peer, theirs):
    """Race two long runs that each return an error, which must agree within 2%."""
    with table.once() as cost:
        error = ours()
    with table.once() as peer_cost:
        peer_error = theirs()
    assert abs(error / peer_error - 1) < 0.02, (error, peer_error)
    check = f"RMSE {error:.3f}; peer {peer_error:.3f}"
    table.record(method, case, cost, peer, peer_cost, check=check)


class PygNetwork(nn.Module):
    """`TableGNN` with PyG's layers, and the weights that seed 0 gives ours."""

    def __init__(self, columns, data):
        super().__init__()
        with seeded(0):
            ours = TableGNN(columns, 1)
        self.embed, self.read, self.convs = ours.embed, ours.read, nn.ModuleList()
        for layer in ours.layers:
            self.convs.append(conv := SAGEConv(32, 32))
            conv.lin_l.weight, conv.lin_l.bias = layer.neighbours.weight, layer.own.bias
            conv.lin_r.weight = layer.own.weight
        with warnings.catch_warnings(action="ignore"):  # torch warns of unchecked CSR
            self.adjacency = to_torch_csr_tensor(data.edge_index, size=data.num_nodes)
        self.to(data.y.device)

    def forward(self, x):
        h = self.embed(x)
        for conv in self.convs:
            h = h + conv(h, self.adjacency).relu()
        return self.read(h)


def our_gnn(data):
    with seeded(0):
        return fit_gnn(data, epochs=EPOCHS).history.best_score


def their_gnn(data):
    task, x = Task(data), network_features(data)
    model, errors = PygNetwork(x.shape[1], data), []
    optimizer = torch.optim.Adam(model.parameters(), 0.01, fused=True)
    for _ in range(EPOCHS // 5):
        for _ in range(5):
            descend(optimizer, task.train_loss(model(x)))
        with torch.no_grad():
            errors.append(float(task.val_loss(model(x))))
    return min(errors)


def our_bgnn(data, rounds=5):
    with seeded(0):
        return fit_bgnn(data, rounds=rounds).history.best_score


def their_bgnn(data, rounds=5):
    task, x = Task(data), network_features(data)
    model, u = PygNetwork(x.shape[1] + 1, data), x.new_zeros(len(x), 1).requires_grad_()
    groups = [{"params": model.parameters()}, {"params": [u], "lr": 0.005}]
    optimizer = torch.optim.Adam(groups, 0.01, fused=True)
    grow, targets, errors = their_trees(data.table, task.train.cpu().numpy(), 1), task.train_y, []
    for _ in range(rounds):
        f = torch.from_numpy(grow(targets.numpy(force=True))).to(x)
        u.data.copy_(f)
        for _ in range(10):
            descend(optimizer, task.train_loss(model(torch.cat([x, u], 1))))
        with torch.no_grad():
            targets = (u - f)[task.train]
            errors.append(float(task.val_loss(model(torch.cat([x, u], 1)))))
    return min(errors)


def our_ensemble(data):
    return fit_trees(data, trees=200).history.best_score


def their_ensemble(data):
    y, masks = data.y.numpy(force=True), (data.train_mask.cpu(), data.val_mask.cpu())
    train, val = (Pool(data.table[mask.numpy()], y[mask]) for mask in masks)
    options = {"iterations": 200, "border_count": 254, "thread_count": torch.get_num_threads()}
    model = CatBoost(SETTINGS | options).fit(train, eval_set=val, early_stopping_rounds=50)
    model.predict(data.table)
    return model.best_score_["validation"]["RMSE"]


def regression(nodes, columns=6, hubs=False):
    data = synthetic(nodes, degree=14, features=columns, hubs=hubs)
    data.table, data.y = pd.DataFrame(data.x.numpy(force=True)), data.y.float()
    return data


def mixed_table(rows, columns=6):
    towns = pd.Categorical(np.random.default_rng(0).integers(20, size=rows).astype(str))
    return random_table(rows, columns)[0].rename(columns=str).assign(town=towns)


def race_encoding(table, rows, columns):
    cells = mixed_table(rows, columns)
    ranks, indicators = QuantileTransformer(subsample=None), OneHotEncoder(sparse_output=False)
    peer = make_column_transformer((ranks, list(cells)[:-1]), (indicators, ["town"]))
    ours, theirs = partial(encode_table, cells), partial(peer.fit_transform, cells)
    check = agreement(ours(), theirs(), tolerance=2e-3)
    case = f"{rows:,} × {columns} and a category"
    table.add("encode_table", case, ours, {"scikit-learn": theirs}, check=check)


def run(table):
    housing = datasets.load("housing")
    value = housing.y.double().numpy()[:, None]
    square = pd.Categorical([f"{lon:.0f} {lat:.0f}" for lon, lat in housing.pos.tolist()])
    for warm_up in our_bgnn, their_bgnn, our_gnn, their_gnn:
        warm_up(regression(100))

    for case, inputs in {
        "Housing, 20,640 × 6": (housing.table, value),
        "Housing with a category": (housing.table.assign(square=square), value),
        "3,000 × 10, three outputs": random_table(3000, 10, 3),
        "2,000 × 50": random_table(2000, 50),
        "100,000 × 6": random_table(100_000, 6),
    }.items():
        ours, theirs = (partial(boost, method, *inputs) for method in (our_trees, their_trees))
        race_once(table, "Boosting rounds", case, ours, "CatBoost, re-binning", theirs)

    for case, data in {
        "3,000 nodes, 40 columns": regression(3000, 40),
        "30,000 nodes with hubs, 6 columns": regression(30_000, hubs=True),
    }.items():
        for method, ours, peer, theirs in [
            ("fit_trees", our_ensemble, "CatBoost", their_ensemble),
            ("fit_gnn", our_gnn, "PyG SAGEConv", their_gnn),
            ("fit_bgnn", our_bgnn, "CatBoost and PyG", their_bgnn),
        ]:
            race_once(table, method, case, partial(ours, data), peer, partial(theirs, data))
    race_encoding(table, 3000, 100)
    race_encoding(table, 200_000, 6)

    for method, prepare, size, complexity in [
        (
            "Boosting rounds",
            lambda n: partial(boost, our_trees, *random_table(n, 6), 5),
            20_000,
            "nd",
        ),
        ("fit_bgnn", lambda n: partial(our_bgnn, regression(n), 1), 5000, "nd + m"),
        ("encode_table", lambda n: partial(encode_table, mixed_table(n)), 50_000, r"nd \log n"),
    ]:
        table.growth(method, prepare, size, unit="nodes", complexity=complexity)
    words = Data(x=torch.empty(100_000, 10_000, layout=torch.sparse_coo), num_nodes=100_000)
    table.refusal("A table of sparse features", partial(node_table, words))
