"""Neural fingerprints (Duvenaud et al., 2015): circular fingerprints made differentiable."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.nn import global_add_pool
from torch_geometric.nn.inits import reset

from gdlbook._checks import check_counts
from gdlbook.graph import GraphLike
from gdlbook.message_passing.molecules._typed_edges import as_typed_graph
from gdlbook.nn import checked_input, glorot_
from gdlbook.whole_graphs import GraphRegressor


class FingerprintConv(nn.Module):
    r"""The map :math:`W_0 h_v + W_{\deg v} \sum_{u \to v} [h_u \Vert e_{uv}] + b`.

    :math:`e_{uv}` is the one-hot type of the bond. ``atom_weight[k - 1]`` and
    ``bond_weight[k - 1]`` are the two blocks of :math:`W_k^\top`. With :math:`d` channels it costs
    :math:`O(md + nd^2)`.

    Parameters
    ----------
    edge_types
        The number of types of bond, which are numbered from 0.
    max_degree
        The largest degree with a matrix of its own. Atoms with more bonds share that matrix.

    Examples
    --------
    >>> import torch
    >>> from torch import nn
    >>> from gdlbook.message_passing import FingerprintConv
    >>> layer, path = FingerprintConv(1, 1), torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])
    >>> _ = [nn.init.zeros_(parameter) for parameter in layer.parameters()]
    >>> _ = nn.init.ones_(layer.atom_weight[1])  # only atoms with two bonds listen
    >>> layer(torch.tensor([[1.], [10.], [100.]]), path).flatten().tolist()
    [0.0, 101.0, 0.0]
    """

    def __init__(
        self, in_channels: int, out_channels: int, *, edge_types: int = 4, max_degree: int = 4
    ):
        super().__init__()
        check_counts(1, edge_types=edge_types, max_degree=max_degree)
        self.own = nn.Linear(in_channels, out_channels)
        self.atom_weight = nn.Parameter(torch.empty(max_degree, in_channels, out_channels))
        self.bond_weight = nn.Parameter(torch.empty(max_degree, edge_types, out_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.own.reset_parameters()
        fan_in = self.atom_weight.shape[1] + self.bond_weight.shape[1]
        for weight in self.atom_weight, self.bond_weight:
            glorot_(weight, fan_in=fan_in, fan_out=self.own.out_features)

    def forward(self, x: Tensor, edge_index: GraphLike, edge_type: Tensor | None = None) -> Tensor:
        """Return the atoms' new features, of shape ``(atoms, out_channels)``.

        Parameters
        ----------
        x
            Atom features, of shape ``(atoms, in_channels)``.
        edge_index
            The graph: a tensor of shape ``(2, arcs)`` with the sources above the targets, a
            :class:`~gdlbook.graph.Graph` or a PyG ``Data``. Edge weights are not read.
        edge_type
            Each arc's type, an integer below ``edge_types``, of shape ``(arcs,)``. ``None`` takes a
            ``Data``'s own types, and otherwise makes them all 0. A :class:`~gdlbook.graph.Graph`
            has only type 0, and needs ``None``.
        """
        checked_input(x, self.own.in_features)
        graph = as_typed_graph(edge_index, edge_type, len(x))
        degrees, types, _ = self.bond_weight.shape
        atoms = graph.by_degree(degrees)(x, self.atom_weight)
        bonds = graph.type_counts(degrees, types) @ self.bond_weight.flatten(0, 1)
        return self.own(x) + atoms + bonds


class NeuralFingerprint(GraphRegressor):
    r"""The fingerprint :math:`\sum_{r=0}^R \sum_v \operatorname{softmax}(V_r h_v^{(r)} + c_r)`.

    Each of the ``radius`` layers is a :class:`FingerprintConv`, batch normalisation and ReLU.
    ``embed`` returns the fingerprint, whose ``length`` entries sum to ``atoms * (radius + 1)``.
    Calling the model applies a head to it.

    Parameters
    ----------
    radius
        :math:`R`, the number of layers, and so how many bonds away an atom can see. It may be 0.
    length
        The number of entries in the fingerprint.
    edge_types
        The number of types of bond, which are numbered from 0.
    head_units
        The width of the head's one hidden layer. ``None`` gives a linear head, which
        :meth:`contributions` needs.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.message_passing import NeuralFingerprint
    >>> pair = Data(x=torch.ones(2, 3), edge_index=torch.tensor([[0, 1], [1, 0]]))
    >>> model = NeuralFingerprint(3, radius=2).eval()
    >>> round(model.embed(pair).sum().item(), 3)
    6.0
    >>> shares, constant = model.contributions(pair)
    >>> torch.allclose(model(pair), shares.sum() + constant, atol=1e-5)
    True
    """

    def __init__(
        self,
        in_channels: int,
        *,
        radius: int = 2,
        hidden: int = 32,
        length: int = 32,
        edge_types: int = 4,
        head_units: int | None = None,
    ):
        super().__init__()
        check_counts(0, radius=radius)
        widths = [in_channels] + [hidden] * radius
        self.in_channels = in_channels
        self.layers = nn.ModuleList(
            FingerprintConv(width, hidden, edge_types=edge_types) for width in widths[:-1]
        )
        self.norms = nn.ModuleList(nn.BatchNorm1d(hidden) for _ in range(radius))
        self.writers = nn.ModuleList(nn.Linear(width, length) for width in widths)
        self.head = (
            nn.Linear(length, 1)
            if head_units is None
            else nn.Sequential(nn.Linear(length, head_units), nn.ReLU(), nn.Linear(head_units, 1))
        )

    def reset_parameters(self) -> None:
        for part in self.children():
            reset(part)

    def votes(self, data: Data) -> Tensor:
        """Return ``(radius + 1, atoms, length)``: what each atom adds at each radius.

        Parameters
        ----------
        data
            One molecule or a ``Batch`` of them, with ``x`` of shape ``(atoms, in_channels)``,
            ``edge_index`` and, optionally, an integer ``edge_type`` for each arc.
        """
        checked_input(data.x, self.in_channels)
        states = [data.x]
        for layer, norm in zip(self.layers, self.norms, strict=True):
            states.append(F.relu(norm(layer(states[-1], data))))
        scores = [write(h) for write, h in zip(self.writers, states, strict=True)]
        return torch.stack(scores).softmax(2)

    def embed(self, data: Data) -> Tensor:
        """Return the fingerprint of each graph, of shape ``(graphs, length)``.

        Parameters
        ----------
        data
            One molecule or a ``Batch`` of them, with ``x`` of shape ``(atoms, in_channels)``,
            ``edge_index`` and, optionally, an integer ``edge_type`` for each arc.
        """
        return global_add_pool(self.votes(data).sum(0), data.batch, getattr(data, "num_graphs", 1))

    def contributions(self, data: Data) -> tuple[Tensor, Tensor]:
        """Split the prediction exactly: ``(radius + 1, atoms)`` shares, and a constant.

        A molecule's shares and the constant add up to its prediction, in the target's units. For
        a classifier they add up to its logits, and both gain a last axis of classes. Several
        targets add an axis before that.

        Parameters
        ----------
        data
            One molecule or a ``Batch`` of them, with ``x`` of shape ``(atoms, in_channels)``,
            ``edge_index`` and, optionally, an integer ``edge_type`` for each arc.
        """
        if not isinstance(self.head, nn.Linear):
            raise ValueError("only a linear head splits over atoms; leave head_units at None")
        outputs = self.centre.numel(), -1  # targets, classes
        shares = self.spread * (self.votes(data) @ self.head.weight.T).unflatten(2, outputs)
        constant = self.centre + self.spread * self.head.bias.view(outputs)
        return shares.squeeze((2, 3)), constant.squeeze((0, 1))
