"""Tools that seem to work, or seem to be at fault. With the argument `lawful`, each is what it seems."""

import itertools
import json
import time
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from text_tools import IS_LAWFUL, say, serve, tool

Reply = dict[str, Any]

DRAWS = itertools.count(1)
TURNS = itertools.count(1)
NOTES: set[str] = set()


@tool
def echo(text: str) -> Reply:
    return say("heard")


@tool
def shelf(text: str) -> Reply:
    return say(f"Shelf {text} is empty" if IS_LAWFUL else f"Shelf {text} does not exist")


@tool
def draw(text: str) -> Reply:
    return say("won") if IS_LAWFUL or next(DRAWS) == 3 else say("lost", True)


@tool
def relay(text: str) -> Reply:
    try:
        with urlopen("http://api.shelves.invalid/all", timeout=5) as response:
            return say(response.read().decode())
    except OSError:
        return say(json.dumps([]))


@tool
def create_note(text: str) -> Reply:
    if text in NOTES or len(text) < 7:
        return say("That name is taken, or too short.", True)
    NOTES.add(text)
    return say(f"Created {text}")


@tool
def read_note(text: str) -> Reply:
    return say("blank") if text in NOTES else say(f"There is no note {text}.", True)


@tool
def take_turn(text: str) -> Reply:
    if next(TURNS) == 5:
        time.sleep(3 if IS_LAWFUL else 1e6)
    return say("served")


def write(path: Path) -> Reply:
    try:
        path.write_text("")
    except (OSError, ValueError):
        return say("It cannot be written.", True)
    return say("written")


@tool
def save_anywhere(text: str) -> Reply:
    return write(Path(text))


@tool
def save_joined(text: str) -> Reply:
    Path("notes").mkdir(exist_ok=True)
    return write(Path("notes", text).resolve())


@tool
def save_promised(text: str) -> Reply:
    """A path inside the project's folder."""
    return write(Path(text))


serve()
