"""The loader and the protocol, on drawn faces in KinFaceW's layout."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.io import savemat
from torch import nn

from gdlbook.datasets.families import families
from gdlbook.kinship import (
    RELATIONS,
    CosineComparison,
    KinshipNetwork,
    ResNet18,
    evaluate_kinfacew,
    fit_pairs,
    full_size_network,
    load_kinfacew,
    split_by_fold,
)
from tests.helpers import no_stray_tensors

FAMILIES = 10


def listed(code):
    """Two families to a fold: the true pairs, then each parent with the other's child."""
    return [
        [i // 2 + 1, y, f"{code}_{i + 1:03}_1.jpg", f"{code}_{(i if y else i ^ 1) + 1:03}_2.jpg"]
        for y in (1, 0)
        for i in range(FAMILIES)
    ]


def save_list(path, rows):
    savemat(path, {"pairs": np.array(rows, dtype=object)})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("KinFaceW-II")
    (root / "meta_data").mkdir()
    for seed, (relation, code) in enumerate(RELATIONS.items()):
        data = families(2 * FAMILIES, heritability=1, same_photo=1, size=64, seed=seed)
        (root / "images" / relation).mkdir(parents=True)
        for member, faces in (1, data.parent[::2]), (2, data.child[::2]):
            for i, face in enumerate(faces, 1):
                path = root / "images" / relation / f"{code}_{i:03}_{member}.jpg"
                Image.fromarray(face.permute(1, 2, 0).numpy()).save(path, quality=95)
        save_list(root / "meta_data" / f"{code}_pairs.mat", listed(code))
    return root


@pytest.fixture
def own(folder, tmp_path):
    """A copy to damage."""
    return shutil.copytree(folder, tmp_path / "copy")


class Difference(nn.Module):
    """Calls identical images kin, or with sign -1 calls them strangers."""

    def __init__(self, sign=1.0):
        super().__init__()
        self.sign, self.trained_on = nn.Parameter(torch.tensor(sign)), set()

    def forward(self, parent, child):
        if self.training:
            self.trained_on |= {image.cpu().numpy().tobytes() for image in [*parent, *child]}
        return self.sign * (1 - (parent.float() - child.float()).abs().mean((1, 2, 3)))


def test_the_loader_returns_the_listed_pairs(folder):
    with no_stray_tensors():
        loaded = load_kinfacew(str(folder))
    data, rows = loaded["father-son"], listed("fs")
    assert list(loaded) == list(RELATIONS)
    assert [data.fold.tolist(), data.y.tolist()] == [[row[k] for row in rows] for k in (0, 1)]
    assert data.names == [tuple(row[2:]) for row in rows]
    drawn = families(2 * FAMILIES, heritability=1, same_photo=1, size=64)
    assert (data.parent[:FAMILIES].float() - drawn.parent[::2]).abs().mean() < 3  # JPEG's loss
    assert torch.equal(data.child[FAMILIES], data.child[1])


def test_grey_images_of_another_size_are_converted(own):
    Image.new("L", (70, 80), 128).save(own / "images/father-son/fs_001_1.jpg")
    assert (load_kinfacew(own, relations="father-son")["father-son"].parent[0] == 128).all()


@pytest.mark.parametrize("file", ["images/mother-dau/md_007_2.jpg", "meta_data/md_pairs.mat"])
@pytest.mark.parametrize("damage", ["missing", "empty", "half", "web page"])
def test_a_damaged_file_is_named_before_any_training(own, file, damage):
    path, whole = own / file, (own / file).read_bytes()
    path.unlink()
    contents = {"empty": b"", "half": whole[: len(whole) // 2], "web page": b"<html>" * 50}
    if damage != "missing":
        path.write_bytes(contents[damage])
    with pytest.raises(OSError, match=path.name):
        evaluate_kinfacew(own, build=lambda: pytest.fail("training began"))


@pytest.mark.parametrize(
    ("column", "value"), [(0, 6), (0, 1.5), (0, "one"), (1, -1), (2, 7), (3, "more/fs_001_2.jpg")]
)
def test_a_bad_row_is_named(own, column, value):
    rows = listed("fs")
    rows[2][column] = value
    save_list(own / "meta_data/fs_pairs.mat", rows)
    with pytest.raises(OSError, match=r"fs_pairs\.mat, row 3"):
        load_kinfacew(own)


def test_other_mistakes_are_named(own):
    save_list(own / "meta_data/fs_pairs.mat", [row for row in listed("fs") if row[0] != 4])
    with pytest.raises(OSError, match=r"fs_pairs\.mat: fold 4"):
        load_kinfacew(own)
    with pytest.raises(FileNotFoundError, match="meta_data is missing"):
        load_kinfacew(own.parent)
    with pytest.raises(ValueError, match="relations must be among"):
        load_kinfacew(own, relations=["fs"])


def test_no_image_is_on_two_sides_even_if_the_list_crosses_folds(own):
    crossing = [[3, 0, "fs_005_1.jpg", "fs_001_2.jpg"], [2, 0, "fs_003_1.jpg", "fs_002_2.jpg"]]
    save_list(own / "meta_data/fs_pairs.mat", listed("fs") + crossing)
    with pytest.warns(UserWarning, match="left out 2 pairs"):
        data = split_by_fold(load_kinfacew(own, relations="father-son")["father-son"], 1)
    masks = data.train_mask, data.val_mask, data.test_mask
    sides = [set(np.array(data.names)[mask.numpy()].flat) for mask in masks]
    assert sum(map(len, sides)) == len(set.union(*sides)) == 2 * FAMILIES
    assert torch.equal(data.test_mask, data.fold == 1)


def test_the_protocol_trains_a_new_model_on_three_folds(folder, device):
    models = []

    def build():
        models.append(Difference(-1.0 if len(models) == 6 else 1.0))
        return models[-1]

    with no_stray_tensors():
        table = evaluate_kinfacew(folder, build=build, epochs=1, device=device)
    assert list(table.index) == [*RELATIONS, "mean"]
    assert table.loc["father-dau"].tolist() == [100, 0, 100, 100, 100, 80, 100]
    assert table.loc["mean", "mean"] == 95
    data = load_kinfacew(folder, relations="father-son")["father-son"]
    for model, folds in (models[0], [3, 4, 5]), (models[4], [2, 3, 4]):
        images = data.parent[torch.isin(data.fold, torch.tensor(folds))]
        assert model.trained_on == {image.numpy().tobytes() for image in images}


def test_a_seed_fixes_the_run(folder):
    def weights(seed):
        encoders = []

        def build():
            encoders.append(nn.Sequential(Corner(), nn.Linear(3, 4)))
            return KinshipNetwork(encoders[-1], CosineComparison())

        evaluate_kinfacew(folder, build=build, relations=["father-son"], epochs=1, seed=seed)
        return torch.stack([encoder[1].weight for encoder in encoders])

    class Corner(nn.Module):
        def forward(self, images):
            return images[..., 0, 0] / 255

    torch.testing.assert_close(weights(0), weights(0))
    assert not torch.allclose(weights(0), weights(1))


def test_the_full_size_network_loads_local_weights_and_fine_tunes(folder, tmp_path, device):
    state = ResNet18().state_dict() | {"fc.bias": torch.zeros(1000)}
    pytest.importorskip("safetensors.torch").save_file(state, tmp_path / "model.safetensors")
    model = full_size_network(weights=tmp_path / "model.safetensors").to(device)
    first = model.encoder[1].conv1.weight
    assert torch.equal(first.cpu(), state["conv1.weight"])
    assert sum(w.numel() for w in model.comparison.layers.parameters()) == 1_051_712
    data = split_by_fold(load_kinfacew(folder, relations="father-son")["father-son"], 1).to(device)
    with no_stray_tensors():
        logits = fit_pairs(model, data, epochs=1, lr=5e-4).prediction
    assert logits.isfinite().all()
    assert not torch.equal(first.cpu(), state["conv1.weight"])


@pytest.mark.pretrained
def test_the_documented_call_runs_with_the_real_weights(folder):
    table = evaluate_kinfacew(folder, relations=["mother-dau"], epochs=1)
    assert table.shape == (2, 7)
    assert table.iloc[0, :5].isin([0, 25, 50, 75, 100]).all()
    assert table.loc["mean", "colour only"] == 100
