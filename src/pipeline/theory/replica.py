"""The paper's finite-size prediction, for a random regular graph with couplings ±K."""

import numpy as np

from pipeline.choices import Loss, Signs
from pipeline.errors import require, require_count, require_positive
from pipeline.jit.lanes import round_up
from pipeline.theory.false_positives import FalsePositives
from pipeline.theory.far_spins import FarSpins
from pipeline.theory.near_kernel import NO_FIELD, NearSets
from pipeline.theory.near_spins import NearProblem, Regression
from pipeline.theory.predicted_metrics import (
    Prediction,
    caveats_that_apply,
    node_scores,
    require_threshold,
    summarise,
)
from pipeline.theory.spectra import regular_tree_spectrum, require_paramagnetic
from pipeline.theory.star_draws import ROWS_PER_PATTERN, draw_patterns, draw_rows

_MOST_ROWS = 2**17  # the most rows in one data set
_ROWS_IN_ALL_TRIALS = 2**20  # sets the default number of trials, within these limits
_FEWEST_TRIALS = 64
_MOST_TRIALS = 4000
_TOLERANCE = 1e-3  # the tolerance for χ and Q
_LOOPS = "the graph has short loops, which the replica theory leaves out"
_THRESHOLD = "under a threshold, the replica theory is rough; the local one is not"
_PILOT_SHARE = 8  # the equations are first solved on one trial in this many,
_LEAST_PILOT = 16  # but on at least this many


def replica_prediction(
    n: int,
    m: int,
    degree: int,
    coupling: float,
    lam: float,
    loss: Loss = "linear",
    *,
    signs: Signs = "random",
    threshold: float = 0.0,
    loops: bool = False,
    trials: int | None = None,
    seed: int | np.random.SeedSequence = 0,
) -> Prediction:
    """Predict precision, recall and RSS for the ℓ1 regression of one of `n` spins on `m` rows.

    `signs` only decides where the paramagnetic phase ends, beyond which this raises InputError.
    Coefficients below `threshold` in size are dropped after the fit. `loops` says that the graph
    has short loops, as a lattice does, and only adds a caveat. `trials` is the number of Monte
    Carlo data sets, by default 4,000 up to degree 6.

    >>> round(replica_prediction(200, 80, degree=3, coupling=0.4, lam=0.3).recall, 1)
    0.7
    """
    far = regular_far_spins(n, m, degree, coupling, lam, signs)
    require_threshold(threshold)
    m = int(m)
    degree = int(degree)
    # The cap avoids a huge power; no M is larger.
    pattern_rows = ROWS_PER_PATTERN * 2 ** min(degree, 60)
    rows = round_up(min(m, pattern_rows), 32)
    require(rows <= _MOST_ROWS, f"above degree 15, M is limited to {_MOST_ROWS:,}")
    if trials is None:
        trials = int(np.clip(_ROWS_IN_ALL_TRIALS // rows, _FEWEST_TRIALS, _MOST_TRIALS))
    require_count("trials", trials, least=2)

    draw = draw_rows if m <= pattern_rows else draw_patterns
    opposed_chance = (1 - np.tanh(coupling)) / 2
    draws = draw(m, degree, opposed_chance, int(trials), np.random.default_rng(seed))
    near = NearSets(  # the neighbours are the first columns, and the centre is the last
        centres=np.array([degree]),
        starts=np.array([0, degree]),
        columns=np.arange(degree),
        couplings=np.full(degree, float(coupling)),
        mirrors=np.empty(0, np.int64),
        constant=NO_FIELD,
    )
    lasso = Regression(loss, lam, threshold)
    pilot = draws.first(max(_LEAST_PILOT, int(trials) // _PILOT_SHARE))
    # The paper leaves the leverage out where the loss is quadratic.
    problem = NearProblem(near, pilot, m, lasso, leverage=not lasso.is_quadratic)
    rough = far.solve(problem.measure, _TOLERANCE)
    problem.extend(draws)
    solution = far.solve(problem.measure, _TOLERANCE, rough)
    false = FalsePositives(far, solution.order, lasso)
    return summarise(
        problem,
        node_scores(problem, false.count(far.count - 1 - degree, false.rate), false.rss),
        solution,
        far_share=1 - degree / (n - 1),
        caveats=caveats_that_apply(m, {_LOOPS: loops, _THRESHOLD: threshold > 0}),
    )


def regular_far_spins(
    n: int, m: int, degree: int, coupling: float, lam: float, signs: Signs
) -> FarSpins:
    require_paramagnetic(degree, coupling, signs)
    require_count("n", n, least=degree + 1)
    require_count("m", m, least=2)
    require_positive("lam", lam)
    return FarSpins(np.array([float(n)]), float(m), lam, regular_tree_spectrum(degree, coupling))
