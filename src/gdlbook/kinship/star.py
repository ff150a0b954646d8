"""The star graph of Li et al. (2020), computed without an edge list."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from gdlbook.kinship._checks import check_features
from gdlbook.kinship.wedges import wedge_product

POOLS = {
    "max": lambda nodes: nodes.max(1, keepdim=True).values,
    "mean": lambda nodes: nodes.mean(1, keepdim=True),
    "none": lambda nodes: torch.zeros_like(nodes[:, :1]),
}


def _weights(rows: int, columns: int) -> nn.Parameter:
    """The scale of ``nn.Linear``. At He's larger one, a last layer of four ReLUs tends to die."""
    return nn.Parameter(torch.empty(rows, columns).uniform_(-1, 1) / rows**0.5)


class StarLayer(nn.Module):
    r"""One round of message passing between a centre :math:`c` and peripheral nodes :math:`i`.

    .. math::

        m_i &= \mathrm{ReLU}(h_i W_\text{mess}), \qquad m_c = \mathrm{ReLU}(h_c W_\text{mess}) \\
        h_i' &= \mathrm{ReLU}([m_i \,\|\, m_c]\, W_\text{peri}) \\
        h_c' &= \mathrm{ReLU}([m_c \,\|\, \mathrm{pool}_i\, m_i]\, W_\text{cen})

    There are no biases. A first layer of width 128 or more is computed by :func:`wedge_product`.
    Time and memory are linear in the number of nodes.

    Parameters
    ----------
    pool
        How the centre combines the nodes' messages: ``"max"``, ``"mean"`` or ``"none"``, which
        stops all messages to the centre.

    Examples
    --------
    >>> import torch
    >>> from torch import nn
    >>> from gdlbook.kinship import StarLayer
    >>> layer = StarLayer(2, 1)
    >>> _ = [nn.init.ones_(weights) for weights in layer.parameters()]
    >>> nodes, centre = layer(torch.tensor([[[1., 2.], [1., -4.]]]), torch.full((1, 1, 2), 0.5))
    >>> nodes.flatten().tolist(), centre.item()  # the messages are 3 and 0, and 1 from the centre
    ([4.0, 1.0], 4.0)
    """

    def __init__(self, in_channels: int, out_channels: int, *, pool: str = "max"):
        super().__init__()
        if pool not in POOLS:
            raise ValueError(f"pool must be one of {', '.join(POOLS)}, got {pool!r}")
        if min(in_channels, out_channels) < 1:
            raise ValueError(f"widths must be at least 1, got {in_channels} and {out_channels}")
        self.pool = pool
        self.w_mess = _weights(in_channels, out_channels)
        self.w_peri = _weights(2 * out_channels, out_channels)
        self.w_cen = _weights(2 * out_channels, out_channels)

    def forward(self, nodes: Tensor, centre: Tensor) -> tuple[Tensor, Tensor]:
        """Return the new states of the nodes and of the centre, each ``out_channels`` wide.

        Parameters
        ----------
        nodes
            The peripheral nodes' states :math:`h_i`, of shape ``(pairs, nodes, in_channels)``.
        centre
            The centre's state :math:`h_c`, of shape ``(pairs, 1, in_channels)``.
        """
        self._check(nodes, centre)
        m, m_centre = (nodes @ self.w_mess).relu(), (centre @ self.w_mess).relu()
        # [m | m_centre] W = m W_top + m_centre W_bottom, and all nodes share the second term.
        top, bottom = self.w_peri.chunk(2)
        own = self._messages_times(top, m, nodes)  # equals m @ top
        nodes = (own + m_centre @ bottom).relu()
        centre = (torch.cat([m_centre, POOLS[self.pool](m)], dim=2) @ self.w_cen).relu()
        return nodes, centre

    def _messages_times(self, weight: Tensor, m: Tensor, nodes: Tensor) -> Tensor:
        """``m @ weight``, by wedges for a wide first layer with many nodes, where they pay."""
        in_channels, width = self.w_mess.shape
        many = width >= 128 and len(nodes) * nodes.shape[1] >= 4 * width
        if in_channels == 2 and many and nodes.element_size() >= 4:  # 16 bits spoil running sums
            return wedge_product(nodes, self.w_mess, weight)
        return m @ weight

    def _check(self, nodes: Tensor, centre: Tensor) -> None:
        width = len(self.w_mess)
        if nodes.shape[2:] != (width,) or centre.shape != (len(nodes), 1, width):
            raise ValueError(
                f"expected nodes of shape (pairs, nodes, {width}) and a centre of shape "
                f"(pairs, 1, {width}), got {tuple(nodes.shape)} and {tuple(centre.shape)}"
            )


