"""What all four methods share: checked targets, the loss, and the form of the result."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch_geometric.data import Data

from gdlbook.limits import check_size
from gdlbook.nodes import count_classes, labelled
from gdlbook.training import History


@dataclass(frozen=True)
class Fit:
    """A fitted model and what it predicts.

    Attributes
    ----------
    prediction
        For every node: values in the shape and units of ``y``, or ``(n, C)`` probabilities.
    history
        The validation loss after each tree, epoch or round. It is the cross-entropy, or the
        root-mean-square error in the units of ``y``.
    model
        The trees or the network, as they were at the lowest validation loss.
    """

    prediction: Tensor
    history: History
    model: Any


class Task:
    """The training and validation labels of ``data``. No other label is read.

    A floating-point ``y`` means regression. Its columns are centred and divided by one common
    standard deviation, both taken from the training nodes, so that one learning rate suits any
    unit. Integers mean classification, into at most 1,000 classes.

    >>> mask = torch.tensor([True, True, False])
    >>> task = Task(Data(y=torch.tensor([10., 30., 40.]), train_mask=mask, val_mask=~mask,
    ...                  num_nodes=3))
    >>> task.train_y.flatten(), task.decode(task.val_y)
    (tensor([-1.,  1.]), tensor([40.]))
    """

    def __init__(self, data: Data) -> None:
        (self.train, train_y), (self.val, val_y) = labelled(data), labelled(data, "val_mask")
        self.regression, self.device = train_y.is_floating_point(), train_y.device
        double = any(t is not None and t.dtype == torch.float64 for t in (train_y, data.x))
        self.dtype = torch.float64 if double else torch.float32
        self.scale = 1.0
        if self.regression:
            self.shape = train_y.shape[1:]
            train_y, val_y = (y.detach().reshape(len(y), -1) for y in (train_y, val_y))
            self.centre = train_y.to(self.dtype).mean(0)
            self.scale = float((train_y - self.centre).square().mean().sqrt()) or 1.0
            train_y, val_y = ((y - self.centre) / self.scale for y in (train_y, val_y))
            self.outputs = train_y.shape[1]
        else:
            self.outputs = max(count_classes(data), int(val_y.max()) + 1)
            remedy = "for regression on whole numbers, use y.float()"
            check_size("classification", self.outputs, 1000, unit="classes", instead=remedy)
        self.train_y, self.val_y = train_y, val_y

    def _loss(self, out: Tensor, y: Tensor) -> Tensor:
        if self.regression:
            # Unlike the root of a mean, the norm has a finite gradient at an exact fit.
            return torch.linalg.vector_norm(out - y) / y.numel() ** 0.5
        return F.cross_entropy(out, y)

    def train_loss(self, out: Tensor) -> Tensor:
        """The loss of a network's ``(n, outputs)`` result on the training nodes."""
        return self._loss(out.index_select(0, self.train), self.train_y)

    def val_loss(self, out: Tensor) -> Tensor:
        """The loss on the validation nodes, in the units of ``y``."""
        return self._loss(out[self.val], self.val_y) * self.scale

    def decode(self, out: Tensor) -> Tensor:
        """Turn a network's result into values of ``y``, or into probabilities."""
        out = out.detach()
        if self.regression:
            return (out * self.scale + self.centre).reshape(len(out), *self.shape)
        return out.softmax(1)


def rmse(prediction: Tensor, data: Data, mask: str) -> float:
    """The root-mean-square error of ``prediction`` over the nodes in ``mask``.

    >>> data = Data(y=torch.tensor([1., 5.]), val_mask=torch.tensor([True, True]), num_nodes=2)
    >>> rmse(torch.tensor([3., 3.]), data, "val_mask")
    2.0
    """
    nodes, y = labelled(data, mask)
    if not y.is_floating_point():
        raise ValueError("y holds classes; score them with gdlbook.nodes.accuracy")
    if len(prediction) != len(data.y) or prediction.numel() != data.y.numel():
        raise ValueError(
            f"prediction has shape {tuple(prediction.shape)}, but y has {tuple(data.y.shape)}"
        )
    return float((prediction.detach()[nodes].reshape(y.shape) - y).square().mean().sqrt())
