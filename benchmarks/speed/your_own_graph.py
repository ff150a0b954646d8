"""Synthetic graphs with four classes and a mean degree of 20, saved as two CSV files with text ids
and shuffled edges. Our time covers parsing, every check, the split, the encoding and two-way edges.
The peer is the fastest recipe by hand that we found: `pandas.read_csv`, `Index.get_indexer` from
id to number, and PyG's `to_undirected`, with no checks, split or encoding. `compare` has no peer.
It runs with its defaults on graphs with 16 features, once its libraries have been loaded."""

import tempfile
import uuid
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch_geometric.utils import to_undirected

from benchmarks.speed_table import agreement
from benchmarks.workloads import synthetic
from gdlbook import compare, read_graph
from gdlbook.own_graph import to_tables

CASES = {
    "50,000 edges, 2 columns": (5_000, {}),
    "1,000,000 edges, 2 columns": (100_000, {}),
    "500,000 edges with hubs, 36-character ids": (50_000, {"hubs": True, "long_ids": True}),
    "30,000 edges, 200 columns": (3_000, {"features": 200}),
}
graph = partial(synthetic, degree=20, homophily=0.5)


def save(folder, nodes, features=2, hubs=False, long_ids=False):
    data, rng = graph(nodes, features=features, hubs=hubs), np.random.default_rng(0)
    if long_ids:
        data.node_names = [str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(nodes)]
    edge_table, node_table = to_tables(data)
    edge_table.sample(frac=1, random_state=0).to_csv(folder / "edges.csv", index=False)
    node_table.drop(columns="split").to_csv(folder / "nodes.csv", index=False)


def ours(folder):
    return read_graph(folder / "edges.csv", folder / "nodes.csv", target="label", verbose=False)


def by_hand(folder):
    nodes = pd.read_csv(folder / "nodes.csv", dtype={"id": object})
    edges = pd.read_csv(folder / "edges.csv", dtype=object, na_filter=False)
    names = pd.Index(nodes["id"], dtype=object)
    ends = np.stack([names.get_indexer(column) for _, column in edges.items()])
    return to_undirected(torch.from_numpy(ends))


def reading(folder, edges):
    save(folder, edges // 10)
    return partial(ours, folder)


def comparing(nodes, methods=None):
    return partial(compare, graph(nodes), methods=methods)


def run(table):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for case, (nodes, options) in CASES.items():
            save(folder, nodes, **options)
            check = agreement(ours(folder).edge_index.flip(0), by_hand(folder), tolerance=0)
            peers = {"pandas and PyG, unchecked": partial(by_hand, folder)}
            table.add("read_graph", case, partial(ours, folder), peers, check=check)
        table.growth(
            "read_graph", partial(reading, folder), 10**6, unit="edges", complexity=r"m \log m"
        )

    comparing(30, ["BGNN", "C&S"])()  # loads the libraries
    for nodes in 3_000, 100_000:
        work = comparing(nodes)
        with table.once() as cost:
            report = work()
        assert report.graph_helped
        best = report.scores["test"][report.winner]
        check = f"{len(report.scores)} methods; {report.winner} wins with {best:.0f}%"
        table.record("compare", f"{nodes:,} nodes, {10 * nodes:,} edges", cost, check=check)
    for method, methods in ("compare, defaults", None), ("compare, C&S and GCN", ["C&S", "GCN"]):
        prepare = partial(comparing, methods=methods)
        table.growth(method, prepare, 3_000, unit="nodes", complexity="nd + m")
