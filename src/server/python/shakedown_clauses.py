"""Finds the classes that a catch-all asks about: in its body, in its helpers, and in the tables that they use."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from functools import lru_cache

from shakedown_events import sources
from shakedown_watchpoints import last_name

MOST_DEFINITIONS = 32

# The capitalised names that some code uses, and the functions that it hands the exception to.
Mentions = tuple[tuple[str, ...], tuple[str, ...]]


def parts_of(node: ast.AST) -> Iterator[ast.AST]:
    """Without what names a class and tests no exception for it: making one, and catching another."""
    yield node
    is_about_another = isinstance(node, ast.Try) and not isinstance(node.body[0], ast.Raise)
    for child in ast.iter_child_nodes(node):
        if is_about_another and isinstance(child, ast.ExceptHandler):
            for statement in child.body:
                yield from parts_of(statement)
        elif isinstance(node, ast.Call) and child is node.func:
            yield from list(parts_of(child))[1:]
        else:
            yield from parts_of(child)


def mentioned_in(code: Iterable[ast.AST], errors: set[str | None]) -> Mentions:
    """`errors` are the variables that may hold the exception."""
    names, helpers = set(), set()
    for node in (part for one in code for part in parts_of(one)):
        name = str(node.value) if isinstance(node, ast.Constant) else last_name(node)
        if name.isidentifier() and name.lstrip("_")[:1].isupper():
            names.add(name)
        if isinstance(node, ast.Call):
            given = [*node.args, *(keyword.value for keyword in node.keywords)]
            if any(isinstance(one, ast.Name) and one.id in errors for one in given):
                helpers.add(last_name(node.func))
    return tuple(sorted(names)), tuple(sorted(helpers))


@lru_cache(maxsize=16)
def definitions_in(source: bytes) -> dict[str, list[Mentions]]:
    """Its functions and methods, and its top-level constants, by name."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(source)
    found: dict[str, list[Mentions]] = {}
    for node in ast.walk(tree):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            errors: set[str | None] = {
                one.arg for one in ast.walk(node.args) if isinstance(one, ast.arg)
            }
            found.setdefault(node.name, []).append(mentioned_in(node.body, errors))
    for node in tree.body:
        if isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            found.setdefault(last_name(target), []).append(mentioned_in([node.value], set()))
    return found


@lru_cache(maxsize=1024)
def classes_tested(mentions: Mentions) -> tuple[str, ...]:
    """Helpers are read only when their clause first takes an exception, so that a start costs nothing."""
    names, wanted = {*mentions[0]}, [*mentions[1], *mentions[0]]
    for name in (one for at, one in enumerate(wanted) if at < MOST_DEFINITIONS):
        defines = re.compile(rb"def %s\b|\n%s *[:=]" % ((re.escape(name.encode()),) * 2))
        for source in filter(defines.search, [*sources.values()]):
            for more, helpers in definitions_in(source).get(name, ()):
                names.update(more)
                wanted += (one for one in (*helpers, *more) if one not in wanted)
    return tuple(sorted(names))
