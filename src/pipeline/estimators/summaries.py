"""A fitted network as tables; docs/fitted-network.md describes the columns."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pipeline.selection.bootstrap import Stability
from pipeline.selection.evidence import INTERVAL, VERDICTS, Evidence
from pipeline.selection.network import Network

if TYPE_CHECKING:  # The result imports this module.
    from pipeline.estimators.result import NetworkResult

Pairs = Network | Stability | Evidence


def _ends(result: NetworkResult, pairs: Pairs) -> dict[str, pd.Index]:
    labels = pd.Index(result.data.coding.names, tupleize_cols=False)
    return {"source": labels[pairs.first], "target": labels[pairs.second]}


def _places(network: Network, pairs: Pairs) -> np.ndarray:
    """Of the network's edges, among `pairs`."""
    n = len(network.fields)
    return np.searchsorted(pairs.first * n + pairs.second, network.first * n + network.second)


def _couplings(network: Network, pairs: Pairs) -> np.ndarray:
    couplings = np.zeros(len(pairs.first))
    couplings[_places(network, pairs)] = network.couplings
    return couplings


def _bootstrap_columns(stability: Stability, pairs: np.ndarray | slice) -> dict[str, np.ndarray]:
    low, high = stability.intervals[:, pairs]
    return {"inclusion": stability.inclusion[pairs], "coupling_low": low, "coupling_high": high}


def _evidence_columns(evidence: Evidence) -> dict[str, np.ndarray]:
    return {
        "probability": evidence.probability,
        "coupling_low": evidence.low,
        "coupling_high": evidence.high,
        "verdict": pd.Index(VERDICTS)[evidence.verdicts],
    }


def edge_table(result: NetworkResult) -> pd.DataFrame:
    network = result.selected.network
    columns = _ends(result, network) | {
        "coupling": network.couplings,
        "weight": 4 * network.couplings,
    }
    if stability := result.bootstrap:
        columns |= _bootstrap_columns(stability, _places(network, stability))
    if judge := result.judge:  # whose intervals take the place of the bootstrap's
        columns |= _evidence_columns(judge.edges())
    return pd.DataFrame(columns)


def pair_table(result: NetworkResult) -> pd.DataFrame | None:
    evidence = result.evidence
    if evidence is None:
        return None
    coupling = {"coupling": _couplings(result.selected.network, evidence)}
    columns = _ends(result, evidence) | coupling | _evidence_columns(evidence)
    return pd.DataFrame(columns, copy=False)


def stability_table(result: NetworkResult) -> pd.DataFrame | None:
    stability = result.bootstrap
    if stability is None:
        return None
    coupling = {"coupling": _couplings(result.selected.network, stability)}
    return pd.DataFrame(
        _ends(result, stability) | coupling | _bootstrap_columns(stability, slice(None))
    )


def node_measures(network: Network) -> dict[str, np.ndarray]:
    """The columns of the table of nodes that follow from the network alone."""
    sums = network.node_sums()
    return {
        "field": network.fields,
        "threshold": 2 * (network.fields - sums["expected_influence"]),
        "degree": network.sum_at_nodes(np.ones(len(network.first))).astype(int),
        **sums,
    }


def node_table(result: NetworkResult) -> pd.DataFrame:
    coding = result.data.coding
    network = result.selected.network
    ups, downs = result.cells.tallies
    columns = {
        "node": pd.Index(coding.names, tupleize_cols=False),
        **node_measures(network),
        "share_yes": ups / np.where(ups + downs > 0, ups + downs, np.nan),
        "missing": result.cells.column_gaps(),
        "no": coding.spellings(0),
        "yes": coding.spellings(1),
        "lam": result.selected.lams,
        "flag": result.flags,
    }
    intervals = {}
    if stability := result.bootstrap:
        intervals = {
            name: np.quantile(values, INTERVAL, axis=0)
            for name, values in stability.node_sums.items()
        }
    if result.method.has_posterior:
        intervals = {name: own.interval() for name, own in result.node_sums.items()}
    for name, (low, high) in intervals.items():
        columns |= {f"{name}_low": low, f"{name}_high": high}
    if stability:
        columns["replicates_set_aside"] = stability.set_aside
    return pd.DataFrame(columns)
