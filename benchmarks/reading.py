"""From a file to packed cells, beside pandas' read_csv, which only parses."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import duration, timed
from pipeline import read_table
from pipeline.preprocessing.intake import read_dataset
from pipeline.specs.options import TableOptions

SHAPES = ((1000, 100), (1000, 10_000), (100_000, 100))
SPELLINGS = {
    "0/1": (["0", "1"], TableOptions()),
    "yes/no, with gaps": (["no", "yes", "NA"], TableOptions()),
    "scores, with a cut": (["0", "1", "2", "3"], TableOptions(cut=1)),
}


def measure(path, options):
    ours, _ = timed(lambda: read_dataset(read_table(path), options))
    theirs, _ = timed(lambda: pd.read_csv(path))
    return {"read and coded": duration(ours), "pandas, read only": duration(theirs)}


def run(paths):
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for m, n in SHAPES:
            for name, (values, options) in SPELLINGS.items():
                rows = random.choice(values, (m, n)).tolist()
                header = [f"item {column}" for column in range(n)]
                path.write_text("\n".join(map(",".join, [header, *rows])) + "\n")
                yield {"table": f"{m:,} × {n:,}, {name}"} | measure(path, options)
