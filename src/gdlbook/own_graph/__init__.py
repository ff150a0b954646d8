"""From two tables to named predictions, and the method to use."""

from gdlbook.metrics.scores import METRICS, Estimate, Metric
from gdlbook.own_graph.comparison import compare
from gdlbook.own_graph.reading.graph import read_graph
from gdlbook.own_graph.report import Report
from gdlbook.own_graph.trials import FittedModel
from gdlbook.own_graph.writing import to_tables

__all__ = [
    "METRICS",
    "Estimate",
    "FittedModel",
    "Metric",
    "Report",
    "compare",
    "read_graph",
    "to_tables",
]
