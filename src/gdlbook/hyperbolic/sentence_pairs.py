"""Classify pairs of sentences with a recurrent network, in the ball or in flat space."""

import itertools
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor, nn

from gdlbook._checks import check_counts, check_disjoint
from gdlbook.hyperbolic.recurrent import HyperbolicGRU, HyperbolicRNN
from gdlbook.hyperbolic.softmax import HyperbolicSoftmax
from gdlbook.hyperbolic.space import Space
from gdlbook.metrics import accuracy_and_loss
from gdlbook.training import Fit, descend, fit, make_optimizer

Pairs = tuple[Tensor, Tensor, Tensor]

_CELLS: dict[str, Any] = {
    "rnn": HyperbolicRNN,
    "gru": HyperbolicGRU,
    "geodesic gru": partial(HyperbolicGRU, geodesic=True),
}


class PairClassifier(nn.Module):
    r"""Encode two sentences as points :math:`u` and :math:`v`, and classify the pair.

    A :class:`HyperbolicSoftmax` reads

    .. math:: \tanh^\otimes\big((W_1 \otimes u) \oplus (W_2 \otimes v) \oplus b
              \oplus (d(u, v) \otimes b_d)\big).

    The design follows Ganea, Bécigneul and Hofmann (2018), with changes for short training: both
    sentences go through one encoder, and the distance is not squared. The attribute ``words`` holds
    the words as tangent vectors, which is all that the encoder reads of them, so both twins train
    with the same optimiser.

    Parameters
    ----------
    words
        The size of the vocabulary. Words are numbered from 0.
    classes
        The number of labels that a pair can have.
    dim
        The number of coordinates of each word, and of the encoder's state.
    cell
        The encoder. ``"rnn"`` is :class:`HyperbolicRNN`, and ``"gru"`` the paper's
        :class:`HyperbolicGRU`. ``"geodesic gru"`` is that with ``geodesic=True``, whose state
        cannot run off to the boundary.
    c
        The ball has curvature :math:`-c`. ``None`` gives the Euclidean twin, which is the limit as
        :math:`c \to 0`.

    Examples
    --------
    Untrained, it has no opinion.

    >>> import torch
    >>> from gdlbook.hyperbolic import PairClassifier
    >>> first, second = torch.tensor([[4, 0, 7]]), torch.tensor([[4, 0, -1]])
    >>> PairClassifier(10, cell="rnn")(first, second).softmax(1).tolist()
    [[0.5, 0.5]]
    """

    def __init__(
        self,
        words: int,
        classes: int = 2,
        *,
        dim: int = 5,
        cell: Literal["rnn", "gru", "geodesic gru"] = "geodesic gru",
        c: float | None = 1.0,
    ) -> None:
        super().__init__()
        if cell not in _CELLS:
            raise ValueError(f"cell must be one of {list(_CELLS)}, got {cell!r}")
        self.space, self.encoder = Space(c), _CELLS[cell](dim, dim, c=c)
        # Random gates can send the state outwards from the first step, so start them all at 1/2.
        self.encoder.state_weight.data[:-1] = self.encoder.input_weight.data[:-1] = 0
        start = torch.randn(words, dim, dtype=torch.float64) / dim**0.5
        self.words = nn.Parameter(start)
        self.weight = nn.Parameter(start.new_zeros(2, dim, dim))
        self.bias = nn.Parameter(start.new_zeros(2, dim, 1))
        self.softmax = HyperbolicSoftmax(dim, classes, c=c)

    def encode(self, sentences: Tensor) -> Tensor:
        """Map each sentence to a point. The result has shape ``(batch, dim)``.

        Their lengths steer the loop, so sentences are best left on the CPU, wherever the model is.

        Parameters
        ----------
        sentences
            Word numbers of shape ``(batch, steps)``, padded at the end with -1.
        """
        sentences = sentences.cpu()
        real = sentences >= 0
        bad = (sentences < -1) | (sentences >= len(self.words))
        bad[:, 1:] |= real[:, 1:] & ~real[:, :-1]
        if bad.any():
            row = int(bad.nonzero()[0, 0])
            raise ValueError(
                f"a sentence is words from 0 to {len(self.words) - 1} and then any padding of -1, "
                f"got {sentences[row].tolist()}"
            )
        points = self.space.exp(self.words)
        x = points.index_select(0, sentences.clamp_min(0).flatten().to(points.device))
        return self.encoder(x.unflatten(0, sentences.shape), real.sum(1))

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        """Return logits ``(batch, classes)`` for two batches of sentences.

        Parameters
        ----------
        first
            Each pair's first sentence: word numbers of shape ``(batch, steps)``, padded at the end
            with -1.
        second
            Each pair's second sentence, of shape ``(batch, steps)``. Its ``steps`` may differ.
        """
        if first.dim() != 2 or second.dim() != 2 or len(first) != len(second):
            raise ValueError(
                f"first and second must have shapes (batch, steps) with one batch size, "
                f"got {tuple(first.shape)} and {tuple(second.shape)}"
            )
        space, steps = self.space, max(first.shape[1], second.shape[1])
        padded = [nn.functional.pad(s, (0, steps - s.shape[1]), value=-1) for s in (first, second)]
        states = self.encode(torch.cat(padded))
        pairs = torch.arange(len(states), device=states.device).view(2, -1)
        apart, chain = space.between(states, states, pairs), space.chain()
        mixed = chain.exp(self.weight @ space.log(states).unflatten(0, (2, -1)).mT)
        total = mixed[0] + mixed[1] + chain.exp(self.bias[0]) + chain.exp(apart * self.bias[1])
        return self.softmax(space.exp(chain.log(total).T.tanh()))


