"""Hyperbolic graph convolution (Chami, Ying, Ré and Leskovec, 2019)."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch_geometric.nn.inits import reset
from torch_geometric.utils import softmax

from gdlbook.graph import GraphLike
from gdlbook.hyperbolic.space import Space
from gdlbook.nn import GraphLayer, glorot_
from gdlbook.sparse import Features, dropout
from gdlbook.training import make_optimizer

Aggregation = Literal["origin", "midpoint", "local"]


class HGCNConv(GraphLayer):
    r"""The HGCN layer: :math:`h_i = \exp_0(x_i W) \oplus \exp_0(b)`, averaged over neighbours.

    It takes and returns **tangent vectors at the origin**. Between the paper's layers each
    :math:`\exp_0` meets a :math:`\log_0` of the same curvature, so the pair is left out. Hence
    ``x`` may be sparse or float32, and any ordinary activation can follow. Only the points
    :math:`h_i` are float64. Every node is its own neighbour, and the graph may be directed.
    Besides the product :math:`xW`, the cost is :math:`O(m \cdot \text{out\_channels})` for
    :math:`m` edges.

    Parameters
    ----------
    c
        The ball starts with curvature :math:`-c`. ``None`` gives the Euclidean twin.
    learn_c
        Whether training changes ``c``.
    dropout
        The probability with which each *weight*, not each feature, is zeroed during training.
    aggregation
        ``"origin"`` averages in the tangent space at the origin, as the authors' code does by
        default. ``"local"`` averages in the tangent space at :math:`h_i`, as the paper does.
        ``"midpoint"`` takes the Einstein midpoint.
    attention
        Weigh neighbour :math:`j` by :math:`e^{-\beta d(h_i, h_j)}` as well as by its edge, with
        :math:`\beta` learned from 0 and of either sign.

    Examples
    --------
    >>> import torch
    >>> from torch import nn
    >>> from gdlbook.hyperbolic import HGCNConv
    >>> layer = HGCNConv(1, 1)
    >>> _ = nn.init.ones_(layer.weight)
    >>> layer(torch.tensor([[2.], [0.]]), torch.tensor([[0, 1], [1, 0]])).flatten().tolist()
    [1.0, 1.0]
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        c: float | None = 1.0,
        learn_c: bool = True,
        dropout: float = 0.0,
        aggregation: Aggregation = "origin",
        attention: bool = False,
    ) -> None:
        super().__init__(in_channels)
        if aggregation not in ("origin", "midpoint", "local"):
            raise ValueError(
                f"aggregation must be 'origin', 'midpoint' or 'local', got {aggregation!r}"
            )
        self.weight = nn.Parameter(torch.empty(in_channels, out_channels))
        self.bias = nn.Parameter(torch.empty(out_channels))
        self.beta = nn.Parameter(torch.empty(())) if attention else None
        self.space = Space.with_parameter(c, learnable=learn_c)
        self.out_channels, self.dropout, self.aggregation = out_channels, dropout, aggregation
        self.reset_parameters()

    def reset_parameters(self) -> None:
        glorot_(self.weight, fan_in=self.in_channels, fan_out=self.out_channels)
        nn.init.zeros_(self.bias)
        if self.beta is not None:
            nn.init.zeros_(self.beta)
        self.space.reset_parameters()

    def forward(
        self, x: Features, edge_index: GraphLike, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Return tangent vectors at the origin, of shape ``(nodes, out_channels)``.

        Parameters
        ----------
        x
            Node features, dense or sparse, of shape ``(nodes, in_channels)``. They are read as
            tangent vectors at the origin.
        """
        (x, graph), space = self.checked(x, edge_index, edge_weight), self.space
        if len(x.shape) != 2:
            raise ValueError("x must have shape (nodes, in_channels), with no batch axis")
        weights = graph.normalized("row", self_loops=True)
        v = space.shift(x @ dropout(self.weight, self.dropout, self.training), self.bias)
        if self.beta is not None:
            h, (i, j, share) = space.points(v), weights.entries()
            logits = share.log() - self.beta * space.between(h, h, torch.stack([i, j]))
            weights = weights.with_values(softmax(logits, i, num_nodes=len(v)))
        weights = self.masked(weights, edge_index)
        if self.aggregation == "origin":
            return weights @ v
        average = space.midpoint if self.aggregation == "midpoint" else space.local_mean
        return space.log(average(space.points(v), weights)).to(v.dtype)


class HGCN(nn.Module):
    """Layer, ReLU, layer, for link prediction or :func:`gdlbook.nodes.fit_classifier`.

    ``model(x, edge_index)`` returns embeddings: ``dim`` numbers per node, a tangent vector at the
    origin. :meth:`points` puts them in the ball, and :meth:`decode` scores pairs for
    :func:`gdlbook.links.fit_link_predictor`. Each layer learns its own curvature, and so does the
    decoder.

    Scale the features to a length of a few units at most. The default layers take vectors of any
    length, but the decoder, attention and the other averages need points within the range of the
    ball, and give a :class:`SaturationWarning` beyond it.

    Parameters
    ----------
    classes
        If given, a linear map turns the embeddings into this many logits. With ``None`` the model
        returns the embeddings.
    dim
        The number of coordinates of each embedding.
    hidden
        The width of the first layer's output.
    c
        Each ball starts with curvature :math:`-c`. ``None`` gives a GCN with a Euclidean distance
        decoder.
    learn_c
        Whether training changes the three curvatures.
    dropout
        The probability with which each *weight* of the two layers is zeroed during training.
    aggregation
        How neighbours are averaged, ``"origin"``, ``"local"`` or ``"midpoint"``: see
        :class:`HGCNConv`.
    attention
        Whether the layers also weigh neighbours by their distance, as in :class:`HGCNConv`.
    radius
        The squared distance at which :meth:`decode` gives a link the probability one half.
    temperature
        Divides the logits of :meth:`decode`. Positive; the larger, the more slowly the probability
        falls with distance.

    Examples
    --------
    Two nodes that see only each other land on one point, and get the highest logit, ``radius``.

    >>> import torch
    >>> from gdlbook.hyperbolic import HGCN
    >>> model, edge = HGCN(4, dim=2), torch.tensor([[0, 1], [1, 0]])
    >>> model.decode(model(torch.ones(2, 4), edge), edge).tolist()
    [2.0, 2.0]
    """

    def __init__(
        self,
        in_channels: int,
        classes: int | None = None,
        *,
        dim: int = 16,
        hidden: int = 16,
        c: float | None = 1.0,
        learn_c: bool = True,
        dropout: float = 0.0,
        aggregation: Aggregation = "origin",
        attention: bool = False,
        radius: float = 2.0,
        temperature: float = 1.0,
    ) -> None:
        super().__init__()
        if not temperature > 0:
            raise ValueError(f"temperature must be positive, got {temperature}")
        self.first, self.second = (
            HGCNConv(
                *sizes,
                c=c,
                learn_c=learn_c,
                dropout=dropout,
                aggregation=aggregation,
                attention=attention,
            )
            for sizes in ((in_channels, hidden), (hidden, dim))
        )
        self.head = nn.Identity() if classes is None else nn.Linear(dim, classes)
        self.space = Space.with_parameter(c, learnable=learn_c)
        self.radius, self.temperature = radius, temperature

    def reset_parameters(self) -> None:
        for part in self.children():
            reset(part)

    def forward(
        self, x: Features, edge_index: GraphLike, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Return embeddings of shape ``(nodes, dim)``, or logits of shape ``(nodes, classes)``.

        Parameters
        ----------
        x
            Node features, dense or sparse, of shape ``(nodes, in_channels)``.
        """
        h = self.first(x, edge_index, edge_weight).relu()
        return self.head(self.second(h, edge_index, edge_weight))

    def points(self, z: Tensor) -> Tensor:
        """Put the model's output in the decoder's ball, whose ``c`` is ``model.space.c``.

        Parameters
        ----------
        z
            The embeddings, of shape ``(nodes, dim)``. The points have the same shape.
        """
        return self.space.points(z)

    def decode(self, z: Tensor, pairs: Tensor) -> Tensor:
        """The Fermi–Dirac logit of each pair: (``radius`` − distance²) / ``temperature``.

        Parameters
        ----------
        z
            The embeddings that the model returned, of shape ``(nodes, dim)``.
        pairs
            The two nodes of each pair, of shape ``(2, pairs)``. The result has shape ``(pairs,)``.
        """
        points = self.points(z)
        apart = self.space.between(points, points, pairs)
        return ((self.radius - apart.square()) / self.temperature).to(z.dtype)

    def optimizer(self, *, lr: float = 0.01, weight_decay: float = 0.0) -> torch.optim.Optimizer:
        """Adam, with weight decay on the weights and biases but not on curvatures."""
        groups = [
            {"params": [p for p in self.parameters() if p.dim()], "weight_decay": weight_decay},
            {"params": [p for p in self.parameters() if not p.dim()]},
        ]
        return make_optimizer(groups, lr=lr)
