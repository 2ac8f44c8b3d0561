"""Spreadsheet workbooks (xlsx, xls, xlsb, ods), through calamine."""

import io
import re
import zipfile
import zlib
from collections.abc import Collection, Mapping

import python_calamine as calamine

from bnn_vs_gp.backend.memory import require_memory
from bnn_vs_gp.data.names import normalize_name
from bnn_vs_gp.data.options import DataOptions, format_list, format_option
from bnn_vs_gp.data.readers.cells import Table, build_grid
from bnn_vs_gp.data.readers.layout import SAMPLE_ROWS, extract_table
from bnn_vs_gp.validation import InputError

ZIP_SIGNATURE = b"PK\x03\x04"
WORKBOOK_SIGNATURES = (ZIP_SIGNATURE, b"\xd0\xcf\x11\xe0")
# Peak bytes of memory for each cell of a sheet's bounding rectangle.
BYTES_PER_CELL = 100
# The column letters and row number of an xlsx cell. A cell that only has a style is self-closing.
CELL_REFERENCE = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]+)(\d+)["'][^>]*(?<!/)>""")


def read_workbook(
    content: bytes, source: str, options: DataOptions, expected_keys: Collection[str]
) -> Table:
    """Read the sheet that ``options.sheet`` names, or else the only sheet that holds a table."""
    try:
        if content.startswith(ZIP_SIGNATURE):
            _check_xlsx_size(content, source)
        workbook = calamine.load_workbook(io.BytesIO(content))
        sheets = {
            sheet.name: workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in workbook.sheets_metadata
            if normalize_name(sheet.name) == normalize_name(options.sheet or "")
            or (not options.sheet and sheet.visible == calamine.SheetVisibleEnum.Visible)
        }
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(
            f"{source} is not a workbook that can be read ({error}). If it is a zip archive, "
            "extract it."
        ) from None
    for sheet in sheets.values():
        last_row, last_column = sheet.end or (0, 0)
        _check_sheet_size(BYTES_PER_CELL * (last_row + 1) * (last_column + 1), source)

    names = _select_sheets(sheets, expected_keys)
    if len(names) != 1:
        raise InputError(
            f"{source} has the sheets {format_list(workbook.sheet_names)}. Choose one with "
            f"{format_option('sheet')}."
        )
    rows = sheets[names[0]].to_python(skip_empty_area=False)
    grid = build_grid(source, enumerate((list(map(_format_cell, row)) for row in rows), 1))
    table = extract_table(grid, source, options, expected_keys, unit="row")
    if len(workbook.sheet_names) > 1:
        table.notes.insert(0, f"Read the sheet {format_list(names)} of {source}.")
    return table


def _select_sheets(
    sheets: Mapping[str, calamine.CalamineSheet], expected_keys: Collection[str]
) -> list[str]:
    """Prefer sheets with rows of numbers, then those with the target, then those with two rows."""
    samples = {name: sheet.to_python(nrows=SAMPLE_ROWS) for name, sheet in sheets.items()}
    names = list(sheets)
    for is_candidate in (
        lambda rows: sum(any(type(cell) in (int, float) for cell in row) for row in rows) > 1,
        lambda rows: any(
            normalize_name(str(cell)) in expected_keys for row in rows for cell in row
        ),
        lambda rows: len(rows) > 1,
    ):
        names = [name for name in names if is_candidate(samples[name])] or names
    return names


def _check_xlsx_size(content: bytes, source: str) -> None:
    """Check the cells' bounding rectangle before calamine allocates it.

    A sheet's ``<dimension>`` element is optional and often wrong, so the cells are scanned.
    """
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for member in archive.infolist():
            _check_sheet_size(2 * member.file_size, source)
            if "worksheets/" not in member.filename:
                continue
            column_labels, row_count = set(), 0
            for reference in CELL_REFERENCE.finditer(archive.read(member)):
                column_labels.add(reference[1])
                row_count = max(row_count, int(reference[2]))
            column_count = max(map(_parse_column_label, column_labels), default=0)
            _check_sheet_size(BYTES_PER_CELL * row_count * column_count, source)


def _parse_column_label(label: bytes) -> int:
    """Convert A to 1, Z to 26 and AA to 27."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(label[::-1]))


def _check_sheet_size(byte_count: int, source: str) -> None:
    require_memory(byte_count, f"A sheet of {source}", "Delete stray cells, or save it as CSV.")


def _format_cell(cell: object) -> str:
    """Format a cell as text. A number is never written 1.234, which could mean thousands."""
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    return text + "0" if text[-4:-3] == "." and "e" not in text else text
