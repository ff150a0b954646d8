"""Draw the directed motifs."""

from collections.abc import Iterable, Mapping

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch

from gdlbook.figures.style import COLORS


def draw_motifs(
    motifs: Mapping[str, Iterable[tuple[int, int]]], *, columns: int = 5, ax: Axes | None = None
) -> None:
    """Draw named lists of arcs on nodes 0, 1 and 2 in a grid, with two-way pairs in colour.

    >>> import matplotlib.pyplot as plt
    >>> from gdlbook.figures.motifs import draw_motifs
    >>> ax = plt.figure().gca()
    >>> draw_motifs({"chain": [(0, 1), (1, 2)]}, ax=ax)
    >>> len(ax.patches), ax.texts[0].get_text()
    (2, 'chain')
    """
    ax = ax or plt.gca()
    for k, (name, edges) in enumerate(motifs.items()):
        x, y, arcs = 1.7 * (k % columns), -1.5 * (k // columns), set(edges)
        corners = [(x - 0.5, y), (x, y + 0.8), (x + 0.5, y)]
        for i, j in sorted(arcs):
            color = COLORS[1] if (j, i) in arcs else "#333333"
            arrow = FancyArrowPatch(corners[i], corners[j], arrowstyle="-|>", shrinkA=7, shrinkB=5)
            arrow.set(color=color, mutation_scale=13)
            ax.add_patch(arrow)
        xs, ys = zip(*corners, strict=True)
        ax.scatter(xs, ys, s=50, color=COLORS[0])
        ax.text(x, y - 0.17, name, ha="center", va="top", parse_math=False)
    ax.set_aspect("equal")
    ax.set_axis_off()
