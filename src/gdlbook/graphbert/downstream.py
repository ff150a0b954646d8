"""Fine-tuning for classification, clustering, and the whole method in one call."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data

from gdlbook._checks import check_counts
from gdlbook.distributed import Share, replicated
from gdlbook.graph import GraphLike, as_graph
from gdlbook.graphbert.context import WalkNormalization
from gdlbook.graphbert.model import Encoder, GraphBert, Residual, infer
from gdlbook.graphbert.pretraining import pretrain
from gdlbook.graphbert.roles import commonest_first, numbered, wl_colors
from gdlbook.graphbert.sequences import Batch, Sequences
from gdlbook.metrics import accuracy_and_loss
from gdlbook.nodes import NodeModel, Task
from gdlbook.sparse import Features
from gdlbook.training import Fit, descend, fit, make_optimizer
from gdlbook.training.loop import must_finish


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
) -> Fit:
    """Train a classifier of batches with Adam, and keep its most accurate validation epoch.

    The prediction is the logits of all nodes. An epoch visits the training nodes once, in shuffled
    batches. Each batch is moved to the model's device, so the graph may stay on the host. Test
    labels are never read. Inside :func:`gdlbook.distributed.process_group`, the processes share
    each batch.

    Parameters
    ----------
    model
        Maps a :class:`Batch` to logits, as :class:`GraphBert` does. It is trained in place.
    sequences
        The sequences of all the nodes of ``data``.
    data
        The labels: class numbers ``y``, ``train_mask`` and ``val_mask``.
    batch_size
        The number of training nodes in each step.
    patience
        Stop after this many epochs without a better one. With ``None``, never stop early.
    evaluate_every
        Score the validation nodes after every so many epochs, and after the last.
    watch
        If given, it is called at each evaluation, with no arguments and in evaluation mode, to
        record whatever the caller likes.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import datasets
    >>> from gdlbook.graphbert import Encoder, GraphBert, Sequences, fine_tune
    >>> data = datasets.block_model(100, signal=4)
    >>> sequences = Sequences(data)
    >>> fit = fine_tune(GraphBert(Encoder(16), 4), sequences, data, epochs=20)
    >>> fit.history.best_score > 70
    True
    >>> torch.allclose(fit.model(sequences.batch(torch.arange(100))), fit.prediction)
    True
    """
    task, device = Task(data, classes_only=True), next(model.parameters()).device
    check_counts(1, batch_size=batch_size)
    if data.num_nodes != len(sequences):
        raise ValueError(f"data has {data.num_nodes} nodes, but sequences {len(sequences)}")
    optimizer = make_optimizer(model.parameters(), lr=lr, weight_decay=weight_decay)
    with replicated(model) as replica:

        def batches(nodes: Tensor, y: Tensor, size: int) -> Iterator[tuple[Batch, Tensor, Share]]:
            """This process's share of each batch, with its labels."""
            for part, labels in zip(nodes.split(size), y.to(device).split(size), strict=True):
                share = replica.share(len(part))
                yield sequences.batch(share.of(part), device=device), share.of(labels), share

        def step() -> Tensor:
            order = torch.randperm(len(task.train), generator=replica.generator, device="cpu")
            losses = []
            for batch, y, share in batches(task.train[order], task.train_y[order], batch_size):
                loss = share.weight * F.cross_entropy(replica.model(batch), y)
                losses.append(descend(optimizer, loss) * share.size)
            return torch.stack(losses).sum() / len(order)

        def evaluate() -> tuple[Tensor, Tensor]:
            if watch is not None:
                watch()
            validation = batches(task.val, task.val_y, max(batch_size, 1024))
            logits = torch.cat([share.gather(model(batch)) for batch, _, share in validation])
            return accuracy_and_loss(logits, task.val_y.to(device))

        history = fit(
            step,
            evaluate,
            model=replica.model,
            epochs=epochs,
            patience=patience,
            evaluate_every=evaluate_every,
        )
    return Fit(infer(model, sequences), history, model)


