import geoopt
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import normalize
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from gdlbook.hyperbolic import (
    HyperbolicSoftmax,
    distance,
    expmap0,
    fit_hyperplanes,
    hyperplane_distance,
    in_subtrees,
    mobius_add,
)
from tests.helpers import no_stray_tensors

pytestmark = pytest.mark.filterwarnings("error::gdlbook.hyperbolic.SaturationWarning")


def random_layer(dim, classes, c):
    layer = HyperbolicSoftmax(dim, classes, c=c)
    layer.offset.data.normal_(0, 0.4)
    return layer


@given(st.sampled_from([0.1, 0.7, 1.0, 3.0]), st.integers(1, 6))
def test_logits_and_gradients_agree_with_geoopt(c, dim):
    layer, ball = random_layer(dim, 4, c), geoopt.PoincareBall(torch.tensor(c, dtype=torch.float64))
    x = expmap0(0.4 * torch.randn(2, 5, dim).double(), c=c).requires_grad_()
    apart = ball.dist2plane(x[..., None, :], ball.expmap0(layer.offset), layer.normal, signed=True)
    both = layer(x), 2 * layer.normal.norm(dim=1) * apart
    assert_close(*both)
    assert_close(*(torch.autograd.grad(z.sin().sum(), [x, *layer.parameters()]) for z in both))


def test_it_is_the_distance_to_the_nearest_point():
    p, a, x = torch.tensor([[[0.3, 0.4]], [[2.0, 0.0]], [[-0.2, 0.5]]]).double()
    line = mobius_add(p, torch.linspace(-0.99, 0.99, 20_001)[:, None] * p.new_tensor([0, 1]))
    assert_close(hyperplane_distance(x, p, a)[0, 0], -distance(x, line).min())


@given(st.sampled_from([1e-8, 1.0, 100.0]), st.integers(2, 6), st.sampled_from([0, 5, 9, 15, 20]))
def test_far_from_the_origin(c, dim, far):
    """A point reached from p by a step along the normal is that step's length away."""
    direction, a = normalize(torch.randn(2, 1, dim).double(), dim=-1)
    p = expmap0(far / 2 / c**0.5 * direction, c=c)
    steps = torch.tensor([[-2.0], [-1e-3], [0], [1e-3], [2.0]]).double()
    x = mobius_add(p, expmap0(steps / 2 / c**0.5 * a, c=c), c=c).requires_grad_()
    found = c**0.5 * hyperplane_distance(x, p, 3 * a, c=c)
    assert_close(found, steps, atol=1e-6, rtol=1e-5)
    assert torch.autograd.grad(found.sum(), x)[0].isfinite().all()


@pytest.mark.parametrize("length", [0.5, 6.0])
def test_gradients_near_the_origin_and_far_from_it(length):
    def apart(v, w, a, c):
        return hyperplane_distance(expmap0(v, c=c), expmap0(w, c=c), a, c=c)

    inputs = [*(length * normalize(torch.randn(3, 2, 3), dim=-1)), torch.tensor(1.0)]
    assert torch.autograd.gradcheck(apart, [t.double().requires_grad_() for t in inputs], atol=1e-4)


@pytest.mark.parametrize("length", [0.5, 7.0])
def test_no_tensor_is_larger_than_the_result(length):
    sizes = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            sizes.append(result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    x, p = expmap0(length * normalize(torch.randn(2, 40, 10).double(), dim=-1)).requires_grad_()
    with Watch():
        hyperplane_distance(x, p, p).sum().backward()
    assert max(sizes) == 40 * 40


def test_turns_euclidean():
    layer, flat, x = random_layer(3, 4, 1e-12), HyperbolicSoftmax(3, 4, c=None), torch.randn(6, 3)
    flat.load_state_dict(layer.state_dict())
    expected = 4 * ((x[:, None] - layer.offset) * layer.normal).sum(-1)
    assert_close(layer(x), expected)
    assert_close(flat(x), expected)


def test_a_zero_normal_gives_zero_and_can_learn():
    layer = HyperbolicSoftmax(2, 1)
    layer.normal.data.zero_()
    logit = layer(torch.tensor([0.003, 0.004]))
    logit.backward()
    assert logit == 0
    assert_close(layer.normal.grad, torch.tensor([[0.012, 0.016]]).double(), atol=0, rtol=1e-3)


def test_dtype_device_and_no_points(device):
    x, layer = torch.zeros(3, 2, device=device), HyperbolicSoftmax(2, 4).to(device)
    with no_stray_tensors():
        assert hyperplane_distance(x, x, x + 1).dtype == torch.float32
        assert layer(x).device.type == device.type
        assert layer(x[:0]).shape == (0, 4)


def test_bad_input():
    with pytest.raises(ValueError, match="outside"):
        HyperbolicSoftmax(2, 3)(torch.ones(2))
    with pytest.raises(ValueError, match="shapes"):
        hyperplane_distance(torch.zeros(2), torch.zeros(3, 2), torch.ones(2, 2))
    with pytest.raises(ValueError, match="c must be positive"):
        HyperbolicSoftmax(2, 3, c=0)


def test_subtrees_of_a_graph_with_two_parents(device):
    closure = torch.tensor([[1, 2, 3, 3, 3], [0, 0, 0, 1, 2]], device=device)
    with no_stray_tensors():
        inside = in_subtrees(closure, [0, 1, 3], num_nodes=4)
    assert inside.T.int().tolist() == [[1, 1, 1, 1], [0, 1, 0, 1], [0, 0, 0, 1]]
    with pytest.raises(ValueError, match="root 4"):
        in_subtrees(closure, [4], num_nodes=4)


def test_hyperplanes_separate_what_no_line_can(device):
    # The first point is inside the convex hull of the last three.
    x = torch.tensor([[0.55, 0], [0.9, 0], [0.7, 0.7], [0.7, -0.7], [0, 0]], device=device)
    inside = torch.tensor([[True], [True], [False], [False], [False]], device=device)
    with no_stray_tensors():
        layer = fit_hyperplanes(x, inside, epochs=100).model
    assert torch.equal(layer(x) > 0, inside)
    with pytest.raises(ValueError, match="group 0"):
        fit_hyperplanes(x, inside | True)
    with pytest.raises(ValueError, match="Boolean"):
        fit_hyperplanes(x, inside.long())


def test_a_group_around_the_origin_still_learns():
    x = torch.tensor([[0, 0.5], [0, -0.5], [-0.6, 0], [-0.7, 0.1]])
    inside = torch.tensor([[True], [True], [False], [False]])
    assert torch.equal(fit_hyperplanes(x, inside, epochs=100).prediction > 0, inside)
