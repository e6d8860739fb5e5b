from job import running

with running(snakemake):
    from pipeline.study.batches import SampleBatch
    from pipeline.study.sample_job import write_samples

    batch = SampleBatch.model_validate_json(snakemake.params.batch)
    write_samples(batch, snakemake.output.samples)
