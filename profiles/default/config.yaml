# Snakemake applies this to every run.
rerun-incomplete: true  # files are written whole, so an interrupted job is simply done again
scheduler: greedy
