import math

import ot
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from torch.testing import assert_close

from gdlbook.matching import ConvergenceWarning, sinkhorn, sinkhorn_value
from gdlbook.matching.transport import variants
from tests.helpers import no_stray_tensors

pytestmark = pytest.mark.filterwarnings("error::gdlbook.matching.ConvergenceWarning")
MODES = pytest.mark.parametrize("steps", [None, 200])


def random_costs(*shape, seed=0):
    return torch.rand(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize(("n", "reg"), [(1, 0.1), (3, 1.0), (12, 0.1), (30, 0.02), (150, 0.01)])
def test_equals_pot(n, reg, device):
    cost, ones = random_costs(n, n), torch.ones(n).double().numpy()
    theirs = ot.sinkhorn(ones, ones, cost.numpy(), reg, numItermax=20_000, stopThr=1e-9)
    ours = sinkhorn(cost.to(device), reg, tol=1e-10)
    assert_close(ours.cpu(), torch.from_numpy(theirs), atol=1e-8, rtol=0)


@pytest.mark.parametrize("steps", [1, 2, 45])
@pytest.mark.parametrize("reg", [0.5, 0.002])
def test_fixed_steps_are_the_log_domain_iteration(steps, reg):
    cost, g = random_costs(4, 9, 9), torch.zeros(4, 1, 9).double()
    for _ in range(steps):
        f = -reg * ((g - cost) / reg).logsumexp(2, keepdim=True)
        g = -reg * ((f - cost) / reg).logsumexp(1, keepdim=True)
    expected = (f + g - cost) / reg
    assert_close(sinkhorn(cost, reg, steps=steps, log=True), expected)
    single = sinkhorn(cost.float(), reg, steps=steps)
    assert_close(single, expected.exp().float(), atol=3e-4, rtol=0)


@MODES
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_costs_whose_kernel_underflows(steps, dtype, device):
    cost = torch.tensor([[2, 3], [3, 2]], dtype=dtype, device=device)
    assert_close(sinkhorn(cost, 0.01, steps=steps), torch.eye(2, dtype=dtype, device=device))
    assert sinkhorn_value(cost, 0.01, steps=steps).item() == pytest.approx(4)


@MODES
@pytest.mark.parametrize("filler", [0.0, math.inf, math.nan])
def test_padding_changes_nothing(steps, filler, device):
    sizes, cost = [6, 1, 4, 0], torch.full((4, 6, 6), filler, device=device)
    for block, n in zip(cost, sizes, strict=True):
        block[:n, :n] = random_costs(n, n)
    cost.requires_grad_()
    with no_stray_tensors():
        plan = sinkhorn(cost, 0.3, sizes=sizes, steps=steps)
        value = sinkhorn_value(cost, 0.3, sizes=sizes, steps=steps)
        (plan.square().sum() + value.sum()).backward()
    assert cost.grad.isfinite().all()
    for k, n in enumerate(sizes):
        assert_close(plan[k, :n, :n], sinkhorn(cost[k, :n, :n], 0.3))
        assert_close(value[k], sinkhorn_value(cost[k, :n, :n], 0.3))
        for padding in plan[k, n:], plan[k, :, n:], cost.grad[k, n:], cost.grad[k, :, n:]:
            assert not padding.any()


def test_a_batch_of_many_sizes_along_two_axes():
    cost, sizes = random_costs(2, 200, 30, 30), torch.randint(31, (2, 200))
    plan = sinkhorn(cost, sizes=sizes)
    assert_close(plan.sum(-1), (torch.arange(30) < sizes[..., None]).double(), atol=1e-6, rtol=0)
    for k, n in enumerate(sizes[1, :10]):
        assert_close(plan[1, k, :n, :n], sinkhorn(cost[1, k, :n, :n]), atol=1e-5, rtol=0)


@given(
    n=st.integers(1, 25),
    reg=st.sampled_from([10.0, 0.1, 0.01, 1e-3, 1e-6]),
    ties=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_marginals_shifts_and_bounds(n, reg, ties, seed):
    cost = random_costs(n, n, seed=seed)
    cost = (4 * cost).round() if ties else cost
    before, plan, ones = cost.clone(), sinkhorn(cost, reg), torch.ones(n).double()
    assert torch.equal(cost, before)
    assert_close(plan.sum(0), ones)
    assert_close(plan.sum(1), ones, atol=1.01e-6, rtol=0)
    assert_close(sinkhorn(cost + torch.arange(n)[:, None], reg), plan, atol=1e-4, rtol=0)
    hard, value, slack = cost[linear_sum_assignment(cost)].sum(), sinkhorn_value(cost, reg), 1e-4
    assert hard - reg * n * math.log(n) - slack <= value <= hard + slack
    assert hard <= (plan * cost).sum() + slack


@pytest.mark.parametrize("steps", [None, 4])
@pytest.mark.parametrize("log", [False, True])
def test_gradient_of_the_plan(steps, log):
    def plan(cost):
        return sinkhorn(cost, 0.2, sizes=[4, 3], steps=steps, tol=1e-13, log=log)[:, :3, :3]

    cost = random_costs(2, 4, 4).requires_grad_()
    assert torch.autograd.gradcheck(plan, cost, fast_mode=True)
    expected = torch.autograd.grad(plan(cost).sin().sum(), cost)[0]
    assert_close(torch.func.grad(lambda c: plan(c).sin().sum())(cost), expected)
    if steps:
        assert torch.autograd.gradgradcheck(plan, cost, fast_mode=True)
    else:
        with pytest.raises(RuntimeError, match="only a first derivative"):
            torch.autograd.functional.hessian(lambda c: plan(c).sum(), cost)


@MODES
def test_the_value_refuses_a_second_derivative(steps):
    with pytest.raises(RuntimeError, match="only a first derivative"):
        torch.autograd.functional.hessian(
            lambda c: sinkhorn_value(c, steps=steps), random_costs(3, 3)
        )


def test_the_variants_agree():
    logits = random_costs(6, 7, 7) * -torch.linspace(1, 12, 6)[:, None, None] * 4
    expected = variants.sinkhorn_knopp(variants.sinkhorn_log(logits, 1), 99)
    assert_close(variants.sinkhorn_log(logits, 100), expected)
    expected = variants.sinkhorn_knopp(expected, 20_000).exp()
    for solve in variants.sinkhorn_newton, variants.sinkhorn_annealed:
        assert_close(solve(logits, 1e-10, 2000).exp(), expected, atol=1e-4, rtol=0)


@MODES
def test_autocast_does_not_reach_the_iteration(steps):
    cost = random_costs(9, 9).float()
    with torch.autocast("cpu", torch.bfloat16):
        plan = sinkhorn(cost, steps=steps)
    assert_close(plan, sinkhorn(cost, steps=steps))


@MODES
def test_gradients_stay_finite_when_the_plan_is_hard(steps):
    cost = (100 * random_costs(8, 20, 20)).float().requires_grad_()
    sinkhorn(cost, 0.01, steps=steps, log=True).diagonal(dim1=1, dim2=2).mean().backward()
    assert cost.grad.isfinite().all()


def test_the_plan_is_the_gradient_of_the_value_but_not_of_the_linear_cost():
    cost = random_costs(5, 5).requires_grad_()
    assert torch.autograd.gradcheck(lambda c: sinkhorn_value(c, tol=1e-13), cost)
    plan = sinkhorn(cost)
    assert_close(torch.autograd.grad(sinkhorn_value(cost), cost)[0], plan)
    assert (torch.autograd.grad((plan * cost).sum(), cost)[0] - plan).norm() > 0.1 * plan.norm()


@pytest.mark.parametrize("huge", [math.inf, 1e9])
def test_forbidden_matches(huge):
    # Only the diagonal is possible, and plain rescaling would approach it like 1 / steps.
    cost = torch.full((4, 4), huge).tril(-1) + 1
    assert_close(sinkhorn(cost), torch.eye(4))
    assert sinkhorn_value(cost).item() == pytest.approx(4, abs=1e-4)


def test_says_when_it_has_not_converged():
    cost = torch.stack([torch.zeros(9, 9).double(), random_costs(9, 9)])
    with pytest.warns(ConvergenceWarning, match="1 of 2 problems in 3 steps") as caught:
        sinkhorn(cost, 0.05, max_steps=3)
    assert caught[0].filename == __file__
    impossible = torch.tensor([[0, 0, 0], [0, math.inf, math.inf], [0, math.inf, math.inf]])
    with pytest.warns(ConvergenceWarning, match="leave some assignment possible"):
        assert sinkhorn(impossible, max_steps=200).isfinite().all()


def test_a_layer_refuses_bad_sizes_too():
    with pytest.raises(ValueError, match="between 0 and 2, got 3"):
        sinkhorn(torch.ones(1, 2, 2), sizes=torch.tensor([3]), steps=2)
    with pytest.raises(ValueError, match="between 0 and 2, got -1"):
        sinkhorn(torch.ones(1, 2, 2), sizes=[-1], steps=2)


@pytest.mark.parametrize("log", [False, True])
def test_a_batch_of_easy_and_hard_problems(log):
    cost = random_costs(60, 12, 12) * torch.logspace(-2, 4, 60)[:, None, None]
    cost[::2] = cost[::2].round()
    plan = sinkhorn(cost, log=log)
    plan = plan.exp() if log else plan
    assert_close(plan.sum(-1), torch.ones(60, 12).double(), atol=1.01e-6, rtol=0)
    assert_close(plan[::7], torch.stack([sinkhorn(c) for c in cost[::7]]), atol=1e-4, rtol=0)


def test_integer_costs():
    assert_close(sinkhorn(torch.tensor([[0, 9], [9, 0]])), torch.eye(2))


@pytest.mark.parametrize(
    ("cost", "options", "message"),
    [
        (torch.ones(2, 3), {}, "square"),
        (torch.ones(2, 2), {"reg": 0}, "reg must be positive"),
        (torch.ones(2, 2), {"steps": 0}, "steps must be at least 1"),
        (torch.ones(2, 2), {"tol": 0}, "tol must be positive"),
        (torch.ones(1, 2, 2), {"sizes": [3]}, "between 0 and 2, got 3"),
        (torch.ones(2, 2, 2), {"sizes": [1]}, "one integer per problem"),
        (torch.tensor([[0, math.nan], [0, 0]]), {}, "NaN or -inf in row 0, column 1"),
        (torch.full((2, 2), 1e300, dtype=torch.float64), {"reg": 1e-10}, "overflows"),
        (torch.tensor([[0, 0], [math.inf, math.inf]]), {}, "row 1 of problem 0 .* pass sizes"),
    ],
)
def test_bad_input(cost, options, message):
    with pytest.raises(ValueError, match=message):
        sinkhorn(cost, **options)
