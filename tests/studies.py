"""A study's jobs, called in this process: starting Snakemake takes seconds."""

from pathlib import Path

from pipeline.study.batches import TheoryBatch
from pipeline.study.config import load_study
from pipeline.study.fit_job import write_fits
from pipeline.study.result_tables import Tables
from pipeline.study.sample_job import write_samples
from pipeline.study.targets import Targets
from pipeline.study.theory_job import write_predictions


def planned(config):
    Path("config.yaml").write_text(config)
    return Targets(load_study(["config.yaml"]))


def run_jobs(config):
    """Those whose files are missing in the current folder, as Snakemake would."""
    targets = planned(config)
    for job in map(targets.layout.job_at, targets.paths()):
        if Path(job.path).exists():
            continue
        if isinstance(job.batch, TheoryBatch):
            write_predictions(job.batch, job.path)
            continue
        if not Path(job.samples.path).exists():
            write_samples(job.samples.batch, job.samples.path)
        write_fits(job.batch, job.samples.path, job.path)
    return Tables(targets.parts())
