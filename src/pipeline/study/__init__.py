"""A study: its config, its jobs and its tables. The Snakemake rules only connect these."""
