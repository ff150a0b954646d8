"""Edit distance runs on the first pairs of each size among the held-out molecules, and on
preferential-attachment graphs. NetworkX gets the same costs. From ten nodes it can take many
seconds a pair, so the table stops at nine.

The Hungarian bounds race a plain version of the same method: a loop over pairs of nodes that
compares counts of edge labels, and then SciPy's assignment solver.

Sinkhorn problems are in double precision. Costs are uniform at random, or the squared distances
between two clouds in the unit square. We stop when every row sum is within 1e-6 of 1. POT stops
when the root mean square of those errors is 1e-6, which is looser. Both of its solvers run in their
fastest form, without logarithms; the batched one runs once for each size, so it needs no padding.

The Graph Distance Network takes one batch forward and backward, in float32. Its peer shares our
weights: PyG's `RGCNConv` embeds each distinct graph once, and Sinkhorn takes the same ten steps in
the log domain, outside autograd, on one padded batch. Both sides get their graphs ready-encoded.
"""

import math
from collections import Counter
from functools import partial

import networkx as nx
import numpy as np
import ot
import torch
from scipy.optimize import linear_sum_assignment
from torch.nn import functional as F
from torch_geometric.data import Batch, Data
from torch_geometric.nn import RGCNConv
from torch_geometric.utils import to_dense_batch

from benchmarks.speed_table import agreement
from benchmarks.workloads import with_gradients
from gdlbook import datasets, default_device, matching
from gdlbook.matching import GraphDistanceNetwork, edit_distance, hungarian_bounds, sinkhorn
from gdlbook.training import seeded


def in_pairs(function, graphs):
    return lambda: [function(*pair) for pair in zip(graphs[::2], graphs[1::2], strict=True)]


def with_hubs(count, low, high):
    return datasets.preferential_attachment(count, copies=0, nodes=(low, high))


def networkx_distance(g1, g2):
    costs = {}
    for part in "node", "edge":
        costs[f"{part}_subst_cost"] = lambda a, b: a["label"] != b["label"]
        costs[f"{part}_del_cost"] = costs[f"{part}_ins_cost"] = lambda _: 2
    return nx.graph_edit_distance(g1, g2, **costs)


def race_edit_distance(table, case, graphs):
    with table.once() as cost:
        theirs = in_pairs(networkx_distance, graphs)()
    ours = in_pairs(edit_distance, graphs)
    check = agreement(np.array(ours()), np.array(theirs), tolerance=0)
    table.record("Exact edit distance", case, table.measure(ours), "NetworkX", cost, check=check)


def plain_bounds(g1, g2):
    def stars(graph):
        edges = [Counter(edge["label"] for edge in graph[node].values()) for node in graph]
        return [(graph.nodes[n]["label"], e, e.total()) for n, e in zip(graph, edges, strict=True)]

    first, second, n1, n2 = stars(g1), stars(g2), len(g1), len(g2)
    cost = np.zeros((n1 + n2, n1 + n2))
    cost[:n1, :n2] = [
        [(a != b) + abs(d - e) + (min(d, e) - (x & y).total()) / 2 for b, y, e in second]
        for a, x, d in first
    ]
    cost[:n1, n2:], cost[n1:, :n2] = [[2 + d] for *_, d in first], [2 + e for *_, e in second]
    rows, columns = linear_sum_assignment(cost)
    targets = list(g2)
    kept = {node: targets[k] for node, k in zip(g1, columns, strict=False) if k < n2}
    return cost[rows, columns].sum(), matching.assignment_cost(g1, g2, kept)


def race_bounds(table, case, graphs):
    ours, plain = in_pairs(hungarian_bounds, graphs), in_pairs(plain_bounds, graphs)
    check = agreement(np.array(ours()), np.array(plain()), tolerance=0)
    table.add("Hungarian bounds", case, ours, {"plain loop and SciPy": plain}, check=check)


