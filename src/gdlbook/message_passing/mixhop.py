"""MixHop: a layer that keeps each power of the adjacency apart, its classifier and its recipe."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from gdlbook.graph import GraphLike, inverse_power
from gdlbook.nn import GraphLayer, glorot_
from gdlbook.nodes import fit_classifier
from gdlbook.nodes.features import MANY_COLUMNS
from gdlbook.sparse import Features, SparseMatrix, dropout
from gdlbook.sparse.features import as_features
from gdlbook.training import Fit, make_optimizer


class MixHopConv(GraphLayer):
    r"""The MixHop layer :math:`[X W_0 \,\|\, \hat A X W_1 \,\|\, \hat A^2 X W_2 \,\|\, \dots]`.

    Abu-El-Haija et al. (2019). ``weight`` holds the :math:`W_k` side by side. There is no bias.
    After the projection, :math:`d` columns of power :math:`k` cost :math:`O(k (n + m) d)`.

    Parameters
    ----------
    widths
        ``widths[k]`` is the number of columns of :math:`W_k`. Some may be 0, but not all.

    Examples
    --------
    >>> import torch
    >>> from torch import nn
    >>> from gdlbook.message_passing import MixHopConv
    >>> layer = MixHopConv(1, (1, 1))
    >>> _ = nn.init.ones_(layer.weight)
    >>> layer(torch.tensor([[2.], [0.]]), torch.tensor([[0, 1], [1, 0]])).tolist()
    [[2.0, 1.0], [0.0, 1.0]]
    """

    def __init__(self, in_channels: int, widths: Sequence[int]):
        super().__init__(in_channels)
        if sum(widths) < 1 or min(widths) < 0:
            raise ValueError(f"widths must be non-negative and not all 0, got {widths}")
        self.widths = tuple(widths)
        self.weight = nn.Parameter(torch.empty(in_channels, sum(widths)))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for block in self.weight.detach().split(self.widths, dim=1):
            glorot_(block, fan_in=self.in_channels, fan_out=block.shape[1])

    def forward(
        self, x: Features, edge_index: GraphLike, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Return the powers' outputs side by side, of shape ``(nodes, sum(widths))``.

        Parameters
        ----------
        x
            Node features, of shape ``(nodes, in_channels)``, dense or sparse.
        edge_index
            An undirected graph: a tensor of shape ``(2, arcs)`` that lists each edge both ways, a
            :class:`~gdlbook.graph.Graph` or a PyG ``Data``.
        """
        x, graph = self.checked(x, edge_index, edge_weight)
        a_hat = self.masked(graph.normalized(self_loops=True), edge_index)
        blocks = list((x @ self.weight).split(self.widths, dim=-1))
        for power in range(len(blocks)):
            for _ in range(power):
                blocks[power] = a_hat @ blocks[power]
        return torch.cat(blocks, dim=-1)


class MixHop(nn.Module):
    """The authors' two-layer classifier.

    The input is dropped out and, if it has 100 columns or more, its rows are scaled to unit length:
    with a few measurements, the length is much of what they say. A :class:`MixHopConv` is followed
    by batch normalisation, ReLU and dropout. The second layer makes blocks of one column per class,
    and the blocks are averaged with learned softmax weights.

    Parameters
    ----------
    out_channels
        The number of classes.
    widths
        ``widths[k]`` is the number of columns that the first layer makes from power ``k``.
    output_blocks
        ``output_blocks[k]`` is the number of blocks that the second layer makes from power ``k``.
    input_dropout
        The dropout probability of the input features.
    dropout
        The dropout probability of the hidden layer.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.message_passing import MixHop
    >>> path = torch.tensor([[0, 1, 2, 3, 4], [1, 2, 3, 4, 5]])
    >>> x = torch.ones(6, 3, requires_grad=True)
    >>> logits = MixHop(3, 2).eval()(x, torch.cat([path, path.flip(0)], 1))
    >>> torch.autograd.grad(logits[0].sum(), x)[0].any(1)  # node 0 sees four hops
    tensor([ True,  True,  True,  True,  True, False])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        widths: Sequence[int] = (20, 20, 20),
        output_blocks: Sequence[int] = (1, 1, 1),
        input_dropout: float = 0.5,
        dropout: float = 0.9,
    ):
        super().__init__()
        self.first = MixHopConv(in_channels, widths)
        self.norm = nn.BatchNorm1d(sum(widths), eps=1e-3, affine=False)
        self.shift = nn.Parameter(torch.zeros(sum(widths)))
        self.second = MixHopConv(sum(widths), [out_channels * b for b in output_blocks])
        self.mixture = nn.Parameter(torch.zeros(sum(output_blocks)))
        self.input_dropout, self.dropout = input_dropout, dropout
        self.wide = in_channels >= MANY_COLUMNS

    def reset_parameters(self) -> None:
        for layer in self.first, self.norm, self.second:
            layer.reset_parameters()
        nn.init.zeros_(self.shift)
        nn.init.zeros_(self.mixture)

    def forward(
        self, x: Features, edge_index: GraphLike, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Return the logits, of shape ``(nodes, out_channels)``.

        Parameters
        ----------
        x
            Node features, of shape ``(nodes, in_channels)``, dense or sparse.
        edge_index
            An undirected graph: a tensor of shape ``(2, arcs)`` that lists each edge both ways, a
            :class:`~gdlbook.graph.Graph` or a PyG ``Data``.
        """
        x = dropout(as_features(x), self.input_dropout, self.training)
        x = _unit_rows(x) if self.wide else x
        h = (self.norm(self.first(x, edge_index, edge_weight)) + self.shift).relu()
        blocks = self.second(dropout(h, self.dropout, self.training), edge_index, edge_weight)
        blocks = blocks.unflatten(1, (len(self.mixture), -1))  # (nodes, blocks, classes)
        return (blocks * self.mixture.softmax(0)[:, None]).sum(1)


def _unit_rows(x: Features) -> Features:
    if isinstance(x, SparseMatrix):
        return x.scaled(rows=inverse_power(x.with_values(x.values.square()).row_sums(), 0.5))
    return x * inverse_power(x.square().sum(-1, keepdim=True), 0.5)


def fit_mixhop(
    model: MixHop, data: Data, *, lr: float = 0.5, weight_decay: float = 0.01, epochs: int = 400
) -> Fit:
    """Train ``model`` by plain gradient descent. The prediction is the logits of all nodes.

    The epoch with the best validation accuracy is kept, and training stops 200 epochs after it.

    Parameters
    ----------
    model
        The network, which is trained in place.
    data
        An undirected graph with ``x``, ``edge_index``, class numbers ``y``, ``train_mask`` and
        ``val_mask``.
    weight_decay
        The penalty on the two layers' weights. It is twice the authors' coefficient on the sum of
        their squares.

    Examples
    --------
    >>> from gdlbook.datasets import block_model
    >>> from gdlbook.message_passing import MixHop, fit_mixhop
    >>> from gdlbook.nodes import accuracy
    >>> data = block_model(100, homophily=0.9, signal=3)
    >>> fit = fit_mixhop(MixHop(16, 4, dropout=0.2), data, epochs=30)
    >>> accuracy(fit.model(data.x, data.edge_index), data, "test_mask") > 80
    True
    """
    groups = [
        {"params": [model.first.weight, model.second.weight], "weight_decay": weight_decay},
        {"params": [model.shift, model.mixture]},
    ]
    optimizer = make_optimizer(groups, lr=lr, method=torch.optim.SGD)
    return fit_classifier(model, data, optimizer=optimizer, epochs=epochs, patience=200)
