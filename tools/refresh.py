"""Re-execute notebooks in place, and write the measured time into each one's opening box."""

import argparse
import os
import re
import sys
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient

sys.path.insert(0, str(Path(__file__).parents[1]))  # when run as a script

from book._ext.chapters import NOTEBOOKS, read_chapters
from gdlbook import results
from tools.tidy import tidy

RUN_TIME = re.compile(r"(?<=\*\*Run time\.\*\* About )\d+(?= seconds)")


def client(notebook, *, stop_at_checks=True):
    """What runs a chapter: a new kernel, whose outputs hold no progress bars or time stamps."""
    os.environ["TQDM_DISABLE"] = "1"
    return NotebookClient(
        notebook,
        kernel_name="python3",
        record_timing=False,
        coalesce_streams=True,
        force_raise_errors=stop_at_checks,
        resources={"metadata": {"path": NOTEBOOKS}},
    )


def refresh(path, *, seconds=None):
    """Run a chapter and save it; or, given the seconds that it takes, only write those in."""
    notebook = nbformat.read(path, as_version=4)
    if seconds is None:
        start = time.perf_counter()
        client(notebook).execute()
        seconds = time.perf_counter() - start
    for cell in notebook.cells:
        cell.source = RUN_TIME.sub(str(5 * max(1, round(seconds / 5))), cell.source)
    nbformat.write(notebook, path)
    tidy(path)
    print(f"{path.stem}: {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    chapters = read_chapters()
    known = {key: c.path for c in chapters.values() for key in (c.name, c.topic)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chapters", nargs="*", help="with or without numbers; all by default")
    parser.add_argument(
        "--time-only", action="store_true", help="run nothing; copy the times from `make speed`"
    )
    args = parser.parse_args()
    names = [Path(name).stem for name in args.chapters] or list(chapters)
    if unknown := set(names) - set(known):
        parser.error(f"no chapter {', '.join(sorted(unknown))}; choose from {', '.join(chapters)}")
    os.environ["GDLBOOK_DEVICE"] = "cpu"  # committed outputs come from a CPU
    timed = results.read("speed/chapters")["rows"] if args.time_only else []
    seconds = {row["case"]: row["seconds"] for row in timed}
    for path in map(known.get, names):
        refresh(path, seconds=seconds[path.name] if args.time_only else None)
