"""Heat-bath sweeps of a *block*: 512 independent chains, one in each bit of a vector.

A set bit is −1. A *state* is (sides, N, WORDS) words. With one side, it holds the chains
themselves. With two, it is a bounding chain (Huber 1998), which encloses every chain that the same
random numbers could produce: side 0 has each spin's lowest possible value, and side 1 its highest.
"""

import numpy as np

from pipeline.jit import helper, inline, kernel
from pipeline.jit.lanes import aligned_empty, at, below, load, splat, store
from pipeline.sampling.bath import FIRST_RUNG, TABLE_DIGITS, Bath
from pipeline.sampling.streams import WORDS, draw, open_stream, subkey
from pipeline.sampling.updates import (
    SUM_DIGITS,
    Scratch,
    allocate_scratch,
    break_ties,
    compare_by_sum,
    compare_by_table,
)

_NOTHING_FROZEN = np.empty((0, 0, WORDS), np.uint64)


def run_chains(
    bath: Bath,
    blocks: np.ndarray,
    keys: np.ndarray,
    sweeps: int,
    frozen: np.ndarray = _NOTHING_FROZEN,
) -> None:
    """Sweep (blocks, N, WORDS) words in place, except for spins whose bits are set in `frozen`."""
    met = np.empty(len(keys), np.int64)
    _run(bath, blocks[:, None], frozen, keys, sweeps, False, met, allocate_scratch(bath))


def couple_from_past(
    bath: Bath, keys: np.ndarray, sweeps: int, stop_on_meeting: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Run the bounding chains of one block for each key, starting `sweeps` before time 0.

    Returns the number of sweeps after which each block's bounds met, or 0 if they did not, and the
    (blocks, N, WORDS) lower bounds. Once the bounds have met, every possible start leads to the
    same state, and that state at time 0 is an exact sample (Propp and Wilson 1996).
    """
    bounds = aligned_empty((len(keys), 2, len(bath.offsets), WORDS), np.uint64)
    bounds[:, 0] = ~np.uint64(0)
    bounds[:, 1] = 0
    met = np.empty(len(keys), np.int64)
    _run(bath, bounds, _NOTHING_FROZEN, keys, sweeps, stop_on_meeting, met, allocate_scratch(bath))
    return met, bounds[:, 0]


@kernel
def _run(
    bath: Bath,
    states: np.ndarray,
    frozen: np.ndarray,
    keys: np.ndarray,
    sweeps: int,
    stop_on_meeting: bool,
    met: np.ndarray,
    scratch: Scratch,
) -> None:
    """Sweep each of `states` in place, and fill `met`. Once bounds meet, only side 0 is updated."""
    for block in range(len(states)):
        state = states[block]
        met[block] = 0
        for time in range(-sweeps, 0):
            key = subkey(keys[block], np.uint64(time))
            sweep(bath, FIRST_RUNG, state, frozen[block : block + 1], key, scratch)
            if len(state) == 2 and _have_met(state):
                met[block] = sweeps + time + 1
                state = state[:1]
                if stop_on_meeting:
                    break


@inline
def _are_apart(bounds: np.ndarray, site: int) -> bool:
    return below(0, load(bounds, (0, site, 0)) ^ load(bounds, (1, site, 0))) != 0


@inline
def _have_met(bounds: np.ndarray) -> bool:
    for site in range(bounds.shape[1]):  # noqa: SIM110 (numba has no all)
        if _are_apart(bounds, site):
            return False
    return True


@helper
def sweep(
    bath: Bath, rung: int, state: np.ndarray, frozen: np.ndarray, key: np.uint64, scratch: Scratch
) -> None:
    """Update each site of `state` in turn, at the inverse temperature `bath.betas[rung]`.

    `frozen` is empty or, if the state has one side, (1, N, WORDS) words that mark the spins to
    leave unchanged. The random numbers depend only on `key` and `frozen`, never on the state, as
    coupling from the past requires.
    """
    beta = at(bath.betas, rung)
    table = bath.tables[rung]
    stream = open_stream(key)
    for site in range(state.shape[1]):
        if len(frozen) and not below(load(frozen, (0, site, 0)), -1):
            continue  # the site is frozen in every chain
        input_count = at(bath.input_starts, site + 1) - at(bath.input_starts, site)
        first_group = at(bath.group_starts, site)
        has_table = at(bath.group_starts, site + 1) > first_group
        for place in range(TABLE_DIGITS if has_table else SUM_DIGITS):
            bits, stream = draw(stream)
            store(scratch.noise, WORDS * place, bits)

        down = splat(np.uint64(0))
        for side in range(len(state)):
            # Where the neighbours' bounds have met, side 1 would only repeat side 0.
            if side == 0 or not _neighbours_have_met(bath, state, site):
                degree = _gather_pulls(bath, state, side, site, scratch.inputs)
                if input_count < degree:
                    _count_in_place(scratch.inputs, degree)
                if has_table:
                    row = first_group * TABLE_DIGITS
                    down, tied = compare_by_table(table, row, input_count, scratch)
                else:
                    down, tied = compare_by_sum(bath, site, beta, scratch)
                if below(0, tied):
                    store(scratch.tied, 0, tied)
                    down |= break_ties(bath, site, beta, has_table, key, scratch)
            if len(frozen):
                down ^= (down ^ load(state, (side, site, 0))) & load(frozen, (0, site, 0))
            store(state, (side, site, 0), down)


@inline
def _neighbours_have_met(bath: Bath, bounds: np.ndarray, site: int) -> bool:
    for entry in range(at(bath.neighbour_starts, site), at(bath.neighbour_starts, site + 1)):
        if _are_apart(bounds, at(bath.neighbours, entry)):
            return False
    return True


@inline
def _gather_pulls(bath: Bath, state: np.ndarray, side: int, site: int, pulls: np.ndarray) -> int:
    """Overwrite `pulls` with the chains in which each neighbour pulls down. Returns the degree."""
    first = at(bath.neighbour_starts, site)
    degree = at(bath.neighbour_starts, site + 1) - first
    for step in range(degree):
        flip = at(bath.flips, first + step)
        source = (side ^ flip) & (len(state) - 1)  # a negative coupling reads the other bound
        spins = load(state, (source, at(bath.neighbours, first + step), 0))
        store(pulls, WORDS * step, spins ^ flip)
    return degree


@inline
def _count_in_place(vectors: np.ndarray, count: int) -> None:
    """Replace `count` vectors by the binary digits of each chain's sum, the lowest first.

    This is a carry-save adder. Adding two vectors to a digit gives one vector of carries, so each
    digit leaves half as many vectors to add.
    """
    place = 0
    while count > 1:
        digit = load(vectors, WORDS * place)
        store(vectors, WORDS * (place + count), splat(np.uint64(0)))  # pads an odd count
        count //= 2
        for pair in range(count):
            a = load(vectors, WORDS * (place + 1 + 2 * pair))
            b = load(vectors, WORDS * (place + 2 + 2 * pair))
            store(vectors, WORDS * (place + 1 + pair), (a & b) | (digit & (a ^ b)))
            digit ^= a ^ b
        store(vectors, WORDS * place, digit)
        place += 1
