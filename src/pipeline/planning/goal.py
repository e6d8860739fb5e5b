"""What a plan must achieve, and how simulated studies measure up to it."""

from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from pipeline.errors import require

# The columns of an array of outcomes, which has one row for each simulated study.
PRECISION, RECALL, NO_FALSE_EDGE, NO_MISSED_EDGE = range(4)
_HIGHEST_LEVEL = 0.999  # which takes tens of thousands of simulated studies to confirm
_ROUNDING = 1e-9  # lets a study meet a goal that it misses only by rounding


class Summary(NamedTuple):
    """Means over studies. `met` is the share of them that meet the goal, each on its own."""

    precision: float
    recall: float
    precision_se: float
    recall_se: float
    met: float = np.nan
    met_se: float = np.nan


class Shortfalls(NamedTuple):
    """What is to blame for missing the goal. Neither is, if it is met."""

    false_edges: bool
    missed_edges: bool


@dataclass(frozen=True)
class Goal:
    """Precision and recall on average or with an assurance, or a probability of exact recovery."""

    precision: float
    recall: float
    exact: float | None
    assurance: float | None
    min_coupling: float

    def __post_init__(self) -> None:
        for name in ("precision", "recall"):
            value = getattr(self, name)
            require(
                isinstance(value, Real) and 0 <= float(value) <= 1 and (value != 1 or self.level),
                f"the goal for {name} must be at least 0 and below 1, which no finite M attains on "
                f"average; got {value!r}",
            )
        require(self.recall, "the goal for recall must be above 0")
        for name in ("exact", "assurance"):
            value = getattr(self, name)
            require(
                value is None or (isinstance(value, Real) and 0 < float(value) <= _HIGHEST_LEVEL),
                f"{name} must be a probability above 0 and at most {_HIGHEST_LEVEL}; got {value!r}",
            )
        require(
            isinstance(self.min_coupling, Real) and self.min_coupling >= 0,
            f"min_coupling must be a number, at least 0; got {self.min_coupling!r}",
        )

    @property
    def level(self) -> float:
        """The share of studies that must meet it, or 0 if their means must."""
        return self.exact or self.assurance or 0.0

    def passes(self, outcomes: np.ndarray) -> np.ndarray:
        """(studies, 2): whether each is precise enough, and whether it is complete enough."""
        if self.exact:
            return outcomes[:, [NO_FALSE_EDGE, NO_MISSED_EDGE]] == 1
        return outcomes[:, [PRECISION, RECALL]] + _ROUNDING >= (self.precision, self.recall)

    def summarise(self, outcomes: np.ndarray, models: int = 1) -> Summary:
        """Of studies that took so many `models` in turn."""
        precision = outcomes[:, PRECISION]
        recall = outcomes[:, RECALL]
        met = np.all(self.passes(outcomes), axis=1)
        return Summary(
            precision=float(precision.mean()),
            recall=float(recall.mean()),
            precision_se=_standard_error(precision, models),
            recall_se=_standard_error(recall, models),
            met=float(met.mean()),
            met_se=_standard_error(met, 1),
        )

    def mean_shortfalls(self, summary: Summary) -> Shortfalls:
        return Shortfalls(summary.precision < self.precision, summary.recall < self.recall)

    def share_shortfalls(self, outcomes: np.ndarray) -> Shortfalls:
        """Both, if each alone fails too many studies; otherwise the one that fails more."""
        passes = self.passes(outcomes)
        if passes.all(axis=1).mean() >= self.level:
            return Shortfalls(False, False)
        precise, complete = passes.mean(axis=0)
        if max(precise, complete) < self.level:
            return Shortfalls(True, True)
        return Shortfalls(bool(precise < complete), bool(precise >= complete))


def _standard_error(values: np.ndarray, models: int) -> float:
    """Of their mean. Where each model had as many turns, their differences add no error."""
    is_balanced = len(values) % models == 0 and len(values) > models
    turns = values.reshape(-1, models if is_balanced else 1)
    return float(np.sqrt(turns.var(axis=0, ddof=1).mean() / len(values)))
