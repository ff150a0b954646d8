"""The rules that keep the library one library, read from its syntax trees."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LIBRARY = ROOT / "src/gdlbook"
TREES = {
    path.relative_to(LIBRARY).as_posix(): ast.parse(path.read_text(encoding="utf-8"))
    for path in sorted(LIBRARY.rglob("*.py"))
}
PACKAGES = {name.split("/")[0] for name in TREES if "/" in name}
BASIC = {"spectral", "message_passing"}
TOPICS = PACKAGES - BASIC - {"datasets", "figures", "own_graph"}
# What each package may import, besides itself and the core modules.
ALLOWED = dict.fromkeys(TOPICS, BASIC) | {
    "spectral": set(),
    "message_passing": {"spectral"},
    "datasets": set(),
    "figures": BASIC | TOPICS,
    "own_graph": PACKAGES,
}
PANDAS_ENGINES = {"openpyxl", "pyarrow", "xlrd"}


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def files_that_use(*names):
    return {
        file
        for file, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and ast.unparse(node).endswith(names)
    }


def test_imports_run_one_way():
    wrong = set()
    for file, tree in TREES.items():
        package = file.split("/")[0]
        used = {name.split(".")[1] for name in imports(tree) if name.startswith("gdlbook.")}
        if file != "__init__.py":
            wrong |= {(file, p) for p in used & PACKAGES - {package} - ALLOWED.get(package, set())}
    assert wrong == set()


@pytest.mark.parametrize(
    ("names", "home"),
    [
        ((".backward", ".zero_grad"), "training.py"),
        (("torch.manual_seed", "random.seed", ".fork_rng"), "training.py"),
        (("cuda.is_available", ".set_default_device"), "device.py"),
        ((".embedding_bag", "sparse.mm", ".sampled_addmm", ".sparse_csr_tensor"), "pattern.py"),
    ],
    ids=["descending", "seeding", "picking a device", "the sparse product"],
)
def test_a_shared_job_is_done_in_one_place(names, home):
    assert files_that_use(*names) == {home}


def test_every_package_that_the_library_imports_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = project["dependencies"] + project["optional-dependencies"]["pretrained"]
    declared = {re.match(r"[\w-]+", line)[0] for line in wanted}
    modules = {name.split(".")[0] for tree in TREES.values() for name in imports(tree)}
    provides = packages_distributions()
    needed = {
        provides[module][0].lower().replace("_", "-")
        for module in modules - {"gdlbook"} - sys.stdlib_module_names
    }
    assert needed | PANDAS_ENGINES == declared
