"""A heuristic extension of the replica theory to any model; docs/theory.md has its errors.

Each centre is regressed on the spins around it, in rows drawn from the model itself. The rest act
through the replica equations, with the model's own spectrum and that centre's own parameters.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csgraph

from pipeline.choices import Loss, Sampling
from pipeline.errors import require, require_count, require_positive
from pipeline.jit.lanes import round_up
from pipeline.models.model import IsingModel, node_positions
from pipeline.spins import Spins
from pipeline.theory.far_spins import FarSpins
from pipeline.theory.near_spins import Draws, NearProblem, NearSets
from pipeline.theory.prediction import Prediction, predict
from pipeline.theory.spectra import Quadrature, binned

DEFAULT_TRIALS = 20_000
MOST_ROWS = 10**7
_MOST_CENTRES = 1000
_MOST_BYSTANDERS = 40  # near spins that are not neighbours
_NOTICEABLE = 0.05  # a correlation with a neighbour that makes a spin near
_ROWS_IN_ALL_TRIALS = 4 * 10**7


def local_prediction(
    model: IsingModel,
    m: int,
    lam: float,
    loss: Loss = "linear",
    *,
    fit_fields: bool | None = None,
    nodes: np.ndarray | None = None,
    trials: int = DEFAULT_TRIALS,
    seed: int = 0,
) -> Prediction:
    """Precision, recall and RSS of `IsingLasso(loss, lam, fit_fields)` on `m` rows of `model`.

    Fields are fitted, by default, if the model has any. The means are over `nodes`: by default
    all, or 1,000 at random. `trials` is the number of Monte Carlo regressions in all.
    """
    return LocalTheory(model, fit_fields, nodes, seed).predict(m, lam, loss, trials)


class LocalTheory:
    """What the predictions for one model share: a pool of rows, the near sets and the spectrum."""

    def __init__(
        self,
        model: IsingModel,
        fit_fields: bool | None = None,
        nodes: np.ndarray | None = None,
        seed: int = 0,
        sampler: Sampling = "auto",
    ) -> None:
        require(isinstance(model, IsingModel), "model must be an IsingModel")
        self._model, self._seed, n = model, seed, model.n
        self._fit_fields = bool(model.fields.any()) if fit_fields is None else fit_fields
        self._sampler = model.sampler(sampler)
        self._pool = self._sampler.draw(int(np.clip(2**28 // n, 4096, 32768)), seed)
        self._means = self._pool.means() * self._fit_fields
        self._deviations = np.sqrt(np.maximum(1 - self._means**2, 1 / self._pool.m))
        self._unseen = 0.0
        if nodes is None:
            nodes = np.random.default_rng([seed, 1]).permutation(n)[:_MOST_CENTRES]
            self._unseen = 1 - len(nodes) / n
        self._near, self._stray = self._choose_near_sets(node_positions(nodes, n))
        self._spectrum = self._measure_spectrum()

    def predict(self, m: int, lam: float, loss: str, trials: int = DEFAULT_TRIALS) -> Prediction:
        require_count("m", m, least=2)
        require(m <= MOST_ROWS, f"the local prediction takes at most M = {MOST_ROWS:,}")
        require_positive("lam", lam)
        require_count("trials", trials)
        m, near = int(m), self._near
        rows, centres = round_up(m, 32), len(near.centres)
        each = max(4, int(min(trials, _ROWS_IN_ALL_TRIALS / rows)) // centres)
        if self._pool.m < each * rows:  # a longer draw starts with the same rows
            self._pool = self._sampler.draw(each * rows, self._seed)
        random = np.random.default_rng([self._seed, 2])
        noise = random.standard_normal(rows + 2**16)
        starts = random.integers(2**16, size=(centres, each))
        draws = Draws(self._pool.bytes, rows // 8, (np.arange(rows)[None] < m) / m, noise, starts)
        far_counts = self._model.n - 1.0 - np.diff(near.starts)
        variances = binned(self._deviations**2, 8)
        far = FarSpins(np.maximum(far_counts, 1e-9), m, lam, self._spectrum, variances)
        problem = NearProblem(near, draws, m, lam, loss, leverage=True)
        prediction = predict(problem, far, far_counts, tol=2e-3, unseen=self._unseen)
        return replace(prediction, caveats=prediction.caveats + self._caveats(m, prediction))

    def _correlations(self, spins: Spins, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Of the columns `rows` of `spins`, which holds the model's spins `labels`."""
        means, deviations = self._means[labels], self._deviations[labels]
        covariance = spins.second_moments(rows) - np.outer(means[rows], means)
        return covariance / np.outer(deviations[rows], deviations)

    def _choose_near_sets(self, centres: np.ndarray) -> tuple[NearSets, float]:
        """A spin's gradient follows its correlation with the neighbours, so that decides.

        Also returns the mean, over centres, of the strongest correlation that was left far.
        """
        couplings, n = self._model.couplings, self._model.n
        floor = max(_NOTICEABLE, 4.5 / np.sqrt(self._pool.m))
        columns, values, strays = [], [], []
        for centre in centres:
            edges = slice(*couplings.indptr[centre : centre + 2])
            neighbours = couplings.indices[edges]
            core = np.append(centre, neighbours)
            closeness = np.abs(self._correlations(self._pool, core, np.arange(n))).max(axis=0)
            closeness[core] = 0
            close = np.flatnonzero(closeness > floor)
            bystanders = close[np.argsort(-closeness[close], kind="stable")[:_MOST_BYSTANDERS]]
            closeness[bystanders] = 0
            strays.append(closeness.max())
            columns.append(np.append(neighbours, bystanders))
            values.append(np.append(couplings.data[edges], np.zeros(len(bystanders))))
        starts = np.append(0, np.cumsum([len(part) for part in columns]))
        constant = n if self._fit_fields else -1
        near = NearSets(centres, starts, np.concatenate(columns), np.concatenate(values), constant)
        return near, float(np.mean(strays))

    def _measure_spectrum(self) -> Quadrature:
        """Of all spins, or of a patch that is small beside the pool, so that noise adds little."""
        couplings, size = self._model.couplings, min(1000, self._pool.m // 16)
        patch = np.arange(self._model.n)
        if len(patch) > size:
            patch = csgraph.reverse_cuthill_mckee(couplings, symmetric_mode=True)[-size:]
        correlations = self._correlations(self._pool.select(patch), np.arange(len(patch)), patch)
        np.fill_diagonal(correlations, 1.0)
        return binned(np.maximum(np.linalg.eigvalsh(correlations), 1e-4), 24)

    def _caveats(self, m: int, prediction: Prediction) -> tuple[str, ...]:
        selected = prediction.false_positives + prediction.recall * self._model.degrees.mean()
        rarer_share = (1 - np.abs(self._means).mean()) / 2
        is_rare = rarer_share < 0.25 and m * rarer_share < 80
        unfitted = self._model.fields.any() and not self._fit_fields
        checks = {
            "a typical spin takes its rarer value in too few rows": is_rare,
            "a regression selects more than M/2 spins": selected > m / 2,
            "correlations reach far, as they do near a phase transition": self._stray > 0.2,
            "the model has fields, but none are fitted": unfitted,
        }
        return tuple(caveat for caveat, applies in checks.items() if applies)
