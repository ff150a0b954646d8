"""PinSage: item embeddings from features and random-walk neighbourhoods (Ying et al., 2018)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gdlbook._checks import check_counts, check_nodes
from gdlbook.message_passing.sampling.minibatch import Block, MiniBatch, exact_block
from gdlbook.message_passing.sampling.walks import Visits
from gdlbook.sparse import Features, dropout
from gdlbook.sparse.features import dense_features


class PinSageSampler:
    """Cuts out what :class:`PinSage` needs to embed some items.

    A batch of ``b`` items reads at most ``b * (1 + neighbours) ** layers`` rows of ``x``, whatever
    the graph.

    Parameters
    ----------
    x
        Item features, of shape ``(items, features)``. Sparse ones are made dense.
    visits
        The result of :func:`random_walk_visits`.
    neighbours
        How many of its most visited items each item pools over, from 1 to the walks' ``k``.
    layers
        The number of blocks in a batch, which must equal the model's ``layers``.
    importance
        Whether to weigh the neighbours by their visit counts. Otherwise they weigh alike.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.message_passing import PinSageSampler, random_walk_visits
    >>> visits = random_walk_visits(torch.tensor([[0, 1, 2, 3], [1, 0, 3, 2]]))
    >>> PinSageSampler(torch.eye(4), visits).batch(torch.tensor([3])).x
    tensor([[0., 0., 1., 0.],
            [0., 0., 0., 1.]])
    """

    def __init__(
        self,
        x: Features,
        visits: Visits,
        *,
        neighbours: int = 10,
        layers: int = 2,
        importance: bool = True,
    ) -> None:
        check_counts(0, layers=layers)
        self.x, self.visits = dense_features(x, len(visits.items)), visits
        self.neighbours, self.layers = neighbours, layers
        weights = visits.weights(neighbours, importance=importance)
        self.weights = weights.to(self.x.dtype).to(self.x.device)

    def batch(self, items: Tensor | None = None) -> MiniBatch:
        """Return the features and blocks from which a model embeds ``items``, in that order.

        Parameters
        ----------
        items
            Item numbers, of shape ``(batch,)``. ``None`` means all the items.
        """
        if items is None:
            items = torch.arange(len(self.x), device=self.x.device)
            return MiniBatch(self.x, (Block(self.weights, items, items),) * self.layers)
        check_nodes(items, len(self.x))
        blocks: list[Block] = []
        for _ in range(self.layers):
            blocks.insert(0, exact_block(self.weights, items))
            items = blocks[0].inputs
        return MiniBatch(self.x.index_select(0, items.to(self.x.device)), tuple(blocks))


class PinSageConv(nn.Module):
    r"""Pool the neighbours by importance, join the item's own state, and scale to length 1.

    .. math:: g_i = \sum_j \alpha_{ij} \operatorname{ReLU}(h_j Q + b), \qquad
              h_i' \propto \operatorname{ReLU}([h_i \| g_i] W + b')

    ``block.matrix`` holds :math:`\alpha`. A row that the ReLU zeroes entirely stays zero.

    >>> import torch
    >>> from gdlbook.message_passing import PinSageConv, PinSageSampler, random_walk_visits
    >>> visits = random_walk_visits(torch.tensor([[0, 1], [1, 0]]))
    >>> batch = PinSageSampler(torch.eye(2), visits, layers=1).batch()
    >>> PinSageConv(2, 32)(batch.x, batch.blocks[0]).detach().norm(dim=1)
    tensor([1., 1.])
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.message = nn.Linear(in_channels, out_channels)
        self.update = nn.Linear(in_channels + out_channels, out_channels)

    def reset_parameters(self) -> None:
        self.message.reset_parameters()
        self.update.reset_parameters()

    def forward(self, h: Tensor, block: Block) -> Tensor:
        """Return the states of the block's output items, of shape ``(outputs, out_channels)``.

        Parameters
        ----------
        h
            The states of the block's input items, of shape ``(inputs, in_channels)``.
        block
            This layer's block, from a batch of a :class:`PinSageSampler`.
        """
        if block.own is None:
            raise ValueError("this layer needs each item's own state; use a PinSageSampler")
        pooled = block.matrix @ self.message(h).relu()
        return F.normalize(self.update(torch.cat([h.index_select(0, block.own), pooled], 1)).relu())


