"""How far a classifier's confidence can be trusted, and a way to repair it."""

import torch
from torch import Tensor
from torch_geometric.data import Data

from gdlbook._checks import check_counts
from gdlbook.metrics.calibration import inverse_temperatures
from gdlbook.nodes import labelled


def reliability(
    probabilities: Tensor, data: Data, mask: str, *, bins: int = 10
) -> tuple[Tensor, Tensor, Tensor]:
    """Sort the nodes of ``mask`` into equal-width bins by their largest probability.

    Returns each non-empty bin's mean confidence, its accuracy and its share of the nodes, all as
    fractions.

    Parameters
    ----------
    probabilities
        The class probabilities of all nodes, of shape ``(nodes, classes)``. Each row sums to 1.
    data
        Holds the class numbers ``y`` and the mask.
    mask
        The name of the Boolean mask of the nodes to score, such as ``"test_mask"``.
    bins
        The number of equal intervals into which confidence, from 0 to 1, is divided.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.generative import reliability
    >>> data = Data(y=torch.tensor([0, 1]), test_mask=torch.tensor([True, True]), num_nodes=2)
    >>> reliability(torch.tensor([[.75, .25], [.75, .25]]), data, "test_mask")
    (tensor([0.7500]), tensor([0.5000]), tensor([1.]))
    """
    check_counts(1, bins=bins)
    nodes, y = labelled(data, mask)
    confidence, guess = _checked(probabilities, data)[nodes].max(1)
    slot = (confidence * bins).long().clamp(max=bins - 1)
    columns = torch.stack([confidence, guess == y, torch.ones_like(confidence)], 1)
    sums = columns.new_zeros(bins, 3).index_add(0, slot, columns)
    claimed, right, count = sums[sums[:, 2] > 0].T
    return claimed / count, right / count, count / len(y)


def calibration_error(probabilities: Tensor, data: Data, mask: str, *, bins: int = 10) -> float:
    """The expected calibration error: the mean gap of confidence from accuracy, in points.

    Parameters
    ----------
    probabilities
        The class probabilities of all nodes, of shape ``(nodes, classes)``. Each row sums to 1.
    data
        Holds the class numbers ``y`` and the mask.
    mask
        The name of the Boolean mask of the nodes to score, such as ``"test_mask"``.
    bins
        The number of equal intervals into which confidence, from 0 to 1, is divided.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.generative import calibration_error
    >>> data = Data(y=torch.tensor([0, 1]), test_mask=torch.tensor([True, True]), num_nodes=2)
    >>> calibration_error(torch.tensor([[.75, .25], [.75, .25]]), data, "test_mask")
    25.0
    """
    confidence, right, share = reliability(probabilities, data, mask, bins=bins)
    return 100 * float(share @ (confidence - right).abs())


def temperature_scale(probabilities: Tensor, data: Data) -> Tensor:
    """Raise probabilities to the power that best fits the validation labels, and renormalise.

    The result has the same shape, and no prediction changes class. The power lies between 1/20 and
    20.

    Parameters
    ----------
    probabilities
        The class probabilities of all nodes, of shape ``(nodes, classes)``. Each row sums to 1.
    data
        Holds the class numbers ``y`` and ``val_mask``.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.generative import temperature_scale
    >>> data = Data(y=torch.tensor([0, 0, 0, 1]), val_mask=torch.ones(4).bool(), num_nodes=4)
    >>> temperature_scale(torch.tensor([[.6, .4]] * 4), data)[0].round(decimals=2)
    tensor([0.7500, 0.2500])
    """
    nodes, y = labelled(data, "val_mask")
    logits = _checked(probabilities, data).clamp(min=torch.finfo(probabilities.dtype).tiny).log()
    (power,) = inverse_temperatures(logits[None, nodes], y, [(0.05, 20)])
    return (power * logits).softmax(1)


def _checked(probabilities: Tensor, data: Data) -> Tensor:
    p = probabilities.detach()
    if p.dim() != 2 or len(p) != data.num_nodes:
        raise ValueError(f"expected shape ({data.num_nodes}, classes), got {tuple(p.shape)}")
    if not ((p >= 0).all() and ((p.sum(1) - 1).abs() < 1e-3).all()):
        raise ValueError("rows must be probabilities; apply softmax to logits first")
    return p
