"""Digits as signals on the 8-neighbour graph of 28 × 28 pixels: 3,500 training, 500 validation and
1,000 test images, with a new split for each of 3 seeds. All models train for 10 epochs with Adam,
from a rate of 0.01, and keep their best validation epoch. One-layer models have 10 filters, with 25
coefficients for splines and Chebyshev. The two-layer ChebNet has 16 and 32 filters of 8 terms, each
followed by pooling over two levels, and no hidden dense layer. Published numbers are from Table 3
of Defferrard et al. (2016), who trained larger models on the whole of MNIST."""

from functools import partial

from torch import nn

from gdlbook import datasets, default_device
from gdlbook.nodes import accuracy
from gdlbook.spectral import (
    ChebConv,
    FourierBasis,
    SignalClassifier,
    SpectralConv,
    fit_signals,
    pixel_graph,
)


def score(make, seed):
    data = datasets.load("mnist", seed=seed).to(default_device())
    return accuracy(fit_signals(make().to(default_device()), data).prediction, data, "test_mask")


def run(table):
    graph = pixel_graph(28)[0].to(default_device())
    basis, network = FourierBasis(graph), partial(SignalClassifier, graph)
    models = {
        "Linear, on pixels": (partial(nn.Linear, 784, 10), None),
        "Free filters": (partial(network, lambda i, o, _: SpectralConv(i, o, basis)), 95.75),
        "Spline filters": (
            partial(network, lambda i, o, _: SpectralConv(i, o, basis, K=25)),
            97.26,
        ),
        "Chebyshev filters": (partial(network, lambda i, o, _: ChebConv(i, o, K=25)), 97.48),
        "ChebNet, two layers": (
            partial(network, lambda i, o, _: ChebConv(i, o, K=8), channels=(16, 32), levels=2),
            99.14,
        ),
    }
    for name, (make, published) in models.items():
        table.add("MNIST subset", name, partial(score, make), seeds=3, published=published)
