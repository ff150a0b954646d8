"""Where a formula may wrap."""

import pytest
from docutils import nodes

from book._ext.maths import displayed, inline, wrap


@pytest.mark.parametrize(
    ("latex", "pieces"),
    [
        (r"a = 1, \qquad b = 2.", ["a = 1, ", "b = 2."]),
        (r"\left\{ a \qquad b \right\} \qquad c", [r"\left\{ a \qquad b \right\} ", "c"]),
        (r"\begin{cases} a \qquad b \end{cases}", [r"\begin{cases} a \qquad b \end{cases}"]),
        (r"a &= 1, \qquad b = 2", [r"a &= 1, \qquad b = 2"]),
    ],
)
def test_a_displayed_line_is_cut_only_between_whole_equations(latex, pieces):
    assert displayed(latex) == pieces


def test_a_long_inline_formula_is_cut_after_its_outer_relations():
    assert inline("a = b") == ["a = b"]
    assert inline(r"\sum_{k=0}^n \left(a \le k\right) \approx 2e^{-r}") == [
        r"\sum_{k=0}^n \left(a \le k\right) \approx{}",
        "2e^{-r}",
    ]


def test_a_formula_keeps_its_full_stop():
    sentence = nodes.paragraph("", "See ", nodes.math("B", "B"), nodes.Text("). Then more."))
    wrap(None, sentence)
    assert [part.astext() for part in sentence] == ["See ", "B).", " Then more."]
