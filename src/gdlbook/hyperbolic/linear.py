"""The linear layer of the Poincaré ball: a Möbius matrix product and a Möbius bias."""

import torch
from torch import Tensor, nn

from gdlbook.hyperbolic.ball import expmap0, mobius_add, mobius_matvec
from gdlbook.hyperbolic.boundary import curvature_value


class MobiusLinear(nn.Module):
    r"""Map points ``(..., in_channels)`` to points ``(..., out_channels)``.

    .. math:: x \mapsto (W \otimes x) \oplus \exp_0(b)

    Ganea, Bécigneul and Hofmann (2018). As :math:`c \to 0` this becomes :math:`Wx + b`. The bias is
    stored as a tangent vector at the origin, so any optimiser will do and ``c`` may be learned.
    Parameters are float64, and the input is cast to them. The cost is that of the matrix product.

    Parameters
    ----------
    c
        The ball has curvature :math:`-c`. A positive number; to learn it, pass it to ``forward``.
    bias
        Whether to add the Möbius bias :math:`\exp_0(b)`.
    dropout
        The probability with which each entry of :math:`W` is zeroed during training. Dropping
        coordinates of a point could push it out of the ball.

    Examples
    --------
    >>> import torch
    >>> from torch import nn
    >>> from gdlbook.hyperbolic import MobiusLinear
    >>> layer = MobiusLinear(1, 1)
    >>> _ = nn.init.constant_(layer.weight, 2)
    >>> layer(torch.tensor([0.5])).detach()
    tensor([0.8000], dtype=torch.float64)
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        c: float = 1.0,
        bias: bool = True,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        if not 0 <= dropout < 1:
            raise ValueError(f"dropout must lie in [0, 1), got {dropout}")
        self.c, self.dropout = curvature_value(c), dropout
        weight = torch.empty(out_channels, in_channels, dtype=torch.float64)
        self.weight = nn.Parameter(nn.init.xavier_uniform_(weight))
        self.bias = nn.Parameter(weight.new_zeros(out_channels)) if bias else None

    def forward(self, x: Tensor, *, c: float | Tensor | None = None) -> Tensor:
        """Return points in the ball, of shape ``(..., out_channels)``.

        Parameters
        ----------
        x
            Points in the ball, of shape ``(..., in_channels)``.
        c
            A number or a 0-d tensor, such as a learned one, to use in place of the layer's own
            ``c``. ``None`` keeps the layer's.
        """
        c = self.c if c is None else c
        weight = nn.functional.dropout(self.weight, self.dropout, self.training)
        y = mobius_matvec(weight, as_input(x, weight), c=c)
        return y if self.bias is None else mobius_add(y, expmap0(self.bias, c=c), c=c)

    def extra_repr(self) -> str:
        """The widths and ``c``, as shown when the layer is printed."""
        return f"{self.weight.shape[1]}, {self.weight.shape[0]}, c={self.c:g}"


def as_input(x: Tensor, weight: Tensor) -> Tensor:
    """Cast ``x`` to the dtype of ``weight``, having checked that their last axes match."""
    if x.shape[-1:] != weight.shape[-1:]:
        raise ValueError(
            f"this layer takes points with {weight.shape[-1]} coordinates on the last axis, "
            f"got shape {tuple(x.shape)}"
        )
    return x.to(weight.dtype)
