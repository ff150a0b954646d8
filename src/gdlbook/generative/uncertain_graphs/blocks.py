"""The assortative mixed-membership block model, in time linear in the size of the graph."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gdlbook._checks import check_counts
from gdlbook.generative._checks import checked_edges
from gdlbook.graph import Graph, GraphLike, as_graph
from gdlbook.training import Fit, descend, fit, make_optimizer


@dataclass(frozen=True)
class BlockModel:
    r"""Nodes with mixed memberships :math:`\pi`, in communities of strength :math:`\beta`.

    A pair has the rate :math:`r_{ij} = \delta + \sum_k \pi_{ik} \pi_{jk} (\beta_k - \delta)` and
    is joined with probability :math:`1 - e^{-r_{ij}}`. In a sparse graph that is almost
    :math:`r_{ij}`, the probability of Zhang et al. (2019), and it spares us any sum over pairs.

    Attributes
    ----------
    membership
        :math:`\pi`, of shape ``(nodes, communities)``, with rows that sum to 1.
    strength
        :math:`\beta`, the rate within each community, of shape ``(communities,)``.
    background
        :math:`\delta`, the rate between communities. A 0-d tensor, no larger than any strength.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.generative import BlockModel
    >>> model = BlockModel(torch.eye(2)[[0, 0, 1]], torch.tensor([.3, .2]), torch.tensor(.01))
    >>> model.rate(torch.tensor([[0, 0], [1, 2]]))
    tensor([0.3000, 0.0100])
    """

    membership: Tensor
    strength: Tensor
    background: Tensor

    def __call__(self, nodes: Tensor) -> Tensor:
        """The memberships of ``nodes``."""
        return self.membership.index_select(0, nodes)

    def rate(self, pairs: Tensor) -> Tensor:
        """Return the rate of each column of ``pairs``, of shape ``(count,)``.

        Parameters
        ----------
        pairs
            Node numbers, of shape ``(2, count)``.
        """
        return self.background + (self(pairs[0]) * self(pairs[1])) @ (
            self.strength - self.background
        )

    def log_likelihood(self, edges: Tensor) -> Tensor:
        """Return the exact log-probability of a graph, as a 0-d tensor.

        Parameters
        ----------
        edges
            All the graph's edges, each listed once, of shape ``(2, edges)``.
        """
        pi, n = self.membership, len(self.membership)
        shared = (pi.sum(0).square() - pi.square().sum(0)) / 2
        all_rates = self.background * (n * (n - 1) / 2) + shared @ (self.strength - self.background)
        rate = self.rate(edges)
        return (-(-rate).expm1()).log().sum() - (all_rates - rate.sum())

    def hardened(self) -> BlockModel:
        """Put each node wholly in its likeliest community: a plain stochastic block model."""
        pi = F.one_hot(self.membership.argmax(1), len(self.strength)).to(self.membership.dtype)
        return BlockModel(pi, self.strength, self.background)

    @torch.no_grad()
    def sample(self) -> Graph:
        r"""Draw a graph, exactly, from torch's random state, in :math:`O(nC + m \log m)`."""
        if (self.strength < self.background).any():
            raise ValueError("a community is weaker than the background; the model is assortative")
        n = len(self.membership)
        # The background is one more community, to which every node belongs.
        pi = F.pad(self.membership, (0, 1), value=1.0)
        excess = torch.cat([self.strength - self.background, self.background[None]])
        # Each community throws a Poisson number of edges, whose ends fall in proportion to π.
        counts = torch.poisson(excess * pi.sum(0).square() / 2).long().tolist()
        ends = [pi.new_zeros(2, 0, dtype=torch.long)]
        for weights, count in zip(pi.T, counts, strict=True):
            if count:
                ends.append(torch.multinomial(weights, 2 * count, replacement=True).view(2, -1))
        low, high = torch.cat(ends, 1).aminmax(dim=0)
        keys = (low * n + high)[low < high].unique()
        return Graph.from_edges(torch.stack([keys // n, keys % n]), num_nodes=n)


def fit_block_model(
    graph: GraphLike, probabilities: Tensor, *, trust: float = 1.0, lr: float = 0.2, steps: int = 40
) -> Fit:
    r"""Climb the log-posterior of a :class:`BlockModel`, from a classifier's ``probabilities``.

    Those numbers :math:`q` are both the start and the mode of a Dirichlet prior on the memberships,
    which adds ``trust`` times :math:`\sum_{ik} q_{ik} \log \pi_{ik}`. Strengths and background have
    flat priors. The optimiser is Adam, on logarithms. With :math:`C` classes, a step costs
    :math:`O((n + m) C)`.

    The prediction is the memberships. Nothing is held out: the history's scores are log-posteriors.

    Parameters
    ----------
    graph
        An undirected :class:`~gdlbook.graph.Graph`, PyG ``Data``, or ``edge_index`` of shape
        ``(2, arcs)``. Edge weights are ignored.
    probabilities
        :math:`q`, of shape ``(nodes, classes)``, with rows that sum to 1. Each class becomes a
        community.
    trust
        The weight of the prior, which counts for about this many edges at each node. 0 removes it.
    steps
        The number of Adam updates.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.generative import fit_block_model
    >>> pairs = torch.tensor([[0, 1, 2, 3], [1, 0, 3, 2]])
    >>> guess = torch.tensor([[.9, .1], [.5, .5], [.5, .5], [.1, .9]])
    >>> fit = fit_block_model(pairs, guess)
    >>> fit.model(torch.arange(4)).argmax(1)
    tensor([0, 0, 1, 1])
    """
    q = probabilities.detach()
    if q.dim() != 2 or not ((q >= 0).all() and ((q.sum(1) - 1).abs() < 1e-3).all()):
        raise ValueError("probabilities must be (nodes, classes) with rows that sum to 1")
    if trust < 0:
        raise ValueError(f"trust must not be negative, got {trust}")
    check_counts(1, steps=steps)
    edges = checked_edges(as_graph(graph, len(q)))
    density = 2 * edges.shape[1] / len(q) ** 2
    # Begin with a fifth of the edges in the background. The floor keeps logarithms finite.
    logits = nn.Parameter(q.clamp(min=1e-4).log())
    excess = nn.Parameter((0.8 * density / q.mean(0).clamp(min=1e-3)).log())
    background = nn.Parameter(q.new_tensor(0.2 * density).log())
    unknowns = nn.ParameterList([logits, excess, background])
    optimizer = make_optimizer(unknowns, lr=lr)

    def current() -> BlockModel:
        return BlockModel(logits.softmax(1), background.exp() + excess.exp(), background.exp())

    def log_posterior() -> Tensor:
        return current().log_likelihood(edges) + trust * (q * logits.log_softmax(1)).sum()

    @torch.enable_grad()
    def step() -> Tensor:
        return descend(optimizer, -log_posterior())

    history = fit(step, log_posterior, model=unknowns, epochs=steps, evaluate_every=10)
    with torch.no_grad():
        model = current()
    return Fit(model.membership, history, model)
