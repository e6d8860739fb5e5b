"""The jobs' files under results/work, and the reuse of what earlier jobs have stored.

Which jobs a study has follows from its config alone. A changed config gives different jobs, and
each copies what it can from the files beside its own. That is safe because a folder's name or a
record's key contains a digest of everything that a result depends on, code included.
"""

import gzip
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pipeline.errors import InputError
from pipeline.io.storage import FORMAT_VERSION, reading_stored, replacing
from pipeline.study.batches import RecordKey

WORK = "results/work"
# `batch` is a digest of what the job is to do. Paths stay short, for the sake of Windows.
SAMPLE = f"{WORK}/{{graph}}/N={{n}}/seeds={{seeds}}/sample-{{batch}}.npz"
FIT = f"{WORK}/{{graph}}/N={{n}}/seeds={{seeds}}/fit-{{batch}}.json.gz"
THEORY = f"{WORK}/{{graph}}/{{theory}}/theory-{{batch}}.json.gz"
STORING_RULES = {"sample": SAMPLE, "fit": FIT, "theory": THEORY}

Records = dict[RecordKey, dict[str, Any]]  # the measures of each fit or prediction


def seed_folders(parent: Path) -> dict[Path, range]:
    """Return the folders in `parent`, with the seeds that each holds."""
    return {folder: _seeds_in(folder) for folder in parent.glob("seeds=*")}


def earlier_files(
    path: str, listing: Callable[[Path], dict[Path, range]] = seed_folders
) -> list[Path]:
    """Return the finished files of the same stage as `path` that may hold some of its results.

    A caller with many paths can pass a cached `listing`.
    """
    folder = Path(path).parent
    stage = Path(path).name.partition("-")[0]
    folders = [folder]
    if own := _seeds_in(folder):  # seeds may have been added, or cut into other batches
        folders = [
            other
            for other, seeds in listing(folder.parent).items()
            if seeds.start < own.stop and own.start < seeds.stop
        ]
    return sorted(file for each in folders for file in each.glob(f"{stage}-*"))


def forget(rule: str) -> None:
    """Delete all that this rule has stored, so that its forced jobs find nothing to copy."""
    for file in Path().glob(re.sub(r"\{\w+\}", "*", STORING_RULES[rule])):
        file.unlink()


def _seeds_in(folder: Path) -> range:
    ends = re.fullmatch(r"seeds=(\d+)-(\d+)", folder.name)
    return range(int(ends[1]), int(ends[2]) + 1) if ends else range(0)


@contextmanager
def unless_deleted(file: Path) -> Iterator[None]:
    """Ignore a failure to read `file` if it has been deleted.

    Snakemake deletes a job's file when it starts that job again.
    """
    try:
        yield
    except InputError:
        if file.exists():
            raise


def rows_name(seed: int, m: int) -> str:
    """Return the name of a simulated data set within a file of samples."""
    return f"{seed}/M={m}"


def array_names(path: Path) -> set[str]:
    """Return the names of the arrays in a file of samples."""
    with reading_stored(path), zipfile.ZipFile(path) as archive:
        return {name.removesuffix(".npy") for name in archive.namelist()}


def read_records(path: str | Path) -> Records:
    """Read a file of fits or predictions. gzip verifies its checksum."""
    with reading_stored(path):
        try:
            stored = json.loads(gzip.decompress(Path(path).read_bytes()))
        except zlib.error as error:
            raise ValueError(error) from error
        return {RecordKey(*key): record for key, record in stored["records"]}


def complete_records(
    path: str,
    wanted: Sequence[RecordKey],
    compute: Callable[[set[RecordKey]], Iterator[tuple[RecordKey, dict[str, Any]]]],
) -> None:
    """Write the `wanted` records. `compute` is given the keys of those that no file has yet."""
    missing = set(wanted)
    records: Records = {}
    for file in earlier_files(path):
        with unless_deleted(file):
            records |= {key: value for key, value in read_records(file).items() if key in missing}
    missing -= records.keys()
    if missing:
        records.update(compute(missing))
    content = {"format_version": FORMAT_VERSION, "records": [(key, records[key]) for key in wanted]}
    with replacing(path) as draft:
        draft.write_bytes(gzip.compress(json.dumps(content).encode(), mtime=0))
