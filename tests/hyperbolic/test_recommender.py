import dataclasses

import geoopt
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from gdlbook import SparseMatrix
from gdlbook.hyperbolic import Recommender, distance, fit_recommender
from gdlbook.ranking import RankingSplit, leave_one_out, popularity, ranking_metrics
from gdlbook.training import seeded
from tests.helpers import no_stray_tensors

pytestmark = pytest.mark.filterwarnings("error::gdlbook.hyperbolic.SaturationWarning")
BASKETS = torch.tensor([[1.0, 0, 2, 0], [0, 1, 1, 1], [0, 0, 0, 0]]).double()


def spread_out(**options):
    model = Recommender(4, dim=3, **options).double()
    with seeded(0):
        nn.init.normal_(model.vectors, std=0.5)
    return model


def clubs(device="cpu"):
    """60 users, each with 6 of the 10 items of one of 6 clubs."""
    items = torch.rand(60, 10).argsort(1)[:, :6] + 10 * (torch.arange(60)[:, None] % 6)
    pairs = torch.stack([torch.arange(60).repeat_interleave(6), items.flatten()])
    return leave_one_out(pairs.to(device), shape=(60, 60))


def test_scores_match_geoopt_and_an_empty_basket_is_the_origin():
    model, ball = spread_out(), geoopt.PoincareBall(torch.tensor(1.0, dtype=torch.float64))
    items = ball.expmap0(model.vectors)
    users = [ball.weighted_midpoint(items, row) for row in BASKETS[:2]] + [0 * items[0]]
    expected = -ball.dist2(torch.stack(users)[:, None], items)
    for baskets in BASKETS, BASKETS.to_sparse(), SparseMatrix.from_tensor(BASKETS):
        torch.testing.assert_close(model(baskets), expected)
    torch.testing.assert_close(model.scorer(BASKETS)(torch.tensor([2, 0])), expected[[2, 0]])
    pairs = torch.tensor([[0, 2, 1], [3, 0, 1]])
    torch.testing.assert_close(model(BASKETS, pairs), expected[pairs[0], pairs[1]])


@pytest.mark.parametrize("num_users", [None, 3])
def test_the_twin_is_the_flat_limit_and_of_equal_size(num_users):
    curved, flat = (spread_out(c=c, num_users=num_users, power=1) for c in (1e-12, None))
    torch.testing.assert_close(curved(BASKETS), flat(BASKETS))
    sizes = [sum(p.numel() for p in m.parameters() if p.requires_grad) for m in (curved, flat)]
    assert sizes[0] == sizes[1]


def test_a_hidden_item_does_not_help_to_place_its_user():
    model, baskets = spread_out(), SparseMatrix.from_tensor(BASKETS)
    with seeded(3):
        hidden = baskets.with_values((torch.rand_like(baskets.values) < 0.5).double()).to_dense()
    assert hidden[:2].any(1).all()
    scores = model(BASKETS * (1 - hidden))
    terms = F.softplus(scores.logsumexp(1, keepdim=True) - scores) * hidden
    with seeded(3):
        loss = model.loss(baskets, hide=0.5)
    torch.testing.assert_close(loss, (terms.sum(1) / hidden.sum(1))[:2].mean())


def test_one_rival_gives_bayesian_personalised_ranking():
    model = spread_out(num_users=1, power=1)
    basket = SparseMatrix.from_tensor(torch.eye(4)[:1].double())
    apart = distance(*model.points(basket))
    gaps = model.loss(basket, hide=1, negatives=1) + F.logsigmoid(apart - apart[0])
    assert gaps.abs().min() < 1e-12


@pytest.mark.parametrize("c", [1.0, None])
def test_a_step_that_hides_nothing_is_harmless(c):
    model = spread_out(c=c)
    model.loss(SparseMatrix.from_tensor(BASKETS), hide=0).backward()
    assert (model.vectors.grad == 0).all()


@pytest.mark.parametrize("seed", range(10))
def test_training_finds_the_clubs_without_nan_or_saturation(seed, device):
    split = clubs(device)
    with seeded(seed):
        model = Recommender(60, num_users=60 if seed % 2 else None).to(device)
        fit = fit_recommender(model, split, epochs=200 if seed < 2 else 100)
    assert ranking_metrics(fit.model.scorer(split.train), split, "test")["HR@10"] > 85
    assert ranking_metrics(popularity(split.train), split, "test")["HR@10"] < 30


def test_the_validation_loss_breaks_a_tie_in_rank():
    """The only unseen item always ranks first, while training pushes it away from its user."""
    val = torch.tensor([[0], [2]])
    split = RankingSplit(SparseMatrix.from_tensor(torch.tensor([[1.0, 1, 0]])), val, val)
    history = fit_recommender(
        Recommender(3, num_users=1), split, hide=0.9, epochs=30, evaluate_every=10
    ).history
    assert history.scores == [100, 100, 100]
    assert history.best_epoch == 10


def test_test_items_are_never_read():
    split, scores = clubs(), []
    for version in split, dataclasses.replace(split, test=split.test.flip(0)):
        with seeded(0):
            fit = fit_recommender(Recommender(60), version, epochs=10, evaluate_every=2)
        scores.append(fit.model(split.train))
    assert torch.equal(*scores)


@pytest.mark.parametrize("c", [1.0, None])
def test_bad_input_is_named(c):
    with pytest.raises(ValueError, match="dim"):
        Recommender(4, dim=0, c=c)
    with pytest.raises(ValueError, match=r"\(3, 5\)"):
        Recommender(5, c=c)(BASKETS)
    with pytest.raises(ValueError, match=r"\(2, 4\)"):
        Recommender(4, num_users=2, c=c)(BASKETS)
    with pytest.raises(ValueError, match="non-negative"):
        Recommender(4, c=c)(-BASKETS)
    for option in "hide", "negatives":
        with pytest.raises(ValueError, match=option):
            fit_recommender(Recommender(60, c=c), clubs(), **{option: 0})


@pytest.mark.parametrize("c", [1.0, None])
def test_dtype_and_device_are_kept(c, device):
    model, split = Recommender(60, c=c).to(device), clubs(device)
    with no_stray_tensors():
        results = model(split.train), model.loss(split.train)
    assert all((r.dtype, r.device) == (torch.float32, split.val.device) for r in results)
