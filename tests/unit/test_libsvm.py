import bz2
import gzip
import io
import lzma
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_svmlight_file
from xopen import xopen

from fityard.data.arrays import ArrayFolder
from fityard.errors import BadInput
from fityard.formats.matrices import libsvm
from fityard.formats.registry import format_of
from tests.support.samples import classes, libsvm_text, source

CLEAN = "1 1:0.5 3:2\n-1 2:-1.25\n1\n"
EXPECTED = [(1, {1: 0.5, 3: 2}), (-1, {2: -1.25}), (1, {})]


def read(content, threads=2, block=1 << 20, **options):
    with tempfile.TemporaryDirectory() as folder:
        return libsvm.read(source(content, **options), ArrayFolder(Path(folder)), threads, block)


def rows_of(matrix):
    indptr, indices, values = matrix.rows.arrays
    values = np.ones(len(indices)) if values is None else values
    pairs = list(zip(matrix.feature_ids[indices].tolist(), values.tolist(), strict=True))
    labels = [None] * len(matrix) if matrix.labels is None else matrix.labels.tolist()
    return [(label, dict(pairs[indptr[i] : indptr[i + 1]])) for i, label in enumerate(labels)]


def zstandard(content):
    buffer = io.BytesIO()
    with xopen(buffer, "wb", format="zst", threads=0) as file:
        file.write(content)
    return buffer.getvalue()


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zstandard]
SPELLINGS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "lone cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(" ", "\t"),
    "padded": CLEAN.replace(" ", "   ").replace("\n", " \n  "),
    "no final newline": CLEAN.rstrip(),
    "blank lines": "\n\n" + CLEAN.replace("\n", "\n \n"),
    "byte order mark": "\ufeff" + CLEAN,
    "comments": "# a:b 1:2\n1 1:0.5 3:2 # 9:9 é\n-1 2:-1.25#x\n1 #\n# end",
    "qid": "1 qid:7 1:0.5 3:2\n-1 qid:7 2:-1.25\n1 qid:8\n",
    "exponents": "+1 1:5e-1 3:.2E+1\n-1.0 2:-125.e-2\n1e0\n",
    "unsorted": "1 3:2 1:0.5\n-1 2:-1.25\n1\n",
    "zeros": "1 001:0.50000000000000000000000 3:02\n-1 2:-1.25\n1\n",
}


@pytest.mark.parametrize("block", [4, 1 << 20])
@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_clean_result(text, block):
    assert format_of(source(text)) == "libsvm"
    assert rows_of(read(text, block=block)) == EXPECTED


@pytest.mark.parametrize("pack", PACKERS)
def test_compressed_files_need_no_name(pack):
    halves = pack(CLEAN[:7].encode()) + pack(CLEAN[7:].encode())  # as `cat` and pigz make them
    assert format_of(source(halves)) == "libsvm"
    assert rows_of(read(halves)) == EXPECTED


@pytest.mark.parametrize("pack", PACKERS)
@pytest.mark.parametrize("cut", [3, 500])
def test_a_truncated_archive_is_refused(pack, cut):
    with pytest.raises(BadInput, match="cut short"):
        read(pack(libsvm_text(*classes()).encode())[:-cut])


def test_another_encoding_needs_the_option():
    with pytest.raises(BadInput, match="`encoding`"):
        read(CLEAN.encode("utf-16"))
    assert rows_of(read(CLEAN.encode("utf-16"), encoding="utf-16")) == EXPECTED


def test_ids_are_never_shifted():
    assert rows_of(read("1 0:5 1:2\n-1 1:1")) == [(1, {0: 5, 1: 2}), (-1, {1: 1})]


