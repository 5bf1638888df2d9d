"""Event streams that remember what they sent, so that they can be resumed."""

import itertools
import json
import threading
from typing import Any

numbers = itertools.count()
STREAMS: dict[str, "Stream"] = {}


class Stream:
    def __init__(self) -> None:
        self.name = str(next(numbers))
        self.messages: list[Any] = []
        self.changed = threading.Condition()
        STREAMS[self.name] = self
        STREAMS.pop(str(int(self.name) - 200), None)

    def send(self, message: Any) -> None:
        with self.changed:
            self.messages.append(message)
            self.changed.notify_all()

    def wait_for(self, index: int, seconds: float) -> Any:
        """The message of this index, or None if it has not come in time."""
        with self.changed:
            has_come = self.changed.wait_for(lambda: len(self.messages) > index, seconds)
        return self.messages[index] if has_come else None


def event(message: Any, id: str | None = None, name: str | None = None) -> bytes:
    data = "" if message is None else message if isinstance(message, str) else json.dumps(message)
    fields = [("event", name), ("id", id), ("data", data)]
    return (
        "".join(f"{key}: {value}\r\n" for key, value in fields if value is not None).encode()
        + b"\r\n"
    )


def is_response(message: Any) -> bool:
    return "method" not in message
