import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.speed.kinship import edge_list_version, step
from gdlbook.kinship import StarComparison, StarLayer, wedge_product
from gdlbook.training import seeded
from tests.helpers import no_stray_tensors

quick = settings(max_examples=25, deadline=None, derandomize=True)


@pytest.mark.parametrize(("pool", "heard"), [("max", 3), ("mean", 1.5), ("none", 0)])
def test_a_layer_by_hand(pool, heard):
    layer = StarLayer(2, 1, pool=pool)
    weights = {"w_mess": [[1.0], [1]], "w_peri": [[2.0], [-1]], "w_cen": [[1.0], [10]]}
    layer.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    # The messages are 3 and 0, and 1 from the centre.
    nodes, centre = layer(torch.tensor([[[1.0, 2], [1, -4]]]), torch.full((1, 1, 2), 0.5))
    assert nodes.flatten().tolist() == [5, 0]
    assert centre.item() == 1 + 10 * heard


@pytest.mark.parametrize(
    ("features", "widths", "pool"),
    [(7, (6, 5, 3), "max"), (7, (6, 3), "mean"), (1, (4,), "max"), (512, (512, 4), "max")],
)
def test_states_and_gradients_equal_an_edge_list_in_pyg(features, widths, pool, device):
    model = StarComparison(features, widths=widths, pool=pool).double().to(device)
    f, g = (torch.randn(4, features).double().to(device).requires_grad_() for _ in range(2))
    theirs = step(edge_list_version(model, 4), model, f, g)()
    with no_stray_tensors():
        ours = step(model.states, model, f, g)()
    assert ours[0].any()
    torch.testing.assert_close(ours, theirs, rtol=1e-7, atol=1e-12)


def test_the_full_size_has_the_papers_weights():
    model = StarComparison(512, widths=(512, 4))
    counts = [sum(w.numel() for w in layer.parameters()) for layer in model.layers]
    assert (counts, sum(counts)) == ([1_049_600, 2_112], 1_051_712)
    assert model.readout[0].in_features == 2052


@quick
@given(st.integers(0, 999), st.integers(1, 9), st.booleans())
def test_wedges_equal_the_product(seed, width, whole):
    with seeded(seed):
        inputs = [2 * torch.randn(s).double() for s in [(3, 11, 2), (2, width), (width, 3)]]
    # Whole numbers give zero columns, parallel columns, and points on edges and at the origin.
    points, first, second = [(x.round() if whole else x).requires_grad_() for x in inputs]
    ours, plain = wedge_product(points, first, second), (points @ first).relu() @ second
    torch.testing.assert_close(ours, plain)
    if not whole:
        slopes = [
            torch.autograd.grad(y.sin().sum(), [points, first, second]) for y in (ours, plain)
        ]
        torch.testing.assert_close(*slopes)


def test_a_pair_scores_the_same_alone_and_in_a_batch():
    model = StarComparison(128, widths=(128, 4))  # only the batch is large enough for wedges
    f, g = torch.randn(2, 8, 128).relu()
    torch.testing.assert_close(model(f, g)[:1], model(f[:1], g[:1]))
    assert model(f[:0], g[:0]).shape == (0,)


@quick
@given(st.permutations(range(6)), st.sampled_from([0.5, "mean", "max"]))
def test_permuting_dimensions_permutes_the_nodes(order, centre):
    with seeded(0):
        model, (f, g) = StarComparison(6, centre=centre), torch.randn(2, 3, 6)
    nodes, hub = model.states(f, g)
    torch.testing.assert_close(model.states(f[:, order], g[:, order]), (nodes[:, order], hub))


@pytest.mark.parametrize(
    ("options", "reaches"),
    [
        ({"widths": (16,)}, False),
        ({"widths": (16, 16)}, True),
        ({"widths": (16,), "centre": "mean"}, True),
        ({"widths": (16, 16), "pool": "none"}, False),
    ],
)
def test_when_a_node_hears_of_the_others(options, reaches):
    f, g = torch.randn(1, 5, requires_grad=True), torch.randn(1, 5)
    (slope,) = torch.autograd.grad(StarComparison(5, **options).states(f, g)[0][0, 0].sum(), f)
    assert slope[0, 0] != 0
    assert bool(slope[0, 1:].any()) == reaches


def test_a_zero_centre_makes_the_states_homogeneous():
    model, (f, g) = StarComparison(5, centre=0), torch.randn(2, 3, 5)
    torch.testing.assert_close(model.states(3 * f, 3 * g), [3 * s for s in model.states(f, g)])


def test_inputs_are_left_alone_and_their_order_matters(device):
    model, pair = StarComparison(5).to(device), torch.randn(2, 3, 5).to(device)
    before = pair.clone()
    with no_stray_tensors():
        assert not torch.allclose(model(pair[0], pair[1]), model(pair[1], pair[0]))
    assert torch.equal(pair, before)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: StarComparison(4, pool="sum"), "pool must be one of"),
        (lambda: StarComparison(4, centre="none"), "centre must be"),
        (lambda: StarComparison(4, widths=()), "a layer"),
        (lambda: StarComparison(4, widths=(4, 0)), "at least 1"),
        (lambda: StarComparison(4)(torch.ones(2, 5), torch.ones(2, 5)), r"\(pairs, 4\)"),
        (lambda: StarComparison(4)(*torch.ones(2, 2, 4).long()), "floating point"),
        (lambda: StarLayer(2, 3)(torch.ones(4, 5, 2), torch.ones(4, 2)), "a centre of shape"),
        (lambda: wedge_product(torch.ones(2, 4), torch.eye(2), torch.eye(2)), "points"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
