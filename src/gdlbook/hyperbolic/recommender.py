"""A recommender that puts users and items in the ball, and recommends what is near."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gdlbook._checks import check_counts, check_size
from gdlbook.hyperbolic.midpoint import require_weights
from gdlbook.hyperbolic.space import Space
from gdlbook.ranking import RankingSplit, Scorer, mrr, rank_held_out
from gdlbook.sparse import Features, SparseMatrix
from gdlbook.training import Fit, descend, fit, make_optimizer


class Recommender(nn.Module):
    r"""Score item :math:`i` for a user by :math:`-s\,d(u, x_i)^p`, with a learned scale :math:`s`.

    The user :math:`u` is the Einstein midpoint of their items (Chamberlain et al., 2019), so a new
    user needs no training, and one with no items sits at the origin. Points are stored as tangent
    vectors at the origin, so any optimiser serves.

    Parameters
    ----------
    num_items
        The number of items, each with a learned point.
    num_users
        If given, each of this many users has a learned point instead (Vinh Tran et al., 2018),
        which suits long histories. With ``None``, users are midpoints.
    dim
        The number of coordinates of each point.
    c
        The ball has the fixed curvature :math:`-c`. ``None`` gives the Euclidean twin, with the
        same parameters.
    power
        The exponent :math:`p` of the distance, at least 1.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import Recommender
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
        self.space, self.power = Space.with_parameter(c, learnable=False), power

    def points(self, baskets: Features) -> tuple[Tensor, Tensor]:
        """Return the points of the users, ``(users, dim)``, and of the items, ``(items, dim)``.

        Parameters
        ----------
        baskets
            Each user's non-negative weight for each item, dense or sparse, of shape
            ``(users, items)``.
        """
        baskets = SparseMatrix.from_tensor(baskets) if isinstance(baskets, Tensor) else baskets
        if baskets.shape != (expected := (self.num_users or baskets.shape[0], self.num_items)):
            raise ValueError(f"expected users × items of shape {expected}, got {baskets.shape}")
        require_weights(baskets.values)
        points = self.space.points(self.vectors)
        if self.num_users is None:
            return self.space.midpoint(points, baskets.to(points.dtype)), points
        return points[self.num_items :], points[: self.num_items]

    def _score(self, apart: Tensor) -> Tensor:
        return apart.to(self.vectors.dtype) ** self.power * -self.log_scale.exp()

    def forward(self, baskets: Features, pairs: Tensor | None = None) -> Tensor:
        """Return dense scores of shape ``(users, items)``, limited to 250 million.

        Parameters
        ----------
        baskets
            Each user's non-negative weight for each item, dense or sparse, of shape
            ``(users, items)``.
        pairs
            Columns (user, item), of shape ``(2, pairs)``. If given, only these are scored, and the
            result has shape ``(pairs,)``.
        """
        if pairs is not None:
            return self._score(self.space.between(*self.points(baskets), pairs))
        size, instead = baskets.shape[0] * self.num_items, "score a few users at a time with scorer"
        check_size("scoring all users", size, 250_000_000, unit="scores", instead=instead)
        return self._score(self.space.pairwise(*self.points(baskets)))

    def scorer(self, baskets: Features) -> Scorer:
        """Work out the points once, and return a scorer for :mod:`gdlbook.ranking`.

        Parameters
        ----------
        baskets
            Each user's non-negative weight for each item, dense or sparse, of shape
            ``(users, items)``.
        """
        with torch.no_grad():
            users, items = self.points(baskets)
        return torch.no_grad()(lambda rows: self._score(self.space.pairwise(users[rows], items)))

    def loss(self, baskets: SparseMatrix, *, hide: float = 0.3, negatives: int = 512) -> Tensor:
        """Hide a share of the items, and pick each out from random rivals, by cross-entropy.

        Midpoints are taken over what is left, so no item helps to predict itself. All users face
        the same rivals and count equally. With one rival this is Bayesian personalised ranking.

        Parameters
        ----------
        baskets
            Each user's non-negative weight for each item, sparse, of shape ``(users, items)``.
        hide
            The probability with which each of a user's items is hidden, and so has to be predicted.
        negatives
            How many items to draw as negative samples.
        """
        hidden = torch.rand_like(baskets.values) < hide
        users, items = self.points(baskets.with_values(baskets.values * ~hidden))
        pairs = torch.stack(baskets.entries()[:2])[:, hidden]
        rivals = torch.randperm(len(items), device=items.device)[:negatives]
        return self.cross_entropy(users, items, pairs, rivals)

    def cross_entropy(self, users: Tensor, items: Tensor, pairs: Tensor, rivals: Tensor) -> Tensor:
        """The loss of each (user, item) of ``pairs`` against ``rivals``, averaged user by user.

        Parameters
        ----------
        users
            The users' points, of shape ``(users, dim)``.
        items
            The items' points, of shape ``(items, dim)``.
        pairs
            The columns (user, item) to predict, of shape ``(2, pairs)``.
        rivals
            The negative samples: item numbers, of shape ``(negatives,)``.
        """
        scored, row, count = pairs[0].unique(return_inverse=True, return_counts=True)
        own = self._score(self.space.between(users, items, pairs))
        others = self._score(self.space.pairwise(users[scored], items[rivals])).logsumexp(1)
        return (F.softplus(others[row] - own) / count[row]).sum() / max(1, len(scored))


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
) -> Fit:
    """Train on ``split.train``, and keep the epoch of best validation MRR.

    The prediction is the score of each validation pair; ``fit.model.scorer(split.train)`` scores
    all items. An epoch is one Adam step on :meth:`Recommender.loss`, whose cost grows with the
    interactions plus users × ``negatives``. The rate falls linearly to zero. Ties go to the lower
    validation loss. Test items are never read.

    Parameters
    ----------
    model
        The recommender to train, in place.
    split
        The training and validation interactions, such as :func:`gdlbook.ranking.leave_one_out`
        returns.
    weight_decay
        The strength of the penalty on the points' tangent vectors, which pulls them to the origin.
    hide
        The probability with which a step hides each interaction, strictly between 0 and 1.
    negatives
        How many items each step draws as negative samples.
    evaluate_every
        Compute the validation MRR after every so many epochs, and after the last.

    Examples
    --------
    Here 40 users form four clubs, and each has the five items of their club.

    >>> import torch
    >>> from gdlbook.hyperbolic import Recommender, fit_recommender
    >>> from gdlbook.ranking import leave_one_out, ranking_metrics
    >>> users, slots = torch.cartesian_prod(torch.arange(40), torch.arange(5)).T
    >>> split = leave_one_out(torch.stack([users, 5 * (users % 4) + slots]))
    >>> fit = fit_recommender(Recommender(20, dim=4), split, epochs=40, evaluate_every=10)
    >>> ranking_metrics(fit.model.scorer(split.train), split, "test")["MRR"] > 90
    True
    >>> torch.allclose(fit.model(split.train, split.val), fit.prediction)
    True
    """
    if not 0 < hide < 1:
        raise ValueError(f"hide must lie strictly between 0 and 1, got {hide}")
    check_counts(1, negatives=negatives, epochs=epochs)
    groups = [{"params": model.vectors, "weight_decay": weight_decay}, {"params": model.log_scale}]
    # Far from the origin a small turn is a long move, so points settle only if the steps shrink.
    optimizer = make_optimizer(groups, lr=lr, schedule=lambda epoch: 1 - epoch / epochs)
    # The same rivals at every evaluation, so that the losses compare.
    stride = math.ceil(model.num_items / negatives)
    rivals = torch.arange(0, model.num_items, stride, device=split.val.device)

    def step() -> Tensor:
        return descend(optimizer, model.loss(split.train, hide=hide, negatives=negatives))

    def evaluate() -> tuple[float, Tensor]:
        ranks = rank_held_out(model.scorer(split.train), split, "val")
        return mrr(ranks), model.cross_entropy(*model.points(split.train), split.val, rivals)

    history = fit(step, evaluate, model=model, epochs=epochs, evaluate_every=evaluate_every)
    return Fit(model(split.train, split.val).detach(), history, model)
