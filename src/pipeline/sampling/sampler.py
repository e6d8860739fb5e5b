"""Choosing a sampling method, and drawing rows with it."""

import numpy as np
from scipy import sparse

from pipeline.choices import LARGEST_ENUMERATED_UNASKED
from pipeline.errors import ConvergenceError, require, require_choice, require_count
from pipeline.jit import map_threads
from pipeline.jit.lanes import aligned_empty
from pipeline.sampling.bath import prepare_bath
from pipeline.sampling.chains import COST_PER_VISIT
from pipeline.sampling.exact import (
    LARGEST_ENUMERATED,
    count_states,
    draw_states,
    state_probabilities,
)
from pipeline.sampling.heat_bath import couple_from_past, run_chains
from pipeline.sampling.pilot import Evidence, run_pilots
from pipeline.sampling.streams import WORDS, Seed, block_keys
from pipeline.spins import BLOCK, Spins

MOST_CELLS = 2 * 10**10  # rows times spins, which take 2.5 GB as bits
_VECTORS_AT_ONCE = 2**12  # small blocks go to a kernel together, as many as stay in the cache
_LONGEST_RETRY = 512  # times the planned sweeps, for a block whose bounds have not met


class Sampler:
    """Independent equilibrium rows of one model. Building it runs the pilot, or refuses.

    `evidence` says which method it chose, and why the rows can be trusted. `pilot_work`, which
    `most_work` limits, and `work_per_row` are in the units of `Chains.sweep_cost`.
    """

    def __init__(
        self,
        couplings: sparse.csr_array,
        fields: np.ndarray,
        method: str = "auto",
        most_work: float = np.inf,
    ) -> None:
        require_choice("method", method, ("auto", "exact", *COST_PER_VISIT))
        self._n = len(fields)
        if method == "exact" or (method == "auto" and self._n <= LARGEST_ENUMERATED_UNASKED):
            require(
                self._n <= LARGEST_ENUMERATED,
                f"exact sampling takes at most {LARGEST_ENUMERATED} spins",
            )
            self._cumulative = np.cumsum(state_probabilities(couplings, fields))
            detail = f"all {2**self._n:,} states enumerated"
            self.evidence = Evidence("exact", exact=True, sweeps=0, detail=detail)
            self.pilot_work = self.work_per_row = 0.0
        else:
            plan, self.pilot_work = run_pilots(couplings, fields, method, most_work)
            self._chains, self.evidence, self._strata = plan
            sides = 2 if self.evidence.exact else 1  # a proof follows both bounds
            self.work_per_row = sides * self._chains.sweep_cost * self.evidence.sweeps / BLOCK

    def draw(self, m: int, seed: Seed = None) -> Spins:
        """With the same seed, a larger `m` starts with the same rows."""
        require_count("m", m)
        m = int(m)
        require(
            m * self._n <= MOST_CELLS,
            f"{m:,} × {self._n:,} is past the limit of {MOST_CELLS:,} cells",
        )
        if self.evidence.method == "exact":
            return draw_states(self._cumulative, m, seed)
        keys = block_keys(seed, -(-m // BLOCK))
        blocks = aligned_empty((len(keys), self._n, WORDS), np.uint64)
        draw_blocks = self._draw_certified if self.evidence.exact else self._draw_checked
        step = max(1, _VECTORS_AT_ONCE // (self._n * len(self._chains.betas)))

        def draw_part(part: slice) -> None:
            for first in range(part.start, part.stop, step):
                some = slice(first, min(first + step, part.stop))
                blocks[some] = draw_blocks(keys[some])

        map_threads(draw_part, self._chains.split(len(keys), self.evidence.sweeps))
        return Spins.from_blocks(blocks, m)

    def draw_counts(self, m: int, seed: Seed = None) -> tuple[Spins, np.ndarray]:
        """The distinct rows among `m`, and how often each occurs. The time does not grow with M."""
        require_count("m", m)
        require(self.evidence.method == "exact", "counts of rows need the exact method")
        return count_states(self._cumulative, int(m), seed)

    def _draw_certified(self, keys: np.ndarray) -> np.ndarray:
        """(blocks, N, WORDS) words, with a block for each key."""
        bath = self._chains.bath
        sweeps = self.evidence.sweeps
        met, blocks = couple_from_past(bath, keys, sweeps)
        # Starting earlier replays the same sweeps, so the result does not depend on the first try.
        while not met.all():
            sweeps += sweeps // 2
            if sweeps > _LONGEST_RETRY * self.evidence.sweeps:
                raise ConvergenceError("the bounding chains met in the pilot but not in the run")
            late = met == 0
            met[late], blocks[late] = couple_from_past(bath, keys[late], sweeps)
        return blocks

    def _draw_checked(self, keys: np.ndarray) -> np.ndarray:
        if self._strata is None:
            ladders = self._chains.random_start(keys.tolist())
        else:
            ladders = self._strata.start(keys)[:, None]
        return self._chains.advance(ladders, keys, self.evidence.sweeps)


def redraw_cells(
    couplings: sparse.csr_array,
    fields: np.ndarray,
    spins: Spins,
    known: Spins,
    sweeps: int,
    seed: Seed,
) -> Spins:
    """Gibbs sweeps over the cells that are not −1 in `known`, given the rest of their rows."""
    blocks = spins.to_blocks()
    bath = prepare_bath(couplings, fields, betas=np.ones(1))
    run_chains(bath, blocks, block_keys(seed, len(blocks)), sweeps, frozen=known.to_blocks())
    return Spins.from_blocks(blocks, spins.m)
