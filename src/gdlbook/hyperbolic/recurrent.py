"""The hyperbolic RNN and GRU of Ganea, Bécigneul and Hofmann (2018), and their Euclidean twins."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from gdlbook.hyperbolic._chain import Chain, Point
from gdlbook.hyperbolic.linear import as_input
from gdlbook.hyperbolic.space import Space

# One matrix, or one point, for each group of maps.
Weights = Sequence[Tensor]
Terms = Sequence[Any]


class _Recurrent(nn.Module):
    """The parameters and the loop. A subclass says how many maps it has, and how to step."""

    # One entry per group of maps that can be computed together.
    groups: list[int]

    def __init__(
        self,
        in_channels: int,
        hidden: int,
        *,
        c: float | None = 1.0,
        activation: Callable[[Tensor], Tensor] | None = torch.tanh,
    ) -> None:
        super().__init__()
        self.space, self.activation = Space(c), activation
        maps = sum(self.groups)
        self.bias = nn.Parameter(torch.zeros(maps, hidden, dtype=torch.float64))
        self.state_weight = nn.Parameter(self.bias.new_empty(maps, hidden, hidden))
        self.input_weight = nn.Parameter(self.bias.new_empty(maps, hidden, in_channels))
        for weights in self.state_weight.data, self.input_weight.data:
            for gate in weights[:-1]:
                nn.init.xavier_uniform_(gate)
            # Starting as a plain sum of the inputs, the state remembers the first of them.
            (nn.init.eye_ if weights.shape[1] == weights.shape[2] else nn.init.orthogonal_)(
                weights[-1]
            )

    def forward(
        self, x: Tensor, lengths: Tensor | None = None, *, every_step: bool = False
    ) -> Tensor:
        """Read each sequence, and return its last state, of shape ``(batch, hidden)``.

        The state starts at the origin. The cost is linear in the words read.

        Parameters
        ----------
        x
            Points in the ball, of shape ``(batch, steps, in_channels)``.
        lengths
            The steps in each sequence, of shape ``(batch,)``; what follows is never read. With
            ``None``, all steps are read.
        every_step
            Return ``(batch, steps, hidden)`` instead, in which a finished sequence keeps its last
            state.
        """
        x = as_input(x, self.input_weight)
        lengths = _checked_lengths(x, lengths)
        # Pack the words step by step, longest sequence first, so that each step works on the
        # unfinished sequences alone. torch.func cannot differentiate pack_padded_sequence.
        steps, order = torch.arange(x.shape[1], device="cpu"), lengths.argsort(descending=True)
        running = steps[:, None] < lengths[order]
        words = (order * len(steps) + steps[:, None])[running].to(x.device)
        sizes = running.sum(1)[: int(lengths.max())]
        tangents = self._read(
            self.space.log(x.flatten(0, 1).index_select(0, words)), sizes.tolist()
        )

        last = lengths[:, None] - 1
        wanted = steps.minimum(last) if every_step else last
        rows = (sizes.cumsum(0) - sizes)[wanted] + order.argsort()[:, None]
        states = self.space.exp(tangents[rows.to(x.device)])
        return states if every_step else states[:, 0]

    def _read(self, tangents: Tensor, sizes: list[int]) -> Tensor:
        """Map packed inputs to packed states, both as tangent vectors at the origin."""
        space = self.space.chain()
        # The terms that do not involve the state are computed for all steps at once.
        weights = self.state_weight.split(self.groups)
        biases = space.exp(self.bias[..., None]).split(self.groups, 0)
        inputs = [
            space.exp(weight @ tangents.T.contiguous()).split(sizes, -1)
            for weight in self.input_weight.split(self.groups)
        ]
        tangent = tangents.new_zeros(1, self.bias.shape[1], sizes[0])
        h, states = space.exp(tangent), []
        for size, *terms in zip(sizes, *inputs, strict=True):
            if size < tangent.shape[-1]:
                h, tangent = h[..., :size], tangent[..., :size]
            h, tangent = space.project(self.step(space, h, tangent, weights, terms, biases))
            states.append(tangent)
        return torch.cat(states, -1)[0].T

    def step(
        self, space: Chain[Point], h: Point, log_h: Tensor, w: Weights, ux: Terms, b: Terms
    ) -> Point:
        """Return the next state."""
        raise NotImplementedError

    def _activate(self, space: Chain[Point], point: Point) -> Point:
        return point if self.activation is None else space.exp(self.activation(space.log(point)))

    def extra_repr(self) -> str:
        return f"{self.input_weight.shape[2]}, {self.bias.shape[1]}, c={self.space.curvature}"


class HyperbolicRNN(_Recurrent):
    r"""Read sequences of points into one point each.

    .. math:: h' = \varphi^\otimes\big((W \otimes h) \oplus (U \otimes x) \oplus b\big),
              \qquad \varphi^\otimes = \exp_0 \circ \varphi \circ \log_0

    Biases are stored as tangent vectors at the origin, so any optimiser will do. Parameters are
    float64, and the input is cast to them.

    ``rnn(x, lengths)`` reads points of shape ``(batch, steps, in_channels)``, and returns each
    sequence's last state, of shape ``(batch, hidden)``. Sequence ``i`` ends after ``lengths[i]``
    steps, by default all. ``every_step=True`` returns all states, ``(batch, steps, hidden)``.

    Parameters
    ----------
    in_channels
        The number of coordinates of each input point.
    hidden
        The number of coordinates of the state.
    c
        The ball has curvature :math:`-c`. ``None`` gives the Euclidean twin,
        :math:`\varphi(Wh + Ux + b)`, with the same parameters.
    activation
        The function :math:`\varphi`. With tanh, states stay within :math:`2\sqrt{\text{hidden}}` of
        the origin. With ``None`` there is no activation, and they can drift out of range, which
        gives a :class:`SaturationWarning`.

    Examples
    --------
    Square matrices start as the identity, so this state is the Möbius sum of the inputs.

    >>> import torch
    >>> from gdlbook.hyperbolic import HyperbolicRNN
    >>> rnn = HyperbolicRNN(1, 1, activation=None)
    >>> rnn(torch.full((2, 3, 1), 0.5), torch.tensor([1, 2])).detach()
    tensor([[0.5000], [0.8000]], dtype=torch.float64)
    """

    groups = [1]

    def step(
        self, space: Chain[Point], h: Point, log_h: Tensor, w: Weights, ux: Terms, b: Terms
    ) -> Point:
        r"""Return the next state. Between points of the ball, ``+`` is Möbius addition.

        Parameters
        ----------
        space
            The geometry, whose ``exp`` and ``log`` are the maps at the origin.
        h
            The present states: points, one in each column, of shape ``(1, hidden, batch)``.
        log_h
            Their tangent vectors :math:`\log_0 h`, of the same shape.
        w
            A sequence of one item: :math:`W`, of shape ``(1, hidden, hidden)``.
        ux
            Likewise the points :math:`U \otimes x` for this step's inputs, shaped like ``h``.
        b
            Likewise the bias, as a point, of shape ``(1, hidden, 1)``.
        """
        return self._activate(space, space.exp(w[0] @ log_h) + ux[0] + b[0])


class HyperbolicGRU(_Recurrent):
    r"""A :class:`HyperbolicRNN` with gates, which is called in the same way.

    With :math:`F(h, x) = (W \otimes h) \oplus (U \otimes x) \oplus b` and three sets of
    parameters, stored in the order reset, update, candidate:

    .. math::
        r &= \sigma(\log_0 F_r(h, x)), \qquad z = \sigma(\log_0 F_z(h, x)) \\
        \tilde h &= \varphi^\otimes(F_h(\operatorname{diag}(r) \otimes h, x)) \\
        h' &= h \oplus \big(\operatorname{diag}(z) \otimes ((-h) \oplus \tilde h)\big)

    The Euclidean twin differs from ``torch.nn.GRU``, which applies :math:`r` after :math:`W` and
    keeps the old state at :math:`z = 1`.

    A gate that differs between coordinates bends the step away from :math:`\tilde h`, and in the
    ball that can carry the state outwards, whatever the activation. At :func:`max_distance` it is
    pulled back, with a :class:`SaturationWarning`.

    Parameters
    ----------
    in_channels
        The number of coordinates of each input point.
    hidden
        The number of coordinates of the state.
    c
        The ball has curvature :math:`-c`. ``None`` gives the Euclidean twin.
    activation
        The function :math:`\varphi` that makes the candidate :math:`\tilde h`, or ``None`` for
        none.
    geodesic
        Depart from the paper by using the mean of :math:`z` for all coordinates. The state then
        moves straight towards :math:`\tilde h`, and is never farther out than the farthest
        candidate.

    Examples
    --------
    With its gates half open, the state goes half of the way from the origin to the first word.

    >>> import torch
    >>> from torch import nn
    >>> from gdlbook.hyperbolic import HyperbolicGRU
    >>> gru = HyperbolicGRU(1, 1, activation=None)
    >>> _ = nn.init.zeros_(gru.input_weight[:2])
    >>> gru(torch.tensor([[[0.8]]])).detach()
    tensor([[0.5000]], dtype=torch.float64)
    """

    groups = [2, 1]

    def __init__(
        self,
        in_channels: int,
        hidden: int,
        *,
        c: float | None = 1.0,
        activation: Callable[[Tensor], Tensor] | None = torch.tanh,
        geodesic: bool = False,
    ) -> None:
        super().__init__(in_channels, hidden, c=c, activation=activation)
        self.geodesic = geodesic

    def step(
        self, space: Chain[Point], h: Point, log_h: Tensor, w: Weights, ux: Terms, b: Terms
    ) -> Point:
        r"""Return the next state. Between points of the ball, ``+`` is Möbius addition.

        Parameters
        ----------
        space
            The geometry, whose ``exp`` and ``log`` are the maps at the origin.
        h
            The present states: points, one in each column, of shape ``(1, hidden, batch)``.
        log_h
            Their tangent vectors :math:`\log_0 h`, of the same shape.
        w
            The matrices :math:`W`: first both gates', of shape ``(2, hidden, hidden)``, and then
            the candidate's, ``(1, hidden, hidden)``.
        ux
            The points :math:`U \otimes x` for this step's inputs, in the same two groups.
        b
            The biases, as points, in the same two groups.
        """
        exp, log = space.exp, space.log
        r, z = log(exp(w[0] @ log_h) + ux[0] + b[0]).sigmoid().chunk(2)  # both gates at once
        z = z.mean(-2, keepdim=True) if self.geodesic else z
        candidate = self._activate(space, exp(w[1] @ (r * log_h)) + ux[1] + b[1])
        return h + exp(z * log(-h + candidate))


def _checked_lengths(x: Tensor, lengths: Tensor | None) -> Tensor:
    if x.dim() != 3 or 0 in x.shape:
        raise ValueError(f"x must be a non-empty (batch, steps, channels), got {tuple(x.shape)}")
    batch, steps = x.shape[:2]
    if lengths is None:
        return torch.full((batch,), steps, device="cpu")
    if lengths.shape != (batch,) or lengths.is_floating_point() or lengths.dtype == torch.bool:
        raise ValueError(
            f"lengths must be {batch} integers, got {lengths.dtype} of shape {tuple(lengths.shape)}"
        )
    lengths = lengths.cpu().long()
    if (bad := (lengths < 1) | (lengths > steps)).any():
        i = int(bad.nonzero()[0])
        raise ValueError(f"sequence {i} has length {int(lengths[i])}, outside 1 to {steps}")
    return lengths
