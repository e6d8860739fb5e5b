"""This package reads and writes files.

`readers` turns a file of any format into a DataFrame. `delimited` parses text, and `header` finds
the column names. `table` wraps a DataFrame, an array or a sparse matrix as a `Table`, whose cells
are compared in the normalised spelling that `tokens` defines.

`storage` writes single files atomically, with their provenance, and `folders` replaces a folder of
results as a whole. `model_files` reads and writes models, and `samples` writes simulated rows.
"""
