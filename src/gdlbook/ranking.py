"""Recommendation: leave-one-out splits, ranks among all items, and the measures built on them.

A *scorer* is a function from a vector of users to a ``(users, items)`` matrix, in which higher
means better. The measures are percentages.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from gdlbook.graph import inverse_power
from gdlbook.sparse import SparseMatrix

Scorer = Callable[[Tensor], Tensor]

_SCORES_AT_ONCE = 2**21


@dataclass(frozen=True)
class RankingSplit:
    """Users' items for training, validation and testing, as :func:`leave_one_out` deals them.

    Attributes
    ----------
    train
        A sparse matrix of shape ``(users, items)``, with a 1 for each training interaction.
    val
        The validation pairs, of shape ``(2, pairs)``. Each column holds a user and an item.
    test
        The test pairs, in the same form.
    """

    train: SparseMatrix
    val: Tensor
    test: Tensor

    @property
    def num_items(self) -> int:
        """How many items there are to rank."""
        return self.train.shape[1]


def leave_one_out(
    pairs: Tensor,
    *,
    time: Tensor | None = None,
    shape: tuple[int, int] | None = None,
    seed: int = 0,
) -> RankingSplit:
    """Hold out one item for testing and one for validation from each user with at least three.

    Users and items are different things here. If they are the nodes of one undirected graph, the
    reverse of a held-out pair would stay in training: use :func:`gdlbook.links.split_edges`.

    Parameters
    ----------
    pairs
        Integers of shape ``(2, interactions)``, with the users above the items. A repeated pair
        counts once, at its first time.
    time
        When each interaction happened, of shape ``(interactions,)``. Each user's last item then
        tests, and the one before it validates. ``None`` chooses the two at random.
    shape
        The numbers of users and of items. ``None`` means the largest index of each, plus one.
    seed
        The seed that breaks ties in ``time``, and makes all the choices without it.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.ranking import leave_one_out
    >>> split = leave_one_out(torch.tensor([[0, 0, 0], [5, 6, 7]]), time=torch.tensor([3, 1, 2]))
    >>> split.val.tolist(), split.test.tolist()
    ([[0], [7]], [[0], [5]])
    """
    if pairs.dim() != 2 or len(pairs) != 2 or pairs.shape[1] == 0 or pairs.is_floating_point():
        raise ValueError(
            f"pairs must be integers of shape (2, interactions), got {pairs.dtype} of shape "
            f"{tuple(pairs.shape)}"
        )
    pairs, count = pairs.long(), pairs.shape[1]
    shape = shape or (int(pairs[0].max()) + 1, int(pairs[1].max()) + 1)
    if (bad := (pairs < 0).any(0) | (pairs[0] >= shape[0]) | (pairs[1] >= shape[1])).any():
        raise ValueError(f"the pair {pairs[:, bad][:, 0].tolist()} lies outside the shape {shape}")
    generator = torch.Generator().manual_seed(seed)
    order = torch.randperm(count, generator=generator, device="cpu").to(pairs.device)
    if time is not None:
        if time.shape != (count,) or time.isnan().any():
            raise ValueError(f"time must hold {count} numbers, one per pair, and no NaN")
        order = order[time[order].argsort(stable=True)]
    pairs = pairs[:, order]

    keys, by_key = (pairs[0] * shape[1] + pairs[1]).sort(stable=True)
    repeats = keys.unique_consecutive(return_counts=True)[1]
    pairs = pairs[:, by_key[repeats.cumsum(0) - repeats].sort().values]
    pairs = pairs[:, pairs[0].argsort(stable=True)]  # by user, and in time within each user

    sizes = pairs[0].bincount()
    last = (sizes.cumsum(0) - 1)[sizes >= 3]
    if len(last) == 0:
        raise ValueError("no user has three items: one each to train, validate and test")
    kept = torch.ones_like(pairs[0], dtype=torch.bool)
    users, items = pairs[:, kept.index_fill(0, torch.cat([last - 1, last]), False)]
    ones = torch.ones_like(users, dtype=torch.get_default_dtype())
    train = SparseMatrix.from_entries(users, items, ones, shape)
    return RankingSplit(train, pairs[:, last - 1], pairs[:, last])


def popularity(seen: SparseMatrix) -> Scorer:
    """The baseline that scores each item by how many users have it, alike for every user.

    It returns a scorer: a function from a vector of users to their ``(users, items)`` scores.

    Parameters
    ----------
    seen
        Who has had what: a sparse matrix of shape ``(users, items)``, such as ``split.train``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import SparseMatrix
    >>> from gdlbook.ranking import popularity
    >>> popularity(SparseMatrix.from_tensor(torch.tensor([[1., 1.], [0., 1.]])))(torch.tensor([0]))
    tensor([[1., 2.]])
    """
    counts = seen.T.row_sums()
    return lambda users: counts.expand(len(users), -1)


def similar_items(seen: SparseMatrix) -> Scorer:
    """The baseline that adds up an item's similarity to each of the user's items.

    Similarity is the cosine between columns of ``seen``: items are alike if they share users. Like
    :func:`popularity`, this returns a scorer.

    Parameters
    ----------
    seen
        Who has had what: a sparse matrix of shape ``(users, items)``, such as ``split.train``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import SparseMatrix
    >>> from gdlbook.ranking import similar_items
    >>> seen = SparseMatrix.from_tensor(torch.tensor([[1., 0., 0.], [1., 1., 0.], [0., 0., 1.]]))
    >>> similar_items(seen)(torch.tensor([0]))
    tensor([[1.0000, 0.7071, 0.0000]])
    """
    squares = seen.with_values(seen.values.square()).T.row_sums()
    baskets, unit = seen.to_scipy(), seen.scaled(columns=inverse_power(squares, 0.5)).to_scipy()

    def score(users: Tensor) -> Tensor:
        product = baskets[users.numpy(force=True)] @ unit.T @ unit
        return torch.from_numpy(product.toarray()).to(seen.device)

    return score


def _unseen_scores(score: Scorer, seen: SparseMatrix, users: Tensor) -> Tensor:
    """Return the users' scores, with NaN, which fails every comparison, for items they have."""
    with torch.no_grad():
        scores = score(users)
    if scores.shape != (expected := (len(users), seen.shape[1])):
        raise ValueError(f"the scorer must return shape {expected}, got {tuple(scores.shape)}")
    if scores.isnan().any():
        raise FloatingPointError("the scores hold NaN; check the inputs and the model")
    rows, items, _ = seen.take_rows(users).entries()
    scores = scores.clone() if scores.is_floating_point() else scores.double()
    scores[rows, items] = torch.nan
    return scores


