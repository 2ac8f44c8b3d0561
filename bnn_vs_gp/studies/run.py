"""What every kind of result can do: print, plot and save."""

from __future__ import annotations

import importlib
import warnings
from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from bnn_vs_gp.backend.files import RUN_FILES, PathLike, check_output, replace_files
from bnn_vs_gp.lazy import xr
from bnn_vs_gp.report import render
from bnn_vs_gp.results.format import encode_tree
from bnn_vs_gp.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bnn_vs_gp.report.page import Page

Renderer = Callable[[], dict[str, bytes]]


class Summary(str):
    """A result's tables as text, which a prompt shows unquoted and Jupyter shows as HTML."""

    html = ""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


class Run(Result):
    """A result that prints, plots and saves."""

    @abstractmethod
    def page(self) -> Page:
        """The description from which the summary, the figures and the report are made."""

    def summary(self) -> Summary:
        """The finding and its tables, to print or to show in Jupyter."""
        page = self.page()
        summary = Summary(render.to_text(page))
        summary.html = render.to_notebook(page)
        return summary

    def figures(self) -> dict[str, Figure]:
        """Each figure of the report, by name."""
        return render.draw_figures(self.page())

    def plot(self, name: str | None = None) -> Figure:
        """One figure of the report: the main one, or the one that ``figures`` calls ``name``."""
        return render.draw_figure(self.page(), name)

    def report(self) -> str:
        """The report, as one self-contained HTML page."""
        return render.to_html(self.page())

    def to_files(self, report: bool = True) -> dict[str, bytes]:
        """The name and content of each file that `save` writes.

        A file that cannot be rendered is left out with a warning, so that ``run.nc`` is never lost.
        """
        files = {"run.nc": encode_tree(self.tree)}
        for description, render_files in self._get_renderers(report).items():
            try:
                files |= render_files()
            except Exception as error:
                message = f"Could not render {description}. {type(error).__name__}: {error}"
                warnings.warn(message, RuntimeWarning, stacklevel=3)
        return files

    def _get_renderers(self, report: bool) -> dict[str, Renderer]:
        """Return the function that renders each file or group of files besides ``run.nc``."""
        renderers = {"summary.json": lambda: {"summary.json": f"{self.to_json()}\n".encode()}}
        if report:
            renderers["report.html"] = lambda: {"report.html": self.report().encode()}
        return renderers

    def save(self, path: PathLike, overwrite: bool = False, *, report: bool = True) -> Path:
        """Write ``run.nc``, ``summary.json`` and ``report.html`` into the directory ``path``.

        They replace an earlier run's files together or not at all. If the report cannot be
        rendered, the run is saved without it, with a warning.

        Args:
            path: The directory. It is created if necessary.
            overwrite: Whether to replace a run that is already there.
            report: Whether to draw the report, which takes most of the time.

        Returns:
            The directory.
        """
        directory = check_output(path, overwrite=overwrite)
        files = self.to_files(report)
        with replace_files(directory, obsolete_names=RUN_FILES) as staging:
            for name, content in files.items():
                (staging / name).parent.mkdir(exist_ok=True)
                (staging / name).write_bytes(content)
            # Another process may have saved here in the meantime.
            check_output(directory, overwrite=overwrite)
        return directory

    def __repr__(self) -> str:
        return render.to_text(self.page())

    def _repr_html_(self) -> str:
        return render.to_notebook(self.page())


def prepare_to_save() -> None:
    """Load the libraries that a first save would otherwise wait for."""
    for module in ("bnn_vs_gp.report.canvas", "arviz_stats"):
        importlib.import_module(module)
    encode_tree(xr.DataTree(xr.Dataset({"placeholder": 0})))
