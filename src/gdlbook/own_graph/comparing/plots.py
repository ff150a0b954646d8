"""The report's two plots. Names are drawn as plain text, never as mathematics."""

import base64
import io
from typing import TYPE_CHECKING

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

if TYPE_CHECKING:
    from gdlbook.own_graph.comparing.report import Report

_MOST_CLASSES = 15
# The first colours of the user's own style, so that these plots match their others.
_FIRST, _SECOND = "C0", "C1"


def plot_methods(report: Report, ax: Axes | None) -> Axes:
    """A row per method, with the winner in bold."""
    ax, scores = ax or plt.gca(), report.scores
    rows = np.arange(len(scores))
    for part, shift, color, marker in (
        ("validation", -0.14, _FIRST, "o"),
        ("test", 0.14, _SECOND, "s"),
    ):
        spread = scores[f"{part}_error"]
        ax.errorbar(scores[part], rows + shift, xerr=spread, fmt=marker, ms=4, c=color, label=part)
    ax.set_yticks(rows, [name if report.uses_graph[name] else f"{name} *" for name in scores.index])
    ax.get_yticklabels()[scores.index.get_loc(report.winner)].set_fontweight("bold")
    ax.set_xlabel(f"{report.metric}; * ignores the graph")
    ax.set_ylim(len(scores) - 0.5, -0.5)
    ax.grid(axis="y", color="#EEEEEE")
    ax.legend(frameon=True, framealpha=1)  # unframed, its markers would pass for scores
    return ax


def plot_errors(report: Report, ax: Axes | None) -> Axes:
    """A confusion matrix of the commonest classes, or a scatter plot of values."""
    ax, tested = ax or plt.gca(), report.predictions[report.predictions["split"] == "test"]
    truth, guess = tested["label"], tested["prediction"]
    if "confidence" in tested:
        classes = truth.value_counts().index[:_MOST_CLASSES].tolist()
        counts = pd.crosstab(truth.to_numpy(), guess.to_numpy())
        counts = counts.reindex(index=classes, columns=classes, fill_value=0).to_numpy()
        shares = counts / counts.sum(1, keepdims=True).clip(1)
        ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (i, j), count in np.ndenumerate(counts):
            ink = "white" if shares[i, j] > 0.6 else "black"
            ax.text(j, i, str(count), color=ink, ha="center", va="center", fontsize=9)
        ticks, names = range(len(classes)), [str(name)[:24] for name in classes]
        ax.set_xticks(ticks, names, rotation=35, ha="right", parse_math=False)
        ax.set_yticks(ticks, names, parse_math=False)
    else:
        ax.plot(guess, truth, ".", color=_FIRST, alpha=0.4, mew=0)
        ax.axline((truth.mean(), truth.mean()), slope=1, color="grey", lw=1)
    ax.set_xlabel(f"predicted {report.target}", parse_math=False)
    ax.set_ylabel(f"true {report.target}", parse_math=False)
    return ax


def embedded_plot(report: Report) -> str:
    """The plot of methods as an ``<img>``, drawn without touching pyplot's figures."""
    figure = Figure((6, 1 + 0.24 * len(report.scores)), layout="constrained")
    plot_methods(report, figure.subplots())
    figure.savefig(image := io.BytesIO(), format="png", dpi=110)
    source = "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
    return f'<img src="{source}" alt="The scores of the table, as a plot" style="max-width:100%">'
