"""Writing the `Answer` of a prediction as JSON, CSV or Parquet, one slab of rows at a time.

`json_document`, `csv_lines` and `parquet_file` each know one format, and `spelling` turns arrays
into text for the first two. `bodies` writes a whole answer for a request. A predict job drives the
same writers itself.
"""
