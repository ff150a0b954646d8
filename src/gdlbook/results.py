"""Read the results that the benchmarks stored, and lay them out as a table."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from gdlbook.training import Scores

_HERE = Path(__file__).parent
# A wheel carries a copy; a checkout reads the originals.
FOLDER = (
    _HERE / "stored_results"
    if (_HERE / "stored_results").is_dir()
    else _HERE.parents[1] / "benchmarks" / "results"
)


def read(name: str) -> dict[str, Any]:
    """Return a stored file: its method, hardware and rows.

    Parameters
    ----------
    name
        The file's folder and name, without its ending, such as ``"accuracy/gcn"``.

    Examples
    --------
    >>> from gdlbook.results import read
    >>> sorted(read("accuracy/gcn"))
    ['hardware', 'method', 'rows']
    """
    path = FOLDER / f"{name}.json"
    if not path.is_file():
        stored = sorted(f"{p.parent.name}/{p.stem}" for p in FOLDER.glob("*/*.json"))
        raise ValueError(f"no stored result {name!r}; there are {', '.join(stored)}")
    return json.loads(path.read_text(encoding="utf-8"))


def scores(name: str, dataset: str, method: str, metric: str | None = None) -> Scores:
    """Return the per-seed scores of one row of a stored table.

    Parameters
    ----------
    name
        The topic: a stored file in the folder ``accuracy``, without its ending, such as ``"gcn"``.
    dataset
        The row's data set, spelt as in the column ``Data`` of :func:`accuracy_table`.
    method
        The row's entry in the column ``Method``.
    metric
        The row's entry in the column ``Metric``. ``None`` will do if only one row matches.

    Examples
    --------
    >>> from gdlbook.results import scores
    >>> len(scores("gcn", "Cora", "GCN").values)
    10
    """
    rows = [
        row
        for row in read(f"accuracy/{name}")["rows"]
        if (row["dataset"], row["method"]) == (dataset, method) and metric in (None, row["metric"])
    ]
    if len(rows) != 1:
        raise ValueError(f"{name!r} has {len(rows)} rows for {method!r} on {dataset!r}, not one")
    return Scores(tuple(rows[0]["scores"]))


def accuracy_table(name: str, *, datasets: tuple[str, ...] | None = None) -> pd.DataFrame:
    """Lay out a stored table as text: ours beside the published number.

    Parameters
    ----------
    name
        The topic: a stored file in the folder ``accuracy``, without its ending, such as ``"gcn"``.
    datasets
        Keep only the rows on these data sets. ``None`` keeps them all.

    Examples
    --------
    >>> from gdlbook.results import accuracy_table
    >>> list(accuracy_table("gcn", datasets=("Cora",)))
    ['Data', 'Method', 'Metric', 'Ours', 'Runs', 'Published']
    """
    rows = [
        {
            "Data": row["dataset"],
            "Method": row["method"],
            "Metric": row["metric"],
            "Ours": f"{Scores(tuple(row['scores'])):.{row['digits']}f}",
            "Runs": str(len(row["scores"])),
            "Published": ""
            if row["published"] is None
            else f"{row['published']:.{row['digits']}f}",
        }
        for row in read(f"accuracy/{name}")["rows"]
    ]
    table = pd.DataFrame(rows)
    if datasets is not None:
        if unknown := set(datasets) - set(table["Data"]):
            raise ValueError(f"{name!r} has no rows on {', '.join(sorted(unknown))}")
        table = table[table["Data"].isin(datasets)]
    return table.loc[:, (table != "").any()]
