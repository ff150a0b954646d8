"""Attention that matches by hyperbolic distance and averages by the Einstein midpoint."""

import math
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from gdlbook._checks import check_size
from gdlbook.hyperbolic.ball import expmap0, logmap0
from gdlbook.hyperbolic.boundary import curvature_value
from gdlbook.hyperbolic.distances import pairwise_distance
from gdlbook.hyperbolic.midpoint import einstein_midpoint

Squash = Literal["softmax", "sigmoid"]


def hyperbolic_attention(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    *,
    beta: float | Tensor = 1.0,
    offset: float | Tensor = 0.0,
    mask: Tensor | None = None,
    squash: Squash = "softmax",
    c: float | Tensor = 1.0,
) -> tuple[Tensor, Tensor]:
    r"""Return each query's midpoint of the values, and the weights (Gulcehre et al., 2019).

    The weights are the softmax over :math:`j`, or the sigmoid, of
    :math:`-\beta\, d(q_i, k_j) - \text{offset}`. A softmax cancels the offset.

    The midpoints have shape ``(..., n, e)``, and the weights ``(..., n, m)``. Time is
    :math:`O(nm(d + e))`. The weights are dense, and limited to 250 million.

    Parameters
    ----------
    queries
        The points in the ball that attend, of shape ``(..., n, d)``.
    keys
        The points in the ball that the queries are compared with, of shape ``(..., m, d)``.
    values
        The points in the ball to average, one for each key, of shape ``(..., m, e)``.
    beta
        The inverse temperature :math:`\beta`: the larger, the more the nearest keys count. A tensor
        must broadcast to the shape of the weights.
    offset
        Subtracted before the sigmoid, so a larger one lowers every weight. A number or a tensor,
        like ``beta``.
    mask
        Boolean, true where a query may look, and broadcast to shape ``(..., n, m)``. A query that
        may look nowhere gets the origin. With ``None``, every query sees every key.
    squash
        ``"softmax"`` makes each query's weights sum to 1. ``"sigmoid"`` weighs each key by itself.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import hyperbolic_attention
    >>> keys = torch.tensor([[0.], [0.8]])
    >>> hyperbolic_attention(torch.tensor([[0.5]]), keys, keys)
    (tensor([[0.5000]]), tensor([[0.5000, 0.5000]]))
    """
    if squash not in ("softmax", "sigmoid"):
        raise ValueError(f"squash must be 'softmax' or 'sigmoid', got {squash!r}")
    if mask is not None and mask.dtype != torch.bool:
        raise TypeError(f"mask must be Boolean, true where a query may look; got {mask.dtype}")
    batch = np.broadcast_shapes(queries.shape[:-2], keys.shape[:-2])
    size = math.prod((*batch, *queries.shape[-2:-1], *keys.shape[-2:-1]))
    instead = "attend along the edges of a graph with HGCNConv(attention=True)"
    check_size("dense attention", size, 250_000_000, unit="weights", instead=instead)

    logits = pairwise_distance(queries, keys, c) * -beta
    if squash == "sigmoid":
        weights = (logits - offset).sigmoid()
    elif mask is None:
        weights = logits.softmax(-1)
    else:  # a finite floor, so that a row with nothing to see gives no NaN
        weights = logits.where(mask, torch.finfo(logits.dtype).min).softmax(-1)
    weights = weights if mask is None else weights * mask
    return einstein_midpoint(values, weights, c=c), weights


class HyperbolicAttention(nn.Module):
    r"""Multi-head self-attention in the ball, between ordinary vectors in and out.

    A linear map gives each head its queries, keys and values. Each such vector :math:`a` is read
    as the point :math:`\exp_0(a/2)`, which lies :math:`\|a\|` from the origin. The heads'
    midpoints are mapped back and concatenated. Each head learns its own :math:`\beta` and, for the
    sigmoid, its offset. The geometry runs in float64.

    Parameters
    ----------
    out_channels
        The number of output features, over all the heads together.
    heads
        The number of attention heads. It must divide ``out_channels``.
    squash
        How distances become weights, ``"softmax"`` or ``"sigmoid"``: see
        :func:`hyperbolic_attention`.
    c
        The ball has the fixed curvature :math:`-c`. A positive number.

    Examples
    --------
    Here queries, keys and values are all the input, so each token leans towards itself.

    >>> import torch
    >>> from torch import nn
    >>> from gdlbook.hyperbolic import HyperbolicAttention
    >>> layer = HyperbolicAttention(1, 1)
    >>> _ = nn.init.ones_(layer.project.weight), nn.init.zeros_(layer.project.bias)
    >>> layer(torch.tensor([[0.], [1.]])).detach()
    tensor([[0.2831], [0.7169]])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        heads: int = 1,
        squash: Squash = "softmax",
        c: float = 1.0,
    ) -> None:
        super().__init__()
        if heads < 1 or out_channels % heads:
            raise ValueError(f"heads={heads} must divide out_channels={out_channels}")
        self.project = nn.Linear(in_channels, 3 * out_channels)
        self.log_beta = nn.Parameter(torch.zeros(heads, 1, 1))
        self.offset = nn.Parameter(torch.zeros(heads, 1, 1)) if squash == "sigmoid" else 0.0
        self.heads, self.squash, self.c = heads, squash, curvature_value(c)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        """Return each token's new features, of shape ``(..., tokens, out_channels)``.

        Parameters
        ----------
        x
            The tokens' features, of shape ``(..., tokens, in_channels)``.
        mask
            Boolean, of shape ``(..., tokens, tokens)``: true where the row's token may attend to
            the column's. With ``None``, every token sees all.
        """
        if x.dim() < 2 or x.shape[-1] != self.project.in_features:
            width = self.project.in_features
            raise ValueError(f"expected x of shape (..., n, {width}), got {tuple(x.shape)}")
        vectors = self.project(x).unflatten(-1, (3 * self.heads, -1)).transpose(-2, -3)
        queries, keys, values = expmap0(vectors.double() / 2, c=self.c).chunk(3, -3)
        midpoints, _ = hyperbolic_attention(
            queries,
            keys,
            values,
            beta=self.log_beta.exp(),
            offset=self.offset,
            mask=None if mask is None else torch.atleast_2d(mask).unsqueeze(-3),
            squash=self.squash,
            c=self.c,
        )
        return 2 * logmap0(midpoints, c=self.c).transpose(-2, -3).flatten(-2).to(x.dtype)
