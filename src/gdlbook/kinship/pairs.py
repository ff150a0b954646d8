"""Train and score any model of pairs.

Pairs are a PyG ``Data`` whose "nodes" are the pairs: ``parent`` and ``child`` hold images or
features, ``y`` is 1 for kin and 0 for strangers, and the usual masks split them.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data

from gdlbook._checks import check_counts
from gdlbook.nodes import labelled
from gdlbook.training import Fit, cosine, descend, fit, make_optimizer


class KinshipNetwork(nn.Module):
    """One encoder for both images, followed by a comparison of their features.

    Parameters
    ----------
    encoder
        Maps a batch of images to features of shape ``(batch, features)``, as :class:`SmallCNN`
        does.
    comparison
        Maps the parents' and the children's features to a logit for each pair, as
        :class:`StarComparison` does.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.kinship import CosineComparison, KinshipNetwork, SmallCNN
    >>> model = KinshipNetwork(SmallCNN(4, size=8), CosineComparison()).eval()
    >>> faces = torch.rand(2, 3, 8, 8)
    >>> model(faces, faces).detach()  # one encoder gives equal images equal features
    tensor([1.0000, 1.0000])
    """

    def __init__(self, encoder: nn.Module, comparison: nn.Module):
        super().__init__()
        self.encoder, self.comparison = encoder, comparison

    def forward(self, parent: Tensor, child: Tensor) -> Tensor:
        """Return a logit for each pair, positive for kin, of shape ``(pairs,)``.

        Parameters
        ----------
        parent
            The parents' images, of shape ``(pairs, 3, height, width)``, or whatever else the
            encoder takes.
        child
            The children's, of the same shape and dtype.
        """
        if parent.shape != child.shape or parent.dtype != child.dtype:
            raise ValueError(
                f"parent and child must match, got {parent.dtype} of shape {tuple(parent.shape)} "
                f"and {child.dtype} of shape {tuple(child.shape)}"
            )
        # One batch, so that batch normalisation treats both generations alike.
        f, g = self.encoder(torch.cat([parent, child])).chunk(2)
        return self.comparison(f, g)


def kin_labels(data: Data, mask: str) -> tuple[Tensor, Tensor]:
    """Return the pairs in a mask and their labels, checked to be 0 or 1."""
    if "num_nodes" not in data:
        raise ValueError("data needs num_nodes, set to the number of pairs")
    pairs, y = labelled(data, mask)
    if y.ndim != 1 or ((y != 0) & (y != 1)).any():
        raise ValueError(f"y must be 1 for kin or 0, but {mask} holds {y.unique()[:5].tolist()}")
    return pairs, y


def _check_people(data: Data) -> None:
    for name in "parent", "child":
        rows = getattr(data, name, None)
        if not isinstance(rows, Tensor) or len(rows) != data.num_nodes:
            raise ValueError(f"data.{name} must be a tensor with a row for each pair")
        if rows.is_floating_point() and not (finite := rows.isfinite()).all():
            raise ValueError(f"data.{name} is not finite in pair {int((~finite).nonzero()[0, 0])}")


def score_pairs(
    model: nn.Module, parent: Tensor, child: Tensor, *, batch_size: int = 128
) -> Tensor:
    """Return ``model(parent, child)``, computed in batches in evaluation mode, without gradients.

    Parameters
    ----------
    model
        Returns a score for each pair of a batch. It is left in the mode in which it came.
    parent
        The parents' images or features, of shape ``(pairs, ...)``.
    child
        The children's, of the same shape.
    batch_size
        The number of pairs to score at a time. A smaller one needs less memory.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.kinship import CosineComparison, score_pairs
    >>> score_pairs(CosineComparison(), torch.eye(2), torch.ones(2, 2))
    tensor([0.7071, 0.7071])
    """
    if len(parent) != len(child):
        raise ValueError(f"got {len(parent)} parents but {len(child)} children")
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        with torch.no_grad():
            batches = zip(parent.split(batch_size), child.split(batch_size), strict=True)
            return torch.cat([model(*batch) for batch in batches])
    finally:
        for module, training in modes:
            module.training = training


def pair_accuracy(scores: Tensor, data: Data, mask: str) -> float:
    """The percentage of the pairs in ``mask`` that are right, if a positive score means kin.

    Parameters
    ----------
    scores
        The score of every pair in ``data``, not only those in the mask, of shape ``(pairs,)``.
    data
        The pairs, with ``y`` (1 for kin), the mask, and ``num_nodes`` set to the number of pairs.
    mask
        The name of the Boolean field of ``data`` that picks the pairs, such as ``"test_mask"``.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.kinship import pair_accuracy
    >>> data = Data(y=torch.tensor([1, 0]), test_mask=torch.tensor([True, True]), num_nodes=2)
    >>> pair_accuracy(torch.tensor([0.3, 2.0]), data, "test_mask")
    50.0
    """
    pairs, y = kin_labels(data, mask)
    if scores.shape != (data.num_nodes,):
        raise ValueError(f"scores must have shape ({data.num_nodes},), got {tuple(scores.shape)}")
    if scores[pairs].isnan().any():
        raise ValueError(f"scores are NaN for some pairs in {mask}")
    return 100 * int(((scores[pairs] > 0) == y.bool()).sum()) / len(y)


def fit_pairs(
    model: nn.Module,
    data: Data,
    *,
    epochs: int = 8,
    batch_size: int = 128,
    lr: float = 0.01,
    weight_decay: float = 0.0,
) -> Fit:
    """Train ``model(parent, child)``. The prediction is every pair's logit.

    The loss is binary cross-entropy. Adam's rate climbs to about ``lr`` in the first tenth of the
    steps, and falls to zero along a half cosine. The epoch with the best validation accuracy is
    kept. Test labels are never read.

    Parameters
    ----------
    model
        Returns a logit for each pair of a batch, as :class:`KinshipNetwork` does. It is trained in
        place.
    data
        The pairs: images or features ``parent`` and ``child``, ``y`` (1 for kin), ``train_mask``,
        ``val_mask``, and ``num_nodes`` set to the number of pairs. It must be on the model's
        device.
    batch_size
        Roughly the number of pairs in each step, at least 2. The batches are made nearly equal.
    lr
        The peak learning rate.

    Examples
    --------
    >>> from gdlbook import datasets
    >>> from gdlbook.kinship import CosineComparison, fit_pairs, pair_accuracy
    >>> data = datasets.load("families", heritability=0.95, size=None)
    >>> fit = fit_pairs(CosineComparison(), data)
    >>> pair_accuracy(fit.model(data.parent, data.child), data, "test_mask") > 90
    True
    """
    (train, y), (val, val_y) = kin_labels(data, "train_mask"), kin_labels(data, "val_mask")
    _check_people(data)
    check_counts(2, batch_size=batch_size)
    if y.min() == y.max():
        raise ValueError(f"train_mask must hold both kin and strangers, but every y is {y[0]:g}")
    parent, child = data.parent, data.child
    val_parent, val_child = parent[val], child[val]
    # Batches of nearly equal size: a last batch of one would break batch normalisation.
    batches = min(math.ceil(len(train) / batch_size), len(train) // 2)
    # Without the warm-up, Adam's first steps now and then switch off a narrow layer for good.
    schedule = cosine(epochs * batches, warmup=epochs * batches // 10)
    optimizer = make_optimizer(
        model.parameters(), lr=lr, weight_decay=weight_decay, schedule=schedule
    )

    def step() -> Tensor:
        losses = []
        # Drawn on the host, so that a seed gives the same batches on every device.
        order = torch.randperm(len(train), device="cpu").to(train.device)
        for batch in order.tensor_split(batches):
            rows = train[batch]
            logits = model(parent.index_select(0, rows), child.index_select(0, rows))
            loss = F.binary_cross_entropy_with_logits(logits, y[batch].to(logits.dtype))
            losses.append(descend(optimizer, loss))
        return torch.stack(losses).mean()

    def evaluate() -> tuple[Tensor, Tensor]:
        logits = score_pairs(model, val_parent, val_child, batch_size=4 * batch_size)
        loss = F.binary_cross_entropy_with_logits(logits, val_y.to(logits.dtype))
        return 100 * ((logits > 0) == val_y.bool()).sum() / len(val), loss

    history = fit(step, evaluate, model=model, epochs=epochs)
    return Fit(score_pairs(model, parent, child, batch_size=4 * batch_size), history, model)
