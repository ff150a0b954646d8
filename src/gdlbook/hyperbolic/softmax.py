"""The softmax layer of the Poincaré ball, whose logits are distances to hyperplanes."""

import torch
from torch import Tensor, nn

from gdlbook.hyperbolic.linear import as_input
from gdlbook.hyperbolic.space import Space


class HyperbolicSoftmax(nn.Module):
    r"""Logits ``(..., classes)`` for points ``(..., in_channels)``: one hyperplane per class.

    .. math:: \operatorname{logit}_k(x) = 2\|a_k\| \, d(x, H_{p_k, a_k})

    with the signed :func:`hyperplane_distance`. This is the multinomial logistic regression of
    Ganea, Bécigneul and Hofmann (2018); pass the result to ``cross_entropy``.

    ``normal`` holds the :math:`a_k` and ``offset`` holds :math:`\log_0 p_k`, so any optimiser will
    do and ``c`` may be learned. Parameters are float64, and the input is cast to them.

    Parameters
    ----------
    classes
        The number of classes, and so of hyperplanes.
    c
        The ball has curvature :math:`-c`. ``None`` gives the Euclidean limit,
        :math:`4\langle x - p_k, a_k\rangle`.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import HyperbolicSoftmax
    >>> layer = HyperbolicSoftmax(2, 3)
    >>> layer(torch.zeros(2)).softmax(-1).detach()
    tensor([0.3333, 0.3333, 0.3333], dtype=torch.float64)
    """

    def __init__(self, in_channels: int, classes: int, *, c: float | None = 1.0) -> None:
        super().__init__()
        self.space = Space(c)
        normal = torch.empty(classes, in_channels, dtype=torch.float64)
        self.normal = nn.Parameter(nn.init.xavier_uniform_(normal, gain=0.25))
        self.offset = nn.Parameter(torch.zeros_like(normal))

    def forward(self, x: Tensor, *, c: float | Tensor | None = None) -> Tensor:
        """Return logits, of shape ``(..., classes)``.

        Parameters
        ----------
        x
            Points in the ball, of shape ``(..., in_channels)``.
        c
            A number or a 0-d tensor, such as a learned one, to use in place of the layer's own
            ``c``. ``None`` keeps the layer's.
        """
        space = self.space if c is None else Space(c)
        return space.logits(as_input(x, self.normal), space.exp(self.offset), self.normal)

    def extra_repr(self) -> str:
        """The sizes and ``c``, as shown when the layer is printed."""
        return f"{self.normal.shape[1]}, {self.normal.shape[0]}, c={self.space.curvature}"
