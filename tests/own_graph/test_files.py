"""Files as people save them give the clean file's result, or an error that names the cause."""

import re
from itertools import pairwise

import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gdlbook import read_graph

EDGES = "source,target,weight\n007,NA,1.5\nNA,c,2\nc,d,1000.25\n"
NODES = """id,income,town,joined,member,label
007,1234.5,Zürich,2024-01-15,true,yes
NA,-20.25,Ayr,2024-02-03,false,no
c,980,Zürich,2023-11-30,true,yes
d,,Ayr,2022-05-06,false,no
e,3100.75,,2021-07-21,true,
f,2999.5,Ayr,2024-03-04,false,yes
g,12.5,Ayr,2020-12-25,true,no
"""


@pytest.fixture
def read(tmp_path):
    def read(edges=EDGES, nodes=NODES, *, saved_as="utf-8", **options):
        paths = tmp_path / "edges.csv", tmp_path / "nodes.csv"
        for path, text in zip(paths, (edges, nodes), strict=True):
            path.write_bytes(text.encode(saved_as))
        return read_graph(*paths, **{"target": "label", "verbose": False} | options)

    return read


def assert_same(first, second):
    assert (first.node_names, first.class_names) == (second.node_names, second.class_names)
    for key in "x", "y", "edge_index", "edge_weight", "train_mask", "val_mask", "test_mask":
        assert torch.equal(first[key], second[key]), key
    assert (
        first.table.astype(str).to_numpy().tolist() == second.table.astype(str).to_numpy().tolist()
    )


def dates(form):
    return lambda text: re.sub(r"\d{4}-\d\d-\d\d", lambda m: f"{pd.Timestamp(m[0]):{form}}", text)


def test_the_clean_file(read):
    data = read()
    assert data.node_names == ["007", "NA", "c", "d", "e", "f", "g"]
    assert data.y.tolist() == [1, 0, 1, 0, -1, 1, 0]
    assert data.table["income"].fillna(0).tolist() == [
        1234.5,
        -20.25,
        980,
        0,
        3100.75,
        2999.5,
        12.5,
    ]
    assert data.table["joined"][1] == pd.Timestamp("2024-02-03", tz="UTC")
    assert data.table["member"].tolist() == [1, 0, 1, 0, 1, 0, 1]
    assert data.edge_weight.tolist() == [1.5, 1.5, 2, 2, 1000.25, 1000.25]


SAVINGS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "grouped thousands": lambda text: text.replace("1234.5", '"1,234.5"'),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "empty rows": lambda text: "\n,,\n" + text.replace("\n", "\n\n,,\n  \n"),
    "a title": lambda text: "Members of the club\n\n" + text,
    "padded titles": lambda text: "Members,\nMarch 2024,\n" + text,
    "a title with commas": lambda text: "Members, Ayr, March 2024\n" + text,
    "a title on two lines": lambda text: 'Members, "active\nas of 1 March, 2024\n' + text,
    "a title as wide as the header": lambda text: "a,b,c,d,e,f\n" + text,
    "comments": lambda text: (
        "# by Ann, 2024\n" + text.replace("\nc,", "\n# c, d, e, f, g, h, i\nc,")
    ),
    "a header that is a comment": lambda text: "# exported\n# " + text,
    "two joined files": lambda text: text.replace("\nc,", f"\n\ufeff{text.split()[0]}\nc,"),
    "spaces around commas": lambda text: text.replace(",", " , "),
    "old Mac line ends": lambda text: text.replace("\n", "\r"),
    "bars": lambda text: text.replace(",", "|"),
    "every cell in quotes": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "a currency": lambda text: re.sub(r"(?m)^(\w+),(-?)([\d.]+),(?=.*-)", r"\1,\2₹\3,", text),
    "a unit": lambda text: re.sub(r"(?m)^(\w+,-?[\d.]+)(?=,.*-)", r"\1 kg", text),
    "a stray zero": lambda text: text.replace(",12.5", ",012.5"),
    "short years": dates("%-m/%-d/%y"),
    "Excel's short dates": dates("%d-%b-%y"),
    "R's row names": lambda text: "".join(
        f"{i}," * bool(i) + f"{line}\n" for i, line in enumerate(text.splitlines())
    ),
    "a title with another separator": lambda text: "Ayr, 2024\n" + text.replace(",", ";"),
    "Excel's line for the separator": lambda text: "sep=,\n" + text,
    "an empty last column": lambda text: text.replace("\n", ",\n"),
    "capital headers": lambda text: re.sub(r"^.*", lambda m: m[0].upper(), text),
    "capital truth values": lambda text: text.replace("true", "TRUE"),
    "a category in two cases": lambda text: text.replace("g,12.5,Ayr", "g,12.5,AYR"),
    "separate accents": lambda text: text.replace("ü", "u\u0308", 1),
    "R's gaps": lambda text: text.replace("d,,", "d,NA,"),
    "a typographic minus": lambda text: text.replace("-20.25", "−20.25"),
    "day first": dates("%d/%m/%Y"),
    "month first": dates("%m/%d/%Y"),
    "month names": dates("%d %b %Y"),
    "pandas' row numbers": lambda text: "".join(
        f"{i or ''},{line}\n" for i, line in enumerate(text.splitlines())
    ),
}


