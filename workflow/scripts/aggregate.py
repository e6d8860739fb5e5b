from job import running

with running(snakemake):
    from pipeline.study.result_tables import write_tables

    paths = dict(snakemake.output.items())
    for warning in write_tables(snakemake.params.parts, paths, snakemake.params.settings):
        print(warning)
