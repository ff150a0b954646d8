"""Unemployment in the counties of the United States, on the graph of shared borders."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data
from torch_geometric.utils import remove_self_loops, to_undirected

from gdlbook.datasets.catalogue import register
from gdlbook.datasets.download import fetch
from gdlbook.datasets.splits import random_split
from gdlbook.tables import attach_table

_SOURCE = (
    "https://raw.githubusercontent.com/000Justin000/gnn-residual-correlation/"
    "03608b39b0da2c64293ba685213585de4ff8291f/datasets/election"
)
_CHECKSUMS = {
    "adjacency.txt": "b6df774db9ad5b94c47036379e207dd4622e46ef22c01ca2b7603453a4901014",
    "education.csv": "3255ea5a4736c1a6f7dfa9e9aa39bb560ca533e3646a17222c04e71075f6f48a",
    "election.csv": "247888dab80432e03f6d42a8c0458356ad4115c03e3c84171cc9726395d85684",
    "income.csv": "99d4c883e58b21a0cfcb03832796be6755962faab9b901b487e02df31a0f0e89",
    "population.csv": "c1e1154e90db331c88b57943c7fed9ffab634791db85e4aceb517bffd6a5f1f9",
    "unemployment.csv": "28150633ee40f8c16b15d85da7ff567a49de7e56a2b31258c04d7a857ee6f38b",
}
_COLUMNS = {
    "election.csv": {"dem_2016": "democrat_votes", "gop_2016": "republican_votes"},
    "income.csv": {"MedianIncome2016": "income"},
    "population.csv": {
        "R_NET_MIG_2016": "migration_rate",
        "R_birth_2016": "birth_rate",
        "R_death_2016": "death_rate",
    },
    "education.csv": {"BachelorRate2016": "bachelor_rate"},
    "unemployment.csv": {"Unemployment_rate_2016": "unemployment"},
}


def _file(name: str) -> Path:
    return fetch(f"county/{name}", url=f"{_SOURCE}/{name}", sha256=_CHECKSUMS[name])


def _statistics(name: str) -> pd.DataFrame:
    """The wanted columns of one file, indexed by county code."""
    table = pd.read_csv(_file(name), index_col=0, thousands=",", encoding="latin-1")
    return table[list(_COLUMNS[name])].rename(columns=_COLUMNS[name])


@register(
    "county",
    about="3,217 US counties and their equivalents, linked where they share a border. `y` is the "
    "unemployment rate of 2016, in per cent. `table` holds seven raw columns on votes, income, "
    "population and education, some with gaps, and there is no `x`. `seed=` draws a 60/20/20 "
    "split.",
    licence="None stated (US public statistics and vote counts)",
    credit="Jia and Benson (2020)",
    download=True,
)
def _county(*, seed: int = 0) -> Data:
    borders = pd.read_csv(_file("adjacency.txt"), sep="\t", header=None, encoding="latin-1")
    pairs = borders[[1, 3]].ffill().to_numpy(np.int64).T
    table = pd.concat([_statistics(name).reindex(np.unique(pairs)) for name in _COLUMNS], axis=1)
    table = table.dropna(subset="unemployment")
    y = torch.from_numpy(table.pop("unemployment").to_numpy(np.float32, copy=True))
    arcs = np.stack([table.index.get_indexer(codes) for codes in pairs])
    edge_index, _ = remove_self_loops(torch.from_numpy(arcs[:, (arcs >= 0).all(0)]))
    data = Data(
        edge_index=to_undirected(edge_index, num_nodes=len(y)),
        y=y,
        node_names=[f"{code:05}" for code in table.index],
        num_nodes=len(y),
    )
    return random_split(attach_table(data, table.reset_index(drop=True)), seed=seed)
