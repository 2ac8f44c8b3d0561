"""Every dialect of a table gives the clean file's values, or an error that names the cause."""

import csv
import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bnn_vs_gp as bg
from bnn_vs_gp.data.readers import delimited
from bnn_vs_gp.data.readers.cells import build_grid

NAMES = ["load", "Größe", "price"]
VALUES = np.array(
    [[0.5, 1200, 1.25], [-1.5, 987, 2.5], [2.25, 15300, 3.125], [4, 450, -0.75], [3.5, 2400, 6]]
)
HEADER = "load,Größe,price\n"
BODY = "0.5,1200,1.25\n-1.5,987,2.5\n2.25,15300,3.125\n4,450,-0.75\n3.5,2400,6\n"
CLEAN = HEADER + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
FRAME = pd.DataFrame(VALUES, columns=NAMES)


def stack_columns(data):
    return np.hstack([data.x_train, data.y_train])


EQUIVALENT_FILES = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200").replace("15300", "15.300"),
    "thousands commas": CLEAN.replace("1200", '"1,200"').replace("15300", '"15,300"'),
    "thousands spaces": GERMAN.replace("15300", "15\u202f300"),
    "quoted decimal commas": '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "spaces": CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "spaces and decimal commas": GERMAN.replace(";", " "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "pipes": CLEAN.replace(",", " | "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + BODY.replace("\n", ",\n"),
    "title": "Trial 7, hall B\n\n" + CLEAN,
    "padded title": "Trial 7,,\nRate:,100,\n,,\n" + CLEAN,
    "title as wide as the table": "Loads, sizes, prices\n\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "comments": "# made on 1 May\n" + CLEAN.replace("\n4,", "\n# second day\n4,"),
    "comment as wide as the table": "# exported Monday\n" + CLEAN.replace(",", " "),
    "comment of three words": "# second trial run\n" + CLEAN.replace(",", " "),
    "comment among spaces": CLEAN.replace("\n4,", "\n# day 2\n4,").replace(",", " "),
    "padded comment": CLEAN.replace("\n4,", "\n# second day,,\n4,"),
    "commented-out row": CLEAN.replace("\n4,", "\n#7,8,9\n# 7,8,9\n4,"),
    "other comment markers": "% by; Ann; Bo\n" + CLEAN.replace("\n4,", "\n// day 2\n4,"),
    "long preamble": "# gain; 1; 2; 3\n" * 300 + CLEAN,
    "trailing minus": CLEAN.replace("-1.5", "1.5-").replace("-0.75", "0.75-"),
    "numpy header": "# " + CLEAN.replace(",", " "),
    "units row": HEADER + "kN,[m],-\n" + BODY,
    "row of no units": HEADER + "-,,-\n" + BODY,
    "groups above the header": "Inputs,,Output\n" + CLEAN,
    "repeated header": CLEAN.replace("\n4,", "\n" + HEADER + "4,"),
    "totals": CLEAN + "Total,20337,12.125\nMean,4067.4,2.425\n",
    "unlabelled totals": CLEAN + "8.75,20337,12.125\n",
    "total of one column": CLEAN + ",,12.125\n",
    "footnote": CLEAN + "\nSource: the 2024 survey\n",
    "pandas index": FRAME.set_axis([7, 3, 9, 1, 4]).to_csv(),
    "pandas index twice": FRAME.reset_index(names="Unnamed: 0").to_csv(),
    "row names of R": "load Größe price\n" + FRAME.to_csv(sep=" ", header=False),
    "remark in the margin": CLEAN.replace("\n", ",,\n").replace("2.5,,", "2.5,,check"),
    "minus signs and brackets": CLEAN.replace("-1.5", "−1.5").replace("-0.75", "(0.75)"),
    "exponents": CLEAN.replace("1200", "1.2E3").replace("450", "4.5D+02"),
    "units in cells": HEADER + BODY.replace("\n", " €\n"),
}


@pytest.mark.parametrize("form", EQUIVALENT_FILES)
def test_same_as_the_clean_file(read_content, form):
    data = read_content(EQUIVALENT_FILES[form])
    np.testing.assert_array_equal(stack_columns(data), VALUES)
    assert [*data.input_names, *data.target_names] == NAMES


@pytest.mark.parametrize(
    "content",
    [
        BODY,
        "Trial 7\n" + BODY,
        "# exported Monday\n" + BODY.replace(",", " "),
        "# exported on Monday\n" + BODY.replace(",", " "),
        "# units: kN mm\n" + BODY.replace(",", " "),
        "# exported on Monday, 3 May, by Ann\n" + BODY,
        BODY.replace(",", " \t"),
        GERMAN.partition("\n")[2],
        "0,1,2\n" + BODY.replace("\n4,", "\n4.0,").replace(",6", ",6.0"),
    ],
)
def test_no_header_loses_no_row(read_content, content):
    np.testing.assert_array_equal(stack_columns(read_content(content)), VALUES)


