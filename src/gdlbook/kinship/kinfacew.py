"""Read a copy of KinFaceW-I or KinFaceW-II that the reader has obtained from its authors."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy.io import loadmat
from torch import Tensor
from torch_geometric.data import Data

RELATIONS = {"father-son": "fs", "father-dau": "fd", "mother-son": "ms", "mother-dau": "md"}
FOLDS = (1, 2, 3, 4, 5)
SIZE = 64


def load_kinfacew(
    folder: str | PathLike[str], *, relations: Sequence[str] = tuple(RELATIONS)
) -> dict[str, Data]:
    """Return the listed pairs of each relation, in the order of their list.

    ``folder`` is laid out as kinfacew.com distributes it::

        images/father-son/fs_001_1.jpg    the parent; fs_001_2.jpg is the child
        images/father-dau/  images/mother-son/  images/mother-dau/
        meta_data/fs_pairs.mat            rows of (fold, kin or not, first image, second image)
        meta_data/fd_pairs.mat  meta_data/ms_pairs.mat  meta_data/md_pairs.mat

    Each ``Data`` has ``parent`` and ``child`` (``uint8``, ``(pairs, 3, 64, 64)``), ``y``, ``fold``
    (1 to 5) and ``names``, a pair of file names per row. Images of another size or colour mode are
    converted. A missing or damaged file raises an ``OSError`` that names it.

    Parameters
    ----------
    folder
        The path of your copy: the folder that holds ``images`` and ``meta_data``.
    relations
        Which to read, of ``"father-son"``, ``"father-dau"``, ``"mother-son"`` and ``"mother-dau"``.
        They are the keys of the result.

    Examples
    --------
    With a real copy, call ``load_kinfacew("KinFaceW-II")``. Here two blank images stand in for one.

    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> import numpy as np
    >>> from PIL import Image
    >>> from scipy.io import savemat
    >>> from gdlbook.kinship import load_kinfacew
    >>> names = "fs_001_1.jpg", "fs_001_2.jpg"
    >>> rows = [[fold, kin, *names] for fold in range(1, 6) for kin in (1, 0)]
    >>> with TemporaryDirectory() as folder:
    ...     images, lists = Path(folder, "images/father-son"), Path(folder, "meta_data")
    ...     images.mkdir(parents=True)
    ...     lists.mkdir()
    ...     for name in names:
    ...         Image.new("RGB", (64, 64)).save(images / name)
    ...     savemat(lists / "fs_pairs.mat", {"pairs": np.array(rows, dtype=object)})
    ...     data = load_kinfacew(folder, relations=["father-son"])["father-son"]
    >>> data.parent.shape, data.fold.tolist()
    (torch.Size([10, 3, 64, 64]), [1, 1, 2, 2, 3, 3, 4, 4, 5, 5])
    """
    relations = [relations] if isinstance(relations, str) else relations
    if not relations or set(relations) - set(RELATIONS):
        raise ValueError(f"relations must be among {', '.join(RELATIONS)}, got {relations!r}")
    root = Path(folder).expanduser()
    if not (root / "meta_data").is_dir():
        raise FileNotFoundError(
            f"{root / 'meta_data'} is missing; pass the folder that holds images and meta_data, "
            f"as unpacked from kinfacew.com"
        )
    return {relation: _read_relation(root, relation) for relation in relations}


def _read_relation(root: Path, relation: str) -> Data:
    rows = _read_list(root / "meta_data" / f"{RELATIONS[relation]}_pairs.mat")
    fold, y, parents, children = zip(*rows, strict=True)
    folder = root / "images" / relation
    images = {name: _read_image(folder / name) for name in dict.fromkeys(parents + children)}
    return Data(
        parent=torch.stack([images[name] for name in parents]),
        child=torch.stack([images[name] for name in children]),
        y=torch.tensor(y, device="cpu"),
        fold=torch.tensor(fold, device="cpu"),
        names=list(zip(parents, children, strict=True)),
        num_nodes=len(rows),
    )


def _read_list(path: Path) -> list[tuple[int, int, str, str]]:
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing")
    try:
        cells = loadmat(path, variable_names=["pairs"])["pairs"]
        rows = [[cell.item() for cell in row] for row in cells]
    except Exception as error:  # SciPy raises half a dozen kinds, depending on the damage
        raise OSError(f"{path} is damaged, or has no cell array 'pairs': {error!r}") from error
    for number, row in enumerate(rows, 1):
        names = all(isinstance(name, str) and Path(name).name == name for name in row[2:])
        if len(row) != 4 or row[0] not in FOLDS or row[1] not in (0, 1) or not names:
            raise OSError(
                f"{path}, row {number}: expected a fold from 1 to 5, a label 0 or 1 and two "
                f"file names, got {row}"
            )
    for fold in FOLDS:
        if {row[1] for row in rows if row[0] == fold} != {0, 1}:
            raise OSError(f"{path}: fold {fold} must list both kin and strangers")
    return [(int(fold), int(y), parent, child) for fold, y, parent, child in rows]


def _read_image(path: Path) -> Tensor:
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing")
    try:
        with Image.open(path) as image:
            pixels = np.array(image.convert("RGB").resize((SIZE, SIZE)))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise OSError(f"{path} is damaged: {error}") from error
    return torch.from_numpy(pixels).permute(2, 0, 1)
