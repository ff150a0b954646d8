"""Three seeds. Every matcher has the same networks, optimiser and number of steps, and the models
without consensus are trained without it. "Accumulated" is the Sinkhorn matcher with DGMC's additive
update.

**Point clouds** are synthetic: 30 points, and 300 steps on 800 pairs with noise 0 to 0.1 and 0 to
10 outliers. Consensus trains with 5 rounds and is scored with 10, on 128 new pairs. The DGMC
authors' example uses up to 80 points and far wider networks. The baseline solves the Hungarian
problem on squared distances between coordinates, which the networks never see.

**Yeast** is the clean network against each published noisy version, shuffled. Models train with
`fit_aligner`'s defaults, on random corruptions of pieces of the clean network, and are scored with
30 rounds. Settings were chosen on such corruptions, never on the published versions. "Rounded" is
the one-to-one answer of `align_networks` without restarts; its Hits@1 is also called node
correctness. FAQ is SciPy's `quadratic_assignment` with its defaults, on one shuffle. The ceiling
counts proteins with the same neighbours as interchangeable."""

from functools import cache, partial

import torch
from scipy.optimize import quadratic_assignment
from torch_geometric.data import Data

from gdlbook import Graph, datasets, default_device, matching
from gdlbook.matching import SinkhornMatcher, SoftmaxMatcher, batch_pairs, hits_at_1
from gdlbook.training import seeded

HITS, EDGES = "Hits@1 (%)", "edges preserved (%)"
ACCUMULATED = "Sinkhorn + accumulated consensus"
MODELS = {
    "Softmax": (SoftmaxMatcher, False),
    "Softmax + consensus (DGMC)": (SoftmaxMatcher, True),
    "Sinkhorn": (SinkhornMatcher, False),
    "Sinkhorn + consensus (GDN)": (SinkhornMatcher, True),
    ACCUMULATED: (partial(SinkhornMatcher, accumulate=True), True),
}


def final_match(model, batch, rounds):
    with torch.no_grad():
        return model(batch, rounds=rounds if model.rounds else 0, history=False)[0]


def correct(partners, truth):
    return 100 * (partners == truth).float().mean()


@cache
def cloud_model(name, seed):
    def draw(count, offset):
        options = {"noise": (0, 0.1), "outliers": (0, 10), "seed": 1000 * seed + offset}
        return batch_pairs(matching.point_cloud_pairs(count, **options)).to(default_device())

    build, consensus = MODELS[name]
    with seeded(seed):
        model = build(1, 9, rounds=5 * consensus).to(default_device())
        matching.fit_matcher(model, [draw(8, k) for k in range(100)], draw(32, 100), steps=300)
    return model


def on_clouds(name, noise, outliers, seed):
    pairs = matching.point_cloud_pairs(128, noise=noise, outliers=outliers, seed=1000 * seed + 101)
    if name not in MODELS:
        found = [matching.one_to_one(-(torch.cdist(s.pos, t.pos) ** 2)) for s, t, _ in pairs]
        return correct(torch.cat(found), torch.cat([pair.truth for pair in pairs]))
    batch = batch_pairs(pairs).to(default_device())
    return hits_at_1(final_match(cloud_model(name, seed), batch, 10), batch.truth)


@cache
def yeast_pair(noise, seed):
    _, target, truth = matching.noisy_copy(
        datasets.load("yeast", noise=noise).to(default_device()), seed=seed
    )
    source = Data(edge_index=datasets.load("yeast").edge_index, num_nodes=len(truth))
    return matching.Pair(source.to(default_device()), target, truth)


@cache
def yeast_model(name, seed):
    build, consensus = MODELS[name]
    network = datasets.load("yeast").to(default_device())
    with seeded(seed):
        model = build(12, 2, rounds=3 * consensus, signals=32)
        return matching.fit_aligner(network, model, seed=seed).model


@cache
def yeast_match(name, noise, seed):
    """Hits@1 of the soft match, and for the default model its rounding."""
    batch = batch_pairs([matching.with_degree_features(yeast_pair(noise, seed))])
    match = final_match(yeast_model(name, seed), batch, 30)
    partners = matching.one_to_one(match[0]) if name == ACCUMULATED else None
    return hits_at_1(match, batch.truth), partners


def soft_hits(name, noise, seed):
    return yeast_match(name, noise, seed)[0]


def rounded(noise, seed):
    return yeast_match(ACCUMULATED, noise, seed)[1]


@cache
def faq(noise, seed):
    source, target, truth = yeast_pair(noise, seed)
    a, b = (Graph.from_data(graph).adjacency.to_scipy().toarray() for graph in (source, target))
    return truth.new_tensor(quadratic_assignment(a, b, options={"maximize": True}).col_ind)


def judge(solve, metric, noise, seed):
    (source, target, truth), partners = yeast_pair(noise, seed), solve(noise, seed)
    if metric == HITS:
        return correct(partners, truth)
    return matching.edges_preserved(source, target, partners)


def ceiling(seed):
    a = Graph.from_data(datasets.load("yeast")).adjacency.to_dense()
    # Twins have equal rows of A if they are not linked, and of A + I if they are.
    repeats = sum(len(a) - len(rows.unique(dim=0)) for rows in (a, a + torch.eye(len(a))))
    return 100 * (1 - repeats / len(a))


def run(table):
    for noise, outliers in (0.05, 0), (0.05, 10):
        for name in "Hungarian on coordinates", *MODELS:
            data = f"Point clouds, noise {noise}, {outliers} outliers"
            table.add(data, name, partial(on_clouds, name, noise, outliers), seeds=3, metric=HITS)
    table.add("Yeast", "Ceiling", ceiling, seeds=1, metric=HITS)
    for noise in 5, 10, 15, 20, 25:
        data = f"Yeast, {noise}% noise"
        for name in MODELS:
            table.add(data, name, partial(soft_hits, name, noise), seeds=3, metric=HITS)
        for metric in HITS, EDGES:
            for name, solve, seeds in ("Accumulated, rounded", rounded, 3), ("FAQ", faq, 1):
                score = partial(judge, solve, metric, noise)
                table.add(data, name, score, seeds=seeds, metric=metric)
