"""Writing the `Answer` of a prediction as JSON, CSV or Parquet, one slab of rows at a time.

`json_document`, `csv_lines` and `parquet_file` each know one format. `spelling` turns arrays into
text, and `effects` lays out explanations. `bodies` writes a whole answer for a request, and a
predict job drives the same writers itself.
"""
