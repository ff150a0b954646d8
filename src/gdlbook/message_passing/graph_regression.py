"""Predict a number or a class for each graph: pooling, the scale of the target, and training."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Batch, Data

from gdlbook.message_passing.typed_edges import bonds_of
from gdlbook.nodes import accuracy_and_loss
from gdlbook.training import Evaluation, History, descend, fit


def membership(data: Data) -> tuple[Tensor, int]:
    """Return the graph of each node and the number of graphs, for a batch or a single graph."""
    if isinstance(data, Batch):
        return data.batch, data.num_graphs
    return data.edge_index.new_zeros(data.num_nodes, dtype=torch.long), 1


def sum_nodes(h: Tensor, data: Data) -> Tensor:
    """Add up the rows of ``h`` within each graph of ``data``."""
    owner, graphs = membership(data)
    return h.new_zeros(graphs, *h.shape[1:]).index_add(0, owner, h)


class GraphRegressor(nn.Module):
    """A network that embeds each graph, applies ``head``, and answers in the target's units.

    Subclasses define ``embed`` and ``head``. The buffers ``centre`` and ``spread`` hold the mean
    and standard deviation of the training targets, so that the weights can stay near unit size.
    After :meth:`set_outputs` with two classes or more, it answers with a row of logits instead.

    >>> class Total(GraphRegressor):
    ...     head = nn.Identity()
    ...     def embed(self, data):
    ...         return data.x.sum(0, keepdim=True)
    >>> Total()(Data(x=torch.ones(3, 1)))
    tensor([3.])
    """

    head: nn.Module
    centre: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centre", torch.tensor(0.0))
        self.register_buffer("spread", torch.tensor(1.0))

    def embed(self, data: Data) -> Tensor:
        """Return a vector for each graph."""
        raise NotImplementedError

    def set_outputs(self, count: int) -> None:
        """Give the head 1 output for a number, or one for each class. Its last layer is made anew.

        :func:`fit_graphs` calls this. Call it yourself before loading a classifier's weights.
        """
        layers = [m for m in self.head.modules() if isinstance(m, nn.Linear)]
        if layers and (last := layers[-1]).out_features != count:
            like = last.weight
            new = nn.Linear(last.in_features, count, device=like.device, dtype=like.dtype)
            last.weight, last.bias, last.out_features = new.weight, new.bias, count

    def forward(self, data: Data) -> Tensor:
        return self.centre + self.spread * self.head(self.embed(data)).squeeze(1)


def collate(graphs: Sequence[Data], *, device: torch.device | str | None = None) -> Batch:
    """Join graphs into one batch, keeping ``x``, ``edge_index``, ``edge_type`` and ``y`` alone.

    A key that some graph lacks is left out, so measured and unmeasured molecules can be mixed.

    >>> pair = Data(x=torch.ones(2, 1), edge_index=torch.tensor([[0], [1]]))
    >>> collate([pair, pair]).edge_index.tolist()
    [[0, 2], [1, 3]]
    """
    if len(graphs) == 0:
        raise ValueError("expected at least one graph")
    for key in "x", "edge_index", "edge_type":
        missing = [i for i, graph in enumerate(graphs) if key not in graph]
        if missing and (key != "edge_type" or len(missing) < len(graphs)):
            raise ValueError(f"graph {missing[0]} has no {key}")
    keys = {"x", "edge_index", "edge_type"} | ({"y"} if all("y" in g for g in graphs) else set())
    batch = Batch.from_data_list(graphs, exclude_keys=list(set(graphs[0].keys()) - keys))
    return batch if device is None else batch.to(device)


def _targets(batch: Batch, name: str) -> Tensor:
    y = None if batch.y is None else torch.as_tensor(batch.y, device=batch.x.device)
    if y is None or y.numel() != batch.num_graphs or not y.isfinite().all():
        raise ValueError(f"every graph in {name} needs y, a single finite number")
    return y.flatten()


def _count_classes(y: Tensor) -> int:
    """The number of classes, unless these whole numbers are more like measurements."""
    low, high, distinct = int(y.min()), int(y.max()), len(y.unique())
    if low < 0 or high >= max(4, 2 * distinct) or distinct > max(4, len(y) / 2):
        raise ValueError(
            f"integer y means classes numbered from 0, but {len(y)} graphs have {distinct} values "
            f"from {low} to {high}; renumber the classes, or use y.float() for regression"
        )
    return max(2, high + 1)


def fit_graphs(
    model: GraphRegressor,
    train: Sequence[Data],
    val: Sequence[Data],
    *,
    epochs: int = 60,
    batch_size: int = 64,
    lr: float = 0.01,
) -> History:
    """Train on the graphs in ``train``, and keep the epoch that does best on ``val``.

    A floating-point ``y`` means regression: the loss is the squared error, and the history's scores
    are root mean squared errors in the units of ``y``. Integers or Booleans mean classes: the model
    gets a logit for each, the loss is the cross-entropy, and the scores are accuracies in per cent.

    Adam's rate falls to zero along a cosine. The graphs are dealt into batches once, so that
    their sparse matrices are built once, and each epoch visits the batches in a new order.

    >>> from gdlbook.message_passing import NeuralFingerprint
    >>> none = torch.zeros(2, 0).long()
    >>> dust = [Data(x=torch.ones(n, 1), edge_index=none, y=torch.ones(1) * n) for n in (2, 3)]
    >>> len(fit_graphs(NeuralFingerprint(1), dust, dust, epochs=3).scores)
    3
    """
    if min(len(train), len(val), batch_size) < 1:
        raise ValueError(
            f"train and val each need a graph and batch_size must be positive, got "
            f"{len(train)}, {len(val)} and {batch_size}"
        )
    device = model.centre.device
    # Batches of even size: a last one of a few atoms would upset batch normalisation.
    deal = torch.randperm(len(train), device="cpu").tensor_split(-(-len(train) // batch_size))
    batches = [collate([train[i] for i in hand.tolist()], device=device) for hand in deal]
    targets = [_targets(batch, "train") for batch in batches]
    held_out = collate(val, device=device)
    held_out_y = _targets(held_out, "val")
    for batch in *batches, held_out:
        batch.typed_graph = bonds_of(batch)  # nobody else holds these, so they cannot change
    regression = any(y.is_floating_point() for y in (*targets, held_out_y))
    dtype = held_out.x.dtype if regression else torch.long
    targets, held_out_y = [y.to(dtype) for y in targets], held_out_y.to(dtype)
    model.set_outputs(1 if regression else _count_classes(torch.cat([*targets, held_out_y])))
    spread, centre = model.centre.new_tensor([1, 0])
    if regression:
        spread, centre = torch.std_mean(torch.cat(targets), correction=0)
    model.centre.copy_(centre)
    model.spread.copy_(spread.where(spread > 0, 1))
    loss = F.mse_loss if regression else F.cross_entropy

    optimizer = torch.optim.Adam(model.parameters(), lr, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)

    def step() -> Tensor:
        losses = [
            descend(optimizer, loss(model(batches[i]), targets[i]) / model.spread**2)
            for i in torch.randperm(len(batches), device="cpu").tolist()
        ]
        schedule.step()
        return torch.stack(losses).mean()

    def evaluate() -> Evaluation:
        out = model(held_out)
        return loss(out, held_out_y).sqrt() if regression else accuracy_and_loss(out, held_out_y)

    return fit(step, evaluate, model=model, epochs=epochs, maximize=not regression)
