"""Charts and counts of speed ratios, as HTML that follows the page's width and theme."""

import math
from html import escape

from docutils.nodes import make_id

from book._ext.speed_tables import times
from book._ext.topics import by_part, read_topics
from gdlbook import results

AIM = 2
LEFT, RIGHT = 0.25, 64  # the axis; ratios beyond it sit at its ends
TICKS = (0.5, 1, 2, 8, 32)
WORDS = {"met": "at least twice as fast", "short": "faster, but not twice", "lost": "slower"}
BRIEF = {"met": "at 2× or more", "short": "at 1–2×", "lost": "slower"}


def against_the_fastest(topic):
    """For each method, a mark for each input: the ratio to its fastest peer, and a description."""
    best = {}
    for row in results.read(f"speed/{topic}")["rows"]:
        if row["peer"]:
            ratio, cases = row["peer_seconds"] / row["seconds"], best.setdefault(row["method"], {})
            mark = ratio, f"{row['method']}, {row['case']}: {times(ratio)} beside {row['peer']}"
            cases[row["case"]] = min(cases.get(row["case"], mark), mark)
    return {method: list(cases.values()) for method, cases in best.items()}


def marks_of(topic):
    return [mark for marks in against_the_fastest(topic).values() for mark in marks]


def verdict(ratio):
    return "met" if ratio >= AIM else "short" if ratio >= 1 else "lost"


def place(ratio):
    share = math.log(ratio / LEFT) / math.log(RIGHT / LEFT)
    return f'style="left:{100 * min(max(share, 0), 1):.1f}%"'


def extent(marks):
    low, high = times(min(marks)[0]), times(max(marks)[0])
    return low if low == high else f"{low[:-1]}–{high}"


def key(marks, words):
    """Count the marks of each kind that occurs."""
    verdicts = [verdict(ratio) for ratio, _ in marks]
    return " ".join(
        f'<span><i class="gdl-mark {kind}"></i>{verdicts.count(kind)} {text}</span>'
        for kind, text in words.items()
        if kind in verdicts
    )


def tally(topic):
    """Return a topic's counts, and the range of its ratios."""
    marks = marks_of(topic)
    return f"{key(marks, BRIEF)} <b>{extent(marks)}</b>" if marks else "No peer to compare"


def line(label, marks):
    dots = "".join(
        f'<i class="gdl-mark {verdict(ratio)}" {place(ratio)} title="{escape(about)}"></i>'
        for ratio, about in marks
    )
    return (
        f'<div><span class="name">{label}</span>'
        f'<span class="track"><u {place(1)}></u><u class="aim" {place(AIM)}></u>{dots}</span>'
        f"<small>{extent(marks)}</small></div>"
    )


def chart(lines):
    """Draw each list of marks on a line, after its label, which is HTML."""
    marks = [mark for marks in lines.values() for mark in marks]
    ticks = "".join(f"<b {place(tick)}>{tick:g}</b>" for tick in TICKS)
    return (
        f'<figure class="gdl-ratios"><p class="key">Of {len(marks)} inputs: {key(marks, WORDS)}</p>'
        f"{''.join(line(label, marks) for label, marks in lines.items() if marks)}"
        f'<div class="axis"><span></span><span class="track">{ticks}</span></div>'
        '<p class="label">The fastest peer\'s time ÷ ours (log scale)</p></figure>'
    )


def topic_chart(topic):
    """A line for each of a topic's methods."""
    return chart({escape(method): marks for method, marks in against_the_fastest(topic).items()})


def book_chart():
    """A line for each part of the book, which links to its section of the same page."""
    lines = {}
    for part, topics in by_part(read_topics("speed").values()).items():
        link = f'<a href="#{make_id(part)}">{escape(part)}</a>'
        lines[link] = [mark for topic in topics for mark in marks_of(topic.name)]
    return chart(lines)
