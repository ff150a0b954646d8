"""Decide which methods a comparison runs, and say why the others are left out."""

from collections.abc import Sequence

from gdlbook.own_graph.comparing.methods import LARGE, METHODS, MOST_KERNEL_NODES, SMALL
from gdlbook.own_graph.comparing.problem import Problem

MOST_GAT_ARCS, MOST_TREE_WORK = 300_000, 1_000


def plan(
    p: Problem, methods: Sequence[str] | None, include: Sequence[str]
) -> tuple[list[str], dict[str, str]]:
    """Return the methods to run, and the reason for leaving out each of the others."""
    asked = _recognised(methods or ()) | _recognised(include)
    asked |= {"constant"} | ({"linear"} if "C&S" in asked else set())
    left_out = {}
    for name, method in METHODS.items():
        if methods is not None and name not in asked:
            left_out[name] = "not listed in methods="
        elif method.needs_features and not p.columns:
            left_out[name] = "it needs node features that vary"
        elif method.edges and p.arcs == 0:
            left_out[name] = "the graph has no edges"
        elif name == "Graph-BERT" and p.task.regression:
            left_out[name] = "it only classifies"
        elif name not in asked and (cost := _too_costly(name, p)):
            left_out[name] = f"{cost} (include= overrides this)"
    return [name for name in METHODS if name not in left_out], left_out


def _too_costly(name: str, p: Problem) -> str | None:
    if METHODS[name].on_request:
        return "run only on request"
    if name == "GAT" and p.arcs > MOST_GAT_ARCS:
        return f"slow on more than {MOST_GAT_ARCS // 2:,} edges"
    if name in ("trees", "BGNN") and p.columns * p.task.outputs > MOST_TREE_WORK:
        classes = "" if p.task.regression else f" and {p.task.outputs} classes"
        return f"trees are slow on {p.columns:,} features{classes}"
    return None


def _recognised(names: Sequence[str]) -> set[str]:
    known = {name.casefold(): name for name in METHODS}
    names = [names] if isinstance(names, str) else names
    if unknown := [name for name in names if str(name).casefold() not in known]:
        raise ValueError(f"no method {unknown[0]!r}; choose from {', '.join(METHODS)}")
    return {known[name.casefold()] for name in names}


def caveats(p: Problem, ran: list[str]) -> list[str]:
    """Say where a method was given less than the user might assume."""
    remarks = {
        "Only GAT and BGNN follow the edges' directions; the others take them as two-way.": (
            not p.given.is_undirected
        ),
        f"RP ignores the features on more than {MOST_KERNEL_NODES:,} nodes.": (
            "RP" in ran and p.columns > 0 and p.data.num_nodes > MOST_KERNEL_NODES
        ),
        "On a graph of this size, the costly methods try one setting.": SMALL < p.size <= LARGE,
        "On a graph of this size, the costly methods try one setting and stop early.": (
            p.size > LARGE
        ),
    }
    return [remark for remark, applies in remarks.items() if applies]
