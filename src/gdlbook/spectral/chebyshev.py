"""Chebyshev polynomials of the Laplacian: filters that need no eigenvectors."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from gdlbook.graph import GraphLike, as_graph
from gdlbook.sparse import Features, SparseMatrix


def scaled_laplacian(graph: GraphLike) -> SparseMatrix:
    r"""Return :math:`\tilde L = L - I = -S`, whose spectrum lies in :math:`[-1, 1]`.

    This takes :math:`\lambda_{\max} = 2`, which bounds every normalised Laplacian, so a graph's
    result does not depend on what it is batched with. Self-loops are ignored.

    Parameters
    ----------
    graph
        An undirected :class:`~gdlbook.graph.Graph`, PyG ``Data`` or ``edge_index``.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spectral import scaled_laplacian
    >>> scaled_laplacian(torch.tensor([[0, 1], [1, 0]])).to_dense().tolist()
    [[0.0, -1.0], [-1.0, 0.0]]
    """
    checked = as_graph(graph)

    def build() -> SparseMatrix:
        s = checked.without_self_loops().normalized()
        return s.with_values(-s.values)

    return checked.operator("scaled_laplacian", build)


def chebyshev_basis(operator: SparseMatrix, x: Tensor, K: int) -> list[Tensor]:
    r"""Return :math:`T_k(\tilde L)\,x` for :math:`k < K`, by the three-term recurrence.

    Parameters
    ----------
    operator
        The matrix :math:`\tilde L`, of shape ``(nodes, nodes)``, such as :func:`scaled_laplacian`
        returns.
    x
        A signal, of shape ``(nodes, ...)``. Each term has the same shape.
    K
        The number of terms. The last reaches ``K - 1`` hops.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spectral import chebyshev_basis, scaled_laplacian
    >>> edge = scaled_laplacian(torch.tensor([[0, 1], [1, 0]]))
    >>> torch.stack(chebyshev_basis(edge, torch.tensor([3., 1.]), 3)).tolist()
    [[3.0, 1.0], [-1.0, -3.0], [3.0, 1.0]]
    """
    terms = [x]
    for k in range(1, K):
        product = operator @ terms[-1]
        terms.append(product if k == 1 else 2 * product - terms[-2])
    return terms


def chebyshev_sum(operator: SparseMatrix, term: Callable[[int], Tensor], K: int) -> Tensor:
    r"""Return :math:`\sum_{k<K} T_k(\tilde L)\,` ``term(k)`` in :math:`K - 1` products.

    This is Clenshaw's recurrence, the Chebyshev version of Horner's rule. It asks for each term
    once, so they need not all be in memory together.
    """
    b, previous = term(K - 1), None
    for k in reversed(range(K - 1)):
        rest = term(k) if previous is None else term(k) - previous
        b, previous = torch.add(rest, operator @ b, alpha=2 if k else 1), b
    return b


def chebyshev_convolution(operator: SparseMatrix, x: Features, weight: Tensor) -> Tensor:
    r"""Return :math:`\sum_k T_k(\tilde L)\,x\,W_k`, where :math:`W_k` is ``weight[:, k]``.

    The graph acts on rows and the weights on columns, so either may go first. The sparse products
    are cheapest on the narrower side.
    """
    in_channels, K, out_channels = weight.shape
    if isinstance(x, Tensor) and in_channels < out_channels:
        basis = torch.cat(chebyshev_basis(operator, x, K), dim=-1)
        return basis @ weight.transpose(0, 1).flatten(0, 1)
    projected = (x @ weight.flatten(1)).chunk(K, dim=-1)
    return chebyshev_sum(operator, lambda k: projected[k], K)


def chebyshev_coefficients(
    response: Callable[[Tensor], Tensor], K: int, *, device: torch.device | str = "cpu"
) -> Tensor:
    r"""Expand a response on :math:`[0, 2]` as :math:`\sum_{k<K} c_k T_k(\lambda - 1)`.

    The result is the :math:`c_k`, of shape ``(K,)``, in float64.

    Parameters
    ----------
    response
        The frequency response: it maps a tensor of frequencies :math:`\lambda` to their gains.
    K
        The number of terms, one more than the degree of the polynomial.

    Examples
    --------
    >>> from gdlbook.spectral import chebyshev_coefficients
    >>> chebyshev_coefficients(lambda lam: lam, 2).round(decimals=6)
    tensor([1., 1.], dtype=torch.float64)
    """
    if K < 1:
        raise ValueError(f"K counts terms and must be at least 1, got {K}")
    points = 4 * K  # more samples than terms keep the dropped terms from aliasing
    angle = math.pi / points * (torch.arange(points, dtype=torch.float64, device=device) + 0.5)
    samples = response(1 + angle.cos()).to(angle)
    # The sums of samples * cos(k * angle), for every k at once.
    turn = torch.exp(-0.5j * (angle[:K] - angle[0]))
    c = 2 / points * (turn * torch.fft.rfft(samples, 2 * points)[:K]).real
    return torch.cat([c[:1] / 2, c[1:]])


def chebyshev_filter(
    graph: GraphLike, x: Tensor, response: Callable[[Tensor], Tensor], *, K: int = 30
) -> Tensor:
    r"""Approximate :math:`g(L)\,x` for the normalised Laplacian, in :math:`K - 1` products.

    That is :math:`O(Km)` time per column of ``x``, and memory for a few copies of ``x`` whatever
    ``K`` is.

    Parameters
    ----------
    graph
        An undirected :class:`~gdlbook.graph.Graph`, PyG ``Data`` or ``edge_index``.
    x
        A signal, of shape ``(nodes, ...)``. The result has the same shape.
    response
        The frequency response :math:`g`: it maps a tensor of frequencies in [0, 2] to their gains.
    K
        The number of Chebyshev terms. A response with a jump or a narrow peak needs more.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.spectral import chebyshev_filter
    >>> edge = torch.tensor([[0, 1], [1, 0]])
    >>> chebyshev_filter(edge, torch.tensor([3., 0.]), lambda lam: 1 / (1 + lam)).round(decimals=3)
    tensor([2., 1.])
    """
    if not (x.is_floating_point() or x.is_complex()):
        raise TypeError(f"a signal must be floating point, got {x.dtype}; use .float()")
    laplacian = scaled_laplacian(as_graph(graph, len(x)))
    c = chebyshev_coefficients(response, K, device=x.device).to(x.dtype).unbind()
    return chebyshev_sum(laplacian, lambda k: c[k] * x, K)
