"""Graph attention: the layer, the two-layer classifier and its training recipe."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.utils import softmax

from gdlbook._checks import check_counts
from gdlbook.graph import Graph, GraphLike, as_graph
from gdlbook.message_passing.sampling.receptive import receptive_subgraph
from gdlbook.metrics import accuracy_and_loss
from gdlbook.nn import GraphLayer, glorot_
from gdlbook.nodes import Task
from gdlbook.sparse import Features, SparseMatrix, compact, dropout
from gdlbook.training import Fit, descend, fit, make_optimizer


class GATConv(GraphLayer):
    r"""The graph attention layer :math:`\sum_j \alpha_{ij} x_j W + b` (Veličković et al., 2018).

    With :math:`z = xW`, the weight :math:`\alpha_{ij}` is the softmax, over the senders :math:`j`
    of node :math:`i` and :math:`i` itself, of
    :math:`\operatorname{LeakyReLU}_{0.2}(a_r \cdot z_i + a_s \cdot z_j)`. An arc of weight
    :math:`w` counts as :math:`w` copies of its sender. The graph may be directed.

    After the projection, a head of width :math:`d` costs :math:`O((n + m) d)` time and
    :math:`O(nd + m)` memory.

    Parameters
    ----------
    out_channels
        The width of one head.
    heads
        The number of attention heads, each with its own :math:`W`, :math:`a_r` and :math:`a_s`.
    concat
        Whether to concatenate the heads. Otherwise they are averaged.
    dropout
        The dropout probability. As in the authors' code, it acts on :math:`\alpha`, on the messages
        :math:`z_j`, and on each head's own copy of ``x``; PyG's layer has the first alone.
    uniform
        Whether to hold :math:`a_r` and :math:`a_s` at zero. That gives the plain mean: the control
        for attention.

    Examples
    --------
    >>> import torch
    >>> from torch import nn
    >>> from gdlbook.message_passing import GATConv
    >>> layer = GATConv(1, 1)
    >>> _ = nn.init.ones_(layer.weight), nn.init.ones_(layer.a_sender)
    >>> _ = nn.init.zeros_(layer.a_receiver)
    >>> x, arc = torch.tensor([[0.], [2.]]), torch.tensor([[1], [0]])
    >>> layer.attention(x, arc)[1].detach()[:2, 0]  # node 0 weighs the two by softmax(0, 2)
    tensor([0.1192, 0.8808])
    >>> layer(x, arc).detach().flatten()
    tensor([1.7616, 2.0000])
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
        super().__init__(in_channels)
        check_counts(1, heads=heads)
        self.out_channels, self.concat = out_channels, concat
        self.dropout, self.uniform = dropout, uniform
        self.weight = nn.Parameter(torch.empty(in_channels, heads, out_channels))
        self.a_receiver = nn.Parameter(torch.zeros(heads, out_channels), requires_grad=not uniform)
        self.a_sender = nn.Parameter(torch.zeros(heads, out_channels), requires_grad=not uniform)
        self.bias = nn.Parameter(torch.empty(heads * out_channels if concat else out_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        glorot_(self.weight, fan_in=self.in_channels, fan_out=self.out_channels)
        for a in self.a_receiver, self.a_sender:
            glorot_(a, fan_in=self.out_channels, fan_out=1)
            if self.uniform:  # after the draw, so that a seed gives the control the same weights
                nn.init.zeros_(a)
        nn.init.zeros_(self.bias)

    def forward(
        self, x: Features, edge_index: GraphLike, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Return ``(nodes, heads * out_channels)`` features, or ``(nodes, out_channels)`` means.

        Parameters
        ----------
        x
            Node features, of shape ``(nodes, in_channels)``, dense or sparse.
        """
        x, graph = self.checked(x, edge_index, edge_weight)
        z = self._project(x)  # (nodes, heads, out_channels)
        mean, alpha = self._attend(z, graph)  # alpha is (arcs, heads)
        alpha, z = (dropout(part, self.dropout, self.training) for part in (alpha, z))
        heads = [
            self.masked(mean.with_values(alpha_k), edge_index) @ z_k
            for alpha_k, z_k in zip(alpha.unbind(1), z.unbind(1), strict=True)
        ]
        return (torch.cat(heads, 1) if self.concat else torch.stack(heads).mean(0)) + self.bias

    def attention(
        self, x: Features, edge_index: GraphLike, edge_weight: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the arcs, self-loops included, and their weights of shape ``(arcs, heads)``.

        Parameters
        ----------
        x
            Node features, of shape ``(nodes, in_channels)``, dense or sparse.
        """
        x, graph = self.checked(x, edge_index, edge_weight)
        mean, alpha = self._attend(self._project(x), graph)
        receivers, senders, _ = mean.entries()
        return torch.stack([senders, receivers]), alpha

    def _project(self, x: Features) -> Tensor:
        if len(x.shape) != 2:
            raise ValueError(f"x must have one row per node, got shape {tuple(x.shape)}")
        if self.training and self.dropout:  # each head loses different inputs
            return torch.stack([dropout(x, self.dropout) @ w for w in self.weight.unbind(1)], 1)
        return (x @ self.weight.flatten(1)).unflatten(1, self.weight.shape[1:])

    def _attend(self, z: Tensor, graph: Graph) -> tuple[SparseMatrix, Tensor]:
        """The matrix of the plain mean, and what each head puts in place of its entries."""
        mean = graph.normalized("row", self_loops=True)
        i, j, w = mean.entries()
        as_receiver, as_sender = (z * self.a_receiver).sum(2), (z * self.a_sender).sum(2)
        score = F.leaky_relu(as_receiver.index_select(0, i) + as_sender.index_select(0, j), 0.2)
        # The floor keeps the logarithm and its gradient finite on an arc of weight 0.
        log_w = w.clamp_min(torch.finfo(w.dtype).tiny).log().to(score.dtype)
        return mean, softmax(score + log_w[:, None], i, num_nodes=len(z))


class GAT(nn.Module):
    """A layer of ``heads`` concatenated heads, ELU, and one of ``output_heads`` averaged heads.

    The defaults are the paper's for Cora and CiteSeer.

    Parameters
    ----------
    out_channels
        The number of classes.
    hidden
        The width of one head of the first layer.
    heads
        The number of attention heads in the first layer.
    output_heads
        The number of attention heads in the second layer.
    dropout
        The dropout probability of both layers' inputs, messages and attention weights.
    uniform
        Whether both layers take the plain mean in place of attention, as a control.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.message_passing import GAT
    >>> model, arc = GAT(3, 2).eval(), torch.tensor([[0], [1]])
    >>> before, after = (model(torch.diag(torch.tensor([x, 1., 1.])), arc) for x in (1., 9.))
    >>> (before != after).any(1)  # a change at node 0 reaches node 1, but not the isolated node 2
    tensor([ True,  True, False])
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

    def reset_parameters(self) -> None:
        self.first.reset_parameters()
        self.second.reset_parameters()

    def forward(
        self, x: Features, edge_index: GraphLike, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Return the logits, of shape ``(nodes, out_channels)``.

        Parameters
        ----------
        x
            Node features, of shape ``(nodes, in_channels)``, dense or sparse.
        """
        h = F.elu(self.first(x, edge_index, edge_weight))
        return self.second(h, edge_index, edge_weight)


def fit_gat(
    model: GAT, data: Data, *, lr: float = 0.005, weight_decay: float = 5e-4, epochs: int = 1000
) -> Fit:
    """Train ``model`` with Adam. The prediction is the logits of all nodes.

    The validation loss is measured every tenth epoch. Training stops 100 epochs after its lowest
    value, and those weights are kept. Each loss is computed on the :func:`receptive_subgraph` of
    its own nodes, which changes nothing but the cost.

    Parameters
    ----------
    model
        The network, which is trained in place.
    data
        A graph with ``x``, ``edge_index``, class numbers ``y``, ``train_mask`` and ``val_mask``.
        ``x`` is used as it is: the published recipe first applies
        :func:`gdlbook.nodes.normalize_rows`, which suits few labels. With many, such small features
        underfit unless ``weight_decay`` is lowered too.

    Examples
    --------
    >>> from gdlbook.datasets import block_model
    >>> from gdlbook.message_passing import GAT, fit_gat
    >>> from gdlbook.nodes import accuracy
    >>> data = block_model(100, homophily=0.9, signal=3)
    >>> fit = fit_gat(GAT(16, 4, heads=2, dropout=0.2), data, lr=0.02, epochs=30)
    >>> accuracy(fit.model(data.x, data.edge_index), data, "test_mask") > 80
    True
    """
    task = Task(data, classes_only=True)
    if data.x is None:
        raise ValueError("data.x is missing; a GAT needs node features")
    graph = as_graph(data)
    # Of torch's sparse layouts, only COO can select rows.
    features = data.x if data.x.layout == torch.strided else data.x.to_sparse_coo()

    def logits_of(nodes: Tensor) -> Callable[[], Tensor]:
        field = receptive_subgraph(graph, nodes, hops=2)
        x = compact(features.index_select(0, field.nodes))
        return lambda: model(x, field.graph)[field.targets]

    train_logits, val_logits = logits_of(task.train), logits_of(task.val)
    optimizer = make_optimizer(model.parameters(), lr=lr, weight_decay=weight_decay)
    history = fit(
        lambda: descend(optimizer, F.cross_entropy(train_logits(), task.train_y)),
        # Unlike cross_entropy, this allows for a validation class that the model lacks.
        lambda: accuracy_and_loss(val_logits(), task.val_y)[1],
        model=model,
        epochs=epochs,
        patience=100,
        maximize=False,
        evaluate_every=10,
    )
    with torch.no_grad():
        return Fit(model(data.x, graph), history, model)
