"""In a traced process, records what the server asks of an API's answer that Shakedown has marked.

A member that the answer lacks is given as a placeholder that takes any use, so one call shows most of what is read.
"""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from shakedown_environment import FOLDER
from shakedown_types import schema_of

# The answer's number in binary, written in white space after its first bracket.
MARK = re.compile(r"[\[{]\r([ \t]+)\r")
DEEPEST, MOST_READS = 10, 4000
CONVERSIONS = ("int", "float", "index", "round", "abs", "neg")
TYPE_NAMES = {list: "array", dict: "object", str: "string", int: "integer", float: "number"}

with open(os.path.join(FOLDER, "unset_members"), encoding="utf-8") as file:
    # Errors and next pages, which a good answer does not have.
    UNSET = re.compile(file.read().strip(), re.IGNORECASE)

MARK_HEADER = "x-shakedown-answer"
# The classes in which clients keep headers, by their module, and the method that looks one up.
HEADERS = {
    "http.client": ("HTTPMessage", "get"),
    "httpx": ("Headers", "__getitem__"),
    "requests.structures": ("CaseInsensitiveDict", "__getitem__"),
}

recorders: list[Callable[[dict[str, object]], None]] = []


class Place:
    """Where a value is in an answer."""

    def __init__(self, answer: int, path: tuple[object, ...], seen: set[str]) -> None:
        self.answer, self.path, self.seen = answer, path, seen

    def below(self, step: object) -> Place:
        return Place(self.answer, (*self.path, step), self.seen)

    def note(self, use: str, value: object = None) -> None:
        read = {"answer": self.answer, "path": self.path, "use": use, "value": value}
        if len(self.seen) < MOST_READS and (key := repr(read)) not in self.seen:
            self.seen.add(key)
            recorders[0](read)

    def __deepcopy__(self, _: object) -> Place:
        return self


def as_number(operation: str) -> Callable[..., object]:
    def method(self: Untyped, *others: object) -> object:
        if any(isinstance(other, (str, list)) for other in others):
            self._place.note("as", "array" if isinstance(others[0], list) else "string")
            return others[0]
        self._place.note("as", "number")
        return getattr(1.0 if others else 1, operation)(*others)

    return method


class Untyped:
    """The uses that show a type, for a value that may have the wrong one."""

    _place: Place

    def lacked(self, name: Any, use: str) -> Any:
        if not isinstance(name, str):
            self._place.note("as", "sized" if isinstance(name, slice) else "array")
            item = Members(self._place.below(0))
            return [item] if isinstance(name, slice) else item
        place = self._place.below(name)
        if len(place.path) > DEEPEST:
            return None
        place.note(use)
        return None if UNSET.match(name) else Members(place)

    def get(self, name: Any, default: Any = None) -> Any:
        found = self.lacked(name, "optional") if isinstance(name, str) else None
        return default if found is None else found

    def compared(self, other: object) -> None:
        if isinstance(other, (str, int, float)) and not isinstance(other, Untyped):
            self._place.note("equals", other)


for special in (*CONVERSIONS, "sub", "rsub", "mul", "rmul", "truediv", "floordiv"):
    setattr(Untyped, f"__{special}__", as_number(f"__{special}__"))


class Members(Untyped, dict[Any, Any]):
    """An object of the answer. With no members, it stands for any value."""

    def __init__(self, place: Place) -> None:
        self._place = place

    def __getitem__(self, name: Any) -> Any:
        if isinstance(name, slice) or not dict.__contains__(self, name):
            return self.lacked(name, "member")
        self._place.below(str(name)).note("member")
        return dict.__getitem__(self, name)

    def get(self, name: Any, default: Any = None) -> Any:
        if not dict.__contains__(self, name):
            return super().get(name, default)
        self._place.below(str(name)).note("optional")
        return dict.__getitem__(self, name)

    def __contains__(self, name: object) -> bool:
        return self.get(name) is not None or dict.__contains__(self, name)

    def __iter__(self) -> Iterator[Any]:
        # A library that walks through a dictionary says nothing of its type.
        is_open = dict.keys(self) <= {"name"} and "/site-packages/pydantic" not in caller_file()
        return iter([self.lacked(0, "member")]) if is_open else iter(self.keys())

    def keys(self) -> Any:
        self._place.note("whole")
        return dict.keys(self)

    def items(self) -> Any:
        self._place.note("whole")
        return dict.items(self)

    def values(self) -> Any:
        self._place.note("whole")
        return dict.values(self)

    def __bool__(self) -> bool:
        return True

    def __eq__(self, other: object) -> bool:
        self.compared(other)
        return dict.__eq__(self, other) is True

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:  # type: ignore[override]
        return 1

    def __str__(self) -> str:
        return dict.__repr__(self) if len(self) else "1"

    def __format__(self, form: str) -> str:
        is_numeric = form[-1:] in tuple("dfe%,")
        return format(as_number("__int__")(self) if is_numeric else str(self), form)

    def __getattr__(self, name: str) -> Any:
        sample: object = [] if hasattr([], name) else "1"
        if name.startswith("_") or not hasattr(sample, name):
            raise AttributeError(name)
        self._place.note("as", TYPE_NAMES[type(sample)])
        return getattr(sample, name)

    def __deepcopy__(self, _: object) -> Members:
        return self


