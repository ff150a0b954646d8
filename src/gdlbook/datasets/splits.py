"""Seeded splits into training, validation and test nodes."""

import copy

import numpy as np
import torch
from torch_geometric.data import Data

from gdlbook.nodes.splits import stratified_parts


def random_split(
    data: Data,
    *,
    train: float = 0.6,
    val: float = 0.2,
    per_class: int | None = None,
    stratify: bool = False,
    seed: int = 0,
) -> Data:
    """Return a shallow copy of ``data`` with a new ``train_mask``, ``val_mask`` and ``test_mask``.

    Parameters
    ----------
    data
        It needs ``y``. Nodes labelled -1 or NaN join no mask.
    train
        The share of the labelled nodes for training.
    val
        The share of the labelled nodes for validation. The rest are for testing.
    per_class
        If given, this many nodes of each class train, and ``train`` is ignored.
    stratify
        Whether each class, or each tenth of the values, is split in those shares, as
        :func:`~gdlbook.read_graph` does. It cannot be combined with ``per_class``.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.datasets import random_split
    >>> data = random_split(Data(y=torch.arange(10) % 2, num_nodes=10), stratify=True)
    >>> [sorted(data.y[mask].tolist()) for mask in (data.train_mask, data.val_mask, data.test_mask)]
    [[0, 0, 0, 1, 1, 1], [0, 1], [0, 1]]
    """
    if stratify and (per_class is not None or not (train > 0 and val > 0 and train + val < 1)):
        raise ValueError("stratify needs positive train and val that sum to under 1, no per_class")
    y = data.y.cpu().reshape(data.num_nodes, -1)
    known = (y.isfinite() if y.is_floating_point() else y >= 0).all(1).nonzero().flatten()
    generator = torch.Generator().manual_seed(seed)
    order = known[torch.randperm(len(known), generator=generator, device="cpu")]
    training = order[: max(0, round(train * len(order)))]
    if per_class is not None:
        groups = [order[y[order, 0] == label] for label in y[known].unique()]
        if (smallest := min(map(len, groups))) < per_class:
            raise ValueError(f"per_class is {per_class}, but a class has only {smallest} nodes")
        training = torch.cat([group[:per_class] for group in groups])
    rest, cut = order[~torch.isin(order, training)], max(0, round(val * len(order)))
    parts = [training, rest[:cut], rest[cut:]]
    if stratify:
        rng = np.random.default_rng(seed)
        part = torch.from_numpy(stratified_parts(y[known, 0].numpy(), val, 1 - train - val, rng))
        parts = [known[part == k] for k in range(3)]
    result = copy.copy(data)
    for name, nodes in zip(("train", "val", "test"), parts, strict=True):
        if len(nodes) == 0:
            raise ValueError(
                f"train={train} and val={val} leave no {name} node among {len(order)} labelled"
            )
        mask = torch.zeros(len(y), dtype=torch.bool, device="cpu").index_fill(0, nodes, True)
        result[f"{name}_mask"] = mask.to(data.y.device)
    return result
