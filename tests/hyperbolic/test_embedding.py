import math

import networkx as nx
import pytest
import torch
from sklearn.metrics import average_precision_score
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from gdlbook import datasets
from gdlbook.hyperbolic import (
    Factor,
    HierarchyEmbedding,
    distance,
    distance0,
    distortion,
    embed_distances,
    embed_hierarchy,
    embedding,
    expmap0,
    product,
    reconstruction,
)
from gdlbook.training import seeded
from tests.helpers import arcs, no_stray_tensors

pytestmark = pytest.mark.filterwarnings("error::gdlbook.hyperbolic.SaturationWarning")

TREE = arcs(nx.transitive_closure_dag(nx.balanced_tree(3, 3, nx.DiGraph))).flip(0)


def hops(network):
    return torch.from_numpy(nx.floyd_warshall_numpy(network))


def test_mammals_are_a_named_hierarchy_with_its_closure():
    data = datasets.load("mammals")
    names, direct = data.node_names, nx.DiGraph(data.edge_index.T.tolist())
    assert (len(set(names)), data.num_edges, data.closure.shape[1]) == (1182, 1182, 6542)
    assert set(nx.transitive_closure_dag(direct).edges) == set(map(tuple, data.closure.T.tolist()))
    path = [names[i] for i in nx.shortest_path(direct, names.index("dog.n.01"), 0)]
    assert path == ["dog.n.01", "canine.n.02", "carnivore.n.01", "placental.n.01", "mammal.n.01"]
    assert data.depth[names.index("dog.n.01")] == 4


@pytest.mark.parametrize("block", [2**19, 100])
def test_reconstruction_matches_scikit_learn(block, monkeypatch):
    monkeypatch.setattr(embedding, "_BLOCK", block)
    points, precisions, ranks = expmap0(torch.randn(40, 3, dtype=torch.float64)), [], []
    for node in range(1, 40):
        others = torch.arange(40) != node
        true = torch.isin(torch.arange(40), TREE[1, TREE[0] == node])[others]
        apart = distance(points[node], points[others])
        precisions.append(average_precision_score(true, -apart))
        ranks += [1 + int((apart[~true] <= d).sum()) for d in apart[true]]
    expected = sum(precisions) / 39, sum(ranks) / len(ranks)
    assert reconstruction(points, TREE) == pytest.approx(expected)
    assert reconstruction(points, TREE, nodes=torch.tensor([0, 5]))[0] == pytest.approx(
        precisions[4]
    )


def test_a_collapsed_embedding_gets_the_worst_rank():
    assert reconstruction(torch.zeros(5, 2), torch.tensor([[1], [0]])) == (0.25, 4)


def test_the_loss_is_a_cross_entropy_over_the_unrelated_rivals(device):
    model, rivals = HierarchyEmbedding(40, 3, device=device), [0, 1, 4, 13, 20, 39]
    x = model.points.data.mul_(800).cpu()
    losses = []
    for u, v in TREE.T.tolist():
        choices = [v] + [w for w in rivals if w != u and w not in TREE[1, TREE[0] == u]]
        losses.append(cross_entropy(-2 * distance(x[u], x[choices]), torch.tensor(0)))
    pairs, rivals = TREE.to(device), torch.tensor(rivals, device=device)
    assert_close(model.loss(pairs, rivals, sharpness=2).cpu(), torch.stack(losses).mean())


@pytest.mark.parametrize("seed", [0, 5])
def test_the_ball_holds_a_tree_that_flat_space_cannot(seed, device):
    pairs, scores = TREE.to(device), {}
    for space in "poincare", "euclidean":
        with seeded(seed), no_stray_tensors():
            points = embed_hierarchy(pairs, dim=3, space=space).prediction
            scores[space] = reconstruction(points, pairs, space=space)[0]
    assert scores["poincare"] > 0.93
    assert scores["poincare"] > scores["euclidean"] + 0.05


def test_the_flat_loss_is_the_balls_near_the_origin():
    curved, flat = (HierarchyEmbedding(40, 3, space=space) for space in ("poincare", "euclidean"))
    flat.load_state_dict(curved.state_dict())
    losses = [model.loss(TREE, torch.arange(10), sharpness=1000) for model in (curved, flat)]
    assert_close(*losses, rtol=1e-5, atol=0)


