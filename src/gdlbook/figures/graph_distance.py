"""Draw control-flow graphs, and matrices with their entries written in."""

from collections.abc import Sequence

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from torch import Tensor

from gdlbook.figures.style import COLORS, GREY

BLOCKS = {
    "branch": COLORS[1],
    "loop": COLORS[2],
    "step": GREY,
    "return": COLORS[0],
    "raise": COLORS[3],
}


def draw_control_flow(graph: nx.DiGraph, ax: Axes, *, title: str = "") -> None:
    """Draw blocks downwards from the entry, node 0, coloured as in ``BLOCKS``. Jumps are dashed.

    >>> import networkx as nx
    >>> from matplotlib.figure import Figure
    >>> from gdlbook.figures.graph_distance import draw_control_flow
    >>> ax = Figure().subplots()
    >>> graph = nx.DiGraph([(0, 1)])
    >>> nx.set_node_attributes(graph, {0: "step", 1: "return"}, "label")
    >>> draw_control_flow(graph, ax)
    >>> len(ax.patches)  # one arrow
    1
    """
    pos = {
        node: (k - (len(layer) - 1) / 2, -depth)
        for depth, layer in enumerate(nx.bfs_layers(graph, 0))
        for k, node in enumerate(layer)
    }
    colors = [BLOCKS[label] for _, label in graph.nodes(data="label")]
    styles = ["--" if label == "jump" else "-" for *_, label in graph.edges(data="label")]
    nx.draw_networkx_nodes(graph, pos, ax=ax, node_color=colors, node_size=130, node_shape="s")
    nx.draw_networkx_edges(
        graph, pos, ax=ax, style=styles, node_size=220, connectionstyle="arc3,rad=0.15"
    )
    if title:
        ax.set_title(title, parse_math=False)
    ax.set_axis_off()


def draw_matrix(
    matrix: Tensor,
    ax: Axes,
    *,
    rows: Sequence[str],
    columns: Sequence[str],
    title: str = "",
    digits: int = 1,
    zeros: bool = True,
    limit: float | None = None,
) -> None:
    """Shade a small matrix up to ``limit``, and write in its entries, with or without zeros.

    >>> import torch
    >>> from matplotlib.figure import Figure
    >>> from gdlbook.figures.graph_distance import draw_matrix
    >>> ax = Figure().subplots()
    >>> draw_matrix(torch.tensor([[0.25, 0.0]]), ax, rows="a", columns="pq", digits=2)
    >>> [text.get_text() for text in ax.texts]
    ['0.25', '0']
    """
    values = matrix.numpy(force=True)
    limit = limit or float(np.abs(values).max())
    ax.imshow(values, cmap="Blues", vmin=0, vmax=limit)
    for (i, j), value in np.ndenumerate(values):
        ink = "white" if abs(value) > 0.6 * limit else "black"
        text = f"{round(float(value), digits) + 0.0:g}"
        if zeros or text != "0":
            ax.text(j, i, text, color=ink, ha="center", va="center", fontsize=9)
    ax.set_xticks(range(values.shape[1]), columns[: values.shape[1]], parse_math=False)
    ax.set_yticks(range(len(values)), rows[: len(values)], parse_math=False)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if title:  # the setting would outlast an empty one
        ax.set_title(title, parse_math=False)
