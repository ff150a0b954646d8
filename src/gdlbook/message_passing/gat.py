"""Graph attention: the layer, the two-layer classifier and its training recipe."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data

from gdlbook.graph import Graph, as_graph
from gdlbook.message_passing.arc_matrices import arc_ends, arrivals, copies
from gdlbook.message_passing.receptive import receptive_subgraph
from gdlbook.metrics import accuracy_and_loss
from gdlbook.nn import checked_input, glorot
from gdlbook.nodes.labels import class_labels
from gdlbook.sparse import Features, SparseMatrix, compact, dropout
from gdlbook.training import History, descend, fit


class GATConv(nn.Module):
    r"""The graph attention layer :math:`\sum_j \alpha_{ij} x_j W + b` (Veličković et al., 2018).

    With :math:`z = xW`, the weight :math:`\alpha_{ij}` is the softmax, over the senders :math:`j`
    of node :math:`i` and :math:`i` itself, of
    :math:`\operatorname{LeakyReLU}_{0.2}(a_r \cdot z_i + a_s \cdot z_j)`. An arc of weight
    :math:`w` counts as :math:`w` copies of its sender. The graph may be directed.

    ``x`` has shape ``(nodes, in_channels)``, dense or sparse. The heads are concatenated, or
    averaged if ``concat`` is false. As in the authors' code, ``dropout`` acts on :math:`\alpha`,
    on the messages :math:`z_j`, and on each head's own copy of ``x``; PyG's layer has the first
    alone. ``uniform=True`` holds :math:`a_r` and :math:`a_s` at zero, which gives the plain mean:
    the control for attention. After the projection, a head of width :math:`d` costs
    :math:`O((n + m) d)` time and :math:`O(nd + m)` memory.

    >>> GATConv(4, 3, heads=2)(torch.ones(2, 4), torch.tensor([[0], [1]])).shape
    torch.Size([2, 6])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        heads: int = 1,
        concat: bool = True,
        dropout: float = 0.0,
        uniform: bool = False,
    ):
        super().__init__()
        if heads < 1:
            raise ValueError(f"heads must be at least 1, got {heads}")
        shape = heads, out_channels
        self.weight = glorot(in_channels, *shape, fan_in=in_channels, fan_out=out_channels)
        self.a_receiver = glorot(*shape, fan_in=out_channels, fan_out=1)
        self.a_sender = glorot(*shape, fan_in=out_channels, fan_out=1)
        self.bias = nn.Parameter(torch.zeros(heads * out_channels if concat else out_channels))
        self.concat, self.rate = concat, dropout
        if uniform:
            self.a_receiver.requires_grad_(False).zero_()
            self.a_sender.requires_grad_(False).zero_()

    def forward(self, x: Features, graph: Graph | Tensor) -> Tensor:
        z = self._project(x)  # (nodes, heads, out_channels)
        graph, (n, heads, width) = as_graph(graph, len(z)), z.shape
        mean = graph.normalized("row", self_loops=True)
        raw = self._numerators(z, graph)  # (arcs, heads)
        kept, z = dropout(raw, self.rate, self.training), dropout(z, self.rate, self.training)
        # The heads are the blocks of one sparse matrix, so no message is copied for each arc.
        blocks = graph.operator(("copies", heads), lambda: copies(mean, heads))
        h = blocks.with_values(kept.T.flatten()) @ z.transpose(0, 1).flatten(0, 1)
        # The softmax's division can wait for the sum: once for each node, not for each arc.
        total = graph.operator("arrivals", lambda: arrivals(mean)) @ raw
        h = h.view(heads, n, width).transpose(0, 1).contiguous() * total.reciprocal()[:, :, None]
        return (h.flatten(1) if self.concat else h.mean(1)) + self.bias

    def attention(self, x: Features, graph: Graph | Tensor) -> tuple[Tensor, Tensor]:
        """Return the arcs, self-loops included, and their weights of shape ``(arcs, heads)``."""
        graph = as_graph(graph, x.shape[0])
        mean = graph.normalized("row", self_loops=True)
        raw, (receivers, senders, _) = self._numerators(self._project(x), graph), mean.entries()
        return torch.stack([senders, receivers]), raw / (arrivals(mean) @ raw)[receivers]

    def _project(self, x: Features) -> Tensor:
        x = checked_input(x, len(self.weight))
        if len(x.shape) != 2:
            raise ValueError(f"x must have one row per node, got shape {tuple(x.shape)}")
        if self.training and self.rate:  # each head loses different inputs
            return torch.stack([dropout(x, self.rate) @ w for w in self.weight.unbind(1)], dim=1)
        return (x @ self.weight.flatten(1)).unflatten(1, self.weight.shape[1:])

    def _numerators(self, z: Tensor, graph: Graph) -> Tensor:
        """Each arc's weight times the exponential of its score, up to a factor per receiver."""
        mean = graph.normalized("row", self_loops=True)
        prior = graph.operator("log2 of the mean", lambda: _log2(mean)).to(z.dtype).values
        ends = graph.operator("arc ends", lambda: arc_ends(mean))
        # Each half of a score belongs to one node, so it is computed per node, not per arc.
        halves = torch.stack([self.a_receiver, self.a_sender], dim=1) @ z.permute(1, 2, 0)
        score = F.leaky_relu_(ends @ halves.flatten(1).T, 0.2)
        # Powers of 2 are quicker than those of e. Less each node's largest, they cannot overflow.
        power = prior[:, None].add(score, alpha=math.log2(math.e))
        top = torch.segment_reduce(power.detach(), "max", offsets=mean.pattern.offsets, unsafe=True)
        return power.sub_(top.index_select(0, mean.pattern.rows)).exp2_()


