"""{scorecard}: the counts of all verdicts. {scorecard} gcn: one topic's rows and their verdicts."""

from collections import Counter
from dataclasses import dataclass

import pandas as pd
import yaml
from docutils import nodes
from sphinx.util.docutils import SphinxDirective

from book._ext.chapters import ROOT
from book._ext.labelled_tables import labelled_table, plain
from book._ext.topics import Topic, read_topics
from gdlbook import results
from gdlbook.training import Scores

# What counts as a match. The results page states the same rule in words.
POINT = {"accuracy (%)": 1, "AUC (%)": 1, "ROC AUC (%)": 1, "AP (%)": 1, "MAP": 0.01}
LOWER_IS_BETTER = {"mean rank", "validation RMSE", "test RMSE"}
SHARE = 0.05
VERDICTS = ("beat", "ahead", "match", "miss")


def verdict(ours, published, metric, *, same_setting):
    if metric in POINT:
        lead, margin = ours - published, POINT[metric]
    elif metric in LOWER_IS_BETTER:
        lead, margin = published - ours, SHARE * published
    else:
        raise ValueError(f"no rule for {metric!r}: add it to POINT or LOWER_IS_BETTER")
    if round(abs(lead) - margin, 9) <= 0:
        return "match"
    if lead < 0:
        return "miss"
    return "beat" if same_setting else "ahead"


@dataclass
class Row:
    topic: str
    stored: dict
    difference: str | None
    counted_under: Topic | None = None  # where an earlier topic has the same comparison

    @property
    def ours(self):
        return Scores(tuple(self.stored["scores"]))

    @property
    def verdict(self):
        published, metric = self.stored["published"], self.stored["metric"]
        return verdict(self.ours.mean, published, metric, same_setting=self.difference is None)


def difference(topic, row, settings):
    """Return how a row's setting differs from the published one, or None if it does not."""
    label = f"{row['dataset']} / {row['method']}"
    for words, setting in settings.get(topic, {}).items():
        if words == "other rows" or words in label:
            return None if setting == "same" else setting
    raise ValueError(
        f"book/results/settings.yml does not say whether {topic}: {label} is as published"
    )


def compared_rows():
    """Return the rows that have a published number, in the book's order."""
    settings = yaml.safe_load((ROOT / "book/results/settings.yml").read_text(encoding="utf-8"))
    rows, seen = [], {}
    for name, topic in read_topics("results").items():
        for row in results.read(f"accuracy/{name}")["rows"]:
            if row["published"] is not None:
                claim = row["dataset"], row["method"], row["metric"], row["published"]
                rows.append(Row(name, row, difference(name, row, settings), seen.get(claim)))
                seen.setdefault(claim, topic)
    return rows


def rows_of(topic):
    return [row for row in compared_rows() if row.topic == topic]


def counts(rows):
    """Count each published number once, by whether our setting is the same and by verdict."""
    return Counter((row.difference is None, row.verdict) for row in rows if not row.counted_under)


def badge(word, count=None):
    text = word.capitalize() if count is None else f"{count} {word}"
    return f'<span class="gdl-verdict gdl-{word}">{text}</span>'


def summary(rows):
    count, body = counts(rows), ""
    for label, settings in {"Same": [True], "Differs †": [False], "All": [True, False]}.items():
        cells = "".join(f"<td>{sum(count[same, w] for same in settings)}</td>" for w in VERDICTS)
        body += f'<tr><th scope="row">{label}</th>{cells}</tr>'
    head = "".join(f'<th scope="col">{cell}</th>' for cell in ["Setting", *map(badge, VERDICTS)])
    return f'<table class="gdl-counts"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'


def tally(topic):
    """Return a topic's share of the overall counts, as HTML."""
    rows = rows_of(topic)
    count = Counter(row.verdict for row in rows if not row.counted_under)
    badges = [badge(word, count[word]) for word in VERDICTS if count[word]]
    if repeats := len(rows) - count.total():
        badges.append(f"<span>{repeats} counted earlier</span>")
    return " ".join(badges) or "No published score to compare"


def comparison(rows):
    """Return the rows as cells of Markdown."""

    def cells(row):
        stored, digits = row.stored, row.stored["digits"]
        lower = stored["metric"] in LOWER_IS_BETTER
        return {
            "Data": plain(stored["dataset"]),
            "Method": plain(stored["method"]) + "\xa0†" * bool(row.difference),
            "Metric": plain(stored["metric"]) + ", lower is better" * lower,
            "Ours": f"{row.ours:.{digits}f}",
            "Published": f"{stored['published']:.{digits}f}",
            "Verdict": badge(row.verdict) + "\xa0‡" * bool(row.counted_under),
        }

    return pd.DataFrame(map(cells, rows))


def footnotes(rows):
    """Say how the rows' settings differ, and where those that repeat are counted."""
    marked = {
        "†": [plain(row.difference) for row in rows if row.difference],
        "‡": [f"Counted under {row.counted_under.link}." for row in rows if row.counted_under],
    }
    return [f"{mark} {' '.join(dict.fromkeys(notes))}" for mark, notes in marked.items() if notes]


class Scorecard(SphinxDirective):
    optional_arguments = 1

    def run(self):
        self.env.note_reread()
        if not self.arguments:
            return [nodes.raw("", summary(compared_rows()), format="html")]
        rows = rows_of(self.arguments[0])
        if not rows:
            raise self.error(f"{self.arguments[0]} has no row with a published number")
        rule = "The [results page](/book/results.md) gives the rule for these verdicts."
        notes = self.parse_text_to_nodes("\n\n".join([*footnotes(rows), rule]))
        table = labelled_table(self, comparison(rows), "scorecard", headings=2)
        return [table, nodes.container("", *notes, classes=["gdl-method"])]


def setup(app):
    app.add_directive("scorecard", Scorecard)
    app.add_css_file("reference.css")
