"""Cayley filters: rational functions of the Laplacian that zoom in on its low frequencies."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn

from gdlbook._checks import check_counts, check_size
from gdlbook.graph import Graph, GraphLike, as_graph
from gdlbook.nn import GraphLayer, glorot_
from gdlbook.sparse import Features, SparseMatrix
from gdlbook.spectral.eigen import MAX_DENSE_NODES
from gdlbook.spectral.fourier import FourierBasis

Kind = Literal["normalized", "combinatorial"]


def cayley_map(t: Tensor) -> Tensor:
    r"""Return :math:`\mathcal C(t) = (t - i) / (t + i)`, on the unit circle for real t.

    Parameters
    ----------
    t
        Numbers of any shape, such as zoomed frequencies. The result is complex, of the same shape.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spectral import cayley_map
    >>> cayley_map(torch.tensor([0., 1.])).tolist() == [-1, -1j]
    True
    """
    return (t - 1j) / (t + 1j)


def cayley_transform(
    graph: GraphLike,
    x: Tensor,
    zoom: Tensor | float,
    *,
    steps: int | None,
    kind: Kind = "normalized",
) -> Tensor:
    r"""Return the complex :math:`y` that solves :math:`(hL + iI)\,y = (hL - iI)\,x`.

    Jacobi's method takes ``steps + 1`` sparse products, of :math:`O(m)` per column. With the
    normalised Laplacian, its error is at most
    :math:`(h / \sqrt{h^2 + 1})^{\text{steps} + 1} \|x\|`, so a strong zoom needs many steps.

    Parameters
    ----------
    graph
        An undirected :class:`~gdlbook.graph.Graph`, PyG ``Data`` or ``edge_index``.
    x
        A real or complex signal, of shape ``(nodes, ...)``. The result has the same shape.
    zoom
        The spectral zoom :math:`h`: a positive number, or a 0-d tensor that may be learned.
    steps
        The number of Jacobi iterations. ``None`` is exact: it works in the Fourier basis, which is
        found once per graph and is limited to 10,000 nodes.
    kind
        Which Laplacian :math:`L` is: ``"normalized"`` or ``"combinatorial"``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spectral import cayley_transform
    >>> edge = torch.tensor([[0, 1], [1, 0]])
    >>> y = cayley_transform(edge, torch.tensor([1., 0.]), 0.5, steps=30)
    >>> y.real.round(decimals=3), y.imag.round(decimals=3)
    (tensor([-0.5000, -0.5000]), tensor([-0.5000,  0.5000]))
    """
    _check(zoom, steps, kind)
    graph = as_graph(graph, len(x))
    if steps is None:
        return _exact(_basis(graph, kind), x, zoom)
    return _jacobi(*_split_laplacian(graph, kind), x, zoom, steps)


def _jacobi(d: Tensor, w: SparseMatrix, x: Tensor, zoom: Tensor | float, steps: int) -> Tensor:
    """With L = D - W, iterate y = (hD + i)⁻¹ (b + hWy), where b = (hL - i) x."""
    d = d.to(x.real.dtype).view(-1, *[1] * (x.dim() - 1))
    inverse = 1 / (zoom * d + 1j)
    y = start = inverse * (zoom * (d * x - w @ x) - 1j * x)
    share = zoom * inverse
    for _ in range(steps):
        y = torch.addcmul(start, share, w @ y)
    return y


def _split_laplacian(graph: Graph, kind: Kind) -> tuple[Tensor, SparseMatrix]:
    """The diagonal D of the Laplacian, and the rest of it, W = D - L."""
    graph.require_undirected("the Laplacian")

    def build() -> tuple[Tensor, SparseMatrix]:
        plain = graph.without_self_loops()
        if kind == "combinatorial":
            return plain.degree, plain.adjacency
        return plain.edge_weight.new_ones(1), plain.normalized()

    return graph.operator(("split Laplacian", kind), build)


def _exact(basis: FourierBasis, x: Tensor, zoom: Tensor | float) -> Tensor:
    """Multiply each frequency's component by the Cayley map of that frequency."""
    gain = cayley_map(zoom * basis.frequencies.to(x.real.dtype))
    return basis.inverse(gain.view(-1, *[1] * (x.dim() - 1)) * basis.transform(x))


def _basis(graph: Graph, kind: Kind) -> FourierBasis:
    if graph.edge_weight.requires_grad:
        raise ValueError("the exact solve passes no gradient to edge weights; give a steps count")
    advice = "give a number of Jacobi steps"
    check_size("an exact Cayley transform", graph.num_nodes, MAX_DENSE_NODES, instead=advice)
    return graph.operator(("Fourier basis", kind), lambda: FourierBasis(graph, kind=kind))


