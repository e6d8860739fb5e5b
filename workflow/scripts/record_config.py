from job import running

with running(snakemake):
    from pipeline.io.storage import write_json

    write_json(snakemake.params.record, snakemake.output.record)
