"""The one training loop, its optimiser and its result; seeding and repeating a run."""

from gdlbook.training.loop import Fit, History, fit
from gdlbook.training.optimizers import cosine, descend, make_optimizer
from gdlbook.training.progress import process_rank
from gdlbook.training.runs import Scores, repeat, seeded

__all__ = [
    "Fit",
    "History",
    "Scores",
    "cosine",
    "descend",
    "fit",
    "make_optimizer",
    "process_rank",
    "repeat",
    "seeded",
]
