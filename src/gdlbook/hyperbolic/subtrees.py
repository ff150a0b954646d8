"""Separate groups of points, such as the subtrees of an embedded hierarchy, by hyperplanes."""

import torch
from geoopt.optim import RiemannianAdam
from torch import Tensor, nn

from gdlbook._checks import check_counts
from gdlbook.hyperbolic.midpoint import einstein_midpoint
from gdlbook.hyperbolic.softmax import HyperbolicSoftmax
from gdlbook.hyperbolic.space import Space
from gdlbook.training import Fit, descend, fit, make_optimizer


def in_subtrees(closure: Tensor, roots: list[int], *, num_nodes: int) -> Tensor:
    """Return a Boolean ``(num_nodes, len(roots))``: is the node that root, or a descendant of it?

    Parameters
    ----------
    closure
        The transitive closure, of shape ``(2, pairs)``: each node above every one of its ancestors.
    roots
        The number of the node at the top of each subtree.
    num_nodes
        The number of nodes in the whole hierarchy.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import in_subtrees
    >>> in_subtrees(torch.tensor([[1, 2, 2], [0, 0, 1]]), [1], num_nodes=3)
    tensor([[False], [ True], [ True]])
    """
    if bad := [root for root in roots if not 0 <= root < num_nodes]:
        raise ValueError(f"root {bad[0]} is not one of the {num_nodes} nodes")
    top = closure.new_tensor(roots)
    inside = torch.arange(num_nodes, device=closure.device)[:, None] == top
    pair, column = (closure[1, :, None] == top).nonzero().T
    inside[closure[0, pair], column] = True
    return inside


def fit_hyperplanes(
    x: Tensor, inside: Tensor, *, c: float = 1.0, epochs: int = 300, lr: float = 0.03
) -> Fit:
    """Fit a logistic regression in the ball for each of ``m`` groups of points.

    The model is a :class:`HyperbolicSoftmax`, and the prediction its logits for ``x``: a positive
    logit ``k`` says that a point belongs to group ``k``. Groups may overlap, as nested subtrees do.

    The loss is not convex, and far out a group fills a tiny angle. So each hyperplane starts at
    its group's midpoint, facing outwards, and moves by Riemannian Adam, whose steps have the same
    hyperbolic length everywhere. The state with the lowest training loss is kept. An epoch costs
    :math:`O(nmd)`.

    Parameters
    ----------
    x
        The training points in the ball, of shape ``(n, d)``.
    inside
        Boolean, of shape ``(n, m)``: whether each point belongs to each group. Every group needs a
        point inside it and a point outside.
    c
        The ball has the fixed curvature :math:`-c`. A positive number.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.hyperbolic import fit_hyperplanes
    >>> x = torch.tensor([[0.9, 0.], [0.5, 0.], [0., 0.9]])
    >>> fit = fit_hyperplanes(x, torch.tensor([[True], [False], [False]]), epochs=30)
    >>> fit.model(x) > 0
    tensor([[ True], [False], [False]])
    """
    if inside.dtype != torch.bool or x.dim() != 2 or inside.dim() != 2 or len(x) != len(inside):
        raise ValueError(
            f"x must be (n, d) and inside a Boolean (n, m), "
            f"got {tuple(x.shape)} and {inside.dtype} {tuple(inside.shape)}"
        )
    if (one_sided := inside.all(0) | ~inside.any(0)).any():
        raise ValueError(f"group {int(one_sided.nonzero()[0])} has all the points or none of them")
    check_counts(1, epochs=epochs)
    x, y, space = x.detach().double(), inside.double(), Space(c)
    center = einstein_midpoint(x, y.T, c=c)
    p, a = space.parameter(center), nn.Parameter(nn.functional.normalize(center))
    optimizer = make_optimizer(
        [p, a], lr=lr, schedule=lambda epoch: 1 - epoch / epochs, method=RiemannianAdam
    )

    def loss() -> Tensor:
        return nn.functional.binary_cross_entropy_with_logits(space.logits(x, p, a), y)

    history = fit(
        lambda: descend(optimizer, loss()),
        loss,
        model=nn.ParameterList([p, a]),
        epochs=epochs,
        maximize=False,
        evaluate_every=10,
    )
    with x.device:
        layer = HyperbolicSoftmax(x.shape[1], y.shape[1], c=c).eval()
    layer.load_state_dict({"normal": a, "offset": space.log(p)})
    return Fit(layer(x).detach(), history, layer)
