"""FastGCN: a GCN trained on a fixed number of importance-sampled nodes per layer."""

from __future__ import annotations

from itertools import pairwise
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data

from gdlbook._checks import check_counts, check_nodes
from gdlbook.graph import Graph
from gdlbook.message_passing.minibatch import HOST, Block, MiniBatch, exact_block, send
from gdlbook.metrics import accuracy_and_loss
from gdlbook.nodes import Scaler, count_classes
from gdlbook.nodes.labels import class_labels
from gdlbook.sparse import SparseMatrix, dropout
from gdlbook.sparse._pattern import Pattern
from gdlbook.sparse.features import dense_features
from gdlbook.training import History, descend, fit

Scope = Literal["batch", "graph"]


class LayerSampler:
    r"""Estimate rows of :math:`\hat A H` from :math:`t` nodes, drawn with replacement.

    .. math:: (\hat A H)_v \approx \frac1t \sum_{s=1}^t \frac{\hat A_{v u_s}}{q(u_s)} H_{u_s}

    The estimate is unbiased (Chen et al., 2018). A draw takes time in proportion to :math:`t`
    and to the degrees of the batch, up to a sort, whatever the size of the graph. It is made on
    the host and sent to the device of ``matrix``, so keep the node numbers on the host.

    Parameters
    ----------
    matrix
        The square operator :math:`\hat A`.
    samples
        :math:`t`. ``None`` keeps every neighbour, which is exact.
    power
        :math:`q(u)` is proportional to this power of the length of column :math:`u`. The paper
        has 2, its code has 1, and 0 is uniform.
    scope
        Measure the columns on the rows of the ``"batch"``, or of the whole ``"graph"`` as the
        paper does. With the latter, the variance grows in proportion to the number of nodes.

    Examples
    --------
    >>> pair = Graph(torch.tensor([[0, 1], [1, 0]])).normalized(self_loops=True)
    >>> LayerSampler(pair, samples=1).block(torch.tensor([0])).matrix.to_dense().float()
    tensor([[1.]])
    """

    def __init__(
        self,
        matrix: SparseMatrix,
        *,
        samples: int | None = 400,
        power: float = 1,
        scope: Scope = "batch",
    ) -> None:
        if scope not in ("batch", "graph"):
            raise ValueError(f"scope must be 'batch' or 'graph', got {scope!r}")
        if not 0 <= power <= 4:
            raise ValueError(f"power must lie between 0 and 4, got {power}")
        if samples is not None:
            check_counts(1, samples=samples)
        self.matrix, self.device = send(matrix, HOST), matrix.device
        self.samples, self.power = samples, power
        self._fixed = None
        if scope == "graph":
            self._fixed = self._proposal(self.matrix.pattern.columns.numpy(), self.matrix)

    def _proposal(self, columns: np.ndarray, rows: SparseMatrix) -> np.ndarray:
        squares = np.bincount(columns, rows.values.detach().double().numpy() ** 2)
        q = squares ** (self.power / 2)
        return q / (q.sum() or 1)

    def _candidates(self, nodes: Tensor) -> tuple[SparseMatrix, np.ndarray, np.ndarray, np.ndarray]:
        """The batch's rows; the nodes in them, and their q; each entry's place among those."""
        check_nodes(nodes, self.matrix.shape[0])
        rows = self.matrix.take_rows(nodes)
        # On arrays this small, the cost of a call is all, and NumPy's is a fraction of torch's.
        columns = rows.pattern.columns.numpy().astype(np.int64)
        candidates, places = np.unique(columns, return_inverse=True)
        q = self._proposal(places, rows) if self._fixed is None else self._fixed[candidates]
        return rows, candidates, q, places

    def _draw(self, nodes: Tensor) -> Block:
        if self.samples is None:
            return exact_block(self.matrix, nodes)
        rows, candidates, q, places = self._candidates(nodes)
        # A draw beyond the last candidate is a node that nobody in the batch listens to.
        chances = torch.rand(self.samples, dtype=torch.float64, device=HOST).numpy()
        times = np.bincount(q.cumsum().searchsorted(np.sort(chances)), minlength=len(q))[: len(q)]
        drawn = times > 0
        kept = np.flatnonzero(drawn[places])
        places, starts = places[kept], rows.pattern.offsets.numpy()
        offsets = kept.searchsorted(starts).astype(starts.dtype)
        columns = (drawn.cumsum(dtype=starts.dtype) - 1)[places]
        inputs, scale = candidates[drawn], times[places] / (self.samples * q[places])
        values = rows.values.index_select(0, torch.from_numpy(kept)).mul_(torch.from_numpy(scale))
        shape = len(nodes), len(inputs)
        pattern = Pattern(torch.from_numpy(offsets), torch.from_numpy(columns), shape)
        return Block(SparseMatrix(pattern, values), torch.from_numpy(inputs))

    def block(self, nodes: Tensor) -> Block:
        """Draw a block whose ``matrix @ h[inputs]`` estimates the rows ``nodes`` of the product."""
        return self._sent(self._draw(send(nodes, HOST)))

    def batch(self, x: Tensor, nodes: Tensor, *, hops: int = 1) -> MiniBatch:
        """Draw ``hops`` blocks, working back from the output ``nodes``, and cut out their ``x``."""
        blocks: list[Block] = []
        nodes = send(nodes, HOST)
        for _ in range(hops):
            # If every draw missed the batch, the layers below it have nothing to compute.
            missed = bool(blocks) and len(nodes) == 0
            block = self._empty(nodes) if missed else self._draw(nodes)
            blocks.insert(0, self._sent(block))
            nodes = block.inputs
        return MiniBatch(x.index_select(0, send(nodes, x.device)), tuple(blocks))

    def _sent(self, block: Block) -> Block:
        return block if self.device == HOST else send(block, self.device)

    def _empty(self, none: Tensor) -> Block:
        pattern = Pattern.from_sorted(none, none, (0, 0))
        return Block(SparseMatrix(pattern, self.matrix.values[:0]), none)

    def variance(self, h: Tensor, nodes: Tensor) -> Tensor:
        r"""The expected squared error of the estimate, summed over the rows :math:`B` = ``nodes``.

        .. math:: \frac1t \Big( \sum_u \frac{\|\hat A_{Bu}\|^2 \|H_u\|^2}{q(u)}
                  - \|\hat A_B H\|^2 \Big)
        """
        if self.samples is None:
            return h.new_zeros(())
        rows, *arrays = self._candidates(send(nodes, HOST))
        rows, candidates, q, places = send((rows, *map(torch.from_numpy, arrays)), h.device)
        lengths = h[candidates].square().sum(1) / q.where(q > 0, 1)
        spread = (rows.values.square() * lengths[places]).sum() - (rows @ h).square().sum()
        return (spread.clamp(min=0) / self.samples).to(h.dtype)


