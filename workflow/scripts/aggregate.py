from job import running

with running(snakemake):
    from pipeline.study.tables import write_tables

    write_tables(snakemake.params.parts, dict(snakemake.output.items()), snakemake.params.settings)
