"""A column with its likeliest code, and what kind of values that code leaves out."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from pipeline.data import words
from pipeline.data.advice import quoted
from pipeline.data.coding import Code
from pipeline.data.columns import Column
from pipeline.data.tokens import is_number

_RARE = 0.03  # the share of a column's cells below which other values are slips, not a scale
_MOST_SLIPS = 3  # different values
MOST_LEVELS = 7  # of a scale in words, or of a form's status


@dataclass(frozen=True, eq=False)
class Coded:
    """A column with its likeliest code."""

    column: Column
    code: Code

    @property
    def name(self) -> str:
        return str(self.column.name)

    @cached_property
    def tally(self) -> Counter[str]:
        return self.column.tally(self.code.gaps)

    @cached_property
    def strays(self) -> list[str]:
        return self.code.strays(self.column)

    @cached_property
    def non_answers(self) -> list[str]:
        """Strays that say there is no answer, or are numbers kept for that."""
        reserved = words.reserved_numbers(self.tally) | self.code.doubtful
        is_numeric = 2 * sum(map(is_number, self.tally)) > len(self.tally)
        if set(self.tally) == {"-1", "0", "1"}:  # a gap among 0 and 1, or an abstention among ±1
            return self.strays
        return [
            text
            for text in self.strays
            if text in reserved
            or words.is_non_answer(text)
            or (is_numeric and self.column.number(text) is None and not words.assent(text))
        ]

    @cached_property
    def answers(self) -> list[str]:
        non_answers = set(self.non_answers)
        return [text for text in self.tally if text not in non_answers]

    @cached_property
    def scores(self) -> list[float]:
        """The answers in order, if they are more than two and all numbers."""
        numbers = [self.column.number(text) for text in self.answers]
        scores = sorted(number for number in numbers if number is not None)
        return scores if len(scores) == len(numbers) > 2 else []

    @cached_property
    def has_only_slips(self) -> bool:
        """Whether the values that the code leaves out are few and rare enough to be typos."""
        others = set(self.strays) - set(self.non_answers)
        count = sum(self.tally[text] for text in others)
        return len(others) <= _MOST_SLIPS and count <= max(1, _RARE * self.tally.total())

    @property
    def is_yes_or_no(self) -> bool:
        """Whether it holds a known pair of words, whatever else it holds."""
        pair = (min(self.code.no, default=""), min(self.code.yes, default=""))
        return pair in words.KNOWN_PAIRS and not is_number(pair[0]) and set(pair) <= set(self.tally)

    def described(self) -> str:
        if len(self.scores) > MOST_LEVELS:
            span = f"from {self.scores[0]:.7g} to {self.scores[-1]:.7g}"
            return f"{len(self.scores):,} different numbers {span}"
        if self.scores:
            answers = sorted(self.answers, key=lambda text: self.column.number(text) or 0)
            return "the values " + ", ".join(map(self.column.shown, answers))
        return "the values " + quoted(map(self.column.shown, self.answers), MOST_LEVELS)
