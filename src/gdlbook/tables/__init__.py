"""Node features as a table of numbers, categories, Booleans, dates and gaps."""

from gdlbook.tables.encoder import TableEncoder, encode_table, node_table
from gdlbook.tables.rows import TableData, attach_table

__all__ = ["TableData", "TableEncoder", "attach_table", "encode_table", "node_table"]
