"""Why columns are not binary, and which options would settle it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import median_low

import numpy as np

from pipeline.data import identifiers, words
from pipeline.data.advice import Problem, counted, quoted
from pipeline.data.coded import MOST_LEVELS, Coded
from pipeline.data.coding import pack_columns
from pipeline.data.columns import Column, Table
from pipeline.data.odd_rows import long_layout, unopened_forms
from pipeline.data.request import Declared
from pipeline.data.tokens import MISSING_MARKS, is_number, token
from pipeline.data.weights import is_collapsed
from pipeline.selection.cells import Cells
from pipeline.selection.select import FEWEST_ROWS

_FEWEST_SPECIES = 10  # columns of counts, among which one without a zero is no stranger
_FEWEST_GROUPS = 10
_MOST_MISSING_CODES = 3
_MEAN_WEIGHT_SLACK = 0.25  # survey weights are scaled to a mean of 1, before rows are left out


def diagnose(table: Table, nodes: Sequence[Coded], ids: Sequence[Column]) -> list[Problem]:
    """Of the columns that hold values which their code leaves out."""
    faulty = [node for node in nodes if node.strays]
    if not faulty:
        return []
    if layout := long_layout(nodes, ids):
        return [layout]
    sound = [node for node in nodes if not node.strays]
    cells = pack_columns([node.column for node in sound], [node.code for node in sound], table.m)
    scales = _scales(faulty, len(nodes))
    problems = [_scale_problem(scales)] if scales else []
    on_scale = set(scales)
    kept = [node for node in nodes if node in on_scale or node.has_only_slips]
    answers = {text for node in kept for text in node.answers if node.code.spin(text) or scales}
    # Among codes such as 1 and 6, another number is no step of a scale, as 2 may be after 0 and 1.
    own_codes = {node.code for node in sound if node.code.spellings() not in words.KNOWN_PAIRS}
    has_weights = False
    for node in faulty:
        is_like_the_others = node.code in own_codes and len(node.strays) <= _MOST_MISSING_CODES
        if node in on_scale or node.has_only_slips or is_like_the_others:
            strays = node.non_answers if node in on_scale else node.strays
            problems += [_stray_problem(table, node, text, answers) for text in strays]
            continue
        problem = None if has_weights else _weights_problem(node, cells)
        has_weights |= problem is not None
        problem = problem or unopened_forms(node.column, cells)
        problems += [problem] if problem else _column_problems(table, node, answers)
    return problems


def _scales(faulty: Sequence[Coded], n: int) -> list[Coded]:
    """The columns that hold scores or counts, if that is what the table is made of."""
    uncut = [node for node in faulty if node.code.cut is None]
    scored = [node for node in uncut if node.scores]
    if scored:
        lowest = median_low(node.scores[0] for node in scored)
        ((highest, sharing),) = Counter(node.scores[-1] for node in scored).most_common(1)
        is_fixed = sharing > max(1, len(scored) / 2)  # a rating scale, where counts have no top
        is_many = len(scored) >= _FEWEST_SPECIES
        scored = [
            node
            for node in scored
            if (node.scores[0] <= lowest + 1 or (is_many and not is_fixed))
            and not (is_fixed and node.scores[-1] > highest + 2)
            and not identifiers.is_named_like_weights(node.name)
        ]
        is_a_scale = sum(not node.has_only_slips for node in scored) > 1
        if is_a_scale and (2 * len(scored) >= n or (is_fixed and sharing > 2)):
            return scored
    worded = [n for n in uncut if not n.scores and not n.has_only_slips and n.answers[2:]]
    worded = [n for n in worded if not n.is_yes_or_no or any(map(words.is_degree, n.strays))]
    uses = Counter(text for node in worded for text in node.answers)
    worded = [node for node in worded if all(uses[text] > 1 for text in node.answers)]
    is_scale = len({text for node in worded for text in node.answers}) <= MOST_LEVELS
    return worded if is_scale and 2 * len(worded) >= n else []


def _scale_problem(scales: Sequence[Coded]) -> Problem:
    first = scales[0]
    others = quoted(node.name for node in scales[1:])
    text = f"column {first.name!r} has {first.described()}, and {others} are not binary either."
    if first.scores:
        lowest = median_low(node.scores[0] for node in scales)
        cut = token(min(score for node in scales for score in node.scores if score > lowest))
        return Problem(
            f"{text} Say where yes begins: a cut of {cut} makes {cut} or more yes. A column can "
            "have its own, as in --cut NAME=2. If a value marks a missing cell, use --missing.",
            {"cut": [cut]},
        )
    levels = list(dict.fromkeys(text for node in scales for text in node.answers))
    no = [level for level in levels if words.assent(level) < 0]
    yes = [level for level in levels if level not in no]
    return Problem(
        f"{text} Say which of them are yes and which no, with --yes and --no.",
        {"no": no, "yes": yes} if no and yes else {},
    )


def _stray_problem(table: Table, node: Coded, text: str, answers: set[str]) -> Problem:
    """`answers` are the tokens that mean something in other columns."""
    where = table.locate(int(node.column.holds([text]).argmax()))
    no, yes = node.code.spellings()
    shown = node.column.shown(text)
    is_score = node.code.cut is not None or (node.scores and text in node.non_answers)
    finding = f"{where}, column {node.name!r}: the value {shown!r} is "
    finding += "off the scale" if is_score else f"neither {no or 'no'} nor {yes or 'yes'}"
    finding += f" ({counted(node.tally[text], 'cell')})."
    if text in node.code.doubtful:
        finding += f" If it is a score, say --{'yes' if float(text) > 0 else 'no'} {text}."
    is_other_number = all(map(is_number, (text, no, yes)))
    side = None if is_other_number or text in node.non_answers else _side(text)
    if side:
        sides = {"no": node.code.no, "yes": node.code.yes}
        own = sides | {side: sides[side] | {text}}
        remedy = {key: [f"{node.name}={code}" for code in sorted(own[key])] for key in own}
        return Problem(f"{finding} It looks like another way to write {side}.", remedy)
    entry = f"{node.name}={shown}" if text in answers or "=" in text else shown
    return Problem(f"{finding} It may mark a missing cell.", {"missing_values": [entry]})


def _side(text: str) -> str | None:
    if text in words.YES_SPELLINGS or words.assent(text) > 0:
        return "yes"
    return "no" if text in words.NO_SPELLINGS or text in ("nope", "nein", "non") else None


def _weights_problem(node: Coded, cells: Cells) -> Problem | None:
    if not node.scores or node.scores[0] < 0:
        return None
    finding = f"column {node.name!r} has {node.described()}."
    are_whole = all(score.is_integer() for score in node.scores)
    if are_whole and (identifiers.is_named_like_counts(node.name) or is_collapsed(cells)):
        return Problem(
            f"{finding} They look like counts of how often each row occurred; if they are not, "
            "use --exclude.",
            {"counts": [node.name]},
        )
    if identifiers.is_named_like_weights(node.name) and np.isclose(
        np.nanmean(node.column.numbers()), 1, atol=_MEAN_WEIGHT_SLACK
    ):
        return Problem(
            f"{finding} They look like survey weights; if they are not, use --exclude.",
            {"weights": [node.name]},
        )
    return None


def _column_problems(table: Table, node: Coded, answers: set[str]) -> list[Problem]:
    """Of a column that is unlike the others."""
    is_scale = len(node.strays) > _MOST_MISSING_CODES or any(map(words.is_degree, node.strays))
    if node.is_yes_or_no and not is_scale:
        return [_stray_problem(table, node, text, answers) for text in node.strays]
    if len(node.tally) == 2 and node.code.no & set(node.tally):
        (yes,) = node.strays
        text = f"column {node.name!r} has {node.described()}, unlike the others. Say which is yes."
        return [Problem(text, {"yes": [f"{node.name}={yes}"]})]
    finding = f"column {node.name!r} is not binary: it has {node.described()}."
    if _comes_in_groups(node):
        text = f"{finding} It may say whose row it is; if not, use --exclude."
        return [Problem(text, {"units": [node.name]})]
    other = "--cut NAME=VALUE" if node.scores else "--yes NAME=VALUES and --no NAME=VALUES"
    if identifiers.is_named_like_weights(node.name):
        other += ", or name it with --weights if it holds survey weights"
    return [Problem(f"{finding} Leave it out, or code it with {other}.", {"exclude": [node.name]})]


def _comes_in_groups(node: Coded) -> bool:
    """Whether each value has one run of rows, and the name or their equal lengths fit an id."""
    groups = node.column.groups()
    runs = 1 + np.count_nonzero(groups[1:] != groups[:-1])
    are_alike = runs >= _FEWEST_GROUPS and len(set(node.tally.values())) == 1
    fits = are_alike or identifiers.is_named_like_a_person(node.name)
    return fits and runs == len(node.tally) < len(groups)


def clashing_numbers(inferred: Sequence[Coded]) -> Iterator[Problem]:
    """A number that would be yes in some columns and no in others."""
    codes = {node.code for node in inferred}
    if not {text for c in codes for text in c.yes} & {text for c in codes for text in c.no}:
        return
    meanings: dict[str, dict[int | None, list[Coded]]] = defaultdict(lambda: defaultdict(list))
    for node in inferred:
        if len(node.answers) == 2 and node.code.cut is None and node.has_only_slips:
            for text in filter(is_number, node.answers):
                meanings[text][node.code.spin(text)].append(node)
    for text, sides in meanings.items():
        if sides[1] and sides[-1]:
            other = min(sides[-1][0].code.yes)
            yield Problem(
                f"{text} would be yes in {quoted(node.name for node in sides[1])}, but no in "
                f"{quoted(node.name for node in sides[-1])}, beside {other}. That decides the "
                f"signs of edges. Say that {text} is yes there too, or else give each its own, "
                f"as in --yes NAME={other}.",
                {"yes": [text] if len(meanings) == 3 else [f"{n.name}={text}" for n in sides[-1]]},
            )


def unmet_codes(nodes: Sequence[Coded], declarations: Sequence[Declared]) -> Iterator[Problem]:
    """A yes or a no that occurs nowhere, while a column's coding is left to a guess."""
    guessed = next((node for node in nodes if node.code.needs_label), None)
    shared = next((declared for declared in declarations if not declared.is_own), Declared())
    for side, codes in ("yes", shared.yes), ("no", shared.no - MISSING_MARKS):
        is_met = (node.column.spelled(codes) & node.column.counts.keys() for node in nodes)
        if guessed and codes and not any(is_met):
            yield Problem(
                f"no column holds {quoted(sorted(codes))}, which was given as {side}. Column "
                f"{guessed.name!r} has {guessed.described()}."
            )


def ticks_only(nodes: Sequence[Coded], cells: Cells) -> Iterator[Problem]:
    """Most columns hold one value besides a mark that was taken for missing."""
    ticked = [node for node in nodes if len(node.tally) == 1 and not node.strays]
    ticked = [node for node in ticked if node.column.m - node.tally.total() > 1]
    varied = sum(len(node.tally) > 1 for node in nodes)
    if cells.m < FEWEST_ROWS or not ticked or (varied and len(ticked) <= max(2, varied)):
        return
    marks = sum((node.column.counts - node.tally for node in ticked), Counter[str]())
    seen = [mark for mark, _ in marks.most_common() if mark in MISSING_MARKS]
    if seen:
        mark = f"“{ticked[0].column.shown(seen[0])}”" if seen[0] else "an empty cell"
        yield Problem(
            f"{quoted(node.name for node in ticked)} have only one value besides {mark}, which "
            "was taken for a missing cell. If it means no, declare that.",
            {"no": seen[:1]},
        )
