"""Input checks that the kinship modules share."""

from torch import Tensor


def check_features(f: Tensor, g: Tensor, features: int | None = None) -> None:
    """Raise unless ``f`` and ``g`` are floating-point matrices of one shape, a row per pair."""
    if f.ndim != 2 or f.shape != g.shape or features not in (None, f.shape[1]):
        raise ValueError(
            f"expected two tensors of shape (pairs, {features or 'features'}), got "
            f"{tuple(f.shape)} and {tuple(g.shape)}; images need an encoder first"
        )
    if not (f.is_floating_point() and g.is_floating_point()):
        raise ValueError(f"features must be floating point, got {f.dtype} and {g.dtype}")


def check_images(images: Tensor, size: int | None = None) -> None:
    """Raise unless ``images`` is a batch of colour images, channels first."""
    sides = (size, size) if size else images.shape[2:]
    if images.ndim != 4 or images.shape[1:] != (3, *sides):
        raise ValueError(
            f"expected images of shape (batch, 3, {size or 'height'}, {size or 'width'}), "
            f"got {tuple(images.shape)}"
        )
