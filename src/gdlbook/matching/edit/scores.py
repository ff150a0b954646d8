"""Losses and scores for distances between graphs."""

import torch
from torch import Tensor


def all_pairs(count: int, *, device: torch.device | str = "cpu") -> Tensor:
    """Return the ``(2, pairs)`` indices of all unordered pairs of distinct graphs.

    Parameters
    ----------
    count
        The number of graphs.

    Examples
    --------
    >>> from gdlbook.matching import all_pairs
    >>> all_pairs(3)
    tensor([[0, 0, 1],
            [1, 2, 2]])
    """
    return torch.triu_indices(count, count, 1, device=device)


def pair_rmse(predicted: Tensor, distances: Tensor) -> float:
    """Return the root mean squared difference of two distance matrices, above the diagonal.

    Parameters
    ----------
    predicted
        The estimated distances, of shape ``(graphs, graphs)``.
    distances
        The true distances, in the same shape.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.matching import pair_rmse
    >>> pair_rmse(torch.zeros(2, 2), torch.tensor([[0., 3.], [3., 0.]]))
    3.0
    """
    first, second = all_pairs(len(distances), device=predicted.device)
    errors = predicted - distances.to(predicted.device)
    return float(errors[first, second].square().mean().sqrt())


def pair_loss(distance: Tensor, same: Tensor, *, margin: float = 1.0) -> Tensor:
    r"""Return the mean of :math:`\max(0, \gamma - t(1 - d))`, with :math:`t = 1` where ``same``.

    Elsewhere :math:`t = -1`. Li et al. (2019).

    Parameters
    ----------
    distance
        The distance :math:`d` between the graphs of each pair, of shape ``(pairs,)``.
    same
        Whether each pair belongs together: Booleans whose shape broadcasts with ``distance``.
    margin
        :math:`\gamma`. A pair that belongs together costs nothing below the distance
        :math:`1 - \gamma`, and any other costs nothing above :math:`1 + \gamma`.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.matching import pair_loss
    >>> pair_loss(torch.tensor([0.5, 3.0]), torch.tensor([True, False]))
    tensor(0.2500)
    """
    if same.dtype != torch.bool:
        raise TypeError(f"same must be Boolean, got {same.dtype}")
    return (margin - (1 - distance).where(same, distance - 1)).relu().mean()


def triplet_loss(near: Tensor, far: Tensor, *, margin: float = 1.0) -> Tensor:
    r"""Return the mean of :math:`\max(0, d_\text{near} - d_\text{far} + \gamma)`.

    Parameters
    ----------
    near
        The distance from each anchor to a graph of its own group, of shape ``(triplets,)``.
    far
        The distance from each anchor to a graph of another group, in the same shape.
    margin
        :math:`\gamma`, by how much ``far`` must exceed ``near`` to cost nothing.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.matching import triplet_loss
    >>> triplet_loss(torch.tensor([1.0, 1.0]), torch.tensor([1.5, 4.0]))
    tensor(0.2500)
    """
    return (near - far + margin).relu().mean()


def similarity_scores(distances: Tensor, groups: Tensor) -> dict[str, float]:
    """Score a square matrix of distances, in per cent, by how well it keeps groups together.

    ``"pair AUC"`` is the chance that a pair from one group is closer than a pair from two.
    ``"triplet accuracy"`` is the same for two pairs that share their anchor. Both count every case
    rather than a sample, so they equal the expected scores under balanced negatives. A tie is half
    right.

    Parameters
    ----------
    distances
        The distance between every two graphs, of shape ``(graphs, graphs)``.
    groups
        The number of each graph's group, of shape ``(graphs,)``. There must be at least two groups,
        and a group with two graphs or more.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.matching import similarity_scores
    >>> similarity_scores(torch.tensor([[0., 2, 1], [2, 0, 3], [1, 3, 0]]), torch.tensor([0, 0, 1]))
    {'pair AUC': 50.0, 'triplet accuracy': 50.0}
    """
    from sklearn.metrics import roc_auc_score  # slow to import

    distances, same = distances.detach().cpu(), (groups[:, None] == groups).cpu()
    anchor, positive = same.clone().fill_diagonal_(False).nonzero().T
    if distances.shape != same.shape or same.all() or not len(anchor):
        raise ValueError(
            "scores need a square matrix with a row per graph, at least two groups, and a group "
            "with two graphs or more"
        )
    near = distances[anchor, positive]
    # In each row, sort the other groups' distances, and count those beyond each distance.
    others, count = distances.where(~same, torch.inf).sort().values, (~same).sum(1, keepdim=True)
    ranks = [torch.searchsorted(others, distances.contiguous(), right=r) for r in (False, True)]
    accuracy = (1 - (ranks[0] + ranks[1]).clamp(max=2 * count) / (2 * count))[anchor, positive]
    far = distances[~same]
    auc = roc_auc_score([0] * len(near) + [1] * len(far), torch.cat([near, far]).numpy())
    return {"pair AUC": 100 * float(auc), "triplet accuracy": 100 * float(accuracy.mean())}
