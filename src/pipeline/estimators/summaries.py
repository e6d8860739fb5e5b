"""A fitted network as tables; docs/fitted-network.md describes the columns."""

import numpy as np
import pandas as pd

from pipeline.estimators.findings import Findings
from pipeline.selection.bootstrap import Stability
from pipeline.selection.evidence import INTERVAL, VERDICTS, Evidence
from pipeline.selection.network import Network

Pairs = Network | Stability | Evidence


def _ends(findings: Findings, pairs: Pairs) -> dict[str, pd.Index]:
    labels = pd.Index(findings.intake.coding.names, tupleize_cols=False)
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


def edge_table(findings: Findings) -> pd.DataFrame:
    network = findings.selected.network
    columns = _ends(findings, network) | {
        "coupling": network.couplings,
        "weight": 4 * network.couplings,
    }
    if stability := findings.stability:
        columns |= _bootstrap_columns(stability, _places(network, stability))
    if judge := findings.judge:  # whose intervals take the place of the bootstrap's
        columns |= _evidence_columns(judge.edges())
    return pd.DataFrame(columns)


def pair_table(findings: Findings) -> pd.DataFrame | None:
    evidence = findings.evidence
    if evidence is None:
        return None
    coupling = {"coupling": _couplings(findings.selected.network, evidence)}
    columns = _ends(findings, evidence) | coupling | _evidence_columns(evidence)
    return pd.DataFrame(columns, copy=False)


def stability_table(findings: Findings) -> pd.DataFrame | None:
    stability = findings.stability
    if stability is None:
        return None
    coupling = {"coupling": _couplings(findings.selected.network, stability)}
    return pd.DataFrame(
        _ends(findings, stability) | coupling | _bootstrap_columns(stability, slice(None))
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


def node_table(findings: Findings) -> pd.DataFrame:
    coding = findings.intake.coding
    network = findings.selected.network
    ups, downs = findings.cells.tallies
    columns = {
        "node": pd.Index(coding.names, tupleize_cols=False),
        **node_measures(network),
        "share_yes": ups / np.where(ups + downs > 0, ups + downs, np.nan),
        "missing": findings.missing,
        "no": coding.spellings(0),
        "yes": coding.spellings(1),
        "lam": findings.selected.lams,
        "flag": findings.flags,
    }
    intervals = {}
    if stability := findings.stability:
        intervals = {
            name: np.quantile(values, INTERVAL, axis=0)
            for name, values in stability.node_sums.items()
        }
    if findings.method.has_posterior:
        intervals = {name: own.interval() for name, own in findings.node_sums.items()}
    for name, (low, high) in intervals.items():
        columns |= {f"{name}_low": low, f"{name}_high": high}
    if stability:
        columns["replicates_set_aside"] = stability.set_aside
    return pd.DataFrame(columns)
