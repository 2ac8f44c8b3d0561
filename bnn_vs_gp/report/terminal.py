"""A page as plain text."""

import io
import shutil

import rich.box
import rich.table
from rich.console import Console

from bnn_vs_gp.formatting import make_printable
from bnn_vs_gp.report.page import MAX_BRIEF_ROWS, Note, Page, Table


def format_page(page: Page, width: int | None = None) -> str:
    """Return the headline and the main tables, at most ``width`` columns wide."""
    console = Console(
        file=(buffer := io.StringIO()),
        width=width or min(shutil.get_terminal_size((100, 24)).columns, 120),
        color_system=None,
        force_jupyter=False,
        markup=False,
        emoji=False,
        highlight=False,
    )
    console.print(*map(make_printable, filter(None, [page.title, page.subtitle])), sep="\n")
    console.print("\n" + make_printable(f"{page.badge}: " * bool(page.badge) + page.headline))
    for section in page.select_brief_sections():
        console.print("\n" + make_printable(section.title))
        for block in section.blocks:
            if isinstance(block, Table):
                _print_table(console, block)
            else:
                text = f"Note: {block.text}" if isinstance(block, Note) else block
                console.print(make_printable(text))
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def _print_table(console: Console, table: Table) -> None:
    header, cells, numeric = table.build_grid()
    rich_table = rich.table.Table(
        box=rich.box.SIMPLE_HEAD, show_header=bool(header), show_edge=False
    )
    names = [make_printable(name) for name in header] or [""] * len(numeric)
    # Numbers keep to one line if the text columns still fit. If not, all fold and nothing is cut.
    widths = [
        max(map(len, [*name.split(), *(row[column].text for row in cells)])) if is_number else None
        for column, (name, is_number) in enumerate(zip(names, numeric, strict=True))
    ]
    fits = sum((width or 8) + 3 for width in widths) <= console.width
    for name, width in zip(names, widths, strict=True):
        rich_table.add_column(
            name,
            justify="right" if width else "left",
            overflow="fold",
            width=width if fits else None,
        )
    for row in cells[:MAX_BRIEF_ROWS]:
        rich_table.add_row(*(make_printable(cell.text) for cell in row))
    console.print(rich_table)
    if len(cells) > MAX_BRIEF_ROWS:
        console.print(f"and {len(cells) - MAX_BRIEF_ROWS:,} more rows")
    if footnote := table.get_footnote():
        console.print(footnote)
