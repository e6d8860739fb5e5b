"""A pool of rows sampled from a model, which the local theory cuts into data sets."""

from math import ceil

import numpy as np

from pipeline.errors import require
from pipeline.jit.lanes import round_up
from pipeline.sampling import Sampler
from pipeline.sampling.sampler import MOST_CELLS
from pipeline.spins import Spins
from pipeline.theory.draws import Draws

CHUNK_ROWS = 8192  # the rows drawn at a time, which estimate a correlation to ±0.011
# Each regression reads one shared array of normal numbers from its own offset.
_NOISE_STARTS = 2**16
_ROWS_STREAM, _NOISE_STREAM, _STARTS_STREAM = range(2, 5)


class SamplePool:
    """The rows drawn so far.

    It grows by chunks that have their own seeds, so no result depends on what was requested
    earlier.
    """

    def __init__(self, sampler: Sampler, seed: int) -> None:
        self._sampler = sampler
        self._seed = seed
        self.first_chunk = self._chunk(0)
        self._bits = self.first_chunk.bytes
        self._noise = np.empty(0)

    def draws(self, m: int, data_sets: int, centres: int) -> Draws:
        """Return so many data sets of `m` rows. A larger number starts with the same ones."""
        rows = round_up(m, 32)  # the solver reads whole words; the padding gets no weight
        n = self.first_chunk.n
        require(
            data_sets * rows * n <= MOST_CELLS,
            f"the local prediction needs {data_sets} data sets of {m:,} × {n:,}, which is past the "
            f"limit of {MOST_CELLS:,} cells",
        )
        chunks = 8 * self._bits.shape[1] // CHUNK_ROWS
        if missing := range(chunks, ceil(data_sets * rows / CHUNK_ROWS)):
            self._bits = np.hstack([self._bits, *(self._chunk(index).bytes for index in missing)])
        if len(self._noise) < rows + _NOISE_STARTS:
            self._noise = self._random(_NOISE_STREAM).standard_normal(rows + 2 * _NOISE_STARTS)
        return Draws(
            bits=self._bits,
            stride=rows // 8,
            weights=(np.arange(rows)[None] < m) / m,
            noise=self._noise,
            noise_starts=self._random(_STARTS_STREAM).integers(
                0, _NOISE_STARTS, (data_sets, centres)
            ),
            controls=np.empty((data_sets, 0)),
        )

    def _chunk(self, index: int) -> Spins:
        return self._sampler.draw(CHUNK_ROWS, self._random(_ROWS_STREAM, index))

    def _random(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, *stream])
