"""Expectation propagation (Minka 2001) between the nodes' regressions and the pairs' prior.

One update has three steps, in each of which all pairs move at once, so that no order matters:

1. `regress`: each regression gives a message to each of its pairs, with the other two factors of
   all its couplings in place. A pair's two messages make its likelihood.
2. `Candidates.match`: each site moves, so that the three factors together have the mean and
   variance of the real prior times that likelihood.
3. `follow`: the regressions are expanded again, if their means have moved.
"""

from dataclasses import replace

import numpy as np

from pipeline.selection.network import Network
from pipeline.selection.posterior.candidates import (
    ENDS,
    LEAST_VARIANCE,
    LONGEST_MOVE,
    Candidates,
    within,
)
from pipeline.selection.posterior.marginals import Beliefs, Marginals, marginalise
from pipeline.selection.posterior.observed import Observed
from pipeline.selection.posterior.pairs import Likelihoods, Moments
from pipeline.selection.posterior.point import Point
from pipeline.selection.posterior.regressions import expand, expand_again

# These were chosen on the tables that guided the design; see docs/method.md.
_LEAST_INFORMATION = 1e-4  # of a message; less is rounding
_FIELD_PRECISION = 0.01  # of the shifts' priors, which keep them finite under separation
_COVARIATE_PRECISION = 1.0
_HOLD = 1.5  # times its posterior precision, with which a selected edge is held to its mean
_STILL = 1e-3  # the longest step of regressions that have settled
_MOST_SETTLING = 200  # steps
_GUIDE_FOLLOWS = 6  # moves, before it slows down
_GUIDE_SLOWING = 0.7  # its pace's factor with each further one
_SAME_CURVATURE = 0.1  # a drift of a node's variables that leaves their information much as it was
_STALE = 0.01  # an expansion's error, in standard errors, that is worth a new one
_SEEN_FROM_EACH_END = np.array([[0, 1, 2, 3], [0, 2, 1, 3]])  # a pair's counts: +− and −+ swap


