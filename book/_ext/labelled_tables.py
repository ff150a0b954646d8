"""Tables whose cells carry their column's name, so that a phone can show each row as a block."""

import re

from docutils import nodes


def plain(text):
    """Stop Markdown from reading anything into a cell."""
    return re.sub(r"([\\`*_$<&\[\]])", r"\\\1", text)


def markdown_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(c.replace("|", r"\|") for c in line) + " |" for line in lines
    )


def labelled_table(directive, frame, kind, *, headings):
    """Parse a frame of Markdown cells. Its first `headings` columns head a row's block.

    The style sheet lays out the other cells by the table's `kind`.
    """
    (table,) = directive.parse_text_to_nodes(markdown_table(list(frame), frame.values))
    table["classes"] += ["gdl-rows", f"gdl-{kind}"]
    above = None
    for row, texts in zip(table.next_node(nodes.tbody), frame.values, strict=True):
        for column, (cell, label, text) in enumerate(zip(row, frame, texts, strict=True)):
            if column < headings:
                repeat = not text or (column == 0 and text == above)
                cell["classes"].append("gdl-repeat" if repeat else "gdl-heading")
            elif text:
                cell.insert(0, nodes.inline(text=label, classes=["gdl-label"]))
        above = texts[0]
    return table
