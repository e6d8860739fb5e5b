"""Missing cells, drawn from a network given the rest of their row.

A node's own regression uses only the rows in which it was observed, so drawn cells serve as
predictors alone. This is sound if whether a cell is missing does not depend on its own value.
"""

from dataclasses import replace

import numpy as np

from pipeline.sampling import redraw_cells
from pipeline.selection.cells import Cells
from pipeline.selection.network import Network
from pipeline.selection.spike_slab.fitting import infer
from pipeline.solvers import Sample
from pipeline.spins import Spins

_DRAWS_PER_ROW = 4  # for an incomplete row
_MOST_EXTRA_CELLS = 10**8  # Beyond this, rows get fewer draws.
_SWEEPS = 30  # Few are needed, since the observed cells hold a row near equilibrium.


def complete(
    cells: Cells, forced: Spins | None, random: np.random.Generator, network: Network | None = None
) -> tuple[Sample, np.ndarray]:
    """Return a sample without missing cells, and the row of `cells` behind each of its rows.

    `forced` marks further cells whose rows their own node must leave out. Without a `network`,
    the default method's is used.
    """
    if cells.missing is None:
        return Sample(cells.not_up, cells.weights, forced), np.arange(cells.m)
    network = network or _imputation_network(cells, forced)

    # Several draws of each incomplete row share its weight, which averages out their noise.
    wanted = np.ceil(cells.row_weights) * _DRAWS_PER_ROW * (cells.missing_by_row() > 0)
    affordable = min(1, _MOST_EXTRA_CELLS / cells.n / wanted.sum())
    repeats = np.maximum(1, wanted * affordable).astype(int)
    origins = np.repeat(np.arange(cells.m), repeats)
    left_out = cells.missing.take_rows(origins)
    known = Spins.from_bytes(~left_out.to_bytes(), len(origins))
    if forced is not None:
        np.bitwise_or(left_out.words, forced.take_rows(origins).words, out=left_out.words)

    # The missing cells start independently, so that a block of them favours neither value.
    spins = cells.not_up.take_rows(origins)
    apart = Network.without_edges(cells.lone_fields())
    spins = redraw_cells(apart.to_matrix(), apart.fields, spins, known, 1, random)
    spins = redraw_cells(network.to_matrix(), network.fields, spins, known, _SWEEPS, random)
    return Sample(spins, (cells.row_weights / repeats)[origins], left_out), origins


def filled_in(cells: Cells, network: Network | None) -> Cells:
    """Impute the missing cells. An incomplete row becomes several, which share its weight."""
    if cells.missing is None:
        return cells
    varied = np.flatnonzero(np.minimum(*cells.tallies) > 1)
    if network is None and len(varied) > 1:
        part = _imputation_network(cells.take_columns(varied), None)
        fields = cells.lone_fields()
        fields[varied] = part.fields
        network = Network(varied[part.first], varied[part.second], part.couplings, fields)
    network = network or Network.without_edges(cells.lone_fields())
    sample, _ = complete(cells, None, np.random.default_rng(0), network)
    return Cells(sample.spins, sample.weights, min_sum=cells.min_sum)


def _imputation_network(cells: Cells, forced: Spins | None) -> Network:
    """Fit the network to impute from. Design effects hardly matter to the imputed values."""
    return infer(
        replace(cells, units=None, strata=None, is_survey=False, is_series=False), forced
    ).network()
