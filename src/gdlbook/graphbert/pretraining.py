"""The two pre-training tasks, which need no labels."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from gdlbook._checks import check_counts
from gdlbook.distributed import Replica, Share, replicated
from gdlbook.graphbert.model import Encoder, linear
from gdlbook.graphbert.sequences import Batch, Sequences
from gdlbook.message_passing.minibatch import HOST, exact_block, send
from gdlbook.sparse import Features, SparseMatrix
from gdlbook.training import History, descend, fit

TASKS = ("attributes", "structure")


def structure_loss(z: Tensor, target: SparseMatrix) -> Tensor:
    r"""The mean over all pairs of :math:`(\cos(z_i, z_j) - T_{ij})^2`, with no ``n × n`` matrix.

    With the rows of ``z`` scaled to length 1 as :math:`U`, the sum is exactly
    :math:`\|U^\top U\|_F^2 - 2 \sum_{ij} T_{ij} u_i^\top u_j + \|T\|_F^2`.

    >>> structure_loss(torch.eye(2), SparseMatrix.from_tensor(torch.ones(2, 2)))
    tensor(0.5000)
    """
    u = F.normalize(z, dim=1)
    spread, agreement = (u.T @ u).square().sum(), (u * (target @ u)).sum()
    return (spread - 2 * agreement + target.values.to(z.dtype).square().sum()) / len(z) ** 2


@dataclass(frozen=True, eq=False)
class Examples:
    """One process's ``share`` of some nodes: their sequences and features, and all nodes' links."""

    batch: Batch
    x: Features
    links: SparseMatrix
    share: Share


def examples(sequences: Sequences, nodes: Tensor, share: Share) -> Examples:
    """Cut out, on the host, what the two tasks need for some distinct ``nodes``."""
    own, block = share.of(nodes), exact_block(sequences.host.a_hat, nodes)
    links = block.matrix.T.take_rows(cast(Tensor, block.own))
    return Examples(sequences.batch(own, device=HOST), sequences.host.features(own), links, share)


class Pretrainer(nn.Module):
    """An encoder with the tasks of :func:`pretrain`: ``forward(examples)`` is their summed loss."""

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
                self.decoder = linear(encoder.width, encoder.in_channels)
        self.to(encoder.norm.weight.dtype)

    def losses(self, given: Examples) -> dict[str, Tensor]:
        """Return each task's loss. Over the processes, they average to those of the whole batch."""
        z, losses = self.encoder(given.batch), {}
        if self.decoder is not None:
            x = given.x if isinstance(given.x, Tensor) else given.x.to_dense()
            losses["attributes"] = given.share.weight * F.mse_loss(self.decoder(z), x)
        if "structure" in self.tasks:
            z, links = given.share.gather(z), given.links  # pairs cross from share to share
            weight = 0.4 * len(z) if self.link_weight is None else self.link_weight
            losses["structure"] = structure_loss(z, links.with_values(weight * links.values))
        return losses

    def forward(self, given: Examples) -> Tensor:
        return torch.stack(list(self.losses(given).values())).sum()


def linked_sample(
    sequences: Sequences, size: int, generator: torch.Generator | None = None
) -> Tensor:
    """Draw at most ``size`` distinct nodes: half at random, and then a neighbour of each.

    Nodes drawn independently from a large graph would have almost no links to recover.
    """
    if len(sequences) <= size:
        return torch.arange(len(sequences), device=HOST)
    pattern = sequences.host.a_hat.pattern
    seeds, draws = (
        torch.randint(high, (size // 2,), generator=generator, device=HOST)
        for high in (len(sequences), 2**62)
    )
    first, last = pattern.offsets[seeds], pattern.offsets[seeds + 1]
    return torch.cat([seeds, pattern.columns[first + draws % (last - first)]]).unique()


def pretrain(
    encoder: Encoder,
    sequences: Sequences,
    *,
    tasks: Collection[str] = TASKS,
    link_weight: float | None = None,
    steps: int = 100,
    batch_size: int = 256,
    lr: float = 0.001,
) -> History:
    r"""Train ``encoder`` in place, without any label.

    Each step draws nodes in linked pairs, so its cost does not grow with the graph. The history's
    epochs are steps, and its scores are the loss on one fixed batch, which chooses the weights.
    Inside :func:`gdlbook.distributed.process_group`, the processes share each batch.

    Parameters
    ----------
    tasks
        ``"attributes"`` is the mean squared error between a node's features and an affine map of
        its representation. ``"structure"`` is :func:`structure_loss` over the batch's nodes.
    link_weight
        The structure task's target is this times :math:`\hat A`. The authors' code has 1. A batch
        of :math:`b` nodes has :math:`b^2` pairs and only about :math:`b` links, so that loss does
        little but push all nodes apart. The default, :math:`0.4 b`, restores the balance.

    Examples
    --------
    >>> from gdlbook import datasets
    >>> history = pretrain(Encoder(16), Sequences(datasets.block_model(50)), steps=20)
    >>> history.scores[-1] < history.scores[0]
    True
    """
    check_counts(1, steps=steps)
    check_counts(2, batch_size=batch_size)
    model = Pretrainer(encoder, tasks=tasks, link_weight=link_weight)
    optimizer = torch.optim.Adam(model.parameters(), lr, fused=True)

    def draw(replica: Replica) -> Examples:
        nodes = linked_sample(sequences, batch_size, replica.generator)
        return send(examples(sequences, nodes, replica.share(len(nodes))), encoder.device)

    with replicated(model) as replica:
        fixed = draw(replica)
        return fit(
            lambda: descend(optimizer, replica.model(draw(replica))),
            lambda: model(fixed),
            model=replica.model,
            epochs=steps,
            maximize=False,
            evaluate_every=10,
        )
