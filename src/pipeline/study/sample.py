"""The sampling job, and reading back what it stored."""

import json
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from pipeline.data.storage import FORMAT_VERSION, reading_stored, replacing
from pipeline.errors import ConvergenceError
from pipeline.models import IsingModel
from pipeline.spins import Spins
from pipeline.study.cells import ROWS_STREAM, Batch


def write_samples(batch: Batch, path: str) -> None:
    """An npz archive, written array by array, so that memory holds one data set at a time."""
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:

        def add(name: str, array: Any) -> None:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, array)

        add("format_version", FORMAT_VERSION)
        model = None
        for seed in batch.seeds:
            model = batch.graph.model(batch.n, seed, model)
            try:
                sampler = model.sampler(batch.graph.sampler)
            except ConvergenceError as error:
                raise ConvergenceError(
                    f"{batch.graph.recipe}, N = {batch.n}, seed {seed}: {error}"
                ) from None
            first, second, couplings = model.edges()
            add(f"{seed}/ends", np.column_stack((first, second)))
            add(f"{seed}/couplings", couplings)
            add(f"{seed}/fields", model.fields)
            evidence = sampler.evidence
            record = {
                "sampler": evidence.method,
                "sweeps": evidence.sweeps,
                "evidence": evidence.detail,
            }
            add(f"{seed}/evidence", json.dumps(record))
            for m in batch.ms:
                add(
                    f"{seed}/M={m}",
                    sampler.draw(m, batch.graph.stream(ROWS_STREAM, batch.n, m, seed)).to_bytes(),
                )


def read_samples(
    batch: Batch, path: str
) -> Iterator[tuple[int, IsingModel, dict[str, Any], Spins]]:
    """Each cell's seed, model, sampling evidence and rows. The archive's checksums are verified."""
    with reading_stored(path), np.load(path) as archive:
        for seed in batch.seeds:
            model = IsingModel.from_edges(
                batch.n, *(archive[f"{seed}/{name}"] for name in ("ends", "couplings", "fields"))
            )
            evidence = json.loads(str(archive[f"{seed}/evidence"]))
            for m in batch.ms:
                yield seed, model, evidence, Spins.from_bytes(archive[f"{seed}/M={m}"], m)
