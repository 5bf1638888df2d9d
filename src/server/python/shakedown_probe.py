"""What instrumented code calls.

Each place in the server's own code is written to the log when it is reached with its flag clear,
with the constants just ahead of it. A place is a line, a branch inside a line, or one more lap of
a loop.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from contextlib import suppress
from types import SimpleNamespace

from shakedown_clauses import Mentions
from shakedown_exceptions import on_catch, on_leave
from shakedown_flags import allot
from shakedown_log import write
from shakedown_sinks import on_sink, receiver_of
from shakedown_words import words_in

MOST_LAPS, LINES_AHEAD, MOST_WORDS_AHEAD = 16, 4, 64

# The constants of one function, by line.
Constants = dict[int, list[object]]
# A line, whether the place stands for that whole line, and its function's constants.
Place = tuple[int, bool, Constants]


class FileProbe:
    """The places of one source file. A loop has `MOST_LAPS` in a row, and goes by the first."""

    __slots__ = ("first_flag", "flag_file", "flags", "laps", "path", "places", "receivers")

    def __init__(self, path: str, places: list[Place]) -> None:
        self.path, self.places = path, places
        self.flag_file, self.first_flag, self.flags = allot(len(places))
        # Not in the loop's own frame, where `locals()` would show the count.
        self.laps: dict[int, int] = {}
        # By the place of a call that may be a sink, the class or module of what it calls.
        self.receivers: dict[object, object] = {}

    def reach(self, place: int) -> bool:
        """Always true, so that it can stand in a condition."""
        # Set first: Shakedown may clear it as soon as the record is there.
        self.flags[place] = 1
        try:
            line, is_line, constants = self.places[place]
            ahead = (one for at in range(line, line + LINES_AHEAD) for one in constants.get(at, ()))
            detail, words = "" if is_line else str(place), words_in(ahead, MOST_WORDS_AHEAD)
            write("place", self.path, line, detail, self.flag_file, self.first_flag + place, words)
        except Exception:  # noqa: BLE001
            # The stack is nearly full, or the interpreter is closing. That is not the server's fault.
            self.flags[place] = 0
        return True

    def enter(self, loop: int) -> None:
        self.laps[loop] = 0

    def lap(self, loop: int) -> bool:
        """A loop that compares gets one lap further for each letter that matches. Always true."""
        done = self.laps.get(loop, 0)
        self.laps[loop] = done + 1
        return done >= MOST_LAPS or self.flags[loop + done] == 1 or self.reach(loop + done)

    def catch(self, mentions: Mentions | None) -> None:
        with suppress(Exception):
            on_catch(mentions)

    def leave(self, _: None) -> None:
        with suppress(Exception):
            on_leave(sys._getframe(1))

    def callee(self, place: object, callee: object) -> object:
        with suppress(Exception):
            self.receivers[place] = receiver_of(callee)
        return callee

    def sink(self, call: tuple[str, object], program: object) -> object:
        with suppress(Exception):
            on_sink(call[0], program, self.receivers[call[1]], sys._getframe(1))
        return program

    def __reduce__(self) -> tuple[object, ...]:
        """A function that is pickled by value must run in a process that has no probe."""
        all_set: dict[int, object] = defaultdict(object)
        hooks = ("enter", "catch", "leave", "callee", "sink")
        idle: dict[str, object] = dict.fromkeys(hooks, {}.get)
        return SimpleNamespace, (), {"flags": all_set, **idle}
