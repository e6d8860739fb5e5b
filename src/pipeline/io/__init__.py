"""Reading and writing files.

readers      a file of any format, as a DataFrame; `delimited` and `header` do this for text files
table        a DataFrame, an array or a sparse matrix, as a `Table` of columns; `tokens` has words
storage      tables and records, with their provenance and format version
folders      a folder of results, which is replaced as a whole
model_files  a model as tables of edges and nodes; `samples` stores its rows
"""
