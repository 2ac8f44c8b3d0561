"""Tables for spreadsheets and for papers, in which users' text stays text."""

from typing import TYPE_CHECKING

from bnn_vs_gp.formatting import make_printable
from bnn_vs_gp.report.page import Table

if TYPE_CHECKING:
    import pandas as pd

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row, these would be read as arguments of the line break before it.
        "[": "{[}",
        "*": "{*}",
        "±": r"$\pm$",
        "×": r"$\times$",
        "†": r"$^\dagger$",
        "∞": r"$\infty$",
        "²": r"\textsuperscript{2}",
        "−": "$-$",
        "–": "--",
    }
)


def to_csv(frame: "pd.DataFrame") -> str:
    """The frame as CSV at full precision, with its index if that is named.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    frame = frame.reset_index() if any(frame.index.names) else frame.copy()
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biufc":
            frame.isetitem(position, frame.iloc[:, position].astype(object).map(_escape_formula))
    return frame.rename(columns=_escape_formula).to_csv(index=False, lineterminator="\n")


def to_latex(table: "pd.DataFrame | Table") -> str:
    """A ``tabular`` for LaTeX's booktabs package, with numbers rounded as in the report."""
    table = table if isinstance(table, Table) else Table(table)
    header, cells, numeric = table.build_grid()

    def escape_text(text: str, is_number: bool = False) -> str:
        text = make_printable(text).translate(_LATEX)
        return "$-$" + text[1:] if is_number and text[:1] == "-" and text != "--" else text

    lines = [r"\begin{tabular}{" + "".join("r" if n else "l" for n in numeric) + "}", r"\toprule"]
    if header:
        lines += [" & ".join(map(escape_text, header)) + r" \\", r"\midrule"]
    for row in cells:
        lines.append(" & ".join(escape_text(c.text, c.value is not None) for c in row) + r" \\")
    lines.append(r"\bottomrule")
    if footnote := table.get_footnote():
        lines.append(rf"\multicolumn{{{len(numeric)}}}{{l}}{{{escape_text(footnote)}}} \\")
    return "\n".join([*lines, r"\end{tabular}", ""])


def _escape_formula(value: object) -> object:
    if not isinstance(value, str):
        return value
    # The writer leaves a lone carriage return unquoted, and a spreadsheet starts a new row there.
    text = value.replace("\r\n", "\n").replace("\r", "\n")
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
