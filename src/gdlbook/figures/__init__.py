"""Plots, tables, source listings and interactive figures, in one style."""

from gdlbook.figures.display import show_interactive, show_results, show_source, show_table
from gdlbook.figures.graphs import draw_graph, spring_layout
from gdlbook.figures.scores import plot_band, plot_scores
from gdlbook.figures.style import COLORS, DIVERGING, GREY, SEQUENTIAL, class_color, use_style

__all__ = [
    "COLORS",
    "DIVERGING",
    "GREY",
    "SEQUENTIAL",
    "class_color",
    "draw_graph",
    "plot_band",
    "plot_scores",
    "show_interactive",
    "show_results",
    "show_source",
    "show_table",
    "spring_layout",
    "use_style",
]
