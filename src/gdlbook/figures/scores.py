"""Plot scores together with their spread over seeds."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from gdlbook.figures.style import COLORS
from gdlbook.training import Scores


def plot_scores(
    scores: Mapping[str, Scores | float], *, xlabel: str, ax: Axes | None = None, digits: int = 1
) -> Axes:
    """Draw a row per method: a dot for each run, and a tick and a number for the mean.

    Parameters
    ----------
    scores
        By the method's name, its :class:`~gdlbook.training.Scores` or a single number. The first is
        drawn at the top.
    xlabel
        What the scores measure, with its unit, to write under the axis.
    ax
        The Matplotlib axes to draw on, which are returned. ``None`` means the current ones.
    digits
        How many decimals of each mean to show.

    Examples
    --------
    >>> from gdlbook.figures import plot_scores
    >>> from gdlbook.training import Scores
    >>> ax = plot_scores({"GCN": Scores((81, 82)), "MLP": 58.0}, xlabel="Accuracy (%)")
    >>> [text.get_text() for text in ax.texts]
    ['81.5', '58.0']
    """
    ax = ax or plt.gca()
    for row, score in enumerate(scores.values()):
        runs = score if isinstance(score, Scores) else Scores((score,))
        ax.plot(runs.values, [row] * len(runs.values), "o", color=COLORS[0], alpha=0.45, mew=0)
        ax.plot(runs.mean, row, "|", color="black", markersize=13, mew=1.6)
        end = (max(runs.values), row)
        ax.annotate(f"{runs.mean:.{digits}f}", end, (7, 0), textcoords="offset points", va="center")
    ax.set_yticks(range(len(scores)), list(scores), parse_math=False)
    ax.set(xlabel=xlabel, ylim=(len(scores) - 0.5, -0.5))
    ax.margins(x=0.16)
    ax.grid(axis="y", color="#EEEEEE")
    return ax


def plot_band(
    x: Sequence[float], scores: Sequence[Scores], *, ax: Axes | None = None, **line: Any
) -> Axes:
    """Draw the mean score against ``x``, in a band of one standard deviation.

    Parameters
    ----------
    x
        The positions along the horizontal axis, such as the values of a setting.
    scores
        The :class:`~gdlbook.training.Scores` at each of those positions.
    ax
        The Matplotlib axes to draw on, which are returned. ``None`` means the current ones.
    **line
        Options for ``Axes.plot``, such as ``label`` and ``color``. The band takes the line's
        colour.

    Examples
    --------
    >>> from gdlbook.figures import plot_band
    >>> from gdlbook.training import Scores
    >>> plot_band([1, 2], [Scores((1, 3)), Scores((4, 6))]).lines[0].get_ydata()
    array([2., 5.])
    """
    ax = ax or plt.gca()
    mean, std = np.array([(score.mean, score.std) for score in scores]).T
    line.setdefault("marker", "o")
    (curve,) = ax.plot(x, mean, **line)
    ax.fill_between(x, mean - std, mean + std, color=curve.get_color(), alpha=0.18, linewidth=0)
    return ax
