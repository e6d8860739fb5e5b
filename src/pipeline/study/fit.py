"""The fitting job."""

import numpy as np

from pipeline.data.storage import write_records
from pipeline.selection.trial import run_trial
from pipeline.study.cells import NODES_STREAM, Batch
from pipeline.study.sample import read_samples


def write_fits(batch: Batch, samples: str, path: str) -> None:
    records = []
    for seed, model, evidence, spins in read_samples(batch, samples):
        nodes = None
        if batch.nodes:
            random = np.random.default_rng(batch.graph.stream(NODES_STREAM, batch.n, seed))
            nodes = np.sort(random.choice(batch.n, batch.nodes, replace=False))
        scores = run_trial(
            model, spins, batch.estimator, batch.lam or np.nan, batch.fit_fields, nodes
        )
        records.append(
            {"M": spins.m, "seed": seed, "nodes": batch.nodes or batch.n} | scores | evidence
        )
    write_records(records, path, batch.model_dump(mode="json"))
