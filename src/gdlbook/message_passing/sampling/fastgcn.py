"""FastGCN: a GCN trained on a fixed number of importance-sampled nodes per layer."""

from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.nn.inits import reset

from gdlbook._checks import check_counts, check_nodes
from gdlbook.graph import GraphLike, as_graph
from gdlbook.message_passing.sampling.minibatch import Block, MiniBatch, exact_block
from gdlbook.metrics import accuracy_and_loss
from gdlbook.nodes import NodeModel, Scaler, Task
from gdlbook.sparse import Features, SparseMatrix, compact, dropout
from gdlbook.sparse.features import dense_features
from gdlbook.training import Fit, descend, fit, make_optimizer

Scope = Literal["batch", "graph"]


class LayerSampler:
    r"""Estimate rows of :math:`\hat A H` from :math:`t` nodes, drawn with replacement.

    .. math:: (\hat A H)_v \approx \frac1t \sum_{s=1}^t \frac{\hat A_{v u_s}}{q(u_s)} H_{u_s}

    The estimate is unbiased (Chen et al., 2018). A draw takes time in proportion to :math:`t`
    and to the degrees of the batch, up to a sort, whatever the size of the graph.

    Parameters
    ----------
    matrix
        The operator :math:`\hat A`, of shape ``(nodes, nodes)``.
    samples
        :math:`t`, the number of draws for each block. ``None`` keeps every neighbour, which is
        exact.
    power
        :math:`q(u)` is proportional to this power, from 0 to 4, of the length of column :math:`u`.
        The paper has 2, its code has 1, and 0 is uniform.
    scope
        Measure the columns on the rows of the ``"batch"``, or of the whole ``"graph"`` as the
        paper does. With the latter, the variance grows in proportion to the number of nodes.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import Graph
    >>> from gdlbook.message_passing import LayerSampler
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
        self.matrix, self.samples, self.power = matrix, samples, power
        self._graph_proposal = _proposal(matrix, power) if scope == "graph" else None

    def _chances(self, exact: Block) -> Tensor:
        """The chance :math:`q` of drawing each input of an exact block."""
        if self._graph_proposal is None:
            return _proposal(exact.matrix, self.power)
        return self._graph_proposal.index_select(0, exact.inputs)

    def _draw(self, nodes: Tensor) -> Block:
        exact = exact_block(self.matrix, nodes)
        if self.samples is None:
            return exact
        q = self._chances(exact)
        uniform = torch.rand(self.samples, dtype=q.dtype, device=q.device)
        draws = torch.searchsorted(q.cumsum(0), uniform, right=True)
        # A draw beyond the last input is a node that nobody in the batch listens to.
        times = draws.bincount(minlength=len(q))[: len(q)]
        drawn = times.nonzero().flatten()
        weight = (times / (self.samples * q)).index_select(0, drawn)
        matrix = exact.matrix.take_columns(drawn).scaled(columns=weight)
        return Block(matrix, exact.inputs.index_select(0, drawn))

    def block(self, nodes: Tensor) -> Block:
        """Draw a block whose ``matrix @ h[inputs]`` estimates the rows ``nodes`` of the product.

        Parameters
        ----------
        nodes
            The numbers of the output nodes, of shape ``(batch,)``.
        """
        check_nodes(nodes, self.matrix.shape[0])
        return self._draw(nodes)

    def batch(self, x: Tensor, nodes: Tensor, *, hops: int = 1) -> MiniBatch:
        r"""Draw ``hops`` blocks, working back from the output ``nodes``, and cut out their ``x``.

        Parameters
        ----------
        x
            The features of the whole graph, of shape ``(nodes, features)``. :class:`FastGCN`
            expects :math:`\hat A X`.
        nodes
            The numbers of the output nodes, of shape ``(batch,)``.
        hops
            The number of blocks. A :class:`FastGCN` needs ``layers - 1``.
        """
        check_nodes(nodes, self.matrix.shape[0])
        blocks: list[Block] = []
        for _ in range(hops):
            blocks.insert(0, self._draw(nodes))
            nodes = blocks[0].inputs
        return MiniBatch(x.index_select(0, nodes.to(x.device)), tuple(blocks))

    def variance(self, h: Tensor, nodes: Tensor) -> Tensor:
        r"""The expected squared error of the estimate, summed over the rows :math:`B` = ``nodes``.

        .. math:: \frac1t \Big( \sum_u \frac{\|\hat A_{Bu}\|^2 \|H_u\|^2}{q(u)}
                  - \|\hat A_B H\|^2 \Big)

        Parameters
        ----------
        h
            :math:`H`, for the whole graph, of shape ``(nodes, features)``.
        nodes
            The numbers of the nodes whose rows are estimated, of shape ``(batch,)``.
        """
        check_nodes(nodes, self.matrix.shape[0])
        if self.samples is None:
            return h.new_zeros(())
        exact = exact_block(self.matrix, nodes)
        rows, h, q = exact.matrix, h[exact.inputs], self._chances(exact)
        mean_square = (_squared_lengths(rows) * h.square().sum(1) / q.where(q > 0, 1)).sum()
        return ((mean_square - (rows @ h).square().sum()).clamp(min=0) / self.samples).to(h.dtype)


def _squared_lengths(matrix: SparseMatrix) -> Tensor:
    """The sum of squares in each column."""
    _, columns, values = matrix.csr()
    return values.new_zeros(matrix.shape[1]).index_add(0, columns, values.square())


def _proposal(matrix: SparseMatrix, power: float) -> Tensor:
    """Probabilities in proportion to a power of the columns' lengths. An empty column gets 0."""
    squares = _squared_lengths(matrix).detach()
    return F.normalize(
        squares.pow(power / 2) * (squares > 0), p=1, dim=0, eps=torch.finfo(squares.dtype).tiny
    )


