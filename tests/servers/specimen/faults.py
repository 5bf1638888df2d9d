"""Which faults are planted and which features are on, and the error that refuses a request."""

from typing import Any

PLANTED: set[str] = set()
FEATURES: set[str] = set()

Json = dict[str, Any]


def broken(name: str) -> bool:
    return name in PLANTED


def has(feature: str) -> bool:
    return feature in FEATURES


class Refusal(Exception):
    def __init__(self, code: int, message: str, data: Any = None) -> None:
        self.error: Json = {"code": code, "message": message}
        if data is not None:
            self.error["data"] = data


class Silence(Exception):
    """The request gets no reply."""


def need(holds: object, what: str) -> None:
    if not holds:
        raise Refusal(-32602, what)
