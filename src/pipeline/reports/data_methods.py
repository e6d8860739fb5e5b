"""The sentences of a methods paragraph that describe the data, for fits and for comparisons."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from pipeline.io.tokens import MISSING_MARKS, token
from pipeline.preprocessing.advice import counted
from pipeline.preprocessing.dataset import Dataset
from pipeline.specs.options import TableOptions

_MOST_NAMED = 12  # variables in one list


def data_sentences(data: Dataset, options: TableOptions) -> list[str]:
    """Describe the rows, their coding, their sampling design and their missing values.

    The sentences state facts about the data. How a method allowed for them is for the caller to
    say, and so is a correlation of neighbouring rows that only a fit detects.
    """
    return [
        *_rows(data, options),
        *_coding(data),
        *_sampling_design(data, options),
        *_missing_values(data),
    ]


def in_words(items: Iterable[str], conjunction: str = "and") -> str:
    """Join the items as in "a, b and c"."""
    *others, last = items
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def named(names: Iterable[object]) -> str:
    """List names in quotation marks, and count the rest of a long list."""
    shown = [f"“{name}”" for name in names]
    if len(shown) > _MOST_NAMED + 1:
        shown[_MOST_NAMED:] = [f"{len(shown) - _MOST_NAMED:,} others"]
    return in_words(shown)


def _rows(data: Dataset, options: TableOptions) -> Iterator[str]:
    cells = data.cells
    used = len(set(data.positions.tolist()))
    counts = f", given as {counted(used, 'row')} with counts" * (data.weighting == "counts")
    yield (
        f"The data were {counted(cells.observations, 'observation')} of "
        f"{counted(cells.n, 'binary variable')}{counts}."
    )
    criteria = [f"met the condition {named([condition])}" for condition in options.where]
    if len(criteria) > 1:  # Equalities on one column are alternatives, so "and" could mislead.
        criteria = [f"passed the filter {named(['; '.join(options.where)])}"]
    if options.exclude_rows:
        criteria.append("were not individually excluded")
    if data.side:
        criteria.append(f"had a value for {named(data.side)}")
    if data.weighting:
        criteria.append(f"had a positive {'count' if data.weighting == 'counts' else 'weight'}")
    is_complete = options.missing == "drop"
    criteria.append("had no missing value" if is_complete else "had any observed variable")
    if used < data.given_rows:
        yield f"Of {data.given_rows:,} rows, we used the {used:,} that {in_words(criteria)}."
    if cells.min_sum:
        yield f"The sample had been selected on a sum score of at least {cells.min_sum}."


def _coding(data: Dataset) -> Iterator[str]:
    """Describe the cuts and the codes that the user chose. A plain yes/no coding needs no words."""
    by_yes = defaultdict(list)
    by_missing = defaultdict(list)
    for name, code in zip(data.names, data.coding.codes, strict=True):
        yes = [f"“{text}”" for text in sorted(code.yes)]
        if code.cut is not None:
            by_yes[in_words([f"a score of {token(code.cut)} or more", *yes], "or")].append(name)
        elif yes and (code.needs_label or max(len(code.yes), len(code.no)) > 1):
            by_yes[in_words(yes, "or")].append(name)
        if declared := code.missing - MISSING_MARKS:
            by_missing[in_words((f"“{text}”" for text in sorted(declared)), "or")].append(name)
    for subject, codes in (("We coded as 1", by_yes), ("We treated as missing", by_missing)):
        # The largest set comes last, where it can be called "the other variables".
        sets = sorted(codes.items(), key=lambda item: len(item[1]))
        clauses = [f"{values} in {named(names)}" for values, names in sets]
        if sum(map(len, codes.values())) == len(data.names):
            rest = "all variables" if len(sets) == 1 else "the other variables"
            clauses[-1] = f"{sets[-1][0]} in {rest}"
        if clauses:
            yield f"{subject} {', and '.join(clauses)}."


def _sampling_design(data: Dataset, options: TableOptions) -> Iterator[str]:
    cells = data.cells
    if cells.is_survey:
        yield "Observations were weighted by survey weights."
    sets = {"clusters": cells.units, "strata": cells.strata}
    if sizes := [f"{own.max() + 1:,} {name}" for name, own in sets.items() if own is not None]:
        yield f"The observations came from {' in '.join(sizes)}."
    if options.time_series:
        within = "" if cells.units is None else " in each cluster"
        yield f"The observations formed a time series{within}."


def _missing_values(data: Dataset) -> Iterator[str]:
    cells = data.cells
    if missing := cells.repeats @ cells.missing_by_row():
        percent = 100 * missing / (cells.observations * cells.n)
        shown = "under 0.1" if percent < 0.1 else f"{percent:.1f}"
        yield f"Of the values, {shown}% were missing, and were assumed to be missing at random."
