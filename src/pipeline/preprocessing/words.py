"""This module recognises tokens that mean yes, no or nonresponse, whatever their column."""

import re
from collections.abc import Collection
from itertools import count

from pipeline.io.tokens import MISSING_MARKS, is_number

Pair = tuple[str, str]  # The first value is no, and the second is yes.

NUMERIC_PAIRS = (("0", "1"), ("-1", "1"), ("1", "2"))
KNOWN_PAIRS = (
    *NUMERIC_PAIRS, ("n", "y"), ("no", "yes"), ("false", "true"), ("f", "t"), ("-", "+"),
    ("nay", "yea"), ("absent", "present"), ("off", "on"), ("wrong", "right"), ("low", "high"),
    ("negative", "positive"), ("none", "any"), ("none", "some"), ("fail", "pass"), ("down", "up"),
    ("control", "case"), ("never", "ever"), ("nein", "ja"), ("falsch", "wahr"), ("non", "oui"),
    ("faux", "vrai"), ("against", "for"), ("wrong", "correct"), ("failed", "passed"),
)  # fmt: skip
NO_SPELLINGS = frozenset(("0", "n", "no", "false"))
YES_SPELLINGS = frozenset(("1", "y", "yes", "true"))

_PLAIN_NO = re.compile(
    r"0|no|none|never|nay|nil|nope|false|absent|absence|neg|negative|not at all|nothing|neither"
    r"|(un|not |non-?)(selected|checked|ticked|mentioned|quoted|chosen|endorsed|present|detected)"
    r"|nein|nie|keine?|falsch|non|jamais|aucune?|faux|nee|nej|nei|não|nao|nunca|falso|нет|否|いいえ"
)
_PLAIN_YES = re.compile(
    r"(yes|aye|yea|ja|oui|sí|sì|sim|да)\b.*|si|true|present|checked|selected|wahr|vrai|是|はい"
)
_NEGATOR = re.compile(
    r"\b(no|not|non|none|never|neither|nothing|without|cannot|dont|absent|absence|negative|denies"
    r"|denied|disagree|nicht|keine?|nein|nie|ohne|pas|sans|jamais|sin|não|niet|geen|не|нет)\b"
    r"|n't\b"
)
_NEGATING_PREFIX = r"(un|in|im|ir|il|a|ab|dis|non|no|not)[ _-]?"
_NONRESPONSE = re.compile(
    r"(i )?(don'?t|do not|doesn'?t|does not) (know|remember|recall|apply).*|dk|unsure|unknown"
    r"|abstain(ed)?|abstention|not sure.*"
    r"|not (known|applicable|asked|answered|available|stated|recorded|assessed|voting)"
    r"|(prefer|rather) not.*|no (answer|response|data|opinion)|refus(ed|al)|declined.*|missing"
    r"|skipped|can'?t say|weiß nicht|weiss nicht|keine angabe|#[a-z/0]+[!?]"
)
_DEGREE = re.compile(
    r".*\b(sometimes|somewhat|little|slightly|rarely|seldom|occasionally|often|partly|mild)\b.*"
)
_LONGEST_SCALE = 10  # A rating scale has at most this range, as from 0 to 10.
_MOST_NEGATIVE_CODES = 5  # Beside a long scale, more negative values than this are measurements.
# Surveys reserve codes such as 9, 98, 777, −1 and −99 for missing values.
_RESERVED_NUMBER = re.compile(r"9*[789]|9+[0-9]|77+|88+|-\d+")


def is_nonresponse(text: str) -> bool:
    """Return whether the token marks nonresponse, as "don't know" and "refused" do."""
    return _NONRESPONSE.fullmatch(text) is not None


def is_degree(text: str) -> bool:
    """Return whether the token lies between no and yes, as "sometimes" does."""
    return _DEGREE.fullmatch(text) is not None


def polarity(text: str) -> int:
    """Return −2 for a plain no, −1 for a phrase that negates, 1 for a plain yes, and else 0."""
    if text in MISSING_MARKS or _PLAIN_NO.fullmatch(text):
        return -2
    if _PLAIN_YES.fullmatch(text):
        return 1
    return -1 if _NEGATOR.search(text.replace("_", " ")) else 0


def _negates(no: str, yes: str) -> bool:
    return re.fullmatch(_NEGATING_PREFIX + re.escape(yes), no) is not None and len(yes) > 2


def stated_order(values: Collection[str]) -> Pair | None:
    """Return two values as (no, yes) if they are a known pair or one negates, and else None."""
    first, second = values
    for pair in (first, second), (second, first):
        if pair in KNOWN_PAIRS or _negates(*pair):
            return pair
    no, yes = sorted(values, key=polarity)
    if any(is_number(text) or is_nonresponse(text) for text in values):
        return None
    return (no, yes) if polarity(no) < min(0, polarity(yes)) else None


def is_self_evident(no: str, yes: str) -> bool:
    """Return whether a reader would take `yes` for yes without being told.

    Many would not for 1 and 2, or for a pair such as abnormal and normal.
    """
    if (no, yes) in KNOWN_PAIRS:
        return (no, yes) != ("1", "2")
    return polarity(no) == -2 < polarity(yes) or polarity(yes) == 1 > polarity(no)


def reserved_numbers(values: Collection[str]) -> set[str]:
    """Return the numbers that look like missing-value codes and lie apart from the scale."""
    numbers = {text: float(text) for text in values if is_number(text)}
    candidates = {text for text in numbers if _RESERVED_NUMBER.fullmatch(text)}
    scale = sorted(number for text, number in numbers.items() if text not in candidates)
    if not scale:
        return set()
    lowest, highest = scale[0], scale[-1]
    is_short = highest - lowest <= _LONGEST_SCALE
    high = {text for text in candidates if is_short and numbers[text] > highest + 1}
    negative = {text for text in candidates if numbers[text] < 0}
    depth = next(step for step in count() if str(-step - 1) not in negative)
    if lowest < 0 or (
        not is_short and len(negative) > _MOST_NEGATIVE_CODES
    ):  # It is a signed measure.
        return high
    # Negative numbers are scores only if they mirror the positive ones, as from −3 to 3.
    floor = -depth if depth >= highest else 0
    return high | {text for text in negative if numbers[text] < floor}
