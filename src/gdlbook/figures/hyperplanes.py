"""Draw decision boundaries and regions in the Poincaré disc."""

from collections.abc import Callable
from typing import Any

import torch
from matplotlib.axes import Axes
from torch import Tensor

from gdlbook.figures.style import COLORS, class_color

Score = Callable[[Tensor], Tensor]


@torch.no_grad()
def _on_disc(score: Score) -> tuple[Tensor, Tensor, Tensor]:
    # A polar grid ends neatly at the rim.
    radius = torch.linspace(0, 0.9995, 160, dtype=torch.float64)[:, None]
    angle = torch.linspace(0, 2 * torch.pi, 541, dtype=torch.float64)
    x, y = radius * angle.cos(), radius * angle.sin()
    values = torch.as_tensor(score(torch.stack([x, y], -1).flatten(0, 1)))
    return x, y, values.cpu().reshape(*x.shape, -1)


def draw_boundary(ax: Axes, score: Score, *, color: str = COLORS[1], **style: Any) -> None:
    """Outline and shade the part of the unit disc where ``score`` is positive.

    ``score`` maps ``(n, 2)`` float64 points on the CPU to ``n`` numbers.

    >>> from gdlbook.figures.disc import draw_disc
    >>> from gdlbook.figures.hyperplanes import draw_boundary
    >>> draw_boundary(draw_disc(), lambda x: x[:, 0] - 0.5)
    """
    x, y, values = _on_disc(score)
    ax.contourf(x, y, values[..., 0], [0, torch.inf], colors=[color], alpha=0.16)
    ax.contour(x, y, values[..., 0], [0], colors=[color], **style)


def draw_regions(ax: Axes, logits: Score) -> None:
    """Colour the unit disc by the largest of ``logits``, which maps ``(n, 2)`` to ``(n, C)``.

    >>> from gdlbook.figures.disc import draw_disc
    >>> from gdlbook.figures.hyperplanes import draw_regions
    >>> draw_regions(draw_disc(), lambda x: x)
    """
    x, y, values = _on_disc(logits)
    runner_up = values.topk(2).values[..., 1]
    for k, own in enumerate(values.unbind(-1)):
        lead = own - runner_up.where(own > runner_up, values.amax(-1))
        ax.contourf(x, y, lead, [0, torch.inf], colors=[class_color(k)], alpha=0.45)
