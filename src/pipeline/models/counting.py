"""When a small model's rows are kept as counts of patterns, which makes any M as cheap."""

_FEWEST_COUNTED = 10_000  # rows; fewer are quicker to fit as bits


def worth_counting(n: int, m: int) -> bool:
    """Whether M rows of N spins outnumber the patterns that they could show."""
    return m > max(2**n, _FEWEST_COUNTED)
