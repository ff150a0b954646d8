"""All in float64, on random points about 2 from the origin, with the backward pass. The peer is
geoopt's ball, whose operations are compiled by TorchScript. For all pairs it broadcasts `dist`; the
second peer there is the arcosh formula on `torch.cdist`, and its check also gives each side's worst
relative error for pairs 1e-7 apart. The Adam step is geoopt's optimiser on our ball and on its
`PoincareBallExact`, which also follows geodesics. The product space is $H^2 \\times S^2$, against
a tree's distances; its peer applies geoopt's ball and sphere to each pair.

Mammals: a whole default run in five dimensions, its own scoring included. It has no peer here,
because gensim, which has this model, does not build on Python 3.14.
"""

from functools import partial

import geoopt
import networkx as nx
import torch
from torch.nn.functional import normalize

from benchmarks.speed_table import agreement
from benchmarks.workloads import with_gradients
from gdlbook import datasets, default_device, hyperbolic
from gdlbook.hyperbolic import pairwise_distance
from gdlbook.training import seeded


def points(*shape):
    v = torch.randn(shape, dtype=torch.float64, device=default_device()) / shape[-1] ** 0.5
    return hyperbolic.expmap0(v).requires_grad_()


def peer_ball(kind=geoopt.PoincareBall, **options):
    return kind(torch.ones((), dtype=torch.float64, device=default_device()), **options)


def race(table, method, case, ours, peers, inputs, *, tolerance=1e-7, note="", unshared=()):
    """Time forward and backward passes that agree in their results and their gradients."""
    ours, shared = with_gradients(ours, [*inputs, *unshared]), 1 + len(inputs)
    cost = table.measure(ours, budget=0.2)
    for name, peer in peers.items():
        peer = with_gradients(peer, [*inputs, *unshared])
        answers = (torch.cat([part.flatten() for part in job()[:shared]]) for job in (ours, peer))
        check = agreement(*answers, tolerance=tolerance) + note
        table.record(method, case, cost, name, table.measure(peer, budget=0.2), check=check)


def operations(table, n, d):
    ball, x, y, case = peer_ball(), points(n, d), points(n, d), f"{n:,} points, {d}-D"
    v = (0.2 * points(n, d)).detach().requires_grad_()
    for method, ours, theirs, inputs in (
        ("Möbius addition", hyperbolic.mobius_add, ball.mobius_add, (x, y)),
        ("Exponential map", hyperbolic.expmap, ball.expmap, (x, v)),
        ("Logarithmic map", hyperbolic.logmap, ball.logmap, (x, y)),
        ("Parallel transport", hyperbolic.transport, ball.transp, (x, y, v)),
        ("Ball distance", hyperbolic.distance, ball.dist, (x, y)),
    ):
        peers = {"geoopt": partial(theirs, *inputs)}
        race(table, method, case, partial(ours, *inputs), peers, inputs, tolerance=1e-5)

    def ours():
        return hyperbolic.mobius_scalar_mul(0.5, x)

    peers = {"geoopt": partial(ball.mobius_scalar_mul, x.new_full((), 0.5), x)}
    race(table, "Möbius scaling", case, ours, peers, [x])


def adam_steps(table, n, d):
    start, gradient = points(n, d).detach(), points(n, d).detach()
    ours = hyperbolic.PoincareBall().parameter(start)
    theirs = geoopt.ManifoldParameter(start.clone(), manifold=peer_ball(geoopt.PoincareBallExact))
    steps = []
    for parameter in ours, theirs:
        parameter.grad = gradient.clone()
        steps.append(geoopt.optim.RiemannianAdam([parameter], lr=1e-3).step)
        steps[-1](), steps[-1]()
    check, case = agreement(ours, theirs, tolerance=1e-9), f"{n:,} points, {d}-D"
    table.add("Riemannian Adam step", case, steps[0], {"geoopt": steps[1]}, check=check)


def by_cdist(x, y, floor=0):
    gap_x, gap_y = 1 - x.square().sum(1), 1 - y.square().sum(1)
    return torch.acosh(1 + floor + torch.cdist(x, y).square() * (2 / gap_x[:, None]) / gap_y)


@torch.no_grad()
def error_for_near_pairs(distances, x):
    near = hyperbolic.mobius_add(x, 0.5e-7 * normalize(torch.randn_like(x)))
    return (distances(x, near).diagonal() / hyperbolic.distance(x, near) - 1).abs().max()


