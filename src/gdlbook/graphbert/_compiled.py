"""Run a search from every node: compiled once, kept on disk, and spread over torch's threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
import scipy.sparse
import torch

from gdlbook.graph import Graph


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use. Later processes load the result, if there is a folder to keep it."""
    try:
        return numba.njit(function, nogil=True, cache=True)
    except RuntimeError:
        return numba.njit(function, nogil=True)


def from_every_node(search: Callable[..., None], n: int, *arguments: Any) -> None:
    """Call ``search(sources, *arguments)`` on shares of the nodes, one share per thread."""
    threads = max(1, min(torch.get_num_threads(), n // 256))
    # Python's threads, because numba's own would load a second OpenMP runtime beside torch's.
    with ThreadPoolExecutor(threads) as pool:
        shares = [np.arange(first, n, threads) for first in range(threads)]
        list(pool.map(lambda sources: search(sources, *arguments), shares))


def host_edges(graph: Graph, purpose: str) -> scipy.sparse.csr_array:
    """Return an undirected graph's adjacency on the host, without loops or edges of weight 0."""
    graph.require_undirected(purpose)
    a = graph.without_self_loops().adjacency.to_scipy().astype(np.float64)
    a.eliminate_zeros()
    return a
