"""Empty figures of a paper's sizes, divided into panels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from bnn_vs_gp import report
from bnn_vs_gp.report.style import FULL

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def create_figure(
    rows: int = 1,
    columns: int = 1,
    *,
    width: float = FULL,
    height: float | None = None,
    margins: tuple[float, float, float, float] | None = None,
    gaps: tuple[float, float] = (0.82, 0.65),
    **subplots: Any,
) -> tuple[Figure, Any]:
    """Create a figure and its axes, as ``pyplot.subplots`` does but unknown to pyplot.

    Args:
        rows: Rows of panels.
        columns: Columns of panels.
        width: In inches. In a page, two figures of width ``HALF`` share a row.
        height: In inches; by default 2.6 for each row.
        margins: Inches to the left, right, bottom and top of the panels. Without them Matplotlib
            works out the layout, which doubles the time to draw.
        gaps: With ``margins``, the inches between columns and between rows.
        **subplots: Passed to ``Figure.subplots``, such as ``sharey`` or ``squeeze``.
    """
    height = height or 2.6 * rows
    with report.canvas.use_theme():
        figure = report.canvas.ReportFigure(
            figsize=(width, height), layout=None if margins else "constrained"
        )
        if margins:
            left, right, bottom, top = margins
            panel_width = (width - left - right - gaps[0] * (columns - 1)) / columns
            panel_height = (height - bottom - top - gaps[1] * (rows - 1)) / rows
            box = left / width, bottom / height, 1 - right / width, 1 - top / height
            figure.subplots_adjust(
                *box, wspace=gaps[0] / panel_width, hspace=gaps[1] / panel_height
            )
        return figure, figure.subplots(rows, columns, **subplots)
