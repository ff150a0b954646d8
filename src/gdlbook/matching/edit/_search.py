"""Two exact searches for the assignment of nodes that saves most.

``node[i, k]`` is saved if node ``i`` goes to ``k``, and ``arc[i, k, j, l]`` if ``j`` goes to ``l``
as well. Both searches return the pairs ``(i, k)``.
"""

import itertools
import math
from functools import cache

import numpy as np
import scipy.sparse
from scipy.optimize import Bounds, LinearConstraint, milp


def by_enumeration(node: np.ndarray, arc: np.ndarray) -> list[tuple[int, int]]:
    """Score every permutation x, as the quadratic form x^T Q x, by matrix products.

    Choose which nodes of the second graph take the first half of the first. Each half can then be
    ordered on its own, and only the edges between the halves depend on both orders.
    """
    (n1, n2), n = node.shape, max(*node.shape, 2)
    # Single precision is twice as fast, and adds small whole numbers exactly.
    whole = all(((x == x.round()) & (x < 10_000)).all() for x in (node, arc))
    q = np.zeros((n, n, n, n), dtype=np.float32 if whole else np.float64)
    q[:n1, :n2, :n1, :n2] = arc + arc.transpose(2, 3, 0, 1)
    rows, columns = np.indices(node.shape)
    q[rows, columns, rows, columns] = 2 * node

    best, winner = -1.0, np.zeros(0, dtype=int)
    x, y = _permutations(n // 2), _permutations(n - n // 2)
    for left, right, blocks in _splits(n):
        inside_left, inside_right, between = map(q.take, blocks)
        a = np.einsum("spk,pk->sp", x @ inside_left, x)[..., None] / 2
        b = np.einsum("spk,pk->sp", y @ inside_right, y)[..., None] / 2
        # The extra columns make one product add up all three terms.
        first = np.concatenate([x @ between, a, np.ones_like(a)], axis=2)
        second = np.concatenate([np.broadcast_to(y, (len(b), *y.shape)), np.ones_like(b), b], 2)
        total = first @ second.mT
        s, p, r = np.unravel_index(total.argmax(), total.shape)
        if total[s, p, r] > best:
            best, winner = total[s, p, r], np.concatenate([left[s, x[p] > 0], right[s, y[r] > 0]])
    return [(i, k) for i, k in zip(*np.divmod(winner, n), strict=True) if i < n1 and k < n2]


@cache
def _permutations(n: int) -> np.ndarray:
    """All n × n permutation matrices, flattened."""
    return np.eye(n, dtype=np.float32)[list(itertools.permutations(range(n)))].reshape(-1, n * n)


@cache
def _splits(n: int) -> list[tuple[np.ndarray, np.ndarray, list[np.ndarray]]]:
    """For each split, the matches i * n + k open to each half, and where Q's blocks for them lie.

    Splits come in batches that fit a processor's cache.
    """
    half, nodes = n // 2, np.arange(n)
    orders = np.array([[*s, *np.delete(nodes, s)] for s in itertools.combinations(nodes, half)])
    batches = []
    for order in np.array_split(orders, 1 + math.factorial(n) // 150_000):
        left = (nodes[:half, None] * n + order[:, None, :half]).reshape(len(order), -1)
        right = (nodes[half:, None] * n + order[:, None, half:]).reshape(len(order), -1)
        sides = (left, left), (right, right), (left, right)
        batches.append((left, right, [a[:, :, None] * n * n + b[:, None] for a, b in sides]))
    return batches


def by_integer_program(node: np.ndarray, arc: np.ndarray, timeout: float) -> list[tuple[int, int]]:
    """Maximise the savings over x[i, k], which matches nodes, and y, which matches edges."""
    (n1, n2), matches = node.shape, node.size
    i, k, j, m = np.nonzero(arc)
    y = matches + np.arange(len(i))
    # Each node has one partner at most.
    rows = [np.arange(matches) // n2, n1 + np.arange(matches) % n2]
    columns, values = [np.arange(matches)] * 2, [np.ones(2 * matches)]
    # The matches of an edge that send one of its ends to a given node need that node match.
    count = n1 + n2
    for end in i * n2 + k, j * n2 + m:
        keys, group = np.unique((i * n1 + j) * matches + end, return_inverse=True)
        rows += [count + group, count + np.arange(len(keys))]
        columns += [y, keys % matches]
        values += [np.ones(len(y)), -np.ones(len(keys))]
        count += len(keys)
    matrix = scipy.sparse.csr_array((np.hstack(values), (np.hstack(rows), np.hstack(columns))))
    savings = np.concatenate([node.ravel(), arc[i, k, j, m]])
    result = milp(
        # The solver's tolerances are absolute, so the units of the costs must not reach it.
        -1000 * savings / (np.abs(savings).max() or 1),
        constraints=LinearConstraint(matrix, ub=np.arange(count) < n1 + n2),
        integrality=np.arange(len(savings)) < matches,
        bounds=Bounds(0, 1),
        options={"time_limit": timeout, "mip_rel_gap": 0},
    )
    if not result.success:
        raise TimeoutError(
            f"no proof of the edit distance between graphs of {n1} and {n2} nodes within "
            f"{timeout:g} s; raise timeout, or use hungarian_bounds"
        )
    return [divmod(match, n2) for match in np.flatnonzero(result.x[:matches] > 0.5)]
