"""One forward and backward pass, in float64 throughout, from the same weights; the gradients are
compared too. The peer is the same model composed from geoopt's ball. *HGCN* learns its curvatures,
and scores every edge and as many non-edges. Its peer is given our shortcuts of cancelled maps,
sparse features and our sparse product; on Cora it is also timed with every map that the paper
writes, on dense features. *Midpoints* are those of each node's neighbours, in 16 dimensions. geoopt
has no sparse weights, so the peer is its formula on torch's CSR product. *Attention* is in 16
dimensions. Its peer broadcasts geoopt's distance, and averages by matrix products. The
*recommender* has 16 dimensions and draws 256 rivals. Its peer has the same midpoints, and the
arcosh formula on `torch.cdist` for the rivals.
"""

import torch
from torch.nn.functional import softplus

from benchmarks.speed.core import torch_csr
from benchmarks.speed.poincare_ball import by_cdist, peer_ball, points, race
from benchmarks.workloads import synthetic, with_gradients
from gdlbook import Graph, SparseMatrix, datasets, default_device
from gdlbook.hyperbolic import HGCN, Recommender, einstein_midpoint, hyperbolic_attention
from gdlbook.links import NonEdges
from gdlbook.nodes import normalize_rows
from gdlbook.sparse import compact
from gdlbook.training import seeded


def time_hgcn(table, name, data):
    x, graph = normalize_rows(data.x).double(), Graph.from_data(data)
    features, mean = compact(x), graph.normalized("row", self_loops=True)
    model = HGCN(x.shape[1]).to(x.device, x.dtype)
    layers, balls = (model.first, model.second), [peer_ball(learnable=True) for _ in range(3)]
    for layer in layers:
        torch.nn.init.normal_(layer.bias, std=0.05)
    edges = data.edge_index[:, data.edge_index[0] < data.edge_index[1]]
    pairs = torch.cat([edges, NonEdges(graph).sample(edges.shape[1])], 1)

    def decode(points):
        return 2 - balls[2].dist2(*(points.index_select(0, ends) for ends in pairs))

    def as_written():
        h = balls[0].expmap0(x)
        for layer, ball, after in zip(layers, balls, balls[1:], strict=False):
            h = ball.mobius_add(ball.mobius_matvec(layer.weight.T, h), ball.expmap0(layer.bias))
            v = ball.logmap0(ball.expmap0(mean @ ball.logmap0(h)))
            h = after.expmap0(v.relu() if layer is model.first else v)
        return decode(h)

    def with_shortcuts():
        v = features
        for layer, ball in zip(layers, balls, strict=False):
            h = ball.mobius_add(ball.expmap0(v @ layer.weight), ball.expmap0(layer.bias))
            v = mean @ ball.logmap0(h)
            v = v.relu() if layer is model.first else v
        return decode(balls[2].expmap0(v))

    def ours():
        return model.decode(model(features, graph), pairs)

    peers = {"geoopt, with our shortcuts": with_shortcuts}
    peers |= {"geoopt, as written": as_written} if name == "Cora" else {}
    # The two sides hold their curvatures in different parameters, so all are differentiated.
    curvatures = [p for part in (model, *balls) for p in part.parameters() if not p.dim()]
    weights = [p for p in model.parameters() if p.dim()]
    race(table, "HGCN", name, ours, peers, weights, unshared=curvatures)


def plain_midpoint(ball, weights, x):
    factor = ball.lambda_x(x, keepdim=True)
    klein = weights @ (factor * x) / (weights @ (factor - 1)).clamp_min(1e-15)
    return ball.mobius_scalar_mul(x.new_full((), 0.5), klein)


def time_midpoints(table, case, data):
    weights, x, ball = Graph.from_data(data).adjacency, points(data.num_nodes, 16), peer_ball()
    csr = torch_csr(weights).double()
    peers = {"geoopt on CSR": lambda: plain_midpoint(ball, csr, x)}
    race(table, "Einstein midpoint", case, lambda: einstein_midpoint(x, weights), peers, [x])


