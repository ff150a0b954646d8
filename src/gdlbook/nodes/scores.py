"""Score a prediction for every node on the nodes of one mask."""

import torch
from torch import Tensor
from torch_geometric.data import Data

from gdlbook.metrics.scores import root_mean_square
from gdlbook.nodes.labels import labelled


def predict(scores: Tensor) -> Tensor:
    """Return each row's best class, or -1 for an all-zero row, which no label reached.

    Parameters
    ----------
    scores
        A score for each class, of shape ``(nodes, classes)``. The result has shape ``(nodes,)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.nodes import predict
    >>> predict(torch.tensor([[0.1, 0.7], [0.0, 0.0]]))
    tensor([ 1, -1])
    """
    return torch.where(scores.any(1), scores.argmax(1), -1)


def accuracy(scores: Tensor, data: Data, mask: str) -> float:
    """The percentage of the nodes in ``mask`` that ``scores`` gets right. Unreached is wrong.

    Parameters
    ----------
    scores
        Logits, probabilities or other scores for **all** nodes, of shape ``(nodes, classes)``.
    data
        It needs class numbers in ``y``, and the mask.
    mask
        The name of the mask to score on, such as ``"test_mask"``.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.nodes import accuracy
    >>> data = Data(y=torch.tensor([1, 0, 2]), train_mask=torch.tensor([True, True, False]),
    ...             num_nodes=3)
    >>> accuracy(torch.tensor([[0., 1.], [0., 1.], [0., 1.]]), data, "train_mask")
    50.0
    """
    nodes, y = labelled(data, mask)
    return 100 * int((predict(scores[nodes]) == y).sum()) / len(y)


def edge_homophily(data: Data) -> float:
    """The share of edges that join nodes of one class. It reads all labels: a diagnostic only.

    Parameters
    ----------
    data
        It needs ``edge_index``, and class numbers in ``y``. Self-loops are left out, and so are
        edges with an end that is labelled -1.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.nodes import edge_homophily
    >>> edge_homophily(Data(edge_index=torch.tensor([[0, 1], [1, 2]]), y=torch.tensor([0, 0, 1])))
    0.5
    """
    source, target = data.y.flatten()[data.edge_index]
    known = (source >= 0) & (target >= 0) & (data.edge_index[0] != data.edge_index[1])
    return float((source == target)[known].float().mean())


def rmse(prediction: Tensor, data: Data, mask: str) -> float:
    """The root-mean-square error of ``prediction`` over the nodes in ``mask``.

    Parameters
    ----------
    prediction
        Values for **all** nodes, of shape ``(nodes,)`` or ``(nodes, targets)``.
    data
        It needs floating-point values in ``y``, and the mask.
    mask
        The name of the mask to score on, such as ``"test_mask"``.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.nodes import rmse
    >>> data = Data(y=torch.tensor([1., 5.]), val_mask=torch.tensor([True, True]), num_nodes=2)
    >>> rmse(torch.tensor([3., 3.]), data, "val_mask")
    2.0
    """
    nodes, y = labelled(data, mask)
    if not y.is_floating_point():
        raise ValueError("y holds classes; score them with accuracy")
    if len(prediction) != len(data.y) or prediction.numel() != data.y.numel():
        raise ValueError(
            f"prediction has shape {tuple(prediction.shape)}, but y has {tuple(data.y.shape)}"
        )
    return float(root_mean_square(prediction.detach()[nodes].reshape(y.shape) - y))
