"""The library's public names, which the API pages and the contracts must cover."""

import ast
import importlib
import inspect
import json
import pkgutil
from functools import cache
from pathlib import Path

import gdlbook

# These draw one chapter's figures, and are no part of the interface.
CHAPTER_DRAWINGS = {
    f"gdlbook.figures.{name}"
    for name in ("graph_distance", "hyperplanes", "kernels", "kinship", "matches", "motifs")
}


@cache
def public_names():
    """By dotted name: what the top modules and the figure modules offer, or chapters import."""
    found = {}
    for info in pkgutil.walk_packages(gdlbook.__path__, "gdlbook."):
        parent, _, last = info.name.rpartition(".")
        if parent in ("gdlbook", "gdlbook.figures") and not last.startswith("_"):
            module = importlib.import_module(info.name)
            found |= {f"{info.name}.{name}": getattr(module, name) for name in _offered(module)}
    for module, name in _imported_by_chapters():
        value = getattr(importlib.import_module(module), name, None)
        if inspect.isfunction(value) or inspect.isclass(value):
            found[f"{module}.{name}"] = value
    return {name: v for name, v in found.items() if name.rpartition(".")[0] not in CHAPTER_DRAWINGS}


def public_objects(wanted):
    """The public functions and classes for which `wanted` holds, each by its shortest name."""
    found = {}
    for name, value in sorted(public_names().items(), key=lambda item: len(item[0])):
        if (inspect.isfunction(value) or inspect.isclass(value)) and wanted(value):
            found.setdefault(value, name.removeprefix("gdlbook."))
    return {name: value for value, name in sorted(found.items(), key=lambda item: item[1])}


def _offered(module):
    if hasattr(module, "__all__"):
        return module.__all__
    return [
        name
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", None) == module.__name__
        if inspect.isfunction(value) or inspect.isclass(value)
    ]


def _imported_by_chapters():
    for path in (Path(__file__).parents[1] / "nbs").glob("*.ipynb"):
        cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
        code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("gdlbook"):
                yield from ((node.module, alias.name) for alias in node.names)
