import dataclasses

import networkx as nx
import pytest
import torch
import torch_geometric.nn as pyg
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.distributions import Normal, kl_divergence
from torch.testing import assert_close

from gdlbook import Graph, datasets
from gdlbook.generative import (
    VGAE,
    fit_growing,
    fit_vgae,
    gaussian_kl,
    split_nodes,
    vgae_embedding,
    vgae_loss,
)
from gdlbook.generative.link_prediction.growing import growth_history, growth_loss
from gdlbook.links import link_metrics, split_edges
from gdlbook.training import seeded
from tests.helpers import from_networkx, no_stray_tensors

CLUB = from_networkx(nx.karate_club_graph())


@pytest.fixture(scope="module")
def data():
    return datasets.block_model(160, homophily=1.0, signal=4)


def pair_set(pairs):
    return {frozenset(pair) for pair in pairs.T.tolist()}


def test_divergence_matches_torch():
    mean, log_std, prior_mean, prior_log_std = torch.randn(4, 5, 3).double()
    q, p = Normal(mean, log_std.exp()), Normal(prior_mean, prior_log_std.exp())
    assert_close(gaussian_kl(mean, log_std), kl_divergence(q, Normal(0, 1)).sum(1))
    given_prior = gaussian_kl(mean, log_std, (prior_mean, prior_log_std))
    assert_close(given_prior, kl_divergence(q, p).sum(1))


def test_encoder_is_the_dense_formula_and_equivariant():
    model, x, order = VGAE(5), torch.randn(34, 5), torch.randperm(34)
    a = CLUB.normalized(self_loops=True).to_dense().float()
    dense = a @ (a @ x @ model.first.weight).relu() @ model.heads.weight
    assert_close(torch.cat(model.encode(x, CLUB), 1), dense)
    assert_close(model(x[order], order.argsort()[CLUB.edge_index]), model(x, CLUB)[order])


def test_without_messages_every_node_is_encoded_as_if_isolated():
    model, x = VGAE(5), torch.randn(34, 5)
    isolated = model(x, torch.zeros(2, 0, dtype=torch.long))
    model.messages = False
    assert_close(model(x, CLUB), isolated)


def test_loss_matches_pyg():
    mean, log_std = torch.randn(2, 34, 4).double() / 3
    edges, non_edges = torch.randint(34, (2, 2, 50))
    peer = pyg.VGAE(torch.nn.Identity())
    looped = torch.cat([edges, torch.arange(34).expand(2, -1)], 1)
    with seeded(1):
        reconstruction = peer.recon_loss(peer.reparametrize(mean, log_std), looped, non_edges)
    with seeded(1):
        ours = vgae_loss(mean, log_std, edges, non_edges)
    assert_close(ours, reconstruction / 2 + peer.kl_loss(mean, log_std) / 34)


def test_vgae_finds_held_out_edges(data, device):
    data = data.clone().to(device)
    model = VGAE(16).to(device)
    with no_stray_tensors():
        split = split_edges(data)
        score = fit_vgae(model, data.x, split, epochs=40).score
        z = vgae_embedding(data.x.double(), data.edge_index, epochs=2)
    assert link_metrics(score, split, "test")["AUC"] > 75
    assert (z.dtype, z.device.type) == (torch.float64, device.type)


def test_large_features_stay_finite():
    assert vgae_embedding(1e3 * torch.randn(34, 4), CLUB, epochs=3).isfinite().all()


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_node_split_partitions_the_edges(seed):
    graph = from_networkx(nx.gnm_random_graph(40, 200, seed=seed))
    split, every = split_nodes(graph, seed=seed), pair_set(graph.edge_index)
    parts, old = [split.train, split.val, split.test], set(split.old.tolist())
    assert pair_set(torch.cat(parts, 1)) == every
    assert sum(part.shape[1] for part in parts) == 200
    assert pair_set(split.graph.edge_index) == {edge for edge in every if edge <= old}
    for part in "val", "test":
        edges, negatives = map(pair_set, split.held_out(part))
        assert len(edges) == len(negatives)
        assert not negatives & every
        assert all(len(pair) == 2 and not pair <= old for pair in negatives)
    assert len(set(torch.cat([split.val, split.val_negative], 1).flatten().tolist()) - old) <= 4


def test_a_stage_shows_the_edges_of_the_stage_before(data):
    split = split_nodes(data)
    shown = set()
    for stage in growth_history(split, 3):
        assert pair_set(stage.visible.edge_index) == shown
        shown = pair_set(stage.nodes[stage.edges])
    assert shown == pair_set(split.train)


def test_the_adaptive_prior_is_the_previous_posterior(data):
    """An MLP never changes its mind, so the nodes of the first stage pay nothing in the second."""
    model, x = VGAE(16, messages=False).double(), data.x.double()
    first, second = stages = growth_history(split_nodes(data), 2)
    losses = []
    for adaptive in False, True:
        with seeded(0):
            losses.append(growth_loss(model, x, stages, adaptive))
    spared = gaussian_kl(*model.encode(x, first.visible))[first.nodes].sum()
    assert_close(losses[0] - losses[1], spared / len(second.nodes) ** 2 / 2)


def test_growing_links_new_nodes(data, device):
    data, model = data.clone().to(device), VGAE(16).to(device)
    with no_stray_tensors():
        split = split_nodes(data)
        score = fit_growing(model, data.x, split, epochs=25).score
    assert link_metrics(score, split, "test")["AUC"] > 75


@pytest.mark.parametrize("batches", [0, 3])
def test_training_reads_nothing_of_new_nodes(data, batches):
    split = split_nodes(data)
    other_x = torch.randn_like(data.x).index_copy(0, split.old, data.x[split.old])
    other = dataclasses.replace(split, test=split.test_negative, test_negative=split.test)
    weights = []
    for x, chosen in (data.x, split), (other_x, other):
        with seeded(0):
            fit_growing(model := VGAE(16), x, chosen, batches=batches, epochs=3)
        weights.append(model.first.weight)
    assert_close(*weights)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: vgae_embedding(None, CLUB), "features are missing"),
        (lambda: vgae_embedding(torch.eye(3), torch.zeros(2, 0).long()), "no edges"),
        (lambda: split_nodes(Graph(torch.tensor([[0, 1, 2], [1, 2, 0]]))), "undirected"),
        (lambda: fit_vgae(VGAE(34), torch.eye(34), split_edges(CLUB), negatives=0), "negatives"),
        (lambda: split_nodes(CLUB, val=0.5, test=0.5), "sum to under 1"),
        (lambda: split_nodes(CLUB, val=0.001), "no val edge"),
        (lambda: split_nodes(from_networkx(nx.complete_graph(20))), "non-edges"),
        (lambda: fit_growing(VGAE(34), torch.eye(34), split_edges(CLUB)), "split_nodes"),
        (lambda: fit_growing(VGAE(34), torch.eye(34), split_nodes(CLUB), batches=-1), "batches"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