def test_comment_above_four_columns_is_not_the_header(read_content):
    data = read_content("# exported on Monday\n3 0.5 7 1.5\n1 2.5 4 2\n8 1.25 6 4\n")
    assert data.input_names == ("column1", "column2", "column3")
    assert data.x_train[:, 0].tolist() == [3, 1, 8]
    assert "line 1 ('# exported on Monday')" in " ".join(data.notes)


@pytest.mark.parametrize(
    ("content", "expected_names"),
    [
        ("# x y\n1 0.5 2\n2 1.5 3\n3 2.25 7\n", ("x",)),
        ("#,x,y\n3,0.5,2\n1,1.5,3\n2,2.25,7\n", ("x",)),
        ("% fat,y\n0.5,2\n1.5,3\n2.25,7\n", ("% fat",)),
        ("c;y\n#f00;2\n#0f0;3\n#f00;7\n", ("c=#0f0", "c=#f00")),
    ],
)
def test_comment_character_in_a_name_or_label(read_content, content, expected_names):
    data = read_content(content)
    assert (data.input_names, data.y_train.ravel().tolist()) == (expected_names, [2, 3, 7])


@pytest.mark.parametrize("header", ["", "mpg cylinders model\n", "mpg cylinders\tmodel\n"])
@pytest.mark.parametrize("spaces", [" ", "    "])
def test_spaces_with_a_tab_before_a_quoted_name(read_content, header, spaces):
    rows = '18.0_8\t"ford torino"\n15.5_4\t"vw 1131 sedan"\n21.0_6\t"ford torino"\n'
    data = read_content(header + rows.replace("_", spaces))
    assert data.x_train.tolist() == [[18, 8], [15.5, 4], [21, 6]]
    assert data.classes == ("ford torino", "vw 1131 sedan")


def test_tabs_between_numbers_that_contain_spaces(read_content):
    data = read_content("1 200\t0,5\n15 300\t1,5\n2 400\t2,25\n")
    assert stack_columns(data).tolist() == [[1200, 0.5], [15300, 1.5], [2400, 2.25]]


def test_first_row_of_consecutive_integers_is_data(read_content):
    data = read_content("0,1\n1,2.7\n2,7.4\n3,20.1\n")
    assert data.y_train.ravel().tolist() == [1, 2.7, 7.4, 20.1]
    assert "no header" in " ".join(data.notes)


@pytest.mark.parametrize("header", ["", "cap,stalk,kind\n"])
def test_table_of_text_alone(read_content, header):
    assert len(read_content(header + "x,s,good\nb,s,bad\nx,y,bad\nb,y,good\n").y_train) == 4


def test_numbers_as_names(read_content):
    data = read_content("400,410,fat\n" + BODY)
    assert data.input_names == ("400", "410")
    np.testing.assert_array_equal(stack_columns(data), VALUES)


def test_notes_say_what_was_skipped(read_content):
    notes = " ".join(read_content("Trial 7\n" + CLEAN + "Total,20337,12.125\n").notes)
    assert "line 1 ('Trial 7'), 8 ('Total 20337 12.125')" in notes
    assert "Read 5 rows" in notes
    assert "last column, 'price', as the target" in notes


def test_subtotals_are_dropped_with_the_grand_total(read_content):
    rows = "east,1.5,2\neast,2,3\neast Total,3.5,5\nwest,4,1\nwest,1,1\nwest Total,5,2\n"
    data = read_content("area,x,y\n" + rows + "Grand Total,8.5,7\n")
    assert data.y_train.ravel().tolist() == [2, 3, 1, 1]


@pytest.mark.parametrize(
    "rows", ["Ann,1.5,2\nBo,2,3\nMax,3,4\n", "average,1.5,2\ngood,2,3\naverage,3,4\n"]
)
def test_last_row_with_a_summary_like_label_is_kept(read_content, rows):
    assert len(read_content("who,x,y\n" + rows).y_train) == 3


