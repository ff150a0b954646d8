import math

import geoopt
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

from gdlbook import SparseMatrix
from gdlbook.hyperbolic import (
    Curvature,
    PoincareBall,
    SaturationWarning,
    conformal_factor,
    distance,
    distance0,
    einstein_midpoint,
    expmap,
    expmap0,
    geodesic,
    logmap,
    logmap0,
    max_distance,
    mobius_add,
    mobius_matvec,
    mobius_scalar_mul,
    pairwise_distance,
    project,
    transport,
    transport0,
)
from gdlbook.training import descend, fit
from tests.helpers import no_stray_tensors

pytestmark = pytest.mark.filterwarnings("error::gdlbook.hyperbolic.SaturationWarning")

# Each takes two batches of points and c.
OPERATIONS = {
    "add": lambda x, y, c: mobius_add(x, y, c=c),
    "scalar": lambda x, y, c: mobius_scalar_mul(y, x, c=c),
    "matvec": lambda x, y, c: mobius_matvec(y, x, c=c),
    "expmap": lambda x, y, c: expmap(x, y, c=c),
    "logmap": lambda x, y, c: logmap(x, y, c=c),
    "geodesic": lambda x, y, c: geodesic(0.3, x, y, c=c),
    "transport": lambda x, y, c: transport(x, y, x + y, c=c),
    "transport0": lambda x, y, c: transport0(x, y, c=c),
    "factor": lambda x, y, c: conformal_factor(x, c=c) * y,
    "midpoint": lambda x, y, c: einstein_midpoint(torch.cat([x, y]), c=c),
}
METRICS = {
    "distance": lambda x, y, c: distance(x, y, c=c) + distance0(x, c=c),
    "pairwise": pairwise_distance,
}


def double(values):
    return torch.tensor(values, dtype=torch.float64)


def at_distance(radius, count=6, dim=3):
    direction = torch.nn.functional.normalize(torch.randn(count, dim, dtype=torch.float64))
    return math.tanh(radius / 2) * direction


@st.composite
def balls(draw):
    """A curvature and three batches of points, about 1.5 / sqrt(c) from the origin."""
    c, dim = 10 ** draw(st.floats(-8, 2)), draw(st.sampled_from([2, 1, 3, 5, 32]))
    generator = torch.Generator().manual_seed(draw(st.integers(0, 10_000)))
    v = torch.randn(3, 4, dim, dtype=torch.float64, generator=generator)
    return c, *expmap0(0.7 * v / math.sqrt(c * dim), c=c)


@given(balls())
def test_addition_cancels_and_preserves_distance(ball):
    c, x, y, a = ball
    assert_close(mobius_add(-x, mobius_add(x, y, c=c), c=c), y)
    assert_close(distance(mobius_add(a, x, c=c), mobius_add(a, y, c=c), c=c), distance(x, y, c=c))


@given(balls())
def test_maps_invert_each_other_and_measure_length(ball):
    c, x, b, v = ball
    v = v / conformal_factor(x, c=c)
    y = expmap(x, v, c=c)
    assert_close(logmap(x, y, c=c), v)
    assert_close(logmap0(expmap0(v, c=c), c=c), v)
    assert_close(distance(x, y, c=c), (conformal_factor(x, c=c) * v).norm(dim=-1))
    assert_close(mobius_add(x, b, c=c), expmap(x, transport0(x, logmap0(b, c=c), c=c), c=c))


@given(balls(), st.floats(-1.5, 1.5), st.floats(-1.5, 1.5))
def test_scalars_compose_and_distribute(ball, r, s):
    c, x, _, _ = ball
    rx, sx = mobius_scalar_mul(r, x, c=c), mobius_scalar_mul(s, x, c=c)
    assert_close(mobius_scalar_mul(r, sx, c=c), mobius_scalar_mul(r * s, x, c=c))
    assert_close(mobius_add(rx, sx, c=c), mobius_scalar_mul(r + s, x, c=c))
    assert_close(distance0(rx, c=c), abs(r) * distance0(x, c=c))


