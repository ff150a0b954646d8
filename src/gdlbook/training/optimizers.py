"""The one way to make an optimiser, with its schedule and clipping, and to take a step."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Adam, Optimizer

Schedule = Callable[[int], float]


def make_optimizer(
    parameters: Iterable[Any],
    *,
    lr: float,
    weight_decay: float = 0.0,
    schedule: Schedule | None = None,
    clip: float | None = None,
    method: Callable[..., Optimizer] = Adam,
) -> Optimizer:
    """Return a torch optimiser whose ``step`` also clips the gradient and follows a schedule.

    Parameters
    ----------
    parameters
        Tensors, or torch's groups of them, which may have their own ``lr`` and ``weight_decay``.
    lr
        The learning rate, before the schedule's factor.
    weight_decay
        This times each parameter is added to its gradient.
    schedule
        Maps the number of updates so far to a factor on the learning rate; see :func:`cosine`.
        ``None`` keeps the rate constant.
    clip
        The largest norm of the whole gradient. A longer one is scaled down. ``None`` sets no limit.
    method
        The optimiser's class.

    Examples
    --------
    >>> import torch
    >>> from torch import nn
    >>> from gdlbook.training import descend, make_optimizer
    >>> weight = nn.Parameter(torch.tensor(3.))
    >>> optimizer = make_optimizer([weight], lr=0.5, clip=1, method=torch.optim.SGD)
    >>> _ = descend(optimizer, weight**2)  # the gradient of 6 is cut to 1
    >>> round(weight.item(), 3)
    2.5
    """
    fused = {"fused": True} if method in (Adam, torch.optim.AdamW) else {}
    optimizer = method(parameters, lr=lr, weight_decay=weight_decay, **fused)
    if clip is not None:
        clipped = [p for group in optimizer.param_groups for p in group["params"]]

        def clip_gradient(*_: object) -> None:
            nn.utils.clip_grad_norm_(clipped, clip)

        optimizer.register_step_pre_hook(clip_gradient)
    if schedule is not None:
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, schedule)
        optimizer.register_step_post_hook(lambda *_: scheduler.step())
    return optimizer


def cosine(steps: int, *, warmup: int = 0) -> Schedule:
    """A schedule that falls from 1 to 0 along half a cosine.

    Parameters
    ----------
    steps
        The number of updates that the fall takes. After them the factor stays at 0.
    warmup
        During so many first updates, the factor is also multiplied by a linear ramp up to 1.

    Examples
    --------
    >>> from gdlbook.training import cosine
    >>> [round(cosine(4)(step), 2) for step in range(5)]
    [1.0, 0.85, 0.5, 0.15, 0.0]
    """

    def factor(step: int) -> float:
        ramp = min(1, (step + 1) / max(warmup, 1))
        return ramp * (1 + math.cos(math.pi * min(1, step / max(steps, 1)))) / 2

    return factor


def descend(optimizer: Optimizer, loss: Tensor) -> Tensor:
    """Take one optimiser step on ``loss`` and return it, detached.

    Parameters
    ----------
    optimizer
        Any torch optimiser. The gradients of its parameters are cleared first.
    loss
        The 0-d tensor to minimise, computed from those parameters.

    Examples
    --------
    >>> import torch
    >>> from torch import nn
    >>> from gdlbook.training import descend
    >>> weight = nn.Parameter(torch.tensor(3.))
    >>> descend(torch.optim.SGD([weight], lr=0.25), weight**2), weight.item()
    (tensor(9.), 1.5)
    """
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.detach()
