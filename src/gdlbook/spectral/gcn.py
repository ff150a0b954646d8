"""The two-layer node classifier of the GCN paper, and its training recipe."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from gdlbook.features import gcn_features
from gdlbook.graph import Graph
from gdlbook.nodes import count_classes, fit_classifier
from gdlbook.sparse import Features, as_features, dropout
from gdlbook.spectral.layers import GCNConv
from gdlbook.training import History

Layer = Callable[[int, int], nn.Module]


class GCN(nn.Module):
    """Dropout, layer, ReLU, dropout, layer. ``layer`` swaps the convolution for another.

    >>> GCN(4, 3)(torch.ones(2, 4), torch.tensor([[0, 1], [1, 0]])).shape
    torch.Size([2, 3])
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
        self.rate = dropout

    def forward(self, x: Features, graph: Graph | Tensor) -> Tensor:
        h = self.first(dropout(as_features(x), self.rate, self.training), graph).relu()
        return self.second(dropout(h, self.rate, self.training), graph)

    def optimizer(self) -> torch.optim.Optimizer:
        """The paper's Adam: rate 0.01, and weight decay 5e-4 on the first layer alone."""
        groups = [(self.first, 5e-4), (self.second, 0)]
        return torch.optim.Adam(
            [{"params": layer.parameters(), "weight_decay": decay} for layer, decay in groups],
            lr=0.01,
            fused=True,
        )


def train_gcn(data: Data, *, layer: Layer = GCNConv, epochs: int = 200) -> tuple[Tensor, History]:
    """Run the published recipe for citation graphs; return all nodes' logits and the history.

    Word counts are scaled to sum to 1 in each row, and other features by column: see
    :func:`gdlbook.features.gcn_features`.

    >>> pairs, train = torch.tensor([[0, 1, 2, 3], [1, 0, 3, 2]]), torch.arange(4) % 2 == 0
    >>> data = Data(torch.eye(4), pairs, y=torch.arange(4) // 2, train_mask=train, val_mask=~train)
    >>> train_gcn(data, epochs=50)[0].argmax(1)
    tensor([0, 0, 1, 1])
    """
    if data.x is None:
        raise ValueError("data.x is missing; a GCN needs node features")
    x = gcn_features(data.x)
    model = GCN(x.shape[1], count_classes(data), layer=layer).to(x.device, x.dtype)
    return fit_classifier(model, data, x=x, optimizer=model.optimizer(), epochs=epochs)
