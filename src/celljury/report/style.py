"""The look that all figures share."""

from __future__ import annotations

import io
import re
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib import rcsetup
from matplotlib.figure import Figure

from celljury.core.files import value_hash

PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#999933")
"""Colours that stay apart under the common kinds of colour blindness; the first six are Okabe and Ito's."""
INK = "#222222"
GREY = "#6E6E6E"
LIGHT = "#DDDDDD"
PAGE_WIDTH_IN = 7.1
"""Two columns of a journal, 180 mm."""

_CLIP_PATH = re.compile(r'<clipPath id="(\w+)">(.*?)</clipPath>', re.S)
_CLIP_NAME = re.compile(r'(?<=url\(#)\w+|(?<=<clipPath id=")\w+')
_PARAMETERS: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": rcsetup.cycler(color=PALETTE),
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.2,
    "legend.frameon": False,
    "xtick.major.width": 0.7,
    "ytick.major.width": 0.7,
    "text.color": INK,
    "text.parse_math": False,
    "text.usetex": False,
    "figure.constrained_layout.use": True,
    "svg.fonttype": "none",
    "svg.hashsalt": "celljury",
}


@contextmanager
def look() -> Iterator[None]:
    """Build and save figures inside this block. In it, `$` in a user's text is a dollar sign.

    Logarithmic axes need a formatter that writes plain numbers, since math text is off.
    """
    with matplotlib.rc_context(_PARAMETERS), warnings.catch_warnings():
        # Text stays text in an SVG, where the viewer finds a font for it.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def svg(figure: Figure, mark: str = "") -> str:
    """An `<svg>` element with editable text, fit for a file or a page. Equal figures give equal text.

    `mark` is a warning to write across the figure.
    """
    buffer = io.StringIO()
    with look():
        if mark:
            figure.text(
                0.5, 0.5, mark, ha="center", va="center", rotation=20, size=14, color=PALETTE[1], alpha=0.6
            )
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    text = buffer.getvalue()
    # Matplotlib names clip paths after coordinates whose last digits differ between runs.
    names = {name: f"p{value_hash(shape)[:10]}" for name, shape in _CLIP_PATH.findall(text)}
    return _CLIP_NAME.sub(lambda found: names.get(found[0], found[0]), text[text.index("<svg") :])


def group_colour(index: int) -> str:
    """Grey for the control, which comes first, and the palette for the other groups."""
    return PALETTE[(index - 1) % len(PALETTE)] if index else GREY


def wrap(text: str, width: int, lines: int = 3) -> str:
    """Break a name into lines. One that is too long loses its middle, since names differ at the ends."""
    room = width * lines - 2 * (lines - 1)
    if len(text) > room:
        text = f"{text[: room // 2]}…{text[-(room - room // 2 - 1) :]}"
    return "\n".join(textwrap.wrap(text, width))
