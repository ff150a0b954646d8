"""Residual propagation in closed form: any step at the cost of one."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Integral

import torch
from torch import Tensor

from gdlbook.propagation._lanczos import TensorMap, lanczos
from gdlbook.propagation.kernels import PropagationKernel

MAX_EXACT_LABELS = 1_000
MAX_EXACT_ENTRIES = 2**26


class ResidualPath:
    r"""The scores of residual propagation after any number of steps, without taking them.

    With :math:`\Theta_{\mathcal{TT}} = \Phi \Lambda \Phi^\top` on the training nodes,

    .. math:: F_t = \Theta_{:,\mathcal T}\, \Phi\,
        \frac{1 - (1 - \eta\Lambda)^t}{\Lambda}\, \Phi^\top Y_{\mathcal T}.

    Up to 1,000 training nodes, that block is diagonalised whole. With more, Lanczos iteration
    finds the part of its spectrum that the first ``steps`` steps can see, in at most about
    :math:`4\sqrt{\text{steps}}` products with the kernel. A feature kernel is then stored, which
    limits it to 25,000 nodes.

    Parameters
    ----------
    kernel
        :math:`\Theta`. It must be semidefinite: with features, or with an even number of hops.
    nodes
        The numbers of the training nodes, of shape ``(training_nodes,)``.
    targets
        Their floating-point targets, such as one-hot classes, of shape
        ``(training_nodes, columns)``.
    steps
        The last step that will be asked for.
    step_size
        :math:`\eta`. By default one over an upper bound on the largest eigenvalue.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.propagation import PropagationKernel, ResidualPath
    >>> kernel = PropagationKernel(torch.tensor([[0, 1], [1, 0]]), hops=2)
    >>> path = ResidualPath(kernel, torch.tensor([0]), torch.ones(1, 1), steps=100, step_size=1)
    >>> [round(float(path.at(step)[1]), 3) for step in (1, 2, 3, 100)]
    [0.5, 0.75, 0.875, 1.0]
    """

    def __init__(
        self,
        kernel: PropagationKernel,
        nodes: Tensor,
        targets: Tensor,
        *,
        steps: int,
        step_size: float | None = None,
    ) -> None:
        check_steps(steps)
        if not kernel.semidefinite:
            raise ValueError(f"the closed form needs features or even hops, got {kernel.hops} hops")
        if targets.dim() != 2 or len(targets) != len(nodes) or not targets.is_floating_point():
            raise ValueError(
                f"targets must be floating point with shape ({len(nodes)}, columns), "
                f"got {targets.dtype} with shape {tuple(targets.shape)}"
            )
        self.steps = steps
        product = partial(kernel.from_nodes, nodes)
        if fits_exactly(kernel, nodes):
            columns = product(torch.eye(len(nodes), dtype=targets.dtype, device=targets.device))
            block = columns[nodes]
            self.step_size = checked_step_size(block.matmul, targets, step_size)
            values, vectors = torch.linalg.eigh(block.double())
            self._values, self._coordinates = values[:, None], vectors.T @ targets.double()
            self._vectors = vectors.to(targets.dtype)
            self._modes = columns @ self._vectors
        else:
            if kernel.features:
                kernel.features.store()
            self.step_size = checked_step_size(lambda v: product(v)[nodes], targets, step_size)
            response = partial(gain, step_size=self.step_size, step=steps)
            self._values, self._vectors, self._modes, self._coordinates = lanczos(
                product, nodes, targets, response, steps
            )

    def at(self, step: int) -> Tensor:
        """Return the scores of all nodes, of shape ``(nodes, columns)``.

        Parameters
        ----------
        step
            After how many steps, from 0 to ``steps``.
        """
        return self._combine(self._modes, step)

    def on(self, nodes: Tensor | slice) -> Callable[[int], Tensor]:
        """Return :meth:`at` for some nodes only, which is quicker to call many times.

        Parameters
        ----------
        nodes
            The numbers of those nodes, of shape ``(chosen,)``, or a slice.
        """
        return partial(self._combine, self._modes[..., nodes, :])

    def coefficients(self, step: int) -> Tensor:
        r"""Return the :math:`W_t` for which :math:`F_t = \Theta_{:,\mathcal T} W_t`.

        It has shape ``(training_nodes, columns)``.

        Parameters
        ----------
        step
            :math:`t`, from 0 to ``steps``.
        """
        return self._combine(self._vectors, step)

    def _combine(self, vectors: Tensor, step: int) -> Tensor:
        if not 0 <= step <= self.steps:
            raise ValueError(f"step must lie between 0 and {self.steps:,}, got {step}")
        weights = (gain(self._values, self.step_size, step) * self._coordinates).to(vectors.dtype)
        if vectors.dim() == 2:
            return vectors @ weights
        return torch.einsum("cnk,kc->nc", vectors, weights)  # Lanczos gives each column its own


def gain(eigenvalues: Tensor, step_size: float, step: int) -> Tensor:
    r"""Return :math:`(1 - (1 - \eta\lambda)^t) / \lambda`, which is :math:`\eta t` at 0."""
    rate = (step_size * eigenvalues).clamp(min=1e-30)  # rounding can make a zero negative
    # For a small rate, 1 - (1 - rate) ** step would cancel to nothing.
    fitted = torch.where(rate < 0.5, -(step * (-rate).log1p()).expm1(), 1 - (1 - rate) ** step)
    return step_size * fitted / rate


def fits_exactly(kernel: PropagationKernel, nodes: Tensor) -> bool:
    """Whether the training nodes are few enough to hold their columns of the kernel."""
    return len(nodes) <= MAX_EXACT_LABELS and len(nodes) * kernel.num_nodes <= MAX_EXACT_ENTRIES


def check_steps(steps: int) -> None:
    """Raise ``ValueError`` unless ``steps`` is a positive whole number."""
    if not isinstance(steps, Integral) or steps < 1:
        raise ValueError(f"steps must be a whole number, 1 or more, got {steps!r}")


def checked_step_size(block: TensorMap, targets: Tensor, step_size: float | None) -> float:
    """Choose a step size that cannot overshoot, or refuse one that is sure to diverge.

    ``block`` multiplies by the kernel on the training nodes. It has no negative entry, so for
    any positive v its largest eigenvalue is at most the largest ratio of ``block(v)`` to v.
    """
    if step_size is not None and not 0 < step_size < math.inf:
        raise ValueError(f"step_size must be positive, got {step_size}")
    if step_size is not None and step_size <= 2:
        return step_size  # the kernel is normalised: no eigenvalue is above 1
    image = torch.ones_like(targets[:, :1])
    for _ in range(6):  # each round of power iteration tightens both bounds
        v = (image / image.max().clamp(min=1e-30)).clamp(min=1e-12)
        image = block(v)
    low, high = float((v * image).sum() / (v * v).sum()), float((image / v).max())
    if step_size is None:
        return 1 / (high or 1)
    if step_size * low > 2:
        raise ValueError(
            f"step_size={step_size} diverges on these training nodes; anything below "
            f"{2 / high:.3g} is safe, and step_size=None chooses for you"
        )
    return step_size
