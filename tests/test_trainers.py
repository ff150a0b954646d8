"""The trainers' defaults give right answers on awkward data."""

from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

from gdlbook import bgnn, datasets, generative, links, propagation, read_graph, spectral, training
from gdlbook import message_passing as mp
from gdlbook.graphbert import train_graph_bert
from gdlbook.hyperbolic import HGCN
from gdlbook.nodes import accuracy, fit_classifier
from gdlbook.training import loop
from gdlbook.whole_graphs import collate, fit_graphs
from tests.helpers import arcs, mask

TRAINERS = {
    "any model": lambda d: fit_classifier(spectral.GCN(d.x.shape[1], 2), d),
    "GCN": spectral.train_gcn,
    "signals": lambda d: spectral.fit_signals(torch.nn.Linear(d.x.shape[1], 2), d, epochs=30),
    "base": propagation.fit_base_model,
    "FastGCN": partial(mp.train_fastgcn, steps=100),
    "MixHop": lambda d: mp.fit_mixhop(mp.MixHop(d.x.shape[1], 2), d, epochs=100),
    "GAT": lambda d: mp.fit_gat(mp.GAT(d.x.shape[1], 2), d, epochs=150),
    "Graph-BERT": partial(train_graph_bert, k=3, epochs=25),
    "Bayesian base": generative.base_gcn,
    "trees": partial(bgnn.fit_trees, trees=50),
    "table GNN": partial(bgnn.fit_gnn, epochs=50),
}
CLASSIFIERS = {name: lambda d, run=run: run(d).prediction for name, run in TRAINERS.items()}
CLASSIFIERS["RP"] = propagation.residual_propagation


def two_blocks(**options):
    return datasets.block_model(300, classes=2, homophily=0.9, **options)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_four_validation_nodes_do_not_keep_an_untrained_model(name):
    data = two_blocks(signal=3)
    data.val_mask = mask(300, data.val_mask.nonzero().flatten()[:4].tolist())
    found = training.repeat(lambda _: accuracy(CLASSIFIERS[name](data), data, "test_mask"), seeds=2)
    assert min(found.values) > 90


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("masks", [("train", "val"), ("train", "test"), ("val", "test")])
def test_overlapping_masks_are_refused(name, masks):
    data, (first, second) = two_blocks(), (f"{part}_mask" for part in masks)
    data[second] = data[first]
    with pytest.raises(ValueError, match=f"is in both {first} and {second}"):
        CLASSIFIERS[name](data)


def test_a_last_fit_may_use_every_label_but_cannot_be_scored_on_them():
    data = two_blocks()
    data.train_mask = data.train_mask | data.val_mask
    scores = propagation.label_propagation(data)
    assert accuracy(scores, data, "test_mask") > 90
    with pytest.raises(ValueError, match="in both train_mask and val_mask"):
        accuracy(scores, data, "val_mask")


@pytest.mark.parametrize("name", ["GCN", "FastGCN", "MixHop", "Graph-BERT", "Bayesian base"])
@pytest.mark.parametrize("source", ["read_graph", "raw units"])
def test_features_that_are_not_counts_survive(name, source):
    data = two_blocks(degree=1)
    income = 40_000 + 30_000 * data.y + 5_000 * torch.randn(300)
    data.x = income[:, None].round()
    if source == "read_graph":
        nodes = pd.DataFrame({"id": range(300), "income": income, "y": data.y})
        data = read_graph(pd.DataFrame(data.edge_index.T.numpy()), nodes, target="y", verbose=False)
    with training.seeded(0):
        assert accuracy(CLASSIFIERS[name](data), data, "test_mask") > 85


def test_word_counts_are_scaled_by_row_and_a_constant_gives_way_to_the_identity():
    data = datasets.load("cora")
    scale = generative.base_gcn(data, epochs=1).model.scale
    assert torch.allclose(scale(data.x).row_sums(), torch.tensor(1.0))
    data = two_blocks()
    data.x = torch.ones(300, 1)
    assert accuracy(spectral.train_gcn(data).prediction, data, "test_mask") > 90


@pytest.mark.parametrize("name", ["GCN", "GAT", "base", "FastGCN"])
def test_a_class_that_only_validation_has_is_just_wrong(name):
    data = two_blocks(signal=3)
    data.y[data.val_mask.nonzero()[0]] = 2
    assert accuracy(CLASSIFIERS[name](data), data, "test_mask") > 90


