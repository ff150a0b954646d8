"""The two-layer node classifier of the GCN paper, and its training recipe."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn.inits import reset

from gdlbook.graph import GraphLike
from gdlbook.nodes import GCNScaler, NodeModel, count_classes, fit_classifier
from gdlbook.sparse import Features, dropout
from gdlbook.sparse.features import as_features
from gdlbook.spectral.layers import GCNConv
from gdlbook.training import Fit, make_optimizer

Layer = Callable[[int, int], nn.Module]


class GCN(nn.Module):
    """Dropout, layer, ReLU, dropout, layer.

    Parameters
    ----------
    out_channels
        The number of outputs for each node, such as one logit for each class.
    layer
        Called as ``layer(in_channels, out_channels)`` to make each of the two convolutions. Pass
        another, such as :class:`ChebConv`, to swap it in.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spectral import GCN
    >>> model = GCN(4, 3).eval()
    >>> logits = model(torch.eye(4)[:2], torch.tensor([[0, 1], [1, 0]]))
    >>> torch.equal(logits[0], logits[1])  # two nodes that see only each other get the same mean
    True
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        hidden: int = 16,
        dropout: float = 0.5,
        layer: Layer = GCNConv,
    ):
        super().__init__()
        self.first, self.second = layer(in_channels, hidden), layer(hidden, out_channels)
        self.dropout = dropout

    def reset_parameters(self) -> None:
        reset(self.first)
        reset(self.second)

    def forward(
        self, x: Features, edge_index: GraphLike, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Return logits, of shape ``(nodes, out_channels)``.

        Parameters
        ----------
        x
            Node features, dense or sparse, of shape ``(nodes, in_channels)``.
        """
        # A layer of your own need not take weights.
        graph = (edge_index,) if edge_weight is None else (edge_index, edge_weight)
        h = self.first(dropout(as_features(x), self.dropout, self.training), *graph).relu()
        return self.second(dropout(h, self.dropout, self.training), *graph)

    def optimizer(self, *, lr: float = 0.01, weight_decay: float = 5e-4) -> torch.optim.Optimizer:
        """The paper's Adam, with weight decay on the first layer alone."""
        first = {"params": self.first.parameters(), "weight_decay": weight_decay}
        return make_optimizer([first, {"params": self.second.parameters()}], lr=lr)


def train_gcn(
    data: Data,
    *,
    layer: Layer = GCNConv,
    hidden: int = 16,
    dropout: float = 0.5,
    lr: float = 0.01,
    weight_decay: float = 5e-4,
    epochs: int = 200,
) -> Fit:
    """Run the published recipe for citation graphs. The prediction is the logits of all nodes.

    Word counts are scaled to sum to 1 in each row, and other features by column: see
    :class:`gdlbook.nodes.GCNScaler`. The :class:`GCN` itself is ``fit.model.network``.

    Parameters
    ----------
    data
        A graph with features ``x``, ``edge_index``, class numbers ``y``, ``train_mask`` and
        ``val_mask``. :class:`GCNConv` needs it to be undirected.
    layer
        Called as ``layer(in_channels, out_channels)`` to make each convolution of the :class:`GCN`.
    weight_decay
        The strength of the penalty on the first layer's parameters. The second has none.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.spectral import train_gcn
    >>> pairs, train = torch.tensor([[0, 1, 2, 3], [1, 0, 3, 2]]), torch.arange(4) % 2 == 0
    >>> data = Data(torch.eye(4), pairs, y=torch.arange(4) // 2, train_mask=train, val_mask=~train)
    >>> fit = train_gcn(data, epochs=50)
    >>> fit.model(data.x, data.edge_index).argmax(1)
    tensor([0, 0, 1, 1])
    """
    if data.x is None:
        raise ValueError("data.x is missing; a GCN needs node features")
    scale = GCNScaler(data.x)
    x = scale(data.x)
    model = GCN(x.shape[1], count_classes(data), hidden=hidden, dropout=dropout, layer=layer)
    optimizer = model.to(x.device, x.dtype).optimizer(lr=lr, weight_decay=weight_decay)
    fit = fit_classifier(model, data, x=x, optimizer=optimizer, epochs=epochs)
    return replace(fit, model=NodeModel(model, scale=scale))
