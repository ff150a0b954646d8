"""Find the operations that would make a GPU wait for the host, without needing a GPU."""

import traceback
from collections import Counter
from pathlib import Path

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

import gdlbook

LIBRARY = str(Path(gdlbook.__file__).parent)
COPIES = {"tolist", "numpy", "cpu", "__array__"}
TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
HELPERS = {"_read", "<listcomp>"}  # counted as part of their caller
INDEXING = {"index", "index_put", "index_put_"}


def host_reads(work):
    """Count, by "file:function" of the library, the values that work() brings to the host.

    Those are copies, numbers read from tensors, and results whose shape depends on values.
    """
    found = Counter()

    def note():
        for frame in reversed(traceback.extract_stack()):
            if "/torch/optim/" in frame.filename:
                return  # an optimiser's step counters live on the host
            if frame.filename.startswith(LIBRARY) and frame.name not in HELPERS:
                found[f"{Path(frame.filename).name}:{frame.name}"] += 1
                return

    class Copies(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if getattr(function, "__name__", "") in COPIES:
                note()
            return function(*args, **kwargs or {})

    class Reads(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            if _waits(operation, args, kwargs or {}):
                note()
            return operation(*args, **kwargs or {})

    with Copies(), Reads():
        work()
    return found


def reads_per_step(run, few=2, many=6):
    """The host reads that each further step of run(steps) adds; {} for a loop that makes none."""
    run(few)  # fills caches
    short, long = (host_reads(lambda steps=steps: run(steps)) for steps in (few, many))
    return {place: count / (many - few) for place, count in (long - short).items()}


def _waits(operation, args, kwargs):
    name = operation.overloadpacket.__name__
    if name in INDEXING:
        masked = any(index is not None and index.dtype == torch.bool for index in args[1])
        return masked and (name == "index" or args[2].numel() > 1)
    if name == "repeat_interleave" and kwargs.get("output_size") is not None:
        return False
    return name in ("_linalg_check_errors", "_linalg_eigh") or bool(TAGS & set(operation.tags))
