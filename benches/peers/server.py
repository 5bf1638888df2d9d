"""A lawful MCP server that never acts on an argument, and counts the tool calls that it gets.

Usage: server.py TALLY_FOLDER [TOOLS]. It only checks arguments against its schemas; every valid
call gets the same answer, so no payload can do harm here.
"""

import json
import mmap
import struct
import sys
import time
import uuid
from itertools import cycle
from pathlib import Path
from typing import Any

# Calls, and the times of the first and the last. It is mapped, so that a kill loses nothing.
TALLY = struct.Struct("Qdd")
REVISIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
TEXT = {"type": "string"}
COUNT = {"type": "integer", "minimum": 1, "maximum": 100}
KINDS: dict[str, dict[str, dict[str, Any]]] = {
    "echo": {"text": TEXT},
    "add": {"a": {"type": "number"}, "b": {"type": "number"}},
    "search": {"query": TEXT, "limit": COUNT, "exact": {"type": "boolean"}},
    "list_pages": {"order": {"type": "string", "enum": ["newest", "oldest"]}, "page": COUNT},
}
TOOL_COUNT = int(sys.argv[2]) if __name__ == "__main__" and sys.argv[2:] else len(KINDS)
ARGUMENTS = {
    f"{kind}_{number}": KINDS[kind] for number, kind in zip(range(TOOL_COUNT), cycle(KINDS))
}
TYPES = {"string": (str,), "boolean": (bool,), "number": (int, float), "integer": (int, float)}
TOOLS = [
    {
        "name": name,
        "description": "Answers ok.",
        "inputSchema": {"type": "object", "properties": members, "required": list(members)},
        "annotations": {"readOnlyHint": True},
    }
    for name, members in ARGUMENTS.items()
]


def fits(value: Any, schema: dict[str, Any]) -> bool:
    if type(value) not in TYPES[schema["type"]]:
        return False
    if schema["type"] == "integer":
        return bool(schema["minimum"] <= value <= schema["maximum"] and value == int(value))
    return "enum" not in schema or value in schema["enum"]


def error(code: int, message: str) -> dict[str, Any]:
    return {"error": {"code": code, "message": message}}


def call(params: dict[str, Any]) -> dict[str, Any]:
    name, given = params.get("name"), params.get("arguments", {})
    if not isinstance(name, str) or name not in ARGUMENTS or not isinstance(given, dict):
        return error(-32602, "no such tool, or no object of arguments")
    is_valid = all(fits(given.get(key), schema) for key, schema in ARGUMENTS[name].items())
    text = "ok" if is_valid else "the arguments do not fit the schema"
    return {"result": {"content": [{"type": "text", "text": text}], "isError": not is_valid}}


def initialize(params: dict[str, Any]) -> dict[str, Any]:
    offered = params.get("protocolVersion")
    described = all(isinstance(params.get(key), dict) for key in ("capabilities", "clientInfo"))
    if not isinstance(offered, str) or not described:
        return error(-32602, "initialize needs protocolVersion, capabilities and clientInfo")
    return {
        "result": {
            "protocolVersion": offered if offered in REVISIONS else REVISIONS[0],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "counter", "version": "1.0.0"},
        }
    }


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "tools/call":
        return call(params)
    if method == "initialize":
        return initialize(params)
    if method == "tools/list":
        return {"result": {"tools": TOOLS}}
    return {"result": {}} if method == "ping" else error(-32601, "no such method")


def main() -> None:
    path = Path(sys.argv[1], uuid.uuid4().hex)
    path.write_bytes(bytes(TALLY.size))
    with path.open("r+b") as file:
        tally = mmap.mmap(file.fileno(), TALLY.size)
    calls, first = 0, 0.0
    for line in sys.stdin.buffer:
        try:
            request = json.loads(line)
            number, method, params = request["id"], request["method"], request.get("params", {})
        except (ValueError, LookupError, TypeError, RecursionError):
            continue
        if type(number) not in (int, str) or not isinstance(params, dict):
            continue
        if method == "tools/call":
            now = time.time()
            calls, first = calls + 1, first or now
            TALLY.pack_into(tally, 0, calls, first, now)
        sys.stdout.write(
            json.dumps({"jsonrpc": "2.0", "id": number, **answer(method, params)}) + "\n"
        )
        sys.stdout.flush()


if __name__ == "__main__":
    main()
