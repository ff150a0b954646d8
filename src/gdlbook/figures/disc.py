"""Draw points, geodesics and hierarchies in the Poincaré disc."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import torch
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Circle
from matplotlib.patheffects import withStroke
from torch import Tensor

from gdlbook.figures.style import GREY
from gdlbook.hyperbolic.ball import geodesic


def draw_disc(ax: Axes | None = None, *, title: str | None = None, c: float = 1.0) -> Axes:
    r"""Draw the boundary of the disc of curvature ``-c``, with equal scales and no axes.

    Parameters
    ----------
    ax
        The Matplotlib axes to draw on, which are returned. ``None`` means the current ones.
    title
        A heading, in plain text. ``None`` adds none.
    c
        A positive number. The disc has radius :math:`1 / \sqrt{c}`.

    Examples
    --------
    >>> from gdlbook.figures.disc import draw_disc
    >>> draw_disc(c=4.0).patches[-1].radius
    0.5
    """
    ax, radius = ax or plt.gca(), c**-0.5
    ax.add_patch(Circle((0, 0), radius, facecolor="#F7F7F7", edgecolor="#444444", lw=0.9, zorder=0))
    limits = (-1.04 * radius, 1.04 * radius)
    ax.set(xlim=limits, ylim=limits, aspect="equal")
    ax.set_axis_off()
    if title:
        ax.set_title(title, parse_math=False)
    return ax


def draw_geodesics(
    ax: Axes, x: Tensor, y: Tensor, *, c: float = 1.0, **style: Any
) -> LineCollection:
    """Join matched points by shortest paths in the disc; return the lines.

    Parameters
    ----------
    x
        Where the paths start, of shape ``(..., 2)``.
    y
        Where they end, of shape ``(..., 2)``. It is broadcast against ``x``.
    c
        The disc has curvature :math:`-c`. Pass the same number as to :func:`draw_disc`.
    **style
        Options for Matplotlib's ``LineCollection``, such as ``color`` and ``linewidth``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.figures.disc import draw_disc, draw_geodesics
    >>> lines = draw_geodesics(draw_disc(), torch.zeros(2), 0.5 * torch.eye(2))
    >>> len(lines.get_segments())
    2
    """
    x, y = torch.broadcast_tensors(x.detach().cpu().double(), y.detach().cpu().double())
    if x.shape[-1] != 2:
        raise ValueError(f"the disc holds points of dimension 2, got shape {tuple(x.shape)}")
    t = torch.linspace(0, 1, 65, dtype=x.dtype, device=x.device)[:, None]
    paths = geodesic(t, x.reshape(-1, 1, 2), y.reshape(-1, 1, 2), c=c)
    if "colors" not in style:
        style.setdefault("color", GREY)
    lines = LineCollection(list(paths.numpy()), **{"zorder": 1, **style})
    ax.add_collection(lines, autolim=False)
    return lines


def label_points(ax: Axes, points: Mapping[str, Tensor], **style: Any) -> None:
    """Mark each point and write its name beside it, on a white halo. Names stay plain text.

    Parameters
    ----------
    points
        Each point, of shape ``(2,)``, by its name.
    **style
        Options for the markers, as ``Axes.plot`` takes them, such as ``color`` and ``markersize``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.figures.disc import draw_disc, label_points
    >>> ax = draw_disc()
    >>> label_points(ax, {"root": torch.zeros(2)})
    >>> ax.texts[-1].get_text()
    'root'
    """
    for name, point in points.items():
        x, y = point.tolist()
        ax.plot(x, y, **{"marker": "o", "color": "black", "markersize": 4, "zorder": 4, **style})
        ax.annotate(
            name,
            (x, y),
            (4, 4),
            textcoords="offset points",
            parse_math=False,
            path_effects=[withStroke(linewidth=2.5, foreground="white")],
            zorder=5,
        )
