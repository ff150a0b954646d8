"""Edge lists as they are found: with or without a header, and with ids in several spellings."""

import ast
import re

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from gdlbook import read_graph

PATH = {("0", "1"), ("1", "2"), ("2", "3")}
TRIANGLE = {("a", "b"), ("b", "c"), ("c", "a")}
PEOPLE = {("Ann", "Bob"), ("Cy", "Di"), ("Di", "Ed")}


@pytest.fixture
def read(tmp_path):
    def read(edges, nodes=None, **options):
        paths = []
        for name, text in ("edges.txt", edges), ("nodes.txt", nodes):
            paths.append(None if text is None else tmp_path / name)
            if text is not None:
                paths[-1].write_text(text, encoding="utf-8")
        return read_graph(*paths, **{"directed": True, "verbose": False} | options)

    return read


def named_arcs(data):
    return {(data.node_names[i], data.node_names[j]) for i, j in data.edge_index.T.tolist()}


def advice(read, *files, **options):
    """Each option that the error offers, as keywords."""
    with pytest.raises(ValueError, match="=") as error:
        read(*files, **options)
    offers = re.findall(r"(\w+)=('[^']*'|True|False|\[[^]]*\]|\([^)]*\))", str(error.value))
    return [{name: ast.literal_eval(value)} for name, value in offers]


@pytest.mark.parametrize(
    ("text", "arcs", "guess"),
    [
        ("0 1\n1 2\n2 3\n", PATH, "separated by spaces; no header"),
        ("  0   1\n  1   2 \n  2   3", PATH, "no header"),
        ("0,1\n1,2\n2,3\n", PATH, "no header"),
        ("4\n0 1\n1 2\n2 3\n", PATH, "1 title row"),
        (
            "# A graph, x\n# Nodes: 4\n# FromNodeId\tToNodeId\n0\t1\n1\t2\n2\t3\n",
            PATH,
            "2 comments",
        ),
        ("# A graph\n# Nodes: 4 Edges: 3\n#\n0\t1\n1\t2\n2\t3\n", PATH, "3 comments; no header"),
        ("% sym unweighted\n% 3 4 4\n0 1\n1 2\n2 3\n", PATH, "2 comments"),
        ("Roads from town to town\n0 1\n1 2\n2 3\n", PATH, "1 title row"),
        ("a\tlikes\tb\nb\tlikes\tc\nc\thates\ta\n", TRIANGLE, "to the third"),
        ("source;target\n0;1,0\n1;2,0\n2;3,0\n", PATH, "one node"),
        ("id,caller,callee\n1,0,1\n2,1,2\n3,2,3\n4,2,3\n", PATH, "'caller' to 'callee'"),
        (
            "% bip unweighted\n1 1\n1 2\n",
            {("left 1", "right 1"), ("left 1", "right 2")},
            "bipartite",
        ),
        ("#made by hand\n0 1\n1 2\n2 3\n", PATH, "1 title row"),
        (
            "0.000000000000000000e+00 1.000000000000000000e+00\n0.0 1\n1 2.0\n2 3\n",
            PATH,
            "one node",
        ),
        ("a , b\nb , c\nc , a\n", TRIANGLE, "no header"),
        ("from,to\na ,b\nb,c\u00a0\n c,\ta\n", TRIANGLE, ""),
        ("from,to\na,b\nfrom,to\nb,c\nFROM,TO\nc,a\n", TRIANGLE, "2 repeated headers"),
        ("who,whom\na,b\nwho,whom\nb,c\nc,a\n", TRIANGLE, "1 repeated header"),
        ("from,to\na,b\n# so far, so good, then\nb,c\nc,a\n", TRIANGLE, "1 comment"),
        ("from,to\n#a,b\n#c,#a\n", {("#a", "b"), ("#c", "#a")}, ""),
        ("id_1,id_2\n0,1\n1,2\n2,3\n", PATH, "from 'id_1' to 'id_2'"),
        ("when,src_id,dst_id\n9,0,1\n9,1,2\n9,2,3\n", PATH, ""),
        (":TYPE,:END_ID(P),:START_ID(P)\nx,1,0\nx,2,1\nx,3,2\n", PATH, "':START_ID(P)' to"),
        ("node1 node2 note\nn0 n1 x\nn2 n3 y\n", {("n0", "n1"), ("n2", "n3")}, "'node1' to"),
        ("n0,n1\nn2,n3\n", {("n0", "n1"), ("n2", "n3")}, "no header"),
        ("Person,Friend\nAnn,Bob\nCy,Di\nDi,Ed\n", PEOPLE, "from 'Person' to 'Friend'"),
        ("wer;wen\nAnn;Bob\nCy;Di\nDi;Ed\n", PEOPLE, "from 'wer' to 'wen'"),
        ("Friends, 2024\nwer,wen\nAnn,Bob\nCy,Di\nDi,Ed\n", PEOPLE, "1 title row"),
        ("Friends, 2024\nDi,Ed\nAnn,Bob\nCy,Di\n", PEOPLE, ""),
        ("Cy,Di\nAnn,Bob\nDi,Ed\n", PEOPLE, "no header"),
        (",a,b\n0,0,1\n1,1,2\n2,2,3\n", PATH, "from 'a' to 'b'"),
        ("0,1\nAnn,Bob\nCy,Di\nDi,Ed\n", PEOPLE, "from '0' to '1'"),
        ("from,to\n1.10,1.1\n007,7\n", {("1.10", "1.1"), ("007", "7")}, "are different nodes"),
        ("0 1 {}\n1 2 {}\n2 3 {}\n", PATH, ""),
    ],
)
def test_edge_lists(read, text, arcs, guess):
    data = read(text)
    assert named_arcs(data) == arcs
    assert set(data.node_names) == {name for arc in arcs for name in arc}
    assert guess in data.summary


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("0 1 0.5\n1 2 2\n2 3 4\n", [0.5, 2, 4]),
        ("0 1 {'weight': 0.5}\n1 2 {'weight': 2}\n", [0.5, 2]),
        ("parent,child,Edge Weight\na,b,0.5\nb,c,2\n", [2, 0.5]),
        ("0 1 1082040961\n1 2 1082155839\n", None),
    ],
)
def test_weights(read, text, weights):
    found = read(text).edge_weight
    assert found is weights or sorted(found.tolist()) == sorted(weights)


