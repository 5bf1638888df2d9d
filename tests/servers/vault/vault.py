"""A server that crashes on one text, which only a chain of comparisons gives away."""

import json
import sys
from typing import Any

SCHEMA = {"type": "object", "properties": {"code": {"type": "string"}}}
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "vault", "version": "1"},
    },
    "ping": {},
    "tools/list": {"tools": [{"name": "open", "inputSchema": SCHEMA}]},
    "tools/call": {"content": []},
}


def turn(code: str) -> None:
    digits = [ord(letter) - 1 for letter in code[:6].ljust(6)]
    if digits[0] == 80 and digits[1] == 54 and digits[2] == 42:
        for digit, wanted in zip(digits[3:], (121, 63, 74), strict=True):
            if digit != wanted:
                return
        raise PermissionError("the vault is open")


def serve(message: Any) -> None:
    result = RESULTS[message["method"]]
    if message["method"] == "tools/call":
        turn(message["params"]["arguments"].get("code", ""))
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)


for line in sys.stdin.buffer:
    message = None
    try:
        serve(message := json.loads(line))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        if isinstance(message, dict) and "id" in message:
            error = {"code": -32602, "message": "refused"}
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "error": error}), flush=True)
