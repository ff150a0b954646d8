"""Give each API entry a line for every argument, in the order of its signature.

Names that mean the same throughout the library are described once, in `book/api/conventions.yml`.
A docstring's own description takes their place.
"""

import inspect
import re

import yaml
from torch.nn import Module

from book._ext.chapters import ROOT

CONVENTIONS = yaml.safe_load((ROOT / "book/api/conventions.yml").read_text(encoding="utf-8"))
FIELD = re.compile(r"^:param ([\\*\w]+):(.*(?:\n +.*|\n(?=\n +))*)\n?", re.M)
# What follows the arguments: other fields, a section such as Examples, or a bare example.
AFTER = re.compile(r"^(?::(?:returns?|raises|yields)\b|\.\. (?:rubric|attribute)::|>>> )|\Z", re.M)


def parameters(obj):
    """The arguments that a caller passes."""
    if inspect.isclass(obj) and not inspect.isfunction(obj.__init__):
        return {}
    if inspect.isclass(obj) and obj.__init__.__module__.startswith("torch."):
        return {}
    found = inspect.signature(obj).parameters
    return {name: parameter for name, parameter in found.items() if name not in ("self", "cls")}


def described(obj, text):
    """Each argument's description, given the docstring after Napoleon. None if it has none."""
    own = {name.lstrip("\\*"): " ".join(about.split()) for name, about in FIELD.findall(text)}
    fields = set(re.findall(r"^\.\. attribute:: (\w+)", text, re.M))
    return {
        name: own.get(name) or CONVENTIONS["arguments"].get(name)
        for name in parameters(obj)
        if name not in fields  # a record's are listed as its attributes
    }


def complete(app, what, name, obj, options, lines):
    if what not in ("function", "class", "method"):
        return
    text = "\n".join(lines)
    if what == "method" and obj.__doc__ is None:  # not the one inherited from PyTorch
        text = CONVENTIONS["methods"].get(obj.__name__, "")
    fields = [f":param {name}: {about}" for name, about in described(obj, text).items() if about]
    text = FIELD.sub("", text)
    cut = AFTER.search(text).start()
    lines[:] = [*text[:cut].splitlines(), "", *fields, "", *text[cut:].splitlines(), ""]


def hide_torch_signature(app, what, name, obj, options, signature, returns):
    """A module with no constructor of its own takes no arguments, whatever PyTorch's declares."""
    return ("", None) if what == "class" and obj.__init__ is Module.__init__ else None


def skip_tuple_fields(app, what, name, obj, skip, options):
    """A named tuple's docstring lists its fields, which would otherwise appear twice."""
    return True if (getattr(obj, "__doc__", None) or "").startswith("Alias for field") else None


def setup(app):
    app.connect("autodoc-process-signature", hide_torch_signature)
    app.connect("autodoc-skip-member", skip_tuple_fields)
    app.connect("autodoc-process-docstring", complete, priority=600)  # after Napoleon
