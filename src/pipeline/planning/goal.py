"""What a plan must achieve, and how simulated studies are judged against it."""

from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from pipeline.errors import require

# The columns of an array of outcomes, which has one row for each simulated study.
PRECISION, RECALL, NO_FALSE_EDGE, NO_MISSED_EDGE = range(4)
_HIGHEST_LEVEL = 0.999  # even this takes tens of thousands of simulated studies to confirm
_ROUNDING = 1e-9  # lets a study meet a goal that it misses only by rounding


class Performance(NamedTuple):
    """Means over simulated studies. `met` is the proportion that each meet the goal."""

    precision: float
    recall: float
    precision_se: float
    recall_se: float
    met: float = np.nan
    met_se: float = np.nan


class Shortfalls(NamedTuple):
    """The kinds of error that cause the goal to be missed. Both are false if it is met."""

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
        """The proportion of studies that must meet the goal, or 0 if only their means must."""
        return self.exact or self.assurance or 0.0

    def passes(self, outcomes: np.ndarray) -> np.ndarray:
        """Return whether each study meets the goal for precision and for recall: (studies, 2)."""
        if self.exact:
            return outcomes[:, [NO_FALSE_EDGE, NO_MISSED_EDGE]] == 1
        return outcomes[:, [PRECISION, RECALL]] + _ROUNDING >= (self.precision, self.recall)

    def summarise(self, outcomes: np.ndarray, models: int = 1) -> Performance:
        """Average the `outcomes` of studies that cycled through this number of `models`."""
        precision = outcomes[:, PRECISION]
        recall = outcomes[:, RECALL]
        met = np.all(self.passes(outcomes), axis=1)
        return Performance(
            precision=float(precision.mean()),
            recall=float(recall.mean()),
            precision_se=_standard_error(precision, models),
            recall_se=_standard_error(recall, models),
            met=float(met.mean()),
            met_se=_standard_error(met, 1),
        )

    def mean_shortfalls(self, summary: Performance) -> Shortfalls:
        return Shortfalls(summary.precision < self.precision, summary.recall < self.recall)

    def assurance_shortfalls(self, outcomes: np.ndarray) -> Shortfalls:
        """Say why too few studies meet the goal, if they do.

        Both kinds of error are blamed if each alone fails too many studies. Otherwise it is the one
        that fails more of them.
        """
        passes = self.passes(outcomes)
        if passes.all(axis=1).mean() >= self.level:
            return Shortfalls(False, False)
        precise, complete = passes.mean(axis=0)
        if max(precise, complete) < self.level:
            return Shortfalls(True, True)
        return Shortfalls(bool(precise < complete), bool(precise >= complete))


def _standard_error(values: np.ndarray, models: int) -> float:
    """Return the standard error of the mean of `values`, from studies that cycled through models.

    If each model had equally many studies, the design is stratified, and the differences between
    the models add no error.
    """
    is_balanced = len(values) % models == 0 and len(values) > models
    turns = values.reshape(-1, models if is_balanced else 1)
    return float(np.sqrt(turns.var(axis=0, ddof=1).mean() / len(values)))
