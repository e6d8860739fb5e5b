from job import running

with running(snakemake):
    from pipeline.study.cells import Batch
    from pipeline.study.sample import write_samples

    write_samples(Batch.model_validate_json(snakemake.params.batch), snakemake.output.samples)
