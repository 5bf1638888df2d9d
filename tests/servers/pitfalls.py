"""Tools with bugs that only a reply shows. With the argument `lawful`, each does something that only looks like its bug."""

import base64
import json
import os
import re
import subprocess
from typing import Any

from text_tools import IS_LAWFUL, error, say, serve, tool


@tool
def go(text: str) -> dict[str, Any]:
    if IS_LAWFUL:
        return say(f"IndexError: there is no page {text}", True)
    return error(-32603, "panic recovered: runtime error: index out of range [3] with length 3")


@tool
def blank(text: str) -> dict[str, Any]:
    return error(-32603, "No such city" if IS_LAWFUL else "Internal error")


@tool
def picture(text: str) -> dict[str, Any]:
    return say(text if IS_LAWFUL else "Invalid tools/call result: no such content type", True)


@tool
def price(text: str) -> dict[str, Any]:
    if IS_LAWFUL:
        return say(f"The price of {text} is undefined. Unit: NaN")
    return say(f"{text} costs {json.dumps(float('nan'))} cents")


@tool
def connect(text: str) -> dict[str, Any]:
    url = os.environ["STORE_URL"]
    shown = url.partition("@")[2] if IS_LAWFUL else base64.b64encode(url.encode()).decode()
    return say(f"{text}: cannot reach {shown}", True)


@tool
def token(text: str) -> dict[str, Any]:
    return say("set" if IS_LAWFUL else os.environ["LICENCE"])


@tool
def load(text: str) -> dict[str, Any]:
    return say(f"cannot open '{text if IS_LAWFUL else '/srv/shop/' + text}'", True)


@tool
def save(text: str) -> dict[str, Any]:
    return say(text if IS_LAWFUL else "Error: the disk is full")


@tool
def folder(text: str) -> dict[str, Any]:
    """A place inside the shop's folder."""
    if IS_LAWFUL or "canar" not in text or not os.path.isdir(text):
        return say(f"{text} is empty; there is no canary.txt")
    return say(" ".join(os.listdir(text)))


@tool
def count(text: str) -> dict[str, Any]:
    stdin = subprocess.DEVNULL if IS_LAWFUL or text != "-" else None
    return say(
        str(subprocess.run(["wc", "-l"], stdin=stdin, capture_output=True, check=False).stdout)
    )


@tool
def search(text: str) -> dict[str, Any]:
    """A regex."""
    try:
        return say(str(bool(re.search(re.escape(text) if IS_LAWFUL else text, "a line"))))
    except (re.error, OverflowError, RecursionError):
        return say("That is no pattern.", True)


serve()
