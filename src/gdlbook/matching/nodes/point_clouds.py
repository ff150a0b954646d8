"""Point clouds as graphs, and synthetic pairs of them whose true match is known."""

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from gdlbook.matching.nodes.pairs import Pair, check_dense


def point_cloud_graph(pos: Tensor, *, k: int = 8, reach: float = 0.6) -> Data:
    """Give each point arcs from its ``k`` nearest neighbours, typed by their offsets.

    The nine edge types are the knots of a 3 × 3 grid from ``-reach`` to ``reach``. An arc is shared
    among the four knots around its offset by bilinear interpolation, as in a SplineCNN of degree 1;
    longer offsets are clipped. Every ``x`` is 1, so shifting the cloud changes nothing but ``pos``.

    Parameters
    ----------
    pos
        The points' coordinates, of shape ``(points, 2)``, for up to 5,000 points.
    k
        The number of neighbours that send to each point. In a smaller cloud, all the others do.
    reach
        The longest offset along an axis that the edge types tell apart, in the units of ``pos``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.matching import point_cloud_graph
    >>> graph = point_cloud_graph(torch.tensor([[0., 0.], [0.3, 0.]]))
    >>> graph.edge_attr[0].view(3, 3)  # half "here", half "to the right"
    tensor([[0.0000, 0.0000, 0.0000],
            [0.0000, 0.5000, 0.0000],
            [0.0000, 0.5000, 0.0000]])
    """
    if pos.dim() != 2 or pos.shape[1] != 2 or not len(pos) or not pos.is_floating_point():
        raise ValueError(f"pos must hold floats in shape (points, 2), got {tuple(pos.shape)}")
    if not pos.isfinite().all():
        raise ValueError("pos must be finite")
    if k < 1 or not reach > 0:
        raise ValueError(f"k and reach must be positive, got {k} and {reach}")
    check_dense(len(pos))
    k = min(k, len(pos) - 1)
    distance = torch.cdist(pos, pos, compute_mode="donot_use_mm_for_euclid_dist")
    senders = distance.fill_diagonal_(torch.inf).topk(k, largest=False).indices.flatten()
    receivers = torch.arange(len(pos), device=pos.device).repeat_interleave(k)
    offset = ((pos[senders] - pos[receivers]) / reach).clamp(-1, 1)
    across, up = (1 - (offset[..., None] - pos.new_tensor([-1, 0, 1])).abs()).relu().unbind(1)
    return Data(
        x=pos.new_ones(len(pos), 1),
        edge_index=torch.stack([senders, receivers]),
        edge_attr=(across[:, :, None] * up[:, None, :]).flatten(1),
        pos=pos.clone(),
    )


def point_cloud_pairs(
    count: int,
    *,
    points: int = 30,
    noise: float | tuple[float, float] = 0.05,
    outliers: int | tuple[int, int] = 0,
    missing: int = 0,
    seed: int = 0,
) -> list[Pair]:
    """Draw pairs of a random cloud and a jittered, shuffled copy, on the CPU.

    The source is uniform in :math:`[-1, 1]^2`. Both clouds go through :func:`point_cloud_graph`.

    Parameters
    ----------
    count
        The number of pairs.
    points
        The number of points in each source.
    noise
        The standard deviation of the Gaussian noise added to each coordinate of the target. A tuple
        ``(low, high)`` draws it anew for each pair.
    outliers
        The number of extra points that the target gains from the same square. A tuple
        ``(low, high)`` draws it anew for each pair, both ends included.
    missing
        The number of points that the target loses, fewer than ``points``. Their truth is -1.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.matching import point_cloud_pairs
    >>> source, target, truth = point_cloud_pairs(1, noise=0, outliers=5)[0]
    >>> target.num_nodes, torch.equal(target.pos[truth], source.pos)
    (35, True)
    """
    noises, extras = np.broadcast_to(noise, 2), np.broadcast_to(outliers, 2)
    for name, (low, high) in ("noise", noises), ("outliers", extras):
        if not 0 <= low <= high < np.inf:
            raise ValueError(f"{name} must be non-negative, with low <= high; got {low} and {high}")
    if not 0 <= missing < points:
        raise ValueError(f"need 0 <= missing < points, got missing={missing} and points={points}")
    check_dense(points + int(extras[1]))
    rng, pairs = np.random.default_rng(seed), []
    for _ in range(count):
        pos = rng.uniform(-1, 1, (points, 2))
        copy = (pos + rng.uniform(*noises) * rng.standard_normal(pos.shape))[missing:]
        clutter = rng.uniform(-1, 1, (rng.integers(extras[0], extras[1] + 1), 2))
        order = rng.permutation(len(copy) + len(clutter))
        truth = np.concatenate([np.full(missing, -1), order.argsort()[: len(copy)]])
        source, target = (
            point_cloud_graph(torch.from_numpy(cloud).to(torch.get_default_dtype()))
            for cloud in (pos, np.concatenate([copy, clutter])[order])
        )
        pairs.append(Pair(source, target, torch.from_numpy(truth)))
    return pairs
