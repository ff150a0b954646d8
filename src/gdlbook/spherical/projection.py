"""Paint flat images on the sphere."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gdlbook.spherical.rotations import check_rotations, random_rotations
from gdlbook.spherical.sphere import Sphere

SIZE = 1.4  # an MNIST digit then fills about a hemisphere


def paint(
    images: Tensor, points: Tensor, rotations: Tensor | None = None, *, size: float = SIZE
) -> Tensor:
    """Project flat images stereographically on the sphere; return values of shape ``(n, points)``.

    An image is centred on the north pole, with x to its right and y up as seen from outside. The
    unit vector ``(x, y, z)`` reads it at ``(x, y) / (1 + z)``, by bilinear interpolation, where the
    image's edges lie at ``±size`` and the equator at radius 1. Beyond the edges is zero. The time
    is proportional to the number of values returned.

    Parameters
    ----------
    images
        Square images of one channel, in floating point, of shape ``(n, side, side)``.
    points
        The unit vectors at which to read the sphere, of shape ``(points, 3)``, such as
        ``Sphere(resolution).points``.
    rotations
        Turn the painted spheres: one matrix of shape ``(3, 3)``, or one for each image,
        ``(n, 3, 3)``. ``None`` leaves the images at the north pole.
    size
        Half of an image's width in the plane of projection. The larger, the more of the sphere it
        covers.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spherical import paint
    >>> poles = torch.tensor([[0.0, 0, 1], [0, 0, -1]])
    >>> paint(torch.ones(1, 4, 4), poles)
    tensor([[1., 0.]])
    """
    if images.dim() != 3 or images.shape[1] != images.shape[2]:
        raise ValueError(f"images must have shape (n, side, side), got {tuple(images.shape)}")
    _check_floating(images)
    if points.shape[1:] != (3,) or not ((points.float().norm(dim=1) - 1).abs() < 1e-3).all():
        raise ValueError(f"points must be unit vectors, shape (points, 3); got {points.shape}")
    if not 0 < size < math.inf:
        raise ValueError(f"size must be positive and finite, got {size}")
    if rotations is not None:
        check_rotations(rotations)
        if rotations.shape[:-2] not in ((), (len(images),)):
            raise ValueError(
                f"give one rotation, or one for each of the {len(images)} images; "
                f"got shape {tuple(rotations.shape)}"
            )
    return _stereographic(images, points, rotations, size)


def _stereographic(images: Tensor, points: Tensor, rotations: Tensor | None, size: float) -> Tensor:
    points = points.to(images).T
    if rotations is not None:
        points = rotations.to(images).mT @ points  # where each point was before the turn
    x, y, z = points.unbind(-2)
    # Near the south pole (x, y) / (1 + z) is 0 / 0, so those points go far outside the image.
    scale = size * (1 + z)
    grid = torch.stack([(x / scale).where(z > 1e-6 - 1, 3), -y / scale.clamp(min=1e-6 * size)], -1)
    # Images that are read at the same places go in as the channels of one, which is faster.
    stack = images[None] if grid.dim() == 2 else images[:, None]
    grid = grid.view(len(stack), 1, points.shape[-1], 2)
    return F.grid_sample(stack, grid, align_corners=False).view(len(images), points.shape[-1])


def _check_floating(images: Tensor) -> None:
    if not images.is_floating_point():
        raise TypeError(f"images must be floating point, got {images.dtype}; divide by 255")


class Painted(nn.Module):
    """Give a ``model`` of signals on ``sphere`` flat images instead, as rows of ``side**2`` pixels.

    Parameters
    ----------
    model
        Takes values at the sphere's points, of shape ``(batch, points)``, as :class:`SphericalCNN`
        does.
    sphere
        The grid on which the images are painted.
    stretch
        In training only, each image is first resampled through a random symmetric matrix whose
        entries differ from the identity's by at most this. That varies its shape, not its angle. It
        lies in [0, 0.5), and 0 turns it off.
    rotate
        Turn each painted sphere by a fresh random rotation, in training and in evaluation.

    Examples
    --------
    >>> import torch
    >>> from torch import nn
    >>> from gdlbook.spherical import Painted, Sphere
    >>> white = torch.ones(1, 784)
    >>> Painted(nn.Identity(), Sphere(4)).eval()(white).view(4, 8)[:, 0].round()  # north to south
    tensor([1., 1., 0., 0.])
    """

    def __init__(
        self, model: nn.Module, sphere: Sphere, *, stretch: float = 0.15, rotate: bool = False
    ):
        super().__init__()
        if not 0 <= stretch < 0.5:
            raise ValueError(f"stretch must lie in [0, 0.5), or images could flip; got {stretch}")
        self.model, self.sphere, self.stretch, self.rotate = model, sphere, stretch, rotate

    def forward(self, x: Tensor) -> Tensor:
        """Paint the images on the sphere, and return the model's output for them.

        Parameters
        ----------
        x
            Square images in floating point, one in each row, of shape ``(batch, side**2)``.
        """
        if x.dim() != 2 or math.isqrt(x.shape[1]) ** 2 != x.shape[1]:
            raise ValueError(f"expected square images as rows, got shape {tuple(x.shape)}")
        _check_floating(x)
        images = x.unflatten(1, (1, math.isqrt(x.shape[1]), -1))
        if self.training and self.stretch:
            noise = x.new_empty(len(x), 2, 2).uniform_(-self.stretch, self.stretch)
            matrix = torch.eye(2, device=x.device) + (noise + noise.mT) / 2
            grid = F.affine_grid(F.pad(matrix, (0, 1)), list(images.shape), align_corners=False)
            images = F.grid_sample(images, grid, align_corners=False)
        rotations = random_rotations(len(x)) if self.rotate else None
        return self.model(_stereographic(images[:, 0], self.sphere.points, rotations, SIZE))
