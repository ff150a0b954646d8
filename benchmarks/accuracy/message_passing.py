"""Citation graphs: public splits and the authors' settings, with nothing tuned. Five seeds, but
three on PubMed and for the control.

**GAT** has 8 heads of 8 units, dropout 0.6, Adam at 0.005 and weight decay 5e-4, on row-normalised
features. PubMed has 8 output heads, rate 0.01 and decay 1e-3. We keep the lowest validation loss,
measured every tenth of at most 1,000 epochs; the authors' code watches loss and accuracy at every
epoch. The *uniform* control is the same network with equal attention on all neighbours.

**MixHop** takes the widths, rates and penalties of the authors' two-layer scripts, for at most 400
epochs. We leave out their slow decay of the rate and their small penalty on the output weights, and
predict with the running statistics of batch normalisation.

The MLP and GCN rows on these graphs repeat those of the GCN table. Published numbers for GAT are
from Table 2 of Veličković et al. (2018), as public reimplementations quote it. Those for MixHop
are the paper's default architecture, as the README of DGL's MixHop example quotes it.

**Texas**, where few edges join pages of one class: its ten published splits. Each network has its
default sizes and gets the same untuned recipe: row-normalised features, Adam at 0.01, weight decay
5e-4, and the most accurate of 200 epochs on validation."""

import copy
from functools import partial

from gdlbook import datasets, default_device, results
from gdlbook.message_passing import GAT, MixHop, fit_gat, fit_mixhop
from gdlbook.nodes import accuracy, fit_classifier, normalize_rows
from gdlbook.spectral import GCN, ChebConv

DATASETS = {"Cora": "cora-planetoid", "CiteSeer": "citeseer", "PubMed": "pubmed"}
PUBLISHED = {"GCN": (81.5, 70.3, 79.0), "GAT": (83.0, 72.5, 79.0), "MixHop": (81.8, 71.4, 80.0)}
# The options of the model, then those of its training.
GAT_SETTINGS = {
    "Cora": ({}, {}),
    "CiteSeer": ({}, {}),
    "PubMed": ({"output_heads": 8}, {"lr": 0.01, "weight_decay": 1e-3}),
}
MIXHOP_SETTINGS = {
    "Cora": ({"widths": (24, 18, 18), "output_blocks": (0, 1, 1)}, {"lr": 1.0}),
    "CiteSeer": ({}, {"lr": 0.25, "weight_decay": 0.1}),
    "PubMed": ({"widths": (17, 23, 20), "output_blocks": (1, 2, 1)}, {}),
}
NETWORKS = {
    "MLP": partial(GCN, layer=partial(ChebConv, K=1)),
    "GCN": GCN,
    "GAT": GAT,
    "MixHop": MixHop,
}


def normalized(data):
    data = copy.copy(data)
    data.x = normalize_rows(data.x)
    return data


def score(data, network, train, settings, seed):
    model = network(data.num_features, data.num_classes, **settings[0]).to(data.x.device)
    return accuracy(train(model, data, **settings[1]).prediction, data, "test_mask")


def on_texas(network, split):
    data = normalized(datasets.load("texas", split=split).to(default_device()))
    return score(data, network, fit_classifier, ({}, {}), split)


def run(table):
    for column, (dataset, name) in enumerate(DATASETS.items()):
        data = datasets.load(name).to(default_device())
        seeds = 3 if dataset == "PubMed" else 5
        rows = {}
        for method in "MLP", "GCN":
            stored = results.scores("gcn", dataset, method).values
            rows[method] = stored.__getitem__, len(stored)
        for method, uniform, runs in ("GAT", False, seeds), ("GAT, uniform", True, 3):
            network = partial(GAT, uniform=uniform)
            work = partial(score, normalized(data), network, fit_gat, GAT_SETTINGS[dataset])
            rows[method] = work, runs
        rows["MixHop"] = partial(score, data, MixHop, fit_mixhop, MIXHOP_SETTINGS[dataset]), seeds
        for method, (work, runs) in rows.items():
            published = PUBLISHED[method][column] if method in PUBLISHED else None
            table.add(dataset, method, work, seeds=runs, published=published)
    for method, network in NETWORKS.items():
        table.add("Texas", method, partial(on_texas, network), seeds=10)
