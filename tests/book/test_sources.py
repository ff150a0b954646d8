"""The bibliography and the glossary, against the chapters that they are drawn from."""

import re

import pytest

from book._ext.chapters import ROOT, chapter_links, linked_chapters, read_chapters
from book._ext.works_cited import entries, letters, merge, parse, reference_lists

LISTS = reference_lists()
NAME = r"(?:[^\W\d]\.[- ]?)+ [^\W\d][^.,]*"
# People by their initials, "et al." past six of them, or an organisation.
AUTHORS = rf"{NAME}(?: et al\.|(?:, {NAME}){{0,4}} and {NAME})?|[^.,]+"
GLOSSARY = dict(
    re.findall(  # the lines between a term and its definition are its other names
        r"^(\w.*)\n(?:\w.*\n)*((?:  .+\n)+)", (ROOT / "book/glossary.md").read_text("utf-8"), re.M
    )
)


@pytest.mark.parametrize("page", LISTS, ids=lambda page: re.search(r"(\w+)\.\w+\)$", page)[1])
def test_each_reference_has_authors_a_year_a_title_and_a_venue(page):
    assert LISTS[page]
    assert [entry for entry in LISTS[page] if parse(entry) is None] == []
    authors = [parse(entry).authors for entry in LISTS[page]]
    assert [names for names in authors if not re.fullmatch(AUTHORS, names)] == []


def test_one_work_is_given_one_way():
    ways = {}
    for work, _ in merge(LISTS):
        for key in filter(None, [letters(work.title), work.link]):
            ways.setdefault(key, []).append(work.citation)
    assert [citations for citations in ways.values() if len(citations) > 1] == []


def test_lists_are_merged_without_their_notes_and_sorted_by_surname():
    first = entries(
        "- Not a reference.\n\n## References\n\n"
        "- A. Zed and B. Why (2017).\n  [Is it so?](https://example.org/a_(b)). ICLR. A note.\n"
        "- Z.-E. Éclair et al. (2020). No link. Journal 4(2), 1–9.\n\n## After\n\n- Nor this."
    )
    second = ["A. Zed and B. Why (2017). [Is it so?](https://example.org/a_(b)). ICLR."]
    merged = merge({"one": first, "two": [*second, "Y. Fu (n.d.). Notes. Software."]})
    assert [(work.citation, pages) for work, pages in merged] == [
        ("Z.-E. Éclair et al. (2020). No link. Journal 4(2), 1–9.", ["one"]),
        ("Y. Fu (n.d.). Notes. Software.", ["two"]),
        (second[0], ["one", "two"]),
    ]


@pytest.mark.parametrize(
    "entry",
    [
        "A. Zed. [No year](https://example.org). ICLR.",
        "A. Zed (2017). [No venue](https://example.org).",
        "[No author](https://example.org) (2018). NeurIPS.",
    ],
)
def test_an_incomplete_reference_is_noticed(entry):
    assert parse(entry) is None


def test_the_glossary_is_in_alphabetical_order():
    assert len(GLOSSARY) >= 90
    assert list(GLOSSARY) == sorted(GLOSSARY, key=lambda term: letters(term).replace(" ", ""))


def test_each_term_links_to_a_section_and_gives_its_chapter():
    chapters = read_chapters()
    for term, text in GLOSSARY.items():
        for _, name, anchor in chapter_links(text):
            assert anchor in chapters[name].headings, term
            assert re.search(rf"#{re.escape(anchor)}\)\s+in\s+chapter {int(name[:2])}\b", text), (
                term
            )


def test_each_term_links_to_a_chapter_that_uses_its_words():
    prose = {name: letters(chapter.prose) for name, chapter in read_chapters().items()}

    def is_used(term, name):
        return all(word in prose[name] for word in letters(term.partition("(")[0]).split())

    assert [
        term
        for term, text in GLOSSARY.items()
        if not any(is_used(term, name) for name in linked_chapters(text))
    ] == []
