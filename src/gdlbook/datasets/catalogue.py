"""The list of data sets: how to load each, and whom to credit."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

BUNDLED = Path(__file__).parent / "bundled"

Loader = TypeVar("Loader", bound=Callable[..., Any])


@dataclass(frozen=True)
class Entry:
    """One data set, as the data page shows it."""

    loader: Callable[..., Any]
    about: str
    licence: str
    credit: str
    download: bool


CATALOGUE: dict[str, Entry] = {}


def register(
    name: str, *, about: str, licence: str, credit: str, download: bool = False
) -> Callable[[Loader], Loader]:
    """Enter the decorated loader in the catalogue."""

    def enter(loader: Loader) -> Loader:
        CATALOGUE[name] = Entry(loader, about, licence, credit, download)
        return loader

    return enter


def load(name: str, **options: Any) -> Any:
    """Load a data set by name, as a fresh object on the CPU.

    Graphs are PyG ``Data`` with features as published, not normalised. The data page lists every
    set and its options.

    Parameters
    ----------
    name
        A key of ``CATALOGUE``, in any letter case, such as ``"citeseer"``.
    **options
        That data set's own options, such as ``pairs=100`` for ``"families"``.

    Examples
    --------
    >>> from gdlbook.datasets import load
    >>> data = load("citeseer")
    >>> data.num_nodes, int(data.train_mask.sum())
    (3327, 120)
    """
    if name.lower() not in CATALOGUE:
        raise ValueError(f"no data set {name!r}; choose from {', '.join(sorted(CATALOGUE))}")
    loader = CATALOGUE[name.lower()].loader
    known = inspect.signature(loader).parameters
    if unknown := ", ".join(sorted(options.keys() - known.keys())):
        raise TypeError(f"{name} has no option {unknown}; it takes {', '.join(known) or 'none'}")
    return loader(**options)


def bundled_arrays(name: str) -> dict[str, np.ndarray]:
    """Read ``bundled/<name>.npz``, which holds no pickles."""
    with np.load(BUNDLED / f"{name}.npz", allow_pickle=False) as arrays:
        return dict(arrays)
