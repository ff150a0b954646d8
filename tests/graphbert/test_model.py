from dataclasses import replace

import networkx as nx
import pytest
import torch
from hypothesis import given
from torch import nn
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv

from gdlbook import Graph, SparseMatrix, datasets
from gdlbook.distributed import Share
from gdlbook.graphbert import (
    Encoder,
    GraphBert,
    Sequences,
    TransformerBlock,
    infer,
    structure_loss,
)
from gdlbook.graphbert.pretraining import Pretrainer
from tests.helpers import arcs, graphs

RESIDUALS = pytest.mark.parametrize("residual", ["none", "raw", "graph_raw"])


def lively(module):
    """Weights far from zero, so that every input visibly reaches the output."""
    for parameter in module.parameters():
        nn.init.normal_(parameter, std=0.4)
    return module.double().eval()


@pytest.fixture
def data():
    """The karate club, a pair and an isolated node, with features that are mostly zero."""
    parts = [nx.karate_club_graph(), nx.path_graph(2), nx.empty_graph(1)]
    x = torch.rand(37, 20).double() * (torch.rand(37, 20) < 0.12)
    return Data(x=x, edge_index=arcs(nx.disjoint_union_all(parts)))


def test_block_equals_torchs_layer():
    ours = lively(TransformerBlock(8))
    theirs = nn.TransformerEncoderLayer(8, 2, 8, 0, "gelu", 1e-12, batch_first=True).double()
    theirs.load_state_dict(dict(zip(theirs.state_dict(), ours.parameters(), strict=True)))
    h, mask = torch.randn(3, 5, 8).double(), torch.arange(5) < torch.tensor([[5], [2], [1]])
    out, attention = ours(h, mask)
    torch.testing.assert_close(out, theirs(h, src_key_padding_mask=~mask))
    _, expected = theirs.self_attn(h, h, h, key_padding_mask=~mask, average_attn_weights=False)
    torch.testing.assert_close(attention, expected)


@RESIDUALS
def test_classifier_equals_the_formula_on_dense_features(data, residual):
    sequences = Sequences(data, k=4, feature_length=None)
    model = lively(GraphBert(Encoder(20, hidden=8), 3, residual=residual))
    encoder, r = model.encoder, torch.zeros(37, 11).double()
    if residual != "none":
        r = data.x @ model.shortcut.weight + model.shortcut.bias
    if residual == "graph_raw":
        r = Graph.from_data(data).normalized(self_loops=True).to_dense() @ r
    for node in 0, 20, 35, 36:
        tokens = sequences.tokens[node][sequences.tokens[node] >= 0]
        h = data.x[tokens] @ encoder.features.weight + encoder.features.bias
        h = h + encoder.tables["roles"][sequences.roles[tokens]]
        h = h + encoder.tables["ranks"][: len(tokens)]
        h = encoder.norm(h + encoder.tables["hops"][sequences.hops[node, : len(tokens)]])[None]
        for block in encoder.blocks:
            h = block(h, torch.ones(1, len(tokens), dtype=torch.bool))[0] + r[node, :8]
        expected = model.head(h.mean(1)) + r[node, 8:]
        torch.testing.assert_close(model(sequences.batch(torch.tensor([node]))), expected)


@given(graphs())
def test_mini_batches_equal_the_full_batch(graph):
    x = torch.randn(graph.num_nodes, 3).double()
    sequences = Sequences(Data(x=x, edge_index=graph.edge_index, edge_weight=graph.edge_weight))
    model, order = lively(GraphBert(Encoder(3, hidden=4), 2)), torch.randperm(len(x))
    full = infer(model, sequences)
    assert full.isfinite().all()
    torch.testing.assert_close(infer(model, sequences, order, batch_size=3), full[order])


def test_tokens_are_a_set(data):
    batch, model = Sequences(data).batch(torch.arange(37)), lively(GraphBert(Encoder(20), 3))
    order = torch.randperm(8)
    names = "slots", "roles", "ranks", "hops", "mask"
    shuffled = replace(batch, **{name: getattr(batch, name)[:, order] for name in names})
    torch.testing.assert_close(model(shuffled), model(batch))
    assert not torch.allclose(model(replace(shuffled, ranks=batch.ranks)), model(batch))


def test_one_graph_alone_then_beside_another(data):
    model = lively(GraphBert(Encoder(20, embeddings=["features", "ranks", "hops"]), 3))
    alone = infer(model, Sequences(data.subgraph(torch.arange(34)), feature_length=None))
    torch.testing.assert_close(infer(model, Sequences(data, feature_length=None))[:34], alone)


