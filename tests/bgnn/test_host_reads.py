"""Only the exchange with the trees, once a round, brings values to the host."""

import pytest
import torch

from gdlbook import Graph, datasets
from gdlbook.bgnn import TableGNN, fit_bgnn, fit_gnn, fit_res_gnn
from tests.host_reads import reads_per_step


@pytest.fixture(params=["classes", "values"])
def data(request):
    data = datasets.block_model(60, features=3)
    return data if request.param == "classes" else data.update({"y": data.x[:, 0]})


@pytest.mark.parametrize("kind", ["sage", "gcn", "gat"])
def test_a_network_reads_nothing(kind):
    data, model = datasets.block_model(60, features=3), TableGNN(3, 1, kind=kind, dropout=0.5)
    graph = Graph.from_data(data)

    def run(steps):
        for _ in range(steps):
            torch.autograd.grad(model(data.x, graph).sum(), model.parameters())

    assert reads_per_step(run) == {}


def test_training_reads_only_each_evaluation(data):
    each = {"training.py:fit": 2}
    assert reads_per_step(lambda n: fit_gnn(data, epochs=5 * n)) == each
    assert reads_per_step(lambda n: fit_res_gnn(data, epochs=5 * n, trees=2, folds=None)) == each


def test_bgnn_reads_one_displacement_a_round(data):
    assert reads_per_step(lambda n: fit_bgnn(data, rounds=1, steps=n, trees=2)) == {}
    reads = reads_per_step(lambda n: fit_bgnn(data, rounds=n, steps=1, trees=2))
    reads.pop("trees.py:_fit")  # CatBoost's seed, which is drawn on the host
    assert reads == {"training.py:fit": 2, "trees.py:_checked": 1}
