"""The results and speed pages: the rules for verdicts, and that they leave nothing out."""

import re

import pytest

from book._ext import speed_chart, speed_tables
from book._ext.chapters import ROOT, linked_chapters, read_chapters
from book._ext.scorecard import (
    Row,
    compared_rows,
    comparison,
    counts,
    difference,
    footnotes,
    tally,
    verdict,
)
from book._ext.topics import Topic, by_part, read_topics
from gdlbook import results

CHAPTERS = read_chapters()
RESULTS, SPEED = read_topics("results"), read_topics("speed")


def stored_topics(kind):
    return sorted(path.stem for path in (results.FOLDER / kind).glob("*.json"))


TOPICS = stored_topics("accuracy")


def words(html):
    return " ".join(re.sub(r"(?<!\\)<[^>]+>", " ", html).split())


@pytest.mark.parametrize(
    ("ours", "published", "metric", "same", "different"),
    [
        (82.6, 81.5, "accuracy (%)", "beat", "ahead"),
        (82.5, 81.5, "accuracy (%)", "match", "match"),
        (80.5, 81.5, "AUC (%)", "match", "match"),
        (80.4, 81.5, "AUC (%)", "miss", "miss"),
        (0.917, 0.927, "MAP", "match", "match"),
        (0.9, 0.927, "MAP", "miss", "miss"),
        (3.7, 4.0, "test RMSE", "beat", "ahead"),
        (4.2, 4.0, "test RMSE", "match", "match"),
        (1.5, 1.26, "mean rank", "miss", "miss"),
    ],
)
def test_the_rule(ours, published, metric, same, different):
    assert verdict(ours, published, metric, same_setting=True) == same
    assert verdict(ours, published, metric, same_setting=False) == different


def test_neither_a_direction_nor_a_setting_is_guessed():
    with pytest.raises(ValueError, match="no rule for 'error"):
        verdict(5, 9, "error (%)", same_setting=True)
    with pytest.raises(ValueError, match="does not say whether new: Cora / GCN"):
        difference("new", {"dataset": "Cora", "method": "GCN"}, {"old": {"other rows": "same"}})


def test_every_published_number_has_a_row_and_is_counted_once():
    stored = [row for topic in TOPICS for row in results.read(f"accuracy/{topic}")["rows"]]
    claims = [(r["dataset"], r["method"], r["metric"], r["published"]) for r in stored]
    claims = [claim for claim in claims if claim[-1] is not None]
    rows = compared_rows()
    assert len(rows) == len(claims)
    assert counts(rows).total() == len(set(claims))


def test_a_row_shows_its_scores_its_difference_and_where_it_is_counted():
    stored = {"dataset": "A<B", "method": "GCN", "metric": "test RMSE", "digits": 1}
    row = Row("gcn", stored | {"scores": [1, 2, 3], "published": 4}, "More labels.", RESULTS["gcn"])
    assert comparison([row]).map(words).to_dict("records") == [
        {
            "Data": r"A\<B",
            "Method": "GCN †",
            "Metric": "test RMSE, lower is better",
            "Ours": "2.0 ± 1.0",
            "Published": "4.0",
            "Verdict": "Ahead ‡",
        }
    ]
    assert footnotes([row, row]) == [
        "† More labels.",
        "‡ Counted under [GCN and ChebNet on citation graphs](/book/results/gcn.md).",
    ]


def test_the_topics_counts_add_up_to_the_overall_ones():
    tallies, overall = " ".join(words(tally(topic)) for topic in TOPICS), counts(compared_rows())
    for word in ("beat", "ahead", "match", "miss"):
        shares = map(int, re.findall(rf"(\d+) {word}", tallies))
        assert sum(shares) == overall[True, word] + overall[False, word]


def test_the_pages_show_every_stored_topic_and_account_for_every_chapter():
    assert sorted(RESULTS) == TOPICS
    compared = {row.topic for row in compared_rows()}
    for name, topic in RESULTS.items():
        assert f"{{stored}} accuracy/{name}\n" in topic.text
        assert (f"{{scorecard}} {name}\n" in topic.text) == (name in compared)
    without = linked_chapters((ROOT / "book/results.md").read_text(encoding="utf-8"))
    assert sorted([*{topic.chapter for topic in RESULTS.values()}, *without]) == sorted(CHAPTERS)


def test_every_stored_timing_has_a_page_and_every_race_is_in_the_overview():
    assert sorted(speed_tables.topics()) == stored_topics("speed")
    listed = {topic.name for topics in by_part(SPEED.values()).values() for topic in topics}
    for name in stored_topics("speed"):
        assert f"{{stored}} speed/{name}\n" in SPEED[name].text
        if speed_chart.marks_of(name):
            assert name in listed
            assert f"{{speed}} chart {name}\n" in SPEED[name].text


@pytest.mark.parametrize("topics", [RESULTS, SPEED], ids=["results", "speed"])
def test_topics_are_in_the_books_order_and_open_with_a_short_verdict(topics):
    listed = [topic for members in by_part(topics.values()).values() for topic in members]
    assert listed == [topic for topic in topics.values() if topic in listed]
    chapters = [topic.chapter for topic in listed if topic.chapter]
    assert chapters == sorted(chapters, key=list(CHAPTERS).index)
    for topic in listed:
        assert 1 <= len(re.findall(r"\.(?: |$)", topic.verdict)) <= 2, topic.name
        assert "](" not in topic.verdict, "a relative link would break in the overview"


def test_a_topic_in_a_part_that_the_book_lacks_is_refused():
    with pytest.raises(ValueError, match="names the part 'Lost'"):
        by_part([Topic("speed", "new", "---\npart: Lost\n---\n\n# New\n\nIt ties.\n")])


def test_a_mark_is_against_the_fastest_peer(monkeypatch):
    race = {"method": "GCN", "case": "Cora", "seconds": 2}
    rows = [race | {"peer": peer, "peer_seconds": s} for peer, s in {"A": 9, "B": 3, "": 0}.items()]
    monkeypatch.setattr(results, "read", lambda _: {"rows": rows})
    assert speed_chart.marks_of("gcn") == [(1.5, "GCN, Cora: 1.5× beside B")]
    assert words(speed_chart.tally("gcn")) == "1 at 1–2× 1.5×"


@pytest.mark.parametrize(
    ("ratio", "shown", "kind"),
    [(0.049, "0.04×", "lost"), (0.99, "0.9×", "lost"), (1.99, "1.9×", "short"), (2, "2.0×", "met")],
)
def test_a_ratio_is_rounded_down(ratio, shown, kind):
    assert (speed_tables.times(ratio), speed_chart.verdict(ratio)) == (shown, kind)


def test_a_chapters_time_is_found_by_its_file_and_shown_under_its_present_title():
    first, second, *_ = CHAPTERS.values()
    rows = [
        {"method": "Former title", "case": case, "seconds": seconds, "mb": 50}
        for case, seconds in {second.path.name: 2, first.path.name: 1, "in turn": 3}.items()
    ]
    table = speed_tables.waits(rows)
    assert list(table["Chapter"][:2]) == [first.link, second.link]
    assert list(table["Time"].map(words)) == ["1 s", "2 s", "3 s"]
    with pytest.raises(ValueError, match=r"no chapter is called gone\.ipynb"):
        speed_tables.waits([rows[0] | {"case": "gone.ipynb"}, rows[-1]])
