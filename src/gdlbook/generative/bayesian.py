"""Bayesian GCNs: predictions averaged over plausible graphs and dropout masks."""

from __future__ import annotations

import copy
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F
from torch_geometric.data import Data

from gdlbook._checks import check_size
from gdlbook.generative.blocks import fit_block_model
from gdlbook.generative.graph_learning import MAX_NODES, learn_graph
from gdlbook.generative.vgae import checked_features, vgae_embedding
from gdlbook.graph import Graph
from gdlbook.metrics import accuracy_and_loss
from gdlbook.nodes import count_classes, fit_classifier, labelled, normalize_rows
from gdlbook.nodes.features import GCNScaler
from gdlbook.sparse import Features
from gdlbook.spectral import GCN
from gdlbook.training import descend, fit
from gdlbook.training.loop import must_finish, progress_bar


@dataclass(frozen=True)
class TrainedGCN:
    """A GCN with the features and the graph that it was trained on.

    >>> from gdlbook import datasets
    >>> gcn = base_gcn(datasets.block_model(40), epochs=2)
    >>> round(gcn.probabilities(samples=3).sum().item(), 3)  # each row sums to 1
    40.0
    """

    model: GCN
    x: Features
    graph: Graph

    @torch.no_grad()
    def probabilities(self, *, samples: int = 0, graph: Graph | None = None) -> Tensor:
        """Class probabilities: the mean over ``samples`` dropout masks, or with no dropout."""
        if samples < 0:
            raise ValueError(f"samples must not be negative, got {samples}")
        graph, passes = self.graph if graph is None else graph, max(samples, 1)
        self.model.train(samples > 0)
        total = self.model(self.x, graph).softmax(1)
        for _ in range(passes - 1):
            total += self.model(self.x, graph).softmax(1)
        self.model.eval()
        return total / passes


def base_gcn(data: Data, *, normalize: bool = True, epochs: int = 200) -> TrainedGCN:
    """Train the ordinary GCN from which both Bayesian ones start; validation picks the epoch.

    ``normalize`` passes ``data.x`` through :class:`gdlbook.nodes.GCNScaler`.

    >>> from gdlbook import datasets
    >>> base_gcn(datasets.block_model(40), epochs=2).probabilities(samples=3).shape
    torch.Size([40, 4])
    """
    x = checked_features(data.x)
    x = GCNScaler(x)(x) if normalize else x
    model, graph = _untrained(data, x), Graph.from_data(data)
    fit_classifier(model, data, x=x, graph=graph, optimizer=model.optimizer(), epochs=epochs)
    return TrainedGCN(model, x, graph)


def _untrained(data: Data, x: Features) -> GCN:
    with torch.device(x.device):
        return GCN(x.shape[1], count_classes(data)).to(x.dtype)


@must_finish()
def bayesian_gcn(
    data: Data,
    base: TrainedGCN | None = None,
    *,
    rounds: int = 5,
    graphs: int = 20,
    sharpen: float = 10.0,
    harden: bool = True,
) -> tuple[Tensor, Graph]:
    """Average a GCN over block-model graphs and dropout masks (Zhang et al., 2019).

    Each round fits a :class:`BlockModel` to the observed graph, starting from the network's
    predictions, and then takes a training step on each of ``graphs`` samples. Predictions are
    collected after the first two fifths of the rounds. Returns the ``(n, C)`` probabilities and
    the last sampled graph. ``base`` defaults to :func:`base_gcn`, and is not changed.

    With few labels a GCN's probabilities are too flat to anchor the block model, so they are first
    raised to the power ``sharpen``. ``harden`` samples from one-hot memberships, as the authors'
    code does. The block model is a point estimate, so the result need not be calibrated: see
    :func:`temperature_scale`.

    >>> from gdlbook import datasets
    >>> data = datasets.block_model(40)
    >>> bayesian_gcn(data, base_gcn(data, epochs=2), rounds=1, graphs=2)[0].shape
    torch.Size([40, 4])
    """
    for name, value in ("rounds", rounds), ("graphs", graphs), ("sharpen", sharpen):
        if not value > 0:
            raise ValueError(f"{name} must be positive, got {value}")
    base = base or base_gcn(data)
    gcn = TrainedGCN(copy.deepcopy(base.model), base.x, base.graph)
    (nodes, y), optimizer = labelled(data), gcn.model.optimizer()
    total = torch.zeros_like(base.probabilities())
    for turn in progress_bar(range(rounds), unit="round"):
        belief = (sharpen * gcn.probabilities().log()).softmax(1)
        blocks = fit_block_model(gcn.graph, belief)
        blocks = blocks.hardened() if harden else blocks
        for _ in range(graphs):
            sample = blocks.sample()
            logits = gcn.model.train()(gcn.x, sample)  # a new graph and a new dropout mask
            descend(optimizer, F.cross_entropy(logits[nodes], y))
            if turn >= 2 * rounds // 5:
                total += logits.detach().softmax(1)
    return normalize_rows(total), sample


@must_finish()
def nonparametric_gcn(
    data: Data,
    base: TrainedGCN | None = None,
    *,
    embedding: Tensor | None = None,
    degree: int = 25,
    samples: int = 50,
    epochs: int = 200,
) -> tuple[Tensor, Graph]:
    """Train a GCN on the graph of :func:`learn_graph`; average dropout masks (Pal et al., 2019).

    Returns the ``(n, C)`` probabilities and the learned graph. ``base`` supplies the predicted
    labels and defaults to :func:`base_gcn`; ``embedding`` defaults to :func:`vgae_embedding`.
    Its rows are scaled to length 1, because a VGAE compares codes by product, not by distance.

    >>> from gdlbook import datasets
    >>> data = datasets.block_model(40)
    >>> nonparametric_gcn(data, base_gcn(data, epochs=2), embedding=data.x, epochs=2)[0].shape
    torch.Size([40, 4])
    """
    check_size("nonparametric_gcn", data.num_nodes, MAX_NODES, instead="use bayesian_gcn")
    base = base or base_gcn(data)
    embedding = vgae_embedding(data.x, base.graph) if embedding is None else embedding
    nodes, y = labelled(data)
    labels = base.probabilities().argmax(1).index_copy(0, nodes, y)
    learned = learn_graph(
        F.normalize(embedding), labels, base.graph, degree=min(degree, len(labels) - 2)
    )
    x, model = base.x, _untrained(data, base.x)
    (val, val_y), optimizer = labelled(data, "val_mask"), model.optimizer()
    # On this graph accuracy peaks while the outputs are still nearly flat, so the loss chooses.
    fit(
        lambda: descend(optimizer, F.cross_entropy(model(x, learned)[nodes], y)),
        lambda: accuracy_and_loss(model(x, learned)[val], val_y)[1],
        model=model,
        epochs=epochs,
        maximize=False,
        evaluate_every=10,
    )
    return TrainedGCN(model, x, learned).probabilities(samples=samples), learned
