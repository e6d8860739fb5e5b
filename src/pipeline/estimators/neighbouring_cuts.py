"""Whether the findings hold when each rating scale is cut one step lower or one step higher."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from pipeline.errors import require
from pipeline.estimators.case_drop import correlation
from pipeline.estimators.result import NetworkResult
from pipeline.estimators.summaries import couplings_of
from pipeline.io.table import Column, Table
from pipeline.preprocessing.coding import Code, pack_columns
from pipeline.preprocessing.transposing import transposed
from pipeline.selection.network import Network

_STEPS = {"lower": -1, "higher": 1}


@dataclass(frozen=True)
class CutSensitivity:
    """The result of `IsingSelector.neighbouring_cuts`; docs/further-analyses.md has the columns.

    Attributes
    ----------
    summary : a row for the lower cuts and one for the higher, if any variable has such a cut.
    edges : each pair that is an edge at any of the cuts, with its coupling at each.
    nodes : each variable's cuts, and its prevalence and strength at each.
    """

    summary: pd.DataFrame
    edges: pd.DataFrame
    nodes: pd.DataFrame


def neighbouring_cuts(
    result: NetworkResult, table: Table, random: np.random.Generator
) -> CutSensitivity:
    """Refit the same rows of the fitted `table`, with all cuts moved down, and then up."""
    result.options.require_movable_cuts()
    columns = _fitted_columns(result, table)
    coding = result.data.coding
    refits = {}
    for side, step in _STEPS.items():
        codes = [_moved(code, own, step) for code, own in zip(coding.codes, columns, strict=True)]
        if codes != coding.codes:
            cells = replace(
                result.cells, not_up=pack_columns(columns, codes, result.cells.m).not_up
            )
            data = replace(result.data, cells=cells, coding=replace(coding, codes=codes))
            refits[side] = NetworkResult(data, result.options, result.method.select(cells, random))

    fits = {"": result} | {f"_{side}": refit for side, refit in refits.items()}
    summary = pd.DataFrame([{"cuts": side} | _agreement(result, refits[side]) for side in refits])
    return CutSensitivity(summary, _edge_table(fits), _node_table(fits))


def _fitted_columns(result: NetworkResult, table: Table) -> list[Column]:
    """Return the variables' columns in the rows that were used, if this is the fitted table."""
    data = result.data
    if result.options.transpose:
        table = transposed(table, result.options)[0]
    wrong = "the neighbouring cuts need the table that was fitted, with its rows in the same order"
    require(table.m == data.given_rows and len(table.names) > max(data.coding.positions), wrong)
    columns = table.take_rows(data.positions).columns(data.coding.positions)
    again = pack_columns(columns, data.coding.codes, data.cells.m)
    require(np.array_equal(again.not_up.to_bytes(), data.cells.not_up.to_bytes()), wrong)
    return columns


def _moved(code: Code, column: Column, step: int) -> Code:
    """Move a cut to the next score that occurs, unless that would leave one side empty."""
    if code.cut is None:
        return code
    uncut = replace(code, cut=None)
    numbers = [text for text in column.counts if code.spin(text) and uncut.spin(text) is None]
    scores = np.unique(list(map(float, numbers)))
    place = np.searchsorted(scores, code.cut) + step
    return replace(code, cut=float(scores[place])) if 0 < place < len(scores) else code


def _agreement(fit: NetworkResult, refit: NetworkResult) -> dict[str, float]:
    """Return one row of the summary."""
    network = fit.selected.network
    own, other = network.to_matrix(), refit.couplings
    findings = network
    if "verdict" in fit.edges:
        findings = network.keep((fit.edges["verdict"] == "present").to_numpy())
    strengths = [each.nodes["strength"].to_numpy() for each in (fit, refit)]
    codes = zip(fit.data.coding.codes, refit.data.coding.codes, strict=True)
    ups, downs = fit.cells.tallies
    return {
        "moved": sum(before != after for before, after in codes),
        "recoded": np.abs(refit.cells.tallies[0] - ups).sum() / (ups + downs).sum(),
        "edges": other.nnz // 2,
        "findings": len(findings.first),
        "kept": np.count_nonzero(findings.to_matrix().multiply(other).data > 0) // 2,
        "coupling_correlation": _over_all_pairs(own, other),
        "strength_correlation": correlation(*strengths),
    }


def _over_all_pairs(first: sparse.csr_array, second: sparse.csr_array) -> float:
    """Return the correlation of two networks' couplings, or 0 if either does not vary."""
    pairs = first.shape[0] * (first.shape[0] - 1)

    def covariance(one: sparse.csr_array, other: sparse.csr_array) -> float:
        return one.multiply(other).sum() - one.sum() * other.sum() / pairs

    spread = covariance(first, first) * covariance(second, second)
    return covariance(first, second) / np.sqrt(spread) if spread > 0 else 0.0


def _edge_table(fits: dict[str, NetworkResult]) -> pd.DataFrame:
    """Join the fits' edges. Each fit's key is the suffix of its columns."""
    matrices = {suffix: fit.selected.network.to_matrix() for suffix, fit in fits.items()}
    either = Network.from_matrix(sum(map(abs, matrices.values())), fits[""].network.fields)
    names = pd.Index(fits[""].names, tupleize_cols=False)
    table = pd.DataFrame({"source": names[either.first], "target": names[either.second]})
    for suffix, fit in fits.items():
        table[f"coupling{suffix}"] = couplings_of(fit.selected.network, either)
    return table


def _node_table(fits: dict[str, NetworkResult]) -> pd.DataFrame:
    table = fits[""].nodes[["node"]].copy()
    for suffix, fit in fits.items():
        table[f"cut{suffix}"] = np.array([code.cut for code in fit.data.coding.codes], float)
        for column in "share_yes", "strength":
            table[column + suffix] = fit.nodes[column]
    return table
