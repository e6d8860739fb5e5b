"""A model in the form that heat-bath (Gibbs) updates read.

A neighbour *pulls down* in a chain if its value and its coupling favour −1 at the site. Each site
has *inputs* of one bit per chain. They say whether each neighbour pulls down or, if the site's
couplings are equally strong, they are the binary digits of the number that do. In both cases, at
the inverse temperature β,

    log(P(−1) / P(+1)) = β · (offset + the sum of the weights of the inputs that are set).

A site with few inputs also has a table of the leading binary digits of P(−1), for every *setting*,
or combination of values, of its inputs.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pipeline.jit import inline, kernel
from pipeline.jit.lanes import at
from pipeline.sampling.streams import WORDS

# Both were tuned with AVX2 and with AVX-512. They affect the speed, but not the accuracy.
MOST_TABULATED = 7  # each further input doubles a table, and at 8 inputs summing is as fast
TABLE_DIGITS = 12  # these decide all but one update in 4,096; it must be a multiple of 4

FIRST_RUNG = 0
SETTINGS_PER_GROUP = 4  # the four settings of the first two inputs share a row of the table


class Bath(NamedTuple):
    """A model's neighbour lists, inputs and tables, in CSR form.

    In each of the three arrays of starts, site i has the entries from `starts[i]` to `starts[i +
    1]`.
    """

    neighbour_starts: np.ndarray  # (N + 1,)
    neighbours: np.ndarray  # (2 · edges,) sites
    flips: np.ndarray  # (2 · edges,) all bits set where the coupling is negative, and else none
    input_starts: np.ndarray  # (N + 1,)
    weights: np.ndarray  # (inputs,) positive
    offsets: np.ndarray  # (N,) the log-odds of −1 when no neighbour pulls down
    betas: np.ndarray  # (rungs,) inverse temperatures
    group_starts: np.ndarray  # (N + 1,) a site without a table has no groups
    tables: np.ndarray  # (rungs, groups · TABLE_DIGITS) bytes; see _fill_tables


def prepare_bath(couplings: sparse.csr_array, fields: np.ndarray, betas: np.ndarray) -> Bath:
    """Prepare (N, N) couplings and (N,) fields for sweeps at the inverse temperatures `betas`."""
    n = len(fields)
    degrees = np.diff(couplings.indptr)
    strengths = np.abs(couplings.data)
    input_starts, weights = _list_inputs(degrees, strengths)
    pulls = np.bincount(np.repeat(np.arange(n), degrees), strengths, n)
    inputs = np.diff(input_starts)
    groups = np.where(inputs <= MOST_TABULATED, 1 << np.clip(inputs - 2, 0, MOST_TABULATED), 0)
    bath = Bath(
        neighbour_starts=couplings.indptr.astype(np.int64),
        neighbours=couplings.indices.astype(np.int64),
        flips=-(couplings.data < 0).astype(np.int64),
        input_starts=input_starts,
        weights=weights,
        offsets=-2 * (fields + pulls),
        betas=betas,
        group_starts=_starts(groups),
        tables=np.zeros((len(betas), groups.sum() * TABLE_DIGITS), np.uint8),
    )
    _fill_tables(input_starts, weights, bath.offsets, betas, bath.group_starts, bath.tables)
    return bath


def _starts(counts: np.ndarray) -> np.ndarray:
    return np.concatenate(([0], np.cumsum(counts, dtype=np.int64)))


def _list_inputs(degrees: np.ndarray, strengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `input_starts` and `weights`, given the (N,) degrees and each neighbour's |J|."""
    n = len(degrees)
    firsts = _starts(degrees)
    owners = np.repeat(np.arange(n), degrees)
    is_equal = np.bincount(owners, strengths != strengths[firsts[owners]], n) == 0
    count_digits = np.frexp(degrees)[1]
    is_counted = is_equal & (count_digits < degrees)
    inputs = np.where(is_counted, count_digits, degrees)

    input_starts = _starts(inputs)
    sites = np.repeat(np.arange(n), inputs)
    places = np.arange(len(sites)) - input_starts[sites]
    # Flipping a neighbour moves the local field by 2|J|, and the log-odds by twice that.
    weights = 4 * strengths[firsts[sites] + places]
    return input_starts, np.ldexp(weights, places * is_counted[sites])


@inline
def sigmoid(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


@kernel
def _fill_tables(
    input_starts: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    betas: np.ndarray,
    group_starts: np.ndarray,
    tables: np.ndarray,
) -> None:
    """Fill `tables`, which start at 0, with a byte for each group and digit, the highest first.

    Input i is bit i of a setting, and the group g holds the settings 4g to 4g + 3. A digit of
    P(−1) is 0 or 1 at each of the four, which makes it one of the 16 functions of the first two
    inputs. The byte is where that function starts in `Scratch.functions`.
    """
    for rung in range(len(betas)):
        for site in range(len(offsets)):
            first = input_starts[site]
            groups = group_starts[site + 1] - group_starts[site]
            for setting in range(groups * SETTINGS_PER_GROUP):
                log_odds = offsets[site]
                for place in range(input_starts[site + 1] - first):
                    log_odds += at(weights, first + place) * (setting >> place & 1)
                scaled = int(sigmoid(betas[rung] * log_odds) * 2**TABLE_DIGITS)
                digits = min(scaled, 2**TABLE_DIGITS - 1)
                row = (group_starts[site] + setting // SETTINGS_PER_GROUP) * TABLE_DIGITS
                own_bit = WORDS << setting % SETTINGS_PER_GROUP
                for place in range(TABLE_DIGITS):
                    digit = digits >> (TABLE_DIGITS - 1 - place) & 1
                    tables[rung, np.uint64(row + place)] |= own_bit * digit