def all_pairs(table, n, d):
    x, y, ball = points(n, d), points(n, d), peer_ball()
    job = partial(race, table, "All-pairs ball distances", f"{n:,} × {n:,} points, {d}-D")
    mine, other = (error_for_near_pairs(f, x) for f in (pairwise_distance, by_cdist))
    note = f"; near pairs: ours off by {mine:.1%}, the peer by {other:.0%}"
    ours = partial(pairwise_distance, x, y)
    job(ours, {"formula on cdist": partial(by_cdist, x, y)}, (x, y), note=note)
    if n <= 100:  # beyond this geoopt only falls further behind
        job(ours, {"geoopt": lambda: ball.dist(x[:, None], y)}, (x, y))


def tree_distances(n):
    hops = nx.floyd_warshall_numpy(nx.full_rary_tree(3, n))
    return torch.from_numpy(hops).to(default_device())


def product_space(table, n):
    target = tree_distances(n)
    model = hyperbolic.embed_distances(target, "H2 x S2", epochs=1).model
    (disc, sphere), (i, j) = model.factors, torch.triu_indices(n, n, 1)
    parts = peer_ball(), geoopt.Sphere()

    def theirs():
        squares = [
            (f.log_radius.exp() * part.dist(f.points[i], f.points[j])).square()
            for f, part in zip(model.factors, parts, strict=True)
        ]
        return (sum(squares).sqrt() / target[i, j] - 1).abs().mean()

    def ours():
        return hyperbolic.distortion(model(), target)

    inputs = disc.points, disc.log_radius, sphere.log_radius
    race(
        table, "Product-space loss", f"{n} nodes", ours, {"geoopt": theirs}, inputs, tolerance=1e-4
    )


def mammals(table):
    pairs = datasets.load("mammals").closure
    with table.once() as cost:
        fit = hyperbolic.embed_hierarchy(pairs.to(default_device()))
    assert fit.history.best_score >= 0.9

    check = f"MAP {fit.history.best_score:.3f}"
    table.record("Poincaré embedding", "mammals, to MAP 0.90", cost, check=check)


def sums(n):
    x, y = points(n, 16), points(n, 16)
    return with_gradients(lambda: hyperbolic.mobius_add(x, y), (x, y))


def distances(n):
    x, y = points(n, 16), points(2000, 16)
    return with_gradients(lambda: pairwise_distance(x, y), (x, y))


def embedding(n):
    tree = nx.full_rary_tree(8, n, nx.DiGraph)
    pairs = torch.tensor(list(nx.transitive_closure_dag(tree).edges)).T.flip(0).to(default_device())
    model, rivals = (
        hyperbolic.HierarchyEmbedding(n, 5, device=pairs.device),
        pairs[0, :128].unique(),
    )
    return with_gradients(lambda: model.loss(pairs, rivals, sharpness=2), [model.points])


def product(n):
    target = tree_distances(n)
    return lambda: hyperbolic.embed_distances(target, "H3", epochs=10)


def growth_and_limits(table):
    table.growth("Möbius addition", sums, 30_000, unit="points", complexity="nd")
    table.growth("All-pairs ball distances", distances, 500, unit="rows", complexity="nmd")
    linear = r"n \cdot \text{rivals} + \text{pairs}"
    table.growth("Poincaré embedding step", embedding, 3000, unit="nodes", complexity=linear)
    square = {"complexity": "n^2", "time": 100, "memory": 100}
    table.growth("Product space, 10 epochs", product, 80, unit="nodes", **square)

    x, edge = points(20_000, 2), torch.tensor([[1], [0]])
    table.refusal("All-pairs ball distances", lambda: pairwise_distance(x, x))
    table.refusal("Poincaré embedding", lambda: hyperbolic.embed_hierarchy(edge, num_nodes=200_000))
    table.refusal(
        "Product space", lambda: hyperbolic.embed_distances(x[0, 0].expand(4000, 4000), "H2")
    )


def run(table):
    with seeded(0):
        for n, d in (200, 5), (20_000, 64):
            operations(table, n, d)
            adam_steps(table, n, d)
        for n, d in (100, 16), (1000, 5), (1000, 64):
            all_pairs(table, n, d)
        for n in 40, 400:
            product_space(table, n)
        growth_and_limits(table)
    with seeded(0):
        mammals(table)
