"""One colour-blind-safe style for every figure."""

import warnings
from typing import Any, NamedTuple

import matplotlib
from matplotlib.rcsetup import cycler

from statnotes.core.status import InferenceWarning


class Colors(NamedTuple):
    """The book's colours by name: the palette of Okabe and Ito, with two neutrals. See chapter 1.

    Lines take them in this order. `ink` is near black on a light page and near white on a dark one.

    Attributes
    ----------
    blue, orange, green, red, purple, sky, grey, ink : str
        Hexadecimal RGB codes.

    Examples
    --------
    >>> sn.colors.blue
    '#0072B2'
    """

    blue: str = "#0072B2"
    orange: str = "#E69F00"
    green: str = "#009E73"
    red: str = "#D55E00"
    purple: str = "#CC79A7"
    sky: str = "#56B4E9"
    grey: str = "#8A8F98"
    ink: str = "#22262B"


colors = Colors()

FIGURE_SIZE = (5.0, 3.3)  # in inches

STYLE: Any = frozendict(
    {
        "figure.figsize": FIGURE_SIZE,
        "figure.facecolor": "white",
        "font.size": 11,
        "text.color": colors.ink,
        "axes.prop_cycle": cycler(color=colors),
        "axes.edgecolor": colors.grey,
        "axes.labelcolor": colors.ink,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": 11,
        "axes.titlelocation": "left",
        "axes.titley": 1.0,  # Placing a title automatically takes a fifth of a frame's time.
        "axes.formatter.limits": (-4, 6),
        "xtick.color": colors.grey,
        "ytick.color": colors.grey,
        "xtick.labelcolor": colors.ink,
        "ytick.labelcolor": colors.ink,
        "xtick.labelsize": 10,
        "ytick.labelsize": 10,
        "lines.linewidth": 2,
        "lines.markersize": 5,
        "legend.fontsize": 10,
        "legend.edgecolor": "none",
        "legend.framealpha": 0.75,
        "legend.handlelength": 1.5,
        "legend.labelspacing": 0.3,
        "image.cmap": "Blues",
        "svg.hashsalt": "statnotes",  # Equal drawings then give equal SVG, which frames can share.
    }
)

_default_format_warning = warnings.formatwarning


def _format_warning(message: Any, category: type[Warning], *args: Any, **kwargs: Any) -> str:
    if issubclass(category, InferenceWarning):
        return f"InferenceWarning: {message}\n"
    return _default_format_warning(message, category, *args, **kwargs)


def use_style() -> None:
    """Set up a notebook: the book's style for all matplotlib figures, and short warnings. See chapter 1.

    An `InferenceWarning` is then printed without the name of the kernel's temporary file.

    Examples
    --------
    >>> sn.use_style()
    """
    matplotlib.rcParams.update(STYLE)
    warnings.formatwarning = _format_warning  # type: ignore[assignment]
