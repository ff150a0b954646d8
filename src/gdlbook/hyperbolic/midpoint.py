"""Weighted averages of points in the Poincaré ball."""

import math

import torch
from torch import Tensor

from gdlbook.hyperbolic.ball import conformal_factor
from gdlbook.hyperbolic.boundary import project
from gdlbook.hyperbolic.formulas import square
from gdlbook.sparse import SparseMatrix


def einstein_midpoint(
    x: Tensor, weights: Tensor | SparseMatrix | None = None, *, c: float | Tensor = 1.0
) -> Tensor:
    r"""Average the points ``x``: the ball's version of ``weights @ x``.

    With weights :math:`\alpha_j \ge 0`, the midpoint is

    .. math:: \tfrac12 \otimes \frac{\sum_j \alpha_j \lambda_{x_j} x_j}
              {\sum_j \alpha_j (\lambda_{x_j} - 1)}.

    It moves with the points under any isometry, and halves the geodesic between two points of
    equal weight. In general it is not the point of least summed squared distance. The cost is
    :math:`O(d)` for each stored weight.

    Parameters
    ----------
    x
        Points in the ball, of shape ``(..., m, d)``.
    weights
        The :math:`\alpha_j`. Shape ``(m,)`` gives ``(..., d)``, as does ``None``, which weighs all
        points equally. Shape ``(..., n, m)``, or a sparse ``(n, m)``, gives ``(..., n, d)``. Rows
        need not sum to 1; a row of zeros gives the origin.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import einstein_midpoint
    >>> einstein_midpoint(torch.tensor([[0.], [0.8]]))
    tensor([0.5000])
    """
    if x.dim() < 2:
        raise ValueError(f"x must have shape (..., m, d), got {tuple(x.shape)}")
    if weights is None:
        weights = x.new_ones(x.shape[-2])
    if isinstance(weights, Tensor):
        if weights.dim() == 1:
            return einstein_midpoint(x, weights[None], c=c).squeeze(-2)
        weights = weights.to(x.dtype)
    if weights.shape[-1] != x.shape[-2]:
        raise ValueError(f"got {weights.shape[-1]} weights per row for {x.shape[-2]} points")
    require_weights(weights if isinstance(weights, Tensor) else weights.values)

    factor = conformal_factor(x, c=c)
    sums = weights @ torch.cat([factor * x, factor, torch.ones_like(factor)], -1)
    moment, mass, total = sums.split([x.shape[-1], 1, 1], -1)
    total = total.where(total > 0, 1)
    moment, mass = moment / total, (mass / total).clamp_min(2)  # only an empty row has less
    # This is c * mass^2 * the variance of x under the weights alpha * lambda.
    spread = mass * (mass - 2) - c * square(moment)
    if (mass.square() * torch.finfo(x.dtype).eps ** 0.5 > 1 + spread).any():
        # Far out, that difference has lost half its digits: sum the squares themselves.
        spread = c * mass / total * _scatter_about(moment / mass, x, weights, factor)
    return project(moment / (mass - 1 + (1 + spread.clamp_min(0)).sqrt()), c=c)


def require_weights(weights: Tensor) -> None:
    """Refuse weights that are negative, infinite or NaN."""
    for weight in map(float, weights.detach().aminmax() if weights.numel() else ()):
        if not 0 <= weight < math.inf:
            raise ValueError(f"weights must be finite and non-negative, got {weight}")


def _scatter_about(
    mean: Tensor, x: Tensor, weights: Tensor | SparseMatrix, factor: Tensor
) -> Tensor:
    """Return the sum over j of weights[i, j] * factor[j] * |x[j] - mean[i]|^2."""
    if isinstance(weights, Tensor):
        apart = torch.cdist(mean, x, compute_mode="donot_use_mm_for_euclid_dist")
        return (weights * apart.square()) @ factor
    rows, columns, values = weights.entries()
    step = x[columns] - mean[rows]
    terms = values.to(x.dtype)[:, None] * factor[columns] * square(step)
    return terms.new_zeros(len(mean), 1).index_add(0, rows, terms)
