"""The library's one cache: what was built from a graph is kept for as long as that graph lives."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

_KEPT = WeakIdKeyDictionary()


@contextmanager
def reusable() -> Iterator[None]:
    """Make ordinary tensors even under ``inference_mode``, whose own cannot be used to train."""
    grad = torch.is_grad_enabled()
    with torch.inference_mode(False), torch.set_grad_enabled(grad):
        yield


@torch.compiler.disable
def remember[T](owner: object, key: Hashable, build: Callable[[], T], *sources: Tensor) -> T:
    """Return ``build()``, reusing the result while ``owner`` lives and ``sources`` are unchanged.

    The result must not refer to ``owner``, or neither would ever be freed. Nothing is kept if a
    source is being learned, since each backward pass needs a result of its own.
    """
    if any(source.requires_grad for source in sources):
        return build()
    # The tensors of a user can be written through NumPy, which leaves no trace but the values.
    by_value = isinstance(owner, Tensor)
    kept = _KEPT.setdefault(owner, {})
    if key in kept:
        result, before = kept[key]
        if _equal(before, sources) if by_value else before == _versions(sources):
            return result
    with reusable():
        result = build()
    kept[key] = result, [source.clone() for source in sources] if by_value else _versions(sources)
    return result


def _equal(copies: list[Tensor], sources: tuple[Tensor, ...]) -> bool:
    return len(copies) == len(sources) and all(map(torch.equal, copies, sources, strict=True))


def _versions(sources: tuple[Tensor, ...]) -> list[int]:
    """How often each tensor has been changed in place. Inference tensors keep no count."""
    return [0 if source.is_inference() else source._version for source in sources]
