"""Tools that read the answers of an API with no description. With the argument `lawful`, each does so with care."""

import json
import sys
from collections.abc import Callable
from functools import wraps
from http.client import HTTPException
from typing import Any, TypedDict
from urllib.request import urlopen

from text_tools import IS_LAWFUL, say, serve, tool

Handler = Callable[[str], dict[str, Any]]


class Sender(TypedDict):
    name: str
    nickname: str | None


class Unreachable(Exception):
    pass


def get(path: str) -> tuple[Any, Any]:
    """The body and the headers."""
    try:
        with urlopen(f"https://api.depot.invalid{path}", timeout=5) as response:
            return json.loads(response.read()), response.headers
    except (OSError, HTTPException, ValueError) as cause:
        raise Unreachable from cause


def reading(handler: Handler) -> Handler:
    @wraps(handler)
    def guarded(text: str) -> dict[str, Any]:
        try:
            return handler(text)
        except Unreachable:
            return say("The depot cannot be reached.", True)
        except Exception as cause:  # noqa: BLE001
            return say(f"The tool failed: {cause}", True)

    return tool(guarded)


@reading
def total(text: str) -> dict[str, Any]:
    order = get("/order")[0]["order"]
    if order["state"] != "packed":
        return say("The order is not ready.", True)
    return say(f"{sum(line['price'] * 2 for line in order['lines'])} in all")


@reading
def oldest(text: str) -> dict[str, Any]:
    crates = get("/crates")[0]["crates"]
    return say("none" if IS_LAWFUL and not crates else crates[0]["label"].upper())


@reading
def carrier(text: str) -> dict[str, Any]:
    van = get("/trip")[0].get("van")
    return say(van["plate"] if van else "none yet")


@reading
def plate(text: str) -> dict[str, Any]:
    trip = get("/trip")[0]
    return say("none yet" if IS_LAWFUL and "van" not in trip else trip["van"]["plate"])


@reading
def greet(text: str) -> dict[str, Any]:
    sender: Sender = get("/sender")[0]
    name: Any = sender["nickname"]
    return say(f"Dear {((name or sender['name']) if IS_LAWFUL else name).title()}")


@reading
def count(text: str) -> dict[str, Any]:
    return say(f"{int(get('/shelves')[1]['x-total'])} shelves")


@reading
def decode(text: str) -> dict[str, Any]:
    """Complains as Go's decoder does, and meets no exception."""
    body = get("/docks")[0]
    if not isinstance(body, list):
        return say("json: cannot unmarshal object into Go value of type []main.Dock", True)
    return say(f"{len(body)} docks")


if "signs-in" in sys.argv:
    get("/session")
serve(" It is unused.")