class Propagation:
    """The regressions on one set of candidates, which it updates in place.

    Attributes
    ----------
    shifts : (N, C).
    inflations : (pairs,), by which each log-likelihood is divided (see `dependence.py`).
    groups : (pairs,), each one's line of the prior's masses.
    ends : (2, pairs), the first and second node of each.
    """

    def __init__(
        self,
        data: Observed,
        candidates: Candidates,
        shifts: np.ndarray,
        inflations: np.ndarray,
        groups: np.ndarray,
    ) -> None:
        self.data = data
        self.candidates = candidates
        self.shifts = shifts
        self.inflations = inflations
        self.groups = groups
        self.n = len(shifts)
        self.ends = np.array(np.divmod(candidates.keys, self.n))
        # Both ends see a pair's rows, so each end's log-likelihood counts half.
        self._divisors = ENDS * inflations
        self._lay_out()
        self._guide_couplings = candidates.couplings
        self._guide_shifts = shifts
        self._moves = 0
        self._drifts = np.zeros(self.n)  # of each node's variables, since their information was new
        self._expansion = expand(data, self.point())
        self._read_expansion()

    def _lay_out(self) -> None:
        """Number the entries and the variables node by node, as the kernels take them."""
        shift_count = self.shifts.shape[1]
        owners = self.ends.ravel()
        order = np.argsort(owners, kind="stable")
        self._starts = np.searchsorted(owners[order], np.arange(self.n + 1))
        self._neighbours = self.ends[::-1].ravel()[order]  # (entries,)
        self._pair_of_entry = order % max(1, len(self.groups))
        entries = np.empty_like(self.ends)  # (ends, pairs)
        entries.ravel()[order] = np.arange(len(order))
        # (ends, pairs, 4): where each of a pair's counts is, among those of all entries.
        self._count_places = 4 * entries[:, :, None] + _SEEN_FROM_EACH_END[:, None]

        firsts = self._starts + shift_count * np.arange(self.n + 1)
        self._variables = entries + shift_count * (self.ends + 1)  # (ends, pairs)
        self._shift_variables = firsts[:-1, None] + np.arange(shift_count)  # (N, C)
        self._shift_precisions = np.full(shift_count, _COVARIATE_PRECISION)
        self._shift_precisions[0] = _FIELD_PRECISION
        self._beliefs = Beliefs(firsts, np.empty(firsts[-1]), np.empty(firsts[-1]))
        self._beliefs.precisions[self._shift_variables] = self._shift_precisions
        self._no_loadings = np.zeros(firsts[-1])

    def point(self) -> Point:
        couplings = self.candidates.couplings[self._pair_of_entry]
        point = Point(self._starts, self._neighbours, couplings, self.shifts)
        if not len(self.data.gaps):
            return point
        guide = self._guide_couplings[self._pair_of_entry]
        return point.guided_by(self.data, guide, self._guide_shifts)

    def network(self) -> Network:
        """The candidates as edges, with the fields of spins that are not centred."""
        couplings = self.candidates.couplings
        of_neighbours = couplings * self.data.means[self.ends[::-1]]
        centring = np.bincount(self.ends.ravel(), of_neighbours.ravel(), self.n)
        return Network(self.ends[0], self.ends[1], couplings, self.shifts[:, 0] - centring)

    def node_informations(self) -> np.ndarray:
        """(N,): each node's, about its own field."""
        return self._expansion.blocks[self._expansion.corners[:-1]]

    def _read_expansion(self) -> None:
        at_first, at_second = self._expansion.counts.take(self._count_places)
        self._counts = (at_first + at_second) / self._divisors[:, None]
        self._beliefs.linears[self._shift_variables] = -self._shift_precisions * self.shifts

    def _solve(self, loadings: np.ndarray) -> tuple[Marginals, np.ndarray]:
        """The regressions' marginals, and the (2, ends, pairs) factors that they were given."""
        pairs = self.candidates
        # Raising the site to a power is the same as lowering the likelihood by it.
        given = (self._divisors * pairs.sites)[:, None] + pairs.messages[:, ::-1]
        self._beliefs.precisions[self._variables] = given[0]
        self._beliefs.linears[self._variables] = given[1] - given[0] * pairs.couplings
        return marginalise(self._expansion, self._beliefs, loadings), given

    def regress(self) -> Likelihoods:
        """Renew the messages, and return the likelihoods that they make."""
        pairs = self.candidates
        marginals, given = self._solve(self._no_loadings)
        steps = marginals.steps[self._variables]
        # A message is the marginal, divided by the factors that the regression was given.
        precisions = 1 / marginals.variances[self._variables] - given[0]
        pairs.messages[0] = np.maximum(precisions, _LEAST_INFORMATION)
        pairs.messages[1] = (pairs.couplings + steps) * (pairs.messages[0] + given[0]) - given[1]
        self._steps = (steps[0] + steps[1]) / ENDS
        self._shift_steps = marginals.steps[self._shift_variables]

        information, pull = (pairs.messages[:, 0] + pairs.messages[:, 1]) / self._divisors
        slopes = pull - information * pairs.couplings
        return Likelihoods(pairs.couplings, slopes, information, self._counts, self.groups)

    def follow(self, likelihoods: Likelihoods) -> bool:
        """Expand again at the regressions' latest means, unless they are close. Says if it did."""
        errors = self._steps**2 * np.sqrt(likelihoods.informations)
        field_errors = self._shift_steps**2 * np.sqrt(self.node_informations())[:, None]
        if max(errors.max(initial=0), field_errors.max()) < _STALE:
            return False
        self._move()
        return True

    def _move(self) -> None:
        """Take the steps of the last `regress`, shortened where all those of a node add up."""
        moves = within(self._steps, -LONGEST_MOVE, LONGEST_MOVE)
        squares = self._sum_at_nodes(moves**2)
        excess = np.maximum(1, np.sqrt(squares) / LONGEST_MOVE)
        moves /= np.maximum(*excess[self.ends])
        self.candidates.couplings = self.candidates.couplings + moves
        self.shifts = self.shifts + within(self._shift_steps, -LONGEST_MOVE, LONGEST_MOVE)
        self._move_guide()

        self._drifts += np.sqrt(squares + (self._shift_steps**2).sum(axis=1))
        renews = ~(self._drifts < _SAME_CURVATURE)
        self._drifts[renews] = 0
        expand_again(self.data, self.point(), self._expansion, renews)
        self._read_expansion()

    def _move_guide(self) -> None:
        """Guesses that chase a network which chases them need not settle, so the guide slows."""
        self._moves += 1
        lag = 1 - _GUIDE_SLOWING ** max(0, self._moves - _GUIDE_FOLLOWS)
        self._guide_couplings = lag * self._guide_couplings + (1 - lag) * self.candidates.couplings
        self._guide_shifts = lag * self._guide_shifts + (1 - lag) * self.shifts

    def _sum_at_nodes(self, values: np.ndarray) -> np.ndarray:
        """(N,), from (pairs,)."""
        return np.bincount(self.ends[0], values, self.n) + np.bincount(self.ends[1], values, self.n)

    def covariances_at_nodes(self, loadings: np.ndarray) -> np.ndarray:
        """(N,): Σ loading_a · loading_b · Cov(J_a, J_b) over each node's distinct pairs a, b."""
        scaled = loadings * np.sqrt(self._divisors)
        of_variables = self._no_loadings.copy()
        of_variables[self._variables] = scaled
        marginals, _ = self._solve(of_variables)
        own = marginals.variances[self._variables] * scaled**2
        return marginals.sum_variances - np.bincount(self.ends.ravel(), own.ravel(), self.n)

    def restricted(self, edges: np.ndarray, posterior: Moments) -> "Propagation":
        """On the candidates at the positions `edges` alone, held close to their posterior means.

        They take up some of the work of the pairs that are left out, so that the network still
        predicts its rows where the posterior is spread over many rival edges.
        """
        kept = self.candidates.take(edges)
        means = posterior.means[edges]
        variances = np.maximum(posterior.variances[edges], LEAST_VARIANCE)
        precision, linear = kept.sites
        stiffness = np.maximum(precision, _HOLD / variances)
        sites = np.array([stiffness, linear + (stiffness - precision) * means])
        held = replace(kept, couplings=means, sites=sites)
        return Propagation(self.data, held, self.shifts, self.inflations[edges], self.groups[edges])

    def settle(self) -> bool:
        """Go to the regressions' optimum under the present sites. Says if it was reached."""
        for _ in range(_MOST_SETTLING):
            self.regress()
            self._move()
            if max(np.abs(self._steps).max(initial=0), np.abs(self._shift_steps).max()) < _STILL:
                return True
        return False
