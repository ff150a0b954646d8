"""Checks of input that many parts of the library share. Each error names its cause."""

from collections.abc import Iterable

import torch
from torch import Tensor


def check_arcs(edge_index: Tensor, num_nodes: int | None) -> int:
    """Refuse a malformed ``edge_index``; return the number of nodes."""
    if not isinstance(edge_index, Tensor):
        raise TypeError(f"edge_index must be a tensor, got {type(edge_index).__name__}")
    if edge_index.dim() != 2 or len(edge_index) != 2 or edge_index.layout != torch.strided:
        raise ValueError(
            f"edge_index must be dense with shape (2, arcs), got {tuple(edge_index.shape)}; "
            f"transpose a list of pairs"
        )
    if edge_index.dtype not in (torch.int32, torch.int64):
        raise TypeError(f"edge_index must hold integers, got {edge_index.dtype}; use .long()")
    low, high = map(int, edge_index.aminmax()) if edge_index.numel() else (0, -1)
    n = high + 1 if num_nodes is None else int(num_nodes)
    if low < 0 or (edge_index.numel() and high >= n):
        bad = ((edge_index < 0) | (edge_index >= n)).any(0)
        raise ValueError(f"{_name_arc(edge_index, bad)} names a node outside 0 to {n - 1}")
    if not 0 <= n < 2**31:
        raise ValueError(f"a graph has 0 to 2**31 - 1 nodes, got {n}; number them from 0")
    return n


def check_weights(edge_index: Tensor, edge_weight: Tensor | None) -> Tensor:
    """Refuse bad weights; return one for each arc, in the widest float that the device has."""
    # Normalising in float64 lets one graph serve both precisions. MPS has only float32.
    dtype = torch.float32 if edge_index.device.type == "mps" else torch.float64
    arcs = edge_index.shape[1]
    if edge_weight is None:
        return edge_index.new_ones(1, dtype=dtype).expand(arcs)
    if edge_weight.shape != (arcs,):
        raise ValueError(f"edge_weight must have shape ({arcs},), got {tuple(edge_weight.shape)}")
    bad = ~(edge_weight.isfinite() & (edge_weight >= 0))
    if bad.any():
        raise ValueError(
            f"{_name_arc(edge_index, bad)} has weight {edge_weight[bad][0].item()}; "
            f"weights must be finite and non-negative"
        )
    return edge_weight.to(dtype)


def _name_arc(edge_index: Tensor, bad: Tensor) -> str:
    first = int(bad.nonzero()[0])
    return "edge {} ({} -> {})".format(first, *edge_index[:, first].tolist())


def check_nodes(nodes: Tensor, num_nodes: int) -> None:
    """Raise ``ValueError`` unless ``nodes`` is a non-empty vector of node numbers."""
    if nodes.dim() != 1 or len(nodes) == 0 or nodes.dtype not in (torch.int32, torch.int64):
        raise ValueError(
            f"expected a non-empty vector of node numbers, got {nodes.dtype} of shape "
            f"{tuple(nodes.shape)}; turn a mask into one with mask.nonzero().flatten()"
        )
    for node in map(int, nodes.aminmax()):
        if not 0 <= node < num_nodes:
            raise ValueError(f"node {node} lies outside 0 to {num_nodes - 1}")


def check_counts(least: int, /, **counts: int) -> None:
    """Raise ``ValueError``, naming the option, if one of ``counts`` is under ``least``."""
    for name, count in counts.items():
        if count < least:
            raise ValueError(f"{name} must be at least {least}, got {count}")


def check_size(what: str, size: int, limit: int, *, unit: str = "nodes", instead: str) -> None:
    """Refuse dense work whose ``size`` is past ``limit``, naming the alternative."""
    if size > limit:
        raise ValueError(f"{what} is limited to {limit:,} {unit}, got {size:,}; {instead}")


def check_disjoint(train: Iterable[object], val: Iterable[object], what: str) -> None:
    """Refuse lists of examples for training and validation that share an object."""
    trained = {id(example): example for example in train}  # held, so that no id is used again
    for number, example in enumerate(val):
        if id(example) in trained:
            raise ValueError(
                f"{what} {number} of val is also in train; a score is honest only on examples that "
                f"played no part in fitting, so take it out of one"
            )
