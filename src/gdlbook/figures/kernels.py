"""Shrink a kernel over thousands of nodes to a picture."""

import torch
from torch import Tensor
from torch.nn import functional as F


def kernel_image(kernel: Tensor, order: Tensor, *, size: int = 56) -> Tensor:
    """Return a centred ``(n, n)`` kernel, sorted by ``order``, as ``size`` × ``size`` means.

    The unit is the root mean square of the centred entries, so kernels of any scale compare.

    >>> import torch
    >>> from gdlbook.figures.kernels import kernel_image
    >>> y = torch.tensor([0, 1, 0, 1])
    >>> kernel_image(y[:, None] == y, y.argsort(), size=2)
    tensor([[ 1., -1.],
            [-1.,  1.]])
    """
    centred = kernel[order][:, order].float()
    centred -= centred.mean(0)
    centred -= centred.mean(1, keepdim=True)
    unit = centred.square().mean().sqrt().clamp(min=torch.finfo(centred.dtype).tiny)
    return (F.adaptive_avg_pool2d(centred[None], size)[0] / unit).cpu()
