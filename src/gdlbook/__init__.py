"""The library of *Deep Learning Beyond the Grid*. README.md, beside this file, maps it."""

from gdlbook import datasets
from gdlbook.device import default_device
from gdlbook.graph import Graph
from gdlbook.own_graph import compare, read_graph
from gdlbook.sparse import SparseMatrix

__all__ = ["Graph", "SparseMatrix", "compare", "datasets", "default_device", "read_graph"]
