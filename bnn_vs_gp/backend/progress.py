"""Progress bars, in a terminal or in Jupyter."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Protocol

from bnn_vs_gp.lazy import LazyModule

if TYPE_CHECKING:
    import rich.console as rich_console
    import rich.progress as rich_progress
else:
    rich_console, rich_progress = LazyModule("rich.console"), LazyModule("rich.progress")


class Update(Protocol):
    """Moves a bar to ``completed`` of its total and shows ``note`` beside it."""

    def __call__(self, completed: float, note: str = "") -> None: ...


@contextmanager
def show_progress(label: str, total: float = 1.0, *, show: bool = True) -> Iterator[Update]:
    """Show a bar while the block runs."""
    if not show:
        yield lambda completed, note="": None
        return

    console = rich_console.Console(stderr=True)
    with rich_progress.Progress(
        rich_progress.TextColumn("{task.description}", markup=False),
        rich_progress.BarColumn(),
        rich_progress.TimeElapsedColumn(),
        rich_progress.TextColumn("{task.fields[note]}", markup=False),
        console=console,
        transient=console.is_terminal or console.is_jupyter,
        refresh_per_second=4,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task(label, total=total, note="")
        yield lambda completed, note="": bar.update(task, completed=completed, note=note)
