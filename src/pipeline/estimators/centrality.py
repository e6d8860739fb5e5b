"""What is said of single nodes, beyond their own parameters."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from pipeline.estimators.annotations import Names, node_groups
from pipeline.estimators.communities import find_communities
from pipeline.estimators.findings import Findings
from pipeline.selection.network import Network

COMMUNITIES = "communities"
MEASURES = ("strength", "expected_influence")
MOST_COMPARED = 2000  # nodes
_LEAST_VARIANCE = 1 / 20  # of a difference, as a share of what independent pairs would give
_TIE = 1e-9


def grouping(groups: Any, names: Names, couplings: sparse.csr_array) -> pd.Categorical:
    """As `node_groups`, which cannot find communities."""
    if isinstance(groups, str) and groups == COMMUNITIES:
        return as_groups(find_communities(couplings))
    return node_groups(groups, names)


def as_groups(communities: np.ndarray) -> pd.Categorical:
    titles = [f"community {number + 1}" for number in range(communities.max())]
    return pd.Categorical.from_codes(communities - 1, titles)


def bridge_sums(network: Network, members: pd.Categorical) -> dict[str, np.ndarray]:
    """`Network.node_sums` over edges to other groups (Jones et al. 2021); NaN outside any."""
    first, second = members.codes[[network.first, network.second]]
    bridges = network.keep((first != second) & (first >= 0) & (second >= 0))
    return {
        f"bridge_{name}": np.where(members.isna(), np.nan, sums)
        for name, sums in bridges.node_sums().items()
    }


def exceeds_in_replicates(sums: np.ndarray) -> np.ndarray:
    """(K, K) from (replicates, K): how often the row's node is above the column's; ties halve."""
    leads = np.zeros((sums.shape[1],) * 2)
    for own in sums:
        leads += np.sign(np.round(own[:, None] - own, 9))
    return (1 + leads / len(sums)) / 2


def exceeds_in_posterior(findings: Findings, measure: str, nodes: np.ndarray) -> np.ndarray:
    """(K, K), taking each difference as normal. The two nodes' own pair is in both, and cancels."""
    means, variances = (values[nodes] for values in findings.node_sums[measure])
    differences = means[:, None] - means
    posterior = findings.selected.posterior
    if posterior is None:
        return differences
    moments = posterior.moments
    columns = findings.selected.columns
    shares = columns.shares[nodes]
    of_pairs = moments.variances
    if measure == "strength":
        shares = np.abs(shares)
        of_pairs = of_pairs + moments.means**2 - moments.sizes**2
    half = sparse.csr_array((of_pairs, posterior.ends), shape=(posterior.n, posterior.n))
    places = columns.stand_ins[nodes]
    of_nodes = (half + half.T)[places]  # (K, fitted columns): the variance of each pair
    products = np.outer(shares, shares)
    shared = of_nodes[:, places].toarray() * products
    apart = of_nodes.sum(axis=1) * shares**2
    spread = np.maximum(
        variances[:, None] + variances - 2 * shared,
        _LEAST_VARIANCE * (apart[:, None] + apart - 2 * shared),
    )
    are_copies = places[:, None] == places
    spread = np.where(are_copies, 2 * variances * (1 - np.sign(products)), spread)
    return special.ndtr(differences / np.sqrt(np.maximum(spread, _TIE)))
