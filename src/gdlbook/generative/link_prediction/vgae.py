"""The variational graph auto-encoder."""

import torch
from torch import Tensor, nn

from gdlbook._checks import check_counts
from gdlbook.generative._checks import checked_edges
from gdlbook.graph import GraphLike, as_graph
from gdlbook.links import LinkFit, LinkSplit, NonEdges, link_loss, sides
from gdlbook.links.training import minimize_link_loss
from gdlbook.nodes import identity_features
from gdlbook.nodes.features import is_constant
from gdlbook.sparse import Features, compact, dropout
from gdlbook.sparse.features import as_features
from gdlbook.spectral import GCNConv
from gdlbook.training import make_optimizer


def gaussian_kl(
    mean: Tensor, log_std: Tensor, prior: tuple[Tensor, Tensor] | None = None
) -> Tensor:
    r"""The Kullback-Leibler divergence of each row's diagonal Gaussian from its prior.

    For the default prior :math:`N(0, I)` it is :math:`\frac12 \sum_k (\mu_k^2 + \sigma_k^2 - 1) -
    \sum_k \log \sigma_k`. The result has shape ``(nodes,)``.

    Parameters
    ----------
    mean
        The means :math:`\mu`, of shape ``(nodes, latent)``.
    log_std
        The logarithms of the standard deviations :math:`\sigma`, in the same shape.
    prior
        The prior's ``(mean, log_std)``, which broadcast with those. ``None`` means :math:`N(0, I)`.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.generative import gaussian_kl
    >>> gaussian_kl(torch.tensor([[0., 0.], [1., 2.]]), torch.zeros(2, 2))
    tensor([0.0000, 2.5000])
    """
    if prior is not None:  # a change of units makes any prior the standard one
        mean, log_std = (mean - prior[0]) * (-prior[1]).exp(), log_std - prior[1]
    return (0.5 * (mean.square() + (2 * log_std).expm1()) - log_std).sum(-1)


