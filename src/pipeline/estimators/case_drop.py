"""How far the order of the nodes survives the loss of rows (Epskamp, Borsboom and Fried 2018)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline.estimators.centrality import bridge_sums
from pipeline.estimators.findings import Findings
from pipeline.jit.threads import iterate_threads
from pipeline.progress import progress_bar
from pipeline.selection.network import Network

# bootnet's defaults.
DROPPED = np.linspace(0.05, 0.75, 10)  # shares of the cases
LEAST_CORRELATION = 0.7
CERTAINTY = 0.95

_ROUNDING = 1e-12  # a measure that varies less does not vary


@dataclass(frozen=True)
class CaseDrop:
    """The result of `IsingSelector.case_drop`.

    Attributes
    ----------
    correlations : a row for each replicate, with the share of rows `dropped`, and for each measure
        its correlation over the nodes with the whole table's; 0 if either does not vary.
    """

    correlations: pd.DataFrame

    @property
    def coefficients(self) -> pd.Series:
        """CS by measure: the largest share dropped at which over 95% of correlations exceed 0.7."""
        is_high = self.correlations.set_index("dropped") > LEAST_CORRELATION
        holds = is_high.groupby("dropped").mean() > CERTAINTY
        return holds.mul(holds.index, axis=0).max().rename("CS")


def drop_cases(
    findings: Findings, members: pd.Categorical, replicates: int, random: np.random.Generator
) -> CaseDrop:
    def measure(network: Network) -> dict[str, np.ndarray]:
        has_bridges = len(members.categories) > 1
        return network.node_sums() | (bridge_sums(network, members) if has_bridges else {})

    whole = measure(findings.selected.network)
    units = findings.primary_units

    def replicate(job: tuple[float, int]) -> dict[str, float]:
        dropped, seed = job
        stream = np.random.default_rng(seed)
        selected = findings.method.select(units.thinned(dropped, stream), stream)
        own = measure(selected.network)
        return {"dropped": dropped} | {name: _correlation(own[name], whole[name]) for name in own}

    seeds = random.integers(2**63, size=replicates)
    jobs = list(zip(np.resize(DROPPED, replicates), seeds, strict=True))
    records = []
    with progress_bar("case drop", replicates) as bar:
        for record in iterate_threads(replicate, jobs):
            records.append(record)
            bar.update()
    return CaseDrop(pd.DataFrame(records))


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    both = np.array([first, second])[:, ~np.isnan(first)]
    return float(np.corrcoef(both)[0, 1]) if np.ptp(both, axis=1).min() > _ROUNDING else 0.0
