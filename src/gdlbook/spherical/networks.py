"""Classifiers for signals on the sphere: the spherical CNN, and a planar baseline."""

import math
from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional as F

from gdlbook.spherical.layers import (
    GridActivation,
    RotationCorrelation,
    SphereCorrelation,
    Standardise,
)
from gdlbook.spherical.sphere import Sphere


def _with_channels(x: Tensor, resolution: int, channels: int) -> Tensor:
    points = 2 * resolution**2
    if x.shape[1:] != (points, channels) and (channels > 1 or x.shape[1:] != (points,)):
        raise ValueError(
            f"expected values on Sphere({resolution}), of shape (batch, {points}, {channels}), "
            f"got {tuple(x.shape)}"
        )
    return x.reshape(len(x), points, channels)


class SphericalCNN(nn.Module):
    """A classifier that is invariant to rotation, apart from aliasing (Cohen et al., 2018).

    One correlation on the sphere and any more on rotations, each between :class:`Standardise` and a
    ReLU, then the integral over rotations, batch normalisation and a linear layer. Standardising
    also makes it ignore the mean and the overall scale of its input. Time and memory are
    proportional to the size of the batch.

    Parameters
    ----------
    resolution
        The number of rings of the :class:`Sphere` on which the input is sampled.
    hidden
        Each correlation's number of filters.
    bandwidths
        The number of degrees that each correlation keeps. The first is at most ``resolution``.
    grids
        The resolution of each ReLU's grid; time grows as its cube. ``None`` takes the coarsest that
        the bandwidths allow, but half as fine again for the last, whose aliasing training would
        otherwise exploit. A ``state_dict`` fits a model with other grids.
    classes
        The number of classes, and so of logits.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spherical import SphericalCNN
    >>> model, maps = SphericalCNN(4, hidden=(4, 8), bandwidths=(4, 2)).eval(), torch.rand(5, 4, 8)
    >>> half_turn = maps.roll(4, dims=2)  # about the polar axis
    >>> torch.allclose(model(maps.flatten(1)), model(half_turn.flatten(1)), atol=1e-4)
    True
    """

    def __init__(
        self,
        resolution: int,
        *,
        in_channels: int = 1,
        hidden: Sequence[int] = (16, 48),
        bandwidths: Sequence[int] = (8, 4),
        grids: Sequence[int] | None = None,
        classes: int = 10,
    ):
        super().__init__()
        if not hidden or len(hidden) != len(bandwidths):
            raise ValueError(f"give one bandwidth per layer, got {hidden=} and {bandwidths=}")
        if grids is None:
            grids = [*map(max, pairwise(bandwidths)), math.ceil(1.5 * bandwidths[-1])]
        if len(grids) != len(hidden):
            raise ValueError(f"give one grid per layer, got {hidden=} and {grids=}")
        self.sphere, self.in_channels = Sphere(resolution, bandwidth=bandwidths[0]), in_channels
        self.layers = nn.Sequential()
        stages = zip(
            pairwise((in_channels, *hidden)), pairwise((*bandwidths, 1)), grids, strict=True
        )
        for (before, after), (bandwidth, kept), grid in stages:
            correlation = RotationCorrelation if self.layers else SphereCorrelation
            self.layers.append(Standardise())
            self.layers.append(correlation(before, after, bandwidth=bandwidth))
            self.layers.append(GridActivation(bandwidth, kept, resolution=grid))
        # Integrals differ little between inputs, so training is slow unless they are rescaled.
        self.norm = nn.BatchNorm1d(hidden[-1])
        self.head = nn.Linear(hidden[-1], classes)

    def forward(self, x: Tensor) -> Tensor:
        """Return logits, of shape ``(batch, classes)``.

        Parameters
        ----------
        x
            Values at the points of ``Sphere(resolution)``, of shape
            ``(batch, points, in_channels)``. One channel needs no axis.
        """
        x = _with_channels(x, self.sphere.resolution, self.in_channels)
        integrals = self.layers(self.sphere.analyse(x.transpose(0, 1)))[0]
        if len(x) == 1:  # one example has no spread, so it uses the running statistics
            n = self.norm
            return self.head(
                F.batch_norm(integrals, n.running_mean, n.running_var, n.weight, n.bias)
            )
        return self.head(self.norm(integrals))


class PlanarCNN(nn.Module):
    """The baseline: an ordinary CNN on the map of rings against longitude.

    Two 5 × 5 convolutions of stride 3, with 32 and 64 channels, and a linear layer, as in the code
    of Cohen et al., but padded to suit a smaller map.

    Parameters
    ----------
    resolution
        The number of rings of the :class:`Sphere` on which the input is sampled.
    classes
        The number of classes, and so of logits.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spherical import PlanarCNN
    >>> model, maps = PlanarCNN(4), torch.rand(5, 4, 8)
    >>> half_turn = maps.roll(4, dims=2)  # about the polar axis
    >>> torch.allclose(model(maps.flatten(1)), model(half_turn.flatten(1)), atol=1e-4)
    False
    """

    def __init__(self, resolution: int, *, in_channels: int = 1, classes: int = 10):
        super().__init__()
        self.resolution, self.in_channels = resolution, in_channels
        self.layers = nn.Sequential(
            nn.Conv2d(in_channels, 32, 5, stride=3, padding=2),
            nn.ReLU(),
            nn.Conv2d(32, 64, 5, stride=3, padding=2),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(64 * math.ceil(resolution / 9) * math.ceil(2 * resolution / 9), classes),
        )

    def forward(self, x: Tensor) -> Tensor:
        """Return logits, of shape ``(batch, classes)``.

        Parameters
        ----------
        x
            Values at the points of ``Sphere(resolution)``, of shape
            ``(batch, points, in_channels)``. One channel needs no axis.
        """
        x = _with_channels(x, self.resolution, self.in_channels)
        return self.layers(x.mT.unflatten(2, (self.resolution, -1)))