def test_without_its_head_graph_raw_is_a_linear_gcn(data):
    model, gcn = lively(GraphBert(Encoder(20), 3)), GCNConv(20, 3, bias=False).double()
    for parameter in (*model.head.parameters(), model.shortcut.bias):
        nn.init.zeros_(parameter)
    gcn.lin.weight.data = model.shortcut.weight[:, 32:].T
    ours = infer(model, Sequences(data, feature_length=None))
    torch.testing.assert_close(ours, gcn(data.x, data.edge_index))


@pytest.mark.parametrize("rows", [1, 5, 100])
def test_more_roles_ranks_and_hops_than_rows(rows):
    sequences = Sequences(datasets.block_model(200), k=9, rounds=3)
    assert sequences.roles.max() > 150
    assert infer(Encoder(16, table_rows=rows), sequences).isfinite().all()


@pytest.mark.parametrize("scale", [1e-30, 1e30])
@pytest.mark.parametrize("layout", [torch.clone, torch.Tensor.to_sparse, lambda x: x + x.max()])
def test_units_of_the_features_do_not_matter(data, scale, layout):
    x, encoder = data.x.float(), Encoder(20)
    plain, scaled = (Data(x=layout(x * s), edge_index=data.edge_index) for s in (1, scale))
    torch.testing.assert_close(
        infer(encoder, Sequences(scaled)), infer(encoder, Sequences(plain)), atol=1e-4, rtol=0
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda: GraphBert(Encoder(20), 3),
        lambda: GraphBert(Encoder(20, embeddings=["hops"]), 3, residual="raw"),
        lambda: GraphBert(Encoder(20, embeddings=["features"]), 3, residual="none"),
        lambda: Pretrainer(Encoder(20)),
        lambda: Pretrainer(Encoder(20), tasks=["structure"]),
    ],
)
def test_every_parameter_gets_a_gradient(data, make):
    model = make().double()
    sequences, nodes = Sequences(data), torch.tensor([3, 35, 36])
    given = (
        (sequences, nodes, Share(3)) if isinstance(model, Pretrainer) else [sequences.batch(nodes)]
    )
    model(*given).sum().backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in model.parameters())


@given(graphs())
def test_structure_loss_equals_the_dense_sum(graph):
    z = torch.randn(graph.num_nodes, 4).double().requires_grad_()
    target = graph.normalized("column")
    dense = F.mse_loss(F.cosine_similarity(z[:, None], z[None], dim=2), target.to_dense())
    ours = structure_loss(z, target)
    torch.testing.assert_close(ours, dense)
    torch.testing.assert_close(torch.autograd.grad(ours, z), torch.autograd.grad(dense, z))


def test_pretraining_losses_on_a_batch(data):
    sequences, nodes = Sequences(data, feature_length=None), torch.tensor([0, 2, 8, 33, 36])
    model, given = lively(Pretrainer(Encoder(20), link_weight=1)), (sequences, nodes, Share(5))
    z, losses = model.encoder(sequences.batch(nodes)), model.losses(*given)
    links = Graph.from_data(data).normalized(self_loops=True).to_dense()[nodes][:, nodes]
    torch.testing.assert_close(losses["attributes"], F.mse_loss(model.decoder(z), data.x[nodes]))
    expected = structure_loss(z, SparseMatrix.from_tensor(links))
    torch.testing.assert_close(losses["structure"], expected)
    torch.testing.assert_close(model(*given), sum(losses.values()))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: Encoder(20, embeddings=["colour"]), "embeddings"),
        (lambda s: Encoder(20, embeddings=[]), "embeddings"),
        (lambda s: Encoder(20, heads=5), "multiple of heads"),
        (lambda s: Encoder(20, table_rows=0), "table_rows"),
        (lambda s: GraphBert(Encoder(20), 3, residual="graph"), "residual"),
        (lambda s: Pretrainer(Encoder(20), tasks=["clustering"]), "tasks"),
        (lambda s: Pretrainer(Encoder(20), link_weight=-1), "link_weight"),
        (lambda s: Sequences(datasets.block_model(20), feature_length=0), "feature_length"),
        (lambda s: infer(Encoder(7), s), r"\(nodes, 7\)"),
        (lambda s: s.batch(torch.ones(37, dtype=torch.bool)), "mask"),
        (lambda s: s.batch(torch.tensor([2, -1])), "node -1"),
        (lambda s: infer(Encoder(20), s, batch_size=0), "batch_size"),
    ],
)
def test_bad_input(data, call, message):
    with pytest.raises(ValueError, match=message):
        call(Sequences(data))
