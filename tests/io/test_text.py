import numpy as np
import pytest

from lumecho import InputError, read, write
from lumecho.io.tables import csv_text

VALUES = [[1.5, -2, 300], [4, 5.25, 6], [7, 8, 9]]


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,3e2\n4,5.25,6\n7,8,9",
        "\ufeff1.5\t-2\t300\r\n4\t5.25\t6\r\n7\t8\t9\r\n\r\n",
        "1,5;-2;300;\n4;5,25;6;\n7;8;9;\n;;;\n",
        "  1.5  -2  300\n  4  5.25  6\n  7 8 9\n",
        'Scan 12, left foot\n\n"1.5", "-2", "300"\n4, 5.25, 6\n7, 8, 9\n',
        "# comment\nX0,X1,X2\n1.5,-2,300\n4,5.25,6\n7,8,9\n",
        ",0,1,2\n0,1.5,-2,300\n1,4,5.25,6\n2,7,8,9\n",
        ",,,\n,1.5,-2,300\n,4,5.25,6\n,7,8,9\n",
    ],
)
def test_matrices_as_people_save_them(here, text):
    (here / "a.csv").write_bytes(text.encode())
    assert read("a.csv").values.tolist() == VALUES


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"1,2,3\n4,5\n6,7,8\n", "line 2 has 2"),
        (b"1,x,3\n4,5,6\n7,8,9\n", "line 1, column 2"),
        (b"#DIV/0!,2,3\n4,5,6\n7,8,9\n", "line 1, column 1"),
        (b"1,,3\n4,5,6\n7,8,9\n", "line 1, column 2"),
        (b"1,234;5\n6;7,000\n", "thousands"),
        (b"0,1,2\n0.5,0.25,1.5\n", "counts the columns"),
        ("1\t2\n3\t4".encode("utf-16"), "UTF-16"),
        (b"only words\nhere\n", "no row of numbers"),
    ],
)
def test_ambiguous_text_names_the_cause(here, content, cause):
    (here / "a.txt").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read("a.txt")


@pytest.mark.parametrize("suffix", ["csv", "tsv", "txt"])
def test_text_keeps_every_digit(here, rng, suffix):
    write(f"a.{suffix}", values := np.r_[[np.arange(4.0)], rng.normal(size=(3, 4)) * 1e-9])
    np.testing.assert_array_equal(read(f"a.{suffix}"), values)


def test_names_never_become_formulas():
    assert csv_text([{"file": "=1+1", "score": -2.5}]) == '"file","score"\n"\'=1+1",-2.5\n'
