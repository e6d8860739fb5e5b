from job import running

with running(snakemake):
    from pipeline.data.storage import write_json
    from pipeline.study.superseded import move_superseded

    move_superseded(snakemake.params.kept)
    write_json(snakemake.params.record, snakemake.output.record)
