"""The work that a study has left, given what is stored."""

from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path

from pipeline.study.batches import SampleBatch
from pipeline.study.costs import Cost
from pipeline.study.layout import Job, Layout
from pipeline.study.store import array_names, earlier_files, read_records, rows_name


def costs_left(layout: Layout) -> list[Cost]:
    """Of the jobs still to run, without the time of what they will copy from earlier ones."""
    used = {use.job.path: use.job for uses in layout.uses.values() for use in uses}
    needed = [job for job in used.values() if not Path(job.path).exists()]
    sampling = {job.samples.path: job.samples for job in needed if job.samples}
    needed += [job for job in sampling.values() if not Path(job.path).exists()]

    @cache
    def contents(file: Path) -> set:
        return array_names(file) if file.suffix == ".npz" else set(read_records(file))

    return [job.cost.for_a_share(_new_share(job, contents)) for job in needed]


def _new_share(job: Job, contents: Callable[[Path], set]) -> float:
    files = earlier_files(job.path)
    if not files:
        return 1.0
    batch = job.batch
    wanted: Collection
    if isinstance(batch, SampleBatch):
        wanted = [rows_name(seed, m) for seed in batch.seeds for m in batch.ms]
    else:
        wanted = batch.record_keys()
    missing = set(wanted)
    for file in files:
        missing -= contents(file)
    return len(missing) / len(wanted)
