"""Logical ties between columns: one-hot categories, and columns that are the OR of others.

A tied column is a function of the others in its tie. A regression on them would predict it
perfectly and have no information left about any other pair. So the default method leaves a tie's
own pairs out of its regressions, and adds them to the network and to its predictions afterwards.

A *literal* is a column with one of its two values. Both kinds of tie are stated in literals, so it
does not matter which value is called yes: an AND is an OR of the opposite values.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from pipeline.selection.network import Network

STRONGEST_TIE = 5.0  # a coupling, at which two columns differ in one row of 22,000
_FALSE_TIES = 1e-3  # the chance of finding a tie in a table of independent columns


def tie_coupling(rows: float, exceptions: float = 0.5) -> float:
    """The coupling at which a tie is expected to fail in so many of its rows."""
    return min(0.5 * math.log(rows / exceptions), STRONGEST_TIE)


def telling_evidence(n: int) -> float:
    """The log Bayes factor that a tie needs, since it was picked among all pairs of n columns."""
    return math.log(n**2 / _FALSE_TIES)


class Literals(NamedTuple):
    """Columns, each with one of its values."""

    columns: np.ndarray
    signs: np.ndarray  # +1 for yes, and −1 for no


class Category(NamedTuple):
    """At most one of the `levels` holds in any row, and in nearly all rows one does."""

    levels: Literals
    prevalences: np.ndarray  # (levels,)
    baseline: float  # the share of the rows without a level, which count as at least half a row

    def pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Both ends of each pair of levels, and the sign of its coupling."""
        columns, signs = self.levels
        first, second = np.triu_indices(len(columns), 1)
        return columns[first], columns[second], -signs[first] * signs[second]

    def adjust_fields(self, fields: np.ndarray, coupling: float) -> None:
        """Change the fields of the multinomial regression into those of the Ising model."""
        columns, signs = self.levels
        over_baseline = np.log((1 - self.prevalences) / self.baseline) / 2
        fields[columns] += signs * (over_baseline - coupling * (len(columns) - 1))

    def apply(self, log_odds: np.ndarray, values: np.ndarray, rows: float) -> None:
        """Change each level's log odds by what the other levels' cells say."""
        columns, signs = self.levels
        chances = special.expit(signs[:, None] * log_odds[columns])
        states = signs[:, None] * values[columns]
        none = np.maximum(1 - chances.sum(axis=0), np.finfo(float).eps)
        rivals = none + _sum_of_others(chances * (states == 0))
        is_taken = _sum_of_others(states > 0) > 0
        own = special.log_expit(signs[:, None] * log_odds[columns])
        log_odds[columns] = signs[:, None] * (own - np.log(np.where(is_taken, 2 * rows, rivals)))


class Disjunction(NamedTuple):
    """The `column` has the value `sign` exactly when at least one of its `inputs` holds."""

    column: int
    sign: int
    inputs: Literals
    prevalence: float  # of that value

    def pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Both ends of the column's pair with each input, and the sign of its coupling."""
        columns, signs = self.inputs
        return np.full(len(columns), self.column), columns, self.sign * signs

    def adjust_fields(self, fields: np.ndarray, coupling: float) -> None:
        """Change the fields so that no input can hold unless the column does."""
        columns, signs = self.inputs
        fields[columns] -= signs * coupling
        fields[self.column] = self.sign * (math.log(self.prevalence) / 2 + coupling * len(columns))

    def apply(self, log_odds: np.ndarray, values: np.ndarray, rows: float) -> None:
        """Set the column's log odds from its inputs, and change theirs by what its cells say."""
        columns, signs = self.inputs
        states = signs[:, None] * values[columns]
        fails = np.where(
            states == 0, special.expit(-signs[:, None] * log_odds[columns]), states < 0
        )
        log_fails = np.log(np.maximum(fails, np.finfo(float).eps))
        # The rule is allowed half an exception on each side.
        if_none = 0.5 / (rows * (1 - self.prevalence) + 1)
        if_any = 1 - 0.5 / (rows * self.prevalence + 1)
        chance = if_any - (if_any - if_none) * np.exp(log_fails.sum(axis=0))
        without = if_any - (if_any - if_none) * np.exp(_sum_of_others(log_fails))
        own = self.sign * values[self.column]
        ratios = np.where(own > 0, if_any / without, (1 - if_any) / (1 - without))
        log_odds[columns] += signs[:, None] * np.log(ratios) * (own != 0)
        log_odds[self.column] = self.sign * special.logit(chance)


class Ties(NamedTuple):
    """All the ties of a table, which has so many `rows`."""

    categories: tuple[Category, ...]
    disjunctions: tuple[Disjunction, ...]
    rows: float

    def _both_kinds(self) -> list[Category | Disjunction]:
        return [*self.categories, *self.disjunctions]

    def network(self, n: int) -> Network:
        """The tied pairs, each with its coupling, and no fields."""
        pairs = [tie.pairs() for tie in self._both_kinds()]
        first, second, signs = np.hstack([np.empty((3, 0), np.int64), *pairs])
        return Network.from_unordered(first, second, signs * tie_coupling(self.rows), np.zeros(n))

    def added_to(self, network: Network) -> Network:
        """The Ising model that has the `network`'s edges, and obeys the ties."""
        fields = network.fields.copy()
        for tie in self._both_kinds():
            tie.adjust_fields(fields, tie_coupling(self.rows))
        edges = zip(network[:3], self.network(len(fields))[:3], strict=True)
        first, second, couplings = map(np.concatenate, edges)
        return Network.from_unordered(first, second, couplings, fields)

    def applied(self, log_odds: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Adjust the regressions' (N, rows) log odds for the tied cells; 0 is a missing value."""
        log_odds = log_odds.copy()
        for tie in self._both_kinds():
            tie.apply(log_odds, values, self.rows)
        return log_odds


NO_TIES = Ties((), (), 1.0)


def _sum_of_others(values: np.ndarray) -> np.ndarray:
    """For each line of `values`, the sum of all the other lines."""
    return values.sum(axis=0) - values
