import pytest
import torch
from sklearn import metrics

from gdlbook.metrics import METRICS

ORACLES = {
    "accuracy": lambda s, y: 100 * metrics.accuracy_score(y, s.argmax(1)),
    "balanced_accuracy": lambda s, y: 100 * metrics.balanced_accuracy_score(y, s.argmax(1)),
    "macro_f1": lambda s, y: 100 * metrics.f1_score(y, s.argmax(1), average="macro"),
    "roc_auc": lambda s, y: 100 * metrics.roc_auc_score(y, s, multi_class="ovr"),
    "rmse": lambda s, y: metrics.root_mean_squared_error(y, s),
    "mae": lambda s, y: metrics.mean_absolute_error(y, s),
}


def sample(name, n=300):
    if METRICS[name].regression:
        return torch.randn(2, n, dtype=torch.float64)
    y = torch.multinomial(torch.tensor([0.6, 0.25, 0.15]), n, replacement=True)
    return (torch.eye(3)[y] + torch.randn(n, 3).round()).double().softmax(1), y  # with ties


@pytest.mark.parametrize("name", METRICS)
def test_scores_match_scikit_learn(name):
    scores, y = sample(name)
    assert METRICS[name].estimate(scores, y).value == pytest.approx(ORACLES[name](scores, y))


@pytest.mark.parametrize("name", METRICS)
def test_standard_errors_match_the_spread_over_fresh_samples(name):
    estimates = [METRICS[name].estimate(*sample(name)) for _ in range(100)]
    values, errors = torch.tensor([[e.value, e.error] for e in estimates]).T
    assert errors.mean() == pytest.approx(values.std(), rel=0.25)


def test_the_error_of_an_accuracy_is_binomial():
    estimate = METRICS["accuracy"].estimate(
        torch.eye(2)[[0] * 100], (torch.arange(100) < 20).long()
    )
    assert (estimate.value, estimate.error) == pytest.approx((80, 4))


def test_a_few_right_answers_prove_nothing():
    def beats_constant(n):
        y, metric = torch.arange(n) % 2, METRICS["balanced_accuracy"]
        perfect, constant = (metric.estimate(torch.eye(2)[guess], y) for guess in (y, 0 * y))
        return perfect.beats(constant, chance=0.01)

    assert (beats_constant(4), beats_constant(20)) == (False, True)


def test_an_exact_fit_has_no_error():
    estimate = METRICS["rmse"].estimate(torch.ones(5), torch.ones(5))
    assert (estimate.value, estimate.error) == (0, 0)
