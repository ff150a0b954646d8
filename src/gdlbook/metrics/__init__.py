"""Scores of predictions against labels, their standard errors, and calibration.

These take bare tensors. Each task has scores that take its own split, such as
:func:`gdlbook.nodes.accuracy`.
"""

from gdlbook.metrics.calibration import Calibration
from gdlbook.metrics.scores import METRICS, Metric, accuracy_and_loss

__all__ = ["METRICS", "Calibration", "Metric", "accuracy_and_loss"]
