"""Boosted trees on a table that is binned once. They grow on the CPU."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from catboost import CatBoost, Pool
from torch import Tensor

from gdlbook._checks import check_counts
from gdlbook.bgnn.bins import Bins, Rows
from gdlbook.training import History

# Trees, or the constant that stands in for them where there is nothing to learn.
type Block = CatBoost | np.ndarray


class Booster:
    """A sum of blocks of boosted trees, whose output on every row of the table is cached.

    Each new block is evaluated once and added to ``output``, of shape ``(rows, outputs)``, so a
    round costs the same however many came before. Class numbers as targets give a block of
    probabilities; floating-point targets are fitted by squared error. A tree takes time of order
    depth × rows × columns × outputs. Tensors come back in float64, on the CPU.

    CatBoost grows the blocks, with torch's generator and number of threads.

    Parameters
    ----------
    table
        Raw columns: numbers, categories and gaps.
    train
        The positions of the rows that the trees learn from, of shape ``(training_rows,)``.
    outputs
        The number of classes, or of target columns.
    depth
        The depth of each tree, from 1 to 16.
    lr
        The factor in (0, 1] that shrinks each tree.
    bins
        How many bins each numeric column is cut into, from 4 to 255.

    Examples
    --------
    >>> import pandas as pd
    >>> import torch
    >>> from gdlbook.bgnn import Booster
    >>> booster = Booster(pd.DataFrame({"x": [0, 0, 1, 1]}), torch.arange(4), 1, lr=0.5)
    >>> booster.grow(torch.tensor([[2.], [2.], [6.], [6.]]), 50).round().flatten()
    tensor([2., 2., 6., 6.], dtype=torch.float64)
    """

    def __init__(
        self,
        table: pd.DataFrame,
        train: Tensor,
        outputs: int,
        *,
        depth: int = 6,
        lr: float = 0.1,
        bins: int = 64,
    ) -> None:
        if not 1 <= depth <= 16:
            raise ValueError(f"depth must lie between 1 and 16, got {depth}")
        if not 0 < lr <= 1:
            raise ValueError(f"the trees' lr must lie in (0, 1], got {lr}")
        self._bins = Bins(table, train.numpy(force=True), bins)
        self._rows = self._bins(table)
        self._everything, self._training = self._pool(self._rows), self._take(train)
        distinct = pd.DataFrame(self._training).nunique().clip(upper=bins)
        self._can_split = bool((distinct > 1).any())
        self.blocks: list[Block] = []
        # NumPy reuses the memory of earlier rounds, where torch's aligned blocks fragment it.
        self._output = np.zeros((len(table), outputs))
        self.settings: dict[str, Any] = {
            "depth": depth,
            "learning_rate": lr,
            "border_count": bins - 1,
            # Either puts a threshold between any two bin numbers. Even spacing needs no sorting,
            # but would spend every threshold on columns that have only a few values.
            "feature_border_type": "Uniform" if distinct.mean() > bins / 2 else "GreedyLogSum",
            "boosting_type": "Plain",
            "bootstrap_type": "No",
            "random_strength": 0,
            # Trees combine categories anyway; statistics of every combination are slow.
            "max_ctr_complexity": 1,
            "allow_writing_files": False,
            "logging_level": "Silent",
        }

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_everything": None}  # CatBoost's pools cannot be pickled

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._everything = self._pool(self._rows)

    @property
    def output(self) -> Tensor:
        """The sum of all blocks on every row of the table, of shape ``(rows, outputs)``."""
        return torch.from_numpy(self._output.copy())

    @property
    def size(self) -> int:
        """The number of trees. A constant block counts as one."""
        return sum(1 if isinstance(b, np.ndarray) else b.tree_count_ for b in self.blocks)

    def grow(
        self,
        targets: Tensor,
        trees: int,
        *,
        validation: tuple[Tensor, Tensor] | None = None,
        patience: int = 50,
    ) -> Tensor:
        """Fit a block of trees to the training rows' ``targets``; return the new ``output``.

        Parameters
        ----------
        targets
            Class numbers of shape ``(training_rows,)``, or floating-point values of shape
            ``(training_rows, outputs)``, in the order of ``train``.
        trees
            The most trees in the block.
        validation
            The positions of some other rows, and their targets. The block is then cut at its best
            length on them. ``None`` keeps all its trees.
        patience
            With ``validation``, stop after this many trees without a lower validation loss.
        """
        check_counts(1, trees=trees)
        block = self._fit(self._checked(targets), trees, validation, patience)
        self.blocks.append(block)
        self._output += self._evaluate(block, self._everything)
        return self.output

    def keep(self, blocks: int) -> None:
        """Forget the later blocks, and take them out of ``output``.

        Parameters
        ----------
        blocks
            How many of the first blocks to keep.
        """
        for block in self.blocks[blocks:]:
            self._output -= self._evaluate(block, self._everything)
        del self.blocks[blocks:]

    def predict(self, table: pd.DataFrame) -> Tensor:
        """Run every block on a table, such as one of new nodes; return ``(rows, outputs)`` sums.

        Parameters
        ----------
        table
            Raw rows with the same columns, in the same order, as the booster's own table.
        """
        pool, start = self._pool(self._bins(table)), np.zeros((len(table), self._output.shape[1]))
        return torch.from_numpy(sum((self._evaluate(b, pool) for b in self.blocks), start))

    def _checked(self, targets: Tensor) -> np.ndarray:
        y, (rows, outputs) = targets.numpy(force=True), (len(self._training), self._output.shape[1])
        shape = (rows, outputs) if y.dtype.kind == "f" else (rows,)
        if y.shape != shape:
            raise ValueError(f"expected {y.dtype} targets of shape {shape}, got {y.shape}")
        if not np.isfinite(y).all():
            raise ValueError("the trees' targets must be finite")
        return y

    def _fit(
        self, y: np.ndarray, trees: int, validation: tuple[Tensor, Tensor] | None, patience: int
    ) -> Block:
        classes = y.dtype.kind != "f"
        if not (self._can_split and (y != y[0]).any()):  # CatBoost would refuse
            outputs = self._output.shape[1]
            return np.bincount(y, minlength=outputs) / len(y) if classes else y.mean(0)
        loss = "MultiClass" if classes else "RMSE" if y.shape[1] == 1 else "MultiRMSE"
        options: dict[str, Any] = {"metric_period": trees}
        if validation is not None:
            rows, labels = validation[0].cpu(), validation[1].numpy(force=True)
            if classes:  # a class that no training row has cannot guide the stopping
                seen = np.isin(labels, y)
                rows, labels = rows[torch.from_numpy(seen)], labels[seen]
            if len(rows):
                held_out = self._pool(self._take(rows), labels)
                options = {"eval_set": held_out, "early_stopping_rounds": patience}
        run = {
            "loss_function": loss,
            "iterations": trees,
            "boost_from_average": not classes,
            "random_seed": int(torch.randint(2**31, (), device="cpu")),
            "thread_count": torch.get_num_threads(),
        }
        if not classes:
            # By default a category is described only by how often its target is in the top half.
            run["ctr_target_border_count"] = 4
        block = CatBoost(self.settings | run).fit(self._pool(self._training, y), **options)
        return block if validation else block.copy()  # which drops megabytes left by the training

    def _evaluate(self, block: Block, pool: Pool) -> np.ndarray:
        values, threads = np.zeros((pool.num_row(), self._output.shape[1])), torch.get_num_threads()
        if isinstance(block, np.ndarray):
            values[:] = block
        elif len(block.classes_):
            values[:, block.classes_] = block.predict(pool, "Probability", thread_count=threads)
        else:
            values[:] = block.predict(pool, thread_count=threads).reshape(values.shape)
        return values

    def _take(self, rows: Tensor) -> Rows:
        chosen = self._rows.take(rows.numpy(force=True), axis=0)
        return chosen if isinstance(chosen, pd.DataFrame) else np.asfortranarray(chosen)

    def _pool(self, rows: Rows, y: np.ndarray | None = None) -> Pool:
        label = y[:, 0] if y is not None and y.shape[1:] == (1,) else y
        categories, threads = self._bins.categories, torch.get_num_threads()
        return Pool(rows, label, cat_features=categories, thread_count=threads)


def block_history(block: Block, scale: float, seconds: float) -> History:
    """CatBoost's log as a history. It keeps no times, so the total is spread evenly."""
    if isinstance(block, np.ndarray) or "validation" not in (log := block.get_evals_result()):
        return History()
    (losses,), (scores,) = log["learn"].values(), log["validation"].values()
    # Its MultiRMSE adds the squared errors of the columns, where ours takes their mean.
    columns = len(block.get_scale_and_bias()[1]) if "MultiRMSE" in log["learn"] else 1
    losses, scores = np.array(losses) / columns**0.5, np.array(scores) * scale / columns**0.5
    counts = np.arange(1, len(scores) + 1)
    times = seconds * counts / len(counts)
    best, best_score = int(scores.argmin()) + 1, float(scores.min())
    return History(
        counts.tolist(), losses.tolist(), scores.tolist(), times.tolist(), best, best_score
    )
