"""Scores, their standard errors, and a test of whether one prediction beats another."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from scipy.special import stdtrit
from torch import Tensor
from torch.nn import functional as F

# Each formula takes predictions, labels and a weight per node. Its derivative by the weights is
# each node's influence on the score, from which every standard error follows.
Formula = Callable[[Tensor, Tensor, Tensor], Tensor]


def _by_class(classes: Tensor, w: Tensor, size: int) -> Tensor:
    return w.new_zeros(size).index_add(0, classes, w)


def _accuracy(scores: Tensor, y: Tensor, w: Tensor) -> Tensor:
    return 100 * (w * (scores.argmax(1) == y)).sum() / w.sum()


def _class_totals(scores: Tensor, y: Tensor, w: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The weight that is right, true and predicted, for each class that occurs in ``y``."""
    guess, size, present = scores.argmax(1), max(scores.shape[1], int(y.max()) + 1), y.unique()
    right, true = _by_class(y, w * (guess == y), size), _by_class(y, w, size)
    return right[present], true[present], _by_class(guess, w, size)[present]


def _balanced_accuracy(scores: Tensor, y: Tensor, w: Tensor) -> Tensor:
    right, true, _ = _class_totals(scores, y, w)
    return 100 * (right / true).mean()


def _macro_f1(scores: Tensor, y: Tensor, w: Tensor) -> Tensor:
    right, true, predicted = _class_totals(scores, y, w)
    return 100 * (2 * right / (true + predicted)).mean()


def _roc_auc(scores: Tensor, y: Tensor, w: Tensor) -> Tensor:
    present, areas = y.unique(), []
    if len(present) < 2:
        raise ValueError("roc_auc needs two classes among both the validation and the test nodes")
    for c in present.tolist():
        column = scores[:, c] if c < scores.shape[1] else torch.zeros_like(w)
        levels, level = column.unique(return_inverse=True)
        inside, outside = (_by_class(level, w * side, len(levels)) for side in (y == c, y != c))
        beaten = outside.cumsum(0) - outside / 2  # a tie counts half
        areas.append((inside * beaten).sum() / (inside.sum() * outside.sum()))
    return 100 * torch.stack(areas).mean()


def _rmse(values: Tensor, y: Tensor, w: Tensor) -> Tensor:
    return root_mean_square((values.flatten() - y) * (w / w.mean()).sqrt())


def _mae(values: Tensor, y: Tensor, w: Tensor) -> Tensor:
    return (w * (values.flatten() - y).abs()).sum() / w.sum()


@dataclass(frozen=True)
class Estimate:
    """A score on some nodes, with each node's ``influence`` on it.

    ``resolution`` is how far one node of each class can move the score. It keeps a handful of nodes
    that happen to agree from passing for certainty.
    """

    value: float
    influence: Tensor
    resolution: float
    sign: int

    @property
    def merit(self) -> float:
        """The value, negated if it is an error, so that higher is always better."""
        return self.sign * self.value

    @property
    def error(self) -> float:
        """The standard error that comes from scoring these nodes rather than others like them."""
        return float(self.influence.norm())

    def lead(self, other: Estimate) -> tuple[float, float]:
        """How much better this is than ``other`` on the same nodes, and that gap's error."""
        paired = float((self.influence - other.influence).norm())
        return self.merit - other.merit, (paired**2 + self.resolution**2) ** 0.5

    def beats(self, other: Estimate, *, chance: float) -> bool:
        """Whether luck alone would give such a lead with a probability below ``chance``."""
        gap, error = self.lead(other)
        return bool(gap > error * stdtrit(len(self.influence) - 1, 1 - chance))


