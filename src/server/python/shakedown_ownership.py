"""Asks Shakedown which files are the server's own. Question and answer go through files in the probe's folder."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from time import monotonic, sleep
from typing import Any

from shakedown_environment import FOLDER

PATIENCE, SHORTEST_PAUSE, LONGEST_PAUSE = 60, 0.00005, 0.005


class Ownership:
    """Must be asked about each file as it is loaded, since the first shows what the server is."""

    def __init__(self) -> None:
        self.is_settled = self.is_unheard = False
        # Folders with no file of the server's.
        self.foreign: set[str] = set()
        # Where instrumented code is kept for later processes.
        self.cache: str | None = None

    def is_own(self, file: str) -> bool:
        path = file if file.startswith("<") else os.path.abspath(file)
        if not self.is_settled:
            answer = self.ask("entry", path)
            self.is_settled, self.cache = answer.get("is_settled", False), answer.get("cache")
        return os.path.dirname(path) not in self.foreign and "is_own" in self.ask("owner", path)

    def ask(self, about: str, file: str) -> dict[str, Any]:
        """Empty if there is no answer."""
        if self.is_unheard:
            return {}
        # Forks and threads ask too.
        number = int.from_bytes(os.urandom(6), "big")
        reply, start = os.path.join(FOLDER, f"answer-{number}"), monotonic()
        with suppress(OSError, ValueError):
            line = json.dumps({"id": number, "about": about, "file": file}, ensure_ascii=False)
            with open(os.path.join(FOLDER, "questions"), "ab", buffering=0) as questions:
                questions.write(line.encode(errors="replace") + b"\n")
            while not os.path.exists(reply) and not self.is_unheard:
                sleep(min(max((waited := monotonic() - start) / 16, SHORTEST_PAUSE), LONGEST_PAUSE))
                self.is_unheard = waited > PATIENCE
            with open(reply, "rb") as content:
                answer: dict[str, Any] = json.load(content)
            os.remove(reply)
            self.foreign.update(answer.get("foreign", ()))
            return answer
        return {}
