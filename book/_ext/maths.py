"""Let formulas wrap on a narrow screen, which MathJax 3 cannot do by itself.

A displayed line is cut where `\\qquad` sets two equations apart, and a long inline formula after
a sign such as `=`. The pieces stand side by side wherever there is room.
"""

import re

from docutils import nodes

TOKEN = re.compile(r"\\[A-Za-z]+|\\.|.", re.S)
OPENS, CLOSES = {"{", r"\left", r"\begin"}, {"}", r"\right", r"\end"}
SIGNS = {"=", "<", ">", r"\approx", r"\le", r"\ge", r"\gets", r"\propto", r"\mapsto", r"\odot"}
SHORT = 30  # characters of LaTeX that fit any screen


def cut(latex, after):
    """Split after each of these tokens, unless it is inside braces, brackets or an environment."""
    pieces, depth = [""], 0
    for token in TOKEN.findall(latex):
        depth += (token in OPENS) - (token in CLOSES)
        pieces[-1] += token
        if token in after and depth == 0:
            pieces.append("")
    return [piece.strip() for piece in pieces if piece.strip()]


def displayed(latex):
    if len(cut(latex, {"&", r"\\"})) > 1:  # already in rows, which Sphinx will align
        return [latex]
    return [piece.removesuffix(r"\qquad") for piece in cut(latex, {r"\qquad"})]


def inline(latex):
    # The empty braces keep the space that follows a sign.
    *heads, last = cut(latex, SIGNS) if len(latex) > SHORT else [latex]
    return [f"{head}{{}}" for head in heads] + [last]


def keep_with_punctuation(formula):
    """A browser may break the line between a formula and its full stop."""
    text = formula.next_node(descend=False, siblings=True)
    if isinstance(text, nodes.Text) and (marks := re.match(r"[.,;:?!)]+", text)):
        formula.parent.replace(text, nodes.Text(text[marks.end() :]))
        whole = formula.deepcopy(), nodes.Text(marks[0])
        formula.replace_self(nodes.inline("", "", *whole, classes=["gdl-whole"]))


def wrap(app, doctree):
    for block in list(doctree.findall(nodes.math_block)):
        pieces = displayed(block.astext())
        if len(pieces) > 1 and not block.get("label"):
            parts = [nodes.math_block(p, p, nowrap=False, number=None) for p in pieces]
            block.replace_self(nodes.container("", *parts, classes=["gdl-equations"]))
    for formula in list(doctree.findall(nodes.math)):
        first, *rest = (nodes.math(p, p) for p in inline(formula.astext()))
        if rest:
            gap = nodes.raw("", "<wbr>", format="html")
            formula.replace_self([first, *(n for p in rest for n in (gap.deepcopy(), p))])
    for formula in list(doctree.findall(nodes.math)):
        keep_with_punctuation(formula)


def setup(app):
    app.connect("doctree-read", wrap)
