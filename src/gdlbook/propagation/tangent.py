"""The tangent kernel of a two-layer GCN, and the alignment of two kernels."""

from typing import Literal

import torch
from torch import Tensor

from gdlbook._checks import check_size
from gdlbook.graph import GraphLike, as_graph
from gdlbook.sparse import Features, compact
from gdlbook.spectral.gcn import GCN
from gdlbook.spectral.layers import GCNConv

MAX_NODES = 10_000


@torch.no_grad()
def tangent_kernel(
    model: GCN, x: Features, graph: GraphLike, *, outputs: Literal["trace", "sum"] = "trace"
) -> Tensor:
    r"""The ``(n, n)`` tangent kernel of a two-layer GCN at its present weights, without dropout.

    :math:`\Theta_{ij} = \sum_a \langle \nabla_\theta f_{ia}, \nabla_\theta f_{ja} \rangle`, over
    the :math:`C` classes :math:`a`. With hidden states :math:`H`, ReLU gates :math:`M = [H > 0]`
    and :math:`q_h = \sum_a (W_2)_{ha}^2`, it needs no Jacobian:

    .. math:: \Theta = \hat A \big[ C H H^\top + (\hat A X X^\top \hat A + \mathbf{11}^\top)
        \odot M \operatorname{diag}(q) M^\top \big] \hat A + C\, \mathbf{11}^\top.

    Memory peaks at about four :math:`n \times n` matrices, and the limit is 10,000 nodes.

    Parameters
    ----------
    model
        A :class:`~gdlbook.spectral.GCN` whose two layers are both ``GCNConv``.
    x
        Node features, dense or sparse, of shape ``(nodes, in_channels)``.
    graph
        An undirected graph: a :class:`~gdlbook.graph.Graph`, a PyG ``Data`` or an ``edge_index``.
    outputs
        ``"trace"`` adds up the kernels of the classes, as above. ``"sum"`` gives the kernel of the
        summed logits :math:`\sum_a f_{ia}` instead, as in the code of Yang et al. (2024).

    Examples
    --------
    >>> import torch
    >>> from gdlbook.propagation import tangent_kernel
    >>> from gdlbook.spectral import GCN
    >>> model = GCN(1, 1, hidden=1)
    >>> for layer in model.first, model.second:
    ...     _ = torch.nn.init.ones_(layer.weight)
    >>> loops = torch.tensor([[0, 1], [0, 1]])  # each node sees only itself
    >>> tangent_kernel(model, torch.tensor([[2.], [3.]]), loops)
    tensor([[10., 14.],
            [14., 20.]])
    """
    _check_arguments(model, x.shape[0], outputs)
    x, graph = compact(x), as_graph(graph, x.shape[0])
    a_hat, w2 = graph.normalized(self_loops=True), model.get_parameter("second.weight")
    hidden, classes = model.first(x, graph).relu(), w2.shape[1]
    gates = (hidden > 0).to(hidden.dtype)
    q = w2.square().sum(1) if outputs == "trace" else w2.sum(1).square()
    b1, b2 = (0 if layer.bias is None else 1 for layer in (model.first, model.second))

    def both_sides(symmetric: Tensor) -> Tensor:  # Â (·) Â
        return a_hat @ (a_hat @ symmetric).T

    inner = both_sides(x @ x.to_dense().T) + b1  # from W1 and b1
    inner *= (gates * q) @ gates.T  # both act through the gates and W2
    inner += classes * hidden @ hidden.T  # from W2
    return both_sides(inner) + classes * b2  # from b2


def alignment(first: Tensor, second: Tensor) -> float:
    """The cosine of the angle between two centred ``(n, n)`` kernels (Cortes et al., 2012).

    Centring subtracts row and column means, so neither a positive factor nor an added constant
    changes the result. It is 0 if a kernel is constant, and has no pattern to compare.

    Parameters
    ----------
    first
        A kernel matrix, of shape ``(nodes, nodes)``.
    second
        The kernel to compare it with, of the same shape.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.propagation import alignment
    >>> same_class = torch.tensor([[1., 1., 0.], [1., 1., 0.], [0., 0., 1.]])
    >>> round(alignment(same_class, 5 * same_class + 2), 3)
    1.0
    >>> round(alignment(same_class, torch.eye(3)), 3)
    0.707
    """
    if first.dim() != 2 or first.shape != second.shape or first.shape != first.shape[::-1]:
        raise ValueError(
            f"expected two square matrices of one size, got shapes {tuple(first.shape)} "
            f"and {tuple(second.shape)}"
        )
    return float((_direction(first) * _direction(second)).sum())


def _direction(kernel: Tensor) -> Tensor:
    """Centre a kernel and scale it to unit Frobenius norm."""
    kernel = kernel.detach().to(torch.promote_types(kernel.dtype, torch.float32))
    centred = kernel - kernel[:1]  # unlike the mean, this leaves a constant exactly 0
    centred -= centred.mean(0)
    centred -= centred.mean(1, keepdim=True)
    # Summing by rows first keeps float32 accurate over millions of entries.
    norm = centred.norm(dim=1).double().norm()
    if not norm.isfinite():
        raise ValueError("a kernel holds NaN, infinite or huge values")
    return centred.div_(norm) if norm > 0 else centred


def _check_arguments(model: GCN, nodes: int, outputs: str) -> None:
    check_size("the tangent kernel", nodes, MAX_NODES, instead="pass a subgraph")
    if not isinstance(model, GCN) or {type(model.first), type(model.second)} != {GCNConv}:
        raise TypeError("the closed form holds only for a GCN made of two GCNConv layers")
    if outputs not in ("trace", "sum"):
        raise ValueError(f"outputs must be 'trace' or 'sum', got {outputs!r}")
