"""A recommender that puts users and items in the ball, and recommends what is near."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gdlbook._checks import check_size
from gdlbook.checks import avoids_read, deferred_checks
from gdlbook.hyperbolic.boundary import require_weights
from gdlbook.hyperbolic.space import Space
from gdlbook.ranking import RankingSplit, Scorer, mrr, rank_held_out
from gdlbook.sparse import Features, SparseMatrix
from gdlbook.training import History, descend, fit


class Recommender(nn.Module):
    r"""Score item :math:`i` for a user by :math:`-s\,d(u, x_i)^p`, with a learned scale :math:`s`.

    The user :math:`u` is the Einstein midpoint of their items (Chamberlain et al., 2019), so a new
    user needs no training, and one with no items sits at the origin. Given ``num_users``, each
    user has a learned point instead (Vinh Tran et al., 2018), which suits long histories.
    ``c=None`` gives the Euclidean twin, with the same parameters. ``power`` is :math:`p`.
    Points are stored as tangent vectors at the origin, so any optimiser serves.

    ``model(baskets)`` takes a users × items matrix of non-negative weights, dense or sparse, and
    returns dense scores of the same shape, limited to 250 million.

    >>> Recommender(5, dim=2)(torch.tensor([[0., 1., 0., 0., 0.]])).argmax().item()
    1
    """

    def __init__(
        self,
        num_items: int,
        *,
        num_users: int | None = None,
        dim: int = 16,
        c: float | None = 1.0,
        power: float = 2.0,
    ) -> None:
        super().__init__()
        sizes = {"num_items": num_items, "num_users": num_users, "dim": dim, "power": power}
        for name, value in sizes.items():
            if value is not None and not value >= 1:
                raise ValueError(f"{name} must be at least 1, got {value}")
        self.vectors = nn.Parameter(torch.randn(num_items + (num_users or 0), dim) * 0.1 / dim**0.5)
        self.log_scale = nn.Parameter(torch.zeros(()))
        self.num_items, self.num_users = num_items, num_users
        self.space, self.power = Space(c), power

    @deferred_checks()
    def points(self, baskets: Features) -> tuple[Tensor, Tensor]:
        """Return the points of the users and of the items."""
        baskets = SparseMatrix.from_tensor(baskets) if isinstance(baskets, Tensor) else baskets
        if baskets.shape != (expected := (self.num_users or baskets.shape[0], self.num_items)):
            raise ValueError(f"expected users × items of shape {expected}, got {baskets.shape}")
        require_weights(baskets.values)
        points = self.space.exp(self.vectors)
        if self.num_users is None:
            return self.space.midpoint(points, baskets.to(points.dtype)), points
        return points[self.num_items :], points[: self.num_items]

    def _score(self, apart: Tensor) -> Tensor:
        return apart.to(self.vectors.dtype) ** self.power * -self.log_scale.exp()

    @deferred_checks()
    def forward(self, baskets: Features) -> Tensor:
        size, instead = baskets.shape[0] * self.num_items, "score a few users at a time with scorer"
        check_size("scoring all users", size, 250_000_000, unit="scores", instead=instead)
        return self._score(self.space.pairwise(*self.points(baskets)))

    def scorer(self, baskets: Features) -> Scorer:
        """Work out the points once, and return a scorer for :mod:`gdlbook.ranking`."""
        with torch.no_grad():
            users, items = self.points(baskets)
        return torch.no_grad()(lambda rows: self._score(self.space.pairwise(users[rows], items)))

    @deferred_checks()
    def loss(self, baskets: SparseMatrix, *, hide: float = 0.3, negatives: int = 512) -> Tensor:
        """Hide a share of the items, and pick each out from random rivals, by cross-entropy.

        Midpoints are taken over what is left, so no item helps to predict itself. All users face
        the same rivals and count equally. With one rival this is Bayesian personalised ranking.
        """
        hidden = torch.rand_like(baskets.values) < hide
        users, items = self.points(baskets.with_values(baskets.values * ~hidden))
        users, user, item, share = _questions(users, baskets, hidden)
        pairs = torch.stack([user, len(users) + item])
        own = self._score(self.space.between(torch.cat([users, items]), pairs))
        drawn = torch.randperm(len(items), device=items.device)[:negatives]
        rivals = self._score(self.space.pairwise(users, items[drawn])).logsumexp(1)
        return (F.softplus(rivals[user] - own) * share.to(own.dtype)).sum()


def _questions(users: Tensor, baskets: SparseMatrix, hidden: Tensor) -> tuple[Tensor, ...]:
    """The points of the users to score, and each question's user, item and share of the loss."""
    user, item, weights = baskets.entries()
    count = weights.new_zeros(len(users)).index_add(0, user, hidden.to(weights.dtype))
    share = hidden / (count[user] * count.count_nonzero()).clamp_min(1)
    if avoids_read(users):  # ask about every item; those that are not hidden have no share
        return users, user, item, share
    (chosen,) = hidden.nonzero(as_tuple=True)
    asked, slot = user[chosen].unique_consecutive(return_inverse=True)
    return users.index_select(0, asked), slot, item[chosen], share[chosen]


def fit_recommender(
    model: Recommender,
    split: RankingSplit,
    *,
    lr: float = 0.05,
    weight_decay: float = 1e-5,
    hide: float = 0.3,
    negatives: int = 512,
    epochs: int = 200,
    evaluate_every: int = 50,
) -> tuple[Scorer, History]:
    """Train on ``split.train``, and keep the epoch of best validation MRR.

    Returns a scorer and the history. An epoch is one Adam step on :meth:`Recommender.loss`, whose
    cost grows with the interactions plus users × ``negatives``. The rate falls linearly to zero.
    Test items are never read.

    >>> from gdlbook.ranking import leave_one_out
    >>> split = leave_one_out(torch.tensor([[0, 0, 0, 1, 1], [0, 1, 2, 0, 3]]))
    >>> score, _ = fit_recommender(Recommender(4, dim=2), split, epochs=2)
    >>> score(torch.tensor([0, 1])).shape
    torch.Size([2, 4])
    """
    if not 0 < hide < 1:
        raise ValueError(f"hide must lie strictly between 0 and 1, got {hide}")
    if negatives < 1:
        raise ValueError(f"negatives must be at least 1, got {negatives}")
    optimizer = torch.optim.Adam([model.vectors], lr, weight_decay=weight_decay, fused=True)
    optimizer.add_param_group({"params": [model.log_scale], "weight_decay": 0})
    # Far from the origin a small turn is a long move, so points settle only if the steps shrink.
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, epochs)

    def step() -> Tensor:
        loss = descend(optimizer, model.loss(split.train, hide=hide, negatives=negatives))
        schedule.step()
        return loss

    history = fit(
        step,
        lambda: mrr(rank_held_out(model.scorer(split.train), split, "val")),
        model=model,
        epochs=epochs,
        evaluate_every=evaluate_every,
    )
    return model.scorer(split.train), history
