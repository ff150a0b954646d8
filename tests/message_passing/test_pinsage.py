from collections import Counter

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from torch.nn import functional as F

from gdlbook import Graph, datasets, ranking
from gdlbook.links import split_edges
from gdlbook.message_passing import (
    PinSage,
    PinSageSampler,
    Visits,
    fit_pinsage,
    margin_loss,
    pinsage_loss,
    random_walk_visits,
    related_items,
)
from gdlbook.message_passing.sampling._walkers import Stepper, most_visited
from tests.helpers import from_networkx, graphs, no_stray_tensors


def club_sampler(**options):
    visits = random_walk_visits(from_networkx(nx.karate_club_graph()), k=12)
    return PinSageSampler(torch.randn(34, 5), visits, neighbours=3, **options)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(graphs(max_nodes=6))
def test_visits_follow_the_series_in_the_walk_matrix(graph):
    n, p = graph.num_nodes, graph.normalized("row").to_dense()
    visits = random_walk_visits(graph, k=n, walks=2000, stop=0.5)
    counts = torch.zeros(n, n).scatter_add(1, visits.items.clamp(min=0).long(), visits.counts / 1)
    expected = torch.linalg.solve(torch.eye(n) - 0.5 * p, p).fill_diagonal_(0)
    assert (counts / 2000 - expected).abs().max() < 0.07
    assert (visits.counts.diff() <= 0).all()
    assert torch.equal(visits.items < 0, visits.counts == 0)


def test_visit_shares_approach_networkxs_personalised_pagerank():
    network = nx.lollipop_graph(4, 3)
    visits = random_walk_visits(from_networkx(network), k=6, walks=5000, stop=0.3)
    rank = torch.tensor([*nx.pagerank(network, 0.7, personalization={0: 1}).values()])[1:]
    shares = visits.weights(6).to_dense()[0, 1:]
    assert (shares - rank / rank.sum()).abs().max() < 0.015


def test_walks_pass_through_collections_and_end_at_dead_ends():
    baskets = Graph(torch.tensor([[0, 1, 1, 2], [4, 4, 5, 5]])).to_undirected()
    assert random_walk_visits(baskets, k=3, num_items=4).items[[0, 3]].tolist() == [
        [1, 2, -1],
        [-1, -1, -1],
    ]
    chain = Graph(torch.tensor([[0, 1, 2], [1, 2, 0]]), torch.tensor([1.0, 1, 0]))
    visits = random_walk_visits(chain, k=2, walks=8, stop=0.5)
    assert visits.items.tolist() == [[-1, -1], [0, -1], [1, 0]]
    assert visits.counts.tolist() == [[0, 0], [8, 0], [8, 4]]


def test_both_ways_of_stepping_follow_the_walk_matrix():
    graph = from_networkx(nx.lollipop_graph(4, 3))
    # Scaling all of a node's weights changes no probability, but calls for the search.
    for version in graph, Graph(graph.edge_index, 1.0 + graph.edge_index[1]):
        moved = torch.from_numpy(Stepper(version)(np.arange(7)[:, None].repeat(5000, 1)))
        shares = F.one_hot(moved.long(), 7).double().mean(1)
        assert (shares - graph.normalized("row").to_dense()).abs().max() < 0.03


@pytest.mark.parametrize("k", [2, 9])
def test_the_most_visited_items_are_those_of_a_counter(k):
    visited = torch.randint(-1, 6, (20, 15), dtype=torch.int32)
    items, counts = most_visited(visited.numpy(), k)
    for row, found, times in zip(visited.tolist(), items.tolist(), counts.tolist(), strict=True):
        counter = Counter(item for item in row if item >= 0)
        assert [counter[item] for item in found] == times
        assert times == [*sorted(counter.values(), reverse=True), *[0] * k][:k]


def test_ties_between_counts_favour_no_item():
    star = Graph(torch.tensor([[1, 2], [0, 0]]))
    winners = [random_walk_visits(star, k=1, walks=2, stop=1).items[0, 0] for _ in range(400)]
    assert 160 < winners.count(1) < 240  # a fixed rule for ties would give 100 or 300


def test_pooling_weights_by_hand():
    items = torch.tensor([[2, 1], [0, -1], [-1, -1]])
    visits = Visits(items, torch.tensor([[6, 2], [5, 0], [0, 0]]))
    assert visits.weights(2).to_dense().tolist() == [[0, 0.25, 0.75], [1, 0, 0], [0, 0, 0]]
    assert visits.weights(2, importance=False).to_dense()[0].tolist() == [0, 0.5, 0.5]
    assert visits.weights(1).to_dense()[0].tolist() == [0, 0, 1]
    hard = visits.hard_negatives(torch.tensor([0, 2]), 50, skip=1)
    assert [set(row) for row in hard.tolist()] == [{1}, {0, 1, 2}]


def test_a_batch_gives_the_dense_formula_on_the_whole_graph():
    sampler, model = club_sampler(), PinSage(5, 4, hidden=8).eval()
    h, alpha = sampler.x, sampler.weights.to_dense()
    for conv in model.convs:
        pooled = alpha @ conv.message(h).relu()
        h = F.normalize(conv.update(torch.cat([h, pooled], 1)).relu())
    expected, items = F.normalize(model.head(h)), torch.tensor([20, 3, 3, 16])
    torch.testing.assert_close(model(sampler.batch()), expected)
    torch.testing.assert_close(model(sampler.batch(items)), expected[items])
    torch.testing.assert_close(expected.norm(dim=1), torch.ones(34))


def test_renumbering_the_items_renumbers_the_embeddings():
    sampler, model, order = club_sampler(), PinSage(5).eval(), torch.randperm(34)
    items = sampler.visits.items[order].long()
    visits = Visits(order.argsort()[items].where(items >= 0, -1), sampler.visits.counts[order])
    moved = PinSageSampler(sampler.x[order], visits, neighbours=3)
    torch.testing.assert_close(model(moved.batch()), model(sampler.batch())[order])


