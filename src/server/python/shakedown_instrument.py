"""Compiles a source file of the server's with calls to its probe.

A place becomes `probe.flags[7] or probe.reach(7)`. The probe is a constant of the compiled code, so
no namespace gains a name, and every node of the source keeps its position. Exceptions are seen at the
start of each `except` clause, and in a `try` around each function's body.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

from shakedown_activities import depth, with_values_watched
from shakedown_cache import cached
from shakedown_clauses import mentioned_in
from shakedown_events import add_source
from shakedown_log import write
from shakedown_probe import MOST_LAPS, Constants, FileProbe, Place
from shakedown_watchpoints import (
    is_catch_all,
    is_suppression,
    language_of,
    last_name,
    may_read_bytecode,
)
from shakedown_words import number_of, words_in

# Holds the probe's place until the code is compiled: a tree can have only plain constants.
PLACEHOLDER = "\0shakedown probe\0"
MOST_WORDS = 2000
LOAD, AND, OR = ast.Load(), ast.And(), ast.Or()
# The server can read these back as text.
ANNOTATIONS = {"annotation", "returns", "type_params"}
LEAVES = (ast.Name, ast.expr_context, ast.operator, ast.cmpop, ast.boolop, ast.unaryop, ast.alias)
# Decorators that compile a function's bytecode, and would not understand the probe.
COMPILERS = {"jit", "njit", "vectorize", "guvectorize", "cfunc", "stencil"}


def instrumented(
    source: bytes, path: str, to_code: Callable[[ast.Module], CodeType], cache: str | None
) -> CodeType:
    def compiled() -> tuple[CodeType, list[Place], list[int], object]:
        tree, instrumenter = ast.parse(source, path), Instrumenter()
        instrumenter.visit(tree)
        words = words_in(instrumenter.all_constants, MOST_WORDS)
        return to_code(with_values_watched(tree)), instrumenter.places, [*instrumenter.lines], words

    code, places, lines, words = cached(cache, (source, path, depth), compiled)
    code = with_probe(code, FileProbe(path, places))
    write("file", path, lines, words)
    add_source(path, source)
    return code


def with_probe(code: CodeType, probe: FileProbe) -> CodeType:
    def filled(constant: object) -> object:
        if isinstance(constant, CodeType):
            return with_probe(constant, probe)
        return probe if isinstance(constant, str) and constant == PLACEHOLDER else constant

    return code.replace(co_consts=tuple(map(filled, code.co_consts)))


def position(node: ast.stmt | ast.expr | ast.ExceptHandler) -> dict[str, Any]:
    return {
        "lineno": node.lineno,
        "col_offset": node.col_offset,
        "end_lineno": node.end_lineno,
        "end_col_offset": node.end_col_offset,
    }


def member(name: str, at: dict[str, Any]) -> ast.expr:
    return ast.Attribute(ast.Constant(PLACEHOLDER, **at), name, LOAD, **at)


def call(method: str, constant: Any, at: dict[str, Any], *rest: ast.expr) -> ast.expr:
    return ast.Call(member(method, at), [ast.Constant(constant, **at), *rest], [], **at)


def watched(statements: list[ast.stmt], method: str) -> list[ast.stmt]:
    """Calls the probe when an exception leaves these statements, and lets it go on."""
    first = next((at for at, one in enumerate(statements) if not is_declaration(one)), None)
    if first is None:
        return statements
    at = position(statements[first])
    telling: list[ast.stmt] = [ast.Expr(call(method, None, at), **at), ast.Raise(**at)]
    clause = ast.ExceptHandler(None, None, telling, **at)
    return [*statements[:first], ast.Try(statements[first:], [clause], [], [], **at)]


def unless_set(flag: int, action: ast.expr, at: dict[str, Any]) -> ast.expr:
    is_set = ast.Subscript(member("flags", at), ast.Constant(flag, **at), LOAD, **at)
    return ast.BoolOp(OR, [is_set, action], **at)


def is_declaration(statement: ast.stmt) -> bool:
    """These run no code, and a docstring or a `__future__` import must stay first."""
    if isinstance(statement, ast.Expr):
        return isinstance(statement.value, ast.Constant)
    if isinstance(statement, ast.ImportFrom):
        return statement.module == "__future__"
    return isinstance(statement, (ast.Global, ast.Nonlocal))


def is_compiler(decorator: ast.expr) -> bool:
    named = decorator.func if isinstance(decorator, ast.Call) else decorator
    return last_name(named) in COMPILERS


class Instrumenter:
    """Changes a tree in place. A kind of node that needs more than a walk has a method in `VISITS`."""

    def __init__(self) -> None:
        self.places: list[Place] = []
        self.lines: set[int] = set()
        self.all_constants: list[object] = []
        self.constants: Constants = {}
        # Code outside a function mostly runs once, so its lines are enough.
        self.is_in_function = False
        # Counted, so that a loop can tell whether it holds one.
        self.comparisons = 0
        self.imports: set[str] = set()
        # Lambdas and generators that get no places, since a library may read their bytecode.
        self.unmarked: set[ast.AST] = set()

    def visit(self, node: ast.AST) -> None:
        if not isinstance(node, LEAVES):
            VISITS.get(type(node).__name__, Instrumenter.walk)(self, node)

    def walk(self, node: ast.AST, but: str = "") -> None:
        for name in node._fields:
            child = getattr(node, name, None)
            if not child or name == but:
                continue
            if name in ANNOTATIONS:
                for part in child if isinstance(child, list) else [child]:
                    self.read_only(part)
            elif isinstance(child, ast.AST):
                self.visit(child)
            elif isinstance(child, list) and isinstance(child[0], ast.stmt):
                child[:] = self.block(child)
            elif isinstance(child, list):
                for part in child:
                    if isinstance(part, ast.AST):
                        self.visit(part)

    def read_only(self, node: ast.AST) -> None:
        if not isinstance(node, LEAVES):
            parts = ast.walk(node)
            self.all_constants += (one.value for one in parts if isinstance(one, ast.Constant))

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        marked: list[ast.stmt] = []
        for statement in statements:
            if not is_declaration(statement):
                at, is_line = position(statement), statement.lineno not in self.lines
                self.lines.add(statement.lineno)
                marked.append(ast.Expr(self.mark(at, is_line), **at))
                comparisons = self.comparisons
                self.visit(statement)
                is_loop = isinstance(statement, (ast.For, ast.AsyncFor, ast.While))
                if is_loop and self.is_in_function and self.comparisons > comparisons:
                    enter, lap = self.laps(at)
                    marked.append(ast.Expr(enter, **at))
                    statement.body.insert(0, ast.Expr(lap, **at))  # type: ignore[attr-defined]
            marked.append(statement)
        return marked

    def mark(self, at: dict[str, Any], is_line: bool = False) -> ast.expr:
        """A new place, as an expression that is always true."""
        place = len(self.places)
        self.places.append((at["lineno"], is_line, self.constants))
        return unless_set(place, call("reach", place, at), at)

    def laps(self, at: dict[str, Any]) -> tuple[ast.expr, ast.expr]:
        """What comes before a loop, which is None, and what starts each lap, which is true."""
        loop = len(self.places)
        self.places += [(at["lineno"], False, self.constants)] * MOST_LAPS
        return call("enter", loop, at), unless_set(loop + MOST_LAPS - 1, call("lap", loop, at), at)

    def branch(self, node: ast.expr) -> ast.expr:
        """Marks an expression that is not always evaluated."""
        if not self.is_in_function:
            return node
        at = position(node)
        return ast.BoolOp(AND, [self.mark(at), node], **at)

    def function(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> None:
        self.walk(node, but="body")
        outer = self.constants, self.is_in_function
        self.constants, self.is_in_function = {}, node not in self.unmarked
        if isinstance(node, ast.Lambda):
            self.visit(node.body)
            node.body = self.branch(node.body)
        elif any(map(is_compiler, node.decorator_list)):
            self.read_only(node)
        else:
            node.body = self.block(node.body)
            # Exceptions are how the special methods answer.
            if not node.name.endswith("__") or node.name == "__call__":
                node.body = watched(node.body, "leave")
        self.constants, self.is_in_function = outer

    def except_clause(self, node: ast.ExceptHandler) -> None:
        names = mentioned_in([node], {node.name}) if is_catch_all(node) else None
        at = position(node)
        self.walk(node)
        node.body.insert(0, ast.Expr(call("catch", names, at), **at))

    def with_statement(self, node: ast.With) -> None:
        self.walk(node)
        if is_suppression(node):
            node.body = watched(node.body, "catch")

    def import_statement(self, node: ast.Import | ast.ImportFrom) -> None:
        self.imports.update(alias.asname or alias.name for alias in node.names)

    def function_call(self, node: ast.Call) -> None:
        if may_read_bytecode(node, self.imports):
            inline = (ast.Lambda, ast.GeneratorExp)
            self.unmarked.update(one for one in node.args if isinstance(one, inline))
        self.walk(node)
        if language := language_of(node):
            at, place = position(node), (node.lineno, node.end_col_offset)
            # The compiler puts a method's call on the line of its name, and will no longer see a method.
            last = node.func.end_lineno or node.lineno
            if (
                sys.version_info >= (3, 10)
                and isinstance(node.func, ast.Attribute)
                and last > node.lineno
            ):
                node.lineno, node.col_offset = last, 0
            node.func = call("callee", place, position(node.func), node.func)
            node.args[0] = call("sink", (language, place), at, node.args[0])

    def constant(self, node: ast.Constant) -> None:
        self.note(node.lineno, node.value)

    def arithmetic(self, node: ast.BinOp | ast.UnaryOp) -> None:
        if (number := number_of(node)) is None:
            self.walk(node)
        else:
            self.note(node.lineno, number)

    def note(self, line: int, constant: object) -> None:
        self.all_constants.append(constant)
        if self.is_in_function:
            self.constants.setdefault(line, []).append(constant)

    def boolean(self, node: ast.BoolOp) -> None:
        self.walk(node)
        node.values[1:] = map(self.branch, node.values[1:])

    def conditional(self, node: ast.IfExp) -> None:
        self.walk(node)
        node.body, node.orelse = self.branch(node.body), self.branch(node.orelse)

    def comparison(self, node: ast.Compare) -> None:
        self.walk(node)
        self.comparisons += not isinstance(node.ops[0], (ast.Is, ast.IsNot))
        node.comparators[1:] = map(self.branch, node.comparators[1:])

    def comprehension(self, node: ast.GeneratorExp) -> None:
        comparisons, was_in_function = self.comparisons, self.is_in_function
        is_marked = self.is_in_function = was_in_function and node not in self.unmarked
        self.walk(node)
        self.is_in_function = was_in_function
        if not is_marked:
            return
        for loop in node.generators:
            loop.ifs = [one for test in loop.ifs for one in (test, self.mark(position(test)))]
            if self.comparisons > comparisons:
                at = position(loop.iter)
                enter, lap = self.laps(at)
                loop.iter = ast.BoolOp(OR, [enter, loop.iter], **at)
                loop.ifs.insert(0, lap)


# By name, since not every version of Python has every kind.
VISITS: dict[str, Callable[[Instrumenter, Any], None]] = {
    "FunctionDef": Instrumenter.function,
    "AsyncFunctionDef": Instrumenter.function,
    "Lambda": Instrumenter.function,
    "ExceptHandler": Instrumenter.except_clause,
    "With": Instrumenter.with_statement,
    "Import": Instrumenter.import_statement,
    "ImportFrom": Instrumenter.import_statement,
    "Call": Instrumenter.function_call,
    "TypeAlias": Instrumenter.read_only,
    "Constant": Instrumenter.constant,
    "BinOp": Instrumenter.arithmetic,
    "UnaryOp": Instrumenter.arithmetic,
    "BoolOp": Instrumenter.boolean,
    "IfExp": Instrumenter.conditional,
    "Compare": Instrumenter.comparison,
    "GeneratorExp": Instrumenter.comprehension,
    "ListComp": Instrumenter.comprehension,
    "SetComp": Instrumenter.comprehension,
    "DictComp": Instrumenter.comprehension,
}
