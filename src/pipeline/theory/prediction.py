"""A prediction, from the near and the far spins together."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from pipeline.models.metrics import NODE_METRICS, connected_mean, share
from pipeline.theory.far_spins import FarSpins, OrderParameters, expected_precision
from pipeline.theory.near_spins import HITS, SELECTED, SQUARED_ERROR, NearProblem

_FEWEST_VALIDATED = 40  # rows


@dataclass(frozen=True)
class Prediction:
    """Means over nodes, each with its Monte Carlo standard error.

    `per_node` has the same quantities as columns, beside `node`. `order` has the solution of the
    replica equations, averaged over nodes. `caveats` says how the inputs fall outside the range
    in which the theory was validated.
    """

    precision: float
    recall: float
    rss: float
    false_positives: float
    precision_se: float
    recall_se: float
    rss_se: float
    false_positives_se: float
    iterations: int
    order: OrderParameters = field(repr=False)
    per_node: dict[str, np.ndarray] = field(repr=False)
    caveats: tuple[str, ...] = ()

    @property
    def validated(self) -> bool:
        return not self.caveats


def predict(
    problem: NearProblem, far: FarSpins, far_counts: np.ndarray, tol: float, unseen: float = 0.0
) -> Prediction:
    """`far_counts` spins can be false positives; `unseen` is the share of nodes left out."""
    order, iterations = None, 0
    for trials in sorted({min(problem.trials, max(8, problem.trials // 8)), problem.trials}):
        order, rounds = far.solve(partial(problem.measure, trials), tol, order)
        iterations += rounds
    assert order is not None

    near, rate = problem.near, order.false_positive_rate
    hits, selected, error = problem.outcomes[[HITS, SELECTED, SQUARED_ERROR]]
    degrees = np.diff(np.append(0, np.cumsum(near.couplings != 0))[near.starts])
    outcomes = (
        expected_precision(hits, selected, far_counts, rate),
        share(hits, degrees[:, None]),
        error + order.far_rss[:, None],
        selected - hits + (far_counts * rate)[:, None],
    )
    means, per_node = {}, {"node": near.centres}
    for name, values in zip(NODE_METRICS, outcomes, strict=True):
        # Centres share each trial's rows, so only whole trials are independent.
        by_trial = connected_mean(values, degrees) if name == "recall" else values.mean(axis=0)
        per_node[name] = values.mean(axis=1)
        per_node[f"{name}_se"] = values.std(axis=1, ddof=1) / np.sqrt(problem.trials)
        variance = by_trial.var(ddof=1) / problem.trials + unseen * per_node[name].var() / len(
            values
        )
        means[name], means[f"{name}_se"] = float(by_trial.mean()), float(np.sqrt(variance))
    caveats = (f"M is below {_FEWEST_VALIDATED}",) if far.m < _FEWEST_VALIDATED else ()
    return Prediction(
        **means, iterations=iterations, order=mean_order(order), per_node=per_node, caveats=caveats
    )


def mean_order(order: OrderParameters) -> OrderParameters:
    return OrderParameters(*(values.mean() for values in order))
