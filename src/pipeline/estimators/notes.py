"""What a reader of the network should know about the data behind it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.data.coding import Coding
from pipeline.selection.bootstrap import Stability
from pipeline.selection.cells import Cells
from pipeline.selection.select import FEWEST_ROWS, Method, Selected

_MOST_COMPARED = 500
_STRONG = 0.5  # a weaker coupling does not come from separation


@dataclass(frozen=True, eq=False)
class Findings:
    read: np.ndarray  # every row of the table, where `cells` has those that were used
    cells: Cells
    weighting: str | None
    method: Method
    selected: Selected
    stability: Stability | None

    @cached_property
    def missing(self) -> np.ndarray:
        gaps = self.cells.gaps
        return np.zeros(self.cells.n, int) if gaps is None else gaps.minus_counts()

    @cached_property
    def flags(self) -> np.ndarray:
        flags, columns = np.full(self.cells.n, "", object), self.selected.columns
        network = self.selected.network
        strong = network.keep(np.abs(network.couplings) > _STRONG)
        for i, j in zip(strong.first, strong.second, strict=True):
            combinations = 3 * self.cells.values[:, i] + self.cells.values[:, j]
            if not np.bincount(combinations + 4, minlength=9)[[0, 2, 6, 8]].all():
                flags[[i, j]] = "separated"
        for group in columns.copies():
            flags[group] = "copy"
        flags[columns.set_aside] = "set aside"
        return flags


def describe(coding: Coding, findings: Findings) -> tuple[list[str], list[str]]:
    """The notes, and the cautions."""
    return list(_notes(coding, findings)), list(_cautions(coding.names, findings))


def _listed(names: list[Hashable], positions: Iterable[int]) -> str:
    shown = [f"“{names[position]}”" for position in positions]
    return ", ".join(shown[:12]) + (f" and {len(shown) - 12} more" if len(shown) > 12 else "")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * int(number != 1)


def _notes(coding: Coding, findings: Findings) -> Iterator[str]:
    cells, names, stability = findings.cells, coding.names, findings.stability
    m = len(cells.values)
    yield f"Used {_count(m, 'row')} of {_count(cells.n, 'column')}."
    by_code = defaultdict(list)
    for position, code in enumerate(zip(coding.spellings(0), coding.spellings(1), strict=True)):
        by_code[code].append(position)
    for (no, yes), positions in by_code.items():
        where = "every column" if len(by_code) == 1 else _listed(names, positions)
        yield f"In {where}, “{yes}” is yes (+1) and “{no}” is no (−1)."
    if coding.ids:
        yield f"Set aside as row identifiers: {_listed(coding.ids, range(len(coding.ids)))}."
    if dropped := len(findings.read) - m:
        empty = int((~findings.read.any(axis=1)).sum())
        others = f", and {dropped - empty:,} more that were incomplete or had no weight" * (
            dropped > empty
        )
        yield f"Left out {_count(empty, 'empty row')}{others}."
    if missing := int(findings.missing.sum()):
        yield (
            f"{_count(missing, 'missing cell')} ({missing / cells.values.size:.1%}). Each column "
            "was fitted on the rows where it is observed, with gaps in the other columns drawn "
            "from the network. This assumes that whether a cell is missing does not depend on "
            "its own value."
        )
    if findings.weighting == "counts":
        yield f"The weights were taken as counts, which stand for {cells.size:,.0f} rows."
    if findings.weighting == "survey":
        yield f"The weights were taken as survey weights, worth {cells.size:,.0f} unweighted rows."
    if len(aside := findings.selected.columns.set_aside):
        yield f"Constant, or so but for one row, and kept without edges: {_listed(names, aside)}."
    if stability is not None:
        for node in np.setdiff1d(np.flatnonzero(stability.set_aside), aside)[:12]:
            yield (
                f"“{names[node]}” lost its rarer value in "
                f"{_count(stability.set_aside[node], 'bootstrap replicate')}, where it counts as "
                "having no edges."
            )


def _cautions(names: list[Hashable], findings: Findings) -> Iterator[str]:
    cells, columns = findings.cells, findings.selected.columns
    if cells.size < FEWEST_ROWS:
        yield f"The data are too few: with fewer than {FEWEST_ROWS} rows, no edge is reported."
    elif cells.size < 100:
        yield f"The data are few: {cells.size:.0f} rows show only very strong edges."
    for group in columns.copies():
        kind = "identical" if len(set(columns.signs[group])) == 1 else "identical or opposite"
        yield (
            f"{_listed(names, group)} are {kind} in every row. They were fitted as one column and "
            "share its edges equally; consider excluding all but one."
        )
    if len(separated := np.flatnonzero(findings.flags == "separated")):
        yield (
            f"Separation in {_listed(names, separated)}: a combination of values never occurs "
            "with a neighbour. The sign of such an edge is reliable, but its size is set by the "
            "penalty."
        )
    lopsided = (
        (np.minimum(*cells.tallies) == 0) & (findings.missing > 1) & (np.add(*cells.tallies) > 0)
    )
    if lopsided.any():
        yield (
            f"Only one value occurs in {_listed(names, np.flatnonzero(lopsided))}, besides "
            "missing cells. If an empty cell there means no, fill it in or declare it."
        )
    if len(pairs := _never_together(findings)):
        yield (
            f"{_count(len(pairs), 'pair')} of columns, such as {_listed(names, pairs[0])}, had "
            f"fewer than {FEWEST_ROWS} rows in common. An edge between them cannot be seen, and "
            "its effect would show as false edges to their neighbours."
        )
    if not findings.method.min_sum and (least := _selected_above(cells)):
        yield (
            f"The rows look selected: none has fewer than {least} yeses, though many have exactly "
            "that. Selection on a sum score creates false negative edges; if it was used, set "
            f"min_sum={least}."
        )


def _never_together(findings: Findings) -> np.ndarray:
    """Pairs of fitted columns that are hardly ever both observed, as in a split questionnaire."""
    gaps, missing, m = findings.cells.gaps, findings.missing, len(findings.cells.values)
    fitted = (findings.selected.columns.stand_ins >= 0) & (m - missing >= FEWEST_ROWS)
    sparse = np.flatnonzero(fitted & (2 * missing > m - FEWEST_ROWS))[:_MOST_COMPARED]
    if gaps is None or not len(sparse):
        return np.empty((0, 2), int)
    either = (missing[sparse, None] + missing + gaps.mismatches(sparse)[:, : gaps.n]) / 2
    rows, others = np.nonzero((m - either < FEWEST_ROWS) & fitted)
    return np.unique(np.sort(np.column_stack((sparse[rows], others)), axis=1), axis=0)


def _selected_above(cells: Cells) -> int:
    """The lowest row sum, if rows pile up there while chance would have put plenty below it."""
    sums = np.count_nonzero(cells.values > 0, axis=1)
    if len(sums) < FEWEST_ROWS:
        return 0
    ups, downs = cells.tallies
    least, always = int(sums.min()), int(np.sum((downs == 0) & (ups > 0)))
    if least <= always or (sums == least).sum() < 10:
        return 0
    chances = np.zeros(least)
    chances[0] = 1
    for share in ups / np.maximum(ups + downs, 1):
        chances = chances * (1 - share) + np.append(0, chances[:-1]) * share
    return least if len(sums) * chances.sum() > 7 else 0
