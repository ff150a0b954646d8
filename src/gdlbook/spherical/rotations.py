"""Rotation matrices, which act on column vectors."""

import torch
from torch import Tensor


def rotation(alpha: Tensor | float, beta: Tensor | float, gamma: Tensor | float) -> Tensor:
    r"""Return :math:`R_z(\alpha) R_y(\beta) R_z(\gamma)` in float64, shape ``(..., 3, 3)``.

    It spins by :math:`\gamma` about the north pole, then carries that pole to the point at angle
    :math:`\beta` from it and longitude :math:`\alpha`. The three angles broadcast.

    Parameters
    ----------
    alpha
        The longitude that the north pole is carried to, in radians. A number, or a tensor of any
        shape.
    beta
        The angle through which the north pole is tilted, in radians. A number, or a tensor of any
        shape.
    gamma
        The first spin about the north pole, in radians. A number, or a tensor of any shape.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spherical import rotation
    >>> (rotation(0, torch.pi / 2, 0) @ torch.tensor([0, 0, 1.0]).double()).round().tolist()
    [1.0, 0.0, 0.0]
    """
    angles = alpha, beta, gamma
    device = next((angle.device for angle in angles if isinstance(angle, Tensor)), "cpu")

    def turn(angle: Tensor | float, source: int, target: int) -> Tensor:
        angle = torch.as_tensor(angle, dtype=torch.float64, device=device)
        matrix = torch.eye(3, dtype=torch.float64, device=device).repeat(*angle.shape, 1, 1)
        matrix[..., source, source] = matrix[..., target, target] = angle.cos()
        matrix[..., target, source], matrix[..., source, target] = angle.sin(), -angle.sin()
        return matrix

    return turn(alpha, 0, 1) @ turn(beta, 2, 0) @ turn(gamma, 0, 1)


def random_rotations(count: int) -> Tensor:
    r"""Draw ``(count, 3, 3)`` uniform rotations from torch's CPU generator, in float64.

    It is :math:`\cos\beta` that is uniform: a uniform :math:`\beta` would favour the poles.

    Parameters
    ----------
    count
        The number of rotations to draw.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spherical import random_rotations
    >>> torch.linalg.det(random_rotations(2)).round().tolist()
    [1.0, 1.0]
    """
    first, second, third = torch.rand(3, count, dtype=torch.float64, device="cpu")
    return rotation(2 * torch.pi * first, (2 * second - 1).acos(), 2 * torch.pi * third)


def check_rotations(matrices: Tensor) -> None:
    """Raise unless every matrix is a rotation, to the precision of four printed decimals."""
    if matrices.shape[-2:] != (3, 3):
        raise ValueError(f"rotations must have shape (..., 3, 3), got {tuple(matrices.shape)}")
    if not matrices.is_floating_point():
        raise TypeError(f"rotations must be floating point, got {matrices.dtype}; use .double()")
    gap = matrices @ matrices.mT - torch.eye(3, device=matrices.device)
    if not (gap.abs() < 1e-3).all():
        raise ValueError("a rotation must be orthogonal, but some R @ R.T is not the identity")
    if (torch.linalg.det(matrices) < 0).any():
        raise ValueError("a rotation must have determinant 1, but some matrix is a reflection")
