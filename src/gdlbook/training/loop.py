"""The one training loop, and what every trainer returns."""

import copy
import math
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch import distributed as dist
from torch.nn.parallel import DistributedDataParallel

from gdlbook._checks import check_counts
from gdlbook.training.progress import ProgressBar

_MUST_FINISH = ContextVar("must_finish", default=False)

# A validation score, alone or followed by the validation loss that breaks its ties.
Evaluation = Tensor | float | tuple[Tensor | float, Tensor | float]


@dataclass
class History:
    """What :func:`fit` saw: one entry per evaluation in each list.

    Attributes
    ----------
    epochs
        The epochs after which the model was evaluated, counted from 1.
    losses
        The training loss of each of those epochs.
    scores
        The validation score after each.
    seconds
        The time from the start of training to each evaluation.
    best_epoch
        The epoch whose weights were kept.
    best_score
        Its validation score.
    interrupted
        Whether an interrupt cut the run short.
    """

    epochs: list[int] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    best_epoch: int = 0
    best_score: float = math.nan
    interrupted: bool = False


@dataclass(frozen=True, repr=False)
class Fit:
    """What every trainer returns.

    Attributes
    ----------
    prediction
        What the model gives on the trainer's inputs. Each trainer says what that is.
    history
        The training loss and validation score at each evaluation.
    model
        The model at its best validation score, in evaluation mode. It includes any rescaling that
        the trainer did, so it gives ``prediction`` again from the inputs as you passed them.
    """

    prediction: Tensor
    history: History
    model: Any

    def __repr__(self) -> str:
        name, shape = type(self.model).__name__, tuple(self.prediction.shape)
        return f"Fit(model={name}, prediction={shape}, best_score={self.history.best_score:.4g})"


def fit(
    step: Callable[[], Tensor | float],
    evaluate: Callable[[], Evaluation],
    *,
    model: nn.Module,
    epochs: int = 200,
    patience: int | None = None,
    maximize: bool = True,
    evaluate_every: int = 1,
) -> History:
    """Train ``model`` and leave it in evaluation mode with its best weights and buffers.

    Interrupting the run keeps the best state so far and returns, with a warning.

    If ``model`` is a ``DistributedDataParallel``, the loss and the score are averaged over the
    processes, so that all keep the same epoch and stop together. An interrupt then ends the run.

    Parameters
    ----------
    step
        Trains for one epoch and returns the loss. Called in training mode.
    evaluate
        Returns the **validation** score, or the pair ``(score, loss)``. Called in evaluation mode,
        without gradients. A score such as accuracy often ties: the epoch with the lower validation
        loss then counts as better, and failing that the later epoch is kept.
    model
        The module whose best state is kept. Its class names the progress bar.
    patience
        Stop after this many epochs without a better one; with ``None``, never early.
    maximize
        ``False`` if the score is an error.
    evaluate_every
        Evaluate after every so many epochs, and after the last.

    Examples
    --------
    >>> import torch
    >>> from torch import nn
    >>> from gdlbook.training import descend, fit
    >>> model = nn.Linear(1, 1, bias=False)
    >>> optimizer = torch.optim.SGD(model.parameters(), lr=0.25)
    >>> loss = lambda: (model.weight - 3).square().sum()
    >>> history = fit(lambda: descend(optimizer, loss()), loss, model=model, maximize=False)
    >>> round(model.weight.item(), 3)
    3.0
    """
    check_counts(1, epochs=epochs, evaluate_every=evaluate_every)
    history, best, start = History(), None, time.perf_counter()
    sign, together = 1 if maximize else -1, isinstance(model, DistributedDataParallel)
    best_merit, improved = (-math.inf, -math.inf), 0
    try:
        with ProgressBar(range(1, epochs + 1), name=_name(model), unit="epoch") as progress:
            for epoch in progress:
                model.train()
                loss = step()
                if epoch % evaluate_every and epoch < epochs:
                    continue
                model.eval()
                with torch.no_grad():
                    (score, val_loss), loss = _read(evaluate()), float(loss)
                if together:
                    score, val_loss, loss = _mean_over_processes([score, val_loss, loss], model)
                if math.isnan(score) or math.isnan(loss):
                    raise FloatingPointError(
                        f"epoch {epoch} gave loss {loss} and validation score {score}; "
                        f"check the inputs for NaN, or lower the learning rate"
                    )
                history.epochs.append(epoch)
                history.losses.append(loss)
                history.scores.append(score)
                history.seconds.append(time.perf_counter() - start)
                merit = sign * score, -math.inf if math.isnan(val_loss) else -val_loss
                if merit >= best_merit:
                    improved = epoch if merit > best_merit else improved
                    best, best_merit = copy.deepcopy(model.state_dict()), merit
                    history.best_epoch, history.best_score = epoch, score
                    progress.set_postfix_str(f"best {score:.4g}", refresh=False)
                if patience is not None and epoch - improved >= max(patience, 1):
                    break
    except KeyboardInterrupt:
        if best is None or together or _MUST_FINISH.get():
            raise
        history.interrupted = True
        warnings.warn(f"interrupted; kept the weights of epoch {history.best_epoch}", stacklevel=2)
    finally:
        if best is not None:
            model.load_state_dict(best)
        model.eval()
    return history


def _read(evaluation: Evaluation) -> tuple[float, float]:
    """The score and the validation loss, which is 0 if there is none."""
    score, loss = evaluation if isinstance(evaluation, tuple) else (evaluation, 0.0)
    return float(score), float(loss)


@contextmanager
def must_finish() -> Iterator[None]:
    """Inside this block an interrupt passes through :func:`fit`, and so ends the whole job.

    A run that was cut short must not pass for a finished one in a mean, a ranking or a later stage.
    """
    token = _MUST_FINISH.set(True)
    try:
        yield
    finally:
        _MUST_FINISH.reset(token)


def _mean_over_processes(values: list[float], model: nn.Module) -> list[float]:
    total = next(model.parameters()).new_tensor(values, dtype=torch.float64)
    dist.all_reduce(total)
    return (total / dist.get_world_size()).tolist()


def _name(model: nn.Module) -> str:
    """The name of the model's class, or of the first public one inside a container."""
    kinds = (type(module) for module in model.modules())
    own = (k.__name__ for k in kinds if not k.__module__.startswith("torch."))
    return next((name for name in own if not name.startswith("_")), type(model).__name__)
