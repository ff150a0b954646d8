"""The networks of a comparison read only the loss and the score of each evaluation."""

from functools import partial

import pytest

from gdlbook import datasets
from gdlbook.own_graph.metrics import METRICS
from gdlbook.own_graph.networks import GAT, train_network
from gdlbook.own_graph.problem import Problem
from gdlbook.spectral import GCN
from tests.host_reads import reads_per_step


@pytest.mark.parametrize("family", [GAT, GCN])
def test_training_reads_only_each_evaluation(family):
    problem = Problem(datasets.block_model(60, features=3), METRICS["accuracy"])
    build = partial(family, dropout=0.5)
    train = partial(train_network, problem, build, problem.inputs.scaled, problem.graph, prior=1)
    assert reads_per_step(lambda n: train(epochs=4 * n)) == {"training.py:fit": 2}