@given(balls())
def test_matrices_compose_and_rotations_act_as_usual(ball):
    c, x, _, _ = ball
    dim = x.shape[1]
    m, n = torch.randn(2, dim, dim, dtype=torch.float64) / (2 * dim**0.5)
    assert_close(mobius_matvec(m @ n, x, c=c), mobius_matvec(m, mobius_matvec(n, x, c=c), c=c))
    q = torch.linalg.qr(m).Q
    assert_close(mobius_matvec(q, x, c=c), x @ q.T)


@given(balls(), st.floats(-0.5, 1.5))
def test_geodesics_have_constant_speed_and_the_midpoint_halves_them(ball, t):
    c, x, y, _ = ball
    point = geodesic(t, x, y, c=c)
    assert_close(point, mobius_add(x, mobius_scalar_mul(t, mobius_add(-x, y, c=c), c=c), c=c))
    assert_close(distance(x, point, c=c), abs(t) * distance(x, y, c=c))
    assert_close(einstein_midpoint(torch.stack([x, y], 1), c=c), geodesic(0.5, x, y, c=c))


@given(balls())
def test_transport_keeps_lengths_and_follows_the_geodesic(ball):
    c, x, y, v = ball
    moved = conformal_factor(y, c=c) * transport(x, y, v, c=c)
    assert_close(moved.norm(dim=1), (conformal_factor(x, c=c) * v).norm(dim=1))
    assert_close(transport(x, y, logmap(x, y, c=c), c=c), -logmap(y, x, c=c))


@given(balls())
def test_the_midpoint_moves_with_its_points(ball):
    c, x, y, _ = ball
    weights = torch.rand(3, 4, dtype=torch.float64)
    moved = einstein_midpoint(mobius_add(y[0], x, c=c), weights, c=c)
    assert_close(moved, mobius_add(y[0], einstein_midpoint(x, weights, c=c), c=c))


def test_the_ball_flattens_as_c_falls():
    x, y = torch.randn(2, 5, 3, dtype=torch.float64)
    assert_close(mobius_add(x, y, c=1e-12), x + y)
    assert_close(distance(x, y, c=1e-12), 2 * (x - y).norm(dim=1))
    assert_close(einstein_midpoint(x, c=1e-12), x.mean(0))


def test_agrees_with_geoopt_near_the_origin():
    c, peer = 0.7, geoopt.PoincareBall(double(0.7))
    x, y, v = expmap0(0.5 * torch.randn(3, 6, 4, dtype=torch.float64), c=c)
    weights = torch.rand(6, dtype=torch.float64)
    assert_close(mobius_add(x, y, c=c), peer.mobius_add(x, y))
    assert_close(mobius_matvec(v, x, c=c), peer.mobius_matvec(v, x))
    assert_close(expmap(x, v, c=c), peer.expmap(x, v))
    assert_close(logmap(x, y, c=c), peer.logmap(x, y))
    assert_close(transport(x, y, v, c=c), peer.transp(x, y, v))
    assert_close(distance(x, y, c=c), peer.dist(x, y))
    assert_close(einstein_midpoint(x, weights, c=c), peer.weighted_midpoint(x, weights))
    ours = PoincareBall(c)
    assert_close(ours.egrad2rgrad(x, v), peer.egrad2rgrad(x, v))
    assert_close(ours.inner(x, v, y), peer.inner(x, v, y, keepdim=True).flatten())
    assert_close(ours.logmap(x, y), peer.logmap(x, y))
    assert_close(ours.dist(x, y, keepdim=True), peer.dist(x, y, keepdim=True))


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("where", ["apart", "equal", "origin"])
def test_gradients_are_right_even_where_the_formulas_divide_by_zero(name, where):
    x, y = at_distance(1, 2, 2), at_distance(1.5, 2, 2)
    x, y = {"apart": (x, y), "equal": (x, x.clone()), "origin": (0 * x, 0 * y)}[where]
    assert gradcheck(OPERATIONS[name], [t.requires_grad_() for t in (x, y, double(0.7))])


