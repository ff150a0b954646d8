"""What a column of the node table is taken for: numbers, dates, labels, a split, or a mere id."""

import numpy as np
import pandas as pd
import pytest

from gdlbook import read_graph
from tests.own_graph.test_layouts import advice
from tests.own_graph.test_reading import NO_EDGES, nodes, parts


def read(columns, **options):
    n = len(next(iter(columns.values())))
    return read_graph(NO_EDGES, nodes(n, **columns), **options, verbose=False)


@pytest.mark.parametrize("form", ["{}", "{} kg", "₹{}", "{} €", "US${}", "{}%", "{}m²", "{},000"])
def test_numbers_with_a_unit_or_a_stray_zero(form):
    cells = [form.format(number) for number in [*range(10, 70), "7" if "," in form else "07"]]
    data = read({"v": cells}, decimal="." if "," in form else None)
    assert (data.table["v"] / (1000 if "," in form else 1)).tolist() == [*range(10, 70), 7]


@pytest.mark.parametrize(
    "cells",
    [
        [f"{n} {'kg' if n % 2 else 'lb'}" for n in range(60)],
        [*map(str, range(59)), "12 kg"],
        [*map(str, range(59)), "₹100"],
        ["1", "2", "1,2"] * 20,
        ["1", "10", "1,10", "2,11"] * 15,
        ["1", "2,3", "1,2,3", "3"] * 15,
    ],
)
def test_doubtful_numbers_are_asked_about(cells):
    option = advice(read, {"v": cells})[-1]
    assert read({"v": cells}, **option).table["v"].tolist() == cells


def test_decimal_commas_are_named_and_ordinals_stay_names():
    data = read({"v": ["1,5", "2", "2,25"], "class": ["1st", "2nd", "1st"]})
    assert data.table.to_dict("list") == {"v": [1.5, 2, 2.25], "class": ["1st", "2nd", "1st"]}
    assert "decimal commas in 'v'" in data.summary


@pytest.mark.parametrize(
    "cells",
    [
        ["1/13/21", "2/3/21"],
        ["13.01.21", "03.02.21"],
        ["13-Jan-21", "3-Feb-21"],
        ["Jan 13, 2021", "Feb 3, 2021"],
        ["1/13/21 0:00", "2/3/21 0:00"],
    ],
)
def test_dates(cells):
    data = read({"day": cells})
    assert data.table["day"].dt.strftime("%F").tolist() == ["2021-01-13", "2021-02-03"]
    assert "dates as" in data.summary


def test_two_digit_years_stay_together_and_lakhs_are_read():
    data = read({"born": ["1/13/55", "2/14/85", "3/15/03"], "pay": ["₹1,10,000", "₹900", "₹5"]})
    assert data.table["born"].dt.year.tolist() == [1955, 1985, 2003]
    assert data.table["pay"].tolist() == [110_000, 900, 5]


def test_dates_at_the_end_of_time_and_with_two_readings():
    assert read({"day": ["0001-01-01", "2021-01-13", "9999-12-31"]}).x.T.tolist() == [[0, 0.5, 1]]
    columns = {"day": ["1/2/21"]}
    assert {read(columns, **o).table["day"][0].month for o in advice(read, columns)[:2]} == {1, 2}


@pytest.mark.parametrize(("name", "first", "step"), [("y", 1, 1), ("y", 101, 1), ("dept", 10, 10)])
def test_many_numbered_classes_are_asked_about(name, first, step):
    columns = {name: [first + step * (i % 25) for i in range(200)]}
    classes, amounts = (read(columns, target=name, **o) for o in advice(read, columns, target=name))
    assert (classes.num_classes, amounts.y.is_floating_point()) == (25, True)
    assert read({"age": [18 + i % 50 for i in range(200)]}, target="age").y.is_floating_point()


@pytest.mark.parametrize("task", [None, "classification"])
@pytest.mark.parametrize("code", [-1, -999])
def test_a_negative_code_among_classes_is_unknown(code, task):
    data = read({"y": [0, 1, 2, code] * 10}, target="y", task=task)
    assert (data.class_names, data.y[:4].tolist()) == (["0", "1", "2"], [0, 1, 2, -1])
    assert f"{code} is an unknown label" in data.summary
    assert read({"y": [-1, 1] * 10}, target="y", task=task).class_names == ["-1", "1"]


@pytest.mark.parametrize("labels", [[0, 1, -1], ["a", "b", "?"], [0.5, 1.5, -999]])
def test_a_label_that_may_be_unknown_is_asked_about(labels):
    columns = {"y": labels * 10}
    found = [read(columns, target="y", **option) for option in advice(read, columns, target="y")]
    assert [parts(data).count(-1) for data in found] == [10, 0]


def test_a_class_of_two():
    columns = {"y": list("ab") * 10 + ["c", "c"]}
    found = [read(columns, target="y", **option) for option in advice(read, columns, target="y")]
    assert [parts(data)[-2:] for data in found] == [[0, 0], [-1, -1]]


@pytest.mark.parametrize("form", ["{}_mask", "is_{}", "{}"])
@pytest.mark.parametrize("kind", [bool, int, str])
def test_mask_columns_are_the_split(form, kind):
    wanted = np.array([0, 0, 1, 2, -1] * 4)
    masks = {
        form.format(p): (wanted == i).astype(kind) for i, p in enumerate(["train", "val", "test"])
    }
    data = read({"y": list("ab") * 10} | masks, target="y")
    assert (parts(data), list(data.table)) == (wanted.tolist(), ["constant"])


def test_overlapping_masks_and_a_split_under_another_name():
    columns = {"y": list("ab") * 10, "train_mask": [1] * 20, "test_mask": [0] * 19 + [1]}
    data = read(columns, target="y", **advice(read, columns, target="y")[0])
    assert (np.bincount(parts(data)).tolist(), list(data.table)) == ([12, 4, 4], ["constant"])
    data = read({"y": list("aabb"), "Set": ["train", "val", "train", "test"]}, target="y")
    assert parts(data) == [0, 1, 0, 2]
    assert list(read({"y": list("ab") * 3, "valid": [0, 1] * 3}, target="y").table) == ["valid"]


@pytest.mark.parametrize("name", ["index", "Unnamed: 0", "customer_id", "CustomerID", "Order No."])
def test_ids_and_row_numbers_are_left_out(name):
    columns = {name: np.arange(60) + 1000, "paid": np.arange(60)}
    data = read(columns)
    assert list(data.table) == ["paid"]
    assert f"left out {name!r}" in data.summary
    assert list(read(columns, features=[name]).table) == [name]


def test_ids_in_a_numbered_index():
    table = pd.DataFrame({"size": [0.5, 0.5]}, index=[7, 3])
    data = read_graph(pd.DataFrame([[3, 7]]), table, directed=True, verbose=False)
    assert (data.node_names, data.edge_index.tolist()) == (["7", "3"], [[1], [0]])


def test_masks_are_no_features_under_any_split():
    masks = {"train_mask": [1] * 16 + [0] * 4, "test_mask": [0] * 16 + [1] * 4}
    for split in "day", "train_mask":
        data = read({"y": list("ab") * 10, "day": range(20)} | masks, target="y", split=split)
        assert (parts(data)[-4:], set(data.table) & set(masks)) == ([2] * 4, set())
