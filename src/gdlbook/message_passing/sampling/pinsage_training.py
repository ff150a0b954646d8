"""Train PinSage on pairs of related items, with a curriculum of hard negatives."""

import itertools
from collections.abc import Callable

import torch
from torch import Tensor, nn

from gdlbook._checks import check_counts, check_nodes
from gdlbook.distributed import Replica, replicated
from gdlbook.links import LinkSplit
from gdlbook.message_passing.sampling.pinsage import PinSageSampler, margin_loss
from gdlbook.ranking import RankingSplit
from gdlbook.training import Fit, descend, fit, make_optimizer
from gdlbook.training.loop import Evaluation


def pinsage_loss(
    model: nn.Module,
    sampler: PinSageSampler,
    pairs: Tensor,
    shared: Tensor,
    hard: Tensor,
    *,
    margin: float = 0.3,
) -> Tensor:
    """Return the :func:`margin_loss` of pairs of items, with one call of the model.

    Parameters
    ----------
    model
        A network that turns a :class:`MiniBatch` into embeddings, such as :class:`PinSage`.
    sampler
        Cuts out the batch of all the items named here.
    pairs
        Item numbers, of shape ``(2, pairs)``, with each query above its related item.
    shared
        The numbers of the negative items that all pairs share, of shape ``(negatives,)``.
    hard
        The numbers of each pair's own negatives, of shape ``(pairs, hard)``. The last axis may have
        length 0.
    margin
        By how much the related item must outscore a negative to cost nothing.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.message_passing import PinSage, PinSageSampler
    >>> from gdlbook.message_passing import pinsage_loss, random_walk_visits
    >>> sampler = PinSageSampler(torch.eye(2), random_walk_visits(torch.tensor([[0, 1], [1, 0]])))
    >>> pair = torch.tensor([[0], [1]])  # negatives that equal the related item cost the margin
    >>> round(pinsage_loss(PinSage(2), sampler, pair, pair[1], pair[1:]).item(), 4)
    0.3
    """
    groups = [pairs[0], pairs[1], shared, hard.flatten()]
    items, slot = torch.cat(groups).unique(return_inverse=True)  # embed each item once
    z = model(sampler.batch(items))
    z = z.index_select(0, slot.to(z.device))
    z_query, z_related, z_shared, z_hard = z.split([len(group) for group in groups])
    z_hard = z_hard.view(*hard.shape, z.shape[1])
    return margin_loss(z_query, z_related, z_shared, z_hard, margin=margin)


