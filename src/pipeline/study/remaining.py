"""The work that a study has left, given what is stored."""

from functools import cache
from pathlib import Path

from pipeline.study.batches import SampleBatch
from pipeline.study.costs import Cost
from pipeline.study.layout import Job, Layout
from pipeline.study.store import array_names, earlier_files, read_records, rows_name, seed_folders


def costs_left(layout: Layout) -> list[Cost]:
    """Return the costs of the jobs still to run, less the time for results that they can copy."""
    used = {use.job.path: use.job for uses in layout.uses.values() for use in uses}
    needed = [job for job in used.values() if not Path(job.path).exists()]
    sampling = {job.samples.path: job.samples for job in needed if job.samples}
    needed += [job for job in sampling.values() if not Path(job.path).exists()]

    listing = cache(seed_folders)
    contents = cache(_contents)

    def new_fraction(job: Job) -> float:
        files = earlier_files(job.path, listing)
        if not files:
            return 1.0
        wanted = _wanted(job)
        return len(wanted.difference(*map(contents, files))) / len(wanted)

    return [job.cost.for_fraction(new_fraction(job)) for job in needed]


def _wanted(job: Job) -> set:
    batch = job.batch
    if isinstance(batch, SampleBatch):
        return {rows_name(seed, m) for seed in batch.seeds for m in batch.ms}
    return set(batch.record_keys())


def _contents(file: Path) -> set:
    return array_names(file) if file.suffix == ".npz" else set(read_records(file))
