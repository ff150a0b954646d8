"""Turn any method's class scores into probabilities that mean what they say."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn import functional as F

# Two temperatures need no more validation scores than this.
_MOST_SCORES = 500_000


@dataclass(frozen=True)
class Calibration:
    r"""Temperature scaling: scores :math:`s` become the softmax of :math:`a \log \bar s + b s`.

    :math:`\bar s` is the row scaled to sum to 1, which suits a network's probabilities. The second
    term suits propagation, whose scores may be negative, and are small where the labels are far
    away. Neither changes the order within a row. Call it on scores of shape ``(examples, classes)``
    to get their probabilities.

    Attributes
    ----------
    power
        :math:`a`, to which :math:`\bar s` is raised. Above 1 it makes the probabilities sharper.
    slope
        :math:`b`, the weight of the scores themselves.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.metrics import Calibration
    >>> scores = torch.tensor([[0.6, 0.4]] * 10, dtype=torch.float64)
    >>> Calibration.fit(scores, (torch.arange(10) == 0).long())(scores)[0].round(decimals=1)
    tensor([0.9000, 0.1000], dtype=torch.float64)
    """

    power: float
    slope: float

    @staticmethod
    def fit(scores: Tensor, y: Tensor) -> Calibration:
        """Find the :math:`a` and :math:`b` under which the validation labels are most likely.

        Parameters
        ----------
        scores
            A method's scores on the validation examples, of shape ``(examples, classes)``.
        y
            Their true classes, of shape ``(examples,)``.
        """
        every = 1 + scores.numel() // _MOST_SCORES
        scores, y = scores[::every], y[::every]
        terms = torch.stack([_log_shares(scores), scores])
        # Label smoothing keeps a few lucky validation nodes from implying certainty.
        smoothing = 1 / (len(y) + 1)
        return Calibration(
            *inverse_temperatures(terms, y, [(1e-3, np.inf), (0, np.inf)], smoothing)
        )

    def __call__(self, scores: Tensor) -> Tensor:
        return _log_shares(scores).mul_(self.power).add_(scores, alpha=self.slope).softmax(1)


def inverse_temperatures(
    terms: Tensor, y: Tensor, bounds: Sequence[tuple[float, float]], smoothing: float = 0.0
) -> list[float]:
    """The weights, within ``bounds``, whose sum of ``terms`` makes the best logits for ``y``.

    ``terms`` is ``(weights, examples, classes)``. The cross-entropy is convex in the weights.
    """
    terms, y = terms.detach().cpu().double(), y.cpu()
    # Terms of unit size let one tolerance suit scores of any scale.
    terms = terms - terms.mean(2, keepdim=True)
    size = terms.square().mean((1, 2)).sqrt().clamp(min=1e-30)
    terms = terms / size[:, None, None]
    wanted = F.one_hot(y, terms.shape[2]) * (1 - smoothing) + smoothing / terms.shape[2]

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_p = torch.tensordot(torch.from_numpy(weights), terms, 1).log_softmax(1)
        gradient = ((log_p.exp() - wanted) * terms).sum((1, 2)) / len(y)
        return float(-(wanted * log_p).sum() / len(y)), gradient.numpy()

    limits = np.array(bounds) * size.numpy()[:, None]
    start = np.eye(len(terms))[0].clip(*limits.T)
    best = minimize(loss_and_gradient, start, jac=True, bounds=limits, method="SLSQP").x
    return (best / size.numpy()).tolist()


def _log_shares(scores: Tensor) -> Tensor:
    positive = scores.clamp(min=0)
    # Zeros would make any power look infinitely bad after a single surprise.
    return positive.div_(positive.sum(1, keepdim=True).clamp(min=1e-300)).add_(1e-4).log_()