def test_a_first_row_that_may_be_either_is_asked_about(read):
    text = "Ann,Bob\nCy,Di\nDi,Ed\n"
    assert [read(text, **option).num_edges for option in advice(read, text)] == [2, 3]
    assert named_arcs(read(text, "name\nAnn\nBob\nCy\nDi\nEd\n")) == PEOPLE


@pytest.mark.parametrize(
    "row", ["#checked, twice", "# so far, a", "src,dst", "---,---", "Total,", "(2 rows)", "a,NULL"]
)
def test_a_row_that_may_be_no_edge_is_asked_about(read, row):
    text = f"from,to\na,b\nb,c\nc,a\n{row}\n"
    dropped, added = (read(text, **option) for option in advice(read, text))
    assert (named_arcs(dropped), dropped.num_nodes) == (TRIANGLE, 3)
    assert added.num_nodes > 3


def test_what_pandas_saves_from_an_unnamed_table_is_asked_about(read):
    table = pd.DataFrame([[5, 6], [6, 7], [7, 8]])
    for text in table.to_csv(index=False), table.to_csv(header=False):
        assert read(text, **advice(read, text)[0]).node_names == list("5678")


def test_a_cell_may_start_as_a_comment_does(read):
    data = read("from,to\n", "# of street,id\nx,0\n# 12 Main St,1\n")
    assert data.table["# of street"].tolist() == ["x", "# 12 Main St"]
    with pytest.raises(ValueError, match="row 3 looks like a comment"):
        read("from,to\n", "id,town\na,Ayr\n# so far, so good\nb,Ayr\n")


