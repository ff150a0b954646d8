"""Cayley filters: rational functions of the Laplacian that zoom in on its low frequencies."""

import math
from typing import Literal
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from gdlbook._checks import check_size
from gdlbook.graph import Graph, as_graph
from gdlbook.nn import checked_input, glorot
from gdlbook.sparse import Features, SparseMatrix
from gdlbook.spectral.eigen import MAX_DENSE_NODES
from gdlbook.spectral.fourier import FourierBasis

Kind = Literal["normalized", "combinatorial"]

_BASES: WeakKeyDictionary[Graph, dict[Kind, FourierBasis]] = WeakKeyDictionary()


def cayley_map(t: Tensor) -> Tensor:
    r"""Return :math:`\mathcal C(t) = (t - i) / (t + i)`, on the unit circle for real t.

    >>> cayley_map(torch.tensor([0., 1.])).tolist() == [-1, -1j]
    True
    """
    return (t - 1j) / (t + 1j)


def cayley_transform(
    graph: Graph | Tensor,
    x: Tensor,
    zoom: Tensor | float,
    *,
    steps: int | None,
    kind: Kind = "normalized",
) -> Tensor:
    r"""Return the complex :math:`y` that solves :math:`(hL + iI)\,y = (hL - iI)\,x`.

    ``x`` has shape ``(nodes, ...)`` and ``zoom`` is :math:`h`. Jacobi's method takes ``steps + 1``
    sparse products, of :math:`O(m)` per column. With the normalised Laplacian, its error is at most
    :math:`(h / \sqrt{h^2 + 1})^{\text{steps} + 1} \|x\|`, so a strong zoom needs many steps.
    ``steps=None`` is exact: it works in the Fourier basis, which is found once per graph and
    is limited to 10,000 nodes.

    >>> edge = torch.tensor([[0, 1], [1, 0]])
    >>> y = cayley_transform(edge, torch.tensor([1., 0.]), 0.5, steps=30)
    >>> y.real.round(decimals=3), y.imag.round(decimals=3)
    (tensor([-0.5000, -0.5000]), tensor([-0.5000,  0.5000]))
    """
    _check(zoom, steps, kind)
    graph = as_graph(graph, len(x))
    if steps is None:
        return _exact(graph, x, zoom, kind)
    laplacian = graph.laplacian(kind)

    def without_diagonal() -> SparseMatrix:
        rows, columns, values = laplacian.entries()
        return laplacian.with_values(values * (rows != columns))

    rest = graph.operator(("off_diagonal", kind), without_diagonal)
    diagonal = x.real.new_ones(1)
    if kind == "combinatorial":
        diagonal = -rest.row_sums().to(diagonal.dtype)
    inverse = 1 / (zoom * diagonal.view(-1, *[1] * (x.dim() - 1)) + 1j)
    pull = -zoom * inverse
    y = start = (zoom * (laplacian @ x) - 1j * x) * inverse
    for _ in range(steps):
        y = torch.addcmul(start, pull, rest @ y)
    return y


def _exact(graph: Graph, x: Tensor, zoom: Tensor | float, kind: Kind) -> Tensor:
    if graph.edge_weight.requires_grad:
        raise ValueError("the exact solve passes no gradient to edge weights; give a steps count")
    bases = _BASES.setdefault(graph, {})
    if kind not in bases:
        advice = "give a number of Jacobi steps"
        check_size("an exact Cayley transform", graph.num_nodes, MAX_DENSE_NODES, instead=advice)
        with torch.inference_mode(False):  # the basis may later serve training
            bases[kind] = FourierBasis(graph, kind=kind)
    basis = bases[kind]
    gain = cayley_map(zoom * basis.frequencies.to(x.real.dtype)).view(-1, *[1] * (x.dim() - 1))
    # The modes are real, so real and imaginary parts can pass through them as channels.
    if x.is_complex():
        spectrum = torch.view_as_complex(basis.transform(torch.view_as_real(x.resolve_conj())))
    else:
        spectrum = basis.transform(x)
    return torch.view_as_complex(basis.inverse(torch.view_as_real(gain * spectrum)))


def _check(zoom: Tensor | float, steps: int | None, kind: Kind) -> None:
    # A learned zoom is not read, since that would wait for the device.
    if not isinstance(zoom, Tensor) and not 0 < zoom < math.inf:
        raise ValueError(f"zoom must be positive and finite, got {zoom}")
    if steps is not None and steps < 0:
        raise ValueError(f"steps must be at least 0, or None for an exact solve, got {steps}")
    if kind not in ("normalized", "combinatorial"):
        raise ValueError(f"kind must be 'normalized' or 'combinatorial', got {kind!r}")


class CayleyConv(nn.Module):
    r"""The CayleyNet layer (Levie et al., 2017), with a learned zoom :math:`h > 0`.

    .. math:: Y = X W_0 + 2 \operatorname{Re} \sum_{j=1}^{r} \mathcal C(hL)^j X W_j + b

    ``order`` is :math:`r`. ``weight[:, 0]`` is :math:`W_0`; ``weight[:, 2j - 1]`` and
    ``weight[:, 2j]`` are the real and imaginary parts of :math:`W_j`. ``zoom`` is the first value
    of :math:`h`, and ``steps`` and ``kind`` are those of :func:`cayley_transform`. With Jacobi
    steps the layer reaches ``order * (steps + 1)`` hops, and learns to use its inexact solves:
    keep ``steps`` the same after training. ``x`` is as for :class:`ChebConv`.

    >>> CayleyConv(4, 2)(torch.ones(2, 4), torch.tensor([[0, 1], [1, 0]])).shape
    torch.Size([2, 2])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        order: int = 1,
        *,
        zoom: float = 1.0,
        steps: int | None = 10,
        kind: Kind = "normalized",
        bias: bool = True,
    ):
        super().__init__()
        _check(zoom, steps, kind)
        if order < 1:
            raise ValueError(f"order must be at least 1, got {order}")
        self.order, self.steps, self.kind = order, steps, kind
        terms = 2 * order + 1
        self.weight = glorot(
            in_channels, terms, out_channels, fan_in=terms * in_channels, fan_out=out_channels
        )
        # Learning the logarithm keeps the zoom positive, and lets it move by factors.
        self.log_zoom = nn.Parameter(torch.tensor(math.log(zoom)))
        self.bias = nn.Parameter(torch.zeros(out_channels)) if bias else None

    @property
    def zoom(self) -> Tensor:
        """The current :math:`h`."""
        return self.log_zoom.exp()

    def forward(self, x: Features, graph: Graph | Tensor) -> Tensor:
        in_channels, terms, out_channels = self.weight.shape
        x = checked_input(x, in_channels)
        graph, zoom = as_graph(graph, x.shape[0]), self.zoom

        def rotate(z: Tensor) -> Tensor:
            return cayley_transform(graph, z, zoom, steps=self.steps, kind=self.kind)

        # As in ChebConv, the solves run on the narrower side.
        if isinstance(x, Tensor) and in_channels < out_channels:
            parts, z = [x], x
            for _ in range(self.order):
                z = rotate(z)
                parts += [2 * z.real, -2 * z.imag]
            y = torch.cat(parts, dim=-1) @ self.weight.transpose(0, 1).flatten(0, 1)
        else:
            parts = list((x @ self.weight.flatten(1)).chunk(terms, dim=-1))
            z = torch.zeros_like(parts[0])
            for j in range(self.order, 0, -1):  # Horner's rule
                z = rotate(z + torch.complex(parts[2 * j - 1], parts[2 * j]))
            y = parts[0] + 2 * z.real
        return y if self.bias is None else y + self.bias
