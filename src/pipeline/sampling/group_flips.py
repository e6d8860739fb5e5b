"""Joint flips of fixed groups of spins, each round followed by a heat-bath sweep.

Spins that are nearly copies of each other hardly ever flip one at a time. Unlike Swendsen and
Wang's clusters, the groups are fixed, so a flip is decided by the net field on a group. That suits
sparse data, in which strong fields nearly cancel the couplings.
"""

import heapq
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pipeline.jit import kernel
from pipeline.jit.functions import exp
from pipeline.jit.lanes import aligned_empty, at, below, load
from pipeline.sampling.bath import FIRST_RUNG, Bath
from pipeline.sampling.bonds import Bonds, weigh_chains
from pipeline.sampling.heat_bath import sweep
from pipeline.sampling.streams import draw, open_stream, subkey, uniform
from pipeline.sampling.updates import Scratch, allocate_scratch
from pipeline.spins import BLOCK

_LEAST_BINDING = 1.0  # two parts with a smaller sum of |J| between them flip separately anyway
_VISITS_PER_FLIP = 20  # the cost of deciding a flip, in the units of Chains.sweep_cost
_MOST_VISITS = 7  # all flips together may cost this many visits for each bond of the model


class _Candidate(NamedTuple):
    """A group that consists of the first `size` of `sites`. Nested groups share one list."""

    binding: float  # the sum of |J| that holds it together
    sites: list[int]
    size: int


class FlipGroups(NamedTuple):
    """The groups in CSR form: group g has the sites and bonds from its start up to the next's."""

    site_starts: np.ndarray  # (groups + 1,)
    sites: np.ndarray
    bond_starts: np.ndarray  # (groups + 1,)
    bonds: Bonds  # those whose sign a flip reverses: the group's fields and its outgoing edges


def find_groups(couplings: sparse.csr_array, bonds: Bonds) -> tuple[FlipGroups, int]:
    """Return the most strongly bound groups that fit the budget, and the cost of flipping them."""
    strengths = abs(couplings)
    budget = _MOST_VISITS * len(bonds.strengths)
    candidates = _strongest_pairs(strengths) + _agglomerate(strengths)
    candidates.sort(key=lambda group: -group.binding)
    # A group costs at least its size, so only the first few need to be listed in full.
    del candidates[int(np.sum(np.cumsum([group.size for group in candidates]) <= budget)) :]
    ranked = dict.fromkeys(tuple(sorted(group.sites[: group.size])) for group in candidates)
    sites = np.array([site for group in ranked for site in group], np.int64)
    starts = np.cumsum([0, *map(len, ranked)])
    members = sparse.csr_array(
        (np.ones(len(sites)), sites, starts), (len(ranked), couplings.shape[0])
    )
    is_edge = sparse.diags_array((bonds.first != bonds.second).astype(float))
    is_reversed = sparse.csr_array(members[:, bonds.first] - members[:, bonds.second] @ is_edge)
    is_reversed.eliminate_zeros()
    costs = np.diff(is_reversed.indptr) + np.diff(starts) + _VISITS_PER_FLIP
    count = int(np.sum(np.cumsum(costs) <= budget))
    is_reversed = is_reversed[:count].sorted_indices()
    groups = FlipGroups(
        site_starts=starts[: count + 1],
        sites=sites,
        bond_starts=is_reversed.indptr.astype(np.int64),
        bonds=Bonds(*(part[is_reversed.indices] for part in bonds)),
    )
    return groups, int(costs[:count].sum())


def _strongest_pairs(strengths: sparse.csr_array) -> list[_Candidate]:
    """Pair each site with its most strongly coupled neighbour.

    Flipping such a pair lets a one-hot category move from one level to another.
    """
    partners = np.ravel(strengths.argmax(axis=1))
    bindings = strengths.max(axis=1).toarray().ravel()
    sites = np.flatnonzero(bindings > _LEAST_BINDING).tolist()
    return [_Candidate(bindings[site], [site, partners[site]], 2) for site in sites]


def _agglomerate(strengths: sparse.csr_array) -> list[_Candidate]:
    """Cluster the sites hierarchically, always merging the two groups with the most |J| between.

    Returns each group whose last two parts are bound to each other more strongly than the group is
    bound to the one that it merges with next.
    """
    n = strengths.shape[0]
    rows = strengths.tolil()
    links = [dict(zip(*row, strict=True)) for row in zip(rows.rows, rows.data, strict=True)]
    members = [[site] for site in range(n)]
    bindings = [0.0] * n
    found = []

    def keep_if_bound(group: int, outside: float) -> None:
        if bindings[group] > max(outside, _LEAST_BINDING):
            found.append(_Candidate(bindings[group], members[group], len(members[group])))

    queue = [(-weight, a, b) for a in range(n) for b, weight in links[a].items() if a < b]
    heapq.heapify(queue)
    while queue:
        _, a, b = heapq.heappop(queue)
        if b not in links[a]:  # one of the two has been merged since
            continue
        if len(links[a]) < len(links[b]):
            a, b = b, a
        binding = links[a].pop(b)
        del links[b][a]
        keep_if_bound(a, binding)
        keep_if_bound(b, binding)
        members[a] += members[b]
        bindings[a], bindings[b] = binding, 0.0
        for other, weight in links[b].items():
            del links[other][b]
            links[a][other] = links[other][a] = links[a].get(other, 0.0) + weight
            heapq.heappush(queue, (-links[a][other], a, other))
        links[b] = {}
    for group in range(n):
        keep_if_bound(group, 0.0)
    return found


def run_groups(
    bath: Bath, groups: FlipGroups, blocks: np.ndarray, keys: np.ndarray, sweeps: int
) -> None:
    """Advance (blocks, N, WORDS) words in place, with one key for each block."""
    _run(bath, groups, blocks, keys, sweeps, aligned_empty((BLOCK,)), allocate_scratch(bath))


@kernel
def _run(
    bath: Bath,
    groups: FlipGroups,
    blocks: np.ndarray,
    keys: np.ndarray,
    sweeps: int,
    log_weights: np.ndarray,
    scratch: Scratch,
) -> None:
    nothing_frozen = blocks[:0]
    first, second, strengths = groups.bonds
    for block in range(len(blocks)):
        state = blocks[block].view(np.uint8)
        for time in range(sweeps):
            stream = open_stream(subkey(keys[block], np.uint64(2 * time)))
            for group in range(len(groups.site_starts) - 1):
                own = slice(groups.bond_starts[group], groups.bond_starts[group + 1])
                weigh_chains(Bonds(first[own], second[own], strengths[own]), state, log_weights)
                when_all_up = 0.0
                for strength in strengths[own]:
                    when_all_up += strength
                for byte in range(BLOCK // 8):
                    # A flip changes the sign of these bonds' part of the log-weight.
                    odds_of_staying = exp(2.0 * (load(log_weights, 8 * byte) + when_all_up))
                    bits, stream = draw(stream)
                    flips = below(uniform(bits) * (1.0 + odds_of_staying), 1.0)
                    if flips:
                        for entry in range(
                            groups.site_starts[group], groups.site_starts[group + 1]
                        ):
                            state[at(groups.sites, entry), byte] ^= flips
            key = subkey(keys[block], np.uint64(2 * time + 1))
            sweep(bath, FIRST_RUNG, blocks[block : block + 1], nothing_frozen, key, scratch)
