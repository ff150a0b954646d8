from itertools import combinations
from types import SimpleNamespace

import pytest
import torch
from torch_geometric.nn import global_add_pool

from gdlbook import datasets
from gdlbook.datasets.molecules import from_rdkit, molecule
from gdlbook.message_passing import circular_fingerprint, circular_identifiers, tokenize
from gdlbook.whole_graphs import collate


@pytest.fixture(scope="module")
def parts():
    return datasets.load("solubility")


def test_solubility_is_complete(parts):
    sizes = {name: len(part) for name, part in parts.items()}
    assert sizes == {"train": 891, "val": 130, "test": 257, "repeats": 4}
    (caffeine,) = (m for m in parts["test"] if m.name == "caffeine")
    assert ["".join(sorted(caffeine.elements)), sum(caffeine.hydrogens)] == ["CCCCCCCCNNNNOO", 10]
    assert caffeine.y.item() == pytest.approx(-0.97)
    lengths = (caffeine.pos[caffeine.edge_index[0]] - caffeine.pos[caffeine.edge_index[1]]).norm(
        dim=1
    )
    assert (lengths - 1).abs().max() < 0.05


def test_no_graph_lies_in_two_parts(parts):
    hashes = {}
    for name, part in parts.items():
        batch = collate(part)
        hashes[name] = set(
            global_add_pool(circular_identifiers(batch, radius=12)[-1], batch.batch).tolist()
        )
    assert all(not hashes[a] & hashes[b] for a, b in combinations(("train", "val", "test"), 2))
    assert hashes["repeats"] <= hashes["test"]


def test_features_by_hand():
    data = molecule(["C", "N", "Sn"], [1, 0, 7], [(0, 1, "aromatic")])
    assert [row.nonzero().flatten().tolist() for row in data.x] == [
        [0, 11, 16, 20],
        [1, 11, 15, 20],
        [9, 10, 19],
    ]
    assert data.edge_type.tolist() == [3, 3]
    assert molecule(["C"], [4], []).edge_index.shape == (2, 0)


@pytest.mark.parametrize(
    ("hydrogens", "bonds", "message"),
    [
        ([3], [], "hydrogen count"),
        ([3, -1], [], "hydrogen count"),
        ([3, 3], [(0, 2, "single")], "bond 0-2"),
        ([3, 3], [(0, 0, "single")], "two different atoms"),
        ([3, 3], [(0, 1, "dative")], "choose from"),
        ([3, 3], [(0, 1, "single"), (1, 0, "single")], "twice"),
    ],
)
def test_bad_molecules_are_refused(hydrogens, bonds, message):
    with pytest.raises(ValueError, match=message):
        molecule(["C", "C"], hydrogens, bonds)


def test_from_rdkit_reads_atoms_and_bonds():
    def fake(**answers):
        return SimpleNamespace(**{f"Get{key}": lambda v=v: v for key, v in answers.items()})

    atoms = [fake(Symbol=s, TotalNumHs=h, FormalCharge=q) for s, h, q in [("C", 2, 0), ("O", 1, 1)]]
    data = from_rdkit(
        fake(Atoms=atoms, Bonds=[fake(BeginAtomIdx=0, EndAtomIdx=1, BondType="DOUBLE")])
    )
    assert torch.equal(data.x, molecule(["C", "O"], [2, 1], [(0, 1, "double")], charges=[0, 1]).x)
    assert data.edge_type.tolist() == [1, 1]
    with pytest.raises(ValueError, match="cannot parse"):
        from_rdkit(None)


@pytest.mark.parametrize(("given", "symbol"), [("CL", "Cl"), ("c", "C"), (6, "C"), (" na", "Na")])
def test_an_element_may_be_written_in_any_usual_way(given, symbol):
    data = molecule([given], [0], [])
    assert data.elements == [symbol]
    assert torch.equal(data.x, molecule([symbol], [0], []).x)


@pytest.mark.parametrize("given", ["Xx", "Na+", "", 0, 119, 6.5, None])
def test_what_is_no_element_is_refused(given):
    with pytest.raises(ValueError, match="is not an element"):
        molecule([given], [0], [])


def test_every_element_and_charge_has_its_own_features():
    ions = [molecule([z], [0], [], charges=[q]).x for z in range(1, 119) for q in range(-3, 5)]
    assert torch.cat(ions).unique(dim=0).shape == (118 * 8, 21)
    salts = (molecule([metal, "Cl"], [0, 0], [], charges=[1, -1]) for metal in ("Na", "K"))
    assert not torch.equal(*map(circular_fingerprint, salts))


def test_glosses_are_balanced_and_distinct():
    data = datasets.load("glosses")
    assert data.y.bincount().tolist() == [600] * 8
    assert len({tuple(sorted(tokenize(text))) for text in data.texts}) == 4800
    assert len(data.node_names) == 4800
    assert not torch.equal(data.train_mask, datasets.load("glosses", seed=1).train_mask)