INVALID_FILES = {
    "short last row": (CLEAN + "1.5,300", "line 7 has 2 cells"),
    "one cell left": (CLEAN + "1.5", "line 7 has 1 cell"),
    "cut after a category": ("c,x,y\nNew York,1,2\nRome,2,3\nNew York", "line 4 has 1 cell"),
    "short first row": (HEADER + "1.5\n" + BODY, "line 2 has 1 cell"),
    "unquoted decimal comma": (CLEAN.replace("2.25", "2,25"), "line 4 has 4 cells"),
    "line after a quoted newline": ('"a\nb",c,d\n' + BODY + "1,2\n", "line 8 has 2 cells"),
    "open quote": (CLEAN.replace("2.5\n", '"2.5\n'), "line 3 opens a quote"),
    "thousands or fraction": ("x;y\n1,234;1\n2,500;2\n", "line 2, column 'x'.*--decimal"),
    "points among semicolons": ("x;y\n1.234;1\n987;2\n", "line 2, column 'x'.*--decimal"),
    "points among tabs": ("x\ty\n1.200\t1\n987\t2\n", "line 2, column 'x'.*--decimal"),
    "both marks": ("x;y\n0,5;1\n0,25;2\n0.75;3\n", "line 4, column 'x'"),
    "typo": (CLEAN.replace("987", "9B7"), "line 3, column 'Größe': '9B7' is not a number"),
    "typo in the first row": (CLEAN.replace("0.5", "O.5"), "line 2, column 'load'"),
    "typo in the last row": (CLEAN.replace("3.5", "three"), "line 6, column 'load'"),
    "typo without a header": (BODY.replace("0.5", "x"), "line 1, column 'column1'"),
    "typo beside a category": ("c,y\nred,abc\nred,2\nblue,3\n", "line 2, column 'y'"),
    "mixed units": ("m,y\n1 kg,1\n2 kg,2\n500 g,3\n", "line 4, column 'm'"),
    "header only": (HEADER, "no rows"),
    "empty": ("", "is empty"),
    "one column": ("y\n1\n2\n3\n", "no input column"),
    "NUL": (CLEAN.replace("987", "987\0") + BODY * 9, "line 3 has a NUL"),
    "open quote at the end": (CLEAN + '1,2,"3', "line 7 opens a quote"),
    "not text": (bytes(range(256)) * 4, "not text"),
    "damaged workbook": (b"PK\x03\x04 and no more", "not a workbook"),
    "damaged parquet": (b"PAR1 and no more", "not a Parquet"),
}


@pytest.mark.parametrize("case", INVALID_FILES)
def test_refusal_names_the_cause(read_content, case):
    content, message = INVALID_FILES[case]
    with pytest.raises(bg.InputError, match=message):
        read_content(content)


@pytest.mark.parametrize(("mark", "expected"), [(",", [1.234, 2.5]), (".", [1234, 2500])])
def test_decimal_option_resolves_ambiguous_marks(read_content, mark, expected):
    assert (
        read_content("x;y\n1,234;1\n2,500;2\n", decimal=mark).x_train.ravel().tolist() == expected
    )


def test_layout_options(write_file):
    path = write_file("рост:вес\n1.5:2\n2:3\n".encode("cp1251"))
    assert bg.read_table(path, separator=":", encoding="cp1251").input_names == ("рост",)
    path = write_file("rate,100\ngain,2\nc,y\na,1\nb,2\na,3\nb,4\n")
    with pytest.raises(bg.InputError, match=r"line 3.*--header-line"):
        bg.read_table(path)
    assert bg.read_table(path, header_line=3).input_names == ("c=a", "c=b")


def test_gzip_and_parquet(read_content):
    np.testing.assert_array_equal(
        stack_columns(read_content(gzip.compress(CLEAN.encode()), "t.csv.gz")), VALUES
    )
    shuffled = FRAME.set_axis([7, 3, 9, 1, 4]).to_parquet()
    np.testing.assert_array_equal(stack_columns(read_content(shuffled, "t.parquet")), VALUES)


