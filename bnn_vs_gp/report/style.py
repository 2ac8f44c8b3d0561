"""One style for every figure: sized for a paper, and legible with any colour vision."""

from typing import Any, NamedTuple

from bnn_vs_gp.formatting import make_printable

# Okabe and Ito's palette.
NETWORK = "#D55E00"
GP = "#0072B2"
INK = "#22262b"
MUTED = "#6b7280"
FAINT = "#e5e7eb"
WARNING = "#a3245f"
SERIES = (GP, NETWORK, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
DIVERGING = "PuOr_r"
SEQUENTIAL = "viridis"

# A paper's text width and column width, in inches.
FULL = 7.0
HALF = 3.4
# Space for an axis label and the longest tick label, to the left, right, bottom and top.
MARGINS = (0.76, 0.12, 0.48, 0.28)

type LineStyle = str | tuple[float, tuple[float, ...]]
_METHOD_LINE_STYLES: tuple[LineStyle, ...] = ("-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))


class SeriesStyle(NamedTuple):
    """How a posterior is drawn. Its line style and marker identify it in greyscale too."""

    label: str
    color: str
    linestyle: LineStyle
    marker: str

    @property
    def line_options(self) -> dict[str, Any]:
        """The keyword arguments of a Matplotlib line in this style."""
        return {"label": self.label, "color": self.color, "linestyle": self.linestyle}


NETWORK_STYLE = SeriesStyle("Network", NETWORK, "-", "o")
GP_STYLE = SeriesStyle("GP", GP, "--", "s")


def build_method_style(label: str, index: int) -> SeriesStyle:
    """Return the style of the user's method at ``index``, unlike the network's and the GP's."""
    cycles = SERIES[2:], _METHOD_LINE_STYLES, MARKERS[2:]
    color, linestyle, marker = (cycle[index % len(cycle)] for cycle in cycles)
    return SeriesStyle(label, str(color), linestyle, str(marker))


def plain(text: object, max_length: int = 40) -> str:
    """Return ``text`` as a label: one line of up to ``max_length`` characters, never mathtext."""
    line = make_printable(text)
    line = line if len(line) <= max_length else line[: max_length - 1] + "…"
    # A legend skips labels that start with an underscore.
    return " " * line.startswith("_") + line.replace("$", r"\$")