@pytest.mark.parametrize("name", OPERATIONS)
def test_gradients_broadcast_and_differentiate_twice(name):
    inputs = [
        t.requires_grad_() for t in (at_distance(1, 1, 2), at_distance(1.5, 2, 2), double(0.7))
    ]
    assert gradcheck(OPERATIONS[name], inputs, fast_mode=True)
    assert gradgradcheck(OPERATIONS[name], inputs, fast_mode=True)


@pytest.mark.parametrize("count", [3, 300])
@pytest.mark.parametrize("name", OPERATIONS | METRICS)
def test_torch_func_gives_the_gradient_at_every_size(name, count):
    """Half of the pairs are nearly equal, so that the larger size recomputes them in chunks."""
    ends = at_distance(1, 2, 64)[torch.arange(count) % 2]
    inputs = ends, ends + 1e-7 * torch.randn_like(ends), double(0.7)

    def total(*arguments):
        return (OPERATIONS | METRICS)[name](*arguments).sin().sum()

    found = torch.func.grad(total, argnums=(0, 1, 2))(*inputs)
    inputs = [t.requires_grad_() for t in inputs]
    assert_close(found, torch.autograd.grad(total(*inputs), inputs))


def test_an_error_inside_the_training_loop_is_raised_at_its_call():
    def step():
        with pytest.raises(ValueError, match="outside"):
            logmap0(torch.ones(2))
        return 0.0

    assert fit(step, lambda: 1.0, model=Curvature(), epochs=1).scores == [1.0]


def test_a_tangent_vector_whose_length_overflows_is_refused():
    with pytest.raises(ValueError, match="length inf"):
        expmap0(double([1e200, 0]))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("dim", [1, 2, 300])
def test_sums_of_points_at_the_limit_stay_inside_the_ball(dtype, dim):
    limit = max_distance(dtype)
    x = at_distance(limit, 2000, dim).to(dtype)
    y = expmap0(
        torch.rand(2000, 1) * limit / 2.1 * torch.nn.functional.normalize(torch.randn_like(x))
    )
    with pytest.warns(SaturationWarning):
        sums = torch.cat([mobius_add(x, y), mobius_add(y, x)])
    assert distance0(sums).max() < limit + 1.5


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", OPERATIONS | METRICS)
def test_keeps_dtype_device_and_inputs(name, dtype, device):
    x, y = at_distance(1).to(device, dtype), at_distance(2).to(device, dtype)
    c, before = Curvature(0.7).to(device)(), torch.cat([x, y])
    with no_stray_tensors():
        result = (OPERATIONS | METRICS)[name](x, y, c)
    assert (result.dtype, result.device) == (dtype, x.device)
    assert torch.equal(torch.cat([x, y]), before)


@pytest.mark.parametrize("name", OPERATIONS | METRICS)
@pytest.mark.parametrize(
    ("point", "c", "message"),
    [
        ([1.2, 0], 1, "point 0 has length 1.2, outside"),
        ([0.5, 0], 4, "outside the open ball of radius 0.5"),
        ([math.nan, 0], 1, "length nan"),
        ([0.1, 0], 0, "c must be positive"),
        ([0.1, 0], -1.0, "c must be positive"),
        ([0.1, 0], torch.ones(2), "0-d tensor"),
    ],
)
def test_refuses_bad_points_and_curvatures(name, point, c, message):
    with pytest.raises(ValueError, match=message):
        (OPERATIONS | METRICS)[name](double([point]), double([[0.1, 0.1]]), c)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-9), (torch.float32, 0.05)])
