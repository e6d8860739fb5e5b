"""A folder of results, which holds all of one run or is left as it was.

The files are made elsewhere, and are then swapped in under a lock. A hidden list of their digests
tells them from the user's own files, which are never replaced or removed.
"""

import json
import mmap
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from pipeline.data.storage import FORMAT_VERSION, file_digest, reading_stored, write_json
from pipeline.errors import InputError, require

_LISTING = ".ising-select.json"
_LOCK = ".ising-select.lock"
_SWAP = ".ising-select.swap"  # holds new/, old/ and, while files are being moved, `incoming`
_SIGNATURES = (b"config_digest", b"<footer>ising-select")  # one is in every file but a picture


@dataclass(frozen=True)
class Results:
    """A kind of folder. Kinds can share a folder, but none replaces the files of another.

    Any file may be written. The names serve to refuse a folder before the work is done, and to know
    the files in a folder that has no list, as those of version 0.1.0 do not.
    """

    kind: str
    record: str | None  # the file that describes the run: the first to go and the last to come
    always: tuple[str, ...]
    sometimes: tuple[str, ...] = ()


def require_free(folder: Path, results: Results, names: Iterable[str] | None = None) -> None:
    """Refuse if a file that is to be written is there already, and is not of an earlier run."""
    recover(folder)
    with _locked(folder):
        _require_own(folder, _own_files(folder, results), names or results.always)


def require_apart(inputs: Iterable[Path | None], outputs: list[Path]) -> None:
    """Refuse if a file that is read would be written over."""
    for source in filter(None, inputs):
        for target in outputs:
            require(
                source.resolve() != target.resolve(),
                f"the results would overwrite {source}; choose another --out",
            )


@contextmanager
def writing(folder: Path, results: Results) -> Iterator[Path]:
    """Yield an empty folder to write in. Its files then replace all those of the earlier run."""
    with tempfile.TemporaryDirectory(prefix="ising-select-") as draft:
        yield Path(draft)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / _LOCK), _signals_deferred():
                _undo(folder)
                try:
                    _swap_in(Path(draft), folder, results)
                finally:
                    _undo(folder)
        except OSError as error:
            raise InputError(f"cannot write in {folder}, which is as it was: {error}") from error


def recover(folder: Path) -> None:
    """Put the earlier files back, if a run was killed in the instant of its swap."""
    if (folder / _SWAP).exists():
        with FileLock(folder / _LOCK):
            _undo(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Wait for a swap that is under way, without leaving a mark in a folder that is not ours."""
    if (folder / _LOCK).exists() or (folder / _LISTING).exists():
        with FileLock(folder / _LOCK):
            yield
    else:
        yield


def _swap_in(draft: Path, folder: Path, results: Results) -> None:
    """All the old files leave before any new one comes, so that the two are never side by side."""
    own = _own_files(folder, results)
    digests = {path.name: file_digest(path) for path in sorted(draft.iterdir())}
    _require_own(folder, own, digests)
    swap = folder / _SWAP
    (swap / "old").mkdir(parents=True)
    (swap / "new").mkdir()
    for name in digests:
        with (draft / name).open("rb") as source, (swap / "new" / name).open("wb") as copy:
            shutil.copyfileobj(source, copy)
            copy.flush()
            os.fsync(copy.fileno())
    kinds = _listing(folder) | {results.kind: digests}
    write_json({"format_version": FORMAT_VERSION, "files": kinds}, swap / "new" / _LISTING)

    outgoing = sorted(own, key=lambda name: name != results.record)
    outgoing += [_LISTING] * (folder / _LISTING).exists()
    incoming = [_LISTING, *sorted(digests, key=lambda name: name == results.record)]
    write_json(incoming, swap / "incoming")
    for name in outgoing:
        (folder / name).replace(swap / "old" / name)
    for name in incoming:
        (swap / "new" / name).replace(folder / name)
    (swap / "incoming").unlink()


def _undo(folder: Path) -> None:
    """Take back a swap that did not finish, and clear up. It can itself be interrupted."""
    swap = folder / _SWAP
    if (swap / "incoming").exists():
        for name in reversed(json.loads((swap / "incoming").read_bytes())):
            if not (swap / "new" / name).exists() and (folder / name).exists():
                (folder / name).replace(swap / "new" / name)
        for path in list((swap / "old").iterdir()):
            path.replace(folder / path.name)
        (swap / "incoming").unlink()
    shutil.rmtree(swap, ignore_errors=True)


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Ctrl-C, a closed terminal and a scheduler's warning take effect after the block."""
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


def _listing(folder: Path) -> dict[str, dict[str, str]]:
    """For each kind, the digest of each of its files."""
    path = folder / _LISTING
    with reading_stored(path):
        return json.loads(path.read_bytes())["files"] if path.exists() else {}


def _own_files(folder: Path, results: Results) -> list[str]:
    """Those that an earlier run of this kind wrote, and that nobody has changed since."""
    listing = _listing(folder)
    claimed = {name for kind in listing if kind != results.kind for name in listing[kind]}
    digests = listing.get(results.kind)
    names = [
        name
        for name in digests or (*results.always, *results.sometimes)
        if name == Path(name).name and name not in claimed and (folder / name).is_file()
    ]
    if digests:
        return [name for name in names if file_digest(folder / name) == digests[name]]
    signed = [name for name in names if is_signed(folder / name)]
    has_record = results.record in signed
    if not has_record and (results.record or any(folder.glob("fit.json"))):
        return []
    return signed + [name for name in names if name in results.always and name.endswith(".png")]


def is_signed(path: Path) -> bool:
    """Whether it has the provenance that our tables, records and pages carry."""
    if not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return any(content.find(signature) >= 0 for signature in _SIGNATURES)


def _require_own(folder: Path, own: list[str], names: Iterable[str]) -> None:
    others = [name for name in names if os.path.lexists(folder / name) and name not in own]
    require(
        not others,
        f"the results would overwrite {', '.join(str(folder / name) for name in others)}, which "
        "this command did not write, or which changed since. Choose another folder, or move them.",
    )
