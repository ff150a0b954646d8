"""What the layers and training loops would make a GPU wait for."""

from functools import partial

import networkx as nx
import pytest
import torch
from torch.testing import assert_close

from gdlbook import Graph, SparseMatrix, checks, datasets, hyperbolic
from gdlbook.checks import deferred_checks
from gdlbook.hyperbolic import SaturationWarning, expmap0, mobius_add
from gdlbook.links import fit_link_predictor, split_edges
from gdlbook.nodes import fit_classifier
from gdlbook.training import seeded
from tests.helpers import karate
from tests.host_reads import host_reads, reads_per_step
from tests.hyperbolic.test_ball import METRICS, OPERATIONS, at_distance
from tests.hyperbolic.test_embedding import TREE, hops
from tests.hyperbolic.test_recommender import clubs

ONE_READ = {"checks.py:_judge": 1}


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    """On the CPU a read is free, and some functions spend one to learn if a shortcut will do."""
    monkeypatch.setattr(checks, "_HOSTS", set())


def second_pass(forward):
    """The reads of a forward and backward pass, once the caches are full."""
    forward().sum().backward()
    return host_reads(lambda: forward().sum().backward())


@pytest.mark.parametrize("name", OPERATIONS | METRICS)
def test_a_block_of_operations_reads_once(name, as_on_a_gpu):
    x, c = at_distance(1).requires_grad_(), hyperbolic.Curvature(0.7)
    operation = partial((OPERATIONS | METRICS)[name], x, at_distance(2), c().detach())
    assert second_pass(deferred_checks()(lambda: operation() + operation())) == ONE_READ


@pytest.mark.parametrize(
    "build",
    [
        partial(hyperbolic.MobiusLinear, 3, 2),
        partial(hyperbolic.HyperbolicSoftmax, 3, 2),
        partial(hyperbolic.HyperbolicAttention, 3, 4, heads=2),
    ],
)
def test_a_layer_reads_once(build, as_on_a_gpu):
    assert second_pass(partial(build().double(), at_distance(1))) == ONE_READ


@pytest.mark.parametrize("attention", [False, True])
@pytest.mark.parametrize("aggregation", ["origin", "midpoint", "local"])
def test_hgcn_reads_once(aggregation, attention, as_on_a_gpu):
    model = hyperbolic.HGCN(3, aggregation=aggregation, attention=attention, dropout=0.1)
    assert second_pass(partial(model, torch.randn(34, 3), Graph.from_data(karate()))) == ONE_READ


@pytest.mark.parametrize("cell", [hyperbolic.HyperbolicRNN, hyperbolic.HyperbolicGRU])
def test_a_further_word_adds_no_read(cell):
    model, x = cell(3, 2), at_distance(1)[None]
    assert reads_per_step(lambda words: model(x[:, :words]).sum().backward()) == {}


def hgcn_links():
    data, model = datasets.load("epidemic", num_nodes=60), hyperbolic.HGCN(16)
    train = partial(fit_link_predictor, model, data.x, split_edges(data), evaluate_every=99)
    return lambda epochs: train(epochs=epochs)


def recommender():
    train = partial(hyperbolic.fit_recommender, hyperbolic.Recommender(60), clubs())
    return lambda epochs: train(epochs=epochs)


def hyperplanes():
    x = at_distance(1)
    return lambda epochs: hyperbolic.fit_hyperplanes(x, x[:, :1] > x[:, 0].median(), epochs=epochs)


def product_space():
    return lambda epochs: hyperbolic.embed_distances(
        hops(nx.path_graph(5)), "H2 x S1", epochs=epochs
    )


@pytest.mark.parametrize("loop", [hgcn_links, recommender, hyperplanes, product_space])
def test_a_training_step_reads_nothing(loop, as_on_a_gpu):
    assert reads_per_step(loop()) == {}


def test_a_step_of_embedding_reads_nothing(as_on_a_gpu):
    # Both runs are scored four times.
    assert reads_per_step(lambda steps: hyperbolic.embed_hierarchy(TREE, epochs=steps), 4, 8) == {}


def test_an_evaluation_reads_the_loss_the_score_and_the_checks(as_on_a_gpu):
    data, model = datasets.load("epidemic", num_nodes=60), hyperbolic.HGCN(16, 2)
    reads = reads_per_step(lambda epochs: fit_classifier(model, data, epochs=epochs))
    assert reads == {"training.py:fit": 2} | ONE_READ


def test_a_step_on_sentence_pairs_reads_only_the_words_which_stay_on_the_host(
    monkeypatch, as_on_a_gpu
):
    # The detector cannot tell host tensors from others, but a meta tensor has no values to read.
    monkeypatch.setattr(checks, "_judge", list.clear)
    first, second, _ = datasets.noisy_prefixes(4, max_length=3)
    model = hyperbolic.PairClassifier(100).to("meta")
    model(first, second).sum().backward()
    assert model.words.grad.is_meta


def test_a_large_input_spends_a_read_on_the_shortcut(as_on_a_gpu, monkeypatch):
    monkeypatch.setattr(checks, "_MOST_EXTRA", 0)
    x = at_distance(1).requires_grad_()
    for forward, place in (
        (partial(hyperbolic.pairwise_distance, x, x.detach() / 2), "distances.py:_far_pairs"),
        (partial(hyperbolic.einstein_midpoint, x), "midpoint.py:_cancelled"),
        (partial(hyperbolic.hyperplane_distance, x, x, x), "softmax.py:_keeps_digits"),
    ):
        assert second_pass(forward) == {place: 1} | ONE_READ


@pytest.mark.parametrize("radius", [0.5, 14])
def test_the_routes_without_reads_give_the_same_answers(radius, monkeypatch):
    x = mobius_add(at_distance(radius, 1), at_distance(1)).requires_grad_()
    weights, a = torch.rand(4, 6).double(), torch.randn(6, 3).double()
    model, baskets = hyperbolic.Recommender(60).double(), clubs().train

    @seeded(0)
    def answers():
        results = [
            hyperbolic.pairwise_distance(x, x),
            hyperbolic.einstein_midpoint(x, weights),
            hyperbolic.einstein_midpoint(x, SparseMatrix.from_tensor(weights)),
            hyperbolic.hyperplane_distance(x, x.flip(0), a),
            model.loss(baskets),
        ]
        return results, torch.autograd.grad(sum(r.sum() for r in results), [x, model.vectors])

    on_the_cpu = answers()
    monkeypatch.setattr(checks, "_HOSTS", set())
    assert_close(answers(), on_the_cpu, rtol=1e-6, atol=1e-6)


def test_held_checks_still_warn_and_name_the_first_cause():
    with pytest.warns(SaturationWarning), deferred_checks():
        expmap0(torch.tensor([100.0]))

    @deferred_checks()
    def spoilt():
        expmap0(hyperbolic.logmap0(torch.tensor([[0.1], [2.0]])))

    with pytest.raises(ValueError, match="point 1 has length 2, outside"):
        spoilt()
