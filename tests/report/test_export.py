import csv
import io

import pandas as pd
import pytest

from bnn_vs_gp.report.export import to_csv, to_latex
from bnn_vs_gp.report.page import Cell, Table


def read_csv_cells(frame):
    return list(csv.reader(io.StringIO(to_csv(frame))))


@pytest.mark.parametrize("text", ["=1+1", "+1+1", "-1+1", "@SUM(A1)", " =1+1", "\t=1", "\n=1"])
@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_a_formula_is_text_in_the_header_the_index_and_the_cells(text, dtype):
    frame = pd.DataFrame({text: pd.array([text], dtype)}, pd.Index([text], name="name"))
    assert read_csv_cells(frame) == [["name", "'" + text], ["'" + text, "'" + text]]
    assert frame.iloc[0, 0] == text


def test_a_carriage_return_does_not_start_a_row():
    assert read_csv_cells(pd.DataFrame({"name": ["a\r=1+1"]})) == [["name"], ["a\n=1+1"]]


def test_numbers_and_other_text_survive_a_round_trip():
    names = ['a,"b"', "two\nlines", "<script>alert(1)</script>", "$x^{$"]
    frame = pd.DataFrame({"name": names, "value": [-1 / 3, 1e-300, None, 2.0], "n": [-1, 0, 1, 2]})
    actual = pd.read_csv(io.StringIO(to_csv(frame)))
    pd.testing.assert_frame_equal(actual, frame, rtol=1e-15, atol=0)


def test_latex_table():
    frame = pd.DataFrame({"log_evidence": [-11.74321, None]}, pd.Index(["a", "b"], name="data"))
    assert to_latex(frame).splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"data & log\_evidence \\",
        r"\midrule",
        r"a & $-$11.74 \\",
        r"b & -- \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("$x^{$", r"\$x\textasciicircum{}\{\$"),
        ("<b>", r"\textless{}b\textgreater{}"),
        (r"\input{a}", r"\textbackslash{}input\{a\}"),
        ("50% & #1\n\n~", r"50\% \& \#1  \textasciitilde{}"),
        ("[1cm]", "{[}1cm]"),
        ("=1+1", "=1+1"),
    ],
)
def test_text_stays_text_in_latex(text, latex):
    assert to_latex(pd.DataFrame({text: [text]})).splitlines()[2:5:2] == [latex + r" \\"] * 2


def test_a_reports_table_exports_with_its_errors():
    table = Table([[Cell("-1.20 ± 0.05", value=-1.2)]], header=["Gap"])
    assert r"$-$1.20 $\pm$ 0.05 \\" in to_latex(table)
