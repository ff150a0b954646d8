"""Keep what was built from a graph, so that later calls of any kind can use it."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

T = TypeVar("T")

_BUILT = WeakTensorKeyDictionary()


@contextmanager
def reusable() -> Iterator[None]:
    """Make ordinary tensors even under ``inference_mode``, whose own cannot be used to train."""
    grad = torch.is_grad_enabled()
    with torch.inference_mode(False), torch.set_grad_enabled(grad):
        yield


def remember(owner: Tensor, parts: Sequence[Tensor], tag: Hashable, build: Callable[[], T]) -> T:
    """Return ``build()``, reusing the last result while ``owner`` lives and nothing changed.

    ``parts`` are compared by value: a write through NumPy leaves no other trace.
    """
    if owner in _BUILT:
        old_parts, old_tag, result = _BUILT[owner]
        if old_tag == tag and all(map(torch.equal, old_parts, parts)):
            return result
    with reusable():
        result = build()
    _BUILT[owner] = ([part.clone() for part in parts], tag, result)
    return result
