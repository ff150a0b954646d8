"""The one switch between the ball and flat space, so that a model and its twin share all else."""

from typing import Any

import torch
from torch import Tensor, nn

from gdlbook.hyperbolic import formulas
from gdlbook.hyperbolic._chain import BallChain, Chain, FlatChain
from gdlbook.hyperbolic.ball import add_bias, expmap, expmap0, logmap, logmap0
from gdlbook.hyperbolic.boundary import curvature_value
from gdlbook.hyperbolic.distances import hyperplane_distance, pairwise_distance, precise_gap
from gdlbook.hyperbolic.formulas import TINY, dot, norm
from gdlbook.hyperbolic.manifold import Curvature, PoincareBall
from gdlbook.hyperbolic.midpoint import einstein_midpoint
from gdlbook.sparse import SparseMatrix


class Space(nn.Module):
    r"""The ball of curvature ``-c``, or for ``c=None`` its flat limit.

    As :math:`c \to 0` the maps become the identity, midpoints become means, and distance becomes
    :math:`2\|x - y\|`.

    >>> import torch
    >>> from gdlbook.hyperbolic.space import Space
    >>> v, ends = torch.tensor([[1., 0.], [0., 1.]]), torch.tensor([[0], [1]])
    >>> [round(s.between(s.exp(v), s.exp(v), ends).item(), 2) for s in (Space(1.0), Space(None))]
    [3.34, 2.83]
    """

    def __init__(self, c: float | Tensor | Curvature | None = 1.0) -> None:
        super().__init__()
        self.curvature = c
        if not (c is None or isinstance(c, Curvature)):
            curvature_value(c)

    @staticmethod
    def with_parameter(c: float | None, *, learnable: bool) -> Space:
        """A space whose ``c`` is saved with the model's weights, and may be learned with them."""
        return Space(None if c is None else Curvature(c, learnable=learnable))

    def reset_parameters(self) -> None:
        if isinstance(self.curvature, Curvature):
            self.curvature.reset_parameters()

    @property
    def flat(self) -> bool:
        """Whether this is the flat limit."""
        return self.curvature is None

    @property
    def c(self) -> float:
        """The present ``c``; 0 in flat space."""
        return 0.0 if self.flat else curvature_value(self._c())

    def _c(self) -> float | Tensor:
        assert self.curvature is not None
        if isinstance(self.curvature, Curvature):
            # Even after model.float(), c must match the points, or they may round out of the ball.
            return self.curvature().double()
        return self.curvature

    def parameter(self, points: Tensor) -> nn.Parameter:
        """Make ``points`` trainable by a Riemannian optimiser."""
        return nn.Parameter(points) if self.flat else PoincareBall(self.c).parameter(points)

    def chain(self) -> Chain[Any]:
        """The same maps, for a long chain of small operations at a fixed ``c``."""
        return FlatChain() if self.flat else BallChain(self.c)

    def exp(self, v: Tensor) -> Tensor:
        """Map tangent vectors at the origin to points."""
        return v if self.flat else expmap0(v, c=self._c())

    def points(self, v: Tensor) -> Tensor:
        """:meth:`exp`, but in float64 in the ball, whose full range needs it."""
        return v if self.flat else self.exp(v.double())

    def log(self, x: Tensor) -> Tensor:
        """Map points to tangent vectors at the origin."""
        return x if self.flat else logmap0(x, c=self._c())

    def shift(self, v: Tensor, bias: Tensor) -> Tensor:
        """Add a bias to tangent vectors: in the ball, by Möbius addition of their points."""
        return v + bias if self.flat else add_bias(v, bias, c=self._c())

    def midpoint(self, x: Tensor, weights: SparseMatrix) -> Tensor:
        """One Einstein midpoint of ``x`` per row of ``weights``; an empty row gives the origin."""
        if not self.flat:
            return einstein_midpoint(x, weights, c=self._c())
        total = weights.row_sums().to(x.dtype)[:, None]
        return weights @ x / total.where(total > 0, 1)

    def local_mean(self, x: Tensor, weights: SparseMatrix) -> Tensor:
        r"""Return :math:`\exp_{x_i} \sum_j w_{ij} \log_{x_i} x_j`, for rows that sum to 1."""
        if self.flat:
            return weights @ x
        c, (i, j, w) = self._c(), weights.entries()
        pulls = w.to(x.dtype)[:, None] * logmap(x.index_select(0, i), x.index_select(0, j), c=c)
        return expmap(x, torch.zeros_like(x).index_add(0, i, pulls), c=c)

    def between(self, x: Tensor, y: Tensor, pairs: Tensor) -> Tensor:
        """The distance from ``x[i]`` to ``y[j]``, for each column ``(i, j)`` of ``pairs``."""
        i, j = pairs
        first, second = x.index_select(0, i), y.index_select(0, j)
        if self.flat:
            return 2 * norm(first - second).squeeze(1)
        c = self._c()  # pairs outnumber points, so gaps are found first and then looked up
        gaps = precise_gap(x, c).index_select(0, i), precise_gap(y, c).index_select(0, j)
        return formulas.distance(first, second, *gaps, c).squeeze(1)

    def pairwise(self, x: Tensor, y: Tensor) -> Tensor:
        """The distance from every row of ``x`` to every row of ``y``."""
        return 2 * torch.cdist(x, y) if self.flat else pairwise_distance(x, y, self._c())

    def logits(self, x: Tensor, p: Tensor, a: Tensor) -> Tensor:
        r""":math:`2\|a\|` times the signed distance to each hyperplane :math:`H_{p, a}`."""
        if self.flat:
            return 4 * (x @ a.T - dot(p, a).flatten())
        # The same floor as on the unit normal, so that a zero normal still gets a gradient.
        return 2 * norm(a).clamp_min(TINY).flatten() * hyperplane_distance(x, p, a, c=self._c())
