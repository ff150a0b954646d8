"""Fit a table of distances in a product of hyperbolic, flat and spherical factors."""

import math
import re

import geoopt
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from gdlbook._checks import check_size
from gdlbook.hyperbolic.ball import expmap0
from gdlbook.hyperbolic.distances import pairwise_distance
from gdlbook.hyperbolic.formulas import norm
from gdlbook.hyperbolic.manifold import PoincareBall
from gdlbook.training import Fit, cosine, descend, fit, make_optimizer


class Factor(nn.Module):
    """Points in one space of constant curvature.

    The points lie in the unit ball, flat space or the unit sphere, and distances are multiplied by
    a learned radius. So the curvature can change without moving any point off its manifold.

    Parameters
    ----------
    kind
        ``"H"`` for hyperbolic, ``"E"`` for Euclidean or ``"S"`` for spherical.
    start
        A vector for each node, of shape ``(nodes, coordinates)``. A sphere scales it to length 1,
        and so has one dimension fewer. The ball reads it as a direction and a distance from the
        origin.
    radius
        The starting value of the radius, a positive number.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import Factor
    >>> Factor("H", torch.tensor([[1.], [-2.]]), radius=2.0)()[0, 1].round().item()
    6.0
    """

    def __init__(self, kind: str, start: Tensor, radius: float) -> None:
        super().__init__()
        if kind not in ("H", "E", "S"):
            raise ValueError(f'kind must be "H", "E" or "S", got {kind!r}')
        self.kind = kind
        self.log_radius = nn.Parameter(start.new_tensor(math.log(radius)))
        self.points: nn.Parameter
        if kind == "H":
            self.points = PoincareBall().parameter(expmap0(start / 2))
        elif kind == "S":
            self.points = geoopt.ManifoldParameter(normalize(start), manifold=geoopt.Sphere())
        else:
            self.points = nn.Parameter(start.clone())

    @property
    def curvature(self) -> float:
        """Minus, zero or plus one over the squared radius."""
        return {"H": -1, "E": 0, "S": 1}[self.kind] * math.exp(-2 * self.log_radius.item())

    def forward(self) -> Tensor:
        """Return the ``(n, n)`` distances within this factor."""
        x = self.points
        if self.kind == "H":
            unit = pairwise_distance(x, x)
        elif self.kind == "S":  # the angle; arccos would have an infinite slope at 0 and at pi
            unit = 2 * torch.atan2(torch.cdist(x, x), torch.cdist(x, -x))
        else:
            unit = torch.cdist(x, x)
        return self.log_radius.exp() * unit


class ProductEmbedding(nn.Module):
    r"""A point in each of ``factors`` for every node, with :math:`d^2 = \sum_f d_f^2`.

    Call it for the ``(n, n)`` distances. :func:`embed_distances` builds and trains one.

    Parameters
    ----------
    factors
        The spaces whose product is taken. Each holds a point for every node, in the same order.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import Factor, ProductEmbedding
    >>> lines = [Factor("E", torch.tensor([[0.], [end]]), radius=1.0) for end in (3., 4.)]
    >>> ProductEmbedding(lines)().detach()
    tensor([[0., 5.], [5., 0.]])
    """

    def __init__(self, factors: list[Factor]) -> None:
        super().__init__()
        self.factors = nn.ModuleList(factors)

    def forward(self) -> Tensor:
        """Return the distances between all nodes."""
        first, *others = (factor() for factor in self.factors)
        return norm(torch.stack([first, *others], -1)).squeeze(-1) if others else first


def distortion(distances: Tensor, target: Tensor) -> Tensor:
    """The mean of ``abs(distances - target) / target`` over the pairs of different nodes.

    Parameters
    ----------
    distances
        The distances between the embedded nodes, of shape ``(nodes, nodes)``.
    target
        The true distances, of the same shape, and positive off the diagonal.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import distortion
    >>> target = torch.tensor([[0., 2.], [2., 0.]])
    >>> distortion(1.5 * target, target)
    tensor(0.5000)
    """
    if distances.shape != target.shape:
        raise ValueError(f"shapes differ: {tuple(distances.shape)} and {tuple(target.shape)}")
    return _mean_error(distances, target, power=1)


