"""Train any node classifier, and keep a network together with the rescaling that it needs."""

import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn.inits import reset

from gdlbook.graph import GraphLike, as_graph
from gdlbook.nodes.task import Task
from gdlbook.sparse import Features, compact
from gdlbook.training import Fit, descend, fit, make_optimizer


class NodeModel(nn.Module):
    """A ``network`` between the steps that ``scale`` its input and ``decode`` its output.

    Trainers that rescale anything return one, so that ``fit.model`` takes features as they came.

    Parameters
    ----------
    network
        A module that is called as ``network(x, edge_index)``, and with ``edge_weight`` if given.
    scale
        A module for the features, such as a :class:`Scaler`. ``None`` leaves them as they are.
    decode
        A module for the output, such as the ``decode`` of a :class:`Task`. ``None`` leaves it as it
        is.

    Examples
    --------
    >>> import torch
    >>> from torch import nn
    >>> from gdlbook.nodes import NodeModel, Scaler
    >>> from gdlbook.spectral import GCNConv
    >>> incomes, arcs = torch.tensor([[20_000.], [90_000.]]), torch.tensor([[0, 1], [1, 0]])
    >>> model = NodeModel(GCNConv(1, 2), scale=Scaler(incomes), decode=nn.Softmax(1))
    >>> model(incomes, arcs).tolist()  # the two standardised incomes, -1 and 1, cancel
    [[0.5, 0.5], [0.5, 0.5]]
    """

    def __init__(
        self, network: nn.Module, *, scale: nn.Module | None = None, decode: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.scale, self.network = scale or nn.Identity(), network
        self.decode = decode or nn.Identity()
        self.training = network.training

    def reset_parameters(self) -> None:
        reset(self.network)

    def forward(
        self, x: Features, edge_index: GraphLike | None = None, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Return the network's decoded output, with a row for each node.

        Parameters
        ----------
        x
            Node features before any rescaling, of shape ``(nodes, features)``.
        edge_index
            The graph, in a form that the network takes. ``None`` suits a network that ignores it.
        """
        weights = () if edge_weight is None else (edge_weight,)  # not every network takes them
        return self.decode(self.network(self.scale(x), edge_index, *weights))


def fit_classifier(
    model: nn.Module,
    data: Data,
    *,
    x: Features | None = None,
    graph: GraphLike | None = None,
    lr: float = 0.01,
    weight_decay: float = 5e-4,
    optimizer: torch.optim.Optimizer | None = None,
    epochs: int = 200,
    patience: int | None = None,
) -> Fit:
    """Train ``model(x, graph)`` on the training nodes; keep its most accurate validation epoch.

    The prediction is the logits of all nodes, of shape ``(nodes, classes)``. Ties go to the lower
    validation loss. Test labels are never read.

    Parameters
    ----------
    model
        The module to train, in place. It must return a row of logits for each node.
    data
        It needs class numbers in ``y``, ``train_mask`` and ``val_mask``, and also ``x`` and
        ``edge_index`` unless they are passed below.
    x
        Node features, of shape ``(nodes, features)``. ``None`` means ``data.x``, stored sparsely if
        it is mostly zero. For a model made of PyG's layers, pass ``data.x``.
    graph
        What the model gets as its graph. ``None`` means the :class:`~gdlbook.graph.Graph` of
        ``data``. For a model made of PyG's layers, pass ``data.edge_index``.
    optimizer
        An optimiser of the model's parameters. ``None`` means Adam with ``lr`` and
        ``weight_decay``, which are otherwise ignored.
    patience
        Stop after this many epochs without a better one. ``None`` never stops early.

    Examples
    --------
    >>> from gdlbook import datasets
    >>> from gdlbook.nodes import accuracy, fit_classifier
    >>> from gdlbook.spectral import GCN
    >>> data = datasets.block_model(200, signal=3)
    >>> fit = fit_classifier(GCN(16, 4), data, epochs=50)
    >>> accuracy(fit.model(data.x, data.edge_index), data, "test_mask") > 70
    True
    """
    task = Task(data, classes_only=True)
    if x is None and data.x is None:
        raise ValueError("data.x is missing; this model needs node features")
    x = compact(data.x) if x is None else x
    graph = as_graph(data) if graph is None else graph
    chosen = optimizer or make_optimizer(model.parameters(), lr=lr, weight_decay=weight_decay)
    history = fit(
        lambda: descend(chosen, task.train_loss(model(x, graph))),
        lambda: task.val_score(model(x, graph)),
        model=model,
        epochs=epochs,
        patience=patience,
    )
    with torch.no_grad():
        return Fit(model(x, graph), history, model)
