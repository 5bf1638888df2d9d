"""With no sandbox, sends each connection to another machine to Shakedown's stand-in, or refuses it."""

from __future__ import annotations

import re
import socket
import sys
from typing import Any

LOCAL = re.compile(
    r"(?:localhost|.*\.localhost|(?:::ffff:)?127\.[\d.]+|::1?|0\.0\.0\.0|)", re.IGNORECASE
)


def is_local(host: object) -> bool:
    name = host.decode("latin-1") if isinstance(host, bytes) else str(host or "")
    return bool(LOCAL.fullmatch(name))


def refuse_other_machines(event: str, given: tuple[Any, ...]) -> None:
    """For an address that is written out, which is not looked up."""
    if event == "socket.connect" and isinstance(given[1], tuple) and not is_local(given[1][0]):
        raise ConnectionRefusedError("Shakedown keeps the server off the network; see --allow-net")


def install(stand_in_port: int) -> None:
    usual = socket.getaddrinfo

    def getaddrinfo(host: Any, port: Any, *rest: Any, **named: Any) -> Any:
        if not is_local(host):
            host, port = "127.0.0.1", stand_in_port
        return usual(host, port, *rest, **named)

    socket.getaddrinfo = getaddrinfo
    sys.addaudithook(refuse_other_machines)
