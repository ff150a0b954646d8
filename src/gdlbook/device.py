"""The one place that picks a device. Everything else follows its inputs."""

import os
import warnings

import torch


def default_device() -> torch.device:
    """Return the device named by ``GDLBOOK_DEVICE``, else CUDA if it works, else the CPU.

    A GPU that torch can see but cannot run, because it is too old for this build, gives the CPU
    and a warning. Apple's MPS is never picked unasked, because it has no float64.

    >>> import torch
    >>> from gdlbook import default_device
    >>> torch.ones(1, device=default_device()).item()
    1.0
    """
    asked = os.environ.get("GDLBOOK_DEVICE")
    name = asked or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        # Allocating proves nothing: only a kernel fails on a GPU that the build does not support.
        ones = torch.ones(2, 2, device=name)
        if not (total := (ones @ ones).sum()).is_meta:
            total.item()  # CUDA reports its errors only when a result is read
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).partition("\n")[0]
        if asked:
            raise ValueError(
                f"GDLBOOK_DEVICE={name!r} is not a usable device here ({cause}); "
                f"try 'cpu' or unset it"
            ) from error
        warnings.warn(
            f"using the CPU, because this build of torch cannot run on the GPU ({cause}); install "
            f"one that supports it, or set GDLBOOK_DEVICE=cpu to silence this",
            stacklevel=2,
        )
        return torch.device("cpu")
    return torch.device(name)
