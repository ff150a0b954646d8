"""The full-size network, and KinFaceW's five-fold protocol."""

import copy
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike

import pandas as pd
import torch
from torch import nn
from torch_geometric.data import Data

from gdlbook.device import default_device
from gdlbook.kinship.baselines import colour_baseline
from gdlbook.kinship.encoders import RandomCrop, pretrained_resnet18
from gdlbook.kinship.kinfacew import FOLDS, RELATIONS, load_kinfacew
from gdlbook.kinship.pairs import KinshipNetwork, fit_pairs, pair_accuracy
from gdlbook.kinship.star import StarComparison
from gdlbook.training import repeat, seeded
from gdlbook.training.progress import ProgressBar


def full_size_network(
    comparison: nn.Module | None = None, *, weights: str | PathLike[str] | None = None
) -> KinshipNetwork:
    """Random crops, an ImageNet ResNet-18, and a star of 512 nodes with layers of width 512 and 4.

    Parameters
    ----------
    comparison
        A module that scores two batches of 512 features, in place of the star.
    weights
        A local file of weights for :func:`pretrained_resnet18`. With ``None`` they are downloaded.

    Examples
    --------
    Here random weights stand in for a local copy.

    >>> from safetensors.torch import save_file
    >>> from tempfile import TemporaryDirectory
    >>> from gdlbook.kinship import ResNet18, full_size_network
    >>> with TemporaryDirectory() as folder:
    ...     save_file(ResNet18().state_dict(), f"{folder}/model.safetensors")
    ...     network = full_size_network(weights=f"{folder}/model.safetensors")
    >>> sum(weights.numel() for weights in network.comparison.layers.parameters())
    1051712
    """
    encoder = nn.Sequential(RandomCrop(), pretrained_resnet18(weights))
    comparison = StarComparison(512, widths=(512, 4)) if comparison is None else comparison
    return KinshipNetwork(encoder, comparison).train()


def split_by_fold(data: Data, fold: int) -> Data:
    """Return a shallow copy of one relation that tests on ``fold`` and validates on the next.

    The other three folds train. No image is on two sides of the split: if the list pairs people
    across folds, the test fold stays whole and the clashing pairs are left out, with a warning.

    Parameters
    ----------
    data
        One relation from :func:`load_kinfacew`, with each pair's ``fold`` and file ``names``.
    fold
        The fold to test on, from 1 to 5.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.kinship import split_by_fold
    >>> names = [(f"{i}_1.jpg", f"{i}_2.jpg") for i in range(5)]
    >>> data = split_by_fold(Data(fold=torch.arange(1, 6), names=names, num_nodes=5), 5)
    >>> data.fold[data.val_mask].tolist(), data.fold[data.train_mask].tolist()
    ([1], [2, 3, 4])
    """
    if fold not in FOLDS:
        raise ValueError(f"fold must be from 1 to 5, got {fold}")
    test, val = data.fold == fold, data.fold == fold % len(FOLDS) + 1
    result, dropped = copy.copy(data), 0
    used: set[str] = set()
    for name, listed in ("test", test), ("val", val), ("train", ~(test | val)):
        mask = listed & listed.new_tensor([used.isdisjoint(pair) for pair in data.names])
        used.update(image for row in mask.nonzero().flatten().tolist() for image in data.names[row])
        dropped += int((listed & ~mask).sum())
        result[f"{name}_mask"] = mask
    if dropped:
        message = f"fold {fold}: left out {dropped} pairs that share an image with held-out pairs"
        warnings.warn(message, stacklevel=2)
    return result


def evaluate_kinfacew(
    folder: str | PathLike[str],
    *,
    build: Callable[[], nn.Module] = full_size_network,
    relations: Sequence[str] = tuple(RELATIONS),
    epochs: int = 30,
    batch_size: int = 16,
    lr: float = 5e-4,
    seed: int = 0,
    device: torch.device | str | None = None,
) -> pd.DataFrame:
    """Run five-fold cross-validation on each relation of KinFaceW-I or II; return the accuracies.

    For each relation and fold, ``build()`` makes a new network. It trains on three folds, a fourth
    chooses the epoch, and the fifth is scored. Only the listed pairs are used, which is the
    *image-restricted* setting. Every file is read and checked before any training starts.

    The table has a row per relation and their mean. Its columns are the five folds, their mean,
    and the mean of :func:`colour_baseline`, which shows how much the light alone gives away.
    The default makes twenty fine-tuning runs of ResNet-18: hours on a CPU. The default settings
    have not been tuned on KinFaceW, and the book claims no score on it.

    Parameters
    ----------
    folder
        The reader's copy; see :func:`load_kinfacew`.
    build
        Returns a model of two batches of ``uint8`` images, 64 pixels a side. For a baseline, pass
        ``lambda: full_size_network(CosineComparison())``; to work offline,
        ``lambda: full_size_network(weights="model.safetensors")``.
    relations
        Which of ``"father-son"``, ``"father-dau"``, ``"mother-son"`` and ``"mother-dau"``.
    batch_size
        The number of pairs in each update.
    device
        Where to train. By default, :func:`gdlbook.default_device`.

    Examples
    --------
    A folder with two grey images for each pair stands in for the real one.

    >>> import numpy as np
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from PIL import Image
    >>> from scipy.io import savemat
    >>> from gdlbook.kinship import CosineComparison, KinshipNetwork, ResNet18, evaluate_kinfacew
    >>> rows = [(i // 2 + 1, i % 2, f"{i}_1.jpg", f"{i}_2.jpg") for i in range(10)]
    >>> build = lambda: KinshipNetwork(ResNet18(), CosineComparison())
    >>> with TemporaryDirectory() as folder:
    ...     images, lists = Path(folder, "images", "father-son"), Path(folder, "meta_data")
    ...     images.mkdir(parents=True)
    ...     lists.mkdir()
    ...     savemat(lists / "fs_pairs.mat", {"pairs": np.array(rows, dtype=object)})
    ...     for name in (name for row in rows for name in row[2:]):
    ...         Image.new("RGB", (64, 64), "grey").save(images / name)
    ...     table = evaluate_kinfacew(folder, build=build, relations=["father-son"], epochs=1)
    >>> float(table.loc["mean", "mean"])  # nothing tells kin from strangers
    50.0
    """
    device = default_device() if device is None else torch.device(device)
    loaded = load_kinfacew(folder, relations=relations)

    def run(splits: list[Data], index: int) -> float:
        with seeded(seed * len(FOLDS) + index):
            with torch.device("cpu"):  # the same initial weights on every device
                model = build()
            data = splits[index]
            fit = fit_pairs(model.to(device), data, epochs=epochs, batch_size=batch_size, lr=lr)
        return pair_accuracy(fit.prediction, data, "test_mask")

    rows = {}
    with ProgressBar(loaded.items(), name="KinFaceW", unit="relation") as progress:
        for relation, data in progress:
            splits = [split_by_fold(data.to(device), fold) for fold in FOLDS]
            # repeat() turns an interrupt into an error, so that no half-trained fold is reported.
            scores = repeat(partial(run, splits), seeds=len(FOLDS))
            colour = [pair_accuracy(colour_baseline(split), split, "test_mask") for split in splits]
            rows[relation] = [*scores.values, scores.mean, sum(colour) / len(colour)]
    columns = [*(f"fold {fold}" for fold in FOLDS), "mean", "colour only"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns)
    table.loc["mean"] = table.mean()
    return table
