"""The variational graph auto-encoder."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn

from gdlbook.graph import Graph, as_graph
from gdlbook.links import LinkSplit, NonEdges, link_loss, sides
from gdlbook.links.scores import PairScorer
from gdlbook.links.training import minimize_link_loss
from gdlbook.nodes import identity_features
from gdlbook.nodes.features import is_constant
from gdlbook.sparse import Features, compact, dropout
from gdlbook.sparse.features import as_features
from gdlbook.spectral import GCNConv
from gdlbook.training import History, descend, fit


def gaussian_kl(
    mean: Tensor, log_std: Tensor, prior: tuple[Tensor, Tensor] | None = None
) -> Tensor:
    r"""The Kullback-Leibler divergence of each row's diagonal Gaussian from its prior.

    For the default prior :math:`N(0, I)` it is
    :math:`\frac12 \sum_k (\mu_k^2 + \sigma_k^2 - 1) - \sum_k \log \sigma_k`. Any other is given
    as ``(mean, log_std)``.

    >>> gaussian_kl(torch.tensor([[0., 0.], [1., 2.]]), torch.zeros(2, 2))
    tensor([0.0000, 2.5000])
    """
    if prior is not None:  # a change of units makes any prior the standard one
        mean, log_std = (mean - prior[0]) * (-prior[1]).exp(), log_std - prior[1]
    return (0.5 * (mean.square() + (2 * log_std).expm1()) - log_std).sum(-1)


class VGAE(nn.Module):
    r"""A GCN that gives each node a Gaussian code, and the decoder :math:`z_i \cdot z_j`.

    Kipf and Welling (2016). Calling it returns the means, of shape ``(nodes, latent)``.
    With ``messages=False`` the encoder ignores the edges, which makes it an MLP.

    >>> VGAE(4, latent=2)(torch.ones(3, 4), torch.tensor([[0, 1], [1, 0]])).shape
    torch.Size([3, 2])
    """

    def __init__(
        self,
        in_channels: int,
        *,
        hidden: int = 32,
        latent: int = 16,
        dropout: float = 0.0,
        messages: bool = True,
    ):
        super().__init__()
        self.first = GCNConv(in_channels, hidden, bias=False)
        self.heads = GCNConv(hidden, 2 * latent, bias=False)  # both heads in one product
        self.rate, self.messages, self.featureless = dropout, messages, False

    def ignore_features(self, num_nodes: int) -> None:
        """Read the identity matrix in place of ``x`` from now on, as the paper's VGAE* does.

        The first layer is made anew, with a row for each node.
        """
        like = self.first.weight
        with like.device:
            self.first = GCNConv(num_nodes, like.shape[1], bias=False).to(like.dtype)
        self.featureless = True

    def encode(self, x: Features, graph: Graph | Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean and the logarithm of the standard deviation of every code."""
        if self.featureless:
            x = identity_features(len(self.first.weight), self.first.weight)
        x = dropout(as_features(x), self.rate, self.training)
        if self.messages:
            out = self.heads(self.first(x, graph).relu(), graph)
        else:
            out = (x @ self.first.weight).relu() @ self.heads.weight
        mean, log_std = out.chunk(2, dim=1)
        return mean, log_std.clamp(max=10)  # large features would overflow the exponential

    def forward(self, x: Features, graph: Graph | Tensor) -> Tensor:
        return self.encode(x, graph)[0]

    @staticmethod
    def decode(z: Tensor, pairs: Tensor) -> Tensor:
        """Return the logit of an edge for each column of ``pairs``."""
        return (z.index_select(0, pairs[0]) * z.index_select(0, pairs[1])).sum(1)


def vgae_loss(
    mean: Tensor,
    log_std: Tensor,
    edges: Tensor,
    non_edges: Tensor,
    *,
    prior: tuple[Tensor, Tensor] | None = None,
    kl_weight: float = 1.0,
) -> Tensor:
    """Balanced cross-entropy of one sample of the codes, plus the mean divergence over ``n``.

    As in the authors' code, each node's pair with itself counts as an edge.

    >>> sure, pair = torch.full((2, 1), -20.), torch.tensor([[0], [1]])
    >>> vgae_loss(torch.zeros(2, 1), sure, pair, pair, kl_weight=0)  # log 2: a coin toss
    tensor(0.6931)
    """
    z = mean + log_std.exp() * torch.randn_like(mean)
    positive = torch.cat([VGAE.decode(z, edges), z.square().sum(1)])
    reconstruction = link_loss(positive, VGAE.decode(z, non_edges)) / 2
    return reconstruction + kl_weight * gaussian_kl(mean, log_std, prior).mean() / len(mean)


