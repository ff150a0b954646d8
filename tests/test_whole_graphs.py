"""The graph task: classes and values, for one target or several."""

import networkx as nx
import pytest
import torch
from torch import nn
from torch_geometric.data import Data
from torch_geometric.nn import global_mean_pool
from torch_geometric.utils import degree

from gdlbook.whole_graphs import GraphRegressor, collate, fit_graphs, graph_score, split_graphs
from tests.helpers import arcs


class Degrees(GraphRegressor):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(2, 1)

    def embed(self, data):
        degrees = degree(data.edge_index[0], data.num_nodes)
        return global_mean_pool(torch.stack([degrees - 2, data.x[:, 0]], 1), data.batch)


def graphs(label):
    """Rings and wheels, whose nodes all carry one number from -1 to 1."""
    made = []
    for i in range(80):
        network, value = (nx.cycle_graph, nx.wheel_graph)[i % 2](7), (i // 2 % 4 - 1.5) / 1.5
        y = torch.tensor(label(i % 2, value))
        made.append(Data(torch.full((7, 1), value), arcs(network), y=y))
    return made


@pytest.mark.parametrize(
    ("label", "shape", "score"),
    [
        (lambda wheel, value: [wheel], (8, 2), 100),
        (lambda wheel, value: [[wheel == 1, value > 0]], (8, 2, 2), 100),
        (lambda wheel, value: 5e3 + 100 * value, (8,), 0),
        (lambda wheel, value: [100 * value, 0.01 * wheel], (8, 2), 0),
    ],
    ids=["a class", "two classes", "a value", "two values"],
)
def test_each_kind_of_target_is_learned_and_the_weights_load(label, shape, score, device):
    train, val, test = split_graphs(graphs(label))
    fit = fit_graphs(Degrees().to(device), train, val, batch_size=16, lr=0.1)
    found = fit.model(batch := collate(test, device=device))
    assert found.shape == shape
    assert graph_score(found, test) == pytest.approx(score, abs=0.1)
    if not score:  # the small target is not drowned by the large one
        torch.testing.assert_close(found.flatten(), batch.y.flatten(), rtol=1e-3, atol=1e-4)
    fresh = Degrees().to(device)
    fresh.set_outputs(2 if score else 1, targets=test[0].y.numel())
    fresh.load_state_dict(fit.model.state_dict())
    torch.testing.assert_close(fresh(batch), found)


def test_a_split_deals_every_graph_once_and_by_its_seed():
    every = graphs(lambda wheel, value: [wheel])
    first, again, other = (
        [list(map(id, part)) for part in split_graphs(every, seed=seed)] for seed in (0, 0, 1)
    )
    assert sorted(sum(first, [])) == sorted(map(id, every))
    assert first == again != other


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "graph 3 of train needs a finite y"),
        (torch.ones(2), "graph 3 of train has 2 targets"),
    ],
)
def test_a_bad_target_is_named(y, message):
    every = graphs(lambda wheel, value: [value])
    every[3].y = y
    with pytest.raises(ValueError, match=message):
        fit_graphs(Degrees(), every[:60], every[60:])
