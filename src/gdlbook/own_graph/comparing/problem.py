"""What every method is given: the user's graph, without its test labels."""

import torch
from torch import Tensor
from torch_geometric.data import Data

from gdlbook._checks import check_size
from gdlbook.graph import Graph, GraphLike, as_graph
from gdlbook.metrics import Metric
from gdlbook.nodes import Task
from gdlbook.own_graph.comparing.inputs import Inputs

# Every method keeps a score for each node and class.
MOST_SCORES = 25_000_000


class Problem:
    """A copy of the data with no test label in it, so that no method can read one.

    ``data`` and ``graph`` have two-way edges, and ``given`` has the edges as they came. ``train_y``
    and ``val_y`` are on the CPU, in the user's units.
    """

    def __init__(self, source: Data, metric: Metric) -> None:
        self.task, self.metric = (task := Task(source)), metric
        n, y = source.num_nodes, source.y.detach()
        if y.numel() != n:
            raise ValueError(f"compare predicts one target, but y has shape {tuple(y.shape)}")
        remedy = "merge rare classes, take a subgraph, or call one method by itself"
        check_size("compare", n * task.outputs, MOST_SCORES, unit="nodes × classes", instead=remedy)
        y = y.flatten().to(task.dtype if task.regression else torch.long)
        y = y.where(source.train_mask | source.val_mask, torch.nan if task.regression else -1)
        self.train_y, self.val_y = y[task.train].cpu(), y[task.val].cpu()

        self.inputs, self._edge_index = Inputs(source, task.train), source.edge_index.clone()
        self.given = Graph.from_data(source)
        self.graph, x = two_way(self.given), self.inputs.x
        self.arcs, self.columns = len(self.graph.edge_weight), 0 if x is None else x.shape[1]
        self.size = n + self.arcs + (0 if x is None else int(x.count_nonzero()) // 32)
        masks = {mask: source[mask].clone() for mask in ("train_mask", "val_mask")}
        nodes = Data(x, y=y, table=self.inputs.table, num_nodes=n, num_classes=task.outputs)
        self.data = on_graph(nodes.update(masks), self.graph)

    @property
    def constant(self) -> Tensor:
        """The training nodes' mean, or the share of each class among them, as a row."""
        if self.task.regression:
            return self.train_y.double().mean(0, keepdim=True)
        return self.train_y.bincount(minlength=self.task.outputs).double() / len(self.train_y)

    def graph_like(self, edges: GraphLike, weight: Tensor | None, num_nodes: int) -> Graph:
        """Any edges as a graph on this device. The user's own edges keep their weights."""
        own = isinstance(edges, Tensor) and edges.to(self.task.device).equal(self._edge_index)
        if own and weight is None and num_nodes == self.data.num_nodes:
            return self.given
        return as_graph(edges, num_nodes, weight).to(self.task.device)


def two_way(graph: Graph) -> Graph:
    """The graph with every edge in both directions."""
    return graph if graph.is_undirected else graph.to_undirected()


def on_graph(data: Data, graph: Graph) -> Data:
    """The nodes of ``data``, joined by the edges of ``graph``."""
    edges = {"edge_index": graph.edge_index, "edge_weight": graph.edge_weight}
    return Data.from_dict(data.to_dict() | edges)
