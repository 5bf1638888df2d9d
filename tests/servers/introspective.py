"""One tool fails only because a probe has changed its bytecode. The other fails anyway, with a reply that varies."""

import json
import random
from typing import Any

from text_tools import say, serve, tool


@tool
def constants(_: str) -> dict[str, Any]:
    try:
        return say(json.dumps(say.__code__.co_consts))
    except Exception:  # noqa: BLE001
        return say("Failed.", True)


@tool
def stamp(text: str) -> dict[str, Any]:
    try:
        return say(text[len(text)])
    except Exception:  # noqa: BLE001
        return say(f"Failed, as incident {random.randrange(1 << 24)}.", True)


serve()
