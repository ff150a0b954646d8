"""What nbval cannot see: cells that never ran, and whether it would notice a bug."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from book._ext.chapters import NOTEBOOKS, ROOT, read_chapters


@pytest.mark.parametrize("name", read_chapters())
def test_a_chapter_was_run_cleanly_from_the_top(name):
    text = (NOTEBOOKS / f"{name}.ipynb").read_text(encoding="utf-8")
    code = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    for output in (output for cell in code for output in cell["outputs"]):
        assert output["output_type"] != "error"
        assert output.get("name") != "stderr"
    assert "vnd.jupyter.widget" not in text
    assert re.search(r"\*\*Run time\.\*\* About [1-9]\d* seconds", text)


def test_a_planted_bug_fails_a_chapter(tmp_path):
    library = shutil.copytree(ROOT / "src/gdlbook", tmp_path / "gdlbook")
    source = library / "propagation/correct_smooth.py"
    right = source.read_text(encoding="utf-8")
    assert right.count("targets - base[nodes]") == 1
    source.write_text(right.replace("targets - base[nodes]", "base[nodes] - targets"), "utf-8")
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-x", "--nbval-lax", "nbs/08_correct_and_smooth.ipynb"],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 1
    assert "AssertionError" in run.stdout


def test_importing_the_library_loads_no_heavy_extras():
    code = "import gdlbook, sys; print({'catboost', 'geoopt', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
