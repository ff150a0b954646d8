"""A training step does not make a GPU wait for the host."""

import pytest
import torch

from gdlbook import Graph, datasets
from gdlbook.message_passing import GAT, MixHop
from gdlbook.nodes import fit_classifier, labelled
from gdlbook.spectral import GCN
from tests.helpers import karate
from tests.host_reads import host_reads


def test_reads_of_values_and_of_shapes_are_found():
    data, x = karate(), torch.ones(3)
    assert host_reads(lambda: x.sum().item()) == host_reads(x.nonzero) == host_reads(x.tolist) == 1
    assert host_reads(lambda: labelled(data)) > host_reads(x.exp) == 0


@pytest.mark.parametrize("network", [GCN, GAT, MixHop])
@pytest.mark.parametrize("density", [1, 0.1])
def test_an_epoch_reads_only_its_loss_score_and_validation_loss(network, density):
    data = datasets.block_model(60, features=20)
    data.x = data.x * (torch.rand_like(data.x) < density)
    model, graph = network(20, data.num_classes), Graph.from_data(data)
    _, short, long = (
        host_reads(lambda epochs=epochs: fit_classifier(model, data, graph=graph, epochs=epochs))
        for epochs in (1, 2, 7)
    )
    assert long - short == 5 * 3
