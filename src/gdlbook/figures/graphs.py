"""Draw a graph with values on its nodes."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from torch import Tensor

from gdlbook._checks import check_size
from gdlbook.figures.style import COLORS, DIVERGING, SEQUENTIAL, class_color
from gdlbook.graph import GraphLike, as_graph


def spring_layout(graph: GraphLike, *, seed: int = 0) -> Tensor:
    """Return ``(nodes, 2)`` positions from a force simulation: quadratic, so up to 10,000 nodes.

    >>> import torch
    >>> from gdlbook.figures import spring_layout
    >>> end, middle, other_end = spring_layout(torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]))
    >>> bool(end.dist(middle) < end.dist(other_end))
    True
    """
    graph = as_graph(graph)
    check_size("a spring layout", graph.num_nodes, 10_000, instead="draw a subgraph")
    network = nx.from_scipy_sparse_array(graph.adjacency.to_scipy())
    return torch.from_numpy(np.stack(list(nx.spring_layout(network, seed=seed).values())))


def draw_graph(
    graph: GraphLike,
    pos: Any,
    values: Any = None,
    *,
    ax: Axes | None = None,
    labels: Sequence[object] | None = None,
    size: float | None = None,
    title: str | None = None,
    **scatter: Any,
) -> PathCollection:
    """Draw edges, then nodes coloured by ``values``; return the nodes, for a colour bar.

    Parameters
    ----------
    pos
        Where each node goes: a tensor, array or list of shape ``(nodes, 2)``, as from
        :func:`spring_layout`.
    values
        One for each node. Integers or names are classes, each with its own colour; -1 is grey.
        Floats use a scale that is centred on zero if any is negative. ``None`` colours all alike.
    ax
        The Matplotlib axes to draw on. ``None`` means the current ones.
    labels
        What to write on each node, as plain text. ``None`` writes nothing.
    size
        The area of a node, in square points. ``None`` makes the nodes smaller the more there are.
    title
        A heading, in plain text. For mathematics, call ``ax.set_title`` instead.
    **scatter
        Options for ``Axes.scatter``, such as ``cmap``, ``vmin`` and ``vmax``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.figures import draw_graph
    >>> nodes = draw_graph(torch.tensor([[0], [1]]), [[0, 0], [1, 0]], [-1.0, 2.0])
    >>> [float(limit) for limit in nodes.get_clim()]
    [-2.0, 2.0]
    """
    ax = ax or plt.gca()
    pos = _array(pos)
    arcs = _array(as_graph(graph, len(pos)).edge_index)
    segments = pos[np.unique(np.sort(arcs, axis=0), axis=1).T]
    width = 1.2 if len(pos) < 60 else 0.5
    ax.add_collection(LineCollection(segments, colors="#BBBBBB", linewidths=width, zorder=1))
    options: dict[str, Any] = {"c": "white" if labels is not None else COLORS[0]}
    if values is not None:
        values = _array(values)
        if values.dtype.kind != "f":
            classes, which = np.unique(values.ravel(), return_inverse=True)
            classes = classes if classes.dtype.kind in "biu" else np.arange(len(classes))
            options = {"c": np.array([class_color(int(c)) for c in classes])[which]}
        elif (values < 0).any():
            limit = np.nanmax(np.abs(values))
            options = {"c": values, "cmap": DIVERGING, "vmin": -limit, "vmax": limit}
        else:
            options = {"c": values, "cmap": SEQUENTIAL}
    options |= {"edgecolors": "#444444", "linewidths": 0.6 if len(pos) < 300 else 0, "zorder": 2}
    size = size or float(np.clip(5000 / len(pos), 5, 400))
    nodes = ax.scatter(pos[:, 0], pos[:, 1], s=size, **(options | scatter))
    if labels is not None:
        nodes.update_scalarmappable()
        fills = np.broadcast_to(np.asarray(nodes.get_facecolor()), (len(pos), 4))
        for (x, y), label, fill in zip(pos, labels, fills, strict=True):
            ink = "black" if fill[:3] @ [0.3, 0.59, 0.11] > 0.5 else "white"
            ax.text(x, y, str(label), color=ink, ha="center", va="center", parse_math=False)
    ax.margins(0.15 if len(pos) < 20 else 0.04)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_axis_off()
    if title is not None:
        ax.set_title(title, parse_math=False)
    return nodes


def _array(values: Any) -> np.ndarray:
    return values.numpy(force=True) if isinstance(values, Tensor) else np.asarray(values)
