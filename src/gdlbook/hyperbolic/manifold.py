"""The ball as a geoopt manifold, for Riemannian optimisers, and a curvature that can be learned."""

import geoopt
import torch
from torch import Tensor, nn

from gdlbook.hyperbolic import ball
from gdlbook.hyperbolic.boundary import checked_gap, curvature_value, project
from gdlbook.hyperbolic.distances import distance
from gdlbook.hyperbolic.formulas import dot, square


class PoincareBall(geoopt.Manifold):
    """The ball of fixed curvature ``-c``, for geoopt's parameters and optimisers.

    geoopt's own ball pulls points back to 12.2 from the origin at every step. This one keeps
    them up to :func:`max_distance`, warns beyond it, and steps along exact geodesics.

    Parameters
    ----------
    c
        The ball has curvature :math:`-c`. A positive number.

    Examples
    --------
    >>> import geoopt
    >>> import torch
    >>> from gdlbook.hyperbolic import PoincareBall, distance, expmap0
    >>> far = expmap0(torch.tensor([10., 0.], dtype=torch.float64))
    >>> point = PoincareBall().parameter(far)
    >>> distance(point, 0 * far).backward()
    >>> _ = geoopt.optim.RiemannianSGD([point], lr=0.5).step()
    >>> round(distance(point, 0 * far).item(), 4)
    19.5
    """

    name = "Poincaré ball"
    ndim = 1
    reversible = True

    def __init__(self, c: float = 1.0) -> None:
        super().__init__()
        self.c = curvature_value(c)

    def parameter(self, points: Tensor) -> geoopt.ManifoldParameter:
        """Make a trainable copy of ``points``, which a Riemannian optimiser keeps in the ball.

        Parameters
        ----------
        points
            The starting points, inside the ball, of shape ``(..., d)``.
        """
        checked_gap(points, self.c)
        return geoopt.ManifoldParameter(points.detach().clone(), manifold=self)

    def projx(self, x: Tensor) -> Tensor:
        """Pull points back into range: see :func:`project`.

        Parameters
        ----------
        x
            Any finite vectors, of shape ``(..., d)``.
        """
        return project(x, c=self.c)

    def proju(self, x: Tensor, u: Tensor) -> Tensor:
        """Return ``u``, broadcast against ``x``: every vector is tangent to the ball.

        Parameters
        ----------
        x
            Points in the ball, of shape ``(..., d)``.
        u
            A vector at each point, of shape ``(..., d)``.
        """
        return u.expand(torch.broadcast_shapes(x.shape, u.shape))

    def inner(
        self, x: Tensor, u: Tensor, v: Tensor | None = None, *, keepdim: bool = False
    ) -> Tensor:
        r"""Return the inner product at ``x``, :math:`\lambda_x^2 \langle u, v\rangle`.

        Parameters
        ----------
        x
            Points in the ball, of shape ``(..., d)``.
        u
            Tangent vectors at ``x``, of shape ``(..., d)``.
        v
            Other tangent vectors of the same shape. ``None`` takes ``u`` again.
        keepdim
            Whether to keep the last axis, with size 1.
        """
        product = (square(u) if v is None else dot(u, v)) * (4 / checked_gap(x, self.c).square())
        return product if keepdim else product.squeeze(-1)

    def egrad2rgrad(self, x: Tensor, u: Tensor) -> Tensor:
        r"""Turn a Euclidean gradient into the Riemannian one, :math:`u / \lambda_x^2`.

        Parameters
        ----------
        x
            Points in the ball, of shape ``(..., d)``.
        u
            The Euclidean gradient at each point, of shape ``(..., d)``.
        """
        return u * (checked_gap(x, self.c).square() / 4)

    def expmap(self, x: Tensor, u: Tensor) -> Tensor:
        """Follow the geodesic that leaves ``x`` along ``u``: see :func:`expmap`.

        Parameters
        ----------
        x
            The starting points in the ball, of shape ``(..., d)``.
        u
            Tangent vectors at ``x``, of shape ``(..., d)``.
        """
        return ball.expmap(x, u, c=self.c)

    retr = expmap

    def logmap(self, x: Tensor, y: Tensor) -> Tensor:
        """Return the tangent vector at ``x`` that leads to ``y``: see :func:`logmap`.

        Parameters
        ----------
        x
            The starting points in the ball, of shape ``(..., d)``.
        y
            The points to reach, of shape ``(..., d)``.
        """
        return ball.logmap(x, y, c=self.c)

    def transp(self, x: Tensor, y: Tensor, v: Tensor) -> Tensor:
        """Carry ``v`` along the geodesic from ``x`` to ``y``: see :func:`transport`.

        Parameters
        ----------
        x
            The points in the ball to carry the vectors from, of shape ``(..., d)``.
        y
            The points to carry them to, of shape ``(..., d)``.
        v
            Tangent vectors at ``x``, of shape ``(..., d)``.
        """
        return ball.transport(x, y, v, c=self.c)

    def dist(self, x: Tensor, y: Tensor, *, keepdim: bool = False) -> Tensor:
        """Return the distance between matched points: see :func:`distance`.

        Parameters
        ----------
        x
            Points in the ball, of shape ``(..., d)``.
        y
            The point to measure to from each of ``x``, of shape ``(..., d)``.
        keepdim
            Whether to keep the last axis, with size 1.
        """
        result = distance(x, y, c=self.c)
        return result.unsqueeze(-1) if keepdim else result

    def _check_point_on_manifold(self, x: Tensor, **_: float) -> tuple[bool, str | None]:
        inside = bool((self.c * dot(x, x) < 1).all())
        return inside, None if inside else f"a point has length {self.c**-0.5:g} or more"

    def _check_vector_on_tangent(self, x: Tensor, u: Tensor, **_: float) -> tuple[bool, None]:
        return True, None

    def extra_repr(self) -> str:
        """The value of ``c``, as shown when the ball is printed."""
        return f"c={self.c:g}"


class Curvature(nn.Module):
    """A positive ``c``, learned through its logarithm. Call the module to get a 0-d tensor.

    The ball's radius changes with ``c`` and would leave stored points outside. So beside a
    learned curvature, store tangent vectors and apply :func:`expmap0` in the forward pass.

    Parameters
    ----------
    c
        The starting value, a positive number. The curvature is :math:`-c`.
    learnable
        Whether training changes it.

    Examples
    --------
    >>> from gdlbook.hyperbolic import Curvature
    >>> Curvature(100.0)().item(), Curvature(1e-8)().item()
    (100.0, 1e-08)
    """

    def __init__(self, c: float = 1.0, *, learnable: bool = True) -> None:
        super().__init__()
        self.log_change = nn.Parameter(torch.zeros((), dtype=torch.float64), learnable)
        self.initial: Tensor
        self.register_buffer("initial", torch.tensor(curvature_value(c), dtype=torch.float64))

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.log_change)

    def forward(self) -> Tensor:
        """Return the current ``c``."""
        return self.initial * self.log_change.exp()
