"""Tells of a text with a canary in it that may be on its way to an interpreter."""

from __future__ import annotations

import sys
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, MethodType
from typing import Any

from shakedown_events import LONGEST_PROGRAM, readable, sources, stack_id, tell

CANARY, TEMPLATE_FACTOR = "canary", "7928239"
MOST_MEMBERS = 1000

# By a function's file and line, the last statement that it put together.
statements: dict[tuple[str, int], str] = {}


def function_of(frame: FrameType) -> tuple[str, int]:
    return frame.f_code.co_filename, frame.f_code.co_firstlineno


def statement_of(frame: FrameType) -> str | None:
    statement = statements.get(function_of(frame))
    return statement and readable(statement, LONGEST_PROGRAM)


def receiver_of(callee: Any) -> object:
    """The class of a method's object, or else the package that has the function. It keeps no object alive."""
    kind = type(callee)
    # What the server's own function does with the text is watched inside it.
    code = getattr(callee, "__code__", None) if kind in (MethodType, FunctionType) else None
    if code and code.co_filename in sources:
        return kind
    if kind is MethodType or (issubclass(kind, BuiltinFunctionType) and not callee.__module__):
        return type(callee.__self__)
    if issubclass(kind, (BuiltinFunctionType, FunctionType, type)):
        return sys.modules.get(str(callee.__module__).partition(".")[0], kind)
    return kind


def members_of(receiver: object) -> list[str]:
    """Not with `dir`, which can run the server's code."""
    parts = receiver.__mro__ if isinstance(receiver, type) else [receiver]
    return [name for part in parts for name in vars(part) if name[:1] != "_"][:MOST_MEMBERS]


def on_sink(language: str, program: object, receiver: object, frame: FrameType) -> None:
    text = program.decode(errors="replace") if isinstance(program, bytes) else program
    if isinstance(text, CodeType):
        is_told, text = language == "code" and uses_canary(text), "(compiled code)"
    elif not isinstance(text, str):
        return
    elif language == "sql":
        statements[function_of(frame)] = text
        # Shakedown reads the statement itself.
        is_told = CANARY in text.lower()
    elif language == "code":
        is_told = CANARY in text and uses_canary(compile(text.strip(), "", "exec"))
    else:
        is_told = CANARY in text and is_template_code(text)
    if is_told:
        tell(
            "sink",
            language=language,
            program=readable(text, LONGEST_PROGRAM),
            stack=stack_id([(frame.f_code, frame.f_lineno)]),
            receiver=members_of(receiver),
        )


def uses_canary(code: CodeType) -> bool:
    inner = (one for one in code.co_consts if isinstance(one, CodeType))
    return CANARY in code.co_names or any(map(uses_canary, inner))


def is_template_code(text: str) -> bool:
    tokens = sys.modules["jinja2"].Environment().lex(text)
    return any(token[1:] == ("integer", TEMPLATE_FACTOR) for token in tokens)
