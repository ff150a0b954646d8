"""Bayesian GCNs: predictions averaged over plausible graphs and dropout masks."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data

from gdlbook._checks import check_counts, check_size
from gdlbook.generative.link_prediction.vgae import vgae_embedding
from gdlbook.generative.uncertain_graphs.blocks import fit_block_model
from gdlbook.generative.uncertain_graphs.graph_learning import MAX_NODES, learn_graph
from gdlbook.graph import Graph, GraphLike, as_graph
from gdlbook.nodes import GCNScaler, NodeModel, Task, fit_classifier
from gdlbook.sparse import Features, compact
from gdlbook.spectral import GCN
from gdlbook.training import Fit, descend, fit, seeded
from gdlbook.training.loop import must_finish


def base_gcn(
    data: Data,
    *,
    normalize: bool = True,
    hidden: int = 16,
    dropout: float = 0.5,
    lr: float = 0.01,
    weight_decay: float = 5e-4,
    epochs: int = 200,
) -> Fit:
    """Train the ordinary GCN from which both Bayesian ones start; validation picks the epoch.

    The prediction is the class probabilities of all nodes.

    Parameters
    ----------
    data
        An undirected graph with ``x``, ``edge_index``, class numbers ``y``, ``train_mask`` and
        ``val_mask``.
    normalize
        Whether to pass ``data.x`` through :class:`gdlbook.nodes.GCNScaler`.
    weight_decay
        The strength of the penalty on the first layer's weights. The second has none.

    Examples
    --------
    >>> from gdlbook import datasets
    >>> from gdlbook.generative import base_gcn
    >>> from gdlbook.nodes import accuracy
    >>> data = datasets.block_model(100, signal=4)
    >>> fit = base_gcn(data, epochs=30)
    >>> accuracy(fit.model(data.x, data.edge_index), data, "test_mask") > 70
    True
    """
    if data.x is None:
        raise ValueError("data.x is missing; a GCN needs node features")
    scale = GCNScaler(data.x) if normalize else nn.Identity()
    x, classes = compact(scale(data.x)), Task(data, classes_only=True).outputs
    with x.device:
        gcn = GCN(x.shape[1], classes, hidden=hidden, dropout=dropout).to(x.dtype)
    optimizer = gcn.optimizer(lr=lr, weight_decay=weight_decay)
    trained = fit_classifier(gcn, data, x=x, optimizer=optimizer, epochs=epochs)
    model = NodeModel(gcn, scale=scale, decode=nn.Softmax(1))
    return Fit(trained.prediction.softmax(1), trained.history, model)


@torch.no_grad()
def dropout_average(
    model: nn.Module, x: Features, graph: GraphLike, *, samples: int = 50
) -> Tensor:
    """Monte Carlo dropout: the mean of ``model(x, graph)`` over passes with dropout switched on.

    The result has the shape of one pass, usually ``(nodes, classes)``.

    Parameters
    ----------
    model
        A network that gives probabilities, as that of :func:`base_gcn` does. It is put in training
        mode for the passes, and then back in the mode that it had.
    x
        Node features, of shape ``(nodes, features)``, as the model takes them.
    samples
        The number of passes, each with new dropout masks.

    Examples
    --------
    >>> from gdlbook import datasets
    >>> from gdlbook.generative import base_gcn, dropout_average
    >>> data = datasets.block_model(40)
    >>> base = base_gcn(data, epochs=50)
    >>> averaged = dropout_average(base.model, data.x, data.edge_index)
    >>> bool(averaged.amax(1).mean() < base.prediction.amax(1).mean())  # it is less confident
    True
    """
    check_counts(1, samples=samples)
    was_training = model.training
    model.train()
    try:
        total = sum((model(x, graph) for _ in range(samples - 1)), model(x, graph))
    finally:
        model.train(was_training)
    return total / samples


class PosteriorAverage(nn.Module):
    """The mean class probabilities over draws of a GCN and a graph, and over dropout masks.

    It holds its own ``graphs``, so it is called on the features alone. Each draw gets ``samples``
    masks, which are the same in every call.
    """

    def __init__(self, scale: nn.Module, draws: Sequence[tuple[GCN, Graph]], samples: int = 1):
        super().__init__()
        self.scale, self.samples = scale, samples
        self.members = nn.ModuleList(NodeModel(gcn, decode=nn.Softmax(1)) for gcn, _ in draws)
        self.graphs = [graph for _, graph in draws]
        self.seed = int(torch.randint(2**31, (), device="cpu"))
        self.eval()

    def forward(self, x: Features) -> Tensor:
        x, terms = compact(self.scale(x)), []
        with seeded(self.seed):
            for member, graph in zip(self.members, self.graphs, strict=True):
                graph = graph if graph.device == x.device else graph.to(x.device)
                terms.append(dropout_average(member, x, graph, samples=self.samples))
        return torch.stack(terms).mean(0)


def bayesian_gcn(
    data: Data,
    base: Fit | None = None,
    *,
    rounds: int = 5,
    graphs: int = 20,
    sharpen: float = 10.0,
    harden: bool = True,
    lr: float = 0.01,
    weight_decay: float = 5e-4,
) -> Fit:
    """Average a GCN over block-model graphs and dropout masks (Zhang et al., 2019).

    Each round fits a :class:`BlockModel` to the observed graph, starting from the network's
    predictions, and then takes a training step on each of ``graphs`` samples. The prediction is the
    ``(n, C)`` probabilities, averaged over the steps after the first two fifths of the rounds. The
    model keeps those steps' weights, and their graphs as ``fit.model.graphs``. The history follows
    the single network from round to round, and chooses nothing.

    The block model is a point estimate, so the result need not be calibrated: see
    :func:`temperature_scale`.

    Parameters
    ----------
    data
        An undirected graph with ``x``, ``edge_index``, class numbers ``y``, ``train_mask`` and
        ``val_mask``.
    base
        The result of :func:`base_gcn` from which to start. It is not changed. ``None`` trains one
        with the default settings.
    rounds
        How many times the block model is fitted.
    graphs
        The number of graphs drawn in each round.
    sharpen
        The positive power to which the network's probabilities are raised before each fit. With few
        labels they are otherwise too flat to anchor the block model.
    harden
        Whether to draw the graphs from one-hot memberships, as the authors' code does.
    weight_decay
        The strength of the penalty on the first layer's weights. The second has none.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import datasets
    >>> from gdlbook.generative import base_gcn, bayesian_gcn
    >>> data = datasets.block_model(40)
    >>> fit = bayesian_gcn(data, base_gcn(data, epochs=5), rounds=3, graphs=2)
    >>> len(fit.model.graphs), torch.allclose(fit.model(data.x), fit.prediction)
    (4, True)
    """
    check_counts(1, rounds=rounds, graphs=graphs)
    if not sharpen > 0:
        raise ValueError(f"sharpen must be positive, got {sharpen}")
    task, observed = Task(data, classes_only=True), as_graph(data)
    gcn, scale = _copy_of_base(data, base)
    x, draws = compact(scale(data.x)), []
    optimizer = gcn.optimizer(lr=lr, weight_decay=weight_decay)

    @must_finish()  # so that an interrupt ends the rounds, and not just the block model's fit
    def one_round() -> Tensor:
        belief = (sharpen * gcn.eval()(x, observed)).softmax(1)
        blocks = fit_block_model(observed, belief).model
        blocks = blocks.hardened() if harden else blocks
        for _ in range(graphs):
            sample = blocks.sample()
            draws.append((copy.deepcopy(gcn), sample))
            loss = descend(optimizer, task.train_loss(gcn.train()(x, sample)))
        return loss

    history = fit(one_round, lambda: task.val_score(gcn(x, observed)), model=gcn, epochs=rounds)
    burn_in = 2 * history.epochs[-1] // 5 * graphs
    model = PosteriorAverage(scale, draws[burn_in:])
    return Fit(model(data.x), history, model)


def nonparametric_gcn(
    data: Data,
    base: Fit | None = None,
    *,
    embedding: Tensor | None = None,
    degree: int = 25,
    samples: int = 50,
    lr: float = 0.01,
    weight_decay: float = 5e-4,
    epochs: int = 200,
) -> Fit:
    """Train a GCN on the graph of :func:`learn_graph`; average dropout masks (Pal et al., 2019).

    The prediction is the ``(n, C)`` probabilities, and the learned graph is the one entry of
    ``fit.model.graphs``. The history's scores are validation losses.

    Parameters
    ----------
    data
        An undirected graph of up to 50,000 nodes, with ``x``, ``edge_index``, class numbers ``y``,
        ``train_mask`` and ``val_mask``.
    base
        The result of :func:`base_gcn`, which supplies the predicted labels and the network's shape.
        It is not changed. ``None`` trains one with the default settings.
    embedding
        A vector for each node, of shape ``(nodes, dimensions)``. ``None`` uses
        :func:`vgae_embedding`. The rows are scaled to length 1, because a VGAE compares codes by
        product, not by distance.
    degree
        Roughly how many neighbours a typical node has in the learned graph. More than ``nodes - 2``
        counts as that.
    samples
        The number of dropout masks over which the prediction is averaged.
    weight_decay
        The strength of the penalty on the first layer's weights. The second has none.

    Examples
    --------
    >>> import torch
    >>> from gdlbook import datasets
    >>> from gdlbook.generative import base_gcn, nonparametric_gcn
    >>> data = datasets.block_model(40)
    >>> base = base_gcn(data, epochs=5)
    >>> fit = nonparametric_gcn(data, base, embedding=data.x, degree=5, samples=3, epochs=20)
    >>> len(fit.model.graphs), torch.allclose(fit.model(data.x), fit.prediction)
    (1, True)
    """
    check_size("nonparametric_gcn", data.num_nodes, MAX_NODES, instead="use bayesian_gcn")
    check_counts(1, samples=samples)
    task, observed = Task(data, classes_only=True), as_graph(data)
    gcn, scale = _copy_of_base(data, base)
    x = compact(scale(data.x))
    embedding = vgae_embedding(data.x, observed) if embedding is None else embedding
    labels = gcn(x, observed).argmax(1).index_copy(0, task.train, task.train_y)
    learned = learn_graph(
        F.normalize(embedding), labels, observed, degree=min(degree, len(labels) - 2)
    )
    gcn.reset_parameters()
    optimizer = gcn.optimizer(lr=lr, weight_decay=weight_decay)
    # On this graph accuracy peaks while the outputs are still nearly flat, so the loss chooses.
    history = fit(
        lambda: descend(optimizer, task.train_loss(gcn(x, learned))),
        lambda: task.val_loss(gcn(x, learned)),
        model=gcn,
        epochs=epochs,
        maximize=False,
        evaluate_every=10,
    )
    model = PosteriorAverage(scale, [(gcn, learned)], samples)
    return Fit(model(data.x), history, model)


@must_finish()
def _copy_of_base(data: Data, base: Fit | None) -> tuple[GCN, nn.Module]:
    """The network of ``base``, in evaluation mode, and the module that scales its features."""
    model = copy.deepcopy((base or base_gcn(data)).model)
    if not (isinstance(model, NodeModel) and isinstance(model.network, GCN)):
        raise TypeError(f"base must come from base_gcn, but its model is a {type(model).__name__}")
    return model.network.eval(), model.scale
