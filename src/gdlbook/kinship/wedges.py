"""A bias-free ReLU layer on points of the plane, evaluated by looking up each point's wedge."""

import torch
from torch import Tensor

from gdlbook.sparse import SparseMatrix


def wedge_product(points: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """Return ``relu(points @ first) @ second``, of shape ``(..., outputs)``.

    Each of the ``k`` columns of ``first`` switches on and off along one line through the origin.
    The lines cut the plane into ``2k`` wedges, and on a wedge the whole map is a single matrix of
    two rows. Once those are tabulated, an output number costs 2 multiplications instead of ``k``.

    Parameters
    ----------
    points
        Points of the plane, of shape ``(..., 2)``.
    first
        The weights before the ReLU, of shape ``(2, k)``.
    second
        The weights after it, of shape ``(k, outputs)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.kinship import wedge_product
    >>> points, ones = torch.tensor([[3., -1.], [2., 5.]]), torch.ones(2, 1)
    >>> wedge_product(points, torch.eye(2), ones).flatten()
    tensor([3., 7.])
    """
    if points.shape[-1:] != (2,) or second.ndim != 2 or first.shape != (2, len(second)):
        raise ValueError(
            f"expected points (..., 2), first (2, k) and second (k, outputs), got "
            f"{tuple(points.shape)}, {tuple(first.shape)} and {tuple(second.shape)}"
        )
    x, y = first.detach()
    on, off = torch.atan2(-x, y), torch.atan2(x, -y)  # a quarter turn before and after each column
    edges, order = torch.cat([on, off]).sort()
    # Sweep the angle from -pi to pi, adding or removing one column's term at each edge.
    # The sweep runs along the last axis, where cumsum is several times faster.
    columns = torch.cat([first, -first], dim=1).index_select(1, order)
    rows = second.index_select(0, order % len(second)).T.contiguous()
    start = (first * (on > off)) @ second
    table = torch.cat([start[:, :, None], columns[:, None] * rows], dim=2).cumsum(2)
    table = table.flatten(0, 1).T.reshape(-1, second.shape[1])  # two rows for each wedge

    flat = points.reshape(-1, 2)
    wedge = torch.searchsorted(edges, torch.atan2(flat[:, 1], flat[:, 0]).detach())
    # Each point weighs the two rows of its wedge by its coordinates: a sparse product.
    index = torch.stack([2 * wedge, 2 * wedge + 1], dim=1).flatten()
    offsets = torch.arange(0, len(index) + 1, 2, device=index.device)
    choice = SparseMatrix.from_csr(offsets, index, flat.flatten(), (len(flat), len(table)))
    return (choice @ table).view(*points.shape[:-1], second.shape[1])
