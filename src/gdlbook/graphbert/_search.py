"""The compiled search behind :func:`gdlbook.graphbert.hop_distances`."""

import numpy as np

from gdlbook.graphbert._compiled import compiled


@compiled
def bidirectional_search(
    sources: np.ndarray,
    offsets: np.ndarray,
    columns: np.ndarray,
    targets: np.ndarray,
    out: np.ndarray,
) -> None:
    """Search breadth-first from both ends of each pair, until the two searches meet.

    The side with fewer edges to follow moves next, so a hub in the middle is never opened.
    """
    n, k = targets.shape
    owner, queue = np.zeros(n, np.int64), np.zeros((2, n), np.int64)
    head, tail, edges = np.zeros(2, np.int64), np.zeros(2, np.int64), np.zeros(2, np.int64)
    stamp = 0  # new for each pair, so that owner never needs clearing
    for source in sources:
        for slot in range(k):
            target = targets[source, slot]
            if target < 0:
                continue
            stamp += 2
            for side in range(2):
                u = target if side else source
                owner[u], queue[side, 0] = stamp + side, u
                head[side], tail[side], edges[side] = 0, 1, offsets[u + 1] - offsets[u]
            hops, met = 0, source == target
            while not met and edges[0] > 0 and edges[1] > 0:
                side = 1 if edges[1] < edges[0] else 0
                first, last = head[side], tail[side]
                head[side], edges[side] = last, 0
                hops += 1
                for place in range(first, last):
                    u = queue[side, place]
                    for v in columns[offsets[u] : offsets[u + 1]]:
                        if owner[v] < stamp:
                            owner[v], queue[side, tail[side]] = stamp + side, v
                            tail[side] += 1
                            edges[side] += offsets[v + 1] - offsets[v]
                        elif owner[v] != stamp + side:
                            met = True
                            break
                    if met:
                        break
            if met:
                out[source, slot] = hops
