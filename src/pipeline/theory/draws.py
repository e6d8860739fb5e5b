"""The Monte Carlo data sets of a prediction."""

from typing import NamedTuple

import numpy as np

_DATA_SETS_PER_CONTROL = 20  # with fewer, estimating the control variates' slopes adds noise


class Draws(NamedTuple):
    """Data sets of M rows each, which all centres share. Each is padded with rows of weight 0."""

    bits: np.ndarray  # (columns, bytes of 8 rows); a set bit is −1
    stride: int  # data set d starts at byte d · stride
    weights: np.ndarray  # (1 or data sets, rows), which sum to 1 in each
    noise: np.ndarray  # standard normal numbers, for the far spins' part in the margins
    noise_starts: np.ndarray  # (data sets, centres): where a regression's numbers start in `noise`
    controls: np.ndarray  # (data sets, any number) control variates: statistics of mean 0

    def first(self, data_sets: int) -> "Draws":
        return self._replace(
            noise_starts=self.noise_starts[:data_sets], controls=self.controls[:data_sets]
        )

    def with_control_variates(self, values: np.ndarray) -> np.ndarray:
        """Adjust (centres, data sets) `values` by control variates, to reduce their variance."""
        data_sets, controls = self.controls.shape
        if not controls or data_sets < _DATA_SETS_PER_CONTROL * controls:
            return values
        centred = self.controls - self.controls.mean(axis=0)
        slopes = np.linalg.lstsq(centred.T @ centred, (values @ centred).T)[0]
        return values - (self.controls @ slopes).T
