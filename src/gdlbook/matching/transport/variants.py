"""Four ways to rescale the rows and columns of a matrix until each sums to 1.

Each takes and returns the logarithm of a plan, of shape ``(problems, n, n)``, so that no entry is
lost to underflow. The first plan is ``exp(-cost / reg)``.
"""

import math

import torch
from torch import Tensor

from gdlbook.matching.transport._convergence import until_converged


def sinkhorn_log(log_plan: Tensor, steps: int) -> Tensor:
    """Divide the rows and then the columns by their sums, in the log domain."""
    for _ in range(steps):
        log_plan = log_plan.log_softmax(-1).log_softmax(-2)
    return log_plan


def sinkhorn_knopp(log_plan: Tensor, steps: int) -> Tensor:
    """The same steps as matrix products, which are cheaper: u = 1 / Kv, then v = 1 / K'u.

    The plan must have had a step of :func:`sinkhorn_log`, so that no row or column underflows.
    """
    # A step multiplies an entry by n^2 at most. If u and v are absorbed into the logarithm this
    # often, an entry that underflowed cannot have grown to matter in between.
    info, n = torch.finfo(log_plan.dtype), log_plan.shape[-1]
    safe = max(1, int(math.log(info.eps / info.tiny) / (2 * math.log(n + 1))))
    for done in range(0, steps, safe):
        kernel, v = log_plan.exp(), torch.ones_like(log_plan[:, :1])
        for _ in range(min(safe, steps - done)):
            u = v.bmm(kernel.mT).reciprocal()
            v = u.bmm(kernel).reciprocal()
        log_plan = log_plan + u.log().mT + v.log()
    return log_plan


def sinkhorn_newton(log_plan: Tensor, tol: float, max_steps: int) -> Tensor:
    """Rescale until convergence, with Newton steps in between.

    Rescaling crawls when a plan is nearly a permutation, and Newton's method does not.
    """
    first = min(12, max_steps)
    # A Newton step takes n^3 operations, so larger problems rescale for longer in between.
    steps = min(12 * (1 + log_plan.shape[-1] // 100), max(1, max_steps - first))

    def update(log_plan: Tensor) -> Tensor:
        return sinkhorn_knopp(newton_step(log_plan), steps)

    log_plan = sinkhorn_knopp(sinkhorn_log(log_plan, 1), first - 1)
    return until_converged(update, log_plan, tol, rounds=(max_steps - first) // steps)


def sinkhorn_annealed(log_plan: Tensor, tol: float, max_steps: int) -> Tensor:
    """Reach a small regularisation by way of larger ones, each twice the next (epsilon scaling)."""
    spread = -float(log_plan.nan_to_num(neginf=0).amin())
    # Past 20 doublings, the rounding errors that double with the logits would begin to show.
    halvings = min(20, math.ceil(math.log2(max(spread / 32, 1))))
    log_plan = log_plan / 2**halvings
    for _ in range(halvings):
        # The square of the plan for one regularisation is a good start for half of it.
        log_plan = 2 * sinkhorn_newton(log_plan, 0.01, min(max_steps, 100))
    return sinkhorn_newton(log_plan, tol, max_steps)


def newton_step(log_plan: Tensor) -> Tensor:
    """Shift the rows by what would make each sum to 1 if sums were linear; rescale the columns."""
    plan = log_plan.exp()
    missing = 1 - plan.sum(-1, keepdim=True)
    # Damping by the error keeps every shift within 1, where the linear model can be trusted.
    return (log_plan + row_shift(plan, missing, damping=missing.abs().amax(1))).log_softmax(-2)


def row_shift(plan: Tensor, change: Tensor, *, damping: Tensor | float = 0) -> Tensor:
    """The shift of each row's logits that, to first order, adds ``change`` to the row sums."""
    # The Jacobian is the Laplacian of the graph that joins rows which share columns.
    jacobian = -plan.bmm(plan.mT)
    # Shifting all the rows alike changes nothing, so it takes a floor to make it invertible.
    floor = 1000 * torch.finfo(plan.dtype).eps
    jacobian.diagonal(dim1=1, dim2=2).add_(damping + floor - jacobian.sum(-1))
    return torch.linalg.solve_ex(jacobian, change).result