def embed_distances(target: Tensor, space: str, *, epochs: int = 300, lr: float = 0.03) -> Fit:
    """Learn points and curvatures whose distances match ``target`` (Gu et al., 2019).

    Minimises the mean of :math:`|(d_{ij}/g_{ij})^2 - 1|` by Riemannian Adam, starting from
    classical multidimensional scaling plus noise, and keeps the state of least
    :func:`distortion`. The loss has local minima, so a product that includes a sphere is fitted
    twice: from a large sphere and from a tiny one. Each epoch compares all pairs, in
    :math:`O(n^2)` time and memory, so the limit is 3,000 nodes.

    The prediction is the ``(n, n)`` distances, and the model a :class:`ProductEmbedding`.

    Parameters
    ----------
    target
        Symmetric ``(n, n)`` distances :math:`g`, finite and positive off the diagonal.
    space
        Factors and their dimensions, such as ``"H2 x S1"`` or ``"E3"``: ``H`` is hyperbolic, ``E``
        Euclidean and ``S`` spherical.
    epochs
        The steps of each fit. Every step uses all pairs.
    lr
        The first learning rate, which falls along a cosine. Hyperbolic points get 12 times this.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import distortion, embed_distances
    >>> square = torch.tensor([[0., 1, 2, 1], [1, 0, 1, 2], [2, 1, 0, 1], [1, 2, 1, 0]])
    >>> fit = embed_distances(square, "S1", epochs=100)
    >>> bool(distortion(fit.model(), square) < 0.02)
    True
    """
    names = re.split(r"\s*[x×]\s*", space.strip())
    if not all(re.fullmatch(r"[HES][1-9]\d*", name) for name in names):
        raise ValueError(f"space must be like 'H2 x S1', with factors H, E or S; got {space!r}")
    target = _checked(target)
    kinds = {name[0] for name in names}
    starts = [True, False] if "S" in kinds and len(kinds) > 1 else [True]
    fits = []
    for large_spheres in starts:
        fits.append(_train(_start(target, names, large_spheres), target, epochs, lr))
        if fits[-1].history.interrupted:
            break
    best = min(fits, key=lambda result: result.history.best_score)
    best.history.interrupted = fits[-1].history.interrupted
    return best


def _train(factors: list[Factor], target: Tensor, epochs: int, lr: float) -> Fit:
    model = ProductEmbedding(factors)
    # Points in the unit ball have several units to travel; those on a sphere, a fraction of one.
    groups = [{"params": f.points, "lr": lr * (12 if f.kind == "H" else 1)} for f in factors]
    radii = {"params": [f.log_radius for f in factors]}
    optimizer = make_optimizer(
        [*groups, radii], lr=lr, schedule=cosine(epochs), method=geoopt.optim.RiemannianAdam
    )
    history = fit(
        lambda: descend(optimizer, _mean_error(model(), target, power=2)),
        lambda: distortion(model(), target),
        model=model,
        epochs=epochs,
        maximize=False,
        evaluate_every=25,
    )
    return Fit(model().detach(), history, model)


def _mean_error(distances: Tensor, target: Tensor, *, power: int) -> Tensor:
    """The mean of ``abs((distances / target) ** power - 1)`` off the diagonal."""
    errors = ((distances / target.clone().fill_diagonal_(1)) ** power - 1).abs()
    return errors.fill_diagonal_(0).sum() / (len(target) * (len(target) - 1))


def _start(target: Tensor, names: list[str], large_spheres: bool) -> list[Factor]:
    """Share out the principal coordinates. A random start would tie cycles in knots."""
    square, diameter = target.square(), target.max().item()
    gram = (square.mean(0) + square.mean(1, keepdim=True) - square.mean() - square) / 2
    values, vectors = torch.linalg.eigh(gram)
    widths = [int(name[1:]) + (name[0] == "S") for name in names]
    unused = pad((vectors * values.clamp_min(0).sqrt()).flip(1) / diameter, (0, sum(widths)))
    factors = {}
    # A long cycle shows in the leading coordinates, so large spheres choose first.
    for i in sorted(range(len(names)), key=lambda i: (names[i][0] == "S") != large_spheres):
        kind, start, unused = names[i][0], unused[:, : widths[i]], unused[:, widths[i] :]
        noise = torch.randn_like(start)
        if kind == "H":  # huddled at the origin of a strongly curved ball, free to change places
            factors[i] = Factor(kind, start + 0.1 * noise, diameter / 10)
        else:
            radius = diameter / (math.pi if kind == "E" or large_spheres else 100)
            factors[i] = Factor(kind, math.pi * start + 0.01 * noise, radius)
    return [factors[i] for i in range(len(names))]


def _checked(target: Tensor) -> Tensor:
    if target.dim() != 2 or not 2 <= len(target) == target.shape[1]:
        raise ValueError(f"target must be (n, n) with n >= 2, got {tuple(target.shape)}")
    instead = "embed a sample of the nodes, or a tree's pairs with embed_hierarchy"
    check_size("fitting all distances", len(target), 3000, instead=instead)
    target = target.detach().double()
    bad = ~(target.isfinite() & (target > 0) & target.isclose(target.T))
    bad.diagonal().copy_(target.diagonal() != 0)
    if bad.any():
        i, j = bad.nonzero()[0].tolist()
        raise ValueError(
            f"target[{i}, {j}] is {target[i, j].item()}; distances must be symmetric, finite, and "
            f"0 on the diagonal only. Embed each connected component on its own"
        )
    return target
