"""Progress bars: one at a time, with a name, and gone when the work is done."""

import os
import sys
from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar
from typing import Any

from torch import distributed as dist
from tqdm import tqdm

DELAY = 1.0  # seconds; quicker work shows no bar
_OUTER: ContextVar[ProgressBar | None] = ContextVar("outer_bar", default=None)


def process_rank() -> int:
    """This process's number among those that train together; 0 for the first, or a lone one.

    >>> from gdlbook.training import process_rank
    >>> process_rank()
    0
    """
    return dist.get_rank() if dist.is_available() and dist.is_initialized() else 0


class ProgressBar(tqdm):
    """A bar over ``items``, to be used in a ``with`` block.

    One that is opened inside another is not drawn, but reports at the end of the outer bar's line.
    Only the first of several processes shows it, and none does if ``TQDM_DISABLE`` is set.
    """

    def __init__(self, items: Collection[Any], *, name: str, unit: str):
        hidden = bool(os.environ.get("TQDM_DISABLE")) or process_rank() > 0
        look: dict[str, Any] = {}
        if (outer := _OUTER.get()) is not None:
            look = {
                "file": _Line(outer.report),
                "bar_format": "{desc}: {unit} {n}/{total}{postfix}",
            }
        elif _in_notebook():
            look = {"file": _Line(_cell_output()), "ascii": False}
        look |= {"leave": False, "delay": DELAY, "position": 0, "miniters": 0}
        super().__init__(items, desc=name, unit=unit, disable=hidden, **look)

    def __iter__(self) -> Iterator[Any]:
        for item in self.iterable:  # tqdm's own loop counts only when it redraws
            yield item
            self.update()

    def __enter__(self) -> ProgressBar:
        self._token = _OUTER.set(self)
        return self

    def __exit__(self, *error: object) -> None:
        _OUTER.reset(self._token)
        self.close()

    def report(self, text: str) -> None:
        """Show ``text`` at the end of the line."""
        self.set_postfix_str(text, refresh=False)
        self.update(0)


class _Line:
    """Stands in for tqdm's terminal, and passes on each new state of the line."""

    def __init__(self, show: Callable[[str], None]):
        self.show = show

    def write(self, text: str) -> None:
        if text:
            self.show(text.strip())


def _in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def _cell_output() -> Callable[[str], None]:
    """Show a line in one output. A widget would leave an error behind in the saved notebook."""
    from IPython.display import DisplayHandle

    handle = DisplayHandle()
    draw = handle.display

    def show(line: str) -> None:
        nonlocal draw
        draw({"text/plain": line} if line else {}, raw=True)
        draw = handle.update

    return show