def rank_held_out(score: Scorer, split: RankingSplit, part: str) -> Tensor:
    """Rank each held-out item among **all** items that its user has not had.

    The result has shape ``(pairs,)``. The best rank is 1, and tied items share their mean rank.
    When testing, the user's validation item counts as had. Ranking against a sample of items
    instead would flatter every method. Time grows as users × items; users go in batches, so memory
    does not.

    Parameters
    ----------
    score
        A function from a vector of users to their ``(users, items)`` scores. Higher means better.
    split
        The training interactions and the held-out pairs, from :func:`leave_one_out`.
    part
        Which pairs to rank: ``"val"`` or ``"test"``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.ranking import leave_one_out, rank_held_out
    >>> split = leave_one_out(torch.tensor([[0, 0, 0], [0, 1, 2]]), shape=(1, 5))
    >>> rank_held_out(lambda users: torch.arange(5.)[None], split, "test")
    tensor([3.])
    """
    if part not in ("val", "test"):
        raise ValueError(f"part must be 'val' or 'test', got {part!r}")
    seen = split.train
    if part == "test":
        users, items = torch.cat([torch.stack(seen.entries()[:2]), split.val], 1)
        seen = SparseMatrix.from_entries(users, items, seen.values.new_ones(len(users)), seen.shape)
    ranks = []
    for users, items in getattr(split, part).split(max(1, _SCORES_AT_ONCE // split.num_items), 1):
        scores = _unseen_scores(score, seen, users)
        own = scores.gather(1, items[:, None])
        ranks.append(((scores > own).count_nonzero(1) + (scores >= own).count_nonzero(1) + 1) / 2)
    return torch.cat(ranks)


def top_items(score: Scorer, seen: SparseMatrix, users: Tensor, *, k: int = 10) -> Tensor:
    """Return each user's best items among those not in ``seen``, best first.

    The result has shape ``(users, k)``. A user with fewer than ``k`` items left is padded with -1.

    Parameters
    ----------
    score
        A function from a vector of users to their ``(users, items)`` scores. Higher means better.
    seen
        Who has had what: a sparse matrix of shape ``(users, items)``, such as ``split.train``.
    users
        The numbers of the users to recommend to, of shape ``(users,)``.
    k
        The length of each list, from 1 to the number of items.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import SparseMatrix
    >>> from gdlbook.ranking import popularity, top_items
    >>> seen = SparseMatrix.from_tensor(torch.tensor([[1., 1., 0.], [0., 1., 0.]]))
    >>> top_items(popularity(seen), seen, torch.tensor([0, 1]), k=2)
    tensor([[ 2, -1],
            [ 0,  2]])
    """
    if not 1 <= k <= seen.shape[1]:
        raise ValueError(f"k must lie between 1 and the {seen.shape[1]} items, got {k}")
    if (bad := (users < 0) | (users >= seen.shape[0])).any():
        raise ValueError(f"user {int(users[bad][0])} lies outside 0 to {seen.shape[0] - 1}")
    lists = []
    for batch in users.split(max(1, _SCORES_AT_ONCE // seen.shape[1])):
        best = _unseen_scores(score, seen, batch).nan_to_num(-torch.inf).topk(k)
        lists.append(best.indices.where(best.values.isfinite(), -1))
    return torch.cat(lists)


def hit_rate(ranks: Tensor, k: int = 10) -> float:
    """The percentage of ranks that are at most ``k``.

    Parameters
    ----------
    ranks
        The rank of each held-out item, counted from 1, of shape ``(pairs,)``.
    k
        The length of the list of recommendations: the worst rank that still counts.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.ranking import hit_rate
    >>> hit_rate(torch.tensor([1, 3, 20, 50]))
    50.0
    """
    return _percent(_checked(ranks) <= k)


def ndcg(ranks: Tensor, k: int = 10) -> float:
    r"""The mean of :math:`100 / \log_2(1 + r)` over ranks :math:`r`, counting 0 past ``k``.

    This is the normalised discounted cumulative gain when each user has one relevant item.

    Parameters
    ----------
    ranks
        The rank of each held-out item, counted from 1, of shape ``(pairs,)``.
    k
        The length of the list of recommendations: the worst rank that still counts.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.ranking import ndcg
    >>> ndcg(torch.tensor([1, 3, 20, 50]))
    37.5
    """
    return _percent((ranks <= k) / (1 + _checked(ranks)).log2())


def mrr(ranks: Tensor) -> float:
    """The mean reciprocal rank, as a percentage.

    Parameters
    ----------
    ranks
        The rank of each held-out item, counted from 1, of shape ``(pairs,)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.ranking import mrr
    >>> mrr(torch.tensor([1, 4]))
    62.5
    """
    return _percent(1 / _checked(ranks))


def ranking_metrics(
    score: Scorer, split: RankingSplit, part: str, *, k: int = 10
) -> dict[str, float]:
    """Return the hit rate and NDCG at ``k``, and the MRR, by name and in per cent.

    Parameters
    ----------
    score
        A function from a vector of users to their ``(users, items)`` scores. Higher means better.
    split
        The training interactions and the held-out pairs, from :func:`leave_one_out`.
    part
        Which pairs to rank: ``"val"`` or ``"test"``.
    k
        The length of the list of recommendations: the worst rank that still counts.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.ranking import leave_one_out, popularity, ranking_metrics
    >>> split = leave_one_out(torch.tensor([[0, 0, 0], [0, 1, 2]]))
    >>> ranking_metrics(popularity(split.train), split, "test")
    {'HR@10': 100.0, 'NDCG@10': 100.0, 'MRR': 100.0}
    """
    ranks = rank_held_out(score, split, part)
    return {f"HR@{k}": hit_rate(ranks, k), f"NDCG@{k}": ndcg(ranks, k), "MRR": mrr(ranks)}


def _checked(ranks: Tensor) -> Tensor:
    if ranks.numel() == 0 or not (ranks >= 1).all():
        raise ValueError("expected at least one rank, and ranks that count from 1")
    return ranks.double()


def _percent(values: Tensor) -> float:
    return 100 * float(values.double().mean())
