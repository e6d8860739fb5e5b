"""The example study `temperature` uses this estimator to show how users add their own."""

from typing import Self

import numpy as np


class IndependentPairs:
    """Estimate each coupling as a quarter of the log odds ratio of the pair's 2 × 2 table."""

    def __init__(self, pseudocount: float = 0.5) -> None:
        self.pseudocount = pseudocount

    def fit(self, X: np.ndarray) -> Self:
        up = (X > 0).astype(float)
        down = 1 - up
        both_up = up.T @ up + self.pseudocount
        both_down = down.T @ down + self.pseudocount
        mixed = up.T @ down + self.pseudocount
        self.couplings_ = np.log(both_up * both_down / (mixed * mixed.T)) / 4
        return self
