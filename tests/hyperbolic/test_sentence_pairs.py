import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from gdlbook.datasets import noisy_prefixes
from gdlbook.hyperbolic import PairClassifier, fit_sentence_pairs, sentence_pair_accuracy
from tests.helpers import no_stray_tensors

pytestmark = pytest.mark.filterwarnings("error::gdlbook.hyperbolic.SaturationWarning")


@given(st.sampled_from([0, 10, 30, 50, 58, 100]), st.integers(1, 50), st.integers(0, 99))
def test_prefixes_have_the_stated_noise(percent, longest, seed):
    options = {"noise": percent / 100, "words": 2**60, "max_length": longest, "seed": seed}
    first, second, y = noisy_prefixes(60, **options)
    length, changed = (second >= 0).sum(1), ((first != second) & (second >= 0)).sum(1)
    assert y.sum() == 30
    assert ((length >= 1) & (length <= (first >= 0).sum(1))).all()
    assert torch.equal(changed, torch.where(y == 1, percent * length // 100, length))
    assert torch.equal(second, noisy_prefixes(60, **options)[1])


def test_the_first_word_rule_scores_what_the_recipe_implies():
    first, second, y = noisy_prefixes(20_000, noise=0.3)
    redrawn = sum(3 * length // 10 / length for length in range(1, 21)) / 20
    accuracy = ((first[:, 0] == second[:, 0]) == y).float().mean()
    assert accuracy == pytest.approx(1 - (0.99 * redrawn + 0.01) / 2, abs=0.007)
    assert (second >= 0).sum(1).float().mean() == pytest.approx(10.5, abs=0.15)


@pytest.mark.parametrize("cell", ["rnn", "gru", "geodesic gru"])
def test_the_twin_is_the_flat_limit(cell):
    curved, flat = PairClassifier(100, cell=cell, c=1e-12), PairClassifier(100, cell=cell, c=None)
    for parameter in curved.parameters():
        parameter.data.normal_(0, 0.3)
    flat.load_state_dict(curved.state_dict())
    first, second, _ = noisy_prefixes(6, max_length=5)
    assert_close(curved(first, second), flat(first, second))


def test_sentences_may_be_padded_to_different_widths():
    model = PairClassifier(9)
    model.bias.data.normal_()
    first, second = torch.tensor([[1, 2, 3]]), torch.tensor([[1, 5, -1]])
    assert_close(model(first, second[:, :2]), model(first, second))


@pytest.mark.parametrize("seed", range(10))
def test_default_training_is_finite_and_in_range(seed):
    """Without noise many pairs are equal, where a distance's gradient is easily NaN."""
    torch.manual_seed(seed)
    pairs, model = noisy_prefixes(32, noise=0, max_length=4, seed=seed), PairClassifier(100)
    history = fit_sentence_pairs(model, pairs, noisy_prefixes(8, max_length=4), steps=8).history
    assert all(parameter.isfinite().all() for parameter in model.parameters())
    assert history.losses[-1] < history.losses[0]


@pytest.mark.parametrize("c", [1.0, None])
def test_learns_short_prefixes(c, device):
    train, val, test = (
        [part.to(device) for part in noisy_prefixes(400, words=10, max_length=2, seed=seed)]
        for seed in range(3)
    )
    model = PairClassifier(10, c=c).to(device)
    with no_stray_tensors():
        history = fit_sentence_pairs(model, train, val, steps=40).history
        assert sentence_pair_accuracy(model, val) == history.best_score
        assert sentence_pair_accuracy(model, test) > 85


def test_bad_input():
    model, (first, second, y) = PairClassifier(100), noisy_prefixes(4)
    for sentence in [3, 100], [-1, 3], [3, -2]:
        with pytest.raises(ValueError, match="words from 0 to 99"):
            model.encode(torch.tensor([sentence]))
    with pytest.raises(ValueError, match="length 0"):
        model.encode(torch.tensor([[-1]]))
    with pytest.raises(ValueError, match="one batch size"):
        model(first, second[:2])
    with pytest.raises(ValueError, match="one label each"):
        sentence_pair_accuracy(model, (first, second, y[:2]))
    with pytest.raises(ValueError, match="steps"):
        fit_sentence_pairs(model, (first, second, y), (first, second, y), steps=0)
    with pytest.raises(ValueError, match="cell"):
        PairClassifier(5, cell="lstm")
    with pytest.raises(ValueError, match="noise"):
        noisy_prefixes(4, noise=30)
    with pytest.raises(ValueError, match="pairs"):
        noisy_prefixes(0)
