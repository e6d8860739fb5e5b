"""How many data sets a local prediction runs."""

from dataclasses import dataclass

import numpy as np

from pipeline.theory.prediction import Prediction
from pipeline.theory.recovery import HOPELESS, RULE_SUFFIXES

_FEWEST = 4  # data sets, to have a spread
_PILOT_SHARE = 6  # the first prediction takes one data set in this many
_LARGEST_VARIANCE = 0.25  # of a success, at a chance of ½
_ROWS_FOR_MEANS = 4 * 10**7  # that all regressions together may read
_ROWS_FOR_RECOVERY = 4 * 10**8
_TRIALS_PER_DATA_SET = 25  # for recovery: 20,000 trials allow 800, and an error of 0.018
# Per regression. It is that of recall at its noisiest on the paper's grid, where half are found.
_USUAL_DEVIATION = 0.35


@dataclass(frozen=True)
class Effort:
    """Spends about `trials` regressions on the means over nodes, or fewer if `stop_early`.

    With `settle`, it spends more where exact recovery is in doubt.
    """

    trials: int
    centres: int
    m: int
    stop_early: bool
    settle: bool

    @property
    def pilot(self) -> int:
        """The data sets of the first prediction."""
        return max(_FEWEST, self._most_for_means // _PILOT_SHARE)

    def wanted(self, so_far: Prediction, data_sets: int) -> int:
        """In all, judging by the prediction from the first `data_sets`."""
        wanted = self._most_for_means
        if self.stop_early:
            wanted = min(wanted, self._for_means(so_far, data_sets))
        if self.settle:
            wanted = max(wanted, self._for_recovery(so_far, data_sets))
        return wanted

    @property
    def _most_for_means(self) -> int:
        return min(self.trials, _ROWS_FOR_MEANS // self.m) // self.centres

    def _for_means(self, so_far: Prediction, data_sets: int) -> int:
        """Enough for the error that `trials` regressions give at the usual deviation."""
        errors = so_far.per_node
        relative = errors["precision_se"], errors["recall_se"], errors["rss_se"] / (so_far.rss or 1)
        variance = 2 * data_sets * np.mean(np.square(relative), axis=1).max()  # edges have two ends
        return int(self.trials / self.centres * variance / _USUAL_DEVIATION**2)

    def _for_recovery(self, so_far: Prediction, data_sets: int) -> int:
        """Enough for the error that all the allowed ones give at its worst, a chance of ½."""
        errors = [
            getattr(so_far, f"exact{rule}_se")
            for rule in RULE_SUFFIXES
            if getattr(so_far, f"wrong_edges{rule}") < HOPELESS
        ]
        allowed = min(
            self.trials // _TRIALS_PER_DATA_SET, _ROWS_FOR_RECOVERY // (self.m * self.centres)
        )
        return int(allowed * data_sets * max(errors, default=0.0) ** 2 / _LARGEST_VARIANCE)
