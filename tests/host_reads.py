"""Find the operations that would make a GPU wait for the host, without needing a GPU."""

import traceback

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

COPIES = {"tolist", "numpy", "cpu", "__array__"}
TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
INDEXING = {"index", "index_put", "index_put_"}


def host_reads(work):
    """Count the copies, the numbers taken from tensors, and the shapes that depend on values."""
    count = 0

    def note():
        nonlocal count
        # An optimiser's step counters live on the host.
        count += not any("/torch/optim/" in frame.filename for frame in traceback.extract_stack())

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
    return count


def _waits(operation, args, kwargs):
    name = operation.overloadpacket.__name__
    if name in INDEXING:
        masked = any(index is not None and index.dtype == torch.bool for index in args[1])
        return masked and (name == "index" or args[2].numel() > 1)
    if name == "repeat_interleave" and kwargs.get("output_size") is not None:
        return False
    return name in ("_linalg_check_errors", "_linalg_eigh") or bool(TAGS & set(operation.tags))
