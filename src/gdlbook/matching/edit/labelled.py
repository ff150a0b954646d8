"""Turn NetworkX graphs with ``"label"`` attributes into arrays of integer codes."""

from collections.abc import Hashable, Iterable, Sized

import networkx as nx
import numpy as np

from gdlbook._checks import check_size

UNKNOWN = 1  # the code of a label that the vocabulary has not seen; 0 means absent


class Vocabulary:
    """Number the node and edge labels of some graphs from 2. A missing label counts as ``None``."""

    def __init__(self, graphs: Iterable[nx.Graph]) -> None:
        self.nodes: dict[Hashable, int] = {}
        self.edges: dict[Hashable, int] = {}
        kinds = set()
        for graph in graphs:
            check_graph(graph)
            kinds.add(graph.is_directed())
            for node, label in graph.nodes(data="label"):
                _number(self.nodes, label, node)
            for source, targets in graph.adjacency():
                for target, attributes in targets.items():
                    _number(self.edges, attributes.get("label"), source, target)
        if len(kinds) > 1:
            raise ValueError("cannot compare directed with undirected graphs; use to_undirected()")
        self.directed = True in kinds

    def encode(self, graph: nx.Graph) -> tuple[np.ndarray, np.ndarray]:
        """Return the codes of the nodes, ``(n,)``, and of the arcs, ``(n, n)``, in node order."""
        check_graph(graph)
        if graph.is_directed() != self.directed:
            raise ValueError("cannot compare directed with undirected graphs; use to_undirected()")
        index = {node: i for i, node in enumerate(graph)}
        nodes = [self.nodes.get(label, UNKNOWN) for _, label in graph.nodes(data="label")]
        arcs = np.zeros((len(graph), len(graph)), dtype=np.int64)
        for source, targets in graph.adjacency():
            for target, attributes in targets.items():
                code = self.edges.get(attributes.get("label"), UNKNOWN)
                arcs[index[source], index[target]] = code
        return np.array(nodes, dtype=np.int64), arcs


def _number(codes: dict[Hashable, int], label: Hashable, *where: Hashable) -> None:
    try:
        if label in codes:
            return
        if label == label:  # not NaN
            codes[label] = len(codes) + 2
            return
    except TypeError:  # unhashable
        pass
    raise ValueError(
        f"the label at {' - '.join(map(repr, where))} is {label!r}; labels are categories, such as "
        f"strings, integers or tuples"
    )


def check_graph(graph: nx.Graph) -> None:
    """Refuse anything but a NetworkX graph without parallel edges."""
    if not isinstance(graph, nx.Graph):
        raise TypeError(f"expected a NetworkX graph, got {type(graph).__name__}")
    if graph.is_multigraph():
        raise ValueError("parallel edges are not supported; merge them with nx.Graph(graph)")


def check_count(graphs: Sized, *, instead: str) -> None:
    """Refuse a collection whose table of all pairs would be too large."""
    check_size("comparing all pairs", len(graphs), 2000, unit="graphs", instead=instead)
