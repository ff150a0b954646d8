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
# The table in the library's README lists the floors from the top down.
ROWS = (LIBRARY / "README.md").read_text(encoding="utf-8").splitlines()[2:6]
OWN_DATA, TOPICS, TASKS, CORE = (re.findall(r"`(\w+)`", row.split("|")[2]) for row in ROWS)
ASIDE = ["datasets", "figures", "results"]
ALLOWED = (
    dict.fromkeys(CORE, CORE)
    | dict.fromkeys([*TASKS, "datasets", "results"], CORE + TASKS)
    | {topic: CORE + TASKS + TOPICS[: min(i, 2)] for i, topic in enumerate(TOPICS)}
    | dict.fromkeys([*OWN_DATA, "figures"], CORE + TASKS + TOPICS + ASIDE)
)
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


def test_every_module_is_on_a_floor():
    assert {re.split(r"/|\.py", file)[0] for file in TREES} == {"__init__", *ALLOWED}


def test_imports_run_one_way():
    wrong = set()
    for file, tree in TREES.items():
        home = re.split(r"/|\.py", file)[0]
        used = {name.split(".")[1] for name in imports(tree) if name.startswith("gdlbook.")}
        if home != "__init__":
            wrong |= {(file, other) for other in used - {home, *ALLOWED[home]}}
    assert wrong == set()


@pytest.mark.parametrize(
    ("names", "home"),
    [
        ((".backward", ".zero_grad"), "training/optimizers.py"),
        (("clip_grad_norm_", ".lr_scheduler"), "training/optimizers.py"),
        (("torch.manual_seed", "random.seed", ".fork_rng"), "training/runs.py"),
        (("cuda.is_available", ".set_default_device"), "device.py"),
        ((".embedding_bag", "sparse.mm", ".sampled_addmm"), "sparse/_pattern.py"),
        ((".inference_mode",), "_cache.py"),
    ],
    ids=["descending", "schedules", "seeding", "picking a device", "the sparse product", "caching"],
)
def test_a_shared_job_is_done_in_one_place(names, home):
    assert files_that_use(*names) == {home}


def test_optimisers_come_from_one_helper_and_no_rate_is_hard_coded():
    wrong = []
    for file, tree in TREES.items():
        for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
            fixed = any(k.arg == "lr" and isinstance(k.value, ast.Constant) for k in call.keywords)
            name = ast.unparse(call.func)
            if re.search(r"(Adam|AdamW|SGD)$", name) or (name == "make_optimizer" and fixed):
                wrong.append(f"{file}:{call.lineno}")
    assert wrong == []


def test_the_sparse_pattern_stays_inside_the_core():
    users = {file for file, tree in TREES.items() if any("._pattern." in n for n in imports(tree))}
    assert users | files_that_use(".pattern") <= {"graph.py", "sparse/matrix.py"}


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
