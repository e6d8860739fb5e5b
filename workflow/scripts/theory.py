from job import running

with running(snakemake):
    from pipeline.study.batches import TheoryBatch
    from pipeline.study.theory_job import write_predictions

    batch = TheoryBatch.model_validate_json(snakemake.params.batch)
    write_predictions(batch, snakemake.output.predictions)