def test_node_files_without_a_header_or_without_ids(read):
    labels = "".join(f"{i} {i % 2}\n" for i in range(8))
    assert read("0 1\n1 2\n", labels, target=1).y.tolist() == [0, 1] * 4
    data = read("0 1\n1 2\n", "size,kind\n" + "0.5,a\n0.5,b\n" * 4, target="kind")
    assert data.node_names == list("01234567")
    assert "rows' numbers" in data.summary
    assert read("from,to\n", "id\nAda King\nAlan Turing\n").node_names == [
        "Ada King",
        "Alan Turing",
    ]


def test_quotes_swallow_no_row(read):
    rows = ['a\t"Big Al', "b\tBo", 'c\t"Tiny Cy', 'd\tDi 5"', "e\tEd"]
    for chosen in rows, rows[:2] + rows[3:], rows[:2]:
        data = read("from,to\n", "\n".join(["id\tnick", *chosen]))
        assert data.table["nick"].tolist() == [row[2:] for row in chosen]
    with pytest.raises(ValueError, match="line 2: a quote opens here"):
        read("from,to\n", 'id,nick\na,"Big Al\nb,"Bo, Jr"\nc,Cy\n')
    with pytest.raises(ValueError, match="line 2: a quote opens here"):
        read("from,to\n", 'id,nick\na,"Big Al\nb,Bo\nc,Cy 5"\n')
    data = read("from,to\n", 'id,note\na,"one,\n# two"\nb,x\n')
    assert data.table["note"].tolist() == ["one,\n# two", "x"]


def test_a_taxonomy_is_both_tables(read):
    text = "id\tparent\tName (1st, 2nd, Last)\nroot\t\tR\nleaf\troot\tL\nlone\t\tL\n"
    (option,) = advice(read, text, text)
    for nodes in text, None:
        data = read(text, nodes, **option)
        assert (data.node_names, named_arcs(data)) == (["root", "leaf", "lone"], {("leaf", "root")})


def test_edges_that_name_unknown_nodes(read):
    files = "from,to\na,b\nb,z\n", "id,size\na,1\nb,2\n"
    dropped, added = (read(*files, **option) for option in advice(read, *files))
    assert (dropped.node_names, dropped.num_edges) == (["a", "b"], 1)
    assert (added.node_names, added.num_edges) == (["a", "b", "z"], 2)
    assert added.table["size"].fillna(0).tolist() == [1, 2, 0]
    assert "dropped 1 row" in dropped.summary
    assert "added 1 node" in added.summary


def test_the_ids_are_the_column_that_the_edges_use(read):
    nodes = "id,name,age\n1,Ann,30\n2,Bob,40\n3,Cy,30\n"
    data = read("from,to\nAnn,Cy\n", nodes)
    assert (data.node_names, list(data.table)) == (["Ann", "Bob", "Cy"], ["age"])
    assert "ids in 'name'" in data.summary
    files = "from,to\n0,1\n1,2\n", "id,row\n1,0\n2,1\n3,2\n"
    assert read(*files, **advice(read, *files)[0]).node_names == ["0", "1", "2"]
    assert read("from,to\n2.0,2\n", "id\n2\n2.0\n").edge_index.tolist() == [[1], [0]]
    assert read("from,to\n2.0,3\n", "id\n2\n3\n").edge_index.tolist() == [[0], [1]]


