"""What every script does around its work."""

import gc
import logging
import os
import sys
import traceback
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def running(snakemake):
    """Keep to the threads granted, and show an error to the user as well as to the log."""
    for library in ("NUMBA", "OMP", "OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = str(snakemake.threads)
    os.environ["MPLBACKEND"] = "agg"  # matplotlib would refuse to load with a notebook's back end
    gc.set_threshold(200_000)  # collecting while the libraries load would slow every job
    sys.path.append(snakemake.config["package_parent"])
    from pipeline.errors import IsingError

    log = Path(snakemake.log[0])
    try:
        progress = logging.getLogger("pipeline")
        progress.addHandler(logging.FileHandler(log, "w", "utf-8"))
        progress.setLevel(logging.INFO)
        progress.propagate = False
        yield
        gc.freeze()  # or the interpreter would collect all of those libraries as it exits
    except Exception as error:
        is_explained = isinstance(error, IsingError | OSError)
        message = f"Error: {error}\n" if is_explained else traceback.format_exc()
        sys.stderr.write(message)
        with suppress(OSError):  # the disk may be full
            log.write_text(message)
        sys.exit(1)