def test_training_stays_finite_and_in_range_over_ten_seeds():
    for seed in range(10):
        with seeded(seed):
            fit = embed_hierarchy(TREE, dim=2, epochs=60)
        assert all(map(math.isfinite, fit.history.losses))
        assert distance0(fit.prediction).max() < 20


def test_a_seed_fixes_the_result_and_repeats_and_loops_change_nothing():
    untidy = torch.cat([TREE, TREE[:, :5], torch.tensor([[3], [3]])], 1).flip(1)
    with seeded(1):
        first = embed_hierarchy(TREE, epochs=3).prediction
    with seeded(1):
        assert torch.equal(embed_hierarchy(untidy, epochs=3).prediction, first)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": "klein"}, "space must be"),
        ({"dim": 0}, "dim must be"),
        ({"negatives": 0}, "negatives must be positive"),
        ({"num_nodes": 5}, "outside 0 to 4"),
        ({"num_nodes": 200_000}, "use fewer negatives"),
        ({"pairs": torch.tensor([[1], [1]])}, "two different nodes"),
        ({"pairs": TREE.T}, "transpose"),
    ],
)
def test_embed_hierarchy_names_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        embed_hierarchy(**{"pairs": TREE} | options)


@pytest.mark.parametrize(
    ("kind", "start", "apart", "curvature"),
    [
        ("H", [[1, 0], [-2, 0]], 6, -0.25),
        ("E", [[3, 0], [0, 4]], 10, 0),
        ("S", [[1, 0], [-1, 0]], 2 * math.pi, 0.25),
    ],
)
def test_factors_of_radius_two(kind, start, apart, curvature):
    factor = Factor(kind, torch.tensor(start).double(), 2.0)
    assert factor().flatten().tolist() == pytest.approx([0, apart, apart, 0])
    assert factor.curvature == pytest.approx(curvature)
    assert torch.autograd.grad(factor().sum(), factor.points)[0].isfinite().all()


def test_a_cycle_finds_its_circle_and_a_tree_prefers_the_ball(device):
    cycle, tree = hops(nx.cycle_graph(12)).to(device), hops(nx.balanced_tree(3, 2)).to(device)
    with no_stray_tensors():
        circle = embed_distances(cycle, "S1", epochs=100).model
        assert distortion(circle(), cycle) < 0.01
    assert circle.factors[0].curvature == pytest.approx((2 * math.pi / 12) ** 2, rel=0.02)
    curved, flat = (
        distortion(embed_distances(tree, s, epochs=100).prediction, tree) for s in ("H3", "E3")
    )
    assert curved < 0.6 * flat


def test_an_interrupt_skips_the_second_start(monkeypatch):
    evaluations = []

    def interrupt_the_second(*arguments):
        evaluations.append(distortion(*arguments))
        if len(evaluations) == 2:
            raise KeyboardInterrupt
        return evaluations[-1]

    monkeypatch.setattr(product, "distortion", interrupt_the_second)
    with pytest.warns(UserWarning, match="interrupted"):
        fit = embed_distances(hops(nx.cycle_graph(5)), "H2 x S1", epochs=50)
    assert fit.history.interrupted
    assert len(evaluations) == 2


def test_squared_distances_add_over_factors():
    model = embed_distances(hops(nx.path_graph(3)), "H2 x S1 × E4", epochs=2).model
    assert [(f.kind, f.points.shape[1]) for f in model.factors] == [("H", 2), ("S", 2), ("E", 4)]
    assert_close(model().square(), sum(f().square() for f in model.factors))


@pytest.mark.parametrize(
    ("target", "space", "message"),
    [
        (hops(nx.empty_graph(2)), "H2", r"target\[0, 1\] is inf"),
        (torch.tensor([[0, 1], [2, 0]]), "H2", "symmetric"),
        (torch.ones(2, 2), "H2", r"target\[0, 0\]"),
        (torch.ones(2, 3), "H2", r"must be \(n, n\)"),
        (torch.ones(1).expand(4000, 4000), "H2", "limited to 3,000"),
        (hops(nx.path_graph(2)), "H0 x K2", "space must be"),
    ],
)
def test_embed_distances_names_bad_input(target, space, message):
    with pytest.raises(ValueError, match=message):
        embed_distances(target, space)


def test_a_factor_of_an_unknown_kind_is_refused():
    with pytest.raises(ValueError, match="kind must be .* got 'h'"):
        Factor("h", torch.zeros(2, 2), 1.0)