def cluster(encoder: Encoder, sequences: Sequences, clusters: int, *, seed: int = 0) -> Tensor:
    """Group all nodes by k-means on their representations; return each node's group, ``(n,)``.

    Parameters
    ----------
    encoder
        Gives the representations, usually after :func:`pretrain`.
    sequences
        The sequences of the nodes to group.
    clusters
        The number of groups.
    seed
        The seed of the starting centres of k-means.

    Examples
    --------
    >>> from gdlbook import datasets
    >>> from gdlbook.graphbert import Encoder, Sequences, cluster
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
    normalization: WalkNormalization = "column",
    residual: Residual = "graph_raw",
    hidden: int = 32,
    dropout: float = 0.5,
    pretrain_steps: int = 0,
    epochs: int = 100,
    batch_size: int = 256,
    lr: float = 0.01,
    weight_decay: float = 5e-4,
    patience: int | None = 50,
) -> Fit:
    """Train Graph-BERT on an undirected graph. The prediction is the logits of all nodes.

    The validation nodes choose the epoch, and test labels are never read. Edge features are
    ignored. ``fit.model`` also takes other graphs, whose nodes keep the roles that it has learned,
    and gives no gradients. The :class:`GraphBert` itself is ``fit.model.network.classifier``.

    Parameters
    ----------
    data
        An undirected graph with features ``x``, ``edge_index``, class numbers ``y``, ``train_mask``
        and ``val_mask``.
    k
        The number of nodes in each node's context.
    normalization
        How intimacy normalises the adjacency matrix, ``"column"`` or ``"symmetric"``: see
        :func:`intimacy`.
    residual
        ``"none"``, ``"raw"`` or ``"graph_raw"``: see :class:`GraphBert`.
    hidden
        The width of each token. It must be even, for the :class:`Encoder`'s two heads.
    pretrain_steps
        Steps of :func:`pretrain` to take first, at its default settings.
    batch_size
        The number of training nodes in each step of :func:`fine_tune`.
    patience
        Stop after this many epochs without a better one. With ``None``, never stop early.

    Examples
    --------
    >>> from gdlbook import datasets
    >>> from gdlbook.graphbert import train_graph_bert
    >>> from gdlbook.nodes import accuracy
    >>> data = datasets.block_model(100, signal=4)
    >>> fit = train_graph_bert(data, k=3, epochs=15)
    >>> accuracy(fit.model(data.x, data.edge_index), data, "test_mask") > 70
    True
    """
    classes = Task(data, classes_only=True).outputs
    sequences = Sequences(data, k=k, normalization=normalization)
    x = sequences.x
    with x.device:
        encoder = Encoder(x.shape[1], hidden=hidden, dropout=dropout).to(x.dtype)
    model = GraphBert(encoder, classes, residual=residual)
    if pretrain_steps:
        with must_finish():
            pretrain(encoder, sequences, steps=pretrain_steps)
    tuned = fine_tune(
        model,
        sequences,
        data,
        epochs=epochs,
        batch_size=batch_size,
        lr=lr,
        weight_decay=weight_decay,
        patience=patience,
    )
    network = _WholeGraph(model, data, k, normalization).eval()
    return replace(tuned, model=NodeModel(network, scale=sequences.scale))


class _WholeGraph(nn.Module):
    """Cut any graph into sequences and classify them, with the roles numbered as in ``data``."""

    colors: Tensor

    def __init__(
        self, classifier: GraphBert, data: Data, k: int, normalization: WalkNormalization
    ) -> None:
        super().__init__()
        self.classifier, self.k, self.normalization = classifier, k, normalization
        self.register_buffer("colors", commonest_first(wl_colors(data)))

    def forward(
        self, x: Features, edge_index: GraphLike, edge_weight: Tensor | None = None
    ) -> Tensor:
        graph = as_graph(edge_index, x.shape[0], edge_weight)
        data = Data(x, graph.edge_index, edge_weight=graph.edge_weight, num_nodes=x.shape[0])
        sequences = Sequences(data, k=self.k, normalization=self.normalization, feature_length=None)
        sequences.roles = numbered(wl_colors(graph), self.colors)
        return infer(self.classifier, sequences)
