"""What the server remembers of a client, and of one request."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from faults import Json

Send = Callable[[Any], None]
META = "io.modelcontextprotocol/"


@dataclass
class Session:
    send: Send
    version: str | None = None
    is_ready: bool = False
    has_discovered: bool = False
    has_channel: bool = False
    level: str = "debug"
    capabilities: Json = field(default_factory=dict)
    ids: set[str] = field(default_factory=set)
    subscribed: set[str] = field(default_factory=set)
    # By the id of our request: the call that waits for its answer, and what goes on with that.
    waiting: dict[str, tuple["Call", Callable[[Json], Json]]] = field(default_factory=dict)


@dataclass
class Call:
    id: Any
    params: Json
    version: str
    session: Session
    send: Send
    afterwards: Callable[[], None] = lambda: None

    @property
    def meta(self) -> Json:
        return self.params.get("_meta", {})

    @property
    def capabilities(self) -> Json:
        own = self.meta.get(META + "clientCapabilities")
        return own if self.is_stateless and isinstance(own, dict) else self.session.capabilities

    @property
    def is_stateless(self) -> bool:
        return self.version >= "2026"

    def notify(self, method: str, **params: Any) -> None:
        self.send({"jsonrpc": "2.0", "method": method, "params": params})