def test_two_kinds_of_node_with_the_same_numbers(read):
    arcs = {("user 1", "film 1"), ("user 1", "film 2"), ("user 2", "film 1")}
    assert named_arcs(read("user,film\n1,1\n1,2\n2,1\n")) == arcs
    assert read("userId,movieId,stars\n1,2,5\n2,3,4\n").num_nodes == 4
    assert read("user,friend\n1,1\n1,2\n").num_nodes == 2
    assert read("user,film\nAnn,Jaws\n").node_names == ["Ann", "Jaws"]
    for text in "plant,bee\n1,1\n1,2\n", "drug,gene\n1,1\n1,2\n", "drug,target\n1,1\n1,2\n":
        assert [read(text, **option).num_nodes for option in advice(read, text)] == [3, 2]
    data = read("user,film\n1,1\n2,1\n", "film_id,year\n1,1975\n2,1980\n")
    assert data.node_names == ["film 1", "film 2", "user 1", "user 2"]
    assert data.table["year"].fillna(0).tolist() == [1975, 1980, 0, 0]
    files = "user,film\n1,1\n2,1\n", "id\n1\n2\n"
    assert read(*files, **advice(read, *files)[0]).num_nodes == 2


def test_gephis_directions(read):
    text = "Source,Target,Type,Weight\na,b,Directed,2\nb,c,{},3\n"
    assert named_arcs(read(text.format("Directed"), directed=None)) == {("a", "b"), ("b", "c")}
    mixed = read(text.format("Undirected"), directed=None)
    assert named_arcs(mixed) == {("a", "b"), ("b", "c"), ("c", "b")}
    assert sorted(mixed.edge_weight.tolist()) == [2, 3, 3]
    assert read(text.format("Directed"), directed=False).num_edges == 4


def test_three_unknown_columns_need_the_option_that_is_offered(read):
    text = "giver,taker,sum\n0,1,5\n1,2,6\n2,3,7\n"
    assert named_arcs(read(text, **advice(read, text)[0])) == PATH
    assert named_arcs(read("giver,taker,sum\na,b,5\nb,c,6\nc,a,7\n")) == TRIANGLE


MATRIX = nx.to_pandas_adjacency(nx.gnm_random_graph(30, 60, seed=0, directed=True))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"nodes": [' + '{"id": 1}, ' * 20_000 + "]}", "but JSON"),
        ("[[0, 1], [1, 2]]", "but JSON"),
        ("<!DOCTYPE html><p>Not found", "XML or HTML"),
        ("%%MatrixMarket matrix\n3 3 1\n1 2\n", "Matrix Market"),
        (MATRIX.to_csv(), "adjacency matrix"),
        (MATRIX.to_csv(index=False), "adjacency matrix"),
        (MATRIX.to_csv(index=False, header=False, sep=" "), "adjacency matrix"),
        (MATRIX.rename(index="n{}".format, columns="n{}".format).to_csv(), "adjacency matrix"),
        (MATRIX.add_prefix("n").to_csv(index=False), "adjacency matrix"),
        (pd.DataFrame(1 - np.eye(3)).to_csv(index=False, header=False), "adjacency matrix"),
        ("0,1,2,3,4\n1,2,3,4,0\n", "transposed"),
        ("0 1 2 3\n1 2\n2 3\n", "read_adjlist"),
        ("a,b\0\n", "is not text"),
        ("# nothing\n\n", "is empty"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_no_edge_list_is_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_the_ends_in_a_wide_file_without_a_header_are_not_guessed(read):
    text = "BA,410,0,1,x\nBA,410,1,2,y\nLH,411,2,3,y\n"
    with pytest.raises(ValueError, match="may not be the ends"):
        read(text)
    assert named_arcs(read(text, edge_columns=(2, 3))) == PATH


def test_the_advice_for_a_matrix_works(tmp_path):
    for options in {}, {"index": False}, {"index": False, "header": False}:
        MATRIX.to_csv(path := tmp_path / "matrix.csv", **options)
        with pytest.raises(ValueError, match="adjacency matrix") as error:
            read_graph(path)
        load = re.search(r"pandas\.read_csv\(.*?\)", str(error.value))[0]
        m = eval(load, {"pandas": pd, "path": path})
        graph = nx.from_pandas_adjacency(m.set_axis(m.index, axis=1), create_using=nx.DiGraph)
        assert read_graph(graph, verbose=False).num_edges == 60
