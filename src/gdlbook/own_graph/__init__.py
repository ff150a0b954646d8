"""From two tables to named predictions, and the method to use."""

from gdlbook.own_graph.comparing.comparison import compare
from gdlbook.own_graph.comparing.report import Report
from gdlbook.own_graph.comparing.trials import FittedModel
from gdlbook.own_graph.reading.graph import read_graph
from gdlbook.own_graph.writing import to_tables

__all__ = ["FittedModel", "Report", "compare", "read_graph", "to_tables"]
