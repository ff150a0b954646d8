import dataclasses
import itertools

import networkx as nx
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score
from torch import nn

from gdlbook import Graph, datasets
from gdlbook.links import (
    NonEdges,
    auc,
    average_precision,
    common_neighbours,
    fit_link_predictor,
    link_metrics,
    split_edges,
)
from gdlbook.spectral.layers import GCNConv
from gdlbook.training import seeded
from tests.helpers import from_networkx, graphs, karate, no_stray_tensors

quick = settings(max_examples=30, derandomize=True, deadline=None)


def as_set(pairs):
    return set(map(tuple, pairs.T.tolist()))


def both_ways(pairs):
    return as_set(pairs) | as_set(pairs.flip(0))


class InnerProduct(GCNConv):
    def decode(self, z, pairs):
        return (z[pairs[0]] * z[pairs[1]]).sum(1)


@pytest.mark.parametrize("seed", range(3))
def test_a_split_partitions_the_edges_and_hides_both_directions(seed):
    data = karate()
    split = split_edges(data, val=0.1, test=0.2, seed=seed)
    parts = split.train, split.val, split.test
    assert [part.shape[1] for part in parts] == [54, 8, 16]
    assert both_ways(torch.cat(parts, 1)) == as_set(data.edge_index)
    assert as_set(split.graph.edge_index) == both_ways(split.train)
    negatives = both_ways(torch.cat([split.val_negative, split.test_negative], 1))
    assert len(negatives) == 2 * 24
    assert not negatives & as_set(data.edge_index)


def test_the_seed_alone_decides_the_split():
    first, again, other = (split_edges(karate(), seed=seed) for seed in (0, 0, 1))
    assert torch.equal(first.test, again.test)
    assert torch.equal(first.test_negative, again.test_negative)
    assert not torch.equal(first.test, other.test)


def test_a_split_keeps_weights_and_isolated_nodes_and_drops_loops():
    arcs = torch.cat([karate().edge_index, torch.tensor([[3], [3]])], 1)
    seen = split_edges(Graph(arcs, arcs.sum(0).float(), num_nodes=40)).graph
    assert seen.num_nodes == 40
    assert (3, 3) not in as_set(seen.edge_index)
    assert torch.equal(seen.edge_weight.long(), seen.edge_index.sum(0))


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (Graph(torch.tensor([[0, 1, 2], [1, 2, 0]])), {}, "to_undirected"),
        (from_networkx(nx.empty_graph(5)), {}, "no val edge"),
        (from_networkx(nx.path_graph(30)), {"val": 0.5, "test": 0.6}, "no train edge"),
        (from_networkx(nx.path_graph(30)), {"test": -0.1}, "no test edge"),
        (from_networkx(nx.complete_graph(9)), {}, "non-edges"),
    ],
)
def test_impossible_splits_are_refused(graph, options, message):
    with pytest.raises(ValueError, match=message):
        split_edges(graph, **options)


@quick
@given(graphs())
def test_non_edges_are_numbered_exactly_once(graph):
    non_edges = NonEdges(graph)
    expected = set(itertools.combinations(range(graph.num_nodes), 2)) - as_set(graph.edge_index)
    assert non_edges.count == len(expected)
    assert as_set(non_edges[torch.arange(non_edges.count)]) == expected


def test_numbering_stays_exact_where_the_square_root_rounds():
    j = torch.arange(2**31 - 1000, 2**31 - 1)
    pairs = torch.stack([torch.cat([0 * j, j - 1]), j.repeat(2)])
    places = pairs[1] * (pairs[1] - 1) // 2 + pairs[0]
    assert torch.equal(NonEdges(from_networkx(nx.empty_graph(2)))[places], pairs)


def test_sampling_is_uniform_and_refuses_a_complete_graph():
    counts = (
        NonEdges(from_networkx(nx.path_graph(5))).sample(6000).unique(dim=1, return_counts=True)
    )
    assert len(counts[1]) == 6
    assert (counts[1] - 1000).abs().max() < 120
    with pytest.raises(ValueError, match="complete"):
        NonEdges(from_networkx(nx.complete_graph(4))).sample(1)


@quick
@given(*[st.lists(st.integers(0, 6), min_size=1, max_size=20)] * 2)
def test_measures_match_scikit_learn_with_ties(positive, negative):
    truth, scores = [1] * len(positive) + [0] * len(negative), positive + negative
    ours = torch.tensor(positive), torch.tensor(negative)
    assert auc(*ours) == pytest.approx(100 * roc_auc_score(truth, scores))
    assert average_precision(*ours) == pytest.approx(100 * average_precision_score(truth, scores))


def test_bad_scores_are_refused():
    with pytest.raises(FloatingPointError, match="NaN"):
        auc(torch.tensor([torch.nan]), torch.zeros(1))
    with pytest.raises(ValueError, match="non-empty vector"):
        average_precision(torch.zeros(2), torch.zeros(0))
    with pytest.raises(ValueError, match="'val' or 'test'"):
        link_metrics(lambda pairs: pairs[0], split_edges(karate()), "train")


def test_common_neighbours_match_networkx():
    club, pairs = nx.karate_club_graph(), torch.combinations(torch.arange(34)).T
    expected = [len(nx.common_neighbors(club, i, j)) for i, j in pairs.T.tolist()]
    assert common_neighbours(from_networkx(club), pairs).tolist() == expected


@pytest.mark.parametrize("folds", [1, 3])
def test_a_fit_learns_and_never_reads_the_test_edges(folds, device):
    data = datasets.block_model(200, homophily=1.0, signal=3).to(device)
    split = split_edges(data)
    swapped = dataclasses.replace(split, test=split.test_negative, test_negative=split.test)
    scorers = []
    for chosen in split, swapped:
        with seeded(0):
            model = InnerProduct(16, 8).to(device)
            fit = fit_link_predictor(model, data.x, chosen, folds=folds, epochs=30)
        score, history = fit.score, fit.history
        scorers.append(score)
    assert link_metrics(score, split, "val")["AUC"] == pytest.approx(history.best_score)
    assert link_metrics(score, split, "test")["AUC"] > 75
    torch.testing.assert_close(scorers[0](split.test), scorers[1](split.test))


def test_folds_hide_the_edges_being_predicted():
    class Spy(InnerProduct):
        def forward(self, x, graph):
            self.visible = as_set(graph.edge_index)
            return super().forward(x, graph)

        def decode(self, z, pairs):
            if self.training:
                asked.append(both_ways(pairs.chunk(2, 1)[0]))
                assert self.visible == as_set(split.graph.edge_index) - asked[-1]
            return super().decode(z, pairs)

    asked, split = [], split_edges(karate())
    fit_link_predictor(Spy(34, 2), torch.eye(34), split, folds=4, epochs=4)
    assert set.union(*asked) == both_ways(split.train)
    with pytest.raises(ValueError, match="folds"):
        fit_link_predictor(Spy(34, 2), torch.eye(34), split, folds=0)


def test_a_model_without_a_decoder_is_refused():
    with pytest.raises(TypeError, match="decode"):
        fit_link_predictor(nn.Linear(2, 2), torch.ones(34, 2), split_edges(karate()))


def test_no_tensor_strays_from_the_device(device):
    data = karate().to(device)
    with no_stray_tensors():
        split = split_edges(data)
        assert NonEdges(split.graph).sample(3).device == data.edge_index.device
        metrics = link_metrics(lambda pairs: common_neighbours(split.graph, pairs), split, "test")
    assert metrics["AUC"] > 50
