"""Every public function takes graphs and options in the same way."""

import inspect
import re
from collections import Counter

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Data

from gdlbook.graph import as_graph
from tests.contracts.examples import example_call
from tests.public import public_objects

CALLABLES = public_objects(lambda v: inspect.isfunction(v) or "__init__" in vars(v))
OTHER_SPELLINGS = {"learning_rate", "rate", "penalty", "decay", "hidden_channels"}


def graph_arguments(value):
    """The names of the arguments that are declared to take a `Graph`."""
    declared = inspect.signature(value).parameters.items()
    return [
        name
        for name, parameter in declared
        if re.search(r"(gdlbook\.graph\.|^|\| )Graph(Like)?\b", str(parameter.annotation))
        and "Callable" not in str(parameter.annotation)
    ]


ON_GRAPHS = {
    name: value
    for name, value in CALLABLES.items()
    if not hasattr(value, "__dataclass_fields__") and graph_arguments(value)
}


@pytest.mark.parametrize("function", ON_GRAPHS.values(), ids=ON_GRAPHS)
def test_a_graph_may_be_a_graph_a_data_or_an_edge_index(function):
    call = example_call(function)
    for name in set(graph_arguments(function)) & set(call.arguments):
        graph = as_graph(call.arguments[name])
        arcs, weight, n = graph.edge_index, graph.edge_weight, graph.num_nodes
        forms = [Data(edge_index=arcs, edge_weight=weight, num_nodes=n)]
        if (weight == 1).all() and arcs.numel() and arcs.max() == n - 1:
            forms.append(arcs)
        expected = call(**{name: graph})
        for form in forms:
            found = call(**{name: form})
            assert type(found) is type(expected)
            if isinstance(expected, torch.Tensor):
                assert_close(found, expected)


def test_an_option_has_one_name():
    options = {name: set(inspect.signature(value).parameters) for name, value in CALLABLES.items()}
    assert {name: found for name, own in options.items() if (found := own & OTHER_SPELLINGS)} == {}


def test_a_public_name_has_one_meaning():
    names = Counter(value.__name__ for value in public_objects(lambda _: True).values())
    assert [name for name, count in names.items() if count > 1] == []
