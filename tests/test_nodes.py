import math

import pytest
import torch

from gdlbook import datasets
from gdlbook.nodes import accuracy, edge_homophily, labelled, normalize_rows
from gdlbook.spectral import train_gcn
from gdlbook.training import seeded
from tests.helpers import karate, scramble_test_labels


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (torch.ones(34, dtype=torch.long), "train_mask must be a Boolean"),
        (torch.zeros(34, dtype=torch.bool), "train_mask selects no node"),
        (torch.ones(34, 10, dtype=torch.bool), "train_mask must have shape"),
        (None, "train_mask must be a Boolean"),
    ],
)
def test_a_bad_mask_is_named(mask, message):
    data = karate()
    data.train_mask = mask
    with pytest.raises(ValueError, match=message):
        labelled(data)


@pytest.mark.parametrize("missing", [-1, math.nan])
def test_a_missing_label_inside_the_mask_is_named(missing):
    data = karate()
    data.y = torch.tensor([0] * 33 + [missing])
    with pytest.raises(ValueError, match="node 33 is in train_mask"):
        labelled(data)


def test_an_unreached_node_is_not_counted_as_class_zero():
    assert accuracy(torch.zeros(34, 2), karate(), "test_mask") == 0


def test_homophily_of_the_karate_club():
    assert edge_homophily(karate()) == pytest.approx(67 / 78)


def test_training_never_reads_test_labels():
    data = datasets.block_model(200)
    hidden = data.clone()
    hidden.y[data.test_mask] = -1
    outputs = []
    for version in data, scramble_test_labels(data), hidden:
        with seeded(0):
            outputs.append(train_gcn(version, epochs=30).prediction)
    assert torch.equal(outputs[0], outputs[1])
    assert torch.equal(outputs[0], outputs[2])
    assert accuracy(outputs[0], data, "test_mask") > 50


def test_sparse_features_are_normalised_like_dense_ones():
    x = torch.tensor([[1.0, 0, -3], [0, 0, 0]])
    for features in x, x.to_sparse():
        assert normalize_rows(features).to_dense().tolist() == [[0.25, 0, -0.75], [0, 0, 0]]