def sentence_pair_accuracy(model: nn.Module, pairs: Pairs) -> float:
    """The percentage of ``pairs`` that ``model`` gets right.

    Parameters
    ----------
    model
        Maps two batches of sentences to logits, as :class:`PairClassifier` does.
    pairs
        ``(first, second, labels)``: two tensors of word numbers, of shape ``(pairs, steps)``, and
        each pair's class, ``(pairs,)``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import PairClassifier, sentence_pair_accuracy
    >>> pairs = torch.tensor([[1], [1]]), torch.tensor([[1], [1]]), torch.tensor([0, 1])
    >>> sentence_pair_accuracy(PairClassifier(2), pairs)
    50.0
    """
    _check_pairs(pairs)
    return float(accuracy_and_loss(_logits(model, pairs), pairs[2])[0])


@torch.no_grad()
def _logits(model: nn.Module, pairs: Pairs) -> Tensor:
    batches = zip(*(part.split(4096) for part in pairs[:2]), strict=True)
    return torch.cat([model(first, second) for first, second in batches]).to(pairs[2].device)


def fit_sentence_pairs(
    model: PairClassifier,
    train: Pairs,
    val: Pairs,
    *,
    steps: int = 200,
    batch_size: int = 512,
    lr: float | None = None,
) -> Fit:
    """Train on ``train``, and keep the most accurate of ten evaluations on ``val``.

    The prediction is the logits of ``val``. The rate climbs to about ``lr`` in the first tenth of
    the steps and then falls to 0, and gradients are clipped to length 1. The history's epochs are
    steps.

    Parameters
    ----------
    model
        The classifier to train, in place.
    train
        ``(first, second, labels)``: two tensors of word numbers, of shape ``(pairs, steps)`` and
        padded at the end with -1, and each pair's class, ``(pairs,)``.
    val
        The validation pairs, in the same form.
    steps
        The number of Adam steps, each on one batch.
    batch_size
        The number of pairs in a batch.
    lr
        The peak learning rate. With ``None`` it is 0.1 for a GRU and 0.01 for an RNN, in either
        geometry; these were chosen on validation pairs of the noisy-prefix task.

    Examples
    --------
    >>> from gdlbook.datasets import noisy_prefixes
    >>> from gdlbook.hyperbolic import PairClassifier, fit_sentence_pairs
    >>> train, val = (noisy_prefixes(400, words=10, max_length=2, seed=seed) for seed in (0, 1))
    >>> fit = fit_sentence_pairs(PairClassifier(10), train, val, steps=30)
    >>> first, second, labels = val
    >>> float((fit.model(first, second).argmax(1) == labels).float().mean()) > 0.8
    True
    """
    check_counts(1, steps=steps, batch_size=batch_size)
    _check_pairs(train)
    _check_pairs(val)
    check_disjoint(train[:1], val[:1], "tensor")
    first, second, y = (part.cpu() for part in train)  # batches are cut here, and only sent over
    orders = (torch.randperm(len(y), device="cpu") for _ in itertools.count())
    batches = (batch for order in orders for batch in order.split(batch_size))
    if lr is None:
        lr = 0.1 if isinstance(model.encoder, HyperbolicGRU) else 0.01
    optimizer = make_optimizer(
        model.parameters(), lr=lr, schedule=lambda t: min(10 * (t + 1), steps - t) / steps, clip=1
    )

    def step() -> Tensor:
        i = next(batches)
        logits = model(first[i], second[i])
        return descend(optimizer, nn.functional.cross_entropy(logits, y[i].to(logits.device)))

    def evaluate() -> tuple[Tensor, Tensor]:
        return accuracy_and_loss(_logits(model, val), val[2])

    history = fit(step, evaluate, model=model, epochs=steps, evaluate_every=max(1, steps // 10))
    return Fit(_logits(model, val), history, model)


def _check_pairs(pairs: Pairs) -> None:
    first, second, y = pairs
    if y.dim() != 1 or not 0 < len(y) == len(first) == len(second):
        shapes = [tuple(part.shape) for part in pairs]
        raise ValueError(f"pairs need two sentences and one label each, got shapes {shapes}")