def pot_single(cost, reg):
    ones, tol = np.ones(len(cost)), 1e-6 * math.sqrt(len(cost))
    return ot.sinkhorn(ones, ones, cost, reg, numItermax=10**6, stopThr=tol)


def pot_batches(cost, reg, sizes):
    plans = []
    for n in sizes.unique().tolist():
        block = cost if (same := sizes == n).all() else cost[same, :n, :n]
        ones, tol = cost.new_ones(len(block), n), 1e-6 * math.sqrt(n)
        result = ot.solve_batch(block, reg, ones, ones, 10**6, tol, "sinkhorn", grad="detach")
        plans.append(result.plan)
    return plans


def uniform_costs(count, n):
    with seeded(1):
        return torch.rand(count, n, n, dtype=torch.float64).to(default_device())


def cloud_costs(n):
    with seeded(1):
        return torch.cdist(*torch.rand(2, 1, n, 2).double()).square().to(default_device())


def race_sinkhorn(table, case, cost, reg, smallest=None):
    n = cost.shape[-1]
    with seeded(1):
        sizes = torch.randint(smallest or n, n + 1, (len(cost),)).to(cost.device)
    ours = partial(sinkhorn, cost, reg, sizes=sizes if smallest else None)
    peers = {"POT, batched": partial(pot_batches, cost, reg, sizes)}
    blocks = [plan[:k, :k].flatten() for plan, k in zip(ours(), sizes.tolist(), strict=True)]
    by_size = torch.cat([blocks[k] for k in sizes.argsort(stable=True)])
    theirs = torch.cat([plan.flatten() for plan in peers["POT, batched"]()])
    check = agreement(by_size, theirs, tolerance=5e-4)
    if len(cost) == 1:  # a loop over many problems is far slower than the batched solver
        peers["POT"] = partial(pot_single, cost[0].cpu().numpy(), reg)
        agreement(by_size, peers["POT"]().ravel(), tolerance=5e-4)
    table.add("Sinkhorn", f"{case}, λ = {reg}", ours, peers, check=check)


def gdn_in_pyg(model, graphs):
    """A function like model(packed, pairs), for the MLP cost on undirected graphs."""
    encoder, norm, device, data = model.encoder, model.norm, model.alpha.device, []
    for nodes, arcs in (map(torch.from_numpy, model.vocabulary.encode(g)) for g in graphs):
        edges = {"edge_index": arcs.nonzero().T, "edge_type": arcs[arcs > 0] - 2}
        data.append(Data(x=nodes - 2, **edges).to(device))
    kinds, _, width, _ = encoder.edge.shape
    conv = RGCNConv(width, width, kinds, aggr="add", root_weight=False, bias=False)
    del conv.weight

    def price(v):
        return F.softplus(norm.output((v.abs() + norm.bias).relu_())).squeeze(-1)

    def forward(pairs, batch):
        conv.weight = encoder.edge[:, 0]
        states = [u := F.leaky_relu(encoder.embedding[batch.x])]
        for layer in [None, *encoder.layers]:
            u = u if layer is None else F.leaky_relu(layer(states[-1]))
            states.append(u + conv(u, batch.edge_index, batch.edge_type))
        z, real = to_dense_batch(torch.cat(states, 1), batch.batch)
        x, alone, sizes = norm.project(z), price(norm.project(model.alpha * z)), real.sum(1)
        i, j = pairs.where(sizes[pairs[0]] <= sizes[pairs[1]], pairs.flip(0))
        substitute = price(x.index_select(0, i)[:, :, None] - x.index_select(0, j)[:, None])
        cost = substitute.where(real[i, :, None], alone[j, None])
        inside = real[j, :, None] & real[j, None]
        with torch.no_grad():
            log_plan = (-cost / model.reg).where(inside, torch.eye(z.shape[1], device=device).log())
            for _ in range(model.steps):
                log_plan = log_plan.log_softmax(-1).log_softmax(-2)
        return (log_plan.exp() * (cost + model.reg * log_plan).where(inside, 0)).sum((1, 2))

    return partial(forward, batch=Batch.from_data_list(data))


