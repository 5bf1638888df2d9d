"""The log of exceptions and sinks, one JSON object a line. Each is there before the reply is sent."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from types import CodeType

from shakedown_environment import FOLDER

EVENTS = os.path.join(FOLDER, "events")
LONGEST_PROGRAM = 4000
# After so many uses the stacks are sent anew, since Shakedown may have dropped some.
USES_OF_STACKS = 1024

# The instrumented files, by the name that their code has.
sources: dict[str, bytes] = {}
stack_ids: dict[tuple[tuple[str, int, str], ...], str] = {}
serials, uses = count(), count()


def tell(event: str, **facts: object) -> None:
    with suppress(OSError, ValueError), open(EVENTS, "ab", buffering=0) as log:
        log.write(json.dumps({event: facts}).encode() + b"\n")


def add_source(path: str, source: bytes) -> None:
    if not sources:
        tell("watching")
    sources[path] = source


def readable(text: str, longest: int) -> str:
    """Without lone surrogates, which are not JSON."""
    return text[:longest].encode(errors="replace").decode()


def new_serial() -> str:
    """Forks share the log."""
    return f"{os.getpid()}.{next(serials)}"


def stack_id(frames: Iterable[tuple[CodeType, int | None]]) -> str:
    """Sends these frames and their lines, the innermost first, unless it has done so before."""
    key = tuple((code.co_filename, line or 0, code.co_name) for code, line in frames)
    if next(uses) % USES_OF_STACKS == 0:
        stack_ids.clear()
    if not (known := stack_ids.get(key)):
        raw = [
            {
                "file": file if file[:1] == "<" else os.path.abspath(file),
                "line": line,
                "function": name,
            }
            for file, line, name in key
        ]
        tell("stack", id=(known := new_serial()), frames=raw)
        stack_ids[key] = known
    return known
