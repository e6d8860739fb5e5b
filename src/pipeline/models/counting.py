"""The rule for storing a small model's rows as counts of patterns, whose cost is free of M."""

_FEWEST_COUNTED = 10_000  # rows; fewer are quicker to fit as bits


def is_cheaper_as_counts(n: int, m: int) -> bool:
    """Return whether M rows of N spins are cheaper to store and fit as counts of patterns."""
    return m > max(2**n, _FEWEST_COUNTED)