@pytest.mark.parametrize(
    "run",
    [
        generative.bayesian_gcn,
        generative.nonparametric_gcn,
        partial(train_graph_bert, pretrain_steps=99),
    ],
)
def test_an_interrupt_in_an_early_stage_ends_the_job(run, monkeypatch):
    evaluations, read = iter(range(10**6)), loop._read

    def interrupt(evaluation):
        if next(evaluations) == 1:
            raise KeyboardInterrupt
        return read(evaluation)

    monkeypatch.setattr(loop, "_read", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(datasets.block_model(40))


@pytest.mark.parametrize("x", [None, torch.ones(400, 1), torch.zeros(400, 1)])
def test_a_vgae_without_features_learns_from_the_structure(x):
    split = links.split_edges(datasets.block_model(400, classes=10, homophily=1.0))
    with training.seeded(0):
        score = generative.fit_vgae(model := generative.VGAE(1), x, split, epochs=60).score
    assert links.link_metrics(score, split, "test")["AUC"] > 85
    assert torch.equal(model.decode(model(x, split.graph), split.test), score(split.test))


def test_link_models_that_cannot_work_without_features_say_so():
    data, ones = datasets.block_model(100), torch.ones(100, 1)
    with pytest.raises(ValueError, match="every node has the same"):
        links.fit_link_predictor(HGCN(1), ones, links.split_edges(data), epochs=5)
    with pytest.raises(ValueError, match="every node has the same"):
        generative.fit_growing(generative.VGAE(1), ones, generative.split_nodes(data))


def shapes(labels):
    """Paths, cycles and stars in turn."""
    makers = nx.path_graph, nx.cycle_graph, nx.star_graph
    graphs = [makers[i % len(labels)](4 + i // 3 % 5) for i in range(60)]
    return [
        Data(torch.ones(len(g), 1), arcs(g), y=torch.tensor([labels[i % len(labels)]]))
        for i, g in enumerate(graphs)
    ]


@pytest.mark.parametrize("network", [mp.NeuralFingerprint, mp.GatedGraphNetwork])
@pytest.mark.parametrize("labels", [[0, 1, 2], [False, True]])
def test_whole_graphs_with_integer_labels_are_classified(network, labels):
    graphs = shapes(labels)
    with training.seeded(0):
        fit = fit_graphs(model := network(1), graphs[:36], graphs[36:48], batch_size=12)
    batch = collate(graphs[48:])
    assert fit.history.best_score == 100
    assert model(batch).shape == (12, len(labels))
    assert torch.equal(model(batch).argmax(1), batch.y.long())
    (fresh := network(1).eval()).set_outputs(len(labels))
    fresh.load_state_dict(model.state_dict())
    assert torch.equal(fresh(batch), model(batch))


@pytest.mark.parametrize("labels", [[-1, 1], [100, 250]])
def test_whole_numbers_that_are_no_classes_are_refused(labels):
    with pytest.raises(ValueError, match=r"y\.float\(\) for regression"):
        fit_graphs(mp.NeuralFingerprint(1), shapes(labels)[:40], shapes(labels)[40:])


@pytest.mark.parametrize("steps", [5, 50, 400])
@pytest.mark.parametrize("alpha", [0.5, 0.99])
def test_a_constant_target_is_propagated_unchanged_along_a_long_path(steps, alpha):
    y, train = torch.full((501,), 500.0), mask(501, [0, 10])
    data = Data(edge_index=arcs(nx.path_graph(500)), y=y, train_mask=train, num_nodes=501)
    found = propagation.label_propagation(data, alpha=alpha, steps=steps).flatten()
    np.testing.assert_allclose(found[:500], 500, rtol=1e-5)
    assert found[500].isnan()  # no label reaches it
    np.testing.assert_allclose(propagation.residual_propagation(data, steps=steps), 500)
    base = propagation.correct(data, y - 1, alpha=alpha, steps=steps)
    assert ((base > 498.99) & (base < 500.01)).all()


def test_a_column_in_large_units_does_not_drown_the_others():
    data = two_blocks(degree=0)
    data.x = torch.stack([data.y + 0.1 * torch.randn(300), 1e5 * torch.randn(300)], 1)
    for name in "RP", "GCN", "base":
        assert accuracy(CLASSIFIERS[name](data), data, "test_mask") > 90, name


def test_a_gat_with_too_few_outputs_does_not_train():
    with pytest.raises(IndexError, match="out of bounds"):
        mp.fit_gat(mp.GAT(16, 2), datasets.block_model(60, classes=4), epochs=1)
