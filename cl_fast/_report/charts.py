"""The report's charts, as SVG. Their text stays text, so the browser sets it in a font that has the glyphs."""

import io
import threading
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._errors import needs_extra

with needs_extra("report"):
    import matplotlib.style
    from matplotlib.colors import LinearSegmentedColormap
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

NAME_WIDTH = 22
_INK, _ACCENT = "#1f2933", "#b4432f"
_SHADES = LinearSegmentedColormap.from_list("errors", ["#ffffff", "#f2b8a0", _ACCENT, "#5c1a10"]).with_extremes(
    bad="#e4e7eb"
)
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "cl_fast",
    "text.parse_math": False,
    "font.size": 9,
    "text.color": _INK,
}
_drawing = threading.Lock()  # Matplotlib's style is global


def _short(name: object) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    widths = np.cumsum([1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text])
    return text if not text or widths[-1] <= NAME_WIDTH else text[: widths.searchsorted(NAME_WIDTH - 1)] + "…"


def _count(count: int) -> str:
    for size, unit in ((10**9, "G"), (10**6, "M"), (1000, "k")):
        if count >= size:
            return f"{count / size:.{int(count < 10 * size)}f}{unit}"
    return str(count)


@contextmanager
def _figure(width: float, height: float, output: io.BytesIO) -> Iterator[Figure]:
    with _drawing, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((width, height))
        yield figure
        figure.savefig(
            output, format="svg", bbox_inches="tight", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )


def heatmap(cells: np.ndarray, names: list[object]) -> bytes:
    size, output = len(names), io.BytesIO()
    side = max(0.42 * size, 2.4) if size <= 12 else 0.33 * size
    with _figure(side, side, output) as figure:
        axes = figure.add_axes((0, 0, 1, 1))
        shown, most = np.ma.array(cells, mask=np.eye(size, dtype=bool)), max(cells.max(), 1)
        axes.pcolormesh(shown, cmap=_SHADES, vmin=0, vmax=most, edgecolors="#e4e7eb", linewidth=0.5)
        for row, column in np.argwhere(shown.filled(0)):
            color = "white" if cells[row, column] > most / 2 else _INK
            axes.text(
                column + 0.5,
                row + 0.5,
                _count(cells[row, column]),
                ha="center",
                va="center",
                color=color,
                size=8,
                in_layout=False,
            )
        labels, middles = [_short(name) for name in names], np.arange(size) + 0.5
        slant: dict[str, Any] = (
            {"rotation": 45, "ha": "left", "rotation_mode": "anchor"} if max(map(len, labels)) > 3 else {}
        )
        axes.xaxis.tick_top()
        axes.xaxis.set_label_position("top")
        axes.set_xticks(middles, labels, **slant)
        axes.set_yticks(middles, labels)
        axes.set_xlabel("…but probably is", weight="bold")
        axes.set_ylabel("Labelled as…", weight="bold")
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    return output.getvalue()


def bars(rates: np.ndarray, errors: np.ndarray, names: list[object]) -> bytes:
    output = io.BytesIO()
    with _figure(3.6, 0.28 * len(names) + 0.3, output) as figure:
        axes = figure.add_axes((0, 0, 1, 1))
        drawn = axes.barh(np.arange(len(names)), rates, color=_ACCENT, height=0.68)
        axes.bar_label(drawn, [f"{rate:.1%} ({count:,})" for rate, count in zip(rates, errors, strict=True)], padding=3)
        axes.set_yticks(np.arange(len(names)), [_short(name) for name in names])
        axes.set_ylim(len(names) - 0.4, -0.6)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.locator_params(axis="x", nbins=5)
        axes.tick_params(axis="y", length=0)
        axes.spines[["top", "right"]].set_visible(False)
    return output.getvalue()
