"""Fine-tuning for classification, clustering, and the whole method in one call."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data

from gdlbook._checks import check_counts
from gdlbook.distributed import Replica, Share, replicated
from gdlbook.graphbert.context import Normalization
from gdlbook.graphbert.model import Encoder, GraphBert, Residual
from gdlbook.graphbert.pretraining import pretrain
from gdlbook.graphbert.sequences import Batch, Sequences
from gdlbook.message_passing.minibatch import HOST, send
from gdlbook.metrics import accuracy_and_loss
from gdlbook.nodes import count_classes
from gdlbook.nodes.labels import class_labels
from gdlbook.training import History, descend, fit
from gdlbook.training.loop import must_finish


def infer(
    model: nn.Module, sequences: Sequences, nodes: Tensor | None = None, *, batch_size: int = 1024
) -> Tensor:
    """Run ``model`` on ``nodes``, by default all, in batches, with no dropout and no gradients.

    An :class:`Encoder` gives representations and a :class:`GraphBert` gives logits.

    >>> from gdlbook import datasets
    >>> infer(Encoder(16), Sequences(datasets.block_model(50))).shape
    torch.Size([50, 32])
    """
    check_counts(1, batch_size=batch_size)
    nodes = torch.arange(len(sequences), device=HOST) if nodes is None else send(nodes, HOST)
    device, was_training = next(model.parameters()).device, model.training
    model.eval()
    try:
        with torch.no_grad():
            parts = nodes.split(batch_size)
            return torch.cat([model(sequences.batch(part, device=device)) for part in parts])
    finally:
        model.train(was_training)


def fine_tune(
    model: nn.Module,
    sequences: Sequences,
    data: Data,
    *,
    epochs: int = 100,
    batch_size: int = 256,
    lr: float = 0.01,
    weight_decay: float = 5e-4,
    patience: int | None = None,
    evaluate_every: int = 1,
    watch: Callable[[], object] | None = None,
) -> History:
    """Train a classifier of batches with Adam, and keep its most accurate validation epoch.

    An epoch visits the training nodes once, in shuffled batches. Each batch is moved to the
    model's device, so the graph may stay on the host. Test labels are never read. Inside
    :func:`gdlbook.distributed.process_group`, the processes share each batch.

    Parameters
    ----------
    epochs, patience, evaluate_every
        Passed to :func:`gdlbook.training.fit`.
    watch
        Called at each evaluation, in evaluation mode, to record whatever the caller likes.

    Examples
    --------
    >>> from gdlbook import datasets
    >>> data = datasets.block_model(100, signal=4)
    >>> fine_tune(GraphBert(Encoder(16), 4), Sequences(data), data, epochs=20).best_score > 70
    True
    """
    (train, train_y), (val, val_y) = class_labels(data), class_labels(data, "val_mask")
    check_counts(1, batch_size=batch_size)
    if data.num_nodes != len(sequences):
        raise ValueError(f"data has {data.num_nodes} nodes, but sequences {len(sequences)}")
    optimizer = torch.optim.Adam(model.parameters(), lr, weight_decay=weight_decay, fused=True)
    with replicated(model) as replica:
        training = _loader(replica, sequences, train, train_y, batch_size, shuffle=True)
        validation = _loader(replica, sequences, val, val_y, max(batch_size, 1024), shuffle=False)

        def step() -> Tensor:
            losses = []
            for batch, y, share in training():
                loss = share.weight * F.cross_entropy(replica.model(batch), y)
                losses.append(descend(optimizer, loss) * share.size)
            return torch.stack(losses).sum() / len(train)

        def evaluate() -> tuple[Tensor, Tensor]:
            if watch is not None:
                watch()
            logits = torch.cat([share.gather(model(batch)) for batch, _, share in validation()])
            return accuracy_and_loss(logits, val_y.to(logits.device))

        return fit(
            step,
            evaluate,
            model=replica.model,
            epochs=epochs,
            patience=patience,
            evaluate_every=evaluate_every,
        )


def cluster(encoder: Encoder, sequences: Sequences, clusters: int, *, seed: int = 0) -> Tensor:
    """Group all nodes by k-means on their representations; return each node's group, ``(n,)``.

    >>> from gdlbook import datasets
    >>> cluster(Encoder(16), Sequences(datasets.block_model(50)), 3).unique()
    tensor([0, 1, 2])
    """
    from sklearn.cluster import KMeans  # slow to import, and needed only here

    z = infer(encoder, sequences)
    groups = KMeans(clusters, n_init=10, random_state=seed).fit_predict(z.numpy(force=True))
    return torch.from_numpy(groups).long().to(z.device)


def train_graph_bert(
    data: Data,
    *,
    k: int = 15,
    normalization: Normalization = "column",
    residual: Residual = "graph_raw",
    pretrain_steps: int = 0,
    epochs: int = 100,
    batch_size: int = 256,
    lr: float = 0.01,
    patience: int | None = 50,
) -> tuple[Tensor, History]:
    """Train Graph-BERT on an undirected graph; return all nodes' logits and the history.

    The validation nodes choose the epoch, and test labels are never read. Randomness comes from
    torch's generator: see :func:`gdlbook.training.seeded`. Edge features are ignored.

    Parameters
    ----------
    data
        With ``x``, class numbers ``y``, ``train_mask`` and ``val_mask``.
    k, normalization
        Passed to :class:`Sequences`.
    residual
        Passed to :class:`GraphBert`.
    pretrain_steps
        Steps of :func:`pretrain` to take first.
    epochs, batch_size, lr, patience
        Passed to :func:`fine_tune`.

    Examples
    --------
    >>> from gdlbook import datasets
    >>> logits, history = train_graph_bert(datasets.block_model(100), epochs=5)
    >>> logits.shape
    torch.Size([100, 4])
    """
    for mask in "train_mask", "val_mask":
        class_labels(data, mask)  # refuse bad labels before the costly steps
    sequences = Sequences(data, k=k, normalization=normalization)
    x = sequences.x
    with x.device:
        encoder = Encoder(x.shape[1]).to(x.dtype)
    model = GraphBert(encoder, count_classes(data), residual=residual)
    if pretrain_steps:
        with must_finish():
            pretrain(encoder, sequences, steps=pretrain_steps)
    history = fine_tune(
        model, sequences, data, epochs=epochs, batch_size=batch_size, lr=lr, patience=patience
    )
    return infer(model, sequences), history


def _loader(
    replica: Replica, sequences: Sequences, nodes: Tensor, y: Tensor, size: int, shuffle: bool
) -> Callable[[], Iterable[tuple[Batch, Tensor, Share]]]:
    """Return a function that makes one pass over this process's shares, with their labels."""
    device = next(replica.model.parameters()).device
    nodes, y = send((nodes, y), HOST)

    def one_pass() -> Iterable[tuple[Batch, Tensor, Share]]:
        if shuffle:
            order = torch.randperm(len(nodes), generator=replica.generator, device=HOST)
        else:
            order = torch.arange(len(nodes), device=HOST)
        for chosen in order.split(size):
            share = replica.share(len(chosen))
            own = share.of(chosen)
            yield sequences.batch(nodes[own], device=device), send(y[own], device), share

    if len(nodes) > size:
        return one_pass
    only = list(one_pass())  # a lone batch is the same in every epoch
    return lambda: only
