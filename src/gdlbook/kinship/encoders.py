"""Turn face images into feature vectors: a small CNN, and ResNet-18 without torchvision.

Images have shape ``(batch, 3, height, width)`` and are ``uint8``, or floating point in [0, 1].
"""

from os import PathLike

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gdlbook.kinship._checks import check_images

MODEL = "timm/resnet18.a1_in1k"


def _unit_range(images: Tensor, dtype: torch.dtype) -> Tensor:
    if images.dtype == torch.uint8:
        return images.to(dtype).div_(255)
    if not images.is_floating_point():
        raise ValueError(f"images must be uint8, or floating point in [0, 1], got {images.dtype}")
    return images


class SmallCNN(nn.Module):
    """Two strided convolutions and a linear map to ``features`` standardised numbers.

    It trains in seconds on a CPU.

    Parameters
    ----------
    features
        The length of the feature vector that each image becomes.
    size
        The width and the height of the images, in pixels: a multiple of 8.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.kinship import SmallCNN
    >>> features = SmallCNN(3, size=8)(torch.rand(10, 3, 8, 8))
    >>> features.mean(0).abs().round(decimals=3).tolist()  # each has mean 0 over a training batch
    [0.0, 0.0, 0.0]
    """

    def __init__(self, features: int = 16, *, size: int = 32):
        super().__init__()
        if size < 8 or size % 8:
            raise ValueError(f"size must be a positive multiple of 8, got {size}")
        self.size = size
        self.first = nn.Conv2d(3, 16, 4, stride=4)
        self.rest = nn.Sequential(
            nn.ReLU(),
            nn.Conv2d(16, 32, 2, stride=2),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(32 * (size // 8) ** 2, features, bias=False),
            nn.BatchNorm1d(features, affine=False),
        )

    def forward(self, images: Tensor) -> Tensor:
        """Return each image's features, of shape ``(batch, features)``.

        Parameters
        ----------
        images
            Of shape ``(batch, 3, size, size)``, and ``uint8`` or floating point in [0, 1].
        """
        check_images(images, self.size)
        return self.rest(self.first(_unit_range(images, self.first.weight.dtype) - 0.5))


class RandomCrop(nn.Module):
    """Enlarge by ``zoom`` and crop to the original size: centrally, or in training at random.

    Training also mirrors half the images. The default zoom turns 64 pixels into 73. The result is
    floating point.
    """

    def __init__(self, zoom: float = 73 / 64):
        super().__init__()
        if not zoom >= 1:
            raise ValueError(f"zoom must be at least 1, got {zoom}")
        # A buffer follows the model's dtype, which uint8 images are then given.
        self.window: Tensor
        self.register_buffer("window", torch.eye(2, 3) / zoom, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        check_images(images)
        images = _unit_range(images, self.window.dtype)
        windows = self.window.to(images).repeat(len(images), 1, 1)
        if self.training:
            draws = windows.new_empty(len(images), 3).uniform_(-1, 1)
            windows[:, :, 2] = draws[:, :2] * (1 - windows[:, 1, 1:2])
            windows[:, 0, 0] = windows[:, 0, 0].copysign(draws[:, 2])
        grid = F.affine_grid(windows, list(images.shape), align_corners=False)
        return F.grid_sample(images, grid, padding_mode="border", align_corners=False)


class _Block(nn.Module):
    """Two 3 x 3 convolutions added to their input. Widening also halves the image."""

    def __init__(self, in_channels: int, out_channels: int):
        super().__init__()
        stride = out_channels // in_channels
        self.conv1 = nn.Conv2d(in_channels, out_channels, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(out_channels)
        self.conv2 = nn.Conv2d(out_channels, out_channels, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(out_channels)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(in_channels, out_channels, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(out_channels))

    def forward(self, x: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return (self.downsample(x) + change).relu()


class ResNet18(nn.Module):
    """ResNet-18 (He et al., 2016) up to its 512 pooled features, with random weights.

    It applies ImageNet's channel means and deviations itself. Its parameters have the names that
    timm and torchvision give them.

    >>> import torch
    >>> from gdlbook.kinship import ResNet18
    >>> model = ResNet18().eval()
    >>> sum(weights.numel() for weights in model.parameters())
    11176512
    >>> bool((model(torch.rand(1, 3, 8, 8)) >= 0).all())  # the features are means of ReLUs
    True
    """

    def __init__(self) -> None:
        super().__init__()
        self.mean: Tensor
        self.std: Tensor
        for name, values in ("mean", [0.485, 0.456, 0.406]), ("std", [0.229, 0.224, 0.225]):
            self.register_buffer(name, torch.tensor(values).view(3, 1, 1), persistent=False)
        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(_Block(a, b), _Block(b, b))
            for a, b in [(64, 64), (64, 128), (128, 256), (256, 512)]
        )

    def forward(self, images: Tensor) -> Tensor:
        """Return each image's features, of shape ``(batch, 512)``.

        Parameters
        ----------
        images
            Of shape ``(batch, 3, height, width)``, and ``uint8`` or floating point in [0, 1].
        """
        check_images(images)
        x = (_unit_range(images, self.mean.dtype) - self.mean) / self.std
        x = F.max_pool2d(self.bn1(self.conv1(x)).relu(), 3, stride=2, padding=1)
        return self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3))


def pretrained_resnet18(weights: str | PathLike[str] | None = None) -> ResNet18:
    """Return :class:`ResNet18` in evaluation mode, with the weights ``timm/resnet18.a1_in1k``.

    They were trained on ImageNet by Wightman et al. (2021), and come from Hugging Face (47 MB,
    Apache 2.0) into its usual cache. Needs the extra ``gdlbook[pretrained]``.

    Parameters
    ----------
    weights
        The path of a local ``model.safetensors`` to use instead. With ``None`` they are downloaded.

    Examples
    --------
    ``pretrained_resnet18()`` downloads the weights. Here random ones stand in for a local copy.

    >>> import torch
    >>> from safetensors.torch import save_file
    >>> from tempfile import TemporaryDirectory
    >>> from gdlbook.kinship import ResNet18, pretrained_resnet18
    >>> local = ResNet18()
    >>> with TemporaryDirectory() as folder:
    ...     save_file(local.state_dict(), f"{folder}/model.safetensors")
    ...     encoder = pretrained_resnet18(f"{folder}/model.safetensors")
    >>> torch.equal(encoder.conv1.weight, local.conv1.weight)
    True
    """
    try:
        from huggingface_hub import hf_hub_download
        from safetensors import SafetensorError
        from safetensors.torch import load_file
    except ImportError as error:
        raise ImportError(
            "pretrained weights need the extra gdlbook[pretrained]: "
            "pip install huggingface-hub safetensors"
        ) from error
    if weights is None:
        try:
            weights = hf_hub_download(MODEL, "model.safetensors")
        except Exception as error:  # the hub passes on the errors of its HTTP client
            raise OSError(
                f"could not download {MODEL} from Hugging Face: {error}\n"
                f"To work offline, pass its model.safetensors as weights."
            ) from error
    model = ResNet18()
    try:
        state = load_file(weights)
        model.load_state_dict({k: v for k, v in state.items() if not k.startswith("fc.")})
    except (OSError, SafetensorError, RuntimeError) as error:
        raise OSError(f"{weights} does not hold ResNet-18 weights: {error!s:.300}") from error
    return model.eval()
