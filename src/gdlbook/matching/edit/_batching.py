"""Match pairs of like size together, so that most of their padding can be cut off."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor


def by_size(
    match: Callable[[np.ndarray], Tensor],
    pairs: np.ndarray,
    sizes: np.ndarray,
    *,
    device: torch.device,
) -> Tensor:
    """``match(pairs)``, a group at a time. ``sizes`` counts each graph's nodes."""
    entries = 2**15 if device.type == "cpu" else 2**21  # in all the cost matrices of a group
    limit = max(1, entries // max(1, sizes.max()) ** 2)
    order = np.argsort(sizes[pairs[0]], kind="stable")
    groups = np.split(pairs[:, order], range(limit, len(order), limit), axis=1)
    distances = torch.cat([match(group) for group in groups])
    return distances.index_select(0, torch.as_tensor(order.argsort(), device=device))
