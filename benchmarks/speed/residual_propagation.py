"""Everything is in float32, and every time includes building the kernel from the edges and
features. The peers are plain PyTorch loops on PyG's normalised CSR matrix. "Training columns" forms
the kernel once and keeps the columns that the update needs, which is far less work than the
authors' loop, where the sparse products are repeated at every step.

On Cora (20 labels per class, published settings) we search all 20,000 steps on validation nodes,
while the peer is told which step we chose and stops there. The other graphs are synthetic block
models with 60% of the nodes labelled."""

from functools import partial

import torch
from torch.nn.functional import one_hot

from benchmarks.speed.core import pyg_operator
from benchmarks.speed_table import agreement
from benchmarks.workloads import synthetic
from gdlbook import Graph, datasets, default_device
from gdlbook.nodes import accuracy, normalize_rows
from gdlbook.propagation import (
    PropagationKernel,
    fit_residuals,
    residual_propagation,
    tangent_kernel,
)
from gdlbook.spectral import GCN
from gdlbook.training import seeded


def column_loop(data, *, hops, gamma, step_size, steps):
    a, train = pyg_operator(data, self_loops=True), data.train_mask.nonzero().flatten()
    theta = torch.cdist(data.x, data.x).square_().mul_(-gamma).exp_()
    scale = theta.sum(1).rsqrt()
    theta.mul_(scale).mul_(scale[:, None])
    for _ in range(hops):
        theta = a @ (a @ theta).T.contiguous()
    y = one_hot(data.y).float().T.contiguous()  # a row per class is the faster layout
    scores, theta, y = torch.zeros_like(y), theta[:, train], y[:, train]
    for _ in range(steps):
        scores += step_size * (theta @ (y - scores[:, train]).T).T
    return scores.T


def sparse_loop(data, *, hops, step_size, steps):
    a, y = pyg_operator(data, self_loops=True), one_hot(data.y).float()
    scores = torch.zeros_like(y)
    for _ in range(steps):
        residual = (y - scores) * data.train_mask[:, None]
        for _ in range(hops):
            residual = a @ residual
        scores += step_size * residual
    return scores


def autograd_kernel(model, x, graph):
    a = graph.normalized(self_loops=True).to_dense().float()

    def forward(w1, b1, w2, b2):
        return a @ ((a @ x @ w1 + b1).relu() @ w2) + b2

    weights = [weight.detach() for weight in model.parameters()]
    parts = torch.func.jacrev(forward, argnums=(0, 1, 2, 3))(*weights)
    return sum(part.flatten(1) @ part.flatten(1).T for part in parts)


def blocks(nodes, classes=4, hubs=False):
    data = synthetic(nodes, classes=classes, hubs=hubs)
    del data.val_mask
    return data


def few_labels(table):
    cora = datasets.load("cora").to(default_device())
    cora.x = normalize_rows(cora.x)

    def ours():
        kernel = PropagationKernel(Graph.from_data(cora), cora.x, hops=3, gamma=1)
        return fit_residuals(kernel, cora, step_size=10, steps=20_000)

    fit = ours()
    with table.once() as slow:
        theirs = column_loop(cora, hops=3, gamma=1, step_size=10, steps=fit.history.best_epoch)
    both = " and ".join(f"{accuracy(s, cora, 'test_mask'):.1f}%" for s in (fit.prediction, theirs))
    check = f"{agreement(fit.prediction, theirs, tolerance=5e-3)}; {both}"
    case, cost = "Cora, to its best step", table.measure(ours)
    table.record("Generalised RP", case, cost, "training columns", slow, check=check)


def many_labels(table):
    data, options = blocks(4000), {"hops": 2, "gamma": 0.03, "step_size": 1, "steps": 1000}
    with table.once() as slow:
        theirs = column_loop(data, **options)
    check = agreement(residual_propagation(data, **options), theirs, tolerance=1e-3)
    cost = table.measure(lambda: residual_propagation(data, **options))
    case = "4,000 nodes, 1,000 steps"
    table.record("Generalised RP", case, cost, "training columns", slow, check=check)


def basic(table, nodes, classes, hubs, hops, steps):
    data, options = blocks(nodes, classes, hubs), {"hops": hops, "step_size": 1, "steps": steps}

    def ours():
        return residual_propagation(data, gamma=None, **options)

    size = f"{nodes:,} nodes with hubs" if hubs else f"{nodes:,} nodes"
    case = f"{size}, {classes} classes, {hops} hops, {steps} steps"
    check = agreement(ours(), sparse_loop(data, **options), tolerance=1e-3)
    peers = {"torch CSR loop": lambda: sparse_loop(data, **options)}
    table.add("Basic RP", case, ours, peers, check=check)


def tangent_problem(nodes):
    data = blocks(nodes)
    return GCN(16, 4).to(data.x.device), data.x, Graph.from_data(data)


def tangent(table, nodes):
    problem = tangent_problem(nodes)
    table.add(
        "Tangent kernel",
        f"{nodes:,} nodes",
        lambda: tangent_kernel(*problem),
        {"torch.func.jacrev": lambda: autograd_kernel(*problem)},
        check=agreement(tangent_kernel(*problem), autograd_kernel(*problem), tolerance=1e-3),
    )


def limits(table):
    def solving(**options):
        return lambda nodes: partial(residual_propagation, blocks(nodes), **options)

    def kernel(nodes):
        return partial(tangent_kernel, *tangent_problem(nodes))

    square = {"unit": "nodes", "complexity": "n^2", "time": 100, "memory": 100}
    # Odd hops take the steps one by one at both sizes, as every large graph does.
    loop = solving(gamma=None, hops=3, steps=10)
    table.growth("Basic RP", loop, 30_000, unit="nodes", complexity="mC")
    table.growth("Generalised RP", solving(steps=100), 800, **square)
    table.growth("Tangent kernel", kernel, 500, **square)
    table.refusal("Generalised RP", solving()(60_000))
    table.refusal("Generalised RP, many labels", solving()(30_000))
    table.refusal("Tangent kernel", kernel(20_000))


@seeded(0)
def run(table):
    few_labels(table)
    many_labels(table)
    basic(table, 10_000, 4, True, hops=6, steps=100)
    basic(table, 10_000, 40, False, hops=6, steps=100)
    basic(table, 10**6, 4, False, hops=2, steps=10)
    tangent(table, 300)
    limits(table)
