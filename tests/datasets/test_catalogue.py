import numpy as np
import pytest
import torch

from gdlbook import Graph, datasets
from gdlbook.datasets.catalogue import BUNDLED
from gdlbook.nodes import edge_homophily


@pytest.mark.parametrize(
    ("name", "shape", "edges", "split"),
    [
        ("cora", (2708, 1433), 5278, [140, 500, 2068]),
        ("CiteSeer", (3327, 3703), 4552, [120, 500, 1000]),
        ("pubmed", (19717, 500), 44324, [60, 500, 1000]),
    ],
)
def test_citation_graphs_have_their_published_sizes(name, shape, edges, split):
    data = datasets.load(name)
    masks = torch.stack([data.train_mask, data.val_mask, data.test_mask])
    assert (data.x.shape, data.num_edges, masks.sum(1).tolist()) == (shape, 2 * edges, split)
    assert masks.sum(0).max() == 1
    assert data.y[data.train_mask].bincount().tolist() == [20] * data.num_classes
    assert Graph.from_data(data).is_undirected
    assert edge_homophily(data) > 0.7


def test_directed_cora_runs_from_citing_to_cited():
    citing, cited = datasets.load("cora", directed=True).edge_index
    assert len(citing) == 5429
    assert citing.bincount().max() < 10 < 100 < cited.bincount().max()


def test_digits_and_roads():
    digits, roads = datasets.load("mnist"), datasets.load("minnesota")
    assert digits.y.bincount().tolist() == [500] * 10
    assert len(digits.y[:200].unique()) == 10
    assert (digits.x.min(), digits.x.max()) == (0, 1)
    assert (roads.num_nodes, roads.num_edges) == (2642, 2 * 3303)


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(ValueError, match="citeseer"):
        datasets.load("sightseer")


def test_the_bundle_is_small_and_free_of_pickles():
    assert sum(path.stat().st_size for path in BUNDLED.rglob("*")) < 10_000_000
    for path in BUNDLED.glob("*.npz"):
        with np.load(path, allow_pickle=False) as arrays:
            assert all(array.dtype != object for array in arrays.values())


@pytest.mark.parametrize("homophily", [0.0, 0.3, 0.9])
@pytest.mark.parametrize("heavy_tails", [False, True])
def test_block_models_have_the_homophily_asked_for(homophily, heavy_tails):
    data = datasets.block_model(4000, homophily=homophily, heavy_tails=heavy_tails)
    assert edge_homophily(data) == pytest.approx(homophily, abs=0.04)
    assert (data.edge_index[0].bincount().max() > 60) == heavy_tails


def test_splits_are_seeded_skip_unlabelled_nodes_and_leave_the_original_alone():
    data = datasets.block_model(100)
    data.y[:10], original = -1, data.train_mask.clone()
    first, again, other = (datasets.random_split(data, seed=seed) for seed in (1, 1, 2))
    assert torch.equal(first.train_mask, again.train_mask)
    assert not torch.equal(first.train_mask, other.train_mask)
    assert torch.equal(first.train_mask ^ first.val_mask ^ first.test_mask, data.y >= 0)
    assert torch.equal(data.train_mask, original)
    with pytest.raises(ValueError, match="no test node"):
        datasets.random_split(data, train=0.8, val=0.2)


def test_an_option_that_a_data_set_lacks_is_named():
    with pytest.raises(TypeError, match="citeseer has no option directed; it takes none"):
        datasets.load("citeseer", directed=True)
