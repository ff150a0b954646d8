"""The matchers run 5 rounds of consensus, in float32. The DGMC authors' package needs compiled
extensions, so the peer is the same model in PyG, arranged as theirs is: messages along an edge
list, and an MLP on the tensor of all differences. Its Sinkhorn steps are in the log domain. It
shares our weights and random signals, and sends messages only for the non-zero edge types. Both
sides get their batch ready-made.

Alignment is one call of `align_networks` with its defaults, training included, on a synthetic
network and a shuffled copy with 10% more edges. Its peer is a different method for the same job,
SciPy's FAQ, so the check gives the share of nodes that each identifies."""

from functools import partial

import torch
from scipy.optimize import quadratic_assignment
from torch_geometric.data import Data
from torch_geometric.nn import SimpleConv
from torch_geometric.utils import to_dense_adj

from benchmarks.speed_table import agreement
from benchmarks.workloads import synthetic, with_gradients
from gdlbook import default_device, matching
from gdlbook.matching import SinkhornMatcher, SoftmaxMatcher
from gdlbook.training import seeded


def in_pyg(model, batch):
    """A function that returns the last match, in a list, for graphs of equal size."""
    rows, senders, weights = batch.adjacency.entries()
    edge_index, conv = torch.stack([senders, rows]), SimpleConv()

    def gnn(net, x):
        h, states = x.flatten(0, 1), []
        for own, received in zip(net.own, net.received, strict=True):
            sums = conv((h, None), edge_index, weights, size=batch.adjacency.shape[::-1])
            h = (own(h) + received(sums.view(len(h), -1))).relu_()
            states.append(h)
        return batch.split(net.out(torch.cat(states, 1)).view(*x.shape[:2], -1))

    def normalised(scores):
        if isinstance(model, SoftmaxMatcher):
            return scores.log_softmax(-1)
        for _ in range(model.steps):
            scores = scores.log_softmax(-2).log_softmax(-1)
        return scores

    def forward():
        h_s, h_t = gnn(model.embed, batch.x)
        if isinstance(model, SoftmaxMatcher):
            scores, sign = h_s @ h_t.mT, 1
        else:
            costs, sign = torch.cdist(h_s, h_t), -1
            scores = costs / (-model.reg * costs.mean((1, 2), keepdim=True))
        match = normalised(scores)
        for _ in range(model.rounds):
            sent = torch.randn(*h_s.shape[:2], model.signals, device=h_s.device)
            o_s, o_t = gnn(model.spread, torch.cat([sent, match.exp().mT @ sent], 1))
            hidden = model.judge.hidden(o_s[:, :, None] - o_t[:, None]).relu_()
            scores = scores.add(model.judge.out(hidden).squeeze(-1), alpha=sign)
            match = normalised(scores)
        return [match]

    return forward


def job(forward, model, *, training):
    """Gives the last match, and in training also its gradients."""

    def last():
        return forward()[-1].exp()

    if training:
        return with_gradients(last, model.parameters())
    return torch.no_grad()(lambda: [last()])


def race(table, method, case, model, batch, *, training):
    sides = partial(model.to(default_device()), batch), in_pyg(model, batch)
    ours, peer = (job(forward, model, training=training) for forward in sides)
    check = agreement(*(seeded(0)(side)()[0] for side in (ours, peer)), tolerance=1e-3)
    table.add(method, case, ours, {"PyG": peer}, check=check)


def noisy_pair(nodes, hubs=True):
    network = synthetic(nodes, degree=16, hubs=hubs)
    return matching.noisy_copy(network, add=0.1)


def networks(nodes):
    return matching.batch_pairs([matching.with_degree_features(noisy_pair(nodes))])


def race_matcher(table, method, build):
    for count, points, signals in (8, 30, 16), (16, 60, 64):
        model = build(1, 9, rounds=5, signals=signals)
        case = f"{count} pairs of {points} points, {signals} signals, with backward"
        batch = matching.batch_pairs(matching.point_cloud_pairs(count, points=points))
        race(table, method, case, model, batch.to(default_device()), training=True)
    model, case = build(12, 2, rounds=5, signals=32), "1,000 nodes with hubs, 32 signals, forward"
    race(table, method, case, model, networks(1000), training=False)
    table.growth(
        method,
        lambda nodes: job(partial(model, networks(nodes)), model, training=False),
        250,
        unit="nodes",
        complexity="n^2",
        time=100,
        memory=100,
    )


def race_alignment(table, case, pair):
    source, target, truth = pair
    with table.once() as cost:
        ours = matching.align_networks(source, target)
    with table.once() as peer_cost:
        a, b = (to_dense_adj(g.edge_index, max_num_nodes=len(truth))[0].cpu() for g in pair[:2])
        theirs = truth.new_tensor(quadratic_assignment(a, b, options={"maximize": True}).col_ind)
    right = [float((found == truth).float().mean()) for found in (ours, theirs)]
    check = "nodes identified: ours {:.0%}, FAQ {:.0%}".format(*right)
    table.record("Network alignment", case, cost, "SciPy FAQ", peer_cost, check=check)


def run(table):
    with seeded(0):
        race_matcher(table, "Softmax consensus", SoftmaxMatcher)
        race_matcher(table, "Sinkhorn consensus", partial(SinkhornMatcher, accumulate=True))
    race_alignment(table, "200 nodes", noisy_pair(200, hubs=False))
    race_alignment(table, "1,000 nodes with hubs", noisy_pair(1000))
    large = Data(edge_index=torch.tensor([[0, 1], [1, 0]]), num_nodes=100_000)
    table.refusal("Network alignment", lambda: matching.align_networks(large, large))
    table.refusal("Point cloud graph", lambda: matching.point_cloud_graph(torch.ones(100_000, 2)))
