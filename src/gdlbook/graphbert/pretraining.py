"""The two pre-training tasks, which need no labels."""

from collections.abc import Collection

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gdlbook._checks import check_counts
from gdlbook.distributed import Share, replicated
from gdlbook.graphbert.model import Encoder, infer, linear
from gdlbook.graphbert.sequences import Sequences, feature_rows
from gdlbook.sparse import SparseMatrix
from gdlbook.training import Fit, descend, fit, make_optimizer

TASKS = ("attributes", "structure")


def structure_loss(z: Tensor, target: SparseMatrix) -> Tensor:
    r"""The mean over all pairs of :math:`(\cos(z_i, z_j) - T_{ij})^2`, with no ``n × n`` matrix.

    With the rows of ``z`` scaled to length 1 as :math:`U`, the sum is exactly
    :math:`\|U^\top U\|_F^2 - 2 \sum_{ij} T_{ij} u_i^\top u_j + \|T\|_F^2`.

    Parameters
    ----------
    z
        The nodes' representations, of shape ``(n, hidden)``.
    target
        The cosines :math:`T` to aim for, of shape ``(n, n)``. An entry that is not stored is 0.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import SparseMatrix
    >>> from gdlbook.graphbert import structure_loss
    >>> structure_loss(torch.eye(2), SparseMatrix.from_tensor(torch.ones(2, 2)))
    tensor(0.5000)
    """
    u = F.normalize(z, dim=1)
    spread, agreement = (u.T @ u).square().sum(), (u * (target @ u)).sum()
    return (spread - 2 * agreement + target.values.to(z.dtype).square().sum()) / len(z) ** 2


class Pretrainer(nn.Module):
    """An encoder with the tasks of :func:`pretrain`: ``forward`` gives their summed loss."""

    def __init__(
        self, encoder: Encoder, *, tasks: Collection[str] = TASKS, link_weight: float | None = None
    ) -> None:
        super().__init__()
        if not tasks or not set(tasks) <= set(TASKS):
            raise ValueError(f"tasks must list some of {TASKS}, got {tasks!r}")
        if link_weight is not None and not 0 <= link_weight < torch.inf:
            raise ValueError(f"link_weight must be finite and non-negative, got {link_weight}")
        self.encoder, self.tasks, self.link_weight = encoder, tuple(tasks), link_weight
        self.decoder = None
        if "attributes" in tasks:
            with encoder.device:
                self.decoder = linear(encoder.hidden, encoder.in_channels)
        self.to(encoder.norm.weight.dtype)

    def losses(self, sequences: Sequences, nodes: Tensor, share: Share) -> dict[str, Tensor]:
        """Each task's loss on increasing ``nodes``, of which this process encodes its ``share``.

        Over the processes, the losses average to those of the whole batch.
        """
        batch = sequences.batch(share.of(nodes), device=self.encoder.device)
        z, losses = self.encoder(batch), {}
        if self.decoder is not None:
            x = feature_rows(batch.x, batch.centres).to_dense()
            losses["attributes"] = share.weight * F.mse_loss(self.decoder(z), x)
        if "structure" in self.tasks:
            z = share.gather(z)  # pairs cross from share to share
            links = sequences.a_hat.take_rows(nodes).take_columns(nodes).to(z.device)
            weight = 0.4 * len(z) if self.link_weight is None else self.link_weight
            losses["structure"] = structure_loss(z, links.with_values(weight * links.values))
        return losses

    def forward(self, sequences: Sequences, nodes: Tensor, share: Share) -> Tensor:
        return torch.stack(list(self.losses(sequences, nodes, share).values())).sum()


def linked_sample(
    sequences: Sequences, size: int, generator: torch.Generator | None = None
) -> Tensor:
    """Draw at most ``size`` distinct nodes: half at random, and then a neighbour of each.

    Nodes drawn independently from a large graph would have almost no links to recover.
    """
    offsets, columns, _ = sequences.a_hat.csr()
    if len(sequences) <= size:
        return torch.arange(len(sequences), device=offsets.device)
    seeds, draws = (
        torch.randint(high, (size // 2,), generator=generator, device="cpu").to(offsets.device)
        for high in (len(sequences), 2**62)
    )
    first, last = offsets[seeds], offsets[seeds + 1]
    return torch.cat([seeds, columns[first + draws % (last - first)]]).unique()


def pretrain(
    encoder: Encoder,
    sequences: Sequences,
    *,
    tasks: Collection[str] = TASKS,
    link_weight: float | None = None,
    steps: int = 100,
    batch_size: int = 256,
    lr: float = 0.001,
    weight_decay: float = 0.0,
) -> Fit:
    r"""Train ``encoder`` in place, without labels. The prediction is each node's representation.

    Each step draws nodes in linked pairs, so its cost does not grow with the graph. The history's
    epochs are steps, and its scores are the loss on one fixed batch, which chooses the weights.
    Inside :func:`gdlbook.distributed.process_group`, the processes share each batch.

    Parameters
    ----------
    encoder
        The encoder to train. It is also the result's ``model``.
    sequences
        The sequences of all the graph's nodes.
    tasks
        ``"attributes"`` is the mean squared error between a node's features and an affine map of
        its representation. ``"structure"`` is :func:`structure_loss` over the batch's nodes.
    link_weight
        The structure task's target is this times :math:`\hat A`. The authors' code has 1. A batch
        of :math:`b` nodes has :math:`b^2` pairs and only about :math:`b` links, so that loss does
        little but push all nodes apart. The default, :math:`0.4 b`, restores the balance.
    steps
        The number of Adam steps, each on a new batch.
    batch_size
        The most nodes in a batch, at least 2. A graph with no more than this is taken whole.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import datasets
    >>> from gdlbook.graphbert import Encoder, Sequences, pretrain
    >>> sequences = Sequences(datasets.block_model(50))
    >>> fit = pretrain(Encoder(16), sequences, steps=20)
    >>> fit.history.scores[-1] < fit.history.scores[0]
    True
    >>> torch.allclose(fit.model(sequences.batch(torch.arange(50))), fit.prediction)
    True
    """
    check_counts(1, steps=steps)
    check_counts(2, batch_size=batch_size)
    model = Pretrainer(encoder, tasks=tasks, link_weight=link_weight)
    optimizer = make_optimizer(model.parameters(), lr=lr, weight_decay=weight_decay)
    with replicated(model) as replica:

        def draw() -> tuple[Sequences, Tensor, Share]:
            nodes = linked_sample(sequences, batch_size, replica.generator)
            return sequences, nodes, replica.share(len(nodes))

        fixed = draw()
        history = fit(
            lambda: descend(optimizer, replica.model(*draw())),
            lambda: model(*fixed),
            model=replica.model,
            epochs=steps,
            maximize=False,
            evaluate_every=10,
        )
    return Fit(infer(encoder, sequences), history, encoder)