class StarComparison(nn.Module):
    """Graph-based kinship reasoning: compare two feature vectors on a star (Li et al., 2020).

    Node :math:`i` starts as :math:`(f_i, g_i)`. After the star layers, an MLP reads the centre and
    all nodes in order and returns one logit per pair, positive for kin. The model is not symmetric:
    pass the parent first.

    Parameters
    ----------
    features
        The length of each person's feature vector, and so the number of peripheral nodes.
    widths
        The output width of each :class:`StarLayer`. The full size is ``(512, 4)``.
    hidden
        The width of the readout's hidden layer.
    pool
        How the centre combines the nodes' messages in each layer: ``"max"``, ``"mean"`` or
        ``"none"``.
    centre
        The centre's initial value: a number, or the ``"mean"`` or ``"max"`` of the nodes.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.kinship import StarComparison
    >>> full_size = StarComparison(512, widths=(512, 4))
    >>> sum(weights.numel() for weights in full_size.layers.parameters())
    1051712
    >>> model, (f, g) = StarComparison(4), torch.randn(2, 3, 4)
    >>> torch.allclose(model(f, g), model(g, f))
    False
    """

    def __init__(
        self,
        features: int,
        *,
        widths: Sequence[int] = (32, 8),
        hidden: int = 128,
        pool: str = "max",
        centre: float | str = 0.5,
    ):
        super().__init__()
        if isinstance(centre, str) and centre not in ("mean", "max"):
            raise ValueError(f"centre must be a number, 'mean' or 'max', got {centre!r}")
        if not widths or min(features, hidden) < 1:
            raise ValueError(
                f"a star needs a feature, a layer and a hidden unit, "
                f"got features={features}, widths={widths} and hidden={hidden}"
            )
        self.features, self.centre = features, centre
        self.layers = nn.ModuleList(StarLayer(a, b, pool=pool) for a, b in pairwise((2, *widths)))
        self.readout = nn.Sequential(
            nn.Linear((features + 1) * widths[-1], hidden), nn.ReLU(), nn.Linear(hidden, 1)
        )

    def states(self, f: Tensor, g: Tensor) -> tuple[Tensor, Tensor]:
        """Return the states of the peripheral nodes and of the centre after the last layer.

        Their shapes are ``(pairs, features, widths[-1])`` and ``(pairs, 1, widths[-1])``.

        Parameters
        ----------
        f
            The parents' features, of shape ``(pairs, features)``.
        g
            The children's features, of the same shape.
        """
        check_features(f, g, self.features)
        nodes = torch.stack([f, g], dim=2)
        if isinstance(self.centre, str):
            centre = POOLS[self.centre](nodes)
        else:
            centre = nodes.new_full((len(nodes), 1, 2), self.centre)
        for layer in self.layers:
            nodes, centre = layer(nodes, centre)
        return nodes, centre

    def forward(self, f: Tensor, g: Tensor) -> Tensor:
        """Return a logit for each pair, positive for kin, of shape ``(pairs,)``.

        Parameters
        ----------
        f
            The parents' features, of shape ``(pairs, features)``.
        g
            The children's features, of the same shape.
        """
        nodes, centre = self.states(f, g)
        return self.readout(torch.cat([centre, nodes], dim=1).flatten(1)).squeeze(1)