def test_huge_ids_take_no_large_allocation():
    text = "1 18446744073709551615:1\n-1 3000000000:1"
    read(text)
    tracemalloc.start()
    matrix = read(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows_of(matrix) == [(1, {2**64 - 1: 1}), (-1, {3_000_000_000: 1})]
    assert peak < 10e6


def test_rows_may_all_lack_labels():
    assert rows_of(read("1:2 4:1\n2:3\n")) == [(None, {1: 2, 4: 1}), (None, {2: 3})]


@pytest.mark.parametrize(
    ("value", "kind"),
    [("1.0", None), ("0.123456", "f4"), ("16777216", "f4"), ("16777217", "f8"), ("1e-50", "f8")],
)
def test_float32_is_used_only_where_it_loses_no_digit(value, kind):
    values = read("1 1:1\n" * 50 + f"0 1:{value}", block=16).rows.values
    assert (values is None and kind is None) or values.dtype == kind


@pytest.mark.parametrize("block", [8, 1 << 20])
@pytest.mark.parametrize(
    ("line", "mention"),
    [
        ("spam 1:1", "'spam'"),
        ("nan 1:1", "'nan'"),
        ("1,0 1:1", "Multilabel"),
        ("1 1:1 oops", "'oops'"),
        ("1 2 3", "'2'"),
        ("1 -1:1", "'-1:1'"),
        ("1 1.5:1", "'1.5:1'"),
        ("1 :1", "':1'"),
        ("1 1:", "'1:'"),
        ("1 1:0,5", "'1:0,5'"),
        ("1 1:1:1", "'1:1:1'"),
        ("1 1:nan", "'1:nan'"),
        ("1 1:1e999", "'1:1e999'"),
        ("1 1:1e", "'1:1e'"),
        ("1 18446744073709551616:1", "2^64"),
        ("1 184467440737095516150:1", "2^64"),
        ("1 4:1 2:1 4:3", "4 appears twice"),
        ("2:1 3:1", "no label"),
    ],
)
def test_a_malformed_line_is_named(line, mention, block):
    with pytest.raises(BadInput) as refusal:
        read(f"1 1:1\r\n\r\n# note\r\n0 2:1\r\n{line}\r\n1 1:1\r\n", block=block)
    assert refusal.value.detail.startswith("Line 5 ")
    assert mention in refusal.value.detail


@pytest.mark.parametrize("text", ["", "\n \n", "# only a comment\n"])
def test_a_file_without_rows_is_refused(text):
    with pytest.raises(BadInput, match="no rows"):
        read(text)


FLOATS = st.floats(allow_nan=False, min_value=-1e300, max_value=1e300, allow_subnormal=False)
IDS = st.integers(0, 30) | st.integers(0, 2**64 - 1)


@given(
    st.lists(st.tuples(st.integers(-5, 5), st.dictionaries(IDS, FLOATS, max_size=6)), min_size=1),
    st.integers(3, 200),
    st.integers(1, 3),
)
def test_rows_round_trip_whatever_the_blocks_and_threads(rows, block, threads):
    text = "\n".join(" ".join([str(y), *(f"{k}:{v!r}" for k, v in x.items())]) for y, x in rows)
    matrix = read(text, threads, block)
    narrow = matrix.rows.values is not None and matrix.rows.values.dtype == np.float32
    for (label, values), (y, x) in zip(rows_of(matrix), rows, strict=True):
        assert (label, list(values)) == (y, sorted(x))
        assert values == pytest.approx(x, rel=6e-8 if narrow else 5e-16, abs=0)


@given(st.text("019 \t\r\n:.-+eE#qid,", max_size=40))
def test_any_text_is_refused_or_keeps_every_row_and_entry(text):
    try:
        matrix = read(text, block=8)
    except BadInput as refusal:
        assert refusal.code in ("malformed_file", "empty_file")
        return
    lines = [line.partition("#")[0].split() for line in text.splitlines()]
    assert len(matrix) == sum(map(bool, lines))
    assert len(matrix.rows.indices) == sum(
        ":" in token and not token.startswith("qid") for line in lines for token in line
    )


@pytest.mark.parametrize(
    "name",
    [
        "a9a.gz",
        "heart_scale",
        "agaricus.txt.test",
        "satimage.scale.gz",
        "samples/svmlight_classification.txt",
    ],
)
def test_real_files_are_read_as_scikit_learn_reads_them(real, name):
    path = real / "libsvm" / name
    assert format_of(source(path.read_bytes(), name=path.name)) == "libsvm"
    matrix = read(path.read_bytes())
    X, y = load_svmlight_file(path, zero_based=True)
    indptr, indices, values = matrix.rows.arrays
    np.testing.assert_array_equal(matrix.labels, y)
    np.testing.assert_array_equal(indptr, X.indptr)
    np.testing.assert_array_equal(matrix.feature_ids[indices], X.indices)
    np.testing.assert_array_equal(
        *((1, X.data) if values is None else (values, X.data.astype(values.dtype)))
    )
