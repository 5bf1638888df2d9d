"""Tells of each exception that a catch-all takes, or that leaves the instrumented code.

Nothing shows whether the SDK or the server has started a thread. So an exception that ends one is told
at once, and retracted if the server's code meets it again.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Iterator
from itertools import islice
from opcode import opname
from traceback import walk_stack
from types import FrameType, TracebackType

from shakedown_clauses import Mentions, classes_tested
from shakedown_events import new_serial, readable, sources, stack_id, tell
from shakedown_sinks import statement_of

LONGEST_MESSAGE, MOST_CALLERS, MOST_FOLLOWED = 300, 16, 256
# Of a deep traceback, only the two ends are sent.
INNER_FRAMES, OUTER_FRAMES = 16, 32


class Followed:
    """What has become of one exception. It is not kept on the exception, where the server could see it."""

    def __init__(self, error: Exception) -> None:
        # A strong reference would keep its frames alive. A built-in class takes no weak one, so there
        # the exception's `__dict__` tells it from a later one at the same address.
        self.token: object = weakref.ref(error) if type(error).__weakrefoffset__ else vars(error)
        self.serial = ""
        self.clause: dict[str, object] | None = None

    def is_of(self, error: Exception) -> bool:
        if isinstance(self.token, weakref.ref):
            return self.token() is error
        return self.token is vars(error)


followed: dict[int, Followed] = {}


def follow(error: Exception) -> Followed:
    known = followed.get(id(error))
    if not known or not known.is_of(error):
        followed.pop(id(error), None)
        if len(followed) >= MOST_FOLLOWED:
            del followed[next(iter(followed))]
        known = followed[id(error)] = Followed(error)
    return known


def in_flight() -> Exception | None:
    """Of a group, its first member."""
    error = sys.exc_info()[1]
    while error is not None and type(error).__name__ == "ExceptionGroup":
        error = getattr(error, "exceptions", [None])[0]
    return error if isinstance(error, Exception) else None


def on_catch(mentions: Mentions | None) -> None:
    """A clause that names its class has no `mentions`. Loops meet those often, so they wait for a catch-all."""
    if (error := in_flight()) is None:
        return
    known, tested = follow(error), classes_tested(mentions) if mentions else ()
    clause: dict[str, object] = {"is_catch_all": mentions is not None, "tested": tested}
    if known.serial:
        tell("taken", serial=known.serial, clause=clause)
    elif mentions:
        known.serial = report(error, clauses=[*filter(None, [known.clause]), clause])
    known.clause = clause


def on_leave(frame: FrameType) -> None:
    if (error := in_flight()) is None or (known := follow(error)).clause:
        return
    if known.serial:
        tell("retraction", serial=known.serial)
        known.serial = ""
    caller = frame.f_back
    # An instrumented function is the next to meet it.
    if caller and caller.f_code.co_filename in sources and caller.f_code.co_name != "<lambda>":
        return
    callers = islice(walk_stack(caller), MOST_CALLERS) if caller else ()
    known.serial = report(error, callers=stack_id((one.f_code, line) for one, line in callers))


def entries_of(entry: TracebackType | None) -> Iterator[TracebackType]:
    while entry:
        yield entry
        entry = entry.tb_next


def message_of(error: Exception) -> str:
    """A `__str__` of the server's is not called, since it would notice."""
    code = getattr(type(error).__str__, "__code__", None)
    is_own = code and code.co_filename in sources
    return readable(BaseException.__str__(error) if is_own else str(error), LONGEST_MESSAGE)


def report(error: Exception, **fate: object) -> str:
    """Gives the serial that it was told under."""
    entries = [*entries_of(error.__traceback__)][::-1]
    watched = next(one for one in entries if one.tb_frame.f_code.co_filename in sources)
    del entries[INNER_FRAMES:-OUTER_FRAMES]
    tell(
        "exception",
        serial=(serial := new_serial()),
        classes=[f"{kind.__module__}.{kind.__name__}" for kind in type(error).__mro__[:-2]],
        message=message_of(error),
        stack=stack_id((one.tb_frame.f_code, one.tb_lineno) for one in entries),
        opcode=opname[watched.tb_frame.f_code.co_code[watched.tb_lasti]],
        statement=statement_of(watched.tb_frame),
        **fate,
    )
    return serial
