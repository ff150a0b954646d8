"""Second derivatives are right or refused, and inference mode leaves nothing behind."""

import os
import subprocess
import sys
from functools import partial

import pytest
import torch
from torch.autograd import gradgradcheck
from torch.autograd.functional import hessian

from gdlbook import Graph, datasets, hyperbolic, matching, spectral
from gdlbook import message_passing as mp
from gdlbook.bgnn import TableGNN
from gdlbook.matching.nodes import _blocks, consensus


def points(*shape):
    return (0.2 * torch.rand(*shape, dtype=torch.float64)).requires_grad_()


def test_the_hessian_of_all_pairs_is_that_of_matched_pairs():
    x, y = points(3, 2), points(4, 2)
    y.data[0] = x.data[0] + 1e-4  # a pair that is recomputed
    found = hessian(lambda x, y: hyperbolic.pairwise_distance(x, y).sum(), (x, y))
    wanted = hessian(lambda x, y: hyperbolic.distance(x[:, None], y).sum(), (x, y))
    torch.testing.assert_close(found, wanted)
    assert hessian(lambda x: hyperbolic.pairwise_distance(x, x).sum(), x).isfinite().all()


@pytest.mark.parametrize("c", [1.0, None])
def test_a_gradient_penalty_through_the_decoder(c):
    decode = partial(hyperbolic.HGCN(2, c=c).double().decode, pairs=torch.tensor([[0, 1], [2, 3]]))
    assert gradgradcheck(decode, [points(4, 3)])


@pytest.mark.parametrize("most", [2**21, 1])
def test_the_matchers_judge_has_second_derivatives(most, monkeypatch):
    monkeypatch.setattr(_blocks, "_MOST_DIFFERENCES", most)
    judge = partial(_blocks.in_blocks, consensus.DifferenceMLP(3).double())
    assert gradgradcheck(judge, [points(2, 3, 3), points(2, 4, 3)])


def test_sinkhorn_gives_second_derivatives_only_through_its_steps():
    cost = points(3, 3)
    for function in (
        matching.sinkhorn,
        matching.sinkhorn_value,
        partial(matching.sinkhorn_value, steps=5),
    ):
        with pytest.raises(RuntimeError, match=r"only a first derivative.*steps="):
            hessian(lambda cost, function=function: function(cost).square().sum(), cost)
    assert gradgradcheck(partial(matching.sinkhorn, steps=5), [cost])


MODELS = {
    "GCN": partial(spectral.GCN, 16, 4),
    "ChebNet": partial(spectral.GCN, 16, 4, layer=spectral.ChebConv),
    "CayleyNet": partial(spectral.GCN, 16, 4, layer=spectral.CayleyConv),
    "GAT": partial(mp.GAT, 16, 4),
    "MixHop": partial(mp.MixHop, 16, 4),
    "SAGE": partial(TableGNN, 16, 4),
    "HGCN, local": partial(hyperbolic.HGCN, 16, 4, aggregation="local"),
    "HGCN, midpoint": partial(hyperbolic.HGCN, 16, 4, aggregation="midpoint", attention=True),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("graph_from", ["outside", "inside", "edge_index"])
def test_training_works_after_inference_mode(name, graph_from):
    data, model = datasets.block_model(30), MODELS[name]()
    graph = data.edge_index if graph_from == "edge_index" else Graph.from_data(data)
    with torch.inference_mode():
        graph = Graph.from_data(data) if graph_from == "inside" else graph
        model.eval()(data.x / 9, graph)
    model.train()(data.x / 9, graph).square().sum().backward()
    assert next(model.parameters()).grad.isfinite().all()


def test_compiled_code_runs_where_no_cache_can_be_written():
    script = """
from numba.core import caching
caching.CacheImpl._locator_classes = []  # as if no folder were writable
from gdlbook import compare, datasets, graphbert
assert len(compare(datasets.block_model(40, features=2), methods=["BGNN"]).scores) == 2
assert graphbert.Sequences(datasets.block_model(20), k=2).tokens.shape == (20, 3)
"""
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ)