def fit_vgae(
    model: VGAE,
    x: Features | None,
    split: LinkSplit,
    *,
    epochs: int = 200,
    negatives: int = 5,
    kl_weight: float = 1.0,
) -> tuple[PairScorer, History]:
    """Train with Adam at 0.01, and keep the epoch with the best validation AUC.

    Returns a function from ``(2, count)`` pairs to logits, and the history. Each epoch draws
    ``negatives`` non-edges per edge, so it takes time linear in the size of the graph. For new,
    isolated nodes see :func:`fit_growing`. If ``x`` is ``None`` or the same on every node, the
    model learns from the structure alone: see :meth:`VGAE.ignore_features`.

    >>> from gdlbook import datasets, links
    >>> data = datasets.block_model(100)
    >>> split = links.split_edges(data)
    >>> score, history = fit_vgae(VGAE(16), data.x, split, epochs=5)
    >>> score(torch.tensor([[0, 1], [2, 3]])).shape
    torch.Size([2])
    """
    if negatives < 1:
        raise ValueError(f"negatives must be at least 1, got {negatives}")
    x, non_edges = _inputs(model, x, split.graph), NonEdges(split.graph, split.side)

    def loss() -> Tensor:
        negative = non_edges.sample(negatives * split.train.shape[1])
        return vgae_loss(*model.encode(x, split.graph), split.train, negative, kl_weight=kl_weight)

    return fit_on_links(model, loss, x, split, epochs)


def vgae_embedding(x: Features, graph: Graph | Tensor, *, epochs: int = 200) -> Tensor:
    """Train a default :class:`VGAE` on every edge, and return its ``(nodes, 16)`` means.

    >>> vgae_embedding(torch.eye(3), torch.tensor([[0, 1], [1, 0]]), epochs=2).shape
    torch.Size([3, 16])
    """
    x = checked_features(x)
    graph = as_graph(graph, x.shape[0])
    non_edges, edges = NonEdges(graph, sides(graph)), edges_of(graph)
    with torch.device(x.device):
        model = VGAE(x.shape[1]).to(x.dtype)
    x = _inputs(model, x, graph)
    optimizer = torch.optim.Adam(model.parameters(), 0.01, fused=True)

    def step() -> Tensor:
        negative = non_edges.sample(edges.shape[1])
        return descend(optimizer, vgae_loss(*model.encode(x, graph), edges, negative))

    # Nothing is held out, so the one evaluation keeps the last epoch.
    fit(step, lambda: 0, model=model, epochs=epochs, evaluate_every=epochs)
    with torch.no_grad():
        return model(x, graph)


def fit_on_links(
    model: VGAE, loss: Callable[[], Tensor], x: Features, split: LinkSplit, epochs: int
) -> tuple[PairScorer, History]:
    """Descend on ``loss``, and choose the epoch by the AUC of the means on validation pairs."""
    optimizer = torch.optim.Adam(model.parameters(), 0.01, fused=True)

    return minimize_link_loss(loss, optimizer, model, x, split, epochs=epochs, evaluate_every=5)


def _inputs(model: VGAE, x: Features | None, graph: Graph) -> Features:
    if x is not None and not is_constant(x):
        return compact(x)
    if not model.featureless:
        model.ignore_features(graph.num_nodes)
    return identity_features(graph.num_nodes, model.first.weight)


def checked_features(x: Features | None) -> Features:
    """Return ``x`` in its fastest form."""
    if x is None:
        raise ValueError("the node features are missing; without any, pass a sparse identity")
    return compact(x)


def edges_of(graph: Graph) -> Tensor:
    """List each edge of an undirected graph once, without loops or edges of weight zero."""
    graph.require_undirected("a generative model")
    edges, _ = graph.edges()
    if edges.shape[1] == 0:
        raise ValueError("the graph has no edges to learn from")
    return edges
