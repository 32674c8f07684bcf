"""ARFF, held to SciPy's reader and to the copy of liac-arff in scikit-learn."""

import gzip
import io
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from scipy.io.arff import loadarff
from sklearn.externals import _arff as liac

from fityard.errors import BadInput
from tests.support.tables import columns, read, warnings_of

HEAD = "@relation t\n@attribute x numeric\n@attribute y {a,b}\n@data\n"
OPENML = sorted(Path(sklearn.__file__).parent.glob("datasets/tests/data/openml/*/*.arff.gz"))


def one_column(declaration, *cells, **options):
    rows = "\n".join(cells)
    return read(f"@relation t\n@attribute v {declaration}\n@data\n{rows}\n", **options)


@pytest.mark.parametrize(
    "content",
    [
        HEAD + "1,a\n0,b\n?,a\n",
        "% licence\n" * 300 + HEAD + "1 , a\n\n0,\t'b' % why\n% done\n?,a,\n",
        "\ufeff" + (HEAD + '1,"a"\n0,b\n?,a').replace("\n", "\r\n"),
        HEAD + "{0 1}\n{1 b}\n{ 1 'a', 0 ? }\n",
        HEAD + "1\ta\n{1 b}\n?,a\n",
        "@RELATION\tt\n@ATTRIBUTE 'x'\tREAL [0,1]\n@Attribute y{ a, 'b'} % c\n@DATA\n1,a\n0,b\n?,a",
        b"% caf\xe9\n" + HEAD.encode() + b"1,a\n0,b\n?,a\n",
        gzip.compress(HEAD.encode() + b"1,a\n0,b\n?,a\n"),
    ],
    ids=range(8),
)
def test_every_spelling_gives_the_same_table(content):
    for name in (None, "T.ARFF"):
        table = read(content, name=name)
        assert columns(table) == {"x": [1, 0, None], "y": ["a", "b", "a"]}
        assert table.types == {"x": "number", "y": "category"}


def test_the_declared_types_hold():
    assert columns(one_column("{01,2,NA,'?'}", "01", "2", "NA", "'?'", "?")) == {
        "v": ["01", "2", "NA", "?", None]
    }
    assert one_column("{AA,Aa}", "AA", "Aa").types == {"v": "code"}
    assert one_column("string", "1", "2").types == {"v": "text"}
    assert columns(one_column("integer", "007", "008")) == {"v": [7, 8]}
    assert columns(one_column("{1,2}", "1", "2", types="v:number")) == {"v": [1, 2]}
    assert columns(one_column("real", "1", "-99", missing="-99")) == {"v": [1, None]}


@pytest.mark.parametrize(
    ("pattern", "cell"),
    [
        ("", "2025-03-04T18:30:00"),
        ('"yyyy-MM-dd HH:mm:ss"', '"2025-03-04 18:30:00"'),
        ("'dd/MM/yy h:mm a'", "'04/03/25 6:30 PM'"),
        ("\"MMddyyyy'T'HHmmZ\"", "03042025T1930+0100"),
    ],
)
def test_a_date_is_read_by_its_pattern(pattern, cell):
    days = (datetime(2025, 3, 4, 18, 30) - datetime(1970, 1, 1)) / timedelta(days=1)
    table = one_column(f"date {pattern}", cell, "?")
    assert (table.types, columns(table)) == ({"v": "date"}, {"v": [pytest.approx(days), None]})


@pytest.mark.parametrize(
    ("text", "mention"),
    [
        (HEAD + "1,a\n\n2,c\n", "Line 7 .*'c' in the column 'y' is none of its declared"),
        (HEAD + "1,a\n% c\nlow,b\n", "Line 7 .*'low'"),
        (HEAD + "1,a\n2\n", "Line 6 .*1 values, but 2"),
        (HEAD + "1,'a\n", "Line 5 .*quotes"),
        (HEAD + "{0 1, 2 a}\n", "Line 5 .*'2 a'"),
        (HEAD + "{0 1, 0 2}\n", "Line 5 .*'0 2'"),
        (HEAD + "{0 1, 1\n", "Line 5 .*whole"),
        (HEAD, "no rows"),
        (HEAD.replace("@data\n", ""), "no line @data"),
        (HEAD.replace("@data\n", "1,a\n"), "Line 4 .*@data"),
        (HEAD.replace("numeric", "relational"), "Line 2 .*'relational'"),
        (HEAD.replace("numeric", "date dd.MM.yyyy") + "31.02.2025,a\n", "Line 5 .*dd.MM.yyyy"),
        (HEAD.replace("numeric", "date ww") + "31,a\n", "ww is unknown.*types=x:category"),
        (HEAD.encode() + b"1,\xe9\n", "`encoding`"),
    ],
)
def test_a_fault_is_named_with_its_line(text, mention):
    with pytest.raises(BadInput, match=mention):
        read(text)


def test_weights_are_left_out_with_a_warning():
    text = HEAD + "1,a,{2}\n{0 3, 1 b}, {0.5}\n"
    assert columns(read(text)) == {"x": [1, 3], "y": ["a", "b"]}
    assert warnings_of(text) == ["weights_left_out"]


def test_a_large_file_is_read_as_scipy_reads_it():
    rng = np.random.default_rng(0)
    rows = zip(rng.normal(size=60_000).tolist(), rng.choice(["a", "b"], 60_000), strict=True)
    text = HEAD + "".join(f"{x},{y}\n" for x, y in rows)
    expected, found = loadarff(io.StringIO(text))[0], columns(read(text))
    assert found == {"x": expected["x"].tolist(), "y": expected["y"].astype(str).tolist()}
    with pytest.raises(BadInput, match="Line 60005 "):
        read(text + "1,c\n")


@pytest.mark.parametrize("path", OPENML, ids=lambda path: path.parent.name)
def test_openmls_files_are_read_as_liac_arff_reads_them(path):
    expected = liac.loads(gzip.decompress(path.read_bytes()).decode())
    found = columns(read(path.read_bytes()))
    assert list(found) == [name for name, _ in expected["attributes"]]
    for ours, theirs in zip(found.values(), zip(*expected["data"], strict=True), strict=True):
        assert ours == [cell.strip() if isinstance(cell, str) else cell for cell in theirs]


@given(st.lists(st.tuples(st.floats(-1e9, 1e9), st.text("a ,'\"%\\{}?\t\né")), min_size=1))
def test_what_liac_arff_writes_comes_back(rows):
    rows = [(x, f"w {text}w") for x, text in rows]
    attributes = [("a number", "REAL"), ("text", "STRING")]
    text = liac.dumps({"relation": "t", "attributes": attributes, "data": rows})
    assert list(zip(*columns(read(text)).values(), strict=True)) == rows