def _log2(mean: SparseMatrix) -> SparseMatrix:
    # The floor keeps the logarithm and its gradient finite on an arc of weight 0.
    return mean.with_values(mean.values.clamp_min(torch.finfo(mean.dtype).tiny).log2())


class GAT(nn.Module):
    """A layer of ``heads`` concatenated heads, ELU, and one of ``output_heads`` averaged heads.

    The defaults are the paper's for Cora and CiteSeer. ``hidden`` is the width of one head.

    >>> GAT(4, 3)(torch.ones(2, 4), torch.tensor([[0, 1], [1, 0]])).shape
    torch.Size([2, 3])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        hidden: int = 8,
        heads: int = 8,
        output_heads: int = 1,
        dropout: float = 0.6,
        uniform: bool = False,
    ):
        super().__init__()
        self.first = GATConv(in_channels, hidden, heads=heads, dropout=dropout, uniform=uniform)
        self.second = GATConv(
            heads * hidden,
            out_channels,
            heads=output_heads,
            concat=False,
            dropout=dropout,
            uniform=uniform,
        )

    def forward(self, x: Features, graph: Graph | Tensor) -> Tensor:
        return self.second(F.elu(self.first(x, graph)), graph)


def fit_gat(
    model: GAT,
    data: Data,
    *,
    learning_rate: float = 0.005,
    weight_decay: float = 5e-4,
    epochs: int = 1000,
) -> tuple[Tensor, History]:
    """Train ``model`` with Adam; return the logits of all nodes and the history.

    The validation loss is measured every tenth epoch. Training stops 100 epochs after its lowest
    value, and those weights are kept. Each loss is computed on the :func:`receptive_subgraph` of
    its own nodes, which changes nothing but the cost. ``data.x`` is used as it is: the
    published recipe first applies :func:`gdlbook.nodes.normalize_rows`, which suits
    few labels. With many, such small features underfit unless ``weight_decay`` is lowered too.

    >>> from gdlbook.datasets import block_model
    >>> fit_gat(GAT(16, 4), block_model(40), epochs=2)[0].shape
    torch.Size([40, 4])
    """
    if data.x is None:
        raise ValueError("data.x is missing; a GAT needs node features")
    graph = Graph.from_data(data)
    # Of torch's sparse layouts, only COO can select rows.
    features = data.x if data.x.layout == torch.strided else data.x.to_sparse_coo()

    def loss_on(mask: str, loss: Callable[[Tensor, Tensor], Tensor]) -> Callable[[], Tensor]:
        nodes, y = class_labels(data, mask)
        field = receptive_subgraph(graph, nodes, hops=2)
        x = compact(features.index_select(0, field.nodes))
        return lambda: loss(model(x, field.graph)[field.targets], y)

    training = loss_on("train_mask", F.cross_entropy)
    # Only validation may meet a class that the model lacks.
    validation = loss_on("val_mask", lambda logits, y: accuracy_and_loss(logits, y)[1])
    optimizer = torch.optim.Adam(
        model.parameters(), learning_rate, weight_decay=weight_decay, fused=True
    )
    history = fit(
        lambda: descend(optimizer, training()),
        validation,
        model=model,
        epochs=epochs,
        patience=100,
        maximize=False,
        evaluate_every=10,
    )
    with torch.no_grad():
        return model(data.x, graph), history