def test_margin_loss_is_torchs_ranking_loss_over_all_negatives():
    query, positive, shared = torch.randn(3, 4, 2)
    hard = torch.randn(4, 3, 2)
    wrong = (query[:, None] * torch.cat([shared.expand(4, 4, 2), hard], 1)).sum(2)
    right = (query * positive).sum(1, keepdim=True).expand_as(wrong)
    expected = F.margin_ranking_loss(right, wrong, torch.ones_like(wrong), margin=0.4)
    torch.testing.assert_close(margin_loss(query, positive, shared, hard, margin=0.4), expected)


def test_the_loss_embeds_each_item_in_its_role():
    sampler, model = club_sampler(), PinSage(5).eval()
    pairs, shared, hard = (torch.randint(34, shape) for shape in ((2, 4), (5,), (4, 3)))
    z = model(sampler.batch())
    expected = margin_loss(z[pairs[0]], z[pairs[1]], z[shared], z[hard], margin=0.3)
    torch.testing.assert_close(pinsage_loss(model, sampler, pairs, shared, hard), expected)


def test_epoch_e_adds_e_minus_one_hard_negatives(monkeypatch):
    counts, draw = [], Visits.hard_negatives

    def recorded(self, queries, count, **options):
        counts.append(count)
        return draw(self, queries, count, **options)

    monkeypatch.setattr(Visits, "hard_negatives", recorded)
    pairs = torch.tensor([[0], [1]])
    fit_pinsage(PinSage(5), club_sampler(), pairs, lambda: 0, epochs=5, steps=1, hard=3)
    assert counts == [1, 2, 3, 3]


def test_one_call_gives_every_parameter_a_gradient_as_data_parallel_training_needs():
    model, calls = PinSage(5), []
    model.register_forward_hook(lambda *_: calls.append(1))
    wrapped = torch.nn.Sequential(model)  # like the real wrapper, it hides the model's attributes
    pairs, shared, hard = torch.arange(12).view(6, 2).split(2)
    pinsage_loss(wrapped, club_sampler(), pairs, shared[0], hard).backward()
    assert calls == [1]
    assert all(p.grad.abs().sum() > 0 for p in model.parameters())


def test_training_finds_held_out_links_better_than_features_or_popularity(device):
    data = datasets.block_model(300, classes=30, homophily=1.0, signal=2.0).to(device)
    split = split_edges(data)
    task, x = related_items(split), F.normalize(data.x)
    sampler = PinSageSampler(x, random_walk_visits(split.graph), neighbours=5)
    model = PinSage(16, 32, hidden=32).to(device)

    def hits(z, part="test"):
        return ranking.hit_rate(ranking.rank_held_out(lambda q: z[q] @ z.T, task, part))

    result = fit_pinsage(
        model,
        sampler,
        split.graph.edge_index,
        lambda: hits(model(sampler.batch()), "val"),
        epochs=3,
        steps=15,
        negatives=64,
    )
    popular = ranking.hit_rate(ranking.rank_held_out(ranking.popularity(task.train), task, "test"))
    assert hits(result.prediction) > max(hits(x), popular) + 30
    assert result.history.losses[-1] < result.history.losses[0]
    assert not task.train.to_dense()[tuple(task.test)].any()


def test_no_tensor_strays_and_the_dtype_is_kept(device):
    split = split_edges(from_networkx(nx.karate_club_graph()).to(device))
    x, model = torch.rand(34, 5, device=device).double(), PinSage(5).to(device).double()
    with no_stray_tensors():
        sampler = PinSageSampler(x, random_walk_visits(split.graph))
        pairs = related_items(split).val
        loss = pinsage_loss(model, sampler, pairs, pairs[0], pairs.T)
        fit_pinsage(model, sampler, pairs, lambda: 0, epochs=2, steps=1)
        z = model(sampler.batch())
    assert {(t.device.type, t.dtype) for t in (loss, z)} == {(device.type, torch.float64)}


def test_a_graph_without_edges_and_zero_features_give_finite_gradients():
    visits = random_walk_visits(Graph(torch.zeros(2, 0).long(), num_nodes=3))
    model, sampler = PinSage(2), PinSageSampler(torch.tensor([[0.0, 0], [1, 0], [0, 1]]), visits)
    items = torch.arange(3)
    pinsage_loss(model, sampler, items[:2, None], items, items[None]).backward()
    assert all(p.grad.isfinite().all() for p in model.parameters())


def fit(pairs, sampler=None):
    fit_pinsage(PinSage(5), sampler or club_sampler(), torch.tensor(pairs), lambda: 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: random_walk_visits(torch.tensor([[0], [1]]), stop=0), "stop must lie"),
        (lambda: random_walk_visits(torch.tensor([[0], [1]]), walks=0), "walks must be"),
        (lambda: random_walk_visits(torch.tensor([[0], [1]]), num_items=3), "num_items must"),
        (lambda: club_sampler().visits.weights(13), "between 1 and k=12"),
        (lambda: PinSageSampler(torch.ones(3, 2), club_sampler().visits), r"shape \(34, "),
        (lambda: club_sampler().batch(torch.tensor([34])), "node 34 lies"),
        (lambda: fit([[0], [1]], club_sampler(layers=1)), "layers=2 but its sampler has 1"),
        (lambda: fit([[0, 1]]), r"shape \(2, count\)"),
        (lambda: fit([[0], [-1]]), "node -1 lies"),
        (lambda: fit([[0], [1]], PinSageSampler(torch.ones(34, 5), club_sampler().visits)), "k=12"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
