"""Five random 60/20/20 splits, and the first five published splits of
Actor. The base model is linear, on the features alone. Label propagation chooses α from {0.5, 0.9,
0.99}, and C&S (autoscale) chooses each α from {0, 0.5, 0.8, 0.95}, on validation nodes. Only
training labels are spread. The GCN follows its paper's recipe, which was tuned for far fewer
labels. A node that no label reaches counts as a mistake."""

from functools import cache, partial
from itertools import product

from gdlbook import Graph, datasets, default_device
from gdlbook.nodes import accuracy
from gdlbook.propagation import base_probabilities, correct, label_propagation, smooth
from gdlbook.spectral import train_gcn
from gdlbook.training import seeded

ALPHAS = (0, 0.5, 0.8, 0.95)


@cache
def split_and_base(name, seed):
    if name == "actor":
        data = datasets.load(name, split=seed)
    else:
        data = datasets.random_split(datasets.load(name), seed=seed)
    with seeded(seed):
        return data.to(default_device()), base_probabilities(data)


def correct_and_smooth(data, base):
    graph = Graph.from_data(data)
    corrected = [correct(data, base, alpha=alpha, graph=graph) for alpha in ALPHAS]
    return [smooth(data, z, alpha=alpha, graph=graph) for z, alpha in product(corrected, ALPHAS)]


# Each method lists its candidate predictions.
METHODS = {
    "Linear base": lambda data, base: [base],
    "Label propagation": lambda data, base: [
        label_propagation(data, alpha=alpha) for alpha in (0.5, 0.9, 0.99)
    ],
    "Linear base + C&S": correct_and_smooth,
    "GCN": lambda data, base: [train_gcn(data).prediction],
}


def score(name, method, seed):
    data, base = split_and_base(name, seed)
    best = max(method(data, base), key=lambda scores: accuracy(scores, data, "val_mask"))
    return accuracy(best, data, "test_mask")


def run(table):
    for dataset, (name, method) in product(
        ("Cora", "CiteSeer", "PubMed", "Actor"), METHODS.items()
    ):
        table.add(dataset, name, partial(score, dataset.lower(), method), seeds=5)
