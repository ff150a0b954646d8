"""Other ways to compare a pair: the optimal test on Gaussian traits, cosine, MLPs and colour."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data

from gdlbook.kinship._checks import check_features, check_images
from gdlbook.kinship.pairs import kin_labels


def log_likelihood_ratio(
    f: Tensor, g: Tensor, *, heritability: float | Sequence[float] | Tensor
) -> Tensor:
    r"""The log odds of kinship for independent standard normal traits, one value per row.

    .. math::

        \sum_i \frac{2 \rho_i f_i g_i - \rho_i^2 (f_i^2 + g_i^2)}{2 (1 - \rho_i^2)}
        - \frac12 \log(1 - \rho_i^2)

    When half the pairs are kin, no classifier is more accurate on average than the sign of this
    sum.

    Parameters
    ----------
    f
        The parents' traits, of shape ``(pairs, traits)``.
    g
        The children's traits, of the same shape.
    heritability
        The correlation :math:`\rho` between kin, strictly between -1 and 1: one number for all
        traits, or one for each.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.kinship import log_likelihood_ratio
    >>> log_likelihood_ratio(torch.ones(1, 1), torch.ones(1, 1), heritability=0.6)
    tensor([0.5981])
    """
    check_features(f, g)
    rho = torch.as_tensor(heritability, dtype=f.dtype, device=f.device)
    if rho.shape not in ((), f.shape[1:]) or not (rho.abs() < 1).all():
        raise ValueError(
            f"heritability must be one or {f.shape[1]} numbers strictly between -1 and 1, "
            f"got {rho.tolist()}"
        )
    # Sums and differences avoid the cancellation of large terms as rho nears 1.
    terms = rho / (1 + rho) * (f + g).square() / 4 - rho / (1 - rho) * (f - g).square() / 4
    return (terms - torch.log1p(-rho.square()) / 2).sum(1)


class CosineComparison(nn.Module):
    r"""The logit :math:`a \cos(f, g) + b`, with :math:`a` and :math:`b` learned.

    They belong to a batch normalisation, which starts the threshold at the mean cosine, wherever
    that lies. A zero vector has cosine 0.

    >>> import torch
    >>> from gdlbook.kinship import CosineComparison
    >>> CosineComparison().eval()(torch.tensor([[3., 4.]]), torch.tensor([[2., 0.]])).detach()
    tensor([0.6000])
    """

    def __init__(self) -> None:
        super().__init__()
        self.calibrate = nn.BatchNorm1d(1)

    def forward(self, f: Tensor, g: Tensor) -> Tensor:
        """Return a logit for each pair, positive for kin, of shape ``(pairs,)``.

        Parameters
        ----------
        f
            The parents' features, of shape ``(pairs, features)``.
        g
            The children's features, of the same shape.
        """
        check_features(f, g)
        return self.calibrate(F.cosine_similarity(f, g)[:, None]).squeeze(1)


class MLPComparison(nn.Module):
    r"""An MLP with one hidden layer that returns a logit per pair.

    Parameters
    ----------
    features
        The length of each person's feature vector.
    inputs
        With ``"concatenation"`` it reads :math:`[f \,\|\, g]`. With ``"products"`` it reads
        :math:`[\,|f - g| \,\|\, f \odot g]`, and so is told which dimensions belong together.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.kinship import MLPComparison
    >>> model, (f, g) = MLPComparison(12, inputs="products"), torch.randn(2, 3, 12)
    >>> torch.equal(model(f, g), model(g, f))
    True
    """

    def __init__(self, features: int, *, inputs: str = "products", hidden: int = 128):
        super().__init__()
        if inputs not in ("concatenation", "products"):
            raise ValueError(f"inputs must be 'concatenation' or 'products', got {inputs!r}")
        self.features, self.inputs = features, inputs
        self.mlp = nn.Sequential(nn.Linear(2 * features, hidden), nn.ReLU(), nn.Linear(hidden, 1))

    def forward(self, f: Tensor, g: Tensor) -> Tensor:
        """Return a logit for each pair, positive for kin, of shape ``(pairs,)``.

        Parameters
        ----------
        f
            The parents' features, of shape ``(pairs, features)``.
        g
            The children's features, of the same shape.
        """
        check_features(f, g, self.features)
        halves = [f, g] if self.inputs == "concatenation" else [(f - g).abs(), f * g]
        return self.mlp(torch.cat(halves, dim=1)).squeeze(1)


def colour_baseline(data: Data, *, corner: int | None = None) -> Tensor:
    """Score every pair of images by mean colour alone: a threshold minus their distance.

    The threshold is the most accurate on the training pairs. The result has shape ``(pairs,)``, and
    is positive for kin.

    Parameters
    ----------
    data
        The pairs: images ``parent`` and ``child`` of shape ``(pairs, 3, height, width)``, ``y`` (1
        for kin), ``train_mask``, and ``num_nodes`` set to the number of pairs.
    corner
        Look only at the top left square of this many pixels a side; ``None`` takes the whole image.
        If that square is background, any accuracy above chance comes from the photographs and not
        from the people in them.

    Examples
    --------
    >>> from gdlbook import datasets
    >>> from gdlbook.kinship import colour_baseline, pair_accuracy
    >>> data = datasets.load("families", pairs=200, heritability=0, same_photo=1)
    >>> pair_accuracy(colour_baseline(data, corner=2), data, "test_mask")
    100.0
    """
    if corner is not None and corner < 1:
        raise ValueError(f"corner must be at least 1 pixel, got {corner}")
    train, y = kin_labels(data, "train_mask")
    colours = []
    for images in data.parent, data.child:
        check_images(images)
        blocks = images[..., :corner, :corner].split(256)
        colours.append(torch.cat([block.float().mean((2, 3)) for block in blocks]))
    distance = (colours[0] - colours[1]).norm(dim=1)
    values, rank = distance[train].unique(return_inverse=True)
    # Raising the threshold past a pair gains one if it is kin, and loses one if it is not.
    gain = torch.zeros_like(values).index_add(0, rank, 2 * y.to(values.dtype) - 1).cumsum(0)
    best = int(gain.argmax())
    return values[best : best + 2].mean() - distance
