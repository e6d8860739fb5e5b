"""Write docs/api.md, from the public names' signatures and docstrings. `make api` runs this.

A docstring is prose, then any of the sections Parameters, Attributes and Examples. An entry of the
first two reads `name : meaning`, and its further lines are indented.
"""

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pipeline

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
WIDTH = 100
INTRODUCTION = """# API reference

Import each name from `pipeline`; `help(name)` adds an example. `make api` writes this page from the
docstrings, so edit those."""
# Each part of the page, and the packages whose names it holds.
PARTS = {
    "Fitting a table": ("estimators", "comparison", "io"),
    "Models": ("models",),
    "Planning and theory": ("planning", "theory"),
    "Figures": ("plots",),
    "Errors": ("errors",),
}
HEADING = re.compile(r"^(\w+)\n-{3,}\n", re.MULTILINE)
EXAMPLE = re.compile(r"^>>> .*(\n.+)*", re.MULTILINE)


def markdown(text: str) -> str:
    """One line, in which the manual's pages are links, and other text stays text."""
    pieces = " ".join(text.split()).split("`")
    pieces[::2] = [re.sub(r"(\*|<(?=\w)|\b_)", r"\\\1", piece) for piece in pieces[::2]]
    return re.sub(r"\bdocs/([\w-]+\.md)", r"[\1](\1)", "`".join(pieces))


def wrap(text: str, first: str = "", later: str = "") -> str:
    # A line that began with one of these signs would start a list or a quotation.
    glued = re.sub(r" (?=[-+>] |\d+[.)] )", "\0", text)
    options = {"break_long_words": False, "break_on_hyphens": False}
    lines = textwrap.fill(glued, WIDTH, initial_indent=first, subsequent_indent=later, **options)
    return lines.replace("\0", " ")


def bullet(names: str, meaning: str, indent: str = "") -> str:
    code = f"`{names}`" if "(" in names else "`" + names.replace(", ", "`, `") + "`"
    text = f"{code}: {markdown(meaning)}" if meaning else code
    return wrap(text, f"{indent}- ", f"{indent}  ")


def read_docstring(thing: Any) -> tuple[list[str], dict[str, list[tuple[str, str]]]]:
    """The paragraphs of prose, and each section's entries. Examples are left out."""
    prose, *rest = HEADING.split(EXAMPLE.sub("", inspect.getdoc(thing) or "") + "\n")
    sections = {}
    for heading, body in zip(rest[::2], rest[1::2], strict=True):
        entries, _, afterword = body.partition("\n\n")
        if heading != "Examples":
            prose += f"\n\n{afterword}"
            pairs = [entry.partition(" : ") for entry in re.split(r"\n(?=\S)", entries.strip())]
            sections[heading] = [(names, meaning) for names, _, meaning in pairs]
    return [part.strip("\n") for part in prose.split("\n\n") if part.strip()], sections


def signature(name: str, function: Any) -> str:
    """Without the types, which an editor shows."""
    parameters = inspect.signature(function).parameters.values()
    bare = [one.replace(annotation=one.empty) for one in parameters if one.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def fields(cls: type) -> list[tuple[str, str]]:
    """Those of a named tuple or a dataclass: each with the comment on its line, then the rest."""
    comments = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("pipeline."):
            source = textwrap.dedent(inspect.getsource(base))
            for line in ast.parse(source).body[0].body:
                if isinstance(line, ast.AnnAssign) and not line.target.id.startswith("_"):
                    comment = source.splitlines()[line.end_lineno - 1].partition("  # ")[2]
                    comments[line.target.id] = comment
    rest = ", ".join(name for name, comment in comments.items() if not comment)
    return [entry for entry in comments.items() if entry[1]] + ([(rest, "")] if rest else [])


def members(cls: type) -> Iterator[tuple[str, Any]]:
    """The public methods and properties that this package defines."""
    for name, member in inspect.getmembers(cls):
        function = member.fget if isinstance(member, property) else getattr(member, "func", member)
        function = getattr(function, "__func__", function)  # of a class method
        is_ours = inspect.isfunction(function) and function.__module__.startswith("pipeline.")
        if is_ours and not name.startswith("_"):
            yield name, member


def describe_members(cls: type) -> Iterator[str]:
    for name, member in members(cls):
        prose, sections = read_docstring(member)
        is_property = isinstance(member, property | cached_property)
        yield bullet(name if is_property else signature(name, member), " ".join(prose))
        for entries in sections.values():
            yield from (bullet(*entry, indent="  ") for entry in entries)


def describe(thing: Any, is_result: bool = False) -> Iterator[str]:
    """The blocks of one name's entry. Users do not build a result, so it has fields instead."""
    yield f"### {thing.__name__}"
    is_class = inspect.isclass(thing)
    if not is_result and not (is_class and issubclass(thing, Exception)):
        yield f"```text\n{wrap(signature(thing.__name__, thing), later='    ')}\n```"
    prose, sections = read_docstring(thing)
    yield from (part if part.startswith("    ") else wrap(markdown(part)) for part in prose)
    if (is_result or hasattr(thing, "_fields")) and "Attributes" not in sections:
        sections["Attributes"] = fields(thing)
    for heading, entries in sections.items():
        if entries:
            yield f"{heading}:"
            yield "\n".join(bullet(*entry) for entry in entries)
    if is_class and (lines := list(describe_members(thing))):
        yield "Methods and properties:"
        yield "\n".join(lines)
    if result := result_class(thing):
        yield f"Returns [{result.__name__}](#{result.__name__.lower()})."


def result_class(function: Any) -> type | None:
    """The class that it returns, if that is one of this package's."""
    returned = getattr(function, "__annotations__", {}).get("return")
    if isinstance(returned, str):
        returned = getattr(sys.modules[function.__module__], returned, None)
    is_ours = inspect.isclass(returned) and returned.__module__.startswith("pipeline.")
    return returned if is_ours else None


def page() -> str:
    public = [getattr(pipeline, name) for name in sorted(pipeline.__all__)]
    blocks = [INTRODUCTION]
    for title, packages in PARTS.items():
        blocks.append(f"## {title}")
        for package in packages:
            for thing in public:
                if thing.__module__.split(".")[1] == package:
                    blocks += describe(thing)
    blocks.append("## Results")
    results = set(filter(None, map(result_class, public))) - set(public)
    for result in sorted(results, key=lambda cls: cls.__name__):
        blocks += describe(result, is_result=True)
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
