"""Lanczos iteration on the training block of a kernel, for all columns of the targets at once."""

from collections.abc import Callable

import torch
from torch import Tensor

from gdlbook._checks import check_size

MAX_ENTRIES = 2**28

TensorMap = Callable[[Tensor], Tensor]


def lanczos(
    product: TensorMap, nodes: Tensor, targets: Tensor, response: TensorMap, most: int
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Diagonalise Θ on the span of y, Θy, Θ²y, ..., for each column y of ``targets``.

    ``product`` multiplies by the columns ``nodes`` of Θ. The span grows until it holds
    ``response(Θ) y`` to within rounding, or has ``most`` vectors. For its k vectors, this returns
    the eigenvalues ``(k, columns)``, the eigenvectors ``(columns, len(nodes), k)``, their products
    with Θ ``(columns, n, k)``, and the coordinates of y ``(k, columns)``.
    """
    eps = torch.finfo(targets.dtype).eps
    norms = targets.double().norm(dim=0)
    basis = (targets / norms.where(norms > 0, 1)).to(targets.dtype).T[:, None]
    images, diagonal, below = [], [], []
    while True:
        images.append(image := product(basis[:, -1].T).T)
        w = image[:, None, nodes]
        diagonal.append((w * basis[:, -1:]).sum((1, 2)))
        before = w.norm(dim=2, keepdim=True)
        for _ in range(2):  # one Gram-Schmidt pass leaves enough rounding error to slow convergence
            w = w - (w @ basis.mT) @ basis
        length = w.norm(dim=2, keepdim=True)
        length = length * (length > 10 * eps * before)  # otherwise the span is complete
        below.append(length.flatten())
        last = len(images) >= min(most, len(nodes))
        if last or len(images) % 5 == 0:
            subdiagonal = torch.stack(below, 1)[:, :-1].diag_embed(-1)
            tridiagonal = torch.stack(diagonal, 1).diag_embed() + subdiagonal
            values, vectors = torch.linalg.eigh(tridiagonal.double())
            # The usual error estimate: the last coordinate of the answer, times the next length.
            newest = (vectors[:, -1] * response(values) * vectors[:, 0]).sum(1)
            if last or (below[-1] * newest).abs().max() < max(100 * eps, 1e-11):
                rotation, coordinates = vectors.to(targets.dtype), vectors[:, 0].T * norms
                return values.T, basis.mT @ rotation, torch.stack(images, 2) @ rotation, coordinates
            stored, advice = image.numel() * len(images), "take fewer steps"
            check_size(
                "the closed form", stored, MAX_ENTRIES, unit="stored numbers", instead=advice
            )
        basis = torch.cat([basis, (w / length).where(length > 0, 0)], dim=1)
