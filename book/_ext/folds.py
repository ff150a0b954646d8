"""Fold each chapter's imports, and label folded cells by what they hold."""

from docutils import nodes

LABELS = {
    "tag_solution": ("Solution in code", "Solution in code"),
    "tag_check": ("Check", "Check"),
    "tag_hide-input": ("Show the code", "Hide the code"),
}


def fold(app, doctree):
    cells = [node for node in doctree.findall(nodes.container) if "cell" in node["classes"]]
    for cell in cells:
        if tag := next((tag for tag in LABELS if tag in cell["classes"]), None):
            cell["prompt_show"], cell["prompt_hide"] = LABELS[tag]
    if cells:  # so that the opening question and its picture share a screen
        cells[0]["hide_mode"] = "input"
        cells[0]["prompt_show"] = cells[0]["prompt_hide"] = "Imports and set-up"


def setup(app):
    app.connect("doctree-read", fold)
