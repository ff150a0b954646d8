"""What can be told of a notebook's code without running it."""

import ast
import json
import subprocess
import sys


def assertions(code):
    """The `assert` statements, and the calls such as `assert_close`."""
    return [
        node
        for node in ast.walk(ast.parse(code))
        if isinstance(node, ast.Assert)
        or (isinstance(node, ast.Call) and "assert_" in ast.unparse(node.func))
    ]


def undefined_names(folder):
    """What ruff says of names that a folder's notebooks read before they are set."""
    check = ["check", "--isolated", "--no-cache", "--select=F821,F823", "--output-format=json"]
    files = sorted(folder.glob("*.ipynb"))
    run = subprocess.run([sys.executable, "-m", "ruff", *check, *files], capture_output=True)
    return [fault["message"] for fault in json.loads(run.stdout)]
