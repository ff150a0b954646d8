import pytest
import torch
from scipy.stats import multivariate_normal, norm
from torch_geometric.data import Data

from gdlbook import datasets
from gdlbook.kinship import (
    CosineComparison,
    KinshipNetwork,
    MLPComparison,
    SmallCNN,
    StarComparison,
    colour_baseline,
    fit_pairs,
    log_likelihood_ratio,
    pair_accuracy,
    score_pairs,
)
from gdlbook.training import seeded
from tests.helpers import no_stray_tensors, scramble_test_labels


def traits(pairs, **options):
    return datasets.load("families", pairs=pairs, size=None, **options)


def held_out(model, data, **options):
    return pair_accuracy(fit_pairs(model, data, **options).prediction, data, "test_mask")


def test_the_likelihood_ratio_equals_scipys_densities(device):
    rho, (f, g) = [0.5, -0.8, 0.0, 0.999], torch.randn(2, 9, 4).double()
    expected = sum(
        multivariate_normal(cov=[[1, r], [r, 1]]).logpdf(xy) - norm.logpdf(xy).sum(1)
        for r, xy in zip(rho, torch.stack([f.T, g.T], 2).numpy(), strict=True)
    )
    with no_stray_tensors():
        ours = log_likelihood_ratio(f.to(device), g.to(device), heritability=rho)
    torch.testing.assert_close(ours.cpu(), torch.from_numpy(expected))


def test_the_star_is_within_one_and_a_half_points_of_the_optimum(device):
    data = traits(40_000).to(device)
    best = log_likelihood_ratio(data.parent, data.child, heritability=0.5)
    ours = held_out(StarComparison(12).to(device), data, batch_size=256)
    assert ours > pair_accuracy(best, data, "test_mask") - 1.5


@pytest.mark.parametrize("shuffled", [False, True])
def test_no_signal_gives_chance(shuffled):
    data = traits(10_000, heritability=0.9 if shuffled else 0)
    data.y = data.y[torch.randperm(10_000)] if shuffled else data.y
    assert held_out(StarComparison(12), data, epochs=2) == pytest.approx(50, abs=4)


def test_mixed_signs_defeat_cosine_but_not_a_learned_comparison():
    data = traits(5000, heritability=[0.8, -0.8] * 6)
    assert held_out(CosineComparison(), data, epochs=3) < 56
    assert held_out(MLPComparison(12), data, epochs=3) > 93
    assert held_out(MLPComparison(12, inputs="concatenation"), data) > 90


def test_the_network_learns_from_pixels():
    data = datasets.load("families", pairs=3000, heritability=0.95, size=16)
    assert held_out(KinshipNetwork(SmallCNN(size=16), StarComparison(16)), data, epochs=6) > 75


def test_test_pairs_change_nothing_in_training(device):
    data = datasets.load("families", pairs=60, size=8).to(device)
    other = scramble_test_labels(data)
    other.y[other.test_mask.nonzero()[0]] = -1
    other.parent[other.test_mask] = 0
    runs = []
    for version in data, other:
        with seeded(0):
            model = KinshipNetwork(SmallCNN(4, size=8), StarComparison(4)).to(device)
            with no_stray_tensors():
                runs.append(fit_pairs(model, version, epochs=3).prediction[~data.test_mask])
    torch.testing.assert_close(*runs)


@pytest.mark.parametrize("batch_size", [2, 8, 100])
def test_no_batch_is_a_single_pair(batch_size):
    data = traits(15).apply(torch.Tensor.double, "parent", "child")
    assert data.train_mask.sum() == 9
    logits = fit_pairs(
        CosineComparison().double(), data, epochs=1, batch_size=batch_size
    ).prediction
    assert logits.dtype == torch.float64
    assert logits.isfinite().all()


def test_scoring_uses_evaluation_mode_and_restores_the_old_one(device):
    model, (f, g) = CosineComparison().to(device), torch.randn(2, 7, 3).to(device)
    with no_stray_tensors():
        scores = score_pairs(model, f, g, batch_size=3)
    torch.testing.assert_close(scores, (f * g).sum(1) / f.norm(dim=1) / g.norm(dim=1))
    assert model.calibrate.training


def test_products_are_symmetric(device):
    model, (f, g) = MLPComparison(3).to(device), torch.randn(2, 7, 3).to(device)
    with no_stray_tensors():
        assert torch.equal(model(f, g), model(g, f))


def test_the_colour_threshold_by_hand(device):
    # Kin lie 0 and 1 apart in red and strangers 3 and 4. The last pair is held out.
    child = torch.zeros(5, 3, 2, 2, dtype=torch.uint8)
    child[:, 0] = torch.tensor([0, 1, 3, 4, 9])[:, None, None]
    data = Data(parent=0 * child, child=child, y=torch.tensor([1, 1, 0, 0, 1]), num_nodes=5)
    data.train_mask = torch.arange(5) < 4
    with no_stray_tensors():
        scores = colour_baseline(data.to(device))
        assert pair_accuracy(scores, data, "train_mask") == 100
    assert scores.tolist() == [2, 1, -1, -2, -7]


@pytest.mark.parametrize(
    ("field", "change", "message"),
    [
        ("train_mask", lambda mask: mask.long(), "train_mask must be a Boolean"),
        ("train_mask", torch.zeros_like, "train_mask selects no"),
        ("val_mask", torch.ones_like, "both train_mask and val_mask"),
        ("y", lambda y: 2 * y, "y must be 1 for kin or 0"),
        ("y", torch.ones_like, "both kin and strangers"),
        ("child", lambda x: x[1:], "data.child must be a tensor"),
        ("parent", lambda x: x.index_fill(0, torch.tensor(7), torch.nan), "not finite in pair 7"),
        ("num_nodes", lambda n: None, "number of pairs"),
    ],
)
def test_bad_data_is_named(field, change, message):
    data = traits(20)
    setattr(data, field, change(data[field]))
    with pytest.raises(ValueError, match=message):
        fit_pairs(CosineComparison(), data)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: log_likelihood_ratio(d.parent, d.child, heritability=1), "strictly between"),
        (lambda d: log_likelihood_ratio(d.parent, d.child, heritability=[0, 0]), "one or 12"),
        (lambda d: MLPComparison(12, inputs="sums"), "inputs must be"),
        (lambda d: colour_baseline(d), "expected images"),
        (lambda d: colour_baseline(d, corner=0), "corner"),
        (lambda d: pair_accuracy(d.parent[:, :1], d, "test_mask"), "scores must have shape"),
        (lambda d: pair_accuracy(d.y * torch.nan, d, "test_mask"), "NaN"),
        (lambda d: fit_pairs(CosineComparison(), d, batch_size=1), "batch_size"),
        (lambda d: score_pairs(CosineComparison(), d.parent, d.child[1:]), "19 children"),
        (lambda d: KinshipNetwork(SmallCNN(), CosineComparison())(d.y, d.y[1:]), "must match"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(traits(20))
