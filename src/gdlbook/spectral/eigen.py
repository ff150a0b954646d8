"""Eigenvectors of symmetric operators: all of a small one's, or a few of a large one's."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import LinearOperator, eigsh, splu

from gdlbook._checks import check_size

MAX_DENSE_NODES = 10_000

Product = Callable[[np.ndarray], np.ndarray]


def lowest_eigenpairs(laplacian: csr_array, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a Laplacian's ``k`` smallest eigenvalues, ascending, and their eigenvectors."""
    n = laplacian.shape[0]
    if _goes_dense(n, k):
        dense = laplacian.toarray(order="F")
        values, vectors = scipy.linalg.eigh(dense, overwrite_a=True, driver="evd")
        return (values, vectors) if k == n else (values[:k], vectors[:, :k].copy())
    advice = "ask for fewer with k, or filter with chebyshev_filter"
    check_size("a partial basis", n * k, MAX_DENSE_NODES**2, unit="entries", instead=advice)

    # No eigenvalue exceeds twice the largest diagonal entry, so these lie in [0, 2].
    scaled, identity = laplacian / (laplacian.diagonal().max() or 1), eye_array(n, format="csr")
    if _bandwidth(laplacian) ** 2 <= 16 * n:
        # Roads and meshes have crowded low frequencies, which slow Lanczos down. But they also
        # have sparse factors, and the inverse spreads those frequencies out.
        shifted, options = (identity + 1000 * scaled).tocsc(), {"SymmetricMode": True}
        product = splu(shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options).solve
    else:
        product = (identity - scaled).dot
    vectors = leading_eigenpairs(product, n, k)[1]
    values = np.einsum("ik,ik->k", vectors, laplacian @ vectors)
    order = values.argsort()
    return values[order], vectors[:, order]


def leading_eigenpairs(product: Product, n: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the ``k`` largest eigenvalues, in descending order, and their eigenvectors.

    ``product`` applies a symmetric operator, with its spectrum in [-1, 1], to ``(n, columns)``.
    """
    if _goes_dense(n, k):
        values, vectors = scipy.linalg.eigh(product(np.eye(n)), driver="evd")
        return values[::-1][:k].copy(), vectors[:, ::-1][:, :k].copy()

    values, vectors = np.empty(0), np.empty((n, 0))
    rng = np.random.default_rng(0)

    def deflated(x: np.ndarray) -> np.ndarray:
        # The shift keeps a zero operator from stalling the solver; found pairs drop to the bottom.
        x = x.reshape(n, -1)
        return product(x) + 2 * x - vectors @ ((values + 1)[:, None] * (vectors.T @ x))

    # Lanczos can miss copies of a repeated eigenvalue, and each component of a graph adds one.
    # So search the rest of the space until it holds nothing larger.
    operator, wanted = LinearOperator((n, n), deflated, dtype=float), k
    while True:
        start = rng.standard_normal(n)
        search = partial(eigsh, operator, wanted, which="LA", v0=start, ncv=2 * wanted + 30)
        # Solves at a loose tolerance suffice if the remaining eigenvalues lie well below ours.
        if len(values) and all(search(tol=t)[0].max() - 2 < values[-1] - 0.01 for t in (0.1, 1e-4)):
            return values, vectors
        more, directions = search(tol=1e-10)
        if len(values) and more.max() - 2 <= values[-1] + 1e-8:
            return values, vectors
        wanted = min(k, 2 * wanted) if len(values) and wanted < k else 1
        values, vectors = np.append(values, more - 2), np.hstack([vectors, directions])
        best = np.argsort(-values)[:k]
        values, vectors = values[best], vectors[:, best]


def _goes_dense(n: int, k: int) -> bool:
    """Whether a dense solver is the quicker one. Refuses what neither solver should attempt."""
    if not 1 <= k <= n:
        raise ValueError(f"k must lie between 1 and the number of nodes, {n}, got {k}")
    if n > 500 and k <= n // 10:
        return False
    advice = "ask for fewer eigenvectors with k, or filter with chebyshev_filter"
    check_size("more than a tenth of the spectrum", n, MAX_DENSE_NODES, instead=advice)
    return True


def _bandwidth(matrix: csr_array) -> int:
    """How far entries lie from the diagonal, with the nodes in breadth-first order."""
    place = reverse_cuthill_mckee(matrix, symmetric_mode=True).argsort()
    return int((place.repeat(np.diff(matrix.indptr)) - place[matrix.indices]).max(initial=0))
