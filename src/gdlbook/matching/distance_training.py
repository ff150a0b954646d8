"""Train a Graph Distance Network on known distances, or on which graphs belong together."""

import itertools
from collections.abc import Callable, Sequence
from typing import Literal

import networkx as nx
import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor

from gdlbook.matching.gdn import GraphDistanceNetwork, PackedGraphs
from gdlbook.training import History, descend, fit
from gdlbook.training.loop import Evaluation

Split = tuple[Sequence[nx.Graph], Tensor]


def all_pairs(count: int, *, device: torch.device | str = "cpu") -> Tensor:
    """Return the ``(2, pairs)`` indices of all unordered pairs of distinct graphs.

    >>> all_pairs(3)
    tensor([[0, 0, 1],
            [1, 2, 2]])
    """
    return torch.triu_indices(count, count, 1, device=device)


def pair_rmse(predicted: Tensor, distances: Tensor) -> float:
    """Return the root mean squared difference of two distance matrices, above the diagonal.

    >>> pair_rmse(torch.zeros(2, 2), torch.tensor([[0., 3.], [3., 0.]]))
    3.0
    """
    first, second = all_pairs(len(distances), device=predicted.device)
    errors = predicted - distances.to(predicted.device)
    return float(errors[first, second].square().mean().sqrt())


def fit_distances(
    model: GraphDistanceNetwork,
    train: Split,
    val: Split,
    *,
    epochs: int = 10,
    batch_size: int = 128,
    lr: float = 0.015,
    weight_decay: float = 0.15,
) -> History:
    """Fit ``model`` to known distances by squared error, and keep its best validation epoch.

    ``train`` and ``val`` each hold a list of graphs and the square matrix of their distances. An
    epoch visits every pair of training graphs once. The scores in the history are RMSEs.

    >>> graphs = [nx.path_graph(n) for n in (2, 3, 4)]
    >>> split = graphs, torch.tensor([[0., 4, 8], [4, 0, 4], [8, 4, 0]])
    >>> fit_distances(GraphDistanceNetwork(graphs), split, split, epochs=2).epochs
    [1, 2]
    """
    for name, (graphs, distances) in ("train", train), ("val", val):
        if len(graphs) < 2 or distances.shape != (len(graphs), len(graphs)):
            raise ValueError(
                f"{name} needs two graphs or more and the square matrix of their distances, got "
                f"{len(graphs)} graphs and shape {tuple(distances.shape)}"
            )
        if not distances.isfinite().all():
            raise ValueError(f"the {name} distances must all be finite")
    packed, held_out, targets = model.pack(train[0]), model.pack(val[0]), train[1].to(model.alpha)
    pairs = np.stack(np.triu_indices(len(packed), 1))

    def loss(batch: np.ndarray) -> Tensor:
        first, second = torch.as_tensor(batch, device=targets.device)
        return (model(packed, batch) - targets[first, second]).square().mean()

    def evaluate() -> float:
        return pair_rmse(model.distance_matrix(held_out), val[1])

    optimizer = _adamw(model, lr, weight_decay)
    return _train(
        model, lambda: pairs, loss, evaluate, epochs, batch_size, optimizer, maximize=False
    )


def pair_loss(distance: Tensor, same: Tensor, *, margin: float = 1.0) -> Tensor:
    r"""Return the mean of :math:`\max(0, \gamma - t(1 - d))`, with :math:`t = 1` where ``same``.

    Elsewhere :math:`t = -1`. Li et al. (2019).

    >>> pair_loss(torch.tensor([0.5, 3.0]), torch.tensor([True, False]))
    tensor(0.2500)
    """
    if same.dtype != torch.bool:
        raise TypeError(f"same must be Boolean, got {same.dtype}")
    return (margin - (1 - distance).where(same, distance - 1)).relu().mean()


def triplet_loss(near: Tensor, far: Tensor, *, margin: float = 1.0) -> Tensor:
    r"""Return the mean of :math:`\max(0, d_\text{near} - d_\text{far} + \gamma)`.

    >>> triplet_loss(torch.tensor([1.0, 1.0]), torch.tensor([1.5, 4.0]))
    tensor(0.2500)
    """
    return (near - far + margin).relu().mean()


def sample_triplets(groups: Tensor, *, repeats: int = 1) -> Tensor:
    """Draw ``(3, triplets)`` indices: an anchor, another of its group, and one of another group.

    ``groups`` numbers the group of each graph. Every graph that is not alone in its group is an
    anchor ``repeats`` times.

    >>> sample_triplets(torch.tensor([5, 7, 5]))
    tensor([[0, 2],
            [2, 0],
            [1, 1]])
    """
    ordered, order = groups.sort(stable=True)
    start = torch.searchsorted(ordered, ordered)
    size = torch.searchsorted(ordered, ordered, right=True) - start
    anchor = (size > 1).nonzero().flatten().repeat(repeats)
    if not len(anchor) or size[0] == len(groups):
        raise ValueError("triplets need at least two groups, and a group with two graphs or more")
    start, size = start[anchor], size[anchor]
    draws = torch.randint(2**62, (2, len(anchor)), device=groups.device)
    positive = start + (anchor - start + 1 + draws[0] % (size - 1)) % size
    negative = (start + size + draws[1] % (len(groups) - size)) % len(groups)
    return order[torch.stack([anchor, positive, negative])]


