"""Read the labels under a mask, and refuse masks that overlap."""

import torch
from torch import Tensor
from torch_geometric.data import Data

# By the mask being read, the pairs that must not overlap. Whoever reads the validation labels is
# choosing a model. Training labels alone are free, for a last fit on all of them.
_DISJOINT = {
    "val_mask": [("train", "val"), ("train", "test"), ("val", "test")],
    "test_mask": [("train", "test"), ("val", "test")],
}


def labelled(data: Data, mask: str = "train_mask") -> tuple[Tensor, Tensor]:
    """Return the nodes in one of ``data``'s masks and their labels, both checked.

    Both tensors have a row for each node in the mask. Labels outside the mask are not read, so they
    may be -1 or NaN. A column of class numbers comes back flat. A validation or test node that is
    also in another mask is refused.

    Parameters
    ----------
    data
        It needs ``y``, with classes or values for each node, and the mask.
    mask
        The name of a Boolean field of shape ``(nodes,)``, such as ``"val_mask"``.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.nodes import labelled
    >>> data = Data(y=torch.tensor([1, -1, 0]), train_mask=torch.tensor([True, False, True]),
    ...             num_nodes=3)
    >>> labelled(data)
    (tensor([0, 2]), tensor([1, 0]))
    """
    chosen, y, n = getattr(data, mask, None), data.y, data.num_nodes
    if not isinstance(chosen, Tensor) or chosen.dtype != torch.bool:
        found = getattr(chosen, "dtype", type(chosen).__name__)
        raise ValueError(f"{mask} must be a Boolean tensor, got {found}")
    if chosen.shape != (n,):
        raise ValueError(f"{mask} must have shape ({n},), got {tuple(chosen.shape)}")
    if not isinstance(y, Tensor) or y.shape[:1] != (n,):
        raise ValueError(f"y must be a tensor with a label for each of the {n} nodes")
    nodes = chosen.nonzero().flatten()
    if len(nodes) == 0:
        raise ValueError(f"{mask} selects no node")
    for first, second in _DISJOINT.get(mask, []):
        _refuse_overlap(data, f"{first}_mask", f"{second}_mask")
    y = y[nodes]
    if y.is_floating_point():
        bad = ~y.isfinite().reshape(len(y), -1).all(1)
    elif y.numel() == len(y):
        y = y.flatten().long()
        bad = y < 0
    else:
        raise ValueError(f"integer y must hold one class per node, got shape {tuple(data.y.shape)}")
    if bad.any():
        raise ValueError(
            f"node {int(nodes[bad][0])} is in {mask} but its label is {y[bad][0].tolist()}"
        )
    return nodes, y


def _refuse_overlap(data: Data, *names: str) -> None:
    masks = [getattr(data, name, None) for name in names]
    if all(isinstance(m, Tensor) and m.shape == (data.num_nodes,) for m in masks):
        shared = torch.stack([data[name] for name in names]).all(0).nonzero()
        if len(shared):
            raise ValueError(
                f"node {int(shared[0])} is in both {' and '.join(names)}; a score is honest only "
                f"on nodes that played no part in fitting or choosing, so take it out of one"
            )


def class_labels(data: Data, mask: str = "train_mask") -> tuple[Tensor, Tensor]:
    """Like :func:`labelled`, for a method that only classifies."""
    nodes, y = labelled(data, mask)
    if y.is_floating_point():
        raise ValueError("y is floating point, which means regression; use y.long() for classes")
    return nodes, y


def count_classes(data: Data) -> int:
    """Return ``data.num_classes`` if set, else the number that the training labels imply.

    Parameters
    ----------
    data
        It needs class numbers in ``y``, and ``train_mask``.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.nodes import count_classes
    >>> data = Data(y=torch.tensor([1, 0, 2]), train_mask=torch.tensor([True, True, False]),
    ...             num_nodes=3)
    >>> count_classes(data)
    2
    """
    return max(int(labelled(data)[1].max()) + 1, int(getattr(data, "num_classes", 0)))


def training_targets(data: Data, *, classes: int | None = None) -> tuple[Tensor, Tensor]:
    """Return the training nodes and a matrix of their targets.

    Class numbers become one-hot rows, in the dtype of ``data.x`` if it has a floating one.
    A floating-point ``y`` means regression and keeps its values, one column per target.

    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.nodes.labels import training_targets
    >>> data = Data(y=torch.tensor([1, 0, 2]), train_mask=torch.tensor([True, True, False]),
    ...             num_nodes=3)
    >>> training_targets(data)[1]
    tensor([[0., 1.],
            [1., 0.]])
    """
    nodes, y = labelled(data)
    if y.is_floating_point():
        return nodes, y.reshape(len(y), -1)
    classes = count_classes(data) if classes is None else classes
    if y.max() >= classes:
        raise ValueError(f"a training node has class {int(y.max())}, but there are only {classes}")
    floating = data.x is not None and data.x.dtype.is_floating_point
    dtype = data.x.dtype if floating else torch.get_default_dtype()
    return nodes, y.new_zeros(len(y), classes, dtype=dtype).scatter_(1, y[:, None], 1)
