"""The library as a user installs it, from a wheel or a git URL, away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]
USE = """
import sys
import gdlbook
from gdlbook import compare, datasets, results
from gdlbook.figures.display import interactive_page

assert gdlbook.__file__.startswith(sys.prefix), gdlbook.__file__
for name, entry in datasets.CATALOGUE.items():
    assert entry.download or datasets.load(name) is not None
assert "<svg" in interactive_page("spreading", {})
assert len(results.accuracy_table("gcn"))
report = compare(datasets.block_model(120))
assert len(report.scores) > 5 and len(report.predictions) == 120
"""


def run(*command, cwd):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("GDLBOOK")}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository of what a build reads."""
    folder = tmp_path_factory.mktemp("source")
    for name in "src", "benchmarks/results":
        shutil.copytree(ROOT / name, folder / name)
    for name in "pyproject.toml", "README.md", "LICENSE", ".gitignore":
        shutil.copy(ROOT / name, folder)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in ["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Source"]:
        run("git", *step, cwd=folder)
    return folder


def new_environment(folder):
    """An environment that borrows our dependencies, but not our editable copy of the library."""
    venv.create(folder, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
    Path(paths["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return Path(paths["scripts"], "python")


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_works_away_from_the_checkout(source, tmp_path, route):
    python, package = new_environment(tmp_path / "env"), f"git+{source.as_uri()}"
    if route == "wheel":
        run(*PIP, "wheel", *OFFLINE, source, cwd=tmp_path)
        (package,) = tmp_path.glob("gdlbook-*.whl")
    run(python, *PIP[1:], "install", "--ignore-installed", *OFFLINE, package, cwd=tmp_path)
    run(python, "-c", USE, cwd=tmp_path)
    # Away from conftest.py, nbval would forgive a failing check its tag.
    text = (ROOT / "nbs/04_graph_fourier.ipynb").read_text(encoding="utf-8")
    notebook = tmp_path / "chapter.ipynb"
    notebook.write_text(text.replace('"raises-exception"', '"binding"'), encoding="utf-8")
    run(python, "-m", "pytest", "--nbval-lax", "--nbval-current-env", notebook, cwd=tmp_path)
