"""Text encodings, ARFF files, and formats that are refused by name."""

import gzip
import io
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.io

import bnn_vs_gp as bg

WESTERN_NAMES = ["Größe", "é", "°C", "£", "price €", "ÄÖÜ"]
UNICODE_NAMES = [*WESTERN_NAMES, "身高", "рост", "θ"]
FRAME = pd.DataFrame({"x": [0.5, 1.5], "y": [2, 3]})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_short_files(read_content, encoding):
    for name in WESTERN_NAMES if encoding == "cp1252" else UNICODE_NAMES:
        assert read_content(f"{name},y\n1.5,2\n".encode(encoding)).input_names == (name,)


def test_unicode_minus_signs(read_content):
    data = read_content("x,y\n−1.5,2\n−0.5,−3e−1\n")
    assert np.hstack([data.x_train, data.y_train]).tolist() == [[-1.5, 2], [-0.5, -0.3]]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_first_non_ascii_character_is_late_in_the_file(read_content, encoding):
    rows = "".join(f"{index}.5,{'north' * 40}\n" for index in range(2000))
    assert read_content(f"x,y\n{rows}0.25,Süd\n".encode(encoding)).classes == ("Süd", "north" * 40)


def test_encoding_option_is_strict(read_content):
    assert read_content("身高,y\n1.5,2\n".encode("gbk"), encoding="gbk").input_names == ("身高",)
    assert read_content("é,y\n1.5,2\n".encode("utf-8-sig"), encoding="utf-8").input_names == ("é",)
    with pytest.raises(bg.InputError, match=r"not valid utf-8.*--encoding"):
        read_content("é,y\n1.5,2\n".encode("cp1252"), encoding="utf-8")


ARFF = """% Three days of weather
@RELATION weather
@attribute 'wind speed' numeric
@attribute sky {sunny,'light rain'}
@attribute day date "yyyy-MM-dd"
@attribute play {0,1}
@data
2.5,'light rain',1970-01-03,0
% A comment between rows
4,sunny,1970-02-01,1
1,?,1970-02-02,1
0.5,sunny,1970-01-02,0
"""


def test_arff(read_content):
    data = read_content(ARFF, "weather.arff", drop_missing=True)
    assert data.input_names == ("wind speed", "sky=light rain", "sky=sunny", "day")
    assert data.x_train.tolist() == [[2.5, 1, 0, 2], [4, 0, 1, 31], [0.5, 0, 1, 1]]
    assert data.classes == ("0", "1")
    with pytest.raises(bg.InputError, match="row 3, column 'sky'"):
        read_content(ARFF, "weather.arff")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (ARFF.replace("{sunny,'light rain'}", "string"), "String attributes"),
        (ARFF + "{0 1, 3 1}\n", "sparse"),
        (ARFF + "1,sunny\n", "fewer values"),
        (ARFF + "1,sunny,1970-01-02,0,1\n", "line 13 has more values"),
        (ARFF + "1,foggy,1970-01-02,0\n", "foggy"),
        (ARFF.replace("sunny", "ensoleillé"), "ascii"),
        (ARFF.partition("@data")[0], "no @data"),
    ],
    ids=lambda value: value[-20:],
)
def test_unreadable_arff_is_refused_by_name(read_content, content, reason):
    with pytest.raises(bg.InputError, match=f"is an ARFF file.*{reason}"):
        read_content(content, "weather.arff")


SERIALIZERS = {
    "JSON": lambda file: FRAME.to_json(file, orient="records", lines=True),
    "XML": lambda file: file.write(FRAME.to_html().encode("utf-16")),
    "Stata": lambda file: FRAME.to_stata(file),
    "Feather": lambda file: FRAME.to_feather(file),
    "pickle": lambda file: pickle.dump(FRAME, file),
    "npy": lambda file: np.save(file, FRAME.to_numpy()),
    "MATLAB": lambda file: scipy.io.savemat(file, {"x": FRAME.to_numpy()}),
    "LIBSVM": lambda file: file.write(b"+1 1:0.5 2:3\n-1 1:1.5 2:4\n"),
    "compressed": lambda file: file.write(gzip.compress(b"x,y\n1,2\n")),
}


@pytest.mark.parametrize("format_name", SERIALIZERS)
def test_unsupported_format_is_refused_by_name(read_content, format_name):
    SERIALIZERS[format_name](file := io.BytesIO())
    with pytest.raises(bg.InputError, match=f"{format_name}.*cannot be read as a table"):
        read_content(file.getvalue())