def similarity_scores(distances: Tensor, groups: Tensor) -> dict[str, float]:
    """Score a square matrix of distances, in per cent, by how well it keeps groups together.

    ``"pair AUC"`` is the chance that a pair from one group is closer than a pair from two.
    ``"triplet accuracy"`` is the same for two pairs that share their anchor. Both count every case
    rather than a sample, so they equal the expected scores under balanced negatives. A tie is half
    right.

    >>> similarity_scores(torch.tensor([[0., 2, 1], [2, 0, 3], [1, 3, 0]]), torch.tensor([0, 0, 1]))
    {'pair AUC': 50.0, 'triplet accuracy': 50.0}
    """
    distances, same = distances.detach().cpu(), (groups[:, None] == groups).cpu()
    anchor, positive = same.clone().fill_diagonal_(False).nonzero().T
    if distances.shape != same.shape or same.all() or not len(anchor):
        raise ValueError(
            "scores need a square matrix with a row per graph, at least two groups, and a group "
            "with two graphs or more"
        )
    near = distances[anchor, positive]
    # In each row, sort the other groups' distances, and count those beyond each distance.
    others, count = distances.where(~same, torch.inf).sort().values, (~same).sum(1, keepdim=True)
    ranks = [torch.searchsorted(others, distances.contiguous(), right=r) for r in (False, True)]
    accuracy = (1 - (ranks[0] + ranks[1]).clamp(max=2 * count) / (2 * count))[anchor, positive]
    far = distances[~same]
    auc = roc_auc_score([0] * len(near) + [1] * len(far), torch.cat([near, far]).numpy())
    return {"pair AUC": 100 * float(auc), "triplet accuracy": 100 * float(accuracy.mean())}


def fit_similarity(
    model: GraphDistanceNetwork,
    train: Split,
    val: Split,
    *,
    loss: Literal["pair", "triplet"] = "triplet",
    epochs: int = 10,
    batch_size: int = 64,
    lr: float = 0.015,
    weight_decay: float = 0.15,
) -> History:
    """Train ``model`` to put the graphs of a group close together, and others far apart.

    ``train`` and ``val`` each hold a list of graphs and the group of each. An epoch draws a triplet
    for every graph, which the ``"pair"`` loss reads as one pair of each kind. The epoch that is
    kept has the best validation triplet accuracy, on triplets drawn once.

    >>> graphs = [nx.path_graph(4), nx.path_graph(5), nx.cycle_graph(4), nx.cycle_graph(5)]
    >>> split = graphs, torch.tensor([0, 0, 1, 1])
    >>> fit_similarity(GraphDistanceNetwork(graphs), split, split, epochs=2).epochs
    [1, 2]
    """
    if loss not in ("pair", "triplet"):
        raise ValueError(f"loss must be 'pair' or 'triplet', got {loss!r}")
    for name, (graphs, groups) in ("train", train), ("val", val):
        if groups.shape != (len(graphs),):
            raise ValueError(f"{name} has {len(graphs)} graphs, but groups {tuple(groups.shape)}")
    packed, held_out = model.pack(train[0]), model.pack(val[0])
    groups, checks = train[1].cpu(), sample_triplets(val[1].cpu(), repeats=4).numpy()
    same = torch.tensor([[True], [False]], device=model.alpha.device)

    def near_and_far(graphs: PackedGraphs, triplets: np.ndarray) -> Tensor:
        return model(graphs, np.hstack([triplets[:2], triplets[::2]])).view(2, -1)

    def draw() -> np.ndarray:
        return sample_triplets(groups).numpy()

    def batch_loss(triplets: np.ndarray) -> Tensor:
        d = near_and_far(packed, triplets)
        return triplet_loss(d[0], d[1]) if loss == "triplet" else pair_loss(d, same)

    def evaluate() -> tuple[Tensor, Tensor]:
        near, far = near_and_far(held_out, checks)
        return 50 * ((far - near).sign() + 1).mean(), triplet_loss(near, far)

    optimizer = _adamw(model, lr, weight_decay)
    return _train(model, draw, batch_loss, evaluate, epochs, batch_size, optimizer, maximize=True)


def _train(
    model: GraphDistanceNetwork,
    examples: Callable[[], np.ndarray],
    loss: Callable[[np.ndarray], Tensor],
    evaluate: Callable[[], Evaluation],
    epochs: int,
    batch_size: int,
    optimizer: torch.optim.Optimizer,
    *,
    maximize: bool,
) -> History:
    """Descend on shuffled columns of ``examples()``, with a rate that warms up and falls to 0."""
    if batch_size < 1:
        raise ValueError(f"batch_size must be at least 1, got {batch_size}")
    taken, lr = itertools.count(), optimizer.defaults["lr"]

    def step() -> Tensor:
        # Batches are drawn on the host, so nothing has to come back from the device.
        columns, losses = examples(), []
        columns = columns[:, torch.randperm(columns.shape[1], device="cpu").numpy()]
        batches = np.split(columns, range(batch_size, columns.shape[1], batch_size), axis=1)
        for batch in batches:
            progress = (next(taken) + 0.5) / (epochs * len(batches))
            optimizer.param_groups[0]["lr"] = lr * min(20 * progress, 1 - progress)
            losses.append(descend(optimizer, loss(batch)))
        return torch.stack(losses).mean()

    return fit(step, evaluate, model=model, epochs=epochs, maximize=maximize)


def _adamw(model: GraphDistanceNetwork, lr: float, weight_decay: float) -> torch.optim.Optimizer:
    def clip(*_: object) -> None:
        # Squared errors span orders of magnitude, and one wild batch would stall Adam for long.
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)

    optimizer = torch.optim.AdamW(
        model.parameters(), lr, betas=(0.9, 0.99), weight_decay=weight_decay, fused=True
    )
    optimizer.register_step_pre_hook(clip)
    return optimizer
