import networkx as nx
import pytest
import torch
from sklearn.metrics import normalized_mutual_info_score

from gdlbook import datasets
from gdlbook.graphbert import (
    Encoder,
    GraphBert,
    Sequences,
    cluster,
    fine_tune,
    infer,
    pretrain,
    train_graph_bert,
)
from gdlbook.graphbert.pretraining import linked_sample
from gdlbook.nodes import accuracy
from gdlbook.training import seeded
from tests.helpers import arcs, no_stray_tensors, scramble_test_labels


@pytest.fixture
def data():
    return datasets.block_model(60)


def quick(data, **options):
    with seeded(0):
        return train_graph_bert(
            data, **{"k": 3, "epochs": 3, "batch_size": 20} | options
        ).prediction


def test_the_context_carries_the_classes():
    data = datasets.block_model(400, homophily=0.95)
    alone, together = (quick(data, k=k, residual="none", epochs=8, batch_size=60) for k in (0, 7))
    assert accuracy(together, data, "test_mask") > accuracy(alone, data, "test_mask") + 15


def test_the_best_validation_epoch_is_returned(data):
    fit = train_graph_bert(data, epochs=15)
    assert accuracy(fit.prediction, data, "val_mask") == pytest.approx(max(fit.history.scores))


@pytest.mark.parametrize("sparse", [False, True])
def test_the_model_keeps_its_scaling_and_roles_beside_another_graph(data, sparse):
    data.x = 1000 * data.x * (data.x > 1.5) if sparse else 1000 * data.x
    fit = train_graph_bert(data, k=3, epochs=3)
    ring = arcs(nx.cycle_graph(100))  # whose one role is now the commonest
    x = torch.cat([torch.zeros(100, 16), data.x])
    logits = fit.model(x, torch.cat([ring, data.edge_index + 100], 1))
    torch.testing.assert_close(logits[100:], fit.prediction)


def test_an_epoch_visits_each_training_node_once_in_batches(data):
    sequences, model, seen = Sequences(data), GraphBert(Encoder(16), 4), []
    model.register_forward_pre_hook(
        lambda m, args: seen.append(args[0].x[args[0].centres, 0]) if m.training else None
    )
    watched = []
    fine_tune(model, sequences, data, epochs=2, batch_size=16, watch=lambda: watched.append(1))
    assert [len(part) for part in seen] == [16, 16, 4] * 2
    assert len(watched) == 2
    first, second = torch.cat(seen).chunk(2)
    assert not torch.equal(first, second)
    assert torch.equal(first.sort().values, sequences.x[data.train_mask, 0].sort().values)


@pytest.mark.parametrize("steps", [0, 2])
def test_test_labels_are_never_read(data, steps):
    unknown = data.clone()
    unknown.y[data.test_mask] = -1
    expected = quick(data, pretrain_steps=steps)
    for other in scramble_test_labels(data), unknown:
        assert torch.equal(quick(other, pretrain_steps=steps), expected)


def test_edge_features_and_unit_weights_change_nothing(data):
    other = data.clone()
    other.edge_attr, other.edge_weight = torch.randn(data.num_edges, 2), torch.ones(data.num_edges)
    assert torch.equal(quick(other), quick(data))


def test_no_edges_and_no_signal(data):
    data.edge_index, data.x = data.edge_index[:, :0], 0 * data.x
    assert quick(data, pretrain_steps=2).isfinite().all()


def test_pretraining_finds_communities_without_labels():
    data = datasets.block_model(200, homophily=0.95, features=32)
    y, data.y = data.y, None
    sequences, encoder = Sequences(data), Encoder(32)
    before = normalized_mutual_info_score(y, cluster(encoder, sequences, 4))
    pretrain(encoder, sequences, steps=60, batch_size=128, lr=0.005)
    assert normalized_mutual_info_score(y, cluster(encoder, sequences, 4)) > before + 0.15


def test_samples_of_a_large_graph_hold_links():
    data = datasets.block_model(5000, features=1)
    nodes = linked_sample(Sequences(data, k=0), 100)
    assert 80 < len(nodes.unique()) == len(nodes) <= 100
    assert data.subgraph(nodes).num_edges > 70


def test_infer_leaves_the_mode_alone(data):
    encoder, sequences = Encoder(16), Sequences(data)
    assert torch.equal(infer(encoder, sequences), infer(encoder, sequences))
    assert encoder.training


def test_training_needs_only_a_forward_that_takes_a_batch(data):
    def train(wrap):
        with seeded(0):
            model, sequences = wrap(GraphBert(Encoder(16), 4)), Sequences(data)
            fine_tune(model, sequences, data, epochs=2, batch_size=20)
            return infer(model, sequences)

    assert torch.equal(train(torch.nn.Sequential), train(lambda model: model))


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_dtype_device_and_inputs_are_kept(data, device, dtype, sparse):
    data.x = (data.x * (data.x > 1.5) if sparse else data.x).to(dtype)
    data = data.to(device)
    before, encoder = data.clone(), Encoder(16).to(device, dtype)
    with no_stray_tensors():
        fit = train_graph_bert(data, epochs=2, pretrain_steps=2, batch_size=20)
        logits = fit.model(data.x, data.edge_index)
        sequences = Sequences(data)
        pretrain(encoder, sequences, steps=1, batch_size=10)
        groups = cluster(encoder, sequences, 2)
    assert (logits.dtype, logits.device, groups.device) == (dtype, data.x.device, data.x.device)
    assert all(torch.equal(data[key], before[key]) for key in ("x", "y", "edge_index"))


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("train_mask", lambda mask: mask.long(), "train_mask must be a Boolean"),
        ("train_mask", lambda mask: mask & False, "train_mask selects no node"),
        ("val_mask", lambda mask: None, "val_mask"),
        ("y", lambda y: y.float(), "regression"),
        ("x", lambda x: x.long(), "floating point"),
        ("x", lambda x: x[:, 0], "shape"),
        ("x", lambda x: x.index_fill(1, torch.tensor(5), torch.nan), "column 5"),
        ("x", lambda x: (0 * x).index_fill(1, torch.tensor(5), torch.inf), "column 5"),
        ("edge_index", lambda e: e[:, e[0] < e[1]], "to_undirected"),
        ("edge_index", lambda e: e + 1, "edge .* outside"),
    ],
)
def test_bad_data(data, key, change, message):
    data[key] = change(data[key])
    with pytest.raises((ValueError, TypeError), match=message):
        quick(data)


@pytest.mark.parametrize("weight", [-2, torch.nan])
def test_bad_weights(data, weight):
    data.edge_weight = torch.ones(data.num_edges).index_fill(0, torch.tensor(4), weight)
    with pytest.raises(ValueError, match="edge 4"):
        quick(data)
