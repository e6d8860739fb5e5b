"""This module writes simulated rows of ±1 to a file."""

import csv
import io
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow.parquet

from pipeline.io.storage import as_text, replacing

SAMPLE_FORMATS = (".csv", ".tsv", ".parquet", ".npy")
_CELLS_AT_ONCE = 2**20


def write_samples(spins: np.ndarray, names: list[str], path: Path) -> None:
    """Write the (M, N) int8 `spins` in the format that the path's suffix names."""
    suffix = path.suffix.lower()
    with replacing(path) as draft, draft.open("wb") as file:
        if suffix == ".npy":
            np.save(file, spins)
        elif suffix == ".parquet":
            columns = list(np.ascontiguousarray(spins.T))
            pyarrow.parquet.write_table(pyarrow.table(columns, names), file)
        else:
            _write_text(spins, names, "," if suffix == ".csv" else "\t", file)


def _write_text(spins: np.ndarray, names: list[str], separator: str, file: BinaryIO) -> None:
    """Write delimited text byte by byte, which is several times as fast as formatting numbers."""
    header = io.StringIO()
    writer = csv.writer(header, delimiter=separator, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(map(as_text, names))
    file.write(header.getvalue().encode())
    step = max(1, _CELLS_AT_ONCE // len(names))
    for start in range(0, len(spins), step):
        block = spins[start : start + step]
        # Each cell takes three bytes, of which the first is a minus or else a zero that is dropped.
        letters = np.empty((*block.shape, 3), np.uint8)
        letters[..., 0] = (block < 0) * np.uint8(ord("-"))
        letters[..., 1] = ord("1")
        letters[..., 2] = ord(separator)
        letters[:, -1, 2] = ord("\n")
        file.write(letters.tobytes().translate(None, b"\0"))
