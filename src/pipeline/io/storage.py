"""This module writes files atomically, and records their provenance in them."""

from __future__ import annotations

import hashlib
import json
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline import __version__
from pipeline.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
METADATA_KEY = b"ising_select"
_FORMULA = re.compile(r"(?!-\d+$)'*[=+\-@\t\r]")


def digest(*parts: Any) -> str:
    """Return a short hash of values that JSON can represent."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def provenance(config: Any) -> dict[str, Any]:
    """Return the versions and the config's digest, which every stored file records."""
    return {
        "format_version": FORMAT_VERSION,
        "package_version": __version__,
        "config_digest": digest(config),
    }


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` once it is safely on disk."""
    path = Path(path)
    draft = path.with_name(f".draft-{os.getpid()}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if draft.exists():
            draft.unlink()


@contextmanager
def reading_stored(path: str | Path) -> Iterator[None]:
    """Report any failure to read one of the package's own files as damage to that file."""
    try:
        yield
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged ({error}). Delete it and run again.") from error


def as_text(cell: Any) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would otherwise run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def from_text(cell: str) -> str:
    """Remove the apostrophe that `as_text` added."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_table(table: pd.DataFrame, path: str | Path, config: Any) -> None:
    """Write Parquet or CSV, according to the suffix. Parquet also stores the whole config."""
    table = table.assign(**provenance(config))
    if Path(path).suffix == ".parquet":
        _write_parquet(pa.Table.from_pandas(table, preserve_index=False), path, config)
        return
    texts = table.select_dtypes(exclude=["number", "bool"])
    with replacing(path) as draft:
        table.assign(**{name: texts[name].map(as_text) for name in texts}).to_csv(
            draft, index=False
        )


def _write_parquet(table: pa.Table, path: str | Path, config: Any) -> None:
    record = json.dumps(provenance(config) | {"config": config}, default=str)
    table = table.replace_schema_metadata((table.schema.metadata or {}) | {METADATA_KEY: record})
    with replacing(path) as draft:
        pq.write_table(table, draft, write_page_checksum=True)


def write_json(record: Any, path: str | Path) -> None:
    with replacing(path) as draft:
        draft.write_text(
            json.dumps(record, indent=2, ensure_ascii=False, default=str) + "\n", "utf-8"
        )
