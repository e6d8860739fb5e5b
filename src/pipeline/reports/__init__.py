"""From a file to a folder of results: tables, figures and a page, for the command and data sets."""
