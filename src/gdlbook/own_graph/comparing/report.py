"""The outcome of a comparison: tables, verdicts and plots, under the user's own names."""

from __future__ import annotations  # Sphinx would evaluate Axes, which loads only to plot

import html
import math
import os
import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from gdlbook.metrics.scores import Estimate
from gdlbook.own_graph.comparing.homophily import Homophily
from gdlbook.own_graph.comparing.trials import FittedModel, Trial
from gdlbook.own_graph.wording import counted, listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.]+\Z)")
_PLAIN_TEXT = '<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">{}</div>'


class TextFrame(pd.DataFrame):
    """A DataFrame in which a notebook does not typeset text between dollar signs."""

    @property
    def _constructor(self) -> type[TextFrame]:
        return TextFrame

    def _repr_html_(self) -> str | None:
        markup = super()._repr_html_()
        return markup and _PLAIN_TEXT.format(markup)


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """What :func:`compare` found. It displays itself in a notebook, and prints as text.

    Attributes
    ----------
    metric
        The name of the score, with its unit, such as ``"accuracy (%)"``.
    winner
        The best method on the validation nodes, with ties going to the lower validation loss.
        :attr:`beats_constant` says whether luck could explain its score.
    trials
        By method, its best fit: ``settings``, ``model``, and in ``output`` the probabilities of
        all classes, or the values.
    tests
        By method, its score on the test nodes: the ``value``, and its standard ``error``.
    seconds
        By method, how long its whole search over settings took.
    uses_graph
        By method, whether it reads the edges.
    homophily
        Its ``value``, and the level that ``chance`` would give.
    left_out
        By method, why it did not run.
    interrupted
        The methods that an interrupt cut short, or kept from starting.
    suspects
        The columns that by themselves nearly give the answer, and so may be leaks.
    notes
        Remarks on how the methods were run, which are shown under the table.
    nodes
        A table of each node's known ``label`` and its ``split``, by node name.
    target
        The name of the column that was predicted, or ``"y"`` if it had none.
    """

    metric: str
    winner: str
    trials: dict[str, Trial]
    tests: dict[str, Estimate]
    seconds: dict[str, float]
    uses_graph: dict[str, bool]
    homophily: Homophily
    left_out: dict[str, str]
    interrupted: list[str]
    suspects: list[str]
    notes: list[str]
    nodes: pd.DataFrame
    target: str

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row per method, best on validation first, with a standard error for each score."""
        rows = {
            name: {
                "validation": trial.validation.value,
                "validation_error": trial.validation.error,
                "test": self.tests[name].value,
                "test_error": self.tests[name].error,
                "beats_constant": self._beats_constant(name),
                "uses_graph": self.uses_graph[name],
                "seconds": self.seconds[name],
                "settings": trial.settings,
            }
            for name, trial in self.trials.items()
        }
        order = sorted(rows, key=lambda name: self.trials[name].merit, reverse=True)
        return pd.DataFrame.from_dict(rows, orient="index").loc[order].rename_axis("method")

    @property
    def models(self) -> dict[str, FittedModel]:
        """By method, a :class:`FittedModel`, which gives its predictions from your own inputs."""
        return {name: trial.model for name, trial in self.trials.items()}

    @property
    def beats_constant(self) -> bool:
        """Whether the winner is clearly better than the constant, on test nodes too."""
        return self._beats_constant(self.winner)

    @property
    def graph_helped(self) -> bool:
        """Whether the winner uses the graph, and clearly beats the best model that does not.

        The constant is no such model: without a real one, this is ``False``.
        """
        if not self._has_rival:
            return False
        clear = self.tests[self.winner].beats(self.tests[self._rival], chance=0.025)
        return self.uses_graph[self.winner] and self.beats_constant and clear

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """The winner's answer for every node, as :meth:`predict` gives it."""
        return self.predict(self.winner)

    def predict(self, method: str) -> pd.DataFrame:
        """One method's ``prediction`` by node name, beside the known ``label`` and the ``split``.

        For classes, ``confidence`` is the probability of the predicted class, calibrated on the
        validation nodes. If some nodes are out of every label's reach, ``reached`` marks the rest.

        Parameters
        ----------
        method
            The name of a method that ran, as in the index of :attr:`scores`.
        """
        if method not in self.trials:
            raise ValueError(f"{method!r} was not run; choose from {', '.join(self.trials)}")
        trial = self.trials[method]
        output = trial.output
        columns = {"prediction": output.numpy()}
        if output.dim() == 2:
            best = trial.model.readout.boosted(output, trial.raw).argmax(1, keepdim=True)
            classes = self.nodes["label"].cat.categories.to_numpy()
            columns["prediction"] = classes[best.flatten().numpy()]
            columns["confidence"] = output.gather(1, best).flatten().numpy()
        if not trial.reached.all():
            columns["reached"] = trial.reached.numpy()
        return TextFrame(pd.DataFrame(columns, index=self.nodes.index).assign(**self.nodes))

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Save the predictions for a spreadsheet.

        A name such as ``=1+1`` gets an apostrophe in front, so that it is not run as a formula.
        For another program, ``report.predictions.to_csv`` writes names unchanged.

        Parameters
        ----------
        path
            The CSV file to write. One that exists is overwritten.
        """

        def inert(cell: object) -> object:
            return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

        table = self.predictions.reset_index().astype(object).map(inert)
        table.to_csv(path, index=False, encoding="utf-8-sig")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each method's validation and test score, with bars of one standard error.

        Parameters
        ----------
        ax
            The Matplotlib axes to draw on, which are returned. ``None`` means the current ones.
        """
        from gdlbook.own_graph.comparing.plots import plot_methods  # matplotlib is slow to import

        return plot_methods(self, ax)

    def plot_errors(self, ax: Axes | None = None) -> Axes:
        """Draw the winner's predictions against the truth, on the test nodes.

        Parameters
        ----------
        ax
            The Matplotlib axes to draw on, which are returned. ``None`` means the current ones.
        """
        from gdlbook.own_graph.comparing.plots import plot_errors

        return plot_errors(self, ax)

    def _beats_constant(self, name: str) -> bool:
        ours, constant = self.trials[name].validation, self.trials["constant"].validation
        confirmed = self.tests[name].beats(self.tests["constant"], chance=0.01)
        return ours.beats(constant, chance=0.001) and confirmed

    @property
    def _has_rival(self) -> bool:
        """Whether a real model without the graph was run."""
        return any(not uses and name != "constant" for name, uses in self.uses_graph.items())

    @property
    def _rival(self) -> str:
        """The best method on validation among those that ignore the graph."""
        return next(name for name in self.scores.index if not self.uses_graph[name])

    def _with_error(self, value: float, error: float) -> str:
        # Show two digits of the winner's error, and as many decimals everywhere else.
        unit = self.tests[self.winner].error or abs(self.tests["constant"].value) / 100 or 1
        digits = 1 if self.metric.endswith("(%)") else max(0, 1 - math.floor(math.log10(unit)))
        return f"{value:,.{digits}f} ± {error:,.{digits}f}"

    def _verdicts(self) -> list[str]:
        test = self.tests[self.winner]
        score = f"test {self.metric} {self._with_error(test.value, test.error)}"
        lines = [f"Winner on validation: {self.winner}, with {score}."]
        if self.interrupted:
            lines.append(f"Interrupted, so this is without {', '.join(self.interrupted)}.")
        if self.suspects:
            lines.append(
                f"Check for a leak in {listed(self.suspects)}: one such column alone gives much of "
                f"the answer. If it is an id, was made from the target, or will be unknown when "
                f"you predict, leave it out (features= in read_graph)."
            )
        if not self.beats_constant:
            sizes = self.nodes["split"].value_counts()
            lines.append(
                f"Do not rely on it: on {sizes['val']:,} validation and {sizes['test']:,} test "
                f"nodes, it is not clearly better than guessing a constant."
            )
        elif not any(self.uses_graph.values()):
            lines.append("No method that uses the graph was run.")
        elif not self.uses_graph[self.winner]:
            lines.append("The graph did not help: the winner ignores it.")
        elif not self._has_rival:
            lines.append(
                "It beats the constant, but no model without the graph was run to compare."
            )
        else:
            gap = self._with_error(*test.lead(self.tests[self._rival]))
            lines.append(
                f"The graph {'helped' if self.graph_helped else 'did not clearly help'}: on test "
                f"nodes the winner leads by {gap} over the best method without it ({self._rival})."
            )
        return [*lines, str(self.homophily)]

    def _footnotes(self) -> list[str]:
        groups: dict[str, list[str]] = {}
        for name, reason in self.left_out.items():
            groups.setdefault(reason, []).append(name)
        lines = [f"Left out {', '.join(names)}: {reason}." for reason, names in groups.items()]
        if missed := int((~self.trials[self.winner].reached).sum()):
            lines.append(f"No label reached {counted(missed, 'node')}; the constant answers there.")
        return ["± is one standard error, from the choice of nodes.", *self.notes, *lines]

    def _table(self) -> pd.DataFrame:
        rows = {
            row.Index: {
                "validation": self._with_error(row.validation, row.validation_error),
                "test": self._with_error(row.test, row.test_error),
                "beats constant": "yes" if row.beats_constant else "no",
                "seconds": f"{row.seconds:.1f}",
            }
            for row in self.scores.itertuples()
        }
        return pd.DataFrame.from_dict(rows, orient="index")

    def __repr__(self) -> str:
        return "\n".join([*self._verdicts(), "", self._table().to_string(), "", *self._footnotes()])

    def _repr_html_(self) -> str:
        from gdlbook.own_graph.comparing.plots import embedded_plot

        first, *others = map(html.escape, self._verdicts())
        parts = [
            f"<p><b>{first}</b><br>{'<br>'.join(others)}</p>",
            self._table().to_html(border=0),
            embedded_plot(self),
            f"<p><small>{'<br>'.join(map(html.escape, self._footnotes()))}</small></p>",
        ]
        return _PLAIN_TEXT.format("".join(parts))
