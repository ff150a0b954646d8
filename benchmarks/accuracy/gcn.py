"""Public splits, 10 seeds, and the recipe of Kipf and Welling (2017): row-normalised features, 16
hidden units, dropout 0.5, Adam at 0.01, weight decay 5e-4 on the first layer, 200 epochs. We keep
the epoch with the best validation accuracy, where the paper stops early on validation loss. Nothing
else was tuned. Published numbers are from their Table 3."""

from functools import partial

from gdlbook import datasets, default_device
from gdlbook.nodes import accuracy
from gdlbook.spectral import ChebConv, GCNConv, train_gcn

DATASETS = {"Cora": "cora-planetoid", "CiteSeer": "citeseer", "PubMed": "pubmed"}
METHODS = {
    "MLP": (partial(ChebConv, K=1), (55.1, 46.5, 71.4)),
    "ChebNet, 3 terms": (partial(ChebConv, K=3), (81.2, 69.6, 73.8)),
    "GCN": (GCNConv, (81.5, 70.3, 79.0)),
}


def score(data, layer, seed):
    return accuracy(train_gcn(data, layer=layer).prediction, data, "test_mask")


def run(table):
    for column, (dataset, name) in enumerate(DATASETS.items()):
        data = datasets.load(name).to(default_device())
        for method, (layer, published) in METHODS.items():
            table.add(
                dataset, method, partial(score, data, layer), seeds=10, published=published[column]
            )
