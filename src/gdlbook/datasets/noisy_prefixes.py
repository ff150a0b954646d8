"""The synthetic noisy-prefix task of Ganea, Bécigneul and Hofmann (2018)."""

import numpy as np
import torch
from torch import Tensor

from gdlbook._checks import check_counts


def noisy_prefixes(
    pairs: int, *, noise: float = 0.1, words: int = 100, max_length: int = 20, seed: int = 0
) -> tuple[Tensor, Tensor, Tensor]:
    """Draw pairs of random sentences; in half of them the second is a noisy prefix of the first.

    Returns ``first`` and ``second``, word numbers of shape ``(pairs, max_length)`` padded with -1,
    and labels, which alternate between 1 and 0. The second sentence has a uniform length from 1 to
    ``max_length``, and the first a uniform length from there up. With label 1, the second copies
    the start of the first, and then some of its words are drawn afresh. With label 0 all its words
    are fresh.

    Parameters
    ----------
    pairs
        How many pairs of sentences to draw.
    noise
        The share of a prefix's words that is drawn afresh, from 0 to 1. Their number is rounded
        down.
    words
        The size of the vocabulary. Words are numbered from 0.
    max_length
        The most words in a sentence.

    Examples
    --------
    >>> from gdlbook.datasets import noisy_prefixes
    >>> first, second, y = noisy_prefixes(2, noise=0)
    >>> bool(((first[0] == second[0]) | (second[0] == -1)).all()), y
    (True, tensor([1, 0]))
    """
    if not 0 <= noise <= 1:
        raise ValueError(f"noise is a share of the words and must lie in [0, 1], got {noise}")
    check_counts(1, pairs=pairs, words=words, max_length=max_length)
    rng = np.random.default_rng(seed)
    y = 1 - np.arange(pairs) % 2
    short = rng.integers(1, max_length + 1, (pairs, 1))
    long = rng.integers(short, max_length + 1)
    first, fresh = rng.integers(words, size=(2, pairs, max_length))
    place = np.arange(max_length)
    # Rank the places of each prefix at random, and redraw the lowest. 1e-9 guards the rounding.
    rank = (rng.random(first.shape) + (place >= short)).argsort(1).argsort(1)
    redrawn = (rank < np.floor(noise * short + 1e-9)) | (y[:, None] == 0)
    second = np.where(place < short, np.where(redrawn, fresh, first), -1)
    first = np.where(place < long, first, -1)
    return torch.from_numpy(first), torch.from_numpy(second), torch.from_numpy(y)
