"""A training step does the same work on a graph ten times the size. We count it, never time it."""

from functools import cache

import pytest
import torch
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from gdlbook import Graph, datasets
from gdlbook.message_passing import (
    FastGCN,
    LayerSampler,
    PinSage,
    PinSageSampler,
    pinsage_loss,
    random_walk_visits,
)
from gdlbook.training import descend


class NumbersWritten(TorchDispatchMode):
    """Adds up the sizes of the results of all tensor operations, other than views."""

    total = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        if not operation.is_view:
            parts = result if isinstance(result, tuple | list) else [result]
            self.total += sum(part.numel() for part in parts if isinstance(part, torch.Tensor))
        return result


@cache
def synthetic(n):
    data = datasets.block_model(n, features=4)
    return data, Graph.from_data(data)


def classifier(n, *, batch_size=16, **options):
    (data, graph), model = synthetic(n), FastGCN(4, 4, hidden=4, layers=3)
    sampler = LayerSampler(graph.normalized(self_loops=True), **options)

    def loss():
        nodes = torch.randint(n, (batch_size,))
        return F.cross_entropy(model(sampler.batch(data.x, nodes, hops=2)), data.y[nodes])

    return model, loss


def pinsage(n):
    (data, graph), model = synthetic(n), PinSage(4, 4, hidden=4)
    visits = random_walk_visits(graph, k=8, walks=6, stop=0.5)
    sampler, pairs = PinSageSampler(data.x, visits, neighbours=3), data.edge_index

    def loss():
        chosen = pairs[:, torch.randint(pairs.shape[1], (4,))]
        hard = visits.hard_negatives(chosen[0], 1, skip=6)
        return pinsage_loss(model, sampler, chosen, torch.randint(n, (4,)), hard)

    return model, loss


def growth(make, **options):
    totals = []
    for n in 4_000, 40_000:
        model, loss = make(n, **options)
        optimizer = torch.optim.Adam(model.parameters())
        with NumbersWritten() as written:
            for _ in range(5):
                descend(optimizer, loss())
        totals.append(written.total)
    return totals[1] / totals[0]


@pytest.mark.parametrize("scope", ["batch", "graph"])
def test_a_fastgcn_step_does_not_grow(scope):
    assert growth(classifier, samples=32, scope=scope) < 1.1


def test_a_pinsage_step_does_not_grow():
    assert growth(pinsage) < 1.1


def test_the_count_notices_a_step_that_does_grow():
    assert growth(lambda n: classifier(n, batch_size=n // 1000, samples=None)) > 5