def _check(zoom: Tensor | float, steps: int | None, kind: Kind) -> None:
    if not 0 < zoom < math.inf:
        raise ValueError(f"zoom must be positive and finite, got {zoom}")
    if steps is not None and steps < 0:
        raise ValueError(f"steps must be at least 0, or None for an exact solve, got {steps}")
    if kind not in ("normalized", "combinatorial"):
        raise ValueError(f"kind must be 'normalized' or 'combinatorial', got {kind!r}")


class CayleyConv(GraphLayer):
    r"""The CayleyNet layer (Levie et al., 2017), with a learned zoom :math:`h > 0`.

    .. math:: Y = X W_0 + 2 \operatorname{Re} \sum_{j=1}^{r} \mathcal C(hL)^j X W_j + b

    ``weight[:, 0]`` is :math:`W_0`; ``weight[:, 2j - 1]`` and ``weight[:, 2j]`` are the real and
    imaginary parts of :math:`W_j`. With Jacobi steps the layer reaches ``order * (steps + 1)``
    hops, and learns to use its inexact solves: keep ``steps`` the same after training.

    Parameters
    ----------
    order
        The highest power :math:`r` of the Cayley transform, at least 1.
    zoom
        The starting value of :math:`h`.
    steps
        The number of Jacobi iterations in each solve. ``None`` solves exactly: see
        :func:`cayley_transform`.
    kind
        Which Laplacian :math:`L` is: ``"normalized"`` or ``"combinatorial"``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spectral import CayleyConv
    >>> layer = CayleyConv(1, 1, zoom=0.5, steps=30)
    >>> layer.weight.data[0, :, 0] = torch.tensor([1., -0.5, 0.])  # gain 2 at λ = 0, and 1 at λ = 2
    >>> y = layer(torch.tensor([[4.], [0.]]), torch.tensor([[0, 1], [1, 0]]))
    >>> y.detach().flatten().round(decimals=3)
    tensor([6., 2.])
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
        super().__init__(in_channels)
        _check(zoom, steps, kind)
        check_counts(1, order=order)
        self.out_channels, self.order, self.steps, self.kind = out_channels, order, steps, kind
        self.initial_zoom = zoom
        self.weight = nn.Parameter(torch.empty(in_channels, 2 * order + 1, out_channels))
        # Learning the logarithm keeps the zoom positive, and lets it move by factors.
        self.log_zoom = nn.Parameter(torch.empty(()))
        self.bias = nn.Parameter(torch.empty(out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        terms = 2 * self.order + 1
        glorot_(self.weight, fan_in=terms * self.in_channels, fan_out=self.out_channels)
        nn.init.constant_(self.log_zoom, math.log(self.initial_zoom))
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    @property
    def zoom(self) -> Tensor:
        """The current :math:`h`."""
        return self.log_zoom.exp()

    def forward(
        self, x: Features, edge_index: GraphLike, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Return features of shape ``(nodes, ..., out_channels)``. The graph must be undirected.

        Parameters
        ----------
        x
            Node features of shape ``(nodes, in_channels)``, dense or sparse, or
            ``(nodes, batch, in_channels)`` for many signals on one graph.
        """
        x, graph = self.checked(x, edge_index, edge_weight)
        if self.steps is not None:
            d, w = _split_laplacian(graph, self.kind)
            w = self.masked(w, edge_index)
            transform = partial(_jacobi, d, w, zoom=self.zoom, steps=self.steps)
        elif self.explain:
            raise ValueError("the exact solve cannot mask edges; give a steps count")
        else:
            transform = partial(_exact, _basis(graph, self.kind), zoom=self.zoom)
        with torch.autocast(x.device.type, enabled=False):  # there is no complex bfloat16
            x = x.to(torch.promote_types(x.dtype, self.weight.dtype))
            y = _cayley_convolution(transform, x, self.weight)
        return y if self.bias is None else y + self.bias


def _cayley_convolution(
    transform: Callable[[Tensor], Tensor], x: Features, weight: Tensor
) -> Tensor:
    """The sum in :class:`CayleyConv`. As in ChebNet, the graph acts on the narrower side."""
    in_channels, terms, out_channels = weight.shape
    if isinstance(x, Tensor) and in_channels < out_channels:
        parts, z = [x], x
        for _ in range(terms // 2):
            z = transform(z)
            parts += [2 * z.real, -2 * z.imag]
        return torch.cat(parts, dim=-1) @ weight.transpose(0, 1).flatten(0, 1)
    projected = (x @ weight.flatten(1)).chunk(terms, dim=-1)
    z = torch.zeros_like(projected[0])
    for j in range(terms // 2, 0, -1):  # Horner's rule
        z = transform(z + torch.complex(projected[2 * j - 1], projected[2 * j]))
    return projected[0] + 2 * z.real
