import tempfile

import numpy as np
import pytest
from scipy.sparse import csr_array

from fityard.data.arrays import ArrayFolder
from fityard.errors import BadInput
from fityard.formats.registry import read
from fityard.formats.source import Source
from fityard.schemas.datasets import ReadOptions


@pytest.fixture
def parse(tmp_path):
    def parse(text, **options):
        with tempfile.TemporaryFile() as file:
            file.write(text if isinstance(text, bytes) else text.encode())
            return read(Source(file, ReadOptions(**options)), ArrayFolder(tmp_path), 2)

    return parse


def dense(matrix):
    indptr, indices, values = matrix.rows.arrays
    return csr_array((values, indices, indptr), shape=(len(matrix), matrix.rows.width)).toarray()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("oak elm\n\nelm ash\n", "text"),
        (
            "Oak, elm and ash grow here.\nIt rained, and then, at last, it stopped.\nNo more.\n",
            "text",
        ),
        ("I have 3 cats\nShe has 2 dogs\nThey sold 40 of the trees\n", "text"),
        ("10:30 is when we meet\nbring the map\n", "text"),
        ("梅雨は雨の多い期間。\n雨季の一種である。\n", "text"),
        ("id,text\n1,Oak, elm\n2,ash and yew\n".replace("Oak, elm", '"Oak, elm"'), "csv"),
        ("name, colour\noak, brown\nelm, grey\n", "csv"),
        ("name kind age\noak tree 3\nelm tree 4\n", "csv"),
        ('ham\tSee you, then\nspam\t"Win a prize\nham\tOk\n', "csv"),
        ("2\n3\n2\n1 1 4\n2 3 1\n", "uci"),
        ("2\n3\n2\n7\n", "csv"),
        ("2 5:1 0:2\n0\n1 3:4\n", "ldac"),
        ("1 1:1 2:1\n-1 3:1\n", "libsvm"),
    ],
)
def test_the_first_lines_decide_the_format(parse, text, expected):
    assert parse(text)[0] == expected


@pytest.mark.parametrize(
    ("text", "both"),
    [
        ("2 1:1 2:1\n1 3:1\n", "libsvm, ldac"),
        ("the oak fell, the elm stood\nit was late, we went home\n", "csv, text"),
    ],
)
def test_two_formats_that_fit_are_both_named(parse, text, both):
    with pytest.raises(BadInput, match=both):
        parse(text)


def test_text_keeps_every_line(parse):
    _, table = parse('NA\r\n\r\n# "oak\u2028elm\n\nlast', format="text")
    assert table.cells["text"].to_pylist() == ["NA", "", '# "oak\u2028elm', "", "last"]


@pytest.mark.parametrize("shuffled", [False, True])
def test_uci_and_ldac_give_back_the_counts(parse, shuffled):
    random = np.random.default_rng(0)
    counts = random.poisson(0.3, (30, 12))
    counts[[0, 7, -1]] = counts[:, -1] = 0
    entries = np.argwhere(counts)
    entries = random.permutation(entries) if shuffled else entries
    body = "".join(f"{d + 1} {w + 1}\t{counts[d, w]}\r\n" for d, w in entries)
    np.testing.assert_array_equal(dense(parse(f"30\n12\n{len(entries)}\n{body}")[1]), counts)
    rows = [[f"{w}:{counts[d, w]}" for w in entries[entries[:, 0] == d, 1]] for d in range(30)]
    format_, matrix = parse("".join(f"{len(row)} {' '.join(row)}\n" for row in rows))
    assert (format_, matrix.labels) == ("ldac", None)
    np.testing.assert_array_equal(dense(matrix), counts[:, :-1])


@pytest.mark.parametrize(
    ("format_", "text", "mention"),
    [
        ("uci", "2\nmany\n1\n1 1 1\n", "Line 2 .*'many'"),
        ("uci", "2\n3\n2\n1 1 1\n\n2 1 -4\n", "Line 6 .*count '-4'"),
        ("uci", "2\n3\n1\n1 1 0.5\n", "Line 4 .*count '0.5'"),
        ("uci", "2\n3\n1\n1 4 1\n", "Line 4 .*word '4'"),
        ("uci", "2\n3\n1\n0 1 1\n", "Line 4 .*document '0'"),
        ("uci", "2\n3\n1\n1 1\n", "Line 4 .*'1 1'"),
        ("uci", "2\n3\n3\n1 1 1\n", "Line 3 .*has 1"),
        ("uci", "2\n3\n3\n1 2 1\n2 1 1\n1 2 5\n", "Line 6 .*line 4"),
        ("uci", "9999999999\n3\n1\n1 1 1\n", "Line 1 .*too many"),
        ("ldac", "1 0:1\n3 0:1 1:1\n", "Line 2 .*'3', but has 2"),
        ("ldac", "0:1\n", "Line 1 .*no number"),
        ("ldac", "0\n2 0:1 4:-2\n", "Line 2 .*'4:-2'"),
        ("ldac", "1 4:0.1\n", "Line 1 .*'4:0.1'"),
        ("text", b"caf\xe9\n", "not UTF-8"),
        ("text", "\n \n", "no rows"),
    ],
)
def test_a_malformed_file_is_refused_with_its_place(parse, format_, text, mention):
    with pytest.raises(BadInput, match=mention):
        parse(text, format=format_)
