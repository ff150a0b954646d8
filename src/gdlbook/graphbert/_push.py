"""Find the largest entries in each row of the intimacy matrix, without forming the matrix.

Row ``i`` is proportional to the sum over ``t`` of row ``i`` of ``step ** t``. So one unit starts
at node ``i``, and in each sweep the nodes pass on what they have newly received. Amounts too
small to disturb the ranking stay where they are, which keeps the search local.
"""

import numpy as np
import scipy.sparse

from gdlbook.graphbert._compiled import compiled, from_every_node

TIE = 1e-9  # totals that agree this closely differ by rounding alone
FEW = 64  # a search that has met no more nodes than this is cheap enough to run to the end


def largest_in_each_row(step: scipy.sparse.csr_array, k: int, tolerance: float) -> np.ndarray:
    """The ``(n, k)`` columns of the largest entries off the diagonal, padded with -1."""
    out = np.full((step.shape[0], k), -1, dtype=np.int64)
    if k and step.nnz:
        offsets = step.indptr.astype(np.int64)
        order = _largest_first(offsets, step.data)
        back = step.T.tocsr().data  # the graph is undirected, so these entries line up
        round_trips = np.concatenate([[0], np.cumsum((step.data * back)[order])])
        matrix = offsets, step.indices[order].astype(np.int32), step.data[order]
        from_every_node(_push, len(out), *matrix, round_trips, float(tolerance), out)
    return out


@compiled
def _rank(total: np.ndarray, met: np.ndarray, best: np.ndarray) -> int:
    """Fill ``best`` with the slots past 0 of largest total, by insertion; return their number."""
    found, bar = 0, 0.0
    for slot in range(1, len(met)):
        if total[slot] < bar:
            continue
        place = found
        while place > 0:
            rival = best[place - 1]
            lead = total[slot] - total[rival]
            if (met[slot] > met[rival]) if abs(lead) <= TIE * total[slot] else (lead < 0):
                break
            if place < len(best):
                best[place] = rival
            place -= 1
        if place < len(best):
            best[place] = slot
        found = min(found + 1, len(best))
        if found == len(best):
            bar = total[best[-1]] * (1 - 2 * TIE)
    return found


@compiled
def _largest_first(offsets: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The order of a CSR matrix's entries that sorts each row, with ties left as they are."""
    order = np.empty(len(values), np.int64)
    for row in range(len(offsets) - 1):
        first, last = offsets[row], offsets[row + 1]
        order[first:last] = first + np.argsort(-values[first:last], kind="mergesort")
    return order


@compiled
def _push(
    sources: np.ndarray,
    offsets: np.ndarray,
    columns: np.ndarray,
    step: np.ndarray,
    round_trips: np.ndarray,
    tolerance: float,
    out: np.ndarray,
) -> None:
    """Write each source's context into its row of ``out``.

    ``offsets``, ``columns`` and ``step`` are a CSR matrix with each row's largest entries first.
    ``round_trips`` is the running sum, over entries, of the share that comes straight back.
    """
    n, k = out.shape
    # Amounts are kept by slot, the order in which nodes were met, so that they stay in the cache.
    total, fresh, amounts = np.zeros(n + 1), np.zeros(n + 1), np.zeros(n)
    met, slot_of = np.zeros(n + 1, np.int32), np.full(n, -1, np.int32)
    active, best = np.zeros(n + 1, np.int32), np.zeros(k, np.int32)
    for source in sources:
        degree = offsets[source + 1] - offsets[source]
        # These two limits keep the time linear in the edges, even for stars and cliques.
        fan_out = int(min(k + 4 * degree + 4 / tolerance, n))
        budget = (1000 + 50 * k + 10 * degree) / tolerance
        met[0], slot_of[source], count = source, 0, 1
        total[0] = fresh[0] = 1.0
        while True:
            found = _rank(total, met[:count], best)
            last = total[best[found - 1]] if found else 0.0
            floor = last * (tolerance if count > FEW else min(tolerance, 1e-6))
            # Collect first and send afterwards, so that the nodes' numbering plays no part.
            senders = 0
            for slot in range(count):
                if fresh[slot] > floor:
                    active[senders], amounts[senders] = slot, fresh[slot]
                    fresh[slot] = 0.0
                    senders += 1
                    budget -= min(offsets[met[slot] + 1] - offsets[met[slot]], fan_out)
            if senders == 0 or (budget < 0 and found == k):
                break
            for s in range(senders):
                u, amount = met[active[s]], amounts[s]
                end = min(offsets[u + 1], offsets[u] + fan_out)
                if end < offsets[u + 1]:
                    # A hub skips its weakest links, but is credited with what they would return.
                    echo = round_trips[offsets[u + 1]] - round_trips[end]
                    total[active[s]] += amount * echo / (1 - echo)
                    amount /= 1 - echo
                for entry in range(offsets[u], end):
                    v, share = columns[entry], amount * step[entry]
                    if share == 0:
                        continue
                    # Branchless, because the processor cannot predict whether v is new.
                    new = slot_of[v] < 0
                    slot = count if new else slot_of[v]
                    met[count], slot_of[v] = v, slot
                    count += new
                    total[slot] += share
                    fresh[slot] += share
        out[source, :found] = met[best[:found]]
        for slot in range(count):
            total[slot], fresh[slot], slot_of[met[slot]] = 0.0, 0.0, -1