class PinSage(nn.Module):
    """``layers`` of :class:`PinSageConv` and a two-layer MLP: a batch in, unit vectors out.

    No parameter belongs to an item, so the model embeds items that it never saw, and the
    optimiser's work is the same on any graph.

    Parameters
    ----------
    out_channels
        The number of dimensions of an embedding.
    layers
        The number of convolutions, which must equal the sampler's ``layers``. With 0 the model is
        an MLP on the features alone.
    dropout
        The dropout probability of the input features.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.message_passing import PinSage, PinSageSampler, random_walk_visits
    >>> sampler = PinSageSampler(torch.eye(2), random_walk_visits(torch.tensor([[0, 1], [1, 0]])))
    >>> model = PinSage(2, 8).eval()
    >>> everything, second = model(sampler.batch()), model(sampler.batch(torch.tensor([1])))
    >>> round((everything[1] @ second[0]).item(), 4)  # the same unit vector in any batch
    1.0
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int = 64,
        *,
        hidden: int = 64,
        layers: int = 2,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        check_counts(0, layers=layers)
        widths = [in_channels, *[hidden] * layers]
        self.convs = nn.ModuleList(PinSageConv(width, hidden) for width in widths[:-1])
        self.head = nn.Sequential(
            nn.Linear(widths[-1], hidden), nn.ReLU(), nn.Linear(hidden, out_channels, bias=False)
        )
        self.dropout = dropout
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for linear in self.modules():
            # Inputs have length 1. Torch's default biases would drown them, and every item would
            # start with nearly the same embedding.
            if isinstance(linear, nn.Linear):
                nn.init.orthogonal_(linear.weight, 2**0.5)
                if linear.bias is not None:
                    nn.init.zeros_(linear.bias)

    def forward(self, batch: MiniBatch) -> Tensor:
        """Return the embeddings of the batch's items, of shape ``(items, out_channels)``.

        Parameters
        ----------
        batch
            The result of :meth:`PinSageSampler.batch`.
        """
        if len(batch.blocks) != len(self.convs):
            raise ValueError(
                f"the model has layers={len(self.convs)} but its sampler has {len(batch.blocks)}"
            )
        h = dropout(batch.x, self.dropout, self.training)
        for conv, block in zip(self.convs, batch.blocks, strict=True):
            h = conv(h, block)
        return F.normalize(self.head(h))


def margin_loss(
    query: Tensor, positive: Tensor, shared: Tensor, hard: Tensor, *, margin: float
) -> Tensor:
    r"""Average :math:`\max(0, z_a \cdot z_n - z_a \cdot z_p + \Delta)` over pairs and negatives.

    Parameters
    ----------
    query
        The queries' embeddings :math:`z_a`, of shape ``(pairs, dimensions)``.
    positive
        The embedding :math:`z_p` of each query's related item, in the same shape.
    shared
        The negatives :math:`z_n` that all pairs share, of shape ``(negatives, dimensions)``.
    hard
        Each pair's own negatives, of shape ``(pairs, hard, dimensions)``. The middle axis may have
        length 0.
    margin
        :math:`\Delta`, by how much the related item must outscore a negative to cost nothing.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.message_passing import margin_loss
    >>> a, n = torch.tensor([[1., 0.]]), torch.tensor([[0., 1.]])
    >>> margin_loss(a, a, n, a[None], margin=0.5)
    tensor(0.2500)
    """
    wrong = torch.cat([query @ shared.T, (query[:, None] * hard).sum(2)], 1)
    right = (query * positive).sum(1, keepdim=True)
    return (wrong - right + margin).relu().mean()