def gdn_problem(graphs, count):
    """A model, and `count` pairs in which every graph occurs."""
    with seeded(0):
        model = GraphDistanceNetwork(graphs).to(default_device())
        return model, torch.stack([torch.randperm(count) % len(graphs) for _ in range(2)])


def race_gdn(table, case, graphs, count):
    model, pairs = gdn_problem(graphs, count)
    ours = with_gradients(partial(model, model.pack(graphs), pairs), model.parameters())
    in_pyg = partial(gdn_in_pyg(model, graphs), pairs.to(default_device()))
    peer = with_gradients(in_pyg, model.parameters())
    check = agreement(ours()[0], peer()[0], tolerance=5e-3)
    table.add("Graph Distance Network", case, ours, {"PyG": peer}, check=check)


def gdn_step(nodes):
    graphs = with_hubs(16, nodes, nodes)
    model, pairs = gdn_problem(graphs, 16)
    return with_gradients(partial(model, model.pack(graphs), pairs), model.parameters())


def growth_and_limits(table):
    square = {"unit": "nodes", "complexity": "n^2", "time": 100, "memory": 100}
    table.growth("Sinkhorn", lambda n: partial(sinkhorn, uniform_costs(1, n)), 500, **square)
    table.growth("Graph Distance Network", gdn_step, 20, **square)
    cubic = square | {"complexity": "n^3", "time": 1000}
    table.growth(
        "Hungarian bounds", lambda n: in_pairs(hungarian_bounds, with_hubs(2, n, n)), 80, **cubic
    )
    large, many = nx.path_graph(20_000), [nx.path_graph(3)] * 20_000
    model = GraphDistanceNetwork(many[:1])
    for method, work in {
        "Exact edit distance": lambda: edit_distance(large, large),
        "All edit distances": lambda: matching.edit_distance_matrix(many),
        "Hungarian bounds": lambda: hungarian_bounds(large, large),
        "Count features": lambda: matching.count_features(many),
        "Graph Distance Network": lambda: model.pack([large]),
        "All learned distances": lambda: model.distance_matrix(many),
    }.items():
        table.refusal(method, work)


def run(table):
    data = datasets.load("molecule-distances")
    molecules = data["test"].graphs + data["val"].graphs
    for n, pairs in (5, 2), (9, 2):
        graphs = [graph for graph in molecules if len(graph) == n][: 2 * pairs]
        race_edit_distance(table, f"{len(graphs)} molecules of {n} atoms, in pairs", graphs)
    race_edit_distance(table, "4 graphs of 7 nodes with hubs, in pairs", with_hubs(4, 7, 7))

    race_bounds(table, "96 molecules of 5 to 10 atoms, in pairs", molecules)
    race_bounds(table, "2 graphs of 300 nodes with hubs", with_hubs(2, 300, 300))

    race_sinkhorn(table, "1,000 problems of 5 to 30 nodes", uniform_costs(1000, 30), 0.1, 5)
    race_sinkhorn(table, "1,000 problems of 30 nodes", uniform_costs(1000, 30), 0.1)
    race_sinkhorn(table, "100 problems of 20 to 30 nodes", uniform_costs(100, 30), 0.02, 20)
    race_sinkhorn(table, "one problem of 10 nodes", uniform_costs(1, 10), 0.1)
    race_sinkhorn(table, "one problem of 1,000 nodes", uniform_costs(1, 1000), 0.01)
    race_sinkhorn(table, "two clouds of 1,000 points", cloud_costs(1000), 0.003)

    race_gdn(table, "256 pairs of molecules", molecules, 256)
    race_gdn(table, "256 pairs of 10 to 60 nodes with hubs", with_hubs(96, 10, 60), 256)
    growth_and_limits(table)
