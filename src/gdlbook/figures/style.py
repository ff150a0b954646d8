"""The book's one figure style."""

import matplotlib as mpl
from matplotlib.colors import hsv_to_rgb, to_hex
from matplotlib.rcsetup import cycler

# Okabe and Ito's palette stays distinct under the common kinds of colour blindness.
COLORS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442", "#000000")
GREY = "#999999"
SEQUENTIAL = "viridis"
DIVERGING = "RdBu_r"


def class_color(number: int) -> str:
    """The colour of a class: the palette's first, and then further hues. -1 is light grey.

    Parameters
    ----------
    number
        The class, counted from 0. The result is a hexadecimal colour that Matplotlib takes.

    Examples
    --------
    >>> from gdlbook.figures import class_color
    >>> class_color(0), len({class_color(number) for number in range(100)})
    ('#0072B2', 100)
    """
    if number < len(COLORS):
        return COLORS[number] if number >= 0 else "#DDDDDD"
    # Steps of the golden ratio keep the hues far apart. Dark and pale set them off the palette.
    extra = number - len(COLORS)
    saturation, value = ((0.85, 0.5), (0.35, 0.95), (0.9, 0.8))[extra % 3]
    return to_hex(tuple(hsv_to_rgb([(0.78 + 0.618034 * extra) % 1, saturation, value])))


def use_style() -> None:
    """Apply the style to all later figures. Their white ground stays legible on dark pages.

    >>> import matplotlib as mpl
    >>> from gdlbook.figures import use_style
    >>> with mpl.rc_context():
    ...     use_style()
    ...     mpl.rcParams["image.cmap"]
    'viridis'
    """
    mpl.rcParams.update(
        {
            "axes.prop_cycle": cycler(color=COLORS),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlesize": 11,
            "figure.constrained_layout.use": True,
            "figure.dpi": 110,
            "figure.facecolor": "white",
            "figure.figsize": (7, 3),
            "font.size": 10.5,
            "image.cmap": SEQUENTIAL,
            "legend.fontsize": 9.5,
            "legend.frameon": False,
            "lines.linewidth": 1.8,
            "lines.markersize": 5,
        }
    )
