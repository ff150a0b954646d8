"""Rich outputs that work both on the static site and in JupyterLab."""

import html
import inspect
import json
import re
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import display
from torch import Tensor

from gdlbook import results
from gdlbook.figures.style import COLORS
from gdlbook.training import Scores

# A docstring's opening prose, its indent, and then all from the first section or example.
_REFERENCE_PART = re.compile(
    r'(?<=:\n)( +)(r?"""(?:(?!""").)+?)\n\n\1(?:>>>|[A-Z][\w ]+\n\1-{3,}\n).*?"""', re.S
)


def _close_docstring(found: re.Match[str]) -> str:
    indent, prose = found.groups()
    return indent + prose + (f"\n{indent}" if "\n" in prose else "") + '"""'


def show_source(*objects: Any) -> None:
    """Display the real source of functions or classes, so that a listing cannot go stale.

    Docstrings stop before their lists of arguments and their examples, which the reference has.

    Parameters
    ----------
    *objects
        The functions, classes or methods to list, in order.

    Examples
    --------
    >>> from gdlbook.figures import show_results, show_source
    >>> show_source(show_results)  # doctest: +ELLIPSIS
    {'text/markdown': '...def show_results(...}
    """
    code = "\n\n".join(inspect.cleandoc("\n" + inspect.getsource(obj)) + "\n" for obj in objects)
    code = _REFERENCE_PART.sub(_close_docstring, code)
    display({"text/markdown": f"````python\n{code}````", "text/plain": code}, raw=True)


def show_table(table: Any, *, digits: int = 1, index: bool = True) -> None:
    """Display anything that ``pandas.DataFrame`` accepts, rounding floats and ``Scores``.

    Parameters
    ----------
    table
        The data. A dict of dicts gives a column per outer key. Text in the cells stays text.
    digits
        How many decimals to show.
    index
        Whether to show the rows' labels.

    Examples
    --------
    >>> from gdlbook.figures import show_table
    >>> from gdlbook.training import Scores
    >>> show_table({"Cora": {"GCN": Scores((81.0, 82.0))}})  # doctest: +ELLIPSIS
    {'text/html': '<table...81.5 ± 0.7...}
    """
    frame = pd.DataFrame(table).map(
        lambda v: f"{v:.{digits}f}" if isinstance(v, float | Scores) else v, na_action="ignore"
    )
    frame = frame.fillna("")
    markup = frame.to_html(index=index, border=0, classes="tex2jax_ignore mathjax_ignore")
    display({"text/html": markup, "text/plain": frame.to_string(index=index)}, raw=True)


def show_results(name: str, *, datasets: tuple[str, ...] | None = None) -> None:
    """Display a stored table of scores, with a link to the page that says how it was made.

    Parameters
    ----------
    name
        The topic: a file in ``benchmarks/results/accuracy``, without its ending.
    datasets
        Keep only the rows on these data sets.

    Examples
    --------
    >>> from gdlbook.figures import show_results
    >>> show_results("gcn", datasets=("Cora",))  # doctest: +ELLIPSIS
    {'text/html': '<table...Published...}
    """
    show_table(results.accuracy_table(name, datasets=datasets), index=False)
    link = f"Stored runs: see [the method and all the results](../book/results/{name}.md)."
    display({"text/markdown": link}, raw=True)


def interactive_page(name: str, data: dict[str, Any], *, digits: int = 3) -> str:
    """Return an interactive figure as a whole HTML page.

    Parameters
    ----------
    name
        The figure: a file in ``gdlbook/figures/interactive``, without its ending.
    data
        What its script reads as ``DATA``: tensors, arrays and anything that JSON can hold.
    digits
        The decimals to which tensors and arrays are rounded, to keep notebooks small.

    Examples
    --------
    >>> import numpy as np
    >>> from gdlbook.figures.display import interactive_page
    >>> 'DATA={"x":[0.333]}' in interactive_page("spreading", {"x": np.array([1 / 3])})
    True
    """

    def read(file: str) -> str:
        return (files("gdlbook.figures") / "interactive" / file).read_text(encoding="utf-8")

    def plain(value: Tensor | np.ndarray) -> Any:
        array = value.numpy(force=True) if isinstance(value, Tensor) else np.asarray(value)
        return (array.astype(float).round(digits) if array.dtype.kind == "f" else array).tolist()

    # Escaping "<" stops a name such as "</script>" from ending the script.
    payload = json.dumps(data, default=plain, separators=(",", ":")).replace("<", "\\u003c")
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f"<style>{read('base.css')}</style>"
        f"<script>const DATA={payload},COLORS={json.dumps(COLORS)};\n{read('base.js')}</script>"
        f"<body>{read(f'{name}.html')}</body></html>"
    )


def show_interactive(
    name: str, data: dict[str, Any], *, caption: str, height: int = 460, digits: int = 3
) -> None:
    """Display a self-contained interactive figure that needs no kernel and no network.

    Parameters
    ----------
    name
        The figure: a file in ``gdlbook/figures/interactive``, without its ending.
    data
        What its script reads as ``DATA``: tensors, arrays and anything that JSON can hold.
    caption
        Plain text that says what to try and what to notice.
    height
        The height of the frame, in pixels.
    digits
        The decimals to which tensors and arrays are rounded, to keep notebooks small.

    Examples
    --------
    >>> from gdlbook.figures import show_interactive
    >>> show_interactive("spreading", {}, caption="Drag the slider.")  # doctest: +ELLIPSIS
    {'text/html': '<iframe..., 'text/plain': 'Drag the slider.'}
    """
    page, text = html.escape(interactive_page(name, data, digits=digits)), html.escape(caption)
    markup = (
        f'<iframe class="gdl-figure" sandbox="allow-scripts" title="{text}" srcdoc="{page}" '
        f'style="width:100%;height:{height}px;border:0;background:white"></iframe>'
        f'<p class="gdl-caption tex2jax_ignore mathjax_ignore">{text} '
        '<span class="gdl-hint">This figure appears once you have run the notebook down to here, '
        "or chosen Trust Notebook in JupyterLab's command palette.</span></p>"
        # Whatever removes the frame as unsafe removes this too, and so uncovers the hint.
        "<style>.gdl-figure + p .gdl-hint { display: none }</style>"
    )
    display({"text/html": markup, "text/plain": caption}, raw=True)
