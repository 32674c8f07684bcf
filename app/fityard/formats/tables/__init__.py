"""Readers of files with named columns: CSV, Excel, Parquet, JSON Lines, ARFF and plain text.

Each reader but that of plain text only finds the cells, and describes them as a `cells.Cells`. From
there all take the same steps, in `cells.store_table`:

1. `writing` streams the rows in `pieces` to an Arrow file: plain numbers and ISO dates as float64,
   all else as strings, whose distinct values `levels` counts on the way.
2. `total_rows` leaves out a last row of totals.
3. `column_types` infers what each column of strings holds: formatted numbers, dates, a category
   or text. It draws on `numbers`, `codes`, `categories` and `missing`.
4. `id_columns` marks the columns that only name the rows.

For a prediction, `kept` also stores the columns that are to be copied, exactly as they are written.

CSV files and worksheets are made for people, so the table must first be found in them. That is the
work of `lines`, `header`, `footer` and `decimal_mark`.
"""