def test_long_tangent_vectors_keep_their_length_and_gradient(dtype, tolerance):
    v = torch.tensor([[4, 0], [0, 7]], dtype=dtype, requires_grad=True)
    far = distance0(expmap0(v))
    assert far.tolist() == pytest.approx([8, 14], abs=tolerance)
    assert_close(torch.autograd.grad(far.sum(), v)[0], 2 * v.detach().sign(), atol=0.2, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
@pytest.mark.parametrize("c", [1e-8, 1, 100])
def test_leaving_the_range_warns_and_stays_inside_the_ball(dtype, c):
    limit = max_distance(dtype, c=c)
    direction = torch.nn.functional.normalize(torch.randn(50, 300, dtype=dtype))
    x = expmap0(0.4 * limit * direction, c=c)
    for leave in (
        lambda: expmap0(0.51 * limit * direction, c=c),
        lambda: mobius_add(x, x, c=c),
        lambda: mobius_scalar_mul(1e6, x, c=c),
        lambda: expmap(x, 1e6 * x, c=c),
        lambda: geodesic(2, 0 * x, x, c=c),
        lambda: project(2 * x, c=c),
    ):
        with pytest.warns(SaturationWarning, match="pulled back"):
            result = leave()
        assert (distance0(result, c=c) / limit - 1).abs().max() < 0.1


@pytest.mark.parametrize("radius", [15, 20])
def test_operations_stay_exact_between_far_points(radius):
    x, y = at_distance(radius), at_distance(radius)
    apart, v = distance(x, y), logmap(x, y)
    close = {"atol": 1e-5, "rtol": 0}
    assert_close((conformal_factor(x) * v).norm(dim=1), apart, **close)
    assert_close(distance(geodesic(0.9, x, y), y), 0.1 * apart, **close)
    assert_close(distance(x, expmap(x, v / 2)), apart / 2, **close)
    assert_close(conformal_factor(y) * transport(x, y, v), -conformal_factor(y) * logmap(y, x))
    step = at_distance(1)
    assert_close(mobius_add(-x, mobius_add(x, step)), step, **close)


@pytest.mark.parametrize("sparse", [False, True])
def test_the_midpoint_of_far_neighbours_is_exact(sparse):
    x = mobius_add(at_distance(20, 1), at_distance(1, 2)).requires_grad_()
    weights = double([[3, 3], [0, 2], [0, 0]])
    if sparse:
        weights = SparseMatrix.from_entries(*weights.nonzero().T, weights[weights > 0], (3, 2))
    result = einstein_midpoint(x, weights)
    expected = torch.stack([geodesic(0.5, *x), x[1], 0 * x[0]])
    assert distance(result, expected).max() < 1e-5
    assert torch.autograd.grad(result.sum(), x)[0].isfinite().all()


def test_the_midpoint_refuses_bad_weights():
    with pytest.raises(ValueError, match="non-negative, got -1"):
        einstein_midpoint(at_distance(1, 2), double([2, -1]))
    with pytest.raises(ValueError, match="3 weights per row for 2 points"):
        einstein_midpoint(at_distance(1, 2), double([1, 1, 1]))


def test_a_zero_matrix_has_the_gradient_of_log_multiply_exp():
    m, x = torch.zeros(2, 3, dtype=torch.float64, requires_grad=True), at_distance(2, 1)
    mobius_matvec(m, x).sum().backward()
    assert_close(m.grad, logmap0(x).expand(2, 3))


@pytest.mark.parametrize("c", [100.0, 1e-8])
def test_extreme_curvatures_are_kept(c):
    assert PoincareBall(c).c == c
    assert Curvature(c)().item() == c


@pytest.mark.parametrize("radius", [15, 24])
@pytest.mark.parametrize("optimizer", [geoopt.optim.RiemannianSGD, geoopt.optim.RiemannianAdam])
def test_far_points_survive_optimiser_steps(optimizer, radius, device):
    points = PoincareBall().parameter(at_distance(radius).to(device))
    optimizer = optimizer([points], lr=0.1, stabilize=1)
    for _ in range(3):
        descend(optimizer, -distance0(points).sum())
    assert distance0(points).tolist() == pytest.approx([radius + 0.3] * 6, abs=1e-3)
    assert points.manifold.check_point_on_manifold(points)
    assert not points.manifold.check_point_on_manifold(2 * points)


def test_refuses_half_precision_and_accepts_empty_batches():
    with pytest.raises(TypeError, match="float64 or float32"):
        expmap0(torch.ones(2, dtype=torch.float16))
    empty = torch.zeros(0, 3)
    assert mobius_add(expmap0(empty), empty).shape == (0, 3)
