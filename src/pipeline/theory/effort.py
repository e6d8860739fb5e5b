"""How many data sets a local prediction runs."""

from dataclasses import dataclass

import numpy as np

from pipeline.theory.predicted_metrics import Prediction
from pipeline.theory.recovery import HOPELESS, RULE_SUFFIXES

_FEWEST = 4  # the fewest data sets from which a standard error is estimated
_PILOT_SHARE = 6  # the first prediction uses one data set in this many
_LARGEST_VARIANCE = 0.25  # the variance of a success whose probability is ½
_ROWS_FOR_MEANS = 4 * 10**7  # the rows that all regressions together may read, for the means
_ROWS_FOR_RECOVERY = 4 * 10**8  # the same limit, for exact recovery
# For recovery, 20,000 trials allow 800 data sets, and so an error of 0.018.
_TRIALS_PER_DATA_SET = 25
# The standard deviation of one regression's recall where it is noisiest on the paper's grid, which
# is where half of the neighbours are found.
_USUAL_DEVIATION = 0.35


@dataclass(frozen=True)
class Effort:
    """The budget of one prediction: about `trials` regressions for the means over nodes.

    With `stop_early`, it uses fewer if the means are already precise. With `refine_recovery`, it
    uses more if the probability of exact recovery is uncertain.
    """

    trials: int
    centres: int
    m: int
    stop_early: bool
    refine_recovery: bool

    @property
    def pilot(self) -> int:
        """The number of data sets in the first prediction."""
        return max(_FEWEST, self._most_for_means // _PILOT_SHARE)

    def wanted(self, so_far: Prediction, data_sets: int) -> int:
        """Return the total number of data sets to run, given the prediction from `data_sets`."""
        wanted = self._most_for_means
        if self.stop_early:
            wanted = min(wanted, self._for_means(so_far, data_sets))
        if self.refine_recovery:
            wanted = max(wanted, self._for_recovery(so_far, data_sets))
        return wanted

    @property
    def _most_for_means(self) -> int:
        return min(self.trials, _ROWS_FOR_MEANS // self.m) // self.centres

    def _for_means(self, so_far: Prediction, data_sets: int) -> int:
        """Return the data sets that match the error of `trials` typical regressions."""
        errors = so_far.per_node
        relative = errors["precision_se"], errors["recall_se"], errors["rss_se"] / (so_far.rss or 1)
        variance = 2 * data_sets * np.mean(np.square(relative), axis=1).max()  # edges have two ends
        return int(self.trials / self.centres * variance / _USUAL_DEVIATION**2)

    def _for_recovery(self, so_far: Prediction, data_sets: int) -> int:
        """Return the data sets that match the error of the full budget at probability ½."""
        errors = [
            getattr(so_far, f"exact{rule}_se")
            for rule in RULE_SUFFIXES
            if getattr(so_far, f"wrong_edges{rule}") < HOPELESS
        ]
        allowed = min(
            self.trials // _TRIALS_PER_DATA_SET, _ROWS_FOR_RECOVERY // (self.m * self.centres)
        )
        return int(allowed * data_sets * max(errors, default=0.0) ** 2 / _LARGEST_VARIANCE)
