from job import running

with running(snakemake):
    from pipeline.study.batches import FitBatch
    from pipeline.study.fit_job import write_fits

    batch = FitBatch.model_validate_json(snakemake.params.batch)
    write_fits(batch, snakemake.input.samples, snakemake.output.fits)
