"""Put node features on the scale that a network's default settings expect."""

import torch
from torch import Tensor

from gdlbook.graph import inverse_power
from gdlbook.sparse import Features, SparseMatrix, as_features, compact

# A vocabulary has at least this many words.
MANY_COLUMNS = 100


def is_bag_of_words(x: Features) -> bool:
    """Whether ``x`` looks like word counts or TF-IDF: wide, mostly zero and never negative.

    A column that is filled in nearly every row is a measurement, and rules that out.

    >>> is_bag_of_words(torch.eye(200)), is_bag_of_words(torch.rand(200, 200))
    (True, False)
    """
    x = compact(x)
    if not isinstance(x, SparseMatrix) or x.shape[1] < MANY_COLUMNS:
        return False
    filled = x.pattern.columns.bincount(minlength=1)
    return bool((x.values >= 0).all() and filled.max() < 0.9 * x.shape[0])


def is_constant(x: Features) -> bool:
    """Whether every node has the same features, which then tell a model nothing.

    >>> is_constant(torch.ones(3, 2)), is_constant(torch.eye(3))
    (True, False)
    """
    x = as_features(x)
    if isinstance(x, Tensor):
        return bool((x == x[:1]).all())
    _, columns, values = x.entries()
    first = x.take_rows(columns.new_zeros(1)).to_dense()[0]
    same = (values == first[columns]).all()
    return bool(same and values.count_nonzero() == x.shape[0] * first.count_nonzero())


def standardize(x: Tensor) -> Tensor:
    """Give each column a mean of 0 and a standard deviation of 1. A constant column becomes 0.

    >>> standardize(torch.tensor([[1000., 7.], [3000., 7.]]))
    tensor([[-1.,  0.],
            [ 1.,  0.]])
    """
    centred = x - x[:1]  # unlike the mean, this leaves a constant column exactly 0
    centred = centred * inverse_power(centred.abs().amax(0), 1)  # so that no square overflows
    centred = centred - centred.mean(0)
    return centred * inverse_power(centred.square().mean(0), 0.5)


def without_units(x: Features) -> Features:
    """Rescale each column, so that its unit does not matter. A bag of words is left as it is.

    Dense columns are standardised. Sparse ones are divided by their largest size, since centring
    would fill them in.

    >>> without_units(torch.tensor([[1000., 0.1], [3000., 0.3]])).round()
    tensor([[-1., -1.],
            [ 1.,  1.]])
    """
    x = compact(x if x.dtype.is_floating_point else x.to(torch.float32))
    if is_bag_of_words(x) or is_constant(x):  # a constant still lets a network count neighbours
        return x
    if isinstance(x, Tensor):
        return standardize(x)
    _, columns, values = x.entries()
    largest = values.new_zeros(x.shape[1]).scatter_reduce(0, columns, values.abs(), "amax")
    return x.scaled(columns=inverse_power(largest, 1))


def identity_features(num_nodes: int, like: Tensor | SparseMatrix) -> SparseMatrix:
    """A sparse identity matrix, with which a first layer learns a vector for each node.

    It has the device and dtype of ``like``.

    >>> identity_features(3, torch.ones(1))
    SparseMatrix(shape=(3, 3), entries=3, dtype=torch.float32)
    """
    nodes = torch.arange(num_nodes, device=like.device)
    ones = torch.ones_like(nodes, dtype=like.dtype)
    return SparseMatrix.from_entries(nodes, nodes, ones, (num_nodes, num_nodes))


def gcn_features(x: Features) -> Features:
    """What a GCN should read in place of ``x``.

    Each row of a bag of words is scaled to sum to 1, as in the paper, so that a document's length
    does not matter. That would destroy measurements, which go through :func:`without_units`.
    Features that are the same on every node give way to :func:`identity_features`.

    >>> gcn_features(torch.ones(3, 1)).shape
    (3, 3)
    """
    x = compact(x)
    scaled = without_units(x)
    if is_constant(x):
        return identity_features(x.shape[0], scaled)
    if isinstance(scaled, SparseMatrix) and is_bag_of_words(x):
        return scaled.scaled(rows=inverse_power(scaled.row_sums(), 1))
    return scaled