class FastGCN(nn.Module):
    r"""A GCN that reads a :class:`MiniBatch` whose features are rows of :math:`\hat A X`.

    That product has no weights in it, so it is computed once, and a network of ``layers`` layers
    needs ``layers - 1`` blocks.

    Parameters
    ----------
    out_channels
        The number of classes.
    layers
        The number of graph convolutions, counting the one whose product is computed beforehand.
    dropout
        The dropout probability of the hidden layers.

    Examples
    --------
    >>> import torch
    >>> from torch import nn
    >>> from gdlbook import Graph
    >>> from gdlbook.message_passing import FastGCN, LayerSampler
    >>> pair = Graph(torch.tensor([[0, 1], [1, 0]])).normalized(self_loops=True)
    >>> model, sampler = FastGCN(1, 1, hidden=1), LayerSampler(pair, samples=None)
    >>> _ = [nn.init.ones_(weight) for weight in model.parameters()]
    >>> model(sampler.batch(pair @ torch.tensor([[6.], [0.]]), torch.tensor([1]))).tolist()
    [[3.0]]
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
        self.dropout = dropout

    def reset_parameters(self) -> None:
        reset(self.linears)

    def forward(self, batch: MiniBatch) -> Tensor:
        """Return the logits of the batch's output nodes, of shape ``(batch, out_channels)``.

        Parameters
        ----------
        batch
            The result of :meth:`LayerSampler.batch`, with ``hops=layers - 1``.
        """
        first, *later = self.linears
        if len(batch.blocks) != len(later):
            raise ValueError(f"the model needs hops={len(later)}, got {len(batch.blocks)} blocks")
        h = first(batch.x)
        for linear, block in zip(later, batch.blocks, strict=True):
            h = linear(block.matrix @ dropout(h.relu(), self.dropout, self.training))
        return h


class _Unsampled(nn.Module):
    """A :class:`FastGCN` run on a whole graph, with every neighbour."""

    def __init__(self, fastgcn: FastGCN) -> None:
        super().__init__()
        self.fastgcn = fastgcn

    def forward(
        self, x: Features, edge_index: GraphLike, edge_weight: Tensor | None = None
    ) -> Tensor:
        a_hat = as_graph(edge_index, x.shape[0], edge_weight).normalized(self_loops=True)
        return self.fastgcn(_whole(a_hat, a_hat @ x.to_dense(), len(self.fastgcn.linears) - 1))


def _whole(a_hat: SparseMatrix, x: Tensor, hops: int) -> MiniBatch:
    """The batch of all nodes."""
    return MiniBatch(x, (Block(a_hat, torch.arange(len(x), device=x.device)),) * hops)


def train_fastgcn(
    data: Data,
    *,
    samples: int | None = 400,
    power: float = 1,
    scope: Scope = "batch",
    batch_size: int = 256,
    hidden: int = 16,
    layers: int = 2,
    dropout: float = 0.0,
    steps: int = 300,
    lr: float = 0.01,
    weight_decay: float = 5e-4,
) -> Fit:
    """Train on sampled batches. The prediction is the logits of all nodes, without sampling.

    Validation accuracy is checked every 20 steps, and the best weights are kept. ``data.x`` goes
    through :class:`gdlbook.nodes.Scaler`. Test labels are never read. The :class:`FastGCN` itself
    is ``fit.model.network.fastgcn``.

    Parameters
    ----------
    data
        An undirected graph with ``x``, ``edge_index``, class numbers ``y``, ``train_mask`` and
        ``val_mask``.
    samples
        How many nodes the :class:`LayerSampler` draws for each block. ``None`` keeps every
        neighbour.
    power
        A node is drawn in proportion to this power, from 0 to 4, of the length of its column of the
        normalised adjacency matrix. 0 is uniform.
    scope
        Measure those columns on the rows of the ``"batch"``, or of the whole ``"graph"``.
    batch_size
        The number of training nodes in a step, drawn with replacement.
    layers
        The number of graph convolutions. All but the first are sampled.
    dropout
        The dropout probability of the hidden layers.
    steps
        The number of Adam updates, each on one batch.

    Examples
    --------
    >>> from gdlbook import datasets
    >>> from gdlbook.message_passing import train_fastgcn
    >>> from gdlbook.nodes import accuracy
    >>> data = datasets.block_model(100, homophily=0.9, signal=3)
    >>> fit = train_fastgcn(data, samples=50, batch_size=16, steps=40)
    >>> accuracy(fit.model(data.x, data.edge_index), data, "test_mask") > 80
    True
    """
    check_counts(1, batch_size=batch_size, steps=steps)
    task, graph = Task(data, classes_only=True), as_graph(data)
    features = compact(dense_features(data.x, graph.num_nodes))
    a_hat, scale = graph.normalized(self_loops=True), Scaler(features)
    x = a_hat @ scale(features).to_dense()
    sampler = LayerSampler(a_hat, samples=samples, power=power, scope=scope)
    network = FastGCN(x.shape[1], task.outputs, hidden=hidden, layers=layers, dropout=dropout).to(x)
    optimizer = make_optimizer(network.parameters(), lr=lr, weight_decay=weight_decay)
    validation = LayerSampler(a_hat, samples=None).batch(x, task.val, hops=layers - 1)

    def step() -> Tensor:
        chosen = torch.randint(len(task.train), (batch_size,), device=task.device)
        logits = network(sampler.batch(x, task.train[chosen], hops=layers - 1))
        return descend(optimizer, F.cross_entropy(logits, task.train_y[chosen]))

    def evaluate() -> tuple[Tensor, Tensor]:
        return accuracy_and_loss(network(validation), task.val_y)

    history = fit(step, evaluate, model=network, epochs=steps, evaluate_every=20)
    model = NodeModel(_Unsampled(network), scale=scale).eval()
    with torch.no_grad():
        return Fit(network(_whole(a_hat, x, layers - 1)), history, model)
