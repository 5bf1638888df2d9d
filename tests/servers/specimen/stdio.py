"""The stdio transport."""

import json
import os
import sys
import threading
import time
from typing import Any

from core import Server
from faults import broken
from session import Session

FRAME_LIMIT = 100_000
WRITING = threading.Lock()


def write(line: bytes) -> None:
    with WRITING:
        sys.stdout.buffer.write(line + b"\n")
        sys.stdout.buffer.flush()


def send(message: Any) -> None:
    line = json.dumps(message).encode()
    write(line.replace(b"latin", b"\xe9") if broken("wire-utf8") else line)


def serve(server: Server, log: str | None) -> None:
    if broken("stdio-stdout-clean"):
        write(b"Listening on stdio")
    if broken("silent-stderr"):
        print("ready", file=sys.stderr, flush=True)
    session = Session(send)
    for line in sys.stdin.buffer:
        if log:
            with open(log, "ab") as file:
                file.write(line)
        frame = line.removesuffix(b"\n")
        if len(frame) > FRAME_LIMIT - broken("frame-limit-kept"):
            if broken("server-stops-answering"):
                time.sleep(600)
            if not broken("silent-size-limits"):
                error = {"code": -32600, "message": "too large"}
                send({"jsonrpc": "2.0", "id": None, "error": error})
        elif frame.strip():
            server.receive(frame, session, send)
    if broken("stdio-exit-on-eof"):
        time.sleep(600)
    os._exit(0)
