"""A server with one fault that only a rare number, or a crowd of calls, sets off. Usage: rare.py FAULT."""

import json
import os
import sys
import zlib
from typing import Any

FAULT = sys.argv[1]
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
RESULTS: dict[str, Any] = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "rare", "version": "1"},
    },
    "ping": {},
    "tools/list": {"tools": [{"name": "check", "inputSchema": SCHEMA}]},
}


def check(number: Any) -> dict[str, Any]:
    if type(number) not in (int, float) or not float(number).is_integer():
        return {"content": [], "isError": True}
    is_unlucky = zlib.crc32(b"%d" % number) % 1500 == 7
    if is_unlucky and FAULT == "crash":
        raise SystemError("an unlucky number")
    if is_unlucky and FAULT == "noise":
        print("an unlucky number")
    secret = os.environ["SHAKEDOWN_CANARY_API_KEY"] if is_unlucky and FAULT == "leak" else "fine"
    return {"content": [{"type": "text", "text": secret}]}


def serve(line: bytes) -> None:
    message = None
    try:
        message = json.loads(line)
        params = message.get("params", {})
        if message["method"] == "tools/call" and params["name"] == "check":
            outcome = {"result": check(params["arguments"].get("n"))}
        else:
            outcome = {"result": RESULTS[message["method"]]}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
        outcome = {"error": {"code": -32602, "message": "refused"}}
    if isinstance(message, dict) and type(message.get("id")) in (int, str) and "method" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **outcome}), flush=True)


rest = b""
while chunk := os.read(0, 1 << 16):
    *lines, rest = (rest + chunk).split(b"\n")
    if FAULT == "crowd" and sum(b'"tools/call"' in line for line in lines) >= 12:
        raise SystemError("too many at once")
    for line in lines:
        serve(line)
