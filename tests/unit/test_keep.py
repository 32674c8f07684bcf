"""Kept columns, in every format of input and of output, checked with csv, json and Arrow."""

import csv
import datetime as dt
import io
import json
import random
import tempfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fityard.algorithms.archive import Trained
from fityard.algorithms.mlp_model import Perceptron
from fityard.errors import BadInput
from fityard.schemas.datasets import ReadOptions
from fityard.schemas.predictions import Predictions
from fityard.services import slabs
from fityard.services.predictor import Predictor
from fityard.services.uploads import Upload
from tests.support.encoding import fitted
from tests.support.tables import read


@pytest.fixture(scope="module")
def predictor():
    """It predicts twice x, or twice the mean 2 where x is missing."""
    encoder = fitted("x,y\n1,1\n2,2\n3,3\n")
    model = Perceptron([(np.full((1, 1), 2.0), np.zeros(1))], np.empty(0), np.empty(0))
    return Predictor(Trained("mlp", {}, encoder, model))


def answered(predictor, rows, keep, format="json", **options):
    with tempfile.TemporaryFile() as file:
        if isinstance(rows, str | bytes):
            file.write(rows.encode() if isinstance(rows, str) else rows)
            rows = Upload(file, ReadOptions(**options))
        content = b"".join(predictor.predict(rows, format, keep.split(",")).pieces())
    if format == "parquet":
        return pq.read_table(io.BytesIO(content))
    if format == "csv":
        return list(csv.reader(io.StringIO(content.decode(), newline="")))
    return json.loads(content)


