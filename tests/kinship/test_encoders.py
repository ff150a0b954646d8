import sys

import pytest
import torch
from sklearn.datasets import load_sample_image
from torch.nn import functional as F

from gdlbook.kinship import ResNet18, SmallCNN, pretrained_resnet18
from gdlbook.kinship.encoders import MODEL, RandomCrop
from tests.helpers import no_stray_tensors


def test_resnet18_has_the_standard_size():
    # 11,689,512 with the classifier of 1,000 classes.
    assert sum(w.numel() for w in ResNet18().parameters()) == 11_689_512 - 513 * 1000


@pytest.mark.parametrize("build", [SmallCNN, RandomCrop, ResNet18])
def test_bytes_and_floats_agree_and_bad_images_are_named(build, device):
    model = build().eval().to(device)
    images = torch.randint(256, (2, 3, 32, 32), dtype=torch.uint8).to(device)
    with no_stray_tensors():
        torch.testing.assert_close(model(images), model(images / 255))
    with pytest.raises(ValueError, match="expected images"):
        model(images.permute(0, 2, 3, 1))
    with pytest.raises(ValueError, match="uint8"):
        model(images.long())


def test_the_central_crop_equals_resizing_and_slicing():
    images = torch.rand(2, 3, 16, 16)
    expected = F.interpolate(images, 20, mode="bilinear")[..., 2:18, 2:18]
    torch.testing.assert_close(RandomCrop(20 / 16).eval()(images), expected)


def test_random_crops_stay_inside_and_half_are_mirrored(device):
    ramp = torch.arange(32.0).expand(400, 3, 32, 32).to(device)
    crop = RandomCrop(2).to(device)
    with no_stray_tensors():
        rows = crop(ramp)[:, 0, 0, 1:-1]
    torch.testing.assert_close(rows.diff().abs(), torch.full_like(rows.diff(), 0.5))
    assert 160 < (rows[:, 0] > rows[:, 1]).sum() < 240
    assert rows.min() < 1
    assert rows.max() > 30


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ImportError, match="pip install huggingface-hub safetensors"):
        pretrained_resnet18()


def test_a_failed_download_names_the_model_and_the_way_round(monkeypatch):
    def offline(*args):
        raise RuntimeError("no connection")

    monkeypatch.setattr(pytest.importorskip("huggingface_hub"), "hf_hub_download", offline)
    with pytest.raises(OSError, match=r"(?s)timm/resnet18\.a1_in1k.*no connection.*offline"):
        pretrained_resnet18()


@pytest.mark.parametrize("damage", ["missing", "web page", "another model"])
def test_bad_weights_are_named(damage, tmp_path):
    safetensors, path = pytest.importorskip("safetensors.torch"), tmp_path / "mine.safetensors"
    if damage == "web page":
        path.write_text("<html>Not found</html>")
    elif damage == "another model":
        safetensors.save_file({"conv1.weight": torch.ones(3)}, path)
    with pytest.raises(OSError, match=r"mine\.safetensors does not hold"):
        pretrained_resnet18(path)


@pytest.mark.pretrained
def test_real_features_equal_those_of_another_implementation():
    """The numbers are from ResNetModel in transformers 5.27.1, given the same weights."""
    stripes = (torch.arange(3 * 64 * 64).view(1, 3, 64, 64) * 7 % 256).to(torch.uint8)
    features = pretrained_resnet18()(stripes)[0].detach()
    values, indices = features.topk(6)
    assert indices.tolist() == [277, 154, 494, 329, 192, 473]
    assert values.tolist() == pytest.approx([5.3096, 4.6601, 3.7658, 2.3232, 1.9055, 1.4691], 1e-3)
    assert [features.sum(), features.norm()] == pytest.approx([35.0419, 9.1635], 1e-3)


@pytest.mark.pretrained
def test_real_features_recognise_a_palace():
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    state = load_file(hf_hub_download(MODEL, "model.safetensors"))
    photo = torch.tensor(load_sample_image("china.jpg")[:426:2, 100:526:2]).permute(2, 0, 1)
    logits = F.linear(pretrained_resnet18()(photo[None]), state["fc.weight"], state["fc.bias"])
    assert logits.argmax() == 698  # ImageNet's "palace"
