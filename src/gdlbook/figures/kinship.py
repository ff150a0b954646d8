"""Pictures of faces, and of the tensors that pass through the kinship network."""

from collections.abc import Sequence

import numpy as np
import torch
from matplotlib.axes import Axes
from torch import Tensor

from gdlbook.figures.style import COLORS, GREY


def plot_pairs(parents: Tensor, children: Tensor, labels: Sequence[str], *, ax: Axes) -> None:
    """Draw ``uint8`` images of parents above their children, with a label under each pair.

    >>> import torch
    >>> from matplotlib.figure import Figure
    >>> from gdlbook.figures.kinship import plot_pairs
    >>> ax = Figure().subplots()
    >>> faces = torch.zeros(2, 3, 12, 12, dtype=torch.uint8)
    >>> plot_pairs(faces, faces, ["kin", "strangers"], ax=ax)
    >>> [label.get_text() for label in ax.get_xticklabels()]
    ['kin', 'strangers']
    """
    size = parents.shape[-1]
    gap = max(1, size // 12)
    both = torch.cat([parents, children], dim=2).cpu()
    strip = torch.cat(list(torch.nn.functional.pad(both, (gap, gap), value=255)), dim=2)
    ax.imshow(strip.permute(1, 2, 0).numpy(), interpolation="nearest")
    ax.set_xticks((np.arange(len(both)) + 0.5) * (size + 2 * gap), labels, parse_math=False)
    ax.set_yticks([0.5 * size, 1.5 * size], ["adult", "child"])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def plot_architecture(
    parent: Tensor, child: Tensor, *, features: int, widths: tuple[int, int], ax: Axes
) -> None:
    """Draw two images becoming a star and then a logit, with one pair's tensor shapes.

    >>> import torch
    >>> from matplotlib.figure import Figure
    >>> from gdlbook.figures.kinship import plot_architecture
    >>> ax = Figure().subplots()
    >>> plot_architecture(*torch.rand(2, 3, 8, 8), features=16, widths=(32, 8), ax=ax)
    >>> ax.texts[-1].get_text().splitlines()
    ['readout', '136 → 1']
    """

    def arrow(x: float, y: float, text: str) -> None:
        ax.annotate("", (x + 0.9, y), (x, y), arrowprops={"arrowstyle": "->", "color": "black"})
        ax.text(x + 0.45, y + 0.15, text, ha="center", va="bottom", fontsize=9)

    def caption(x: float, text: str) -> None:
        ax.text(x, -1.65, text, ha="center", va="top", fontsize=9)

    for image, y, name, colour in (parent, 0.72, "f", COLORS[0]), (child, -0.72, "g", COLORS[1]):
        ax.imshow(image.permute(1, 2, 0).numpy(force=True), extent=(0, 1.3, y - 0.65, y + 0.65))
        arrow(1.4, y, "CNN")
        ax.bar(2.6, 0.18, 0.25, y - 0.54 + 0.18 * np.arange(6), color=colour, edgecolor="white")
        ax.text(2.82, y, f"${name}$", va="center")
    caption(0.65, "images\n" + " × ".join(map(str, parent.shape)))
    caption(2.6, f"features\n{features} each")

    angles = np.arange(6) * np.pi / 3 + np.pi / 2
    for k, (width, step) in enumerate(
        zip((2, *widths), ("zip", "layer 1", "layer 2"), strict=True)
    ):
        x = 5.0 + 3.1 * k
        arrow(x - 2.0, 0, step)
        for dx, dy in zip(0.95 * np.cos(angles), 0.95 * np.sin(angles), strict=True):
            ax.plot([x, x + dx], [0, dy], color=GREY, linewidth=1)
            (node,) = ax.plot(x + dx, dy, "o", color=COLORS[2], markersize=12, mew=0)
            if k == 0:
                node.set(color=COLORS[0], fillstyle="left", markerfacecoloralt=COLORS[1])
        ax.plot(x, 0, "s", color=COLORS[4], markersize=13)
        caption(x, f"nodes {features} × {width}\ncentre 1 × {width}")
    ax.text(5.0, 1.22, "$(f_i, g_i)$", ha="center")
    arrow(12.25, 0, "MLP")
    ax.text(13.25, 0, "logit", va="center")
    caption(13.0, f"readout\n{(features + 1) * widths[1]} → 1")
    ax.set(xlim=(-0.2, 14), ylim=(-2.35, 1.6), aspect="equal")
    ax.axis("off")
