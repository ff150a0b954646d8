"""Draw signals on the sphere, as a globe, a flat page or a map."""

from collections.abc import Callable
from typing import Any

import torch
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.patches import Circle
from torch import Tensor

from gdlbook.figures.style import COLORS
from gdlbook.spherical import Sphere, rotation

Signal = Callable[[Tensor], Tensor]


def draw_globe(
    signal: Signal, ax: Axes, *, tilt: float = 0.0, pixels: int = 90, **style: Any
) -> AxesImage:
    """Draw a signal on a globe, as seen from far away; return the image, for a colour bar.

    Parameters
    ----------
    signal
        A function from unit vectors of shape ``(points, 3)`` to a value for each.
    tilt
        The angle between the viewer and the north pole, in radians. At 0 the pole is in the middle.
    pixels
        The height and width of the image.
    **style
        Options for ``Axes.imshow``, such as ``cmap``, ``vmin`` and ``vmax``.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from gdlbook.figures.sphere import draw_globe
    >>> image = draw_globe(lambda points: points[:, 2], plt.gca(), pixels=3)
    >>> float(image.get_array()[1, 1])
    1.0
    """
    axis = torch.linspace(-1, 1, pixels, dtype=torch.float64)
    y, x = torch.cartesian_prod(-axis, axis).T
    seen = torch.stack([x, y, (1 - x**2 - y**2).clamp(min=0).sqrt()], 1)
    view = rotation(-torch.pi / 2, tilt, torch.pi / 2)
    values = signal(torch.nn.functional.normalize(seen) @ view.T).numpy(force=True)
    image = ax.imshow(values.reshape(pixels, pixels), extent=(-1, 1, -1, 1), **style)
    outline = ax.add_patch(Circle((0, 0), 1, fill=False, color="#555555", lw=0.8, clip_on=False))
    image.set_clip_path(outline)
    ax.set_axis_off()
    return image


def draw_page(
    signal: Signal, ax: Axes, *, size: float = 1.4, pixels: int = 90, **style: Any
) -> AxesImage:
    """Draw a signal back on the flat page that ``paint`` projects from, with the equator.

    Parameters
    ----------
    signal
        A function from unit vectors of shape ``(points, 3)`` to a value for each.
    size
        Half the width of the page, on which the equator is a circle of radius 1.
    pixels
        The height and width of the image.
    **style
        Options for ``Axes.imshow``, such as ``cmap``, ``vmin`` and ``vmax``.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from gdlbook.figures.sphere import draw_page
    >>> draw_page(lambda points: points[:, 2], plt.gca(), size=1, pixels=3).get_array()[1].tolist()
    [0.0, 1.0, 0.0]
    """
    axis = torch.linspace(-size, size, pixels, dtype=torch.float64)
    y, x = torch.cartesian_prod(-axis, axis).T
    points = torch.stack([2 * x, 2 * y, 1 - x**2 - y**2], 1) / (1 + x**2 + y**2)[:, None]
    values = signal(points).numpy(force=True).reshape(pixels, pixels)
    ax.add_patch(Circle((0, 0), 1, fill=False, color=COLORS[0], lw=0.9, ls="--"))
    ax.set_axis_off()
    return ax.imshow(values, extent=(-size, size, -size, size), **style)


def draw_map(signal: Signal, ax: Axes, *, rings: int = 48, **style: Any) -> AxesImage:
    """Draw ``signal(points)`` with longitude across and the angle from the north pole down.

    Parameters
    ----------
    signal
        A function from unit vectors of shape ``(points, 3)`` to a value for each.
    rings
        The number of rings of latitude, and so the image's height. It is twice as wide.
    **style
        Options for ``Axes.imshow``, such as ``cmap``, ``vmin`` and ``vmax``.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from gdlbook.figures.sphere import draw_map
    >>> draw_map(lambda points: points[:, 2], plt.gca(), rings=4).get_array().shape
    (4, 8)
    """
    values = signal(Sphere(rings).points).numpy(force=True)
    ax.set(xlabel="longitude (°)", xticks=[0, 180, 360], yticks=[0, 90, 180])
    return ax.imshow(values.reshape(rings, -1), extent=(0, 360, 180, 0), **style)