def fit_pinsage(
    model: nn.Module,
    sampler: PinSageSampler,
    pairs: Tensor,
    evaluate: Callable[[], Evaluation],
    *,
    epochs: int = 8,
    steps: int = 25,
    batch_size: int = 256,
    negatives: int = 256,
    hard: int = 6,
    margin: float = 0.3,
    lr: float = 0.003,
    weight_decay: float = 0.0,
) -> Fit:
    """Train with Adam, and keep the epoch whose validation score ``evaluate()`` is highest.

    The prediction is the embeddings of all items. Held-out pairs must be absent both from ``pairs``
    and from the graph that the sampler's walks used. The cost of a step does not grow with the
    graph.

    Inside :func:`gdlbook.distributed.process_group`, the processes share the pairs of each batch.

    Parameters
    ----------
    model
        A network that turns a :class:`MiniBatch` into embeddings, such as :class:`PinSage`. It is
        trained in place.
    sampler
        Cuts out each batch. Its walks also supply the hard negatives.
    pairs
        The training pairs, of shape ``(2, count)``, with each query above its related item.
    evaluate
        Called without arguments after each epoch. Returns the validation score, or the pair
        ``(score, loss)``, in which the loss breaks ties.
    epochs
        The number of epochs, each of ``steps`` batches.
    steps
        The number of batches in an epoch.
    batch_size
        The number of pairs in a batch, drawn with replacement.
    negatives
        The number of uniformly drawn items that the pairs of a batch share as negatives.
    hard
        The most hard negatives for a query; epoch ``e`` uses ``min(e - 1, hard)``. They are items
        that its walks found, but ranked beyond ``2 * sampler.neighbours``. Unless this is 0, the
        walks' ``k`` must exceed that rank.
    margin
        By how much the related item must outscore a negative to cost nothing.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.message_passing import PinSage, PinSageSampler, fit_pinsage, random_walk_visits
    >>> pairs = torch.tensor([[0, 1, 2, 3], [1, 0, 3, 2]])
    >>> model, sampler = PinSage(4), PinSageSampler(torch.eye(4), random_walk_visits(pairs))
    >>> fit = fit_pinsage(model, sampler, pairs, lambda: 0, epochs=2, steps=5, negatives=4, hard=0)
    >>> z = fit.model(sampler.batch())
    >>> (z @ z.T).topk(2).indices[:, 1]  # each item's nearest other
    tensor([1, 0, 3, 2])
    """
    check_counts(1, steps=steps, batch_size=batch_size, negatives=negatives)
    check_counts(0, hard=hard)
    if pairs.dim() != 2 or len(pairs) != 2:
        raise ValueError(f"pairs must have shape (2, count), got {tuple(pairs.shape)}")
    check_nodes(pairs.flatten(), len(sampler.x))
    if hard and (k := sampler.visits.items.shape[1]) <= 2 * sampler.neighbours:
        raise ValueError(
            f"hard negatives rank beyond {2 * sampler.neighbours}, but the walks kept k={k} "
            f"items; raise k, or pass hard=0"
        )
    optimizer = make_optimizer(model.parameters(), lr=lr, weight_decay=weight_decay)
    finished, skip = itertools.count(), 2 * sampler.neighbours

    def step(replica: Replica, count: int) -> Tensor:
        generator, share = replica.generator, replica.share(batch_size)

        def draw(high: int, size: int) -> Tensor:  # the processes share a generator on the CPU
            return torch.randint(high, (size,), generator=generator, device="cpu").to(pairs.device)

        chosen = pairs[:, draw(pairs.shape[1], batch_size)]
        shared, near = draw(len(sampler.x), negatives), chosen.new_empty(batch_size, 0)
        if count:
            near = sampler.visits.hard_negatives(chosen[0], count, skip=skip, generator=generator)
        chosen, near = share.of(chosen.T).T, share.of(near)
        loss = pinsage_loss(replica.model, sampler, chosen, shared, near, margin=margin)
        return descend(optimizer, share.weight * loss)

    with replicated(model) as replica:

        def epoch() -> Tensor:
            count = min(next(finished), hard)
            return torch.stack([step(replica, count) for _ in range(steps)]).mean()

        history = fit(epoch, evaluate, model=replica.model, epochs=epochs)
    with torch.no_grad():
        return Fit(model(sampler.batch()), history, model)


def related_items(split: LinkSplit) -> RankingSplit:
    """Turn held-out edges into queries for :mod:`gdlbook.ranking`: each end asks for the other.

    A query and its known neighbours are left out of its ranking.

    Parameters
    ----------
    split
        The result of :func:`gdlbook.links.split_edges` on a graph of items.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import Graph
    >>> from gdlbook.links import split_edges
    >>> from gdlbook.message_passing import related_items
    >>> ring = Graph(torch.stack([torch.arange(20), torch.arange(20).roll(1)])).to_undirected()
    >>> queries, answers = related_items(split_edges(ring)).test
    >>> ((queries - answers) % 20).sort().values  # two edges of the ring, each asked both ways
    tensor([ 1,  1, 19, 19])
    """
    adjacency = split.graph.adjacency
    ones = torch.ones_like(adjacency.values, dtype=torch.get_default_dtype())
    seen = adjacency.with_values(ones).plus_diagonal(ones.new_ones(adjacency.shape[0]))
    val, test = (torch.cat([edges, edges.flip(0)], 1) for edges in (split.val, split.test))
    return RankingSplit(seen, val, test)
