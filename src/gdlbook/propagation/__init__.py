"""Predictions spread along the edges of a graph, with no network to train."""

from gdlbook.propagation.base_models import (
    BaseModel,
    base_probabilities,
    fit_base_model,
    spectral_embedding,
)
from gdlbook.propagation.correct_smooth import correct, correct_and_smooth, smooth
from gdlbook.propagation.kernels import PropagationKernel
from gdlbook.propagation.residual import fit_residuals, residual_propagation
from gdlbook.propagation.residual_path import ResidualPath
from gdlbook.propagation.spreading import label_propagation, spread
from gdlbook.propagation.tangent import alignment, tangent_kernel

__all__ = [
    "BaseModel",
    "PropagationKernel",
    "ResidualPath",
    "alignment",
    "base_probabilities",
    "correct",
    "correct_and_smooth",
    "fit_base_model",
    "fit_residuals",
    "label_propagation",
    "residual_propagation",
    "smooth",
    "spectral_embedding",
    "spread",
    "tangent_kernel",
]
