"""The node task: what every trainer of nodes may know of the labels, its loss and its score."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data

from gdlbook._checks import check_size
from gdlbook.metrics.scores import accuracy_and_loss, root_mean_square
from gdlbook.nodes.labels import class_labels, count_classes, labelled
from gdlbook.training.loop import Evaluation


class Task:
    """The training and validation labels of ``data``, checked. No other label is read.

    A floating-point ``y`` means regression. Its columns are centred and divided by one common
    standard deviation, both taken from the training nodes, so that one learning rate suits any
    unit. Integers mean classification. Where either is allowed, more than 1,000 classes are taken
    for a mistake.

    Parameters
    ----------
    data
        It needs ``y``, ``train_mask`` and ``val_mask``.
    classes_only
        Whether to refuse a floating-point ``y``, for a method that can only classify.

    Attributes
    ----------
    train
        The numbers of the training nodes.
    val
        The numbers of the validation nodes.
    train_y
        The training nodes' classes, or their standardised values with a column for each target.
    val_y
        The same for the validation nodes.
    outputs
        How many columns a network must give: one for each class or target.
    decode
        A module that turns those columns into probabilities, or into values like ``y``.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.nodes import Task
    >>> mask = torch.tensor([True, True, False])
    >>> task = Task(Data(y=torch.tensor([10., 30., 40.]), train_mask=mask, val_mask=~mask,
    ...                  num_nodes=3))
    >>> task.train_y.flatten(), task.decode(task.val_y)
    (tensor([-1.,  1.]), tensor([40.]))
    """

    def __init__(self, data: Data, *, classes_only: bool = False) -> None:
        read = class_labels if classes_only else labelled
        (self.train, train_y), (self.val, val_y) = read(data), read(data, "val_mask")
        self.regression, self.device = train_y.is_floating_point(), train_y.device
        double = any(t is not None and t.dtype == torch.float64 for t in (train_y, data.x))
        self.dtype = torch.float64 if double else torch.float32
        self.scale = 1.0
        self.decode: nn.Module = nn.Softmax(1)
        if self.regression:
            shape = train_y.shape[1:]
            train_y, val_y = (y.detach().reshape(len(y), -1) for y in (train_y, val_y))
            self.centre = train_y.to(self.dtype).mean(0)
            self.scale = float(root_mean_square(train_y - self.centre)) or 1.0
            self.decode = _InUnits(self.centre, self.scale, shape)
            train_y, val_y = ((y - self.centre) / self.scale for y in (train_y, val_y))
            self.outputs = train_y.shape[1]
        else:
            self.outputs = max(count_classes(data), int(val_y.max()) + 1)
            if not classes_only:
                remedy = "for regression on whole numbers, use y.float()"
                check_size("classification", self.outputs, 1000, unit="classes", instead=remedy)
        self.train_y, self.val_y = train_y, val_y

    def _loss(self, out: Tensor, y: Tensor) -> Tensor:
        return root_mean_square(out - y) if self.regression else F.cross_entropy(out, y)

    def train_loss(self, out: Tensor) -> Tensor:
        """The cross-entropy, or the RMSE of the standardised values, on the training nodes.

        Parameters
        ----------
        out
            The network's output on all nodes, before ``decode``, of shape ``(nodes, outputs)``.
        """
        return self._loss(out.index_select(0, self.train), self.train_y)

    def val_loss(self, out: Tensor) -> Tensor:
        """The same loss on the validation nodes, in the units of ``y``.

        Parameters
        ----------
        out
            The network's output on all nodes, before ``decode``, of shape ``(nodes, outputs)``.
        """
        return self._loss(out[self.val], self.val_y) * self.scale

    def val_score(self, out: Tensor) -> Evaluation:
        """What :func:`~gdlbook.training.fit` chooses an epoch by: accuracy and loss, or RMSE.

        Parameters
        ----------
        out
            The network's output on all nodes, before ``decode``, of shape ``(nodes, outputs)``.
        """
        return (
            self.val_loss(out) if self.regression else accuracy_and_loss(out[self.val], self.val_y)
        )


class _InUnits(nn.Module):
    """Undo the standardisation of a target."""

    centre: Tensor
    scale: Tensor

    def __init__(self, centre: Tensor, scale: float, shape: torch.Size) -> None:
        super().__init__()
        self.register_buffer("centre", centre)
        self.register_buffer("scale", centre.new_tensor(scale))
        self.shape = shape

    def forward(self, out: Tensor) -> Tensor:
        return (out * self.scale + self.centre).reshape(len(out), *self.shape)
