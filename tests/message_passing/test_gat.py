import networkx as nx
import pytest
import torch
import torch_geometric.nn as pyg
from hypothesis import given, settings
from torch.nn import functional as F
from torch.testing import assert_close
from torch_geometric.explain.algorithm.utils import set_masks

from gdlbook import Graph
from gdlbook.message_passing import GAT, GATConv, receptive_subgraph
from tests.helpers import arcs, graphs

quick = settings(max_examples=20, deadline=None, derandomize=True)
CLUB = arcs(nx.karate_club_graph())


def with_loops(graph):
    return graph.adjacency.to_dense() + torch.eye(graph.num_nodes)


def test_by_hand():
    layer = GATConv(1, 1).requires_grad_(False)
    layer.weight.fill_(1), layer.a_sender.fill_(1), layer.a_receiver.zero_()
    log3 = torch.tensor(3.0).log()
    x = torch.stack([0 * log3, log3, -5 * log3])[:, None]
    pairs, alpha = layer.attention(x, torch.tensor([[1, 2], [0, 0]]))
    assert pairs.tolist() == [[0, 1, 2, 1, 2], [0, 0, 0, 1, 2]]
    assert_close(alpha.flatten(), torch.tensor([3 / 13, 9 / 13, 1 / 13, 1, 1]))


@quick
@given(graphs())
def test_the_dense_formula_and_attention_sums_to_one(graph):
    n, layer = graph.num_nodes, GATConv(3, 2, heads=2).double()
    x, heads = torch.randn(n, 3).double(), []
    for k in range(2):
        z = x @ layer.weight[:, k]
        score = F.leaky_relu((z @ layer.a_receiver[k])[:, None] + z @ layer.a_sender[k], 0.2)
        heads.append(F.normalize(with_loops(graph) * score.exp(), p=1) @ z)
    assert_close(layer(x, graph), torch.cat(heads, 1))
    pairs, alpha = layer.attention(x, graph)
    assert_close(alpha.new_zeros(n, 2).index_add(0, pairs[1], alpha), alpha.new_ones(n, 2))


def with_pygs_twin(concat, device):
    ours = GATConv(5, 3, heads=4, concat=concat).to(device)
    torch.nn.init.normal_(ours.bias)
    theirs = pyg.GATConv(5, 3, heads=4, concat=concat).to(device)
    theirs.load_state_dict(
        {
            "lin.weight": ours.weight.flatten(1).T,
            "att_src": ours.a_sender[None],
            "att_dst": ours.a_receiver[None],
            "bias": ours.bias,
        }
    )
    return ours, theirs


@pytest.mark.parametrize("concat", [True, False])
def test_outputs_and_gradients_agree_with_pyg_on_a_directed_graph(concat, device):
    ours, theirs = with_pygs_twin(concat, device)
    x, some = torch.randn(34, 5, device=device), CLUB[:, ::2].to(device)
    outputs = ours(x, some), theirs(x, some)
    assert_close(*outputs)
    sum(output.square().mean() for output in outputs).backward()
    assert_close(ours.a_sender.grad, theirs.att_src.grad[0])
    assert_close(ours.weight.grad.flatten(1).T, theirs.lin.weight.grad)


def test_an_edge_mask_scales_the_weights_after_the_softmax_as_in_pyg(device):
    layers, x = with_pygs_twin(True, device), torch.randn(34, 5, device=device)
    some = torch.cat([torch.tensor([[3], [3]]), CLUB[:, ::2]], 1).to(device)
    plain, results = layers[0](x, some), []
    mask = torch.randn(some.shape[1], device=device, requires_grad=True)
    for layer in layers:
        set_masks(layer, mask, some)
        out = layer(x, some)
        results.append((out, torch.autograd.grad(out.square().mean(), mask)))
    assert_close(*results)
    assert not torch.allclose(results[0][0], plain)