def time_attention(table, n):
    (q, k, v), ball = (points(n, 16) for _ in range(3)), peer_ball()

    def ours():
        return hyperbolic_attention(q, k, v)[0]

    def peer():
        return plain_midpoint(ball, (-ball.dist(q[:, None], k)).softmax(1), v)

    race(table, "Hyperbolic attention", f"{n:,} points", ours, {"geoopt": peer}, (q, k, v))


def shopping(users, items, each):
    """A model, and baskets in which a few items are far more popular than the rest."""
    rows = torch.arange(users).repeat_interleave(each)
    columns = (items * torch.rand(len(rows)) ** 3).long()
    baskets = SparseMatrix.from_entries(
        rows, columns, torch.ones(len(rows)).double(), (users, items)
    )
    return Recommender(items).to(default_device(), torch.float64), baskets.to(default_device())


def time_recommender(table, users, items, each):
    (model, baskets), ball = shopping(users, items, each), peer_ball()
    rows, columns, values = baskets.entries()

    @seeded(0)
    def ours():
        return model.loss(baskets, negatives=256)

    @seeded(0)
    def peer():
        hidden, x = torch.rand_like(values) < 0.3, ball.expmap0(model.vectors)
        asked, slot, count = rows[hidden].unique(return_inverse=True, return_counts=True)
        u = plain_midpoint(ball, baskets.with_values(values * ~hidden), x)[asked]
        drawn, scale = torch.randperm(items, device=x.device)[:256], -model.log_scale.exp()
        own = scale * ball.dist2(u.index_select(0, slot), x.index_select(0, columns[hidden]))
        # Without the floor, a user who sits on a rival would make the gradient NaN.
        rivals = (scale * by_cdist(u, x[drawn], floor=1e-12).square()).logsumexp(1)
        return (softplus(rivals[slot] - own) / count[slot]).sum() / len(u)

    case, inputs = (
        f"{users:,} users, {items:,} items, {each} each",
        [model.vectors, model.log_scale],
    )
    race(table, "Hyperbolic recommender", case, ours, {"geoopt and cdist": peer}, inputs)


def hgcn_pass(nodes):
    data = synthetic(nodes, degree=14)
    model, graph = HGCN(16).to(data.x.device), Graph.from_data(data)
    return with_gradients(
        lambda: model.decode(model(data.x, graph), data.edge_index), model.parameters()
    )


def attention_pass(n):
    x = points(n, 16)
    return with_gradients(lambda: hyperbolic_attention(x, x, x)[0], [x])


def recommender_pass(users):
    model, baskets = shopping(users, 5000, 10)
    return with_gradients(lambda: model.loss(baskets, negatives=256), model.parameters())


def run(table):
    with seeded(0):
        for name, key in ("tree of 1,000 nodes", "epidemic"), ("Cora", "cora"):
            time_hgcn(table, name, datasets.load(key).to(default_device()))
        small, large = synthetic(500, degree=14), synthetic(20_000, degree=14, hubs=True)
        time_hgcn(table, "PubMed", datasets.load("pubmed").to(default_device()))
        time_midpoints(table, "500 nodes", small)
        time_midpoints(table, "20,000 nodes with hubs", large)
        for n in 64, 500:
            time_attention(table, n)
        for shape in (300, 500, 5), (5000, 10_000, 40):
            time_recommender(table, *shape)

        table.growth("HGCN", hgcn_pass, 5000, unit="nodes", complexity="md")
        square = {"complexity": "n^2 d", "time": 100, "memory": 100}
        table.growth("Hyperbolic attention", attention_pass, 250, unit="points", **square)
        linear = r"\text{users} \cdot \text{rivals}"
        table.growth(
            "Hyperbolic recommender", recommender_pass, 2000, unit="users", complexity=linear
        )

        x, (model, baskets) = points(20_000, 2), shopping(20_000, 20_000, 1)
        table.refusal("Hyperbolic attention", lambda: hyperbolic_attention(x, x, x))
        table.refusal("Hyperbolic recommender", lambda: model(baskets))
