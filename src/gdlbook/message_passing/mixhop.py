"""MixHop: a layer that keeps each power of the adjacency apart, its classifier and its recipe."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from gdlbook.graph import Graph, as_graph, inverse_power
from gdlbook.nn import checked_input, glorot
from gdlbook.nodes import fit_classifier
from gdlbook.nodes.features import MANY_COLUMNS
from gdlbook.sparse import Features, SparseMatrix, dropout
from gdlbook.sparse.features import as_features
from gdlbook.training import History


class MixHopConv(nn.Module):
    r"""The MixHop layer :math:`[X W_0 \,\|\, \hat A X W_1 \,\|\, \hat A^2 X W_2 \,\|\, \dots]`.

    Abu-El-Haija et al. (2019). ``widths[k]`` is the number of columns of :math:`W_k`, and may be 0.
    ``weight`` holds the :math:`W_k` side by side. There is no bias. ``x`` has shape
    ``(nodes, in_channels)``, dense or sparse, and the graph is undirected. After the projection,
    :math:`d` columns of power :math:`k` cost at most :math:`O(k (n + m) d)`.

    >>> layer = MixHopConv(1, (1, 1))
    >>> _ = nn.init.ones_(layer.weight)
    >>> layer(torch.tensor([[2.], [0.]]), torch.tensor([[0, 1], [1, 0]])).tolist()
    [[2.0, 1.0], [0.0, 1.0]]
    """

    def __init__(self, in_channels: int, widths: Sequence[int]):
        super().__init__()
        if sum(widths) < 1 or min(widths) < 0:
            raise ValueError(f"widths must be non-negative and not all 0, got {widths}")
        self.widths = tuple(widths)
        blocks = [glorot(in_channels, w, fan_in=in_channels, fan_out=w) for w in widths]
        self.weight = nn.Parameter(torch.cat(tuple(blocks), dim=1).detach())

    def forward(self, x: Features, graph: Graph | Tensor) -> Tensor:
        x = checked_input(x, len(self.weight))
        a_hat = as_graph(graph, x.shape[0]).normalized(self_loops=True)
        # The graph acts on rows and the weights on columns, so either may go first. Count the
        # columns that each order sends through the graph; a gradient sends them back as well.
        before = (len(self.widths) - 1) * x.shape[-1]
        after = sum(power * width for power, width in enumerate(self.widths))
        if isinstance(x, Tensor) and before < after * (1 if x.requires_grad else 2):
            powers = accumulate(self.widths[1:], lambda h, _: a_hat @ h, initial=x)
            weights = self.weight.split(self.widths, dim=1)
            return torch.cat([h @ w for h, w in zip(powers, weights, strict=True)], dim=-1)
        blocks = list((x @ self.weight).split(self.widths, dim=-1))
        for power in range(len(blocks)):
            for _ in range(power):
                blocks[power] = a_hat @ blocks[power]
        return torch.cat(blocks, dim=-1)


class MixHop(nn.Module):
    """The authors' two-layer classifier.

    Input rows are dropped out and, if they have 100 columns or more, scaled to unit length: with
    a few measurements, the length is much of what they say. A :class:`MixHopConv` of the given
    ``widths`` is followed by batch normalisation, ReLU and dropout. The second layer makes
    ``output_blocks[k]`` blocks of one column per class from power ``k``, and the blocks are
    averaged with learned softmax weights.

    >>> MixHop(4, 3)(torch.ones(2, 4), torch.tensor([[0, 1], [1, 0]])).shape
    torch.Size([2, 3])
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
        self.input_rate, self.rate = input_dropout, dropout
        self.wide = in_channels >= MANY_COLUMNS

    def forward(self, x: Features, graph: Graph | Tensor) -> Tensor:
        x = dropout(as_features(x), self.input_rate, self.training)
        x = _unit_rows(x) if self.wide else x
        h = (self.norm(self.first(x, graph)) + self.shift).relu()
        blocks = self.second(dropout(h, self.rate, self.training), graph)
        blocks = blocks.unflatten(1, (len(self.mixture), -1))  # (nodes, blocks, classes)
        return (blocks * self.mixture.softmax(0)[:, None]).sum(1)


def _unit_rows(x: Features) -> Features:
    if isinstance(x, SparseMatrix):
        return x.scaled(rows=inverse_power(x.with_values(x.values.square()).row_sums(), 0.5))
    return x * inverse_power(x.square().sum(-1, keepdim=True), 0.5)


def fit_mixhop(
    model: MixHop,
    data: Data,
    *,
    learning_rate: float = 0.5,
    penalty: float = 5e-3,
    epochs: int = 400,
) -> tuple[Tensor, History]:
    """Train ``model`` by plain gradient descent; return the logits of all nodes and the history.

    The loss gains ``penalty`` times the sum of the layers' squared weights. The epoch with the best
    validation accuracy is kept, and training stops 200 epochs after it.

    >>> from gdlbook.datasets import block_model
    >>> fit_mixhop(MixHop(16, 4), block_model(40), epochs=2)[0].shape
    torch.Size([40, 4])
    """
    groups: list[dict[str, object]] = [
        {"params": [model.first.weight, model.second.weight], "weight_decay": 2 * penalty},
        {"params": [model.shift, model.mixture]},
    ]
    optimizer = torch.optim.SGD(groups, lr=learning_rate, fused=True)
    return fit_classifier(model, data, optimizer=optimizer, epochs=epochs, patience=200)