def build_workbook(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(content := io.BytesIO())
    return content.getvalue()


def test_workbook_with_a_title_a_margin_and_a_sheet_of_notes(read_content):
    rows = [["Trial 7"], [], *([None, *row] for row in [NAMES, *VALUES.tolist()])]
    data = read_content(build_workbook(About=[["Read me"], ["By the lab"]], Data=rows), "t.xlsx")
    np.testing.assert_array_equal(stack_columns(data), VALUES)
    assert "sheet 'Data'" in " ".join(data.notes)


def test_workbook_numbers_are_never_thousands(read_content):
    data = read_content(build_workbook(Data=[["a", "b"], [1.234, "0,5"], [2.125, "1,5"]]), "t.xlsx")
    assert stack_columns(data).tolist() == [[1.234, 0.5], [2.125, 1.5]]


def test_several_sheets_of_data_need_a_choice(read_content):
    content = build_workbook(May=[NAMES, *VALUES.tolist()], June=[NAMES, *(2 * VALUES).tolist()])
    with pytest.raises(bg.InputError, match=r"'May', 'June'.*--sheet"):
        read_content(content, "t.xlsx")
    np.testing.assert_array_equal(
        stack_columns(read_content(content, "t.xlsx", sheet="june")), 2 * VALUES
    )


@pytest.mark.parametrize(
    ("separator", "alphabet"),
    [(",", 'a1,,,"\t \u00a0\r'), (" ", "a1 \u00a0\r")],
    ids=["comma", "space"],
)
@settings(max_examples=300, deadline=None)
@given(data=st.data())
def test_arrow_and_the_csv_module_give_the_same_rows(separator, alphabet, data):
    text = "\n".join(data.draw(st.lists(st.text(alphabet, max_size=7), min_size=1, max_size=6)))
    lines = list(io.StringIO(f"x{separator}y\n{text}", newline=""))
    actual = delimited._parse_with_arrow("".join(lines).encode(), separator, "table.csv", 2)
    if actual is not None:
        expected = build_grid("table.csv", delimited._parse_rows(lines, separator, "table.csv"))
        assert actual.lines.tolist() == expected.lines.tolist()
        assert actual.list_rows() == expected.list_rows()


@pytest.mark.parametrize(
    ("separator", "line_end", "footer"),
    [(",", "\r\n", ""), (" ", "\n", ""), (",", "\n", "Source: a survey")],
)
def test_a_file_of_several_blocks_keeps_its_values_and_line_numbers(
    read_content, separator, line_end, footer
):
    values = np.random.default_rng(0).standard_normal((40_000, 3))
    lines = [separator.join(map(str, row)) for row in [["a", "b", "y"], *values.tolist(), [footer]]]
    np.testing.assert_array_equal(stack_columns(read_content(line_end.join(lines))), values)
    lines[39_000] = separator.join(["1.5", "oops", "2.5"])
    with pytest.raises(bg.InputError, match="line 39001, column 'b'"):
        read_content(line_end.join(lines))


def test_a_wide_table_with_one_text_column(read_content):
    values = np.random.default_rng(0).standard_normal((60, 2000)).round(3)
    rows = [["ab"[row % 2], *map(str, values[row])] for row in range(60)]
    header = [f"x{index}" for index in range(2001)]
    data = read_content("\n".join(map(",".join, [header, *rows])))
    assert data.input_names[:3] == ("x0=a", "x0=b", "x1")
    np.testing.assert_array_equal(stack_columns(data)[:, 2:], values)


@settings(max_examples=100, deadline=None)
@given(
    seed=st.integers(0, 2**32),
    shape=st.tuples(st.integers(4, 12), st.integers(2, 5)),
    dialect=st.sampled_from([(s, mark) for s in ",;\t| " for mark in ".,"]),
    style=st.sampled_from(["{!r}", "{:.2f}", "{:.6e}", "{:,.2f}"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    extras=st.sets(st.sampled_from(["header", "title", "blank line", "category"])),
)
def test_round_trip(
    tmp_path_factory, seed, shape, dialect, style, encoding, line_end, quoting, extras
):
    rng, (separator, mark) = np.random.default_rng(seed), dialect
    samples = rng.standard_normal(shape) * 10.0 ** rng.integers(-1, 6, shape[1])
    rows = [[style.format(value) for value in row] for row in samples.tolist()]
    expected = np.array([[float(cell.replace(",", "")) for cell in row] for row in rows])
    marks = str.maketrans(".,", ",." if mark == "," else ".,")
    rows = [[cell.translate(marks) for cell in row] for row in rows]
    names = ["Größe", "wind speed", 'pipe "b", in', "θ" if "utf" in encoding else "é", "y"]
    names = names[: shape[1]]
    if "category" in extras:
        rows = [[["a; b", 'c,\n"d"'][i % 2], *row] for i, row in enumerate(rows)]
        expected = np.hstack([np.eye(2)[np.arange(len(rows)) % 2], expected])
        names = ["kind", *names]
    if "blank line" in extras:
        rows.insert(2, [])
    rows = [["Results"], []] * ("title" in extras) + [names] * ("header" in extras) + rows
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        # The writer quotes a line break only if it is part of the line end.
        quoting = csv.QUOTE_ALL if line_end == "\r" and "category" in extras else quoting
        csv.writer(file, delimiter=separator, lineterminator=line_end, quoting=quoting).writerows(
            rows
        )

    data = bg.read_table(path, test=path)
    np.testing.assert_array_equal(stack_columns(data), expected)
    if "header" in extras:
        assert [*data.input_names, *data.target_names][-shape[1] :] == names[-shape[1] :]