@pytest.mark.parametrize("change", SAVINGS.values(), ids=SAVINGS)
def test_other_ways_to_save_give_the_same_graph(read, change):
    assert_same(read(change(EDGES), change(NODES)), read())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (NODES, "Members\n\n" + NODES.replace("980", "$980"), "row 6: '.980'"),
        ("town", "income", "two columns named 'income'"),
        ("980", "#DIV/0!", r"row 4: '#DIV/0!' in column 'income' is not a plain number"),
        ("980", "$980", r"row 4: '\$980' in column 'income'"),
        ("2023-11-30", "soon", "row 4: 'soon' in column 'joined' cannot be read as a date"),
        ("c,980", "c,9,80", "row 4 has a value in column 7, which has no name"),
        ("\ng,", "\n\nc,", "row 9 repeats the id 'c' of row 4"),
        ("\ng,", "\n,", "row 8 has no id"),
        ("007", "7", r"edges.csv, row 2: '007' .* not in the node table \(it has '7'"),
        ("true,\n", "true,Yes\n", "row 6: 'Yes' in column 'label' is also spelt another way"),
        (
            "true,\n",
            "true,NA\n",
            "row 6: 'NA' in column 'label' may mean that the label is unknown",
        ),
        ("true,\n", "true,yse\n", "row 6: too few labels for class 'yse'"),
        ("25,true,no\n", "25,true,no\nTotal,8307,,,,\n", "row 9 looks like a row of totals"),
        (NODES, f"Members\n{NODES}Source: the club\n", "row 10 looks like a footnote"),
        (NODES, f"{NODES}Source: the club\n", "row 9 looks like a footnote"),
        ("\nc,", "\nincome,id,town,joined,member,label\nc,", "row 4 repeats the header with its"),
        (NODES, "", "nodes.csv is empty"),
    ],
)
def test_a_damaged_node_file_is_refused_by_name(read, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(nodes=NODES.replace(old, new))


@pytest.mark.parametrize("weight", ["-2", "NaN", "inf", "", "heavy"])
def test_a_bad_weight_names_its_row(read, weight):
    edges = EDGES.replace("c,2", f"c,{weight}")
    with pytest.raises(ValueError, match=r"edges\.csv, row 3"):
        read(edges)
    assert read(edges, weight_column=False).edge_weight is None


@pytest.mark.parametrize(
    ("cell", "option", "values"),
    [
        ("1,234", "decimal", {".": 1234, ",": 1.234}),
        ("1.234", "decimal", {".": 1.234, ",": 1234}),
        (
            "01/02/2024",
            "date_format",
            {
                "%d/%m/%Y": pd.Timestamp("2024-02-01", tz="UTC"),
                "%m/%d/%Y": pd.Timestamp("2024-01-02", tz="UTC"),
            },
        ),
    ],
)
def test_two_readings_need_an_option(read, cell, option, values):
    files = "source;target\n", f"id;v\na;{cell}\n"
    with pytest.raises(ValueError, match=f"row 2: '{cell}' in column 'v' .* pass {option}="):
        read(*files, target=None)
    for choice, value in values.items():
        assert read(*files, target=None, **{option: choice}).table["v"][0] == value


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_read_and_named(read, encoding):
    data = read(saved_as=encoding)
    assert_same(data, read())
    assert {"cp1252": "Windows-1252", "utf-16": "UTF-16"}[encoding] in data.summary
    assert_same(read(saved_as=encoding, encoding=encoding), read())
    with pytest.raises(ValueError, match="is not utf-8 text; leave out encoding="):
        read(saved_as=encoding, encoding="utf-8")


def test_codes_are_categories_and_unique_text_is_left_out(read):
    rows = "".join(f"n{i},0{i % 2}1,{i % 3},person {i}\n" for i in range(40))
    data = read(
        "source,target\n", "id,zip,region,who\n" + rows, target=None, categorical=["region"]
    )
    assert {name: list(column.cat.categories) for name, column in data.table.items()} == {
        "zip": ["001", "011"],
        "region": ["0", "1", "2"],
    }
    assert "left out 'who'" in data.summary


@pytest.mark.parametrize("stem", ["n", "é" * 4, "x" * 21, "long " * 40])
def test_ids_that_outgrow_the_first_rows_are_kept_whole(read, stem):
    names = [str(i) for i in range(300)] + [f"{stem}{i}" for i in range(300)]
    edges = "source,target\n" + "".join(f"{a},{b}\n" for a, b in pairwise(names))
    data = read(edges, "id\n" + "\n".join(names), target=None, directed=True)
    assert data.node_names == names
    assert data.edge_index.tolist() == [list(range(599)), list(range(1, 600))]


def test_a_row_is_never_taken_for_the_header(read):
    data = read("a,b\nu,v\nv,w\n", "id\nu\nv\nw\n", target=None, directed=True)
    assert data.edge_index.tolist() == [[0, 1], [1, 2]]
    assert read("w,x\nu,v\nv,w\n", "id\nu\nv\nw\nx\n", target=None).num_edges == 6


NAMES = st.text(st.sampled_from("01.eENA ,;\"'\t<$=é-"), min_size=1, max_size=5)
NAMES = NAMES.map(str.strip).filter(bool)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(NAMES, min_size=2, max_size=6, unique=True), st.sampled_from(",;\t"))
def test_ids_come_back_exactly_as_written(tmp_path_factory, names, separator):
    folder = tmp_path_factory.mktemp("ids")
    tables = {"e": {"from": names[1:], "to": names[:-1]}, "n": {"id": names, "v": 1}}
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(folder / name, sep=separator, index=False, quoting=1)
    data = read_graph(folder / "e", folder / "n", directed=True, verbose=False)
    assert data.node_names == names
    assert data.edge_index.T.tolist() == [[i + 1, i] for i in range(len(names) - 1)]
