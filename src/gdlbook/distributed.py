"""Share each batch among the processes that ``torchrun`` starts.

Every process draws the same batch and runs the model on its own part of it. PyTorch's
``DistributedDataParallel`` then averages the gradients. A lone process keeps the whole batch.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch import distributed as dist
from torch.nn import functional as F
from torch.nn.parallel import DistributedDataParallel

from gdlbook.device import default_device
from gdlbook.training import process_rank, seeded

__all__ = ["Replica", "Share", "process_group", "replicated"]


@contextmanager
def process_group() -> Iterator[torch.device]:
    """Join the other processes of a ``torchrun`` job, and yield the device for this one's model.

    With CUDA, each process takes one of its machine's GPUs and they talk through NCCL; otherwise
    through gloo. Outside ``torchrun`` this only yields :func:`~gdlbook.device.default_device`.

    >>> from gdlbook import default_device
    >>> from gdlbook.distributed import process_group
    >>> with process_group() as device:
    ...     device == default_device()
    True
    """
    device = default_device()
    if "LOCAL_RANK" not in os.environ:
        yield device
        return
    if device.type == "cuda":
        local, gpus = int(os.environ["LOCAL_RANK"]), torch.cuda.device_count()
        if local >= gpus:
            raise ValueError(
                f"process {local} of this machine needs a GPU of its own, but there are {gpus}; "
                f"lower --nproc-per-node, or set GDLBOOK_DEVICE=cpu"
            )
        device = torch.device("cuda", local)
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
    finally:
        dist.destroy_process_group()


@dataclass(frozen=True)
class Share:
    """The part of a batch that falls to one process.

    Attributes
    ----------
    size
        The number of examples in the whole batch.
    rank
        This process's number, counted from 0.
    processes
        How many processes share the batch.

    Examples
    --------
    >>> import torch
    >>> from gdlbook.distributed import Share
    >>> share = Share(5, rank=1, processes=2)
    >>> share.of(torch.arange(5)), share.weight
    (tensor([2, 3, 4]), 1.2)
    """

    size: int
    rank: int = 0
    processes: int = 1

    @property
    def _bounds(self) -> tuple[int, int]:
        before = self.size * self.rank
        return before // self.processes, (before + self.size) // self.processes

    def of(self, examples: Tensor) -> Tensor:
        """Return this process's rows of ``examples``.

        An empty share gets a stand-in of weight 0, since the others wait for its gradient.

        Parameters
        ----------
        examples
            The whole batch, of shape ``(size, ...)``.
        """
        first, last = self._bounds
        return examples[first : max(last, first + 1)]

    @property
    def weight(self) -> float:
        """Times this, the shares' mean losses average to the mean loss of the whole batch."""
        first, last = self._bounds
        return self.processes * (last - first) / self.size

    def gather(self, rows: Tensor) -> Tensor:
        """Join all shares' outputs, for a loss that couples the examples.

        The result has shape ``(size, width)``. Every process must then compute that same loss, with
        no further weight.

        Parameters
        ----------
        rows
            The model's output on this process's share, of shape ``(examples, width)``.
        """
        if self.processes == 1:
            return rows
        first, last = self._bounds
        own = F.pad(rows[: last - first], (0, 0, first, self.size - last))
        whole = own.detach().clone()
        dist.all_reduce(whole)
        # The gradient of each row arises in one process only, and the average will divide it.
        return whole + self.processes * (own - own.detach())


@dataclass(frozen=True)
class Replica:
    """One process's copy of a model.

    Attributes
    ----------
    model
        Train through this, and pass it to :func:`~gdlbook.training.fit`. It is wrapped in
        ``DistributedDataParallel``, except in a lone process.
    generator
        Draw batches with this, which gives all processes the same numbers. A lone process has
        ``None``, which means torch's own generator.
    rank
        This process's number, counted from 0.
    processes
        How many processes train together.

    Examples
    --------
    >>> from torch import nn
    >>> from gdlbook.distributed import Replica
    >>> Replica(nn.Identity(), rank=0, processes=3).share(2).weight
    0.0
    """

    model: nn.Module
    generator: torch.Generator | None = None
    rank: int = 0
    processes: int = 1

    def share(self, size: int) -> Share:
        """This process's part of a batch.

        Parameters
        ----------
        size
            The number of examples in the whole batch.
        """
        return Share(size, self.rank, self.processes)


@contextmanager
def replicated(model: nn.Module) -> Iterator[Replica]:
    """Start every process from the first one's weights and random state.

    This yields a :class:`Replica`. All processes of the group must enter. Inside the block each has
    a random stream of its own, for dropout. Afterwards they all continue from where the replica's
    ``generator`` stopped.

    Parameters
    ----------
    model
        The model to train, already on the device that :func:`process_group` yields.

    Examples
    --------
    >>> import torch
    >>> from torch import nn
    >>> from gdlbook.distributed import replicated
    >>> from gdlbook.training import descend
    >>> model, x = nn.Linear(1, 1), torch.arange(5.)[:, None]
    >>> optimizer = torch.optim.SGD(model.parameters(), 0.01)
    >>> with replicated(model) as replica:
    ...     share = replica.share(len(x))
    ...     loss = descend(optimizer, share.weight * replica.model(share.of(x)).square().mean())
    >>> bool(model(x).square().mean() < loss)
    True
    """
    if not (dist.is_available() and dist.is_initialized()):
        if int(os.environ.get("WORLD_SIZE", 1)) > 1 and "LOCAL_RANK" in os.environ:
            raise RuntimeError(
                "torchrun started several processes, but each would train alone; "
                "train inside `with gdlbook.distributed.process_group():`"
            )
        yield Replica(model)
        return
    state = [torch.get_rng_state()]
    dist.broadcast_object_list(state)
    generator, spare = (torch.Generator().set_state(state[0]) for _ in range(2))
    seed = int(torch.randint(2**31, (), generator=spare, device="cpu"))
    rank = process_rank()
    with seeded(seed + rank):
        yield Replica(DistributedDataParallel(model), generator, rank, dist.get_world_size())
    torch.set_rng_state(generator.get_state())
