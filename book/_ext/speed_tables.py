"""Lay out the stored speed results as tables, whose cells are Markdown."""

import re

import pandas as pd

from book._ext.chapters import read_chapters
from book._ext.labelled_tables import plain
from book._ext.topics import read_topics
from gdlbook import results

# Below this, the allocator's own spare pages outweigh what we measure.
LEAST_MB = 1


def topics():
    """Each stored topic by name, in the book's order."""
    names = [name for name, page in read_topics("speed").items() if "{stored}" in page.text]
    return {name: results.read(f"speed/{name}") for name in names}


def provenance(topics):
    """Say whether the figures are from one run, and on what."""
    runs = sorted({(stored["run"], stored["hardware"]) for stored in topics.values()})
    if len(runs) == 1:
        text = (
            "Every figure on these pages is from one run of `make speed`, begun {}, on {}.".format(
                *runs[0]
            )
        )
    else:
        text = f"The figures are from {len(runs)} runs; each table names its hardware."
    if all("no GPU" in hardware for _, hardware in runs):
        text += " **No GPU run has been made.**"
    return text


def races(topic):
    """A row for each input and peer. Cells that repeat the row above are left blank."""
    rows, last = [], {}
    for row in results.read(f"speed/{topic}")["rows"]:
        same_method = last.get("method") == row["method"]
        same_case = same_method and last["case"] == row["case"]
        peer, last = row["peer"], row
        rows.append(
            {
                "Method": "" if same_method else row["method"],
                "Input": "" if same_case else row["case"],
                "Ours": "" if same_case else cost(row["seconds"], row["mb"]),
                "Peer": peer or "",
                "Its cost": cost(row["peer_seconds"], row["peer_mb"]) if peer else "",
                "Ratio": times(row["peer_seconds"] / row["seconds"]) if peer else "",
                # A line may break at a hyphen, but not at a minus sign.
                "Check": re.sub(r"(?<=\de)-", "\N{MINUS SIGN}", row["check"]),
            }
        )
    table = pd.DataFrame(rows)
    return table.loc[:, (table != "").any()].map(plain)


def waits(rows):
    """Each chapter's cost under its present title and in the book's order, then the total."""
    *timed, total = rows
    by_file = {row["case"]: row for row in timed}
    named = [
        (chapter.link, by_file.pop(chapter.path.name))
        for chapter in read_chapters().values()
        if chapter.path.name in by_file
    ]
    if by_file:
        raise ValueError(f"no chapter is called {', '.join(by_file)}: `make speed TOPIC=chapters`")
    named.append((plain(f"{total['method']}, {total['case']}"), total))
    return pd.DataFrame(
        {
            "Chapter": name,
            "Time": duration(row["seconds"]),
            "Memory": "" if row["mb"] is None else plain(megabytes(row["mb"])),
        }
        for name, row in named
    )


def growth(topics):
    """How time and memory grew with a tenfold input, beside what the complexity predicts."""

    def grew(pair, expected, least=0):
        if pair[1] is None:
            return ""
        if pair[0] < least:
            return f"{megabytes(pair[0])} → {megabytes(pair[1])}"
        return f"{pair[1] / pair[0]:,.0f}× ({expected:,.0f}×)"

    return pd.DataFrame(
        {
            "Method": plain(row["method"]),
            "From": plain(f"{row['size']:,} {row['unit']}"),
            "Stated cost": f"$O({row['complexity']})$",
            "At ten times that": cost(row["seconds"][1], row["mb"][1]),
            "Time grew (stated)": grew(row["seconds"], row["expected_time"]),
            "Memory grew (stated)": grew(row["mb"], row["expected_memory"], LEAST_MB),
        }
        for stored in topics.values()
        for row in stored["growth"]
    )


def refusals(topics):
    """What each dense method says past its limit, and how soon."""
    return pd.DataFrame(
        {"Method": row["method"], "Refuses in": duration(row["seconds"]), "Saying": row["message"]}
        for stored in topics.values()
        for row in stored["refusals"]
    ).map(plain)


def times(ratio):
    """A ratio, rounded down so that a near miss never reads as the aim."""
    if ratio < 0.1:
        return f"{int(ratio * 100) / 100:.2f}×"
    return f"{int(ratio * 10) / 10}×" if ratio < 10 else f"{int(ratio):,}×"


def cost(seconds, mb):
    return duration(seconds) + ("" if mb is None else f", {megabytes(mb)}")


def duration(seconds):
    return f"{seconds * 1000:.3g}\xa0ms" if seconds < 0.9995 else f"{seconds:.3g}\xa0s"


def megabytes(mb):
    if mb < LEAST_MB:
        return f"<\xa0{LEAST_MB}\xa0MB"
    return f"{mb:.0f}\xa0MB" if mb < 999.5 else f"{mb / 1000:.1f}\xa0GB"
