"""Every public function and class explains itself and its arguments, with an example to copy."""

import dataclasses
import doctest
import inspect
import re
from annotationlib import Format, get_annotations

import pytest
from sphinx.ext.napoleon import NumpyDocstring

from book._ext.arguments import CONVENTIONS, FIELD, complete, described, parameters
from tests.public import public_names, public_objects

SHAPE = re.compile(r"``\(.*?\)``|\bshape|\b0-d\b")
PUBLIC = public_objects(lambda value: True)


def members(value):
    """A function, or a class and the methods and properties that its entry lists."""
    yield value
    for name, member in vars(value).items() if inspect.isclass(value) else ():
        member = getattr(value, name) if isinstance(member, classmethod | staticmethod) else member
        if name in ("propagate", "collect"):  # PyG adds these once a layer has been made
            continue
        if not name.startswith("_") and (inspect.isroutine(member) or isinstance(member, property)):
            yield member


def converted(value):
    return str(NumpyDocstring(inspect.cleandoc(value.__doc__ or "")))


def needs_no_example(value):
    """Records are shown by the functions that return them."""
    if not inspect.isclass(value):
        return not inspect.isfunction(value)
    return dataclasses.is_dataclass(value) or issubclass(value, tuple | Exception)


def test_every_public_name_has_an_example():
    names = public_names()
    assert {"gdlbook.spectral.GCNConv", "gdlbook.nodes.accuracy"} <= names.keys()
    assert [n for n, v in names.items() if not needs_no_example(v) and ">>>" not in v.__doc__] == []


@pytest.mark.parametrize("name", PUBLIC)
def test_an_example_is_one_block_that_runs_to_its_end(name):
    """The copy button takes one block. The doctests run it, in an empty namespace."""
    for member in members(PUBLIC[name]):
        text = inspect.cleandoc(member.__doc__ or "")
        assert len(re.findall(r"\n\n *>>>", text)) <= 1, member
        for example in doctest.DocTestParser().get_examples(text):
            assert example.exc_msg is None, example.source
            assert not example.options.get(doctest.SKIP), example.source


@pytest.mark.parametrize("name", PUBLIC)
def test_every_argument_is_described_by_itself_and_a_tensor_has_its_shape(name):
    faults = []
    for member in members(PUBLIC[name]):
        label = getattr(member, "__qualname__", None) or getattr(member, "__name__", member)
        if not member.__doc__ and member.__name__ not in CONVENTIONS["methods"]:
            faults.append(f"{label} has no docstring")
        if not callable(member):
            continue
        text = converted(member)
        own = [" ".join(about.split()) for _, about in FIELD.findall(text)]
        if len(set(own)) < len(own):
            faults.append(f"{label} gives one description to several arguments")
        listed = {argument.lstrip("\\*") for argument, _ in FIELD.findall(text)}
        faults += [f"{label} has no argument {a}" for a in listed - parameters(member).keys()]
        function = member.__init__ if inspect.isclass(member) else member
        kinds = get_annotations(function, format=Format.STRING)
        for argument, about in described(member, text).items():
            if not about:
                faults.append(f"{label} does not describe {argument}")
            elif re.match(r"Tensor\b|Features\b", kinds.get(argument, "")) and not SHAPE.search(
                about
            ):
                faults.append(f"{label} gives no shape for {argument}")
    assert faults == []


def test_shared_descriptions_fill_the_gaps_in_the_order_of_the_signature():
    def train(lr, x, hidden):
        """Train.

        Parameters
        ----------
        hidden
            The width
            of the head.
        x
            Features.

        Examples
        --------
        >>> 1
        """

    lines = converted(train).splitlines()
    complete(None, "function", "train", train, None, lines)
    assert [line for line in lines if line] == [
        "Train.",
        ":param lr: The learning rate.",
        ":param x: Features.",
        ":param hidden: The width of the head.",
        ".. rubric:: Examples",
        ">>> 1",
    ]
