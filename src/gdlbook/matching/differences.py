"""An MLP of the differences between all pairs of rows."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

_MOST_DIFFERENCES = 2**21


class DifferenceMLP(nn.Module):
    """A two-layer MLP of ``a[i] - b[j]``, for every ``i`` and ``j``."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden, self.out = nn.Linear(width, width), nn.Linear(width, 1)

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        # The first layer is linear, so it can act on the nodes instead of on their pairs.
        a, b = self.hidden(a), F.linear(b, self.hidden.weight)

        def score(rows: Tensor) -> Tensor:
            return self.out((rows[:, :, None] - b[:, None]).relu_()).squeeze(-1)

        return _in_blocks(score, a, rows=max(1, _MOST_DIFFERENCES // b.numel()))


def _in_blocks(score: Callable[[Tensor], Tensor], a: Tensor, *, rows: int) -> Tensor:
    """``score(a)``. To save memory, large inputs go in blocks that the backward pass recomputes."""
    if a.shape[1] <= rows:
        return score(a)
    return torch.cat([checkpoint(score, part, use_reentrant=False) for part in a.split(rows, 1)], 1)
