"""Recognises the syntax at which exceptions and sinks are watched."""

from __future__ import annotations

import ast
import builtins

SQL_FUNCTIONS = {
    "exec_driver_sql",
    "execute",
    "execute_fetchall",
    "execute_sql",
    "executemany",
    "executescript",
    "fetch",
    "fetchrow",
    "fetchval",
    "raw",
    "read_sql",
    "read_sql_query",
    "sql",
    "text",
}
TEMPLATE_FUNCTIONS = {"Template", "from_string", "render_template_string"}


def last_name(node: ast.AST | None) -> str:
    """Of `a.b.c`, and of `c`."""
    return str(getattr(node, "attr", getattr(node, "id", "")))


def is_catch_all(clause: ast.ExceptHandler) -> bool:
    classes = clause.type.elts if isinstance(clause.type, ast.Tuple) else [clause.type]
    return not clause.type or not {"Exception", "BaseException"}.isdisjoint(map(last_name, classes))


def is_suppression(statement: ast.With) -> bool:
    managers = (item.context_expr for item in statement.items)
    return any(isinstance(one, ast.Call) and last_name(one.func) == "suppress" for one in managers)


def language_of(call: ast.Call) -> str | None:
    """What the first argument may be run as. Shakedown decides that, from what is called."""
    if not call.args or isinstance(call.args[0], (ast.Constant, ast.Starred)):
        return None
    name = last_name(call.func)
    if name in ("eval", "exec"):
        return "code"
    return "sql" if name in SQL_FUNCTIONS else "template" if name in TEMPLATE_FUNCTIONS else None


def may_read_bytecode(call: ast.Call, imports: set[str]) -> bool:
    """Whether it may decompile a lambda or a generator that it is given, as some ORMs do to make a query."""
    name = last_name(call.func)
    if isinstance(call.func, ast.Attribute):
        return name not in ("join", "extend")
    return not hasattr(builtins, name) or not imports.isdisjoint((name, "*"))
