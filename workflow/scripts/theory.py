from job import running

with running(snakemake):
    from pipeline.study.cells import Batch
    from pipeline.study.theory import write_predictions

    batch = Batch.model_validate_json(snakemake.params.batch)
    write_predictions(batch, snakemake.wildcards.source, snakemake.output.predictions)
