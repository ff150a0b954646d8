"""The part of a graph that a few layers of message passing can see from some nodes."""

from typing import NamedTuple

import torch
from torch import Tensor

from gdlbook._checks import check_counts, check_nodes
from gdlbook.graph import Graph, GraphLike, as_graph


def receptive_field(graph: GraphLike, nodes: Tensor, *, hops: int) -> list[Tensor]:
    """List the nodes within 0, 1, ..., ``hops`` arcs of ``nodes``: what each depth has to read.

    Parameters
    ----------
    nodes
        The numbers of the nodes whose outputs are wanted, of shape ``(count,)``.
    hops
        The number of layers. Each follows the arcs one step back, from receiver to sender.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import Graph
    >>> from gdlbook.message_passing import receptive_field
    >>> path = Graph(torch.tensor([[0, 1, 2], [1, 2, 3]])).to_undirected()
    >>> [field.tolist() for field in receptive_field(path, torch.tensor([0]), hops=2)]
    [[0], [0, 1], [0, 1, 2]]
    """
    check_counts(0, hops=hops)
    adjacency = as_graph(graph).adjacency
    check_nodes(nodes, adjacency.shape[0])
    reached = [nodes.to(adjacency.device, torch.long).unique()]
    for _ in range(hops):
        senders = adjacency.take_rows(reached[-1]).csr()[1]
        reached.append(torch.cat([reached[-1], senders]).unique())
    return reached


class ReceptiveSubgraph(NamedTuple):
    """A renumbered part of a graph: its node ``i`` is node ``nodes[i]`` of the whole."""

    nodes: Tensor
    graph: Graph
    targets: Tensor


def receptive_subgraph(graph: GraphLike, targets: Tensor, *, hops: int) -> ReceptiveSubgraph:
    """Cut out the nodes and arcs whose messages reach ``targets`` within ``hops`` layers.

    The result has the old numbers of its ``nodes``, their ``graph``, and the new numbers of the
    ``targets``. The outermost nodes only send, so the part is directed. Layers that read nothing
    but a node's incoming arcs, such as :class:`GATConv`, give the targets the same output on the
    part as on the whole. GCN also reads each sender's degree, and does not.

    Parameters
    ----------
    targets
        The numbers of the nodes whose outputs are wanted, of shape ``(count,)``.
    hops
        The number of layers of message passing that the part must serve.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import Graph
    >>> from gdlbook.message_passing import receptive_subgraph
    >>> path = Graph(torch.tensor([[0, 1, 2], [1, 2, 3]])).to_undirected()
    >>> field = receptive_subgraph(path, torch.tensor([3]), hops=2)
    >>> field.nodes, field.targets
    (tensor([1, 2, 3]), tensor([2]))
    """
    graph = as_graph(graph)
    fields = receptive_field(graph, targets, hops=hops)
    nodes, receivers = fields[-1], fields[-2] if hops else fields[-1][:0]
    rows, senders, weights = graph.adjacency.take_rows(receivers).entries()
    renumbered = torch.searchsorted(nodes, torch.stack([senders, receivers[rows]]))
    part = Graph(renumbered, weights, num_nodes=len(nodes))
    return ReceptiveSubgraph(nodes, part, torch.searchsorted(nodes, targets.to(nodes).contiguous()))
