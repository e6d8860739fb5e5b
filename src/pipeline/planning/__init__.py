"""How many rows a goal takes: search with the theory, then confirm by simulation."""
