"""A graph reads back the same from every format."""

import networkx as nx
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from gdlbook import read_graph

TABLES = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "index.csv": lambda table, path: table.to_csv(path),
    "CSV.GZ": lambda table, path: table.to_csv(path, index=False),
    "csv.zip": lambda table, path: table.to_csv(path, index=False),
    "tsv.bz2": lambda table, path: table.to_csv(path, index=False, sep="\t"),
    "spaces.txt.xz": lambda table, path: table.to_csv(path, index=False, sep=" ", quoting=2),
    "unicode.txt": lambda table, path: table.to_csv(path, index=False, sep="\t", encoding="utf-16"),
    "german.csv": lambda table, path: table.to_csv(
        path, index=False, sep=";", decimal=",", encoding="cp1252", lineterminator="\r\n"
    ),
    "xlsx": lambda table, path: table.to_excel(path, index=False, startrow=2, startcol=1),
    "parquet": lambda table, path: table.to_parquet(path),
}
GRAPHS = {"graphml": nx.write_graphml, "graphml.gz": nx.write_graphml, "gexf": nx.write_gexf}
GRAPHS["gml"] = nx.write_gml
NAMES = st.one_of(
    st.integers(0, 999).map(str),
    st.sampled_from(["NA", "007", "null", "Zoë", "O'Neil, Jo", 'the "Boss"', "a;b", "€", "#tag"]),
    st.text("abéß ", min_size=1, max_size=4).map(str.strip).filter(bool),
)


@st.composite
def graphs(draw):
    names = draw(st.lists(NAMES, min_size=6, max_size=9, unique=True))
    graph = nx.DiGraph() if draw(st.booleans()) else nx.Graph()
    for i, name in enumerate(names):
        graph.add_node(name, size=draw(st.integers(-40, 40)) / 4 + 0.05, kind=["où", "là"][i % 2])
    pairs = st.tuples(st.sampled_from(names), st.sampled_from(names), st.integers(1, 20))
    graph.add_weighted_edges_from((u, v, w / 4) for u, v, w in draw(st.lists(pairs, min_size=1)))
    return graph


def assert_reads_as(data, graph):
    assert data.node_names == list(graph)
    arcs = zip(data.edge_index.T.tolist(), data.edge_weight.tolist(), strict=True)
    found = {(data.node_names[i], data.node_names[j], weight) for (i, j), weight in arcs}
    assert found == set(graph.to_directed().edges(data="weight"))
    assert [data.class_names[c] for c in data.y] == [kind for _, kind in graph.nodes(data="kind")]
    assert data.table["size"].tolist() == pytest.approx([s for _, s in graph.nodes(data="size")])


@pytest.mark.parametrize("ending", [*TABLES, *GRAPHS])
@settings(max_examples=12, derandomize=True, deadline=None)
@given(graph=graphs())
def test_a_saved_graph_reads_back_the_same(tmp_path_factory, ending, graph):
    paths = [tmp_path_factory.mktemp("saved") / f"{name}.{ending}" for name in ("edges", "nodes")]
    if ending in GRAPHS:
        GRAPHS[ending](graph, paths[0])
        data = read_graph(paths[0], target="kind", verbose=False)
    else:
        nodes = pd.DataFrame([{"id": name} | row for name, row in graph.nodes(data=True)])
        for table, path in zip((nx.to_pandas_edgelist(graph), nodes), paths, strict=True):
            TABLES[ending](table, path)
        data = read_graph(*paths, target="kind", directed=graph.is_directed(), verbose=False)
    assert_reads_as(data, graph)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    pairs=st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=1, max_size=30),
    prefix=st.sampled_from(["", "n", "user_"]),
    separator=st.sampled_from([",", ";", "\t", " ", " , ", "  "]),
    top=st.sampled_from(["", "# a, b\n", "My graph, today\n", "Edges\n\n"]),
    header=st.sampled_from(["", "source target", "id_1 id_2", "who whom"]),
)
def test_an_edge_list_loses_and_gains_no_edge(
    tmp_path_factory, pairs, prefix, separator, top, header
):
    pairs = [(f"{prefix}{u}", f"{prefix}{v}") for u, v in pairs]
    rows = [separator.join(row) for row in [header.split()] * bool(header) + pairs]
    (path := tmp_path_factory.mktemp("list") / "edges").write_text(top + "\n".join(rows))
    # These have two readings: pandas' header for unnamed columns, and a title as long as the data.
    assume(header or pairs[0] != ("0", "1"))
    assume(len(rows) > 1 or "," not in top)
    data = read_graph(path, directed=True, bipartite=False, verbose=False)
    assert {tuple(data.node_names[i] for i in arc) for arc in data.edge_index.T} == set(pairs)


def test_a_workbook_holds_both_tables(tmp_path):
    nodes = pd.DataFrame(
        {"id": [1, 2, 3], "born": pd.to_datetime(["2020-01-02", None, "2021-03-04"])}
    )
    with pd.ExcelWriter(path := tmp_path / "club.xlsx") as book:
        pd.DataFrame({"Read me": ["hello"]}).to_excel(book, sheet_name="About")
        nodes.to_excel(book, sheet_name="Nodes", index=False)
        pd.DataFrame({"from": [1], "to": ["3"]}).to_excel(book, sheet_name="Edges", index=False)
    data = read_graph(path, path, verbose=False)
    assert data.edge_index.tolist() == [[2, 0], [0, 2]]
    assert data.table["born"].equals(nodes["born"].astype(data.table["born"].dtype))
    assert "sheet 'Edges'" in data.summary


def test_networkx_keeps_its_direction_and_weights():
    graph = nx.DiGraph([("a", "b", {"Weight": 2, "source": "a survey"}), ("b", "c")])
    data = read_graph(graph, verbose=False)
    assert (data.edge_index.tolist(), data.edge_weight.tolist()) == ([[0, 1], [1, 2]], [2, 1])
    assert "ignored 'source'" in data.summary
    assert read_graph(graph, directed=False, verbose=False).num_edges == 4


@pytest.mark.parametrize("ending", ["xlsx", "xls", "parquet", "graphml", "gexf", "csv.gz", "zip"])
def test_a_damaged_file_is_named(tmp_path, ending):
    (path := tmp_path / f"edges.{ending}").write_text("from,to\na,b\n")
    with pytest.raises(ValueError, match=f"edges.{ending} cannot be"):
        read_graph(path)
    with pytest.raises(FileNotFoundError):
        read_graph(tmp_path / f"absent.{ending}")