class VGAE(nn.Module):
    r"""A GCN that gives each node a Gaussian code, and the decoder :math:`z_i \cdot z_j`.

    Kipf and Welling (2016). Calling it returns the means, of shape ``(nodes, latent)``.

    Parameters
    ----------
    latent
        The number of dimensions of a code.
    dropout
        The dropout probability of the input features.
    messages
        Whether the encoder passes messages. Otherwise it ignores the edges, and is an MLP.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.generative import VGAE
    >>> z = VGAE(4)(torch.eye(4)[:2], torch.tensor([[0, 1], [1, 0]]))
    >>> torch.equal(z[0], z[1])  # two nodes that see only each other get the same code
    True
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
        self.dropout, self.messages, self.featureless = dropout, messages, False

    def reset_parameters(self) -> None:
        self.first.reset_parameters()
        self.heads.reset_parameters()

    def ignore_features(self, num_nodes: int) -> None:
        """Read the identity matrix in place of ``x`` from now on, as the paper's VGAE* does.

        The first layer is made anew, with a row for each node.

        Parameters
        ----------
        num_nodes
            The number of nodes in the one graph that the model will then belong to.
        """
        like = self.first.weight
        with like.device:
            self.first = GCNConv(num_nodes, like.shape[1], bias=False).to(like.dtype)
        self.featureless = True

    def encode(
        self, x: Features, edge_index: GraphLike, edge_weight: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the codes' means and log standard deviations, each of shape ``(nodes, latent)``.

        Parameters
        ----------
        x
            Node features, of shape ``(nodes, in_channels)``, dense or sparse. They are not read
            after :meth:`ignore_features`.
        edge_index
            An undirected graph: a tensor of shape ``(2, arcs)`` that lists each edge both ways, a
            :class:`~gdlbook.graph.Graph` or a PyG ``Data``.
        """
        if self.featureless:
            x = identity_features(len(self.first.weight), self.first.weight)
        x = dropout(as_features(x), self.dropout, self.training)
        if self.messages:
            h = self.first(x, edge_index, edge_weight).relu()
            out = self.heads(h, edge_index, edge_weight)
        else:
            out = (x @ self.first.weight).relu() @ self.heads.weight
        mean, log_std = out.chunk(2, dim=1)
        return mean, log_std.clamp(max=10)  # large features would overflow the exponential

    def forward(
        self, x: Features, edge_index: GraphLike, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Return the means of the codes, of shape ``(nodes, latent)``.

        Parameters
        ----------
        x
            Node features, of shape ``(nodes, in_channels)``, dense or sparse. They are not read
            after :meth:`ignore_features`.
        edge_index
            An undirected graph: a tensor of shape ``(2, arcs)`` that lists each edge both ways, a
            :class:`~gdlbook.graph.Graph` or a PyG ``Data``.
        """
        return self.encode(x, edge_index, edge_weight)[0]

    @staticmethod
    def decode(z: Tensor, pairs: Tensor) -> Tensor:
        """Return the logit of an edge for each column of ``pairs``, of shape ``(count,)``.

        Parameters
        ----------
        z
            The nodes' codes, of shape ``(nodes, latent)``.
        pairs
            The node numbers of the pairs to score, of shape ``(2, count)``.
        """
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

    Parameters
    ----------
    mean
        The means of the codes of ``n`` nodes, of shape ``(n, latent)``.
    log_std
        The logarithms of their standard deviations, in the same shape.
    edges
        The pairs that are joined, of shape ``(2, edges)``.
    non_edges
        Pairs that are not, of shape ``(2, count)``. They weigh as much as the edges in all,
        whatever their number.
    prior
        The prior's ``(mean, log_std)``, as for :func:`gaussian_kl`. ``None`` means :math:`N(0, I)`.
    kl_weight
        The factor on the Kullback-Leibler divergence. With 0, only the cross-entropy remains.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.generative import vgae_loss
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
    negatives: int = 5,
    kl_weight: float = 1.0,
    lr: float = 0.01,
    weight_decay: float = 0.0,
    epochs: int = 200,
    evaluate_every: int = 5,
) -> LinkFit:
    """Train with Adam, and keep the epoch with the best validation AUC.

    The prediction is the means of the codes, and ``fit.score`` gives the logits of pairs. An epoch
    takes time linear in the size of the graph. For new, isolated nodes see :func:`fit_growing`.

    Parameters
    ----------
    model
        The auto-encoder, which is trained in place.
    x
        Node features, of shape ``(nodes, in_channels)``, dense or sparse. If they are ``None`` or
        the same on every node, the model learns from the structure alone: see
        :meth:`VGAE.ignore_features`.
    split
        The training and held-out edges, as from :func:`gdlbook.links.split_edges`.
    negatives
        How many non-edges each epoch draws for each training edge.
    kl_weight
        The factor on the Kullback-Leibler divergence in :func:`vgae_loss`.
    evaluate_every
        Measure the validation AUC after every so many epochs, and after the last.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import datasets, links
    >>> from gdlbook.generative import VGAE, fit_vgae
    >>> data = datasets.block_model(160, homophily=1.0, signal=4)
    >>> split = links.split_edges(data)
    >>> fit = fit_vgae(VGAE(16), data.x, split, epochs=20)
    >>> links.link_metrics(fit.score, split, "test")["AUC"] > 70
    True
    >>> torch.allclose(fit.model(data.x, split.graph), fit.prediction)
    True
    """
    check_counts(1, negatives=negatives)
    if x is None or is_constant(x):
        if not model.featureless:
            model.ignore_features(split.graph.num_nodes)
        x = identity_features(split.graph.num_nodes, model.first.weight)
    x, non_edges = compact(x), NonEdges(split.graph, split.side)

    def loss() -> Tensor:
        negative = non_edges.sample(negatives * split.train.shape[1])
        return vgae_loss(*model.encode(x, split.graph), split.train, negative, kl_weight=kl_weight)

    optimizer = make_optimizer(model.parameters(), lr=lr, weight_decay=weight_decay)
    return minimize_link_loss(
        loss, optimizer, model, x, split, epochs=epochs, evaluate_every=evaluate_every
    )


def vgae_embedding(x: Features, graph: GraphLike, *, lr: float = 0.01, epochs: int = 200) -> Tensor:
    """Train a default :class:`VGAE` on every edge, and return its ``(nodes, 16)`` means.

    Parameters
    ----------
    x
        Node features, of shape ``(nodes, features)``, dense or sparse.
    graph
        An undirected :class:`~gdlbook.graph.Graph`, PyG ``Data``, or ``edge_index`` of shape
        ``(2, arcs)``.
    epochs
        The number of passes over the graph. Nothing is held out, so the last weights are kept.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.generative import VGAE, vgae_embedding
    >>> z = vgae_embedding(torch.eye(4), torch.tensor([[0, 1, 2, 3], [1, 0, 3, 2]]), epochs=50)
    >>> VGAE.decode(z, torch.tensor([[0, 0], [1, 2]])) > 0  # an edge, and a non-edge
    tensor([ True, False])
    """
    if x is None:
        raise ValueError("the node features are missing; without any, pass a sparse identity")
    graph = as_graph(graph, x.shape[0])
    edges, side = checked_edges(graph), sides(graph)
    with x.device:
        model = VGAE(x.shape[1]).to(x.dtype)
    # Nothing is held out, so there is one evaluation, on training pairs, and the last epoch stays.
    pairs = edges, NonEdges(graph, side).sample(1)
    split = LinkSplit(graph, edges, *pairs, *pairs, side=side)
    trained = fit_vgae(model, x, split, negatives=1, lr=lr, epochs=epochs, evaluate_every=epochs)
    return trained.prediction
