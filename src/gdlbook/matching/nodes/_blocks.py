"""Score all pairs of rows without holding a vector for every pair."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

_MOST_DIFFERENCES = 2**21


def in_blocks(score: Callable[[Tensor, Tensor], Tensor], a: Tensor, b: Tensor) -> Tensor:
    """``score(a, b)``. A large ``a`` goes in blocks of rows, which the backward pass recomputes."""
    blocks = a.split(max(1, _MOST_DIFFERENCES // b.numel()), dim=1)
    if len(blocks) == 1:
        return score(a, b)
    return torch.cat([checkpoint(score, rows, b, use_reentrant=False) for rows in blocks], dim=1)
