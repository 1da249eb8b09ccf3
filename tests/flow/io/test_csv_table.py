"""CSV as people save it gives the clean file's numbers, or a message that names the cause."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sparserx import InputError
from sparserx.flow.io import read_array
from sparserx.flow.io.csv_table import read_table
from sparserx.model.design.adc import Layout

VALUES = [[0.5, -1.25, 3], [2, 0.75, -4.5], [-0.25, 8, 1], [7.5, 0, -2]]
CLEAN = "0.5,-1.25,3\n2,0.75,-4.5\n-0.25,8,1\n7.5,0,-2\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def _each_line(template, text=CLEAN):
    return "".join(template.format(line, i=i) + "\n" for i, line in enumerate(text.splitlines()))


@pytest.fixture
def table(tmp_path):
    def read(text, saved_as="utf-8", **layout):
        (tmp_path / "table.csv").write_bytes(text.encode(saved_as))
        return read_table(tmp_path / "table.csv", Layout(**layout))

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n\n" + CLEAN.replace("\n", "\n\n") + ",,\n",
        "Scan 7, left side; 5 MHz\n\na,b,c\n" + CLEAN,
        "Points,4\nInterval,4e-8\n" + CLEAN,
        "# made by a script\n" + CLEAN + "# the end\n",
        GERMAN,
        "\ufeffsep=;\r\nMessung 1;;\r\n\r\n" + GERMAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        _each_line("{},,"),
        _each_line('"{}"', GERMAN).replace(";", '","'),
        _each_line("shot {i},{}"),
        _each_line("{},checked"),
        ",a,b,c\n" + _each_line("{i},{}"),
    ],
)
def test_the_clean_files_numbers(text, table):
    assert_array_equal(table(text)["data"], VALUES)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_and_then_read(encoding, table):
    with pytest.raises(InputError, match="set encoding"):
        table("Prüfung;b;c\n" + GERMAN, encoding)
    assert_array_equal(table("Prüfung;b;c\n" + GERMAN, encoding, encoding=encoding)["data"], VALUES)


def test_a_heading_of_column_numbers_is_not_a_trace(table):
    values = np.random.default_rng(0).integers(-9, 9, (5, 12))
    text = "\n".join(",".join(map(str, row)) for row in [range(12), *values])
    assert_array_equal(table(text)["data"], values)


@pytest.mark.parametrize(
    "text",
    [
        "Time (us),a,b,c\n" + _each_line("0.{i},{}"),
        "x-axis,1,2,3\nsecond,Volt,Volt,Volt\n" + _each_line("{i}e-7,{}"),
        "a,b,c,time_ns\n" + _each_line("{},{i}00"),
    ],
)
def test_a_column_of_times_gives_the_axis_and_the_rate(text, table):
    found = table(text)
    assert (found["data"].tolist(), found.time_axis, found.rates[0].hertz) == (VALUES, 0, 1e7)


def test_one_column_with_decimal_commas(table):
    assert table("0,5\n-0,25\n1\n2,05\n")["data"].ravel().tolist() == [0.5, -0.25, 1, 2.05]


def test_complex_cells(table):
    assert table("(1+2j),3-1i\n4+0j,-2j\n")["data"].tolist() == [[1 + 2j, 3 - 1j], [4, -2j]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("-1.25", "n/a"), 'line 1 .* column 2 is "n/a"'),
        (CLEAN.replace("0.75", ""), "line 2 .* column 2 is empty"),
        (CLEAN.replace("-4.5", "(4.5)"), r'line 2 .* column 3 is "\(4.5\)"'),
        (CLEAN.replace("-0.25", "#DIV/0!"), 'line 3 .* column 1 is "#DIV/0!"'),
        (CLEAN + "1,2\n", "line 5 .* has 2 values"),
        (CLEAN + "Total,9,9\n", 'line 5 .* "Total"'),
        ("1.234;12;7\n-2.048;5;999\n", "thousands separator"),
        ('"1,234",12,7\n"-2,048",5,999\n', "thousands separator"),
        (GERMAN.replace("0,75", "1.000,75"), "line 2 .* one decimal mark"),
        ("a,b\nc,d\n", "no row of numbers"),
    ],
)
def test_a_message_that_names_the_cause(text, cause, table):
    with pytest.raises(InputError, match=cause):
        table(text)


def test_utf16_is_named(table):
    with pytest.raises(InputError, match="UTF-16"):
        table(CLEAN, "utf-16")


MATRIX = [[0.2, 1.5, -1, 3, 7], [0.4, 0.5, 2, -3, 1], [0.6, -2.5, 1, 0, 4], [0.8, 0.25, 9, 5, -6]]
FLOATS = "".join(",".join(f"{value:.2f}" for value in row) + "\n" for row in MATRIX)


@pytest.mark.parametrize(
    "text",
    [
        FLOATS,
        "t,x,y,index,channel\n" + FLOATS,
        "0,1,2,3,4\n" + FLOATS,
        ",0,1,2,3,4\n" + _each_line("{i},{}", FLOATS),
        ",a,b,c,d,e\n" + _each_line("{i},{}", FLOATS),
        "mic,s1,s2,s3,s4,s5\n" + _each_line("{i},{}", FLOATS),
        '"V1","V2","V3","V4","V5"\n' + _each_line('"{i}",{}', FLOATS),
        ",a,b,c,d,e\n" + _each_line("mic {i},{}", FLOATS),
    ],
)
def test_a_matrix_keeps_its_columns_and_loses_only_an_index(text, tmp_path):
    (tmp_path / "matrix.csv").write_text(text)
    assert read_array(tmp_path / "matrix.csv").tolist() == MATRIX


def test_a_matrix_that_counts_stands_unless_it_is_spelt_like_an_index(tmp_path):
    (path := tmp_path / "matrix.csv").write_text("a,b,c,d\n1,2,3,4\n2,0.5,1,7\n3,1,0,0\n")
    assert read_array(path)[:, 0].tolist() == [1, 2, 3]
    path.write_text(_each_line("{i},{}", FLOATS))
    with pytest.raises(InputError, match="may be an index"):
        read_array(path)
