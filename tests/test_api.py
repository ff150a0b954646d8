"""Every public function and class explains itself, with an example that runs as a doctest."""

import dataclasses
import doctest
import inspect

from tests.public import public_names


def needs_no_example(value):
    """Records are shown by the functions that return them."""
    if not inspect.isclass(value):
        return not inspect.isfunction(value)
    return dataclasses.is_dataclass(value) or issubclass(value, tuple | Exception)


def test_every_public_name_has_an_example_that_runs():
    def runs(value):
        examples = doctest.DocTestParser().get_examples(value.__doc__ or "")
        return any(not example.options.get(doctest.SKIP) for example in examples)

    names = public_names()
    assert {"gdlbook.spectral.GCNConv", "gdlbook.nodes.accuracy"} <= names.keys()
    assert [name for name, v in names.items() if not needs_no_example(v) and not runs(v)] == []
