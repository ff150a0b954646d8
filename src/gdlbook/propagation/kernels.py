"""The fixed kernels of residual propagation, as operators that multiply without being formed."""

import math
from collections.abc import Iterator
from numbers import Integral
from typing import Literal

import torch
from torch import Tensor

from gdlbook._checks import check_size
from gdlbook.graph import GraphLike, as_graph
from gdlbook.sparse import Features, compact

MAX_STREAMED_NODES = 50_000
MAX_STORED_NODES = 25_000
_BLOCK = 256


class GaussianKernel:
    r"""The similarity :math:`\bar G = \Delta^{-1/2} G \Delta^{-1/2}` of the rows of ``x``.

    :math:`G_{ij} = \exp(-\gamma \|x_i - x_j\|^2)`, and :math:`\Delta` holds its row sums. A
    product computes :math:`G` a few columns at a time: quadratic time, but linear memory.
    ``"auto"`` sets :math:`\gamma` to one over the mean squared distance between rows.
    """

    def __init__(self, x: Features, gamma: float | Literal["auto"]) -> None:
        if len(x.shape) != 2:
            raise ValueError(f"x must have shape (nodes, features), got {tuple(x.shape)}")
        n = x.shape[0]
        instead = "pass gamma=None to use the graph alone"
        check_size("the feature kernel", n, MAX_STREAMED_NODES, instead=instead)
        if gamma != "auto" and (isinstance(gamma, str) or not 0 < gamma < math.inf):
            raise ValueError(f"gamma must be positive, 'auto' or None, got {gamma!r}")
        self.x = _centred(compact(x))
        if isinstance(self.x, Tensor):
            self._squares, total = self.x.square().sum(1), self.x.sum(0)
        else:
            self._squares = self.x.with_values(self.x.values.square()).row_sums()
            total = self.x.T.row_sums()
        self.mean_square_distance = 2 * float(self._squares.mean() - (total / n).square().sum())
        if not math.isfinite(self.mean_square_distance):
            raise ValueError("x holds NaN, infinite or huge values; fill the gaps and rescale it")
        self.gamma = 1 / (self.mean_square_distance or 1) if gamma == "auto" else gamma
        self._stored: list[tuple[Tensor, Tensor]] | None = None

    def _blocks(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield some columns of G, and one over the square roots of their sums."""
        for start in range(0, self.x.shape[0], _BLOCK):
            block = self.x @ _slab(self.x, start, start + _BLOCK).T
            block.mul_(2).sub_(self._squares[:, None]).sub_(self._squares[start : start + _BLOCK])
            block.diagonal(-start).zero_()
            # Similarities under 1e-20 become 0: denormal numbers are slow on many processors.
            torch.threshold_(block.mul_(self.gamma).clamp_(-50, 0).exp_(), 1e-20, 0)
            yield block, block.sum(0).rsqrt()

    def store(self) -> None:
        """Keep all :math:`n^2` entries, which pays when many products follow."""
        instead = "pass gamma=None to use the graph alone, or train on at most 1,000 nodes"
        check_size("the stored feature kernel", self.x.shape[0], MAX_STORED_NODES, instead=instead)
        self._stored = self._stored or list(self._blocks())

    def __matmul__(self, v: Tensor) -> Tensor:
        # G is symmetric, so a block's column sums are the row sums that its part of v needs.
        parts = v.to(self.x.dtype).split(_BLOCK)
        total, scales = parts[0].new_zeros(v.shape), []
        for (block, scale), part in zip(self._stored or self._blocks(), parts, strict=True):
            total.addmm_(block, scale[:, None] * part)
            scales.append(scale)
        return total.mul_(torch.cat(scales)[:, None]).to(v.dtype)


class PropagationKernel:
    r"""The kernel :math:`\Theta` of residual propagation; ``kernel @ v`` takes ``(n, k)``.

    Without features it is :math:`\hat A^K`, and a product costs :math:`K` sparse ones. With
    features it is :math:`\hat A^K \bar G \hat A^K`, where :math:`\bar G` is the Gaussian kernel
    :math:`G_{ij} = \exp(-\gamma \|x_i - x_j\|^2)`, normalised by its row sums as :math:`\hat A`
    is by degrees. That takes time quadratic in :math:`n`, and is limited to 50,000 nodes.

    Parameters
    ----------
    graph
        An undirected graph: a :class:`~gdlbook.graph.Graph`, a PyG ``Data`` or an ``edge_index``.
    x
        Node features, dense or sparse, of shape ``(nodes, features)``. They are not rescaled.
        ``None`` uses the graph alone.
    hops
        :math:`K`, the power of :math:`\hat A`. ``None`` means 2 with features and 6 without.
    gamma
        :math:`\gamma`, a positive number: the larger, the faster similarity fades with distance.
        ``None`` ignores the features. ``"auto"`` is one over the mean squared distance between
        nodes, and ignores features that are missing or the same on every node.
    alpha
        Below 1, it gives more weight to near nodes. Without features the kernel becomes
        :math:`\alpha^K \hat A^K + (1 - \alpha) \sum_{j<K} \alpha^j \hat A^j`. With them,
        :math:`\alpha \hat A + (1 - \alpha) I` replaces :math:`\hat A`.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.propagation import PropagationKernel
    >>> PropagationKernel(torch.tensor([[0, 1], [1, 0]]), hops=2) @ torch.eye(2)
    tensor([[0.5000, 0.5000],
            [0.5000, 0.5000]])
    """

    def __init__(
        self,
        graph: GraphLike,
        x: Features | None = None,
        *,
        hops: int | None = None,
        gamma: float | Literal["auto"] | None = "auto",
        alpha: float = 1.0,
    ) -> None:
        if hops is not None and (not isinstance(hops, Integral) or hops < 0):
            raise ValueError(f"hops must be a whole number, 0 or more, got {hops!r}")
        if not 0 < alpha <= 1:
            raise ValueError(f"alpha must lie in (0, 1], got {alpha}")
        if x is None and gamma not in (None, "auto"):
            raise ValueError(f"gamma={gamma!r} needs node features, but x is missing")
        self.features = None if x is None or gamma is None else GaussianKernel(x, gamma)
        if self.features and gamma == "auto" and self.features.mean_square_distance <= 0:
            self.features = None
        graph = as_graph(graph, None if x is None else x.shape[0])
        self.a_hat, self.num_nodes = graph.normalized(self_loops=True), graph.num_nodes
        self.hops = (2 if self.features else 6) if hops is None else hops
        self.alpha = alpha

    @property
    def gamma(self) -> float | None:
        """The value in use, or ``None`` if the features are ignored."""
        return self.features.gamma if self.features else None

    @property
    def semidefinite(self) -> bool:
        """Whether the kernel's form rules out negative eigenvalues."""
        return self.features is not None or self.hops % 2 == 0

    def from_nodes(self, nodes: Tensor, values: Tensor) -> Tensor:
        """Return ``kernel[:, nodes] @ values``: what every node receives from these.

        The result has shape ``(nodes, columns)``.

        Parameters
        ----------
        nodes
            The distinct numbers of the nodes that send, of shape ``(senders,)``.
        values
            What each of them sends, of shape ``(senders, columns)``.
        """
        shape = self.num_nodes, values.shape[1]
        # The padded matrix is given no name here, so that the first hop can free it.
        return self._finish(self._smooth(values.new_zeros(shape).index_copy_(0, nodes, values)))

    def __matmul__(self, v: Tensor) -> Tensor:
        if v.dim() != 2 or len(v) != self.num_nodes:
            raise ValueError(f"expected shape ({self.num_nodes}, columns), got {tuple(v.shape)}")
        return self._finish(self._smooth(v))

    def _smooth(self, z: Tensor) -> Tensor:
        source = z if self.alpha < 1 else None  # otherwise the first hop frees it
        for _ in range(self.hops):
            if source is None:
                z = self.a_hat @ z
            else:  # a lazy random walk with features, and one with restarts without
                z = (self.a_hat @ z).lerp_(z if self.features else source, 1 - self.alpha)
        return z

    def _finish(self, z: Tensor) -> Tensor:
        return self._smooth(self.features @ z) if self.features else z


def _centred(x: Features) -> Features:
    """Remove offsets, which change no distance but swamp it when it is found from products."""
    dtype = torch.promote_types(x.dtype, torch.float32)
    if isinstance(x, Tensor):
        x = x.detach().to(dtype)
        x = x - x[0]  # unlike the mean, this leaves a constant column exactly 0
        return x.sub_(x.mean(0))
    # A column with a zero in it has no offset to speak of, and stays sparse.
    _, columns, values = x.entries()
    values = values.detach().to(dtype)
    full = torch.bincount(columns, minlength=x.shape[1]) == x.shape[0]
    first = _slab(x.with_values(values), 0, 1)[0]
    return x.with_values(values - (first * full)[columns])


def _slab(x: Features, start: int, stop: int) -> Tensor:
    """Return ``x[start:stop]`` as a dense tensor."""
    if isinstance(x, Tensor):
        return x[start:stop]
    return x.take_rows(torch.arange(start, min(stop, x.shape[0]), device=x.device)).to_dense()
