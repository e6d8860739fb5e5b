"""Whether a model reproduces its data: in what it was fitted to, and in what it was not."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from pipeline.errors import ConvergenceError
from pipeline.generative import measures
from pipeline.generative.likelihood import Fitted
from pipeline.selection.cells import Cells
from pipeline.selection.imputation import filled_in
from pipeline.selection.network import Network
from pipeline.spins import Spins

_MOST_PAIRED = 150  # nodes, the strongest
_MOST_TRIPLED = 16
_BATCHES = 16  # of the model's rows, whose spread is the sampling noise
_FEWEST_MODEL_ROWS = 10 * _BATCHES
_BEYOND_NOISE = 2  # times the gap that noise would leave

# For each table, what it holds, and the least gap that is worth a caution.
_CHECKS = {
    "means": ("share of yes", 0.03),
    "correlations": ("correlations", 0.06),
    "row_sums": ("distribution of the number of yeses in a row", 0.05),
    "triplets": ("three-way correlations", 0.08),
}


@dataclass(frozen=True)
class FitCheck:
    """Each table ends with `data`, `model` and `noise`, the standard error of their difference.

    Attributes
    ----------
    means : by `node`, the share of yes.
    correlations : by `source` and `target`; past 150 nodes, among the strongest.
    row_sums : by `yeses`, the share of rows with at most so many.
    triplets : by `first`, `second` and `third`, the mean product of the three ±1 variables, each
        less its mean; among the 16 strongest nodes.
    sampler : how the model's rows were drawn.
    """

    means: pd.DataFrame
    correlations: pd.DataFrame
    row_sums: pd.DataFrame
    triplets: pd.DataFrame
    sampler: str

    @cached_property
    def summary(self) -> pd.DataFrame:
        """For each table: the root mean square `gap` and `noise`, and whether it `is_off`."""
        lines = {}
        for name, (what, least) in _CHECKS.items():
            table = getattr(self, name)
            gap = _root_mean_square(table["data"].to_numpy() - table["model"].to_numpy())
            noise = _root_mean_square(table["noise"].to_numpy())
            is_beyond = gap > _BEYOND_NOISE * noise
            lines[name] = (what, gap, noise, is_beyond, is_beyond and gap > least)
        columns = ["what", "gap", "noise", "is_beyond_noise", "is_off"]
        return pd.DataFrame.from_dict(lines, "index", columns=columns)

    @property
    def mean_error(self) -> float:
        """The root mean square gap in the share of yes."""
        return self.summary["gap"]["means"]

    @property
    def correlation_error(self) -> float:
        """The root mean square gap in the correlations."""
        return self.summary["gap"]["correlations"]

    @property
    def cautions(self) -> list[str]:
        """A sentence for each table that is off."""
        return [
            f"The model does not reproduce the data's {row.what}: the typical gap is "
            f"{row.gap:.3f}, where sampling noise would leave {row.noise:.3f}. The edges still "
            "describe conditional relations, but rows simulated from them will differ from yours."
            for row in self.summary.itertuples()
            if row.is_off
        ]


def _root_mean_square(values: np.ndarray) -> float:
    defined = values[~np.isnan(values)]
    return float(np.sqrt(np.square(defined).mean())) if len(defined) else 0.0


def check_fit(fitted: Fitted, cells: Cells, worth: float, names: Sequence[Hashable]) -> FitCheck:
    """`worth` is the number of independent rows that `cells` amounts to."""
    model = fitted.model
    simulated = _reaching(fitted.rows, cells.min_sum)
    ranked = np.argsort(-abs(model.couplings).sum(axis=1), kind="stable")
    paired = np.sort(ranked[:_MOST_PAIRED])
    pairs = paired[np.array(np.triu_indices(len(paired), 1))]
    tripled = np.sort(ranked[:_MOST_TRIPLED])
    triples = np.array(list(combinations(tripled, 3)), int).reshape(-1, 3).T

    def measure(table: Cells, without_gaps: Cells) -> list[np.ndarray]:
        """In the order of `_CHECKS`."""
        with np.errstate(invalid="ignore", divide="ignore"):  # a constant column has no correlation
            return [
                measures.shares_of_yes(table),
                measures.correlations(table, pairs),
                measures.row_sum_distribution(without_gaps),
                measures.third_moments(table, triples),
            ]

    in_data = measure(cells, filled_in(cells, Network.from_matrix(model.couplings, model.fields)))
    in_model = measure(simulated, simulated)
    batches = _batches(simulated.not_up)
    in_batches = zip(*(measure(batch, batch) for batch in batches), strict=True)
    # From the spread of a batch to that of the data's measure less the model's.
    to_noise = np.sqrt(batches[0].m * (1 / worth + 1 / simulated.m))

    labels = pd.Index(names, tupleize_cols=False)
    keys = [
        {"node": labels},
        {"source": labels[pairs[0]], "target": labels[pairs[1]]},
        {"yeses": np.arange(cells.n + 1)},
        {"first": labels[triples[0]], "second": labels[triples[1]], "third": labels[triples[2]]},
    ]
    means, correlations, row_sums, triplets = (
        pd.DataFrame(key | {"data": data, "model": own, "noise": _spread(parts) * to_noise})
        for key, data, own, parts in zip(keys, in_data, in_model, in_batches, strict=True)
    )
    sum_occurs = (np.diff(row_sums[["data", "model"]], axis=0, prepend=0) > 0).any(axis=1)
    return FitCheck(
        means=means,
        correlations=_where_defined(correlations),
        row_sums=row_sums[sum_occurs],
        triplets=_where_defined(triplets),
        sampler=fitted.sampler,
    )


def _reaching(rows: Spins, min_sum: int) -> Cells:
    """Those of the model's rows that the table could have held."""
    cells = Cells(rows)
    if min_sum:
        kept = np.flatnonzero(cells.row_sums() >= min_sum)
        if len(kept) < _FEWEST_MODEL_ROWS:
            raise ConvergenceError(
                "too few of the model's rows reach min_sum to compare them with the data"
            )
        cells = cells.take_rows(kept)
    return cells


def _batches(rows: Spins) -> list[Cells]:
    """Equally long, in whole bytes; a few rows may be left over."""
    length = rows.m // 8 // _BATCHES
    packed = rows.to_bytes()
    starts = range(0, _BATCHES * length, length)
    return [Cells(Spins.from_bytes(packed[:, start:], 8 * length)) for start in starts]


def _spread(batches: Sequence[np.ndarray]) -> np.ndarray:
    """Each measure's standard deviation over the batches in which it is defined."""
    values = np.array(batches)
    is_defined = np.isfinite(values)
    counts = is_defined.sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = values.sum(axis=0, where=is_defined) / counts
        squares = np.square(values - means).sum(axis=0, where=is_defined)
        return np.sqrt(squares / np.maximum(counts - 1, 0))


def _where_defined(table: pd.DataFrame) -> pd.DataFrame:
    return table[np.isfinite(table[["data", "model", "noise"]].to_numpy()).all(axis=1)]
