"""The report's charts, as SVG. Their text stays text, so the browser sets it in a font that has the glyphs."""

import io
import threading
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from .._errors import needs_extra

with needs_extra("report"):
    import matplotlib.style
    from matplotlib.axes import Axes
    from matplotlib.colors import LinearSegmentedColormap
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

NAME_WIDTH = 22  # in narrow letters
LONGEST_LEVEL_NAME = 3  # above a heatmap, longer names are slanted
_INK = "#1f2933"
_ACCENT = "#b4432f"
_GREY = "#e4e7eb"
_REDS = ["#ffffff", "#f2b8a0", _ACCENT, "#5c1a10"]
_SHADES = LinearSegmentedColormap.from_list("errors", _REDS).with_extremes(bad=_GREY)
_NO_METADATA = dict.fromkeys(("Date", "Creator", "Format", "Type"))
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "cl_fast",
    "text.parse_math": False,
    "font.size": 9,
    "text.color": _INK,
}
_drawing = threading.Lock()  # Matplotlib's style is global


def _short_name(name: object) -> str:
    """Return a class's name in printable letters, cut to fit beside an axis."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    widths = [2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text]
    if sum(widths) <= NAME_WIDTH:
        return text
    n_kept = np.cumsum(widths).searchsorted(NAME_WIDTH - 1)
    return text[:n_kept] + "…"


def _short_count(count: int) -> str:
    """Return a count in a few letters, as in 950, 1.2k and 34M."""
    for size, unit in ((10**9, "G"), (10**6, "M"), (1000, "k")):
        if count >= size:
            n_decimals = 1 if count < 10 * size else 0
            return f"{count / size:.{n_decimals}f}{unit}"
    return str(count)


@contextmanager
def _axes(width: float, height: float, output: io.BytesIO) -> Iterator[Axes]:
    """Yield axes of this size in inches, and then write what was drawn on them as SVG."""
    with _drawing, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((width, height))
        yield figure.add_axes((0, 0, 1, 1))
        figure.savefig(output, format="svg", bbox_inches="tight", metadata=_NO_METADATA)


def heatmap(cells: np.ndarray, names: list[object]) -> bytes:
    """Return an SVG of the errors between these classes, indexed [given, true]. The diagonal is left grey."""
    size = len(names)
    side = max(0.42 * size, 2.4) if size <= 12 else 0.33 * size
    shown = np.ma.array(cells, mask=np.eye(size, dtype=bool))
    most = max(cells.max(), 1)
    labels = [_short_name(name) for name in names]
    middles = np.arange(size) + 0.5
    output = io.BytesIO()
    with _axes(side, side, output) as axes:
        axes.pcolormesh(shown, cmap=_SHADES, vmin=0, vmax=most, edgecolors=_GREY, linewidth=0.5)
        for row, column in np.argwhere(shown.filled(0)):
            count = cells[row, column]
            color = "white" if count > most / 2 else _INK
            text = _short_count(count)
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=color, size=8, in_layout=False)
        axes.xaxis.tick_top()
        axes.xaxis.set_label_position("top")
        if max(map(len, labels)) > LONGEST_LEVEL_NAME:
            axes.set_xticks(middles, labels, rotation=45, ha="left", rotation_mode="anchor")
        else:
            axes.set_xticks(middles, labels)
        axes.set_yticks(middles, labels)
        axes.set_xlabel("…but probably is", weight="bold")
        axes.set_ylabel("Labelled as…", weight="bold")
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    return output.getvalue()


def bars(rates: np.ndarray, errors: np.ndarray, names: list[object]) -> bytes:
    """Return an SVG with a bar for each class's rate of errors, labelled with that rate and their number."""
    output = io.BytesIO()
    with _axes(3.6, 0.28 * len(names) + 0.3, output) as axes:
        drawn = axes.barh(np.arange(len(names)), rates, color=_ACCENT, height=0.68)
        axes.bar_label(drawn, [f"{rate:.1%} ({count:,})" for rate, count in zip(rates, errors, strict=True)], padding=3)
        axes.set_yticks(np.arange(len(names)), [_short_name(name) for name in names])
        axes.set_ylim(len(names) - 0.4, -0.6)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.locator_params(axis="x", nbins=5)
        axes.tick_params(axis="y", length=0)
        axes.spines[["top", "right"]].set_visible(False)
    return output.getvalue()
