"""Harmonic analysis on the sphere and on rotations, and spherical CNNs."""

from gdlbook.spherical.group import RotationGroup, degree_blocks, rotate, wigner
from gdlbook.spherical.layers import (
    GridActivation,
    RotationCorrelation,
    SphereCorrelation,
    Standardise,
)
from gdlbook.spherical.networks import PlanarCNN, SphericalCNN
from gdlbook.spherical.projection import Painted, paint
from gdlbook.spherical.rotations import random_rotations, rotation
from gdlbook.spherical.sphere import Sphere, harmonics

__all__ = [
    "GridActivation",
    "Painted",
    "PlanarCNN",
    "RotationCorrelation",
    "RotationGroup",
    "Sphere",
    "SphereCorrelation",
    "SphericalCNN",
    "Standardise",
    "degree_blocks",
    "harmonics",
    "paint",
    "random_rotations",
    "rotate",
    "rotation",
    "wigner",
]
