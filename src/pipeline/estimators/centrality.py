"""What is said of single nodes, beyond their own parameters."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pipeline.estimators.annotations import Names, node_groups
from pipeline.estimators.communities import find_communities
from pipeline.selection.network import Network
from pipeline.selection.node_sums import MEASURES, NodeSums
from pipeline.selection.select import Selected

COMMUNITIES = "communities"
MOST_COMPARED = 2000  # nodes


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
    return {
        f"bridge_{name}": np.where(members.isna(), np.nan, sums)
        for name, sums in network.between(members.codes).node_sums().items()
    }


def bridge_intervals(selected: Selected, members: pd.Categorical) -> dict[str, np.ndarray]:
    """The ends of the posterior's intervals for `bridge_sums`."""
    columns: dict[str, np.ndarray] = {}
    for measure in MEASURES:
        ends = NodeSums.of(selected, measure, members.codes).interval()
        low, high = np.where(members.isna(), np.nan, ends)
        columns |= {f"bridge_{measure}_low": low, f"bridge_{measure}_high": high}
    return columns


def exceeds_in_replicates(sums: np.ndarray) -> np.ndarray:
    """(K, K) from (replicates, K): how often the row's node is above the column's; ties halve."""
    leads = np.zeros((sums.shape[1],) * 2)
    for own in sums:
        leads += np.sign(np.round(own[:, None] - own, 9))
    return (1 + leads / len(sums)) / 2
