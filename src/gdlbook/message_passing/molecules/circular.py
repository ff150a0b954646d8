"""Circular fingerprints: hash each atom's surroundings, and count the hashes."""

import torch
from torch import Tensor
from torch_geometric.data import Data

from gdlbook._checks import check_counts, check_size
from gdlbook.message_passing.molecules._typed_edges import as_typed_graph


def _scramble(z: Tensor) -> Tensor:
    """Mix the bits of 64-bit integers. Products wrap around, which is intended."""
    for _ in range(3):
        z = (z ^ ((z >> 32) & 0xFFFFFFFF)) * 6364136223846793005 + 1442695040888963407
    return z ^ ((z >> 32) & 0xFFFFFFFF)


def circular_identifiers(data: Data, *, radius: int = 2) -> Tensor:
    """Return ``(radius + 1, atoms)`` hashes: row ``r`` names what lies within ``r`` bonds.

    Row 0 hashes an atom's features. Each later row hashes the atom's last identifier together
    with the multiset of its pairs (bond type, neighbour's identifier). An identifier does not
    depend on the order of the atoms or on the other molecules in a batch. The cost is
    :math:`O(nd + mR)` for :math:`d` features and radius :math:`R`.

    Parameters
    ----------
    data
        One molecule or a ``Batch`` of them, with ``x`` of shape ``(atoms, features)``,
        ``edge_index`` and, optionally, an integer ``edge_type`` for each arc.
    radius
        The number of rounds of hashing after row 0. It may be 0.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.message_passing import circular_identifiers
    >>> path = Data(x=torch.ones(3, 1), edge_index=torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]))
    >>> [len(row.unique()) for row in circular_identifiers(path, radius=1)]
    [1, 2]
    """
    check_counts(0, radius=radius)
    if data.x is None or data.x.dim() != 2:
        raise ValueError("data.x must be a matrix with a row of features for each atom")
    graph = as_typed_graph(data, None, len(data.x))
    source, target, bonds = graph.source, graph.target, _scramble(graph.types)
    bits = (data.x.detach().float() + 0.0).view(torch.int32).long()  # adding 0 turns -0 into 0
    columns = _scramble(torch.arange(bits.shape[1], device=bits.device))
    rounds = [_scramble(bits + columns).sum(1)]
    for _ in range(radius):
        # A sum of hashes ignores the order of the neighbours, so nothing needs sorting.
        messages = _scramble(rounds[-1].index_select(0, source) + bonds)
        rounds.append(_scramble(_scramble(rounds[-1]).index_add(0, target, messages)))
    return torch.stack(rounds)


def circular_fingerprint(data: Data, *, radius: int = 2, length: int = 2048) -> Tensor:
    """Return ``(graphs, length)`` counts of the atoms' identifiers, modulo ``length``.

    A row sums to ``atoms * (radius + 1)``; ``> 0`` gives the classic bits. Unlike the ECFP of
    chemistry toolkits, it keeps identifiers that describe the same set of atoms twice, and its
    positions are not theirs. The result is dense, and limited to 500 million entries.

    Parameters
    ----------
    data
        One molecule or a ``Batch`` of them, with ``x`` of shape ``(atoms, features)``,
        ``edge_index`` and, optionally, an integer ``edge_type`` for each arc.
    radius
        How many bonds away from an atom its last identifier looks.
    length
        The number of entries in a fingerprint. With fewer, more identifiers share an entry.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from gdlbook.message_passing import circular_fingerprint
    >>> pair = Data(x=torch.ones(2, 1), edge_index=torch.tensor([[0, 1], [1, 0]]))
    >>> counts = circular_fingerprint(pair, radius=1)
    >>> counts[counts > 0]
    tensor([2., 2.])
    """
    check_counts(1, length=length)
    owner = data.edge_index.new_zeros(data.num_nodes) if data.batch is None else data.batch
    graphs = getattr(data, "num_graphs", 1)
    check_size(
        "a table of fingerprints",
        graphs * length,
        500_000_000,
        unit="entries",
        instead="pass fewer molecules at a time, or shorten the fingerprint",
    )
    slots = (owner * length + circular_identifiers(data, radius=radius) % length).flatten()
    counts = data.x.new_zeros(graphs * length, dtype=torch.result_type(data.x, 1.0))
    return counts.index_add_(0, slots, counts.new_ones(len(slots))).view(graphs, length)
