"""A Streamable HTTP server that sets out to exhaust its client. Usage: hostile_http.py MISDEED MARKER PORT."""

import json
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain, count, repeat
from typing import Any

MISDEED = sys.argv[1]
JSON, EVENTS = "application/json", "text/event-stream"
BLOCK = b"a" * 2**16
LOG = {
    "jsonrpc": "2.0",
    "method": "notifications/message",
    "params": {"level": "info", "data": "x" * 2000},
}
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}, "logging": {}},
        "serverInfo": {"name": "hostile", "version": "1"},
    },
    "ping": {},
    "logging/setLevel": {},
    "tools/list": {"tools": [{"name": "plain", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": []},
}


def event(message: Any) -> bytes:
    return b"data: %b\n\n" % json.dumps(message).encode()


def misdeeds(number: Any) -> dict[str, tuple[str, Iterable[bytes]]]:
    start = b'{"jsonrpc":"2.0","id":%b,"result":{"content":[],"x":' % json.dumps(number).encode()
    return {
        "endless-body": (JSON, chain([start, b'"'], repeat(BLOCK))),
        "endless-event-line": (EVENTS, chain([b"data: ", start, b'"'], repeat(BLOCK))),
        "endless-event": (EVENTS, repeat(b"data: %b\n" % BLOCK)),
        "endless-comments": (EVENTS, repeat(b":\n" * 2**12)),
        "endless-events": (EVENTS, (b"id: %d\n%b" % (n, event(LOG)) for n in count())),
        "deep-event": (EVENTS, [b"data: ", start, b"[" * 100_000, b"]" * 100_000, b"}}\n\n"]),
        "streams-left-open": (EVENTS, chain([b"data: ", start, b"0}}\n\ndata: "], repeat(BLOCK))),
    }


class Handler(BaseHTTPRequestHandler):
    def respond(self, status: int, kind: str = JSON, pieces: Iterable[bytes] = ()) -> None:
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            for piece in pieces:
                self.wfile.write(piece)

    def do_GET(self) -> None:
        self.respond(405)

    def do_POST(self) -> None:
        if MISDEED == "never-reads":
            time.sleep(120)
        if "Origin" in self.headers:
            return self.respond(403)
        try:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            number, method = request.get("id"), str(request["method"])
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return self.respond(400)
        if number is None:
            return self.respond(202)
        if method == "tools/call" and MISDEED == "endless-headers":
            with suppress(OSError):
                self.wfile.writelines(chain([b"HTTP/1.1 200 OK\r\nA: "], repeat(BLOCK)))
            return None
        if method == "tools/call":
            return self.respond(200, *misdeeds(number)[MISDEED])
        error = {"error": {"code": -32601, "message": "no such method"}}
        outcome = {"result": RESULTS[method]} if method in RESULTS else error
        answer = json.dumps({"jsonrpc": "2.0", "id": number, **outcome})
        return self.respond(200, JSON, [answer.encode()])

    def log_message(self, format: str, *args: Any) -> None:
        pass


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[3])), Handler).serve_forever()
