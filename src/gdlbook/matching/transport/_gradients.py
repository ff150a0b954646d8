"""Gradients that hold at the solution, and so need no backward pass through the iterations."""

from typing import Any

import torch
from torch import Tensor

from gdlbook.matching.transport.variants import row_shift


class ImplicitGradient(torch.autograd.Function):
    """Return the converged ``log_plan``, differentiated by ``logits`` through its constant sums."""

    @staticmethod
    def forward(logits: Tensor, log_plan: Tensor) -> Tensor:
        return log_plan.view_as(log_plan)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
        ctx.save_for_backward(inputs[1])

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (log_plan,) = ctx.saved_tensors
        plan, grad = log_plan.exp(), grad.where(log_plan.isfinite(), 0)
        # Subtract what rescaling the columns, and then the rows, takes back.
        grad = grad - plan * grad.sum(-2, keepdim=True)
        shift = row_shift(plan, grad.sum(-1, keepdim=True))
        return grad - plan * (shift - shift.mT.bmm(plan)), None


class FirstOrder(torch.autograd.Function):
    """The identity, but its gradient raises if it is differentiated, instead of being wrong."""

    @staticmethod
    def forward(cost: Tensor) -> Tensor:
        return cost.view_as(cost)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor], output: Tensor) -> None:
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return _Refusal.apply(grad, *ctx.saved_tensors)


class _Refusal(torch.autograd.Function):
    """Return ``grad``, tied to ``cost`` so that every second derivative passes through here."""

    @staticmethod
    def forward(grad: Tensor, cost: Tensor) -> Tensor:
        return grad.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> None:
        raise RuntimeError(
            "sinkhorn_value, like a converged plan, has only a first derivative; for higher ones, "
            "differentiate the plan that sinkhorn(cost, reg, steps=...) returns"
        )
