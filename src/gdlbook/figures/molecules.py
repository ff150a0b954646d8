"""Draw molecules as chemists do, with a value on each atom."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from torch import Tensor
from torch_geometric.data import Data

from gdlbook.figures.graphs import draw_graph, spring_layout
from gdlbook.graph import Graph

_BONDS = ("single", "double", "triple", "aromatic")  # as ``edge_type`` numbers them
# The extra lines of each kind of bond: their offsets, in bond lengths, and their style.
_EXTRA_LINES = {1: ((0.13,), "-"), 2: ((0.13, -0.13), "-"), 3: ((0.13,), ":")}
_FILLS = {"C": "#E4E4E4", "N": "#A9D6F2", "O": "#F4B493"}


def atom_labels(molecule: Data) -> list[str]:
    """Name each atom with its hydrogens, except that carbon is left blank.

    Parameters
    ----------
    molecule
        It needs ``elements`` and ``hydrogens``, as :func:`~gdlbook.datasets.molecules.molecule`
        gives.

    Examples
    --------
    >>> from torch_geometric.data import Data
    >>> from gdlbook.figures.molecules import atom_labels
    >>> atom_labels(Data(elements=["C", "N", "O"], hydrogens=[3, 2, 1]))
    ['', 'NH₂', 'OH']
    """
    digits = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
    return [
        "" if element == "C" else element + {0: "", 1: "H"}.get(h, f"H{h}".translate(digits))
        for element, h in zip(molecule.elements, molecule.hydrogens, strict=True)
    ]


def _as_data(molecule: nx.Graph, pos: Mapping[Hashable, Any] | None) -> Data:
    pos, index = pos or nx.kamada_kawai_layout(molecule), {v: i for i, v in enumerate(molecule)}
    arcs = molecule.to_directed().edges(data="label")
    table = torch.tensor([(index[i], index[j], _BONDS.index(kind)) for i, j, kind in arcs]).long()
    return Data(
        edge_index=table.view(-1, 3)[:, :2].T,
        edge_type=table.view(-1, 3)[:, 2],
        pos=torch.tensor(np.array([pos[node] for node in molecule], dtype=float)),
        elements=[element for _, element in molecule.nodes(data="label")],
    )


def draw_molecule(
    molecule: Data | nx.Graph,
    values: Tensor | None = None,
    *,
    ax: Axes | None = None,
    labels: Sequence[object] | None = None,
    size: float = 170,
    **options: Any,
) -> PathCollection:
    """Draw bonds, then atoms coloured by ``values``; return the atoms, for a colour bar.

    Double and triple bonds get extra lines, and aromatic bonds a dotted one. Without ``pos``, the
    atoms are placed by a force simulation.

    Parameters
    ----------
    molecule
        A ``Data`` from :func:`~gdlbook.datasets.molecules.molecule`, perhaps with ``pos``. Or a
        NetworkX graph that holds elements and kinds of bond in its ``"label"`` attributes.
    values
        A number or class for each atom, of shape ``(atoms,)``. With ``None``, the atoms of a
        ``Data`` are white, and those of a NetworkX graph are coloured by element.
    ax
        The Matplotlib axes to draw on. ``None`` means the current ones.
    labels
        What to write on each atom. ``None`` means :func:`atom_labels` for a ``Data``, and the
        elements for a NetworkX graph.
    size
        The area of an atom, in square points. The lettering grows with it.
    **options
        Options for :func:`~gdlbook.figures.draw_graph`, such as ``title``. A NetworkX graph also
        takes ``pos``, with a position for each node by name.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from gdlbook.datasets.molecules import molecule
    >>> from gdlbook.figures.molecules import draw_molecule
    >>> methanol = molecule(["C", "O"], [3, 1], [(0, 1, "single")])
    >>> len(draw_molecule(methanol, ax=Figure().subplots()).get_offsets())
    2
    """
    if isinstance(molecule, nx.Graph):
        molecule = _as_data(molecule, options.pop("pos", None))
        labels = molecule.elements if labels is None else labels
        if values is None:
            options.setdefault("c", [_FILLS.get(name, "#BFE3CF") for name in molecule.elements])
    ax = ax or plt.gca()
    texts, drawn = len(ax.texts), len(ax.collections)
    graph = Graph(molecule.edge_index, num_nodes=molecule.num_nodes)
    pos = (spring_layout(graph) if molecule.pos is None else molecule.pos).numpy(force=True)
    arcs, kinds = molecule.edge_index.numpy(force=True), molecule.edge_type.numpy(force=True)
    for kind, (offsets, style) in _EXTRA_LINES.items():
        ends = pos[arcs[:, (kinds == kind) & (arcs[0] < arcs[1])].T]
        across = np.diff(ends, axis=1)[..., ::-1] * [1, -1]
        for offset in offsets:
            lines = list(ends + offset * across)
            ax.add_collection(LineCollection(lines, linestyles=style, linewidths=1.2, zorder=1))
    labels = atom_labels(molecule) if labels is None else labels
    atoms = draw_graph(graph, pos, values, ax=ax, labels=labels, size=size, **options)
    plt.setp(ax.collections[drawn:-1], color="#555555")
    plt.setp(ax.texts[texts:], fontsize=0.55 * size**0.5)
    ax.margins(0.12)
    return atoms
