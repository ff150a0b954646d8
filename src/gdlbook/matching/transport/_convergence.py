"""Iterate on a batch of plans, leaving out those that have converged."""

from collections.abc import Callable

import torch
from torch import Tensor


def row_error(log_plan: Tensor) -> Tensor:
    """Each problem's largest error in a row sum."""
    return (log_plan.exp().sum(-1) - 1).abs().amax(-1)


def until_converged(
    update: Callable[[Tensor], Tensor], log_plan: Tensor, tol: float, *, rounds: int
) -> Tensor:
    """Overwrite each plan by its ``update`` while its error exceeds ``tol``, for up to ``rounds``.

    Without this, a batch would take as long as if all its problems were as hard as the hardest.
    """
    index, active = torch.arange(len(log_plan), device=log_plan.device), log_plan
    for _ in range(rounds):
        left = row_error(active) > tol
        if not left.any():
            break
        index, active = index[left], update(active[left])
        log_plan[index] = active
    return log_plan
