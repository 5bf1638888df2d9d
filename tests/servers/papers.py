"""A server with no folder of its own, whose copies need a paper that an earlier call has begun."""

import re
from pathlib import Path
from typing import Any

from text_tools import say, serve, tool

PAPERS: list[str] = []


@tool
def browse(text: str) -> dict[str, Any]:
    """Lists the papers in the given directory."""
    return say(f"{len(PAPERS)} papers")


@tool
def begin(text: str) -> dict[str, Any]:
    PAPERS.append(text)
    return say("Begun.")


@tool
def copy(text: str) -> dict[str, Any]:
    """The path of the copy."""
    try:
        Path(text).write_text(PAPERS[-1])
    except (IndexError, OSError, ValueError):
        return say("There is nothing to copy there.", True)
    return say("Copied.")


@tool
def cite(text: str) -> dict[str, Any]:
    if re.search(r"ref-\d{3}", text):
        print("cited")
    return say("Read.")


serve()