class FastGCN(nn.Module):
    r"""A GCN that reads a :class:`MiniBatch` whose features are rows of :math:`\hat A X`.

    That product has no weights in it, so it is computed once, and a network of ``layers`` layers
    needs ``layers - 1`` blocks.

    >>> pair = Graph(torch.tensor([[0, 1], [1, 0]])).normalized(self_loops=True)
    >>> FastGCN(4, 3)(LayerSampler(pair).batch(pair @ torch.ones(2, 4), torch.tensor([1]))).shape
    torch.Size([1, 3])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        hidden: int = 16,
        layers: int = 2,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        check_counts(1, layers=layers)
        widths = [in_channels, *[hidden] * (layers - 1), out_channels]
        # No biases: sampling noise shrinks the weights, and a bias would then outvote them.
        self.linears = nn.ModuleList(nn.Linear(*pair, bias=False) for pair in pairwise(widths))
        self.rate = dropout

    def forward(self, batch: MiniBatch) -> Tensor:
        first, *later = self.linears
        if len(batch.blocks) != len(later):
            raise ValueError(f"the model needs hops={len(later)}, got {len(batch.blocks)} blocks")
        h = first(batch.x)
        for linear, block in zip(later, batch.blocks, strict=True):
            h = linear(block.matrix @ dropout(h.relu(), self.rate, self.training))
        return h


def train_fastgcn(
    data: Data,
    *,
    samples: int | None = 400,
    power: float = 1,
    scope: Scope = "batch",
    batch_size: int = 256,
    hidden: int = 16,
    layers: int = 2,
    steps: int = 300,
    lr: float = 0.01,
    weight_decay: float = 5e-4,
) -> tuple[Tensor, History]:
    """Train on sampled batches; return all nodes' logits, without sampling, and the history.

    ``samples``, ``power`` and ``scope`` go to :class:`LayerSampler`. Validation accuracy is
    checked every 20 steps, and the best weights are kept. ``data.x`` goes through
    :class:`gdlbook.nodes.Scaler`. Test labels are never read.

    >>> from gdlbook import datasets
    >>> train_fastgcn(datasets.block_model(100), steps=5)[0].shape
    torch.Size([100, 4])
    """
    check_counts(1, batch_size=batch_size, steps=steps)
    (train, train_y), (val, val_y) = class_labels(data), class_labels(data, "val_mask")
    a_hat = Graph.from_data(data).normalized(self_loops=True)
    x = dense_features(data.x, a_hat.shape[0])
    x = a_hat @ Scaler(x)(x).to_dense()
    sampler = LayerSampler(a_hat, samples=samples, power=power, scope=scope)
    model = FastGCN(x.shape[1], count_classes(data), hidden=hidden, layers=layers).to(x)
    optimizer = torch.optim.Adam(model.parameters(), lr, weight_decay=weight_decay, fused=True)
    validation = LayerSampler(a_hat, samples=None).batch(x, val, hops=layers - 1)
    train, train_y = send((train, train_y), HOST)

    def step() -> Tensor:
        chosen = torch.randint(len(train), (batch_size,), device=HOST)
        logits = model(sampler.batch(x, train[chosen], hops=layers - 1))
        return descend(optimizer, F.cross_entropy(logits, send(train_y[chosen], x.device)))

    def evaluate() -> tuple[Tensor, Tensor]:
        return accuracy_and_loss(model(validation), val_y)

    history = fit(step, evaluate, model=model, epochs=steps, evaluate_every=20)
    whole = Block(a_hat, torch.arange(len(x), device=x.device))
    with torch.no_grad():
        return model(MiniBatch(x, (whole,) * (layers - 1))), history
