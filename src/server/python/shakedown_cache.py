"""Keeps instrumented code in a folder that Shakedown shows to the server's later processes."""

from __future__ import annotations

import marshal
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.util import source_hash
from typing import TypeVar, cast

T = TypeVar("T")


def cached(folder: str | None, key: object, make: Callable[[], T]) -> T:
    if not folder:
        return make()
    name = source_hash(repr((key, sys.version, sys.flags.optimize)).encode()).hex()
    path = os.path.join(folder, name)
    with suppress(OSError, EOFError, ValueError), open(path, "rb") as kept:
        return cast(T, marshal.loads(kept.read()))
    made = make()
    with suppress(OSError, ValueError):
        content = marshal.dumps(cast(bytes, made))
        os.makedirs(folder, exist_ok=True)
        with open(path, "xb") as new:
            new.write(content)
    return made