def test_a_reset_keeps_the_control_uniform():
    layer = GATConv(3, 2, uniform=True)
    layer.reset_parameters()
    (_, receivers), alpha = layer.attention(torch.randn(34, 3), CLUB)
    assert_close(alpha.flatten(), 1 / receivers.bincount()[receivers])


@quick
@given(graphs())
def test_zero_attention_vectors_give_the_mean(graph):
    layer, x = GATConv(3, 2, uniform=True).double(), torch.randn(graph.num_nodes, 3).double()
    assert_close(layer(x, graph), F.normalize(with_loops(graph), p=1) @ x @ layer.weight[:, 0])
    assert [name for name, p in layer.named_parameters() if p.requires_grad] == ["weight", "bias"]


def test_dropout_is_unbiased_and_differs_between_heads():
    layer = GATConv(2, 1, heads=20_000, dropout=0.3, uniform=True)
    torch.nn.init.ones_(layer.weight)
    output = layer(torch.ones(2, 2), torch.tensor([[0, 1], [1, 0]]))
    assert_close(output.mean(1), torch.full((2,), 2.0), atol=0.06, rtol=0)
    assert output.std(1).min() > 1


def test_an_arc_of_weight_zero_is_absent_and_has_a_finite_gradient():
    layer, x = GATConv(3, 2), torch.randn(3, 3)
    weight = torch.tensor([1.0, 0.0], requires_grad=True)
    output = layer(x, Graph(torch.tensor([[1, 2], [0, 0]]), weight))
    assert_close(output, layer(x, torch.tensor([[1], [0]])))
    output.sum().backward()
    assert weight.grad.isfinite().all()


def test_huge_scores_do_not_overflow():
    assert GATConv(3, 2)(1e6 * torch.randn(34, 3), CLUB).isfinite().all()


@quick
@given(graphs())
def test_the_receptive_subgraph_gives_the_same_outputs(graph):
    model, x = GAT(3, 2).eval(), torch.randn(graph.num_nodes, 3)
    targets = torch.randint(graph.num_nodes, (2,))
    field = receptive_subgraph(graph, targets, hops=2)
    assert_close(model(x[field.nodes], field.graph)[field.targets], model(x, graph)[targets])


@pytest.mark.parametrize("hops", range(4))
def test_the_receptive_subgraph_is_a_ball_against_the_arrows(hops):
    network = nx.gnm_random_graph(30, 60, seed=0, directed=True)
    field = receptive_subgraph(Graph(arcs(network), num_nodes=30), torch.tensor([4]), hops=hops)
    assert field.nodes.tolist() == sorted(nx.ego_graph(network.reverse(), 4, hops))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: receptive_subgraph(CLUB, torch.tensor([34]), hops=1), "node 34"),
        (lambda: receptive_subgraph(CLUB, torch.tensor([-1]), hops=1), "node -1"),
        (lambda: receptive_subgraph(CLUB, torch.ones(34).bool(), hops=1), "node numbers"),
        (lambda: receptive_subgraph(CLUB, torch.tensor([0]), hops=-1), "hops"),
        (lambda: GATConv(3, 2, heads=0), "heads"),
        (lambda: GATConv(3, 2)(torch.ones(34, 4), CLUB), r"\(nodes, 3\)"),
        (lambda: GATConv(3, 2)(torch.ones(34, 2, 3), CLUB), "one row per node"),
        (lambda: GATConv(3, 2)(torch.ones(33, 3), CLUB), "outside 0 to 32"),
        (lambda: GATConv(3, 2, dropout=1)(torch.ones(34, 3), CLUB), "dropout rate"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_first_and_second_derivatives():
    layer, graph = GATConv(2, 2, heads=2).double(), Graph(arcs(nx.path_graph(4)), num_nodes=5)
    x = torch.randn(5, 2, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: layer(x, graph), x)
    assert torch.autograd.gradgradcheck(lambda x: layer(x, graph), x)


def test_a_graph_without_nodes():
    assert GATConv(3, 2, heads=2)(torch.ones(0, 3), torch.zeros(2, 0).long()).shape == (0, 4)
