"""Batches are cut on the host, and a step reads nothing back from the model's device.

The model goes on `meta`, whose tensors have no values, so any such read would raise.
"""

import pytest
import torch
from torch.utils._pytree import tree_leaves

from gdlbook import datasets
from gdlbook.graphbert import Encoder, GraphBert, Sequences, downstream, pretraining
from tests.host_reads import reads_per_step

CUTTING = {"minibatch.py:check_nodes", "minibatch.py:renumbered", "sparse.py:take_rows"}


@pytest.fixture(params=["dense", "sparse"])
def data(request):
    data = datasets.block_model(60)
    if request.param == "sparse":
        data.x = data.x * (data.x > 1.5)
    return data


@pytest.fixture
def one_epoch(monkeypatch):
    """Make training return one epoch's loss and score, unread."""
    adam = torch.optim.Adam
    monkeypatch.setattr(torch.optim, "Adam", lambda parameters, *_, **__: adam(parameters))
    for module in downstream, pretraining:
        monkeypatch.setattr(module, "fit", lambda step, evaluate, **_: (step(), evaluate()))


@pytest.mark.usefixtures("one_epoch")
@pytest.mark.parametrize("residual", ["raw", "graph_raw"])
def test_training_and_inference_never_read_from_the_models_device(data, residual):
    sequences, model = Sequences(data), GraphBert(Encoder(16).to("meta"), 4, residual=residual)
    results = [
        *pretraining.pretrain(model.encoder, sequences, batch_size=20),
        *downstream.fine_tune(model, sequences, data, batch_size=20),
        downstream.infer(model, sequences, batch_size=20),
    ]
    assert all(result.is_meta for result in tree_leaves(results))
    assert all(parameter.grad.is_meta for parameter in model.parameters())


def test_all_reads_but_those_of_fit_cut_batches_on_the_host(data):
    sequences, model = Sequences(data), GraphBert(Encoder(16, layers=1), 4)

    def train(epochs):
        downstream.fine_tune(model, sequences, data, epochs=epochs, batch_size=20)

    reads = reads_per_step(train, 1, 2)
    assert reads.pop("training.py:fit") == 2
    assert set(reads) <= CUTTING
