"""Matplotlib set up for the package's figures, with the user's own settings left alone."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from bnn_vs_gp.report.style import INK, MUTED, SERIES

_RC: dict[Any, Any] = {
    "axes.edgecolor": MUTED,
    "axes.formatter.limits": (-3, 5),
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.prop_cycle": cycler(color=SERIES),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    # A fixed height spares Matplotlib from measuring every tick label to place a title.
    "axes.titley": 1.0,
    "errorbar.capsize": 0,
    "font.size": 8.5,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "svg.hashsalt": "bnn-vs-gp",
    "text.color": INK,
} | {
    f"{axis}tick.{name}": value
    for axis in "xy"
    for name, value in {
        "color": MUTED,
        "labelcolor": INK,
        "labelsize": 7.5,
        "major.size": 2.5,
        "major.width": 0.6,
    }.items()
}
# Matplotlib's settings belong to the process, so threads take turns with them.
_RC_LOCK = threading.RLock()


@contextmanager
def use_theme() -> Iterator[None]:
    """Use the package's style inside the block, whatever the user's own settings are."""
    with _RC_LOCK, matplotlib.style.context(["default", _RC]):
        yield


class ReportFigure(Figure):
    """A Matplotlib figure that keeps its style when saved, and shows in Jupyter without pyplot."""

    def savefig(self, fname: Any, **options: Any) -> None:
        with use_theme():
            super().savefig(fname, **options)

    def draw(self, renderer: Any) -> None:
        # Ticks are made at the last moment, and Jupyter's inline backend bypasses savefig.
        with use_theme():
            super().draw(renderer)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        self.savefig(buffer := io.BytesIO(), format="png")
        return buffer.getvalue(), {"width": round(110 * self.get_figwidth())}


def to_svg(figure: Figure) -> bytes:
    """The figure for a web page, where the browser sets the text in any script."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
    return buffer.getvalue()
