"""Get working arguments for any public function or layer by watching its docstring's example run.

That is how a new one joins the contracts without being listed.
"""

import ast
import copy
import doctest
import inspect
from dataclasses import dataclass
from unittest.mock import patch

from torch import nn

from gdlbook.training import seeded


def example_code(value):
    examples = doctest.DocTestParser().get_examples(value.__doc__ or "")
    return ast.parse("".join(example.source for example in examples))


def run_example(value, **replaced):
    """Run the example as doctest would, and return the names that it leaves."""
    names = {}
    with seeded(0):
        for statement in example_code(value).body:
            code = compile(ast.Module([statement]), f"the example of {value.__name__}", "exec")
            exec(code, names)
            names |= replaced  # over what the example has just imported
    return names


@dataclass
class Call:
    """A function, with its arguments as they were before the example called it."""

    function: object
    arguments: dict
    result: object = None
    names: dict | None = None

    def __call__(self, **changed):
        bound = inspect.BoundArguments(
            inspect.signature(self.function), copy.deepcopy(self.arguments | changed)
        )
        with seeded(0):
            return self.function(*bound.args, **bound.kwargs)


def example_call(function):
    """The last call of `function` in its own example."""
    calls = []

    def spy(*args, **kwargs):
        arguments = inspect.signature(function).bind(*args, **kwargs).arguments
        calls.append(call := Call(function, copy.deepcopy(dict(arguments))))
        call.result = function(*args, **kwargs)
        return call.result

    names = run_example(function, **{function.__name__: spy})
    assert calls, f"the example of {function.__name__} must call it"
    calls[-1].names = names
    return calls[-1]


def example_forward(kind):
    """An instance of a module class, and the arguments of its last call in the class's example."""
    calls, call = [], nn.Module.__call__

    def spy(module, *args, **kwargs):
        if isinstance(module, kind):
            calls.append((module, args, kwargs))
        return call(module, *args, **kwargs)

    with patch.object(nn.Module, "__call__", spy):
        run_example(kind)
    assert calls, f"the example of {kind.__name__} must call an instance"
    return calls[-1]
