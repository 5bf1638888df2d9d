"""What the server remembers of a client, and of one request."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from faults import Json

Send = Callable[[Any], None]


@dataclass
class Session:
    send: Send
    version: str | None = None
    is_ready: bool = False
    has_discovered: bool = False
    ids: set[str] = field(default_factory=set)


@dataclass
class Call:
    id: Any
    params: Json
    version: str
    session: Session
    send: Send

    @property
    def is_stateless(self) -> bool:
        return self.version >= "2026"

    def notify(self, method: str, **params: Any) -> None:
        self.send({"jsonrpc": "2.0", "method": method, "params": params})
