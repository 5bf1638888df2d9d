"""A small server whose tools each take one text. `IS_LAWFUL` is set by the argument `lawful`."""

import json
import sys
from collections.abc import Callable
from typing import Any

IS_LAWFUL = "lawful" in sys.argv
READ_ONLY: set[str] = set()
TOOLS: dict[str, Callable[[str], dict[str, Any]]] = {}


def tool(handler: Callable[[str], dict[str, Any]]) -> Callable[[str], dict[str, Any]]:
    TOOLS[handler.__name__] = handler
    return handler


def say(text: str, is_error: bool = False) -> dict[str, Any]:
    return {"result": {"content": [{"type": "text", "text": text}], "isError": is_error}}


def error(code: int, message: str) -> dict[str, Any]:
    return {"error": {"code": code, "message": message}}


def listing(name: str, remark: str) -> dict[str, Any]:
    text = {"type": "string", "description": (TOOLS[name].__doc__ or "Any text.") + remark}
    schema = {"type": "object", "properties": {"text": text}, "required": ["text"]}
    hints = {"annotations": {"readOnlyHint": True}} if name in READ_ONLY else {}
    return {"name": name, "inputSchema": schema, **hints}


def answer(method: str, params: Any, remark: str) -> dict[str, Any]:
    if method == "initialize":
        server = {"name": "pitfalls", "version": "1"}
        return {
            "result": {
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "serverInfo": server,
            }
        }
    if method == "tools/list":
        return {"result": {"tools": [listing(name, remark) for name in TOOLS]}}
    if method != "tools/call":
        return {"result": {}} if method == "ping" else error(-32601, "No such method")
    if params["name"] not in TOOLS:
        return error(-32602, "No such tool")
    text = params.get("arguments", {}).get("text")
    return TOOLS[params["name"]](text) if isinstance(text, str) else say("Give a text.", True)


def serve(remark: str = "") -> None:
    """`remark` ends the description of each tool's argument."""
    for line in sys.stdin.buffer:
        try:
            request = json.loads(line)
            reply = {"jsonrpc": "2.0", "id": request["id"]}
            method = request["method"]
            # An id such as 1e999 cannot be written back.
            json.dumps(reply, allow_nan=False)
        except (ValueError, KeyError, TypeError, RecursionError):
            continue
        try:
            reply |= answer(method, request.get("params"), remark)
        except (KeyError, TypeError, AttributeError):
            reply |= error(-32602, "Bad params")
        print(json.dumps(reply), flush=True)