for special in ("add", "radd", "lt", "le", "gt", "ge"):
    setattr(Members, f"__{special}__", as_number(f"__{special}__"))


class Text(Untyped, str):
    """A member whose type is not known yet, which the answer has as a text."""

    def __getitem__(self, name: Any) -> Any:
        is_cut = isinstance(name, slice)
        return str.__getitem__(self, name) if is_cut else self.lacked(name, "member")

    def __iter__(self) -> Iterator[Any]:
        is_of_library = "/lib/python" in (file := caller_file()) and "/site-packages/" not in file
        return str.__iter__(self) if is_of_library else iter([self.lacked(0, "member")])

    def __eq__(self, other: object) -> bool:
        self.compared(other)
        return str.__eq__(self, other) is True

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


class Items(list[Any]):
    _place: Place


def caller_file() -> str:
    return sys._getframe(2).f_code.co_filename


def traced(value: Any, place: Place) -> Any:
    """A text that ends in a tab is a member whose type is not known yet."""
    new: Any = value
    if isinstance(value, dict):
        new = Members(place)
        new.update((name, traced(one, place.below(name))) for name, one in value.items())
    elif isinstance(value, list):
        new = Items(traced(one, place.below(0)) for one in value)
    elif isinstance(value, str) and value.endswith("\t"):
        new = Text(value.strip())
    if new is not value:
        new._place = place
    return new


def place_of(value: object) -> Place | None:
    """Of a part of a marked answer, or of its whole text."""
    if isinstance(value, (Untyped, Items)):
        return value._place
    start = value[:64].decode("latin-1") if isinstance(value, bytes) else value
    found = MARK.match(start) if isinstance(start, str) else None
    return (
        Place(int(found[1].replace(" ", "0").replace("\t", "1"), 2), (), set()) if found else None
    )


def watching_headers(usual: Callable[..., Any]) -> Callable[..., Any]:
    def look_up(headers: object, name: str, *rest: Any, **named: Any) -> Any:
        found = None
        try:
            found = usual(headers, name, *rest, **named)
            return found
        finally:
            with suppress(Exception):
                if found is None:
                    Place(int(usual(headers, MARK_HEADER)), (), set()).note("header", name)

    return look_up


def watch_clients(event: str, _: object) -> None:
    """An audit hook: by the time of a connection, its client has been imported."""
    for module in HEADERS.keys() & sys.modules.keys() if event == "socket.connect" else ():
        name, method = HEADERS.pop(module)
        with suppress(AttributeError):
            owner = getattr(sys.modules[module], name)
            setattr(owner, method, watching_headers(getattr(owner, method)))


def parsed(value: object, text: object) -> object:
    place = None if isinstance(text, Untyped) or place_of(value) else place_of(text)
    if not place:
        return value
    place.note("parsed")
    return traced(value, place)


def declared(value: object, type_of: Callable[[], object]) -> object:
    """The type is evaluated only for an answer, since an annotation need not be valid at run time."""
    with suppress(Exception):
        if place := place_of(value):
            place.note("declared", schema_of(type_of()))
    return value


def tested(value: object, classes_of: Callable[[], Any]) -> object:
    with suppress(Exception):
        if isinstance(value, (Untyped, Items)):
            classes = classes_of()
            first = getattr(
                classes, "__args__", classes if isinstance(classes, tuple) else [classes]
            )
            value._place.note("tested", TYPE_NAMES[first[0]])
    return value


def install(recorder: Callable[[dict[str, object]], None]) -> None:
    recorders.append(recorder)
    usual = json.JSONDecoder.decode

    def decode(self: json.JSONDecoder, s: str, *rest: Any) -> object:
        value = parsed(usual(self, s, *rest), s)
        # botocore's parser has the service's model of the answer at hand.
        frame: Any = sys._getframe(1)
        while place_of(value) and frame and frame.f_back:
            frame = frame.f_back
            if frame.f_code.co_name == "parse" and "botocore" in frame.f_code.co_filename:
                with suppress(Exception):
                    model = schema_of(frame.f_locals["shape"])
                    value._place.note("installed", model)  # type: ignore[attr-defined]
                return usual(self, s.replace("\\t", ""), *rest)
        return value

    json.JSONDecoder.decode = decode  # type: ignore[method-assign,assignment]
