"""The plan."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real

import numpy as np
import pandas as pd

from pipeline.choices import LOSSES, SELECTIONS
from pipeline.errors import (
    ConvergenceError,
    InputError,
    require,
    require_choice,
    require_count,
    require_positive,
)
from pipeline.models import IsingModel
from pipeline.planning.search import FEWEST, Search
from pipeline.planning.simulation import Estimate, Simulation
from pipeline.theory.local import MOST_ROWS, LocalTheory

_LARGEST_M_BY_THEORY = 10_000  # beyond it, a few simulated data sets cost less than the theory
_THEORY_TRIALS = 3000
_SEARCH_ERROR, _FINAL_ERROR, _CURVE_ERROR = 0.003, 0.002, 0.01
_CURVE = (0.35, 0.5, 0.75, 1.0, 1.4, 2.0)


@dataclass(frozen=True)
class Plan:
    """`m` rows and the penalty `lam` (None for a selection method) meet the goal.

    `precision` and `recall` come from fresh simulations at that point. `curves` has both against
    M, by simulation and by the local theory. `theory_m` is what the theory alone found.
    """

    m: int
    lam: float | None
    loss: str
    fit_fields: bool
    precision: float
    recall: float
    precision_se: float
    recall_se: float
    goal: tuple[float, float]
    theory_m: int | None
    curves: pd.DataFrame = field(repr=False)


def plan_samples(
    model: IsingModel | Sequence[IsingModel],
    precision: float = 0.95,
    recall: float = 0.95,
    *,
    loss: str = "logistic",
    lam: float | None = None,
    fit_fields: bool | None = None,
    max_m: int = 1_000_000,
    seed: int = 0,
) -> Plan:
    """The least M, and the best λ, for a goal in mean precision and recall over nodes.

    `loss` is one of IsingLasso's, or one of IsingSelector's methods, such as "adaptive". `lam`
    fixes λ. Several models, such as draws from a family, are averaged over. An unreachable goal
    raises InputError with the reason.
    """
    models = list(model) if isinstance(model, Sequence) else [model]
    goal = precision, recall
    _check(models, goal, loss, lam, max_m)
    first, max_m = models[0], int(max_m)
    if fit_fields is None:
        fit_fields = loss in SELECTIONS or bool(first.fields.any())
    for each in models:
        each.sampler()  # its pilot runs once here, and not in every thread
    simulation = Simulation(models, loss, fit_fields, (seed, 0))
    fixed = np.nan if loss in SELECTIONS else lam
    if lam is not None and recall > 0.5:  # noise alone lifts no more than half the edges past λ
        limit = simulation.estimate(min(max_m, 100_000), lam, _CURVE_ERROR, goal)
        if limit.recall < recall - 0.05:
            raise InputError(_why_unreachable(first, goal, lam, limit, max_m))

    def falls_short(estimate: Estimate) -> tuple[bool, bool]:
        return estimate.precision < precision, estimate.recall < recall

    multiple = np.sqrt(2 * np.log(first.n))
    m = int(
        (multiple + 2) ** 2 / np.tanh(np.quantile(np.abs(first.couplings.data), 1 - recall)) ** 2
    )
    theory = LocalTheory(first, fit_fields, seed=seed) if loss in LOSSES else None
    by_theory = None
    if theory:
        search = Search(
            lambda m, lam: falls_short(_predict(theory, m, lam, loss)), fixed, multiple, 1.5
        )
        by_theory = search.least_m(m, min(max_m, _LARGEST_M_BY_THEORY))
        m, multiple = by_theory[0] if by_theory else max(m, _LARGEST_M_BY_THEORY), search.multiple
    search = Search(
        lambda m, lam: falls_short(simulation.estimate(m, lam, _SEARCH_ERROR, goal)),
        fixed,
        multiple,
        1.05 if by_theory else 1.5,
    )
    found = search.least_m(m, max_m)
    if found is None:
        last = search.multiple / np.sqrt(max_m) if fixed is None else fixed
        raise InputError(
            _why_unreachable(
                first, goal, lam, simulation.estimate(max_m, last, _CURVE_ERROR), max_m
            )
        )

    m, best = found
    fresh = Simulation(models, loss, fit_fields, (seed, 1))
    confirmed = fresh.estimate(m, best, _FINAL_ERROR)
    while max(precision - confirmed.precision, recall - confirmed.recall) > 2 * _FINAL_ERROR:
        require(m < max_m, _why_unreachable(first, goal, lam, confirmed, max_m))
        m = min(max_m, int(m * 1.02) + 1)  # the search's own runs were lucky
        confirmed = fresh.estimate(m, best, _FINAL_ERROR)
    curves = _curves(fresh, theory, m, best, confirmed)
    best_lam = best if loss in LOSSES else None
    return Plan(m, best_lam, loss, fit_fields, *confirmed, goal, by_theory and by_theory[0], curves)


def _check(
    models: list[IsingModel], goal: tuple[float, float], loss: str, lam: float | None, max_m: int
) -> None:
    require(
        models and all(isinstance(each, IsingModel) for each in models),
        "model must be an IsingModel",
    )
    require(models[0].couplings.nnz, "the model has no edges, so there is nothing to recover")
    for name, value in zip(("precision", "recall"), goal, strict=True):
        require(
            isinstance(value, Real) and 0 < value < 1,
            f"the goal for {name} must be above 0 and below 1, which no finite M attains on "
            f"average; got {value!r}",
        )
    require_choice("loss", loss, LOSSES + SELECTIONS)
    require(lam is None or loss in LOSSES, f"the method {loss} chooses its own λ")
    require_positive("lam", 1 if lam is None else lam)
    require_count("max_m", max_m, least=FEWEST)
    require(max_m <= MOST_ROWS, f"max_m is limited to {MOST_ROWS:,}")


def _predict(theory: LocalTheory, m: int, lam: float, loss: str) -> Estimate:
    try:
        p = theory.predict(m, lam, loss, _THEORY_TRIALS)
    except ConvergenceError:  # λ is so small that noise is fitted; the search is sent upwards
        return Estimate(0.0, 1.0, np.nan, np.nan)
    return Estimate(p.precision, p.recall, p.precision_se, p.recall_se)


def _curves(
    simulation: Simulation,
    theory: LocalTheory | None,
    planned: int,
    lam: float,
    confirmed: Estimate,
) -> pd.DataFrame:
    rows = []
    for m in sorted({max(2, round(planned * factor)) for factor in _CURVE}):
        estimate = confirmed if m == planned else simulation.estimate(m, lam, _CURVE_ERROR)
        rows.append(("simulation", m, *estimate))
        if theory and planned <= _LARGEST_M_BY_THEORY:
            rows.append(("local", m, *_predict(theory, m, lam, simulation.estimator)))
    return pd.DataFrame(rows, columns=["source", "M", *Estimate._fields]).dropna()


def _why_unreachable(
    model: IsingModel, goal: tuple[float, float], lam: float | None, reached: Estimate, max_m: int
) -> str:
    signal = np.tanh(np.abs(model.couplings.data).min())
    if lam is not None and reached.recall < goal[1]:
        reason = (
            f"λ = {lam:g} is above or too close to the signal of the weakest edges (at most "
            f"tanh|J| = {signal:.3g}, and less under fields). Lower λ, or leave it to the search"
        )
    elif lam is not None:
        reason = (
            f"λ = {lam:g} is too small to keep false edges out. Raise it, or leave it to the search"
        )
    elif signal * np.sqrt(max_m) < 10:
        reason = (
            f"the weakest edges (tanh|J| = {signal:.3g}) are lost in the noise. "
            "Lower the goal, or raise max_m"
        )
    else:
        reason = (
            "spins that are not neighbours stand in for those that are, or some spins hardly vary. "
            "Try the adaptive method, which refits and prunes, or lower the goal"
        )
    return (
        f"the goal is out of reach with up to {max_m:,} rows, where precision is about "
        f"{reached.precision:.2f} and recall {reached.recall:.2f}: {reason}."
    )
