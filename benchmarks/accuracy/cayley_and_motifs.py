"""Five seeds; the best validation epoch is kept. *Communities* (synthetic): each seed draws a new
graph and signals. One layer of 32 filters, a mean over nodes, batch normalisation and a linear
layer train for 20 epochs with Adam from a rate of 0.1, chosen from 0.03 and 0.1 on validation data
for both kinds of filter. The zoom starts at 1, and the Laplacian is normalised unless stated.
*Oriented triangles* (synthetic): two layers, no dropout, 100 epochs. *Cora*: each seed draws 20
training nodes per class and 500 for validation, which is not the public split. All models follow
the GCN recipe, untuned. Only MotifNet is given the directions. These tasks differ from those of
the two papers, so no published number is comparable."""

from functools import partial

from torch import nn

from gdlbook import Graph, datasets, default_device
from gdlbook.nodes import accuracy, fit_classifier
from gdlbook.spectral import (
    GCN,
    CayleyConv,
    ChebConv,
    GCNConv,
    MeanPoolClassifier,
    MotifConv,
    fit_signals,
    train_gcn,
)


def fixed_zoom(*channels):
    layer = CayleyConv(*channels, steps=None)
    layer.log_zoom.requires_grad_(False)
    return layer


FILTERS = {
    "Linear, on nodes": None,
    "ChebNet, order 2": partial(ChebConv, K=3),
    "ChebNet, order 6": partial(ChebConv, K=7),
    "ChebNet, order 12": partial(ChebConv, K=13),
    "CayleyNet, order 1, exact, zoom fixed at 1": fixed_zoom,
    "CayleyNet, order 1, exact": partial(CayleyConv, steps=None),
    "CayleyNet, order 1, 5 Jacobi steps": partial(CayleyConv, steps=5),
    "CayleyNet, order 1, 11 Jacobi steps": partial(CayleyConv, steps=11),
    "CayleyNet, order 1, exact, on D - A": partial(CayleyConv, steps=None, kind="combinatorial"),
}
ON_CORA = {
    "MLP": partial(ChebConv, K=1),
    "GCN": GCNConv,
    "ChebNet, order 1": partial(ChebConv, K=2),
    "CayleyNet, order 1, 5 Jacobi steps": partial(CayleyConv, steps=5),
    "MotifNet, order 1": MotifConv,
}


def on_communities(layer, seed):
    data = datasets.load("communities", seed=seed).to(default_device())
    graph = Graph(data.edge_index, num_nodes=data.num_features)
    if layer is None:
        model = nn.Linear(data.num_features, 15).to(graph.device)
    else:
        model = MeanPoolClassifier(graph, layer(1, 32), channels=32, classes=15)
    return accuracy(fit_signals(model, data, epochs=20, lr=0.1).prediction, data, "test_mask")


def on_triangles(layer, seed):
    data = datasets.load("oriented-triangles", seed=seed).to(default_device())
    graph = Graph.from_data(data)
    graph = graph if layer is MotifConv else graph.to_undirected()
    model = GCN(1, 2, dropout=0, layer=layer).to(graph.device)
    return accuracy(
        fit_classifier(model, data, graph=graph, epochs=100).prediction, data, "test_mask"
    )


def on_cora(layer, seed):
    data = datasets.load("cora", directed=layer is MotifConv, seed=seed).to(default_device())
    return accuracy(train_gcn(data, layer=layer).prediction, data, "test_mask")


def run(table):
    for name, layer in FILTERS.items():
        table.add("Communities", name, partial(on_communities, layer), seeds=5)
    for name in "ChebNet, order 1", "MotifNet, order 1":
        table.add("Oriented triangles", name, partial(on_triangles, ON_CORA[name]), seeds=5)
    for name, layer in ON_CORA.items():
        table.add("Cora", name, partial(on_cora, layer), seeds=5)
