"""This module replaces a folder of results as a whole, so that two runs' files never mix.

The new files are written to a hidden subfolder, and then renamed into place. A hidden listing of
their digests tells them from the user's own files, which are never replaced or removed.
"""

import mmap
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from pipeline.errors import InputError, require
from pipeline.io.storage import FORMAT_VERSION, file_digest, replacing, write_json

_LISTING = ".ising-select.json"
_LOCK = ".ising-select.lock"
_STAGING = ".ising-select.swap"  # It exists only while files are being replaced.
_LOCK_SECONDS = 10  # A run holds the lock only while it copies and renames its files.
_SIGNATURES = (b"config_digest", b"<footer>ising-select")  # Each of our files has one of these.


@dataclass(frozen=True)
class Results:
    """A kind of results names the files that one command writes, `always` or `sometimes`.

    Several kinds can share a folder, but none replaces the files of another.
    """

    kind: str
    record: str | None  # This file describes the run. It is removed first and written last.
    always: tuple[str, ...]
    sometimes: tuple[str, ...] = ()


class _Listing(BaseModel):
    format_version: int = FORMAT_VERSION
    files: dict[str, dict[str, str]]  # Each kind of results maps its files to their digests.


def require_free(folder: Path, results: Results, extra: Iterable[str] = ()) -> None:
    """Refuse a folder that cannot be written in, or in which a user's file is in the way.

    `extra` names the files that this run will write besides `results.always`.
    """
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}") from error
    _require_own(folder, _own_files(folder, results), [*results.always, *extra])


def require_apart(inputs: Iterable[Path | None], outputs: list[Path]) -> None:
    """Refuse if a file that is read would be written over."""
    for source in filter(None, inputs):
        for target in outputs:
            require(
                source.resolve() != target.resolve(),
                f"the results would overwrite {source}; choose another --out",
            )


def require_whole(folder: Path) -> None:
    """Refuse to read a folder that may lack some of its files."""
    require(
        not (folder / _STAGING).exists(),
        f"{folder} may be incomplete: a command is writing in it, or was killed while it did. "
        f"Run that command again, or delete {folder / _STAGING} to read the files that are there.",
    )


@contextmanager
def writing(folder: Path, results: Results) -> Iterator[Path]:
    """Yield an empty folder to write in. Its files then replace all those of the earlier run."""
    with tempfile.TemporaryDirectory(prefix="ising-select-") as draft:
        yield Path(draft)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with _locked(folder), _signals_deferred():
                _replace_files(Path(draft), folder, results)
        except OSError as error:
            raise InputError(f"cannot write in {folder}: {error}") from error


def _replace_files(draft: Path, folder: Path, results: Results) -> None:
    """Remove all outdated files, then move the new ones in. Unchanged files stay in place."""
    old = _own_files(folder, results)
    new = {path.name: file_digest(path) for path in sorted(draft.iterdir())}
    _require_own(folder, old, new)
    unchanged = {name for name in old if name != results.record and old[name] == new.get(name)}
    outgoing = sorted(old.keys() - unchanged, key=lambda name: name != results.record)
    incoming = sorted(new.keys() - unchanged, key=lambda name: name == results.record)
    listing = _Listing(files=_listed_files(folder) | {results.kind: new})

    staging = folder / _STAGING
    try:
        # A full disk fails here, before any file of the earlier run is touched.
        write_json(listing.model_dump(), staging / _LISTING)
        for name in incoming:
            with replacing(staging / name) as copy:
                shutil.copyfile(draft / name, copy)
        for name in outgoing:
            (folder / name).unlink()
        for name in _LISTING, *incoming:
            (staging / name).replace(folder / name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Make runs take turns, where the file system has locks. Some network file systems do not."""
    with ExitStack() as stack:
        # Depending on its version, filelock then raises one of these at once, or times out.
        with suppress(OSError, NotImplementedError):
            stack.enter_context(FileLock(folder / _LOCK, timeout=_LOCK_SECONDS))
        yield


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Defer SIGINT, SIGTERM and SIGHUP until the block ends."""
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [s for s in signal.Signals if is_main and s.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    received: list[int] = []
    before = {s: signal.signal(s, lambda number, _: received.append(number)) for s in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def _listed_files(folder: Path) -> dict[str, dict[str, str]]:
    path = folder / _LISTING
    try:
        return _Listing.model_validate_json(path.read_bytes()).files if path.exists() else {}
    except ValidationError:
        raise InputError(f"{path} is damaged. Delete it and run again.") from None


def _own_files(folder: Path, results: Results) -> dict[str, str]:
    """Return the digest of each file that an earlier run of this kind wrote, if it is unchanged."""
    listed = _listed_files(folder).get(results.kind)
    names = _signed_files(folder, results) if listed is None else listed
    found = {
        name: file_digest(folder / name)
        for name in names
        if name == Path(name).name and (folder / name).is_file()
    }
    return found if listed is None else dict(found.items() & listed.items())


def _signed_files(folder: Path, results: Results) -> list[str]:
    """Recognise a run's files without a listing, by their names and their provenance."""
    if results.record is None or not is_signed(folder / results.record):
        return []
    names = (*results.always, *results.sometimes)
    # The PNG files of version 0.1.0 carry no provenance.
    return [name for name in names if name.endswith(".png") or is_signed(folder / name)]


def is_signed(path: Path) -> bool:
    """Return whether the path is a file that holds this package's provenance."""
    if not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return any(content.find(signature) >= 0 for signature in _SIGNATURES)


def _require_own(folder: Path, own: dict[str, str], names: Iterable[str]) -> None:
    """Refuse if any of the `names` exists in the folder and is not among the `own` files."""
    others = [name for name in names if os.path.lexists(folder / name) and name not in own]
    require(
        not others,
        f"the results would overwrite {', '.join(str(folder / name) for name in others)}, which "
        "this command did not write, or which changed since. Choose another folder, or move them.",
    )