@dataclass(frozen=True)
class Metric:
    """A way to score predictions: ``(nodes, classes)`` scores, or values in regression.

    Attributes
    ----------
    label
        The name to show in tables and on axes, with its unit.
    formula
        A function of the predictions, the labels and a weight for each node. It returns the score,
        and must be differentiable in the weights.
    regression
        Whether it measures the error of values, so that lower is better.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.metrics import METRICS
    >>> scores, y = torch.tensor([[1., 0.]] * 4), torch.tensor([0, 0, 0, 1])
    >>> METRICS["accuracy"].estimate(scores, y).value
    75.0
    >>> METRICS["balanced_accuracy"].estimate(scores, y).value
    50.0
    """

    label: str
    formula: Formula
    regression: bool = False

    @property
    def sign(self) -> int:
        """1 if higher is better, and -1 for an error."""
        return -1 if self.regression else 1

    def merit(self, scores: Tensor, y: Tensor) -> float:
        """The score alone, negated if it is an error.

        Parameters
        ----------
        scores
            Class scores of shape ``(nodes, classes)``, or values of shape ``(nodes,)``.
        y
            The true classes or values, of shape ``(nodes,)``.
        """
        return self.sign * float(self.formula(scores, y, y.new_ones(len(y), dtype=torch.float64)))

    def estimate(self, scores: Tensor, y: Tensor) -> Estimate:
        """The score, with each node's influence: the infinitesimal jackknife.

        The result has the score in ``value``, and its standard error in ``error``.

        Parameters
        ----------
        scores
            Class scores of shape ``(nodes, classes)``, or values of shape ``(nodes,)``.
        y
            The true classes or values, of shape ``(nodes,)``.
        """
        w = y.new_ones(len(y), dtype=torch.float64).requires_grad_()
        with torch.enable_grad():
            value = self.formula(scores.detach(), y, w)
            (influence,) = torch.autograd.grad(value, w)
        resolution = 0.0
        if not self.regression:
            sizes = y.unique(return_counts=True)[1]
            sizes = sizes.sum(0, keepdim=True) if self.formula is _accuracy else sizes
            resolution = float((100 / (len(sizes) * sizes)).norm())
        return Estimate(value.item(), influence, resolution, self.sign)


METRICS = {
    "balanced_accuracy": Metric("balanced accuracy (%)", _balanced_accuracy),
    "accuracy": Metric("accuracy (%)", _accuracy),
    "macro_f1": Metric("macro F1 (%)", _macro_f1),
    "roc_auc": Metric("ROC AUC (%)", _roc_auc),
    "rmse": Metric("RMSE", _rmse, regression=True),
    "mae": Metric("mean absolute error", _mae, regression=True),
}


def choose_metric(name: str | None, *, regression: bool) -> Metric:
    """Look a metric up. The default is the first of ``METRICS`` that suits the task."""
    suitable = [key for key, metric in METRICS.items() if metric.regression == regression]
    key = suitable[0] if name is None else str(name).casefold()
    if key not in suitable:
        task = "regression" if regression else "classification"
        raise ValueError(f"metric must be one of {', '.join(suitable)} for {task}, got {name!r}")
    return METRICS[key]


def accuracy_and_loss(logits: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The accuracy in per cent and the mean cross-entropy, by which a classifier's epoch is chosen.

    A class that has no logit, because no training node has it, is wrong and adds no loss.

    Parameters
    ----------
    logits
        The classifier's output before any softmax, of shape ``(examples, classes)``.
    y
        The true classes, of shape ``(examples,)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.metrics import accuracy_and_loss
    >>> accuracy_and_loss(torch.zeros(2, 2), torch.tensor([0, 1]))
    (tensor(50.), tensor(0.6931))
    """
    known = y.where(y < logits.shape[1], -1)
    loss = F.cross_entropy(logits, known, ignore_index=-1, reduction="sum")
    return 100 * (logits.argmax(1) == y).sum() / len(y), loss / len(y)


def root_mean_square(error: Tensor) -> Tensor:
    """The root of the mean square. Written as a norm, its gradient is finite at an exact fit."""
    return torch.linalg.vector_norm(error) / error.numel() ** 0.5
