"""Each notebook runs once, from the start of a new kernel to its last cell, solutions included.
The memory is the peak of the kernel's whole process, with Python and PyTorch."""

from pathlib import Path

import nbformat

from benchmarks.meter import Cost, peak_mb
from book._ext.chapters import read_chapters
from tools.refresh import client


def measure(table, notebook):
    runner, peaks = client(notebook), []
    runner.on_cell_executed = lambda **_: peaks.append(
        peak_mb(Path(f"/proc/{runner.km.provisioner.pid}"))
    )
    with table.once() as cost:
        runner.execute()
    return Cost(cost.seconds, peaks[-1])


def run(table):
    costs = []
    for chapter in read_chapters().values():
        costs.append(measure(table, nbformat.read(chapter.path, as_version=4)))
        table.record(chapter.title, chapter.path.name, costs[-1], check="")
    peak = max((cost.mb for cost in costs if cost.mb), default=None)
    total = Cost(sum(cost.seconds for cost in costs), peak)
    table.record(f"All {len(costs)} chapters", "one after another", total, check="")
