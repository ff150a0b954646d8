import mpmath
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.autograd.functional import hessian
from torch.nn.functional import normalize
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from gdlbook.hyperbolic import _all_pairs, distance, expmap0, mobius_add, pairwise_distance


def exact(x, y, c):
    """The textbook formula in 60 digits."""
    with mpmath.workdps(60):
        x, y = ([mpmath.mpf(v) for v in point.tolist()] for point in (x, y))
        gap_x, gap_y = (1 - c * mpmath.fdot(point, point) for point in (x, y))
        square = mpmath.fsum((a - b) ** 2 for a, b in zip(x, y, strict=True))
        return float(mpmath.acosh(1 + 2 * square * c / (gap_x * gap_y)) / mpmath.sqrt(c))


def clusters(dim, c, farthest=15):
    """Points up to `farthest` / sqrt(c) out, each with neighbours from 1e-9 to 10 away."""
    radii = torch.tensor([0.01, 3, 9, farthest], dtype=torch.float64)[:, None] / c**0.5
    x = expmap0(radii / 2 * normalize(torch.randn(4, dim, dtype=torch.float64)), c=c)
    lengths = torch.logspace(-9, 1, 11, dtype=torch.float64)[:, None, None] / c**0.5
    # Leaning inwards keeps the neighbours from lying much further out.
    directions = normalize(0.3 * torch.randn(11, 4, dim) / dim**0.5 - normalize(x), dim=-1)
    return x, mobius_add(x, expmap0(lengths / 2 * directions, c=c), c=c).flatten(0, 1)


@pytest.mark.parametrize(
    ("dim", "c"), [(1, 1.0), (2, 1.0), (5, 0.7), (64, 1.0), (3, 100), (3, 1e-8)]
)
def test_matches_mpmath_up_to_15_from_the_origin(dim, c):
    x, y = clusters(dim, c)
    expected = torch.tensor([[exact(a, b, c) for b in y] for a in x], dtype=torch.float64)
    assert_close(pairwise_distance(x, y, c), expected, rtol=1e-8, atol=0)
    assert_close(distance(x[:, None], y, c=c), expected, rtol=1e-8, atol=0)


def test_float32_measures_the_points_that_it_is_given():
    x, y = (points.float() for points in clusters(5, 1.0, farthest=13))
    expected = torch.tensor([[exact(a, b, 1) for b in y] for a in x])
    assert_close(pairwise_distance(x, y), expected, rtol=1e-4, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_equal_points_give_zero_and_a_zero_gradient(dtype, device):
    x = clusters(8, 1.0, farthest=14)[0].to(device, dtype).requires_grad_()
    for result in pairwise_distance(x, x).diagonal(), distance(x, x.detach().clone()):
        assert not result.any()
        assert not torch.autograd.grad(result.sum(), x)[0].any()
    origin = x.new_zeros(3, 2).requires_grad_()
    assert not torch.autograd.grad(pairwise_distance(origin, origin).sum(), origin)[0].any()


@pytest.mark.parametrize("chunk", [2**20, 40])
def test_gradients_match_the_direct_formula_for_near_and_far_pairs(chunk, monkeypatch):
    monkeypatch.setattr(_all_pairs, "_CHUNK", chunk)
    x, y, c = (t.requires_grad_() for t in (*clusters(4, 0.5), torch.tensor(0.5).double()))
    weights = torch.rand(len(x), len(y), dtype=torch.float64)
    ours = torch.autograd.grad(pairwise_distance(x, y, c), (x, y, c), weights)
    direct = torch.autograd.grad(distance(x[:, None], y, c=c), (x, y, c), weights)
    assert_close(ours, direct, rtol=1e-6, atol=1e-6)


@given(st.floats(-8, 2), st.integers(1, 9), st.integers(0, 4))
def test_batches_broadcast_and_form_a_metric(log_c, dim, n):
    c = 10**log_c
    x = expmap0(torch.randn(2, 3, 4, dim, dtype=torch.float64) / c**0.5, c=c).requires_grad_()
    y = x[0, :, :n]
    ours, direct = pairwise_distance(x, y, c), distance(x[..., None, :], y[:, None], c=c)
    assert_close(ours, direct)
    assert_close(
        torch.autograd.grad(ours.sum(), x, retain_graph=True), torch.autograd.grad(direct.sum(), x)
    )
    d = pairwise_distance(x[0, 0], x[0, 0], c)
    assert_close(d, d.T)
    assert (d[:, None] <= (d[:, :, None] + d) * (1 + 1e-9)).all()


class LargestTensor(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            self.size = max(self.size, result.numel())
        return result


@pytest.mark.parametrize("distinct", [100, 2])
def test_makes_no_n_by_m_by_d_tensor_even_if_half_the_pairs_coincide(distinct, monkeypatch):
    monkeypatch.setattr(_all_pairs, "_CHUNK", 10_000)
    x = expmap0(0.1 * torch.randn(distinct, 32, dtype=torch.float64))
    x = x.repeat(100 // distinct, 1).requires_grad_()
    with LargestTensor() as largest:
        pairwise_distance(x, x).sum().backward()
    assert largest.size == 100 * 100


def test_nearly_equal_pairs_keep_no_differences_for_the_backward_pass():
    x = expmap0(0.1 * torch.randn(2, 32, dtype=torch.float64)).repeat(50, 1)
    x, saved = (x + 1e-8 * torch.randn_like(x)).requires_grad_(), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.numel()), lambda t: t):
        pairwise_distance(x, x)
    assert sum(saved) < 100 * 100 * 32 / 2


def test_nearly_equal_pairs_have_the_right_jacobian_and_hessian():
    x = expmap0(0.5 * torch.randn(3, 2, dtype=torch.float64))
    y = x + 1e-5 * torch.randn_like(x)
    routes = pairwise_distance, lambda x, y: distance(x[:, None], y)
    assert_close(*(torch.func.jacrev(route, (0, 1))(x, y) for route in routes))
    hessians = [hessian(lambda x, y, f=f: f(x, y).sum(), (x, y)) for f in routes]
    assert_close(*hessians, rtol=1e-6, atol=1e-4)


def test_points_of_two_dtypes_are_measured_in_the_wider():
    x = expmap0(torch.randn(5, 3))
    for pair in (x, x.double()), (x.double(), x):
        assert_close(
            pairwise_distance(*pair), pairwise_distance(x.double(), x.double()), rtol=1e-12, atol=0
        )


def test_names_wrong_shapes_and_dtypes():
    with pytest.raises(ValueError, match=r"got \(4, 2\) and \(4, 3\)"):
        pairwise_distance(torch.zeros(4, 2), torch.zeros(4, 3))
    with pytest.raises(ValueError, match="differ in dimension"):
        distance(torch.zeros(4, 1), torch.zeros(4, 3))
    with pytest.raises(TypeError, match="float64 or float32"):
        pairwise_distance(torch.zeros(4, 2).long(), torch.zeros(4, 2).long())