def csv_of(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def test_a_csv_file_is_kept_as_written_and_its_empty_rows_keep_their_places(predictor):
    text = 'id,x,day\n007,1.50,4 Mar 2020\n,,\nNA,NA, 2020-3-5 \n"a,""b""",-5,\n'
    kept = {
        "day": ["4 Mar 2020", "", " 2020-3-5 ", ""],
        "id": ["007", "", "NA", 'a,"b"'],
        "x": ["1.50", "", "NA", "-5"],
    }
    answer = answered(predictor, text, "day,ID,x,id")
    assert (answer["kept"], answer["predictions"]) == (kept, [3, 4, 4, -10])
    header, *rows = answered(predictor, text, "day,id,x", "csv")
    assert header == ["day", "id", "x", "prediction"]
    assert list(map(list, zip(*rows, strict=True))) == [
        *kept.values(),
        ["3.0", "4.0", "4.0", "-10.0"],
    ]
    table = answered(predictor, text, "day,id,x", "parquet")
    assert table.to_pydict() == kept | {"prediction": answer["predictions"]}


@pytest.mark.parametrize("seed", range(5))
def test_any_text_stays_beside_its_own_row_across_slabs(predictor, seed, monkeypatch):
    monkeypatch.setattr(slabs, "PREDICTED_NUMBERS", 7)
    rng = random.Random(seed)
    notes = ["a" + "".join(rng.choices('a0 ,"\n;é\\', k=rng.randrange(6))) for _ in range(60)]
    text = csv_of([["note", "x"], *([note, k] for k, note in enumerate(notes))])
    options = {"name": "rows.csv", "delimiter": ","}
    assert answered(predictor, text, "note", **options)["kept"] == {"note": notes}
    rows = answered(predictor, text, "note", "csv", **options)[1:]
    assert rows == [[note, str(2.0 * k)] for k, note in enumerate(notes)]


def test_a_formula_stays_text_in_csv_and_a_number_stays_a_number(predictor):
    risky = ["=1+1", "@SUM(A1)", "-2+3", "+cmd", " =A1", "-e5", "＝1", "\tx"]
    safe = ["-5", "+1.5", "-1,234.5", "-1e-7", "-5%", "-", "a=b"]
    rows = [{"x": 1, "=name": cell} for cell in risky + safe]
    header, *lines = answered(predictor, rows, "=name", "csv")
    assert header[0] == "'=name"
    assert [line[0] for line in lines] == [f"'{cell}" for cell in risky] + safe
    assert answered(predictor, rows, "=name")["kept"] == {"=name": risky + safe}


def test_json_rows_are_kept_as_they_were_sent(predictor):
    values = [7, "007", 1.5, None, True, 2**70, {"a": [1, "é"]}, "", "null"]
    rows = [{"x": 1, "id": value, "to": {"city": "Ulm"}} for value in values] + [{"x": "2.50"}]
    kept = answered(predictor, rows, "id,to.city,x")["kept"]
    assert json.dumps(kept["id"]) == json.dumps([*values, None])
    assert (kept["to.city"][-2:], kept["x"][-2:]) == (["Ulm", None], [1, "2.50"])
    assert answered(predictor, [[1], [2.5]], "x", "parquet")["x"].to_pylist() == [1, 2.5]
    assert answered(predictor, [], "x") == {"predictions": [], "kept": {"x": []}, "warnings": []}
    assert answered(predictor, [], "x", "csv") == [["x", "prediction"]]


def test_json_lines_keep_their_types_and_their_spelling(predictor):
    text = '{"x": 1.50, "id": 7, "a": {"b": true}}\n\n{"x": 2, "id": "007"}\n{}\n'
    kept = answered(predictor, text, "id,x,a.b")["kept"]
    assert json.dumps(kept) == json.dumps(
        {"id": [7, "007", None], "x": [1.5, 2, None], "a.b": [True, None, None]}
    )
    assert [row[0] for row in answered(predictor, text, "x", "csv")] == ["x", "1.50", "2", ""]


def test_parquet_keeps_its_types(predictor):
    columns = {
        "x": pa.array([0.1, None], pa.float32()),
        "id": pa.array([2**62 + 1, None]),
        "price": pa.array([Decimal("1.50"), Decimal("-2.00")]),
        "day": pa.array([dt.date(2020, 3, 4), None]),
        "at": pa.array([0, 1_500_000_000], pa.timestamp("ns", "Europe/Berlin")),
        "ok": pa.array([True, False]),
        "code": pa.array(["NA", " a"]).dictionary_encode(),
        "rate": pa.array([float("nan"), 3.0]),
    }
    pq.write_table(pa.table(columns), file := io.BytesIO())
    keep = ",".join(columns)
    assert answered(predictor, file.getvalue(), keep)["kept"] == {
        "x": [0.1, None],
        "id": [2**62 + 1, None],
        "price": [1.5, -2],
        "day": ["2020-03-04", None],
        "at": ["1970-01-01T00:00:00Z", "1970-01-01T00:00:01.500000000Z"],
        "ok": [True, False],
        "code": ["NA", " a"],
        "rate": [None, 3],
    }
    assert answered(predictor, file.getvalue(), "price,ok", "csv")[2][:2] == ["-2.00", "false"]
    table = answered(predictor, file.getvalue(), keep, "parquet")
    for name in ("x", "id", "price", "day", "at", "ok"):
        assert table[name].combine_chunks() == columns[name]


def test_a_workbook_keeps_the_type_of_each_cell(predictor):
    book = openpyxl.Workbook()
    for row in [
        ["id", "x", "day", "ok"],
        ["007", 1.234, dt.date(2020, 3, 4), True],
        [],
        [8, "NA", dt.datetime(2020, 3, 4, 5, 6), "true"],
    ]:
        book.active.append(row)
    book.save(file := io.BytesIO())
    kept = answered(predictor, file.getvalue(), "id,x,day,ok")["kept"]
    assert json.dumps(kept) == json.dumps(
        {
            "id": ["007", None, 8],
            "x": [1.234, None, "NA"],
            "day": ["2020-03-04", None, "2020-03-04 05:06:00"],
            "ok": [True, None, "true"],
        }
    )


def test_arff_is_kept_as_written(predictor):
    text = "@relation r\n@attribute id string\n@attribute x numeric\n@data\n'0 7',1.50\nNA,?\n"
    assert answered(predictor, text, "id,x")["kept"] == {"id": ["0 7", "NA"], "x": ["1.50", None]}


def test_a_stored_table_is_kept_as_it_was_read(predictor):
    table = read(
        "id,x,day,at,zip\n12345678901234,1.50,4 Mar 2020,2020-03-04T05:06:07,007\n"
        "-2,NA,NA,2020-03-05T00:00:00,NA\n",
        format="csv",
    )
    assert answered(predictor, table, "id,x,day,at,zip", "csv")[1:] == [
        ["12345678901234", "1.5", "2020-03-04", "2020-03-04T05:06:07", "007", "3.0"],
        ["-2", "", "", "2020-03-05T00:00:00", "", "4.0"],
    ]
    assert answered(predictor, table, "x,day")["kept"] == {
        "x": [1.5, None],
        "day": ["2020-03-04", None],
    }
    schema = answered(predictor, table, "id,day", "parquet").schema
    assert schema.types == [pa.int64(), pa.date32(), pa.float64()]


def test_a_name_may_hold_a_comma_or_be_that_of_an_output(predictor):
    text = 'prediction,kept_prediction,"City, State",x\na,b,c,1\n'
    keep = "prediction,kept_prediction,City, State"
    header = ["kept_kept_prediction", "kept_prediction", "City, State", "prediction"]
    assert answered(predictor, text, keep, "csv") == [header, ["a", "b", "c", "2.0"]]
    frame = Predictions(**answered(predictor, text, keep)).to_pandas()
    pd.testing.assert_frame_equal(frame, answered(predictor, text, keep, "parquet").to_pandas())


@pytest.mark.parametrize(
    "rows", ["customer,x\na,1\n", [{"customer": "a", "x": 1}], read("customer,x\na,1\n")]
)
def test_an_unknown_column_is_refused_with_the_nearest(predictor, rows):
    with pytest.raises(BadInput, match=r"no column 'custmer'\. Did you mean 'customer'"):
        answered(predictor, rows, "x,custmer")
