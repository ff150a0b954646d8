"""Draw a match between two point clouds."""

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from torch import Tensor

from gdlbook.figures.style import COLORS, GREY
from gdlbook.matching import Pair


def draw_match(pair: Pair, partners: Tensor, *, ax: Axes, title: str) -> None:
    """Overlay both clouds, and join each source point to its partner: dashed if it is wrong.

    >>> from matplotlib.figure import Figure
    >>> from gdlbook.figures.matches import draw_match
    >>> from gdlbook.matching import point_cloud_pairs
    >>> ax = Figure().subplots()
    >>> (pair,) = point_cloud_pairs(1, points=5)
    >>> draw_match(pair, pair.truth, ax=ax, title="The truth")
    >>> ax.get_title()
    'The truth: 5 of 5 right'
    """
    if pair.truth is None:
        raise ValueError("the pair needs its truth, to tell right from wrong")
    source, target = pair.source.pos.numpy(force=True), pair.target.pos.numpy(force=True)
    chosen, truth = partners.numpy(force=True), pair.truth.numpy(force=True)
    right = chosen == truth
    ax.scatter(target[:, 0], target[:, 1], s=34, c="white", ec=GREY, zorder=2, label="target")
    kinds = (right, COLORS[0], "-", "source, right"), (~right, COLORS[3], "--", "source, wrong")
    for rows, color, style, label in kinds:
        linked = rows & (chosen >= 0)
        segments = list(zip(source[linked], target[chosen[linked]], strict=True))
        ax.add_collection(LineCollection(segments, colors=color, linestyles=style, zorder=1))
        ax.scatter(source[rows, 0], source[rows, 1], s=22, color=color, zorder=3, label=label)
    ax.set_title(f"{title}: {right.sum()} of {len(right)} right", parse_math=False)
    ax.set_aspect("equal")
    ax.set_axis_off()
