"""A server for whole campaigns: three crashes and a hang, and otherwise lawful."""

import argparse
import json
import sys
import time
from typing import Any

Json = dict[str, Any]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--fix", action="append", default=[], help="mend this tool, or all")
parser.add_argument("--drop", help="do not offer this tool")
parser.add_argument("--narrow", action="store_true", help="let split take no zero")
parser.add_argument("--wait", type=float, default=0, help="seconds before every reply")
parser.add_argument("--port", type=int, help="speak HTTP")
parser.add_argument("--mark", help="only marks the process")
OPTIONS = parser.parse_args()

TEXT = {"type": "string"}
PROPERTIES: dict[str, Json] = {
    "split": {
        "items": {"type": "integer", "minimum": 0, "maximum": 1000},
        "boxes": {"type": "integer", "minimum": int(OPTIONS.narrow), "maximum": 50},
    },
    "label": {"text": TEXT},
    "weigh": {"grams": {"type": "integer", "minimum": 0, "maximum": 100_000}},
    "locate": {"aisle": {"enum": ["front", "middle", "back"]}},
    "stock": {"name": TEXT},
}
PROPERTIES.pop(OPTIONS.drop, None)


class Refusal(Exception):
    def __init__(self, code: int) -> None:
        self.code = code


def is_broken(tool: str) -> bool:
    return tool not in OPTIONS.fix and "all" not in OPTIONS.fix


def fits(schema: Json, value: Any) -> bool:
    if schema.get("type") != "integer":
        return isinstance(value, str) and value in schema.get("enum", [value])
    is_whole = type(value) is int or (type(value) is float and value.is_integer())
    return is_whole and schema["minimum"] <= value <= schema["maximum"]


def run(tool: str, arguments: Json) -> str | None:
    if not is_broken(tool):
        return "done"
    if tool == "split":
        return str(int(arguments["items"]) // int(arguments["boxes"]))
    if tool == "label":
        return (["small"] * 100 + ["large"] * 200)[len(arguments["text"])]
    if tool == "weigh":
        return int(arguments["grams"]).to_bytes(2, "big").hex()
    if tool == "locate" and arguments["aisle"] == "back":
        return None
    return "in stock"


def call(params: Json) -> Json | None:
    tool, arguments = params.get("name"), params.get("arguments", {})
    if not isinstance(tool, str) or tool not in PROPERTIES or not isinstance(arguments, dict):
        raise Refusal(-32602)
    schemas = PROPERTIES[tool]
    is_valid = arguments.keys() == schemas.keys() and all(
        fits(schemas[name], arguments[name]) for name in schemas
    )
    words = run(tool, arguments) if is_valid else "the arguments do not fit the schema"
    if words is None:
        return None
    return {"content": [{"type": "text", "text": words}], "isError": not is_valid}


def listing(tool: str) -> Json:
    schema = {"type": "object", "properties": PROPERTIES[tool], "required": list(PROPERTIES[tool])}
    return {
        "name": tool,
        "inputSchema": schema | {"additionalProperties": False},
        "annotations": {"readOnlyHint": True},
    }


def initialize(params: Json) -> Json:
    client = params.get("clientInfo")
    if not isinstance(client, dict) or not isinstance(params.get("capabilities"), dict):
        raise Refusal(-32602)
    words = [params.get("protocolVersion"), client.get("name"), client.get("version")]
    if not all(isinstance(word, str) for word in words):
        raise Refusal(-32602)
    return {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "warehouse", "version": "1"},
    }


def answer(method: str, params: Any) -> Json | None:
    if method not in ("initialize", "ping", "tools/list", "tools/call"):
        raise Refusal(-32601)
    if not isinstance(params, dict) or (method == "tools/list" and "cursor" in params):
        raise Refusal(-32602)
    if method == "initialize":
        return initialize(params)
    if method == "tools/list":
        return {"tools": [listing(tool) for tool in PROPERTIES]}
    return call(params) if method == "tools/call" else {}


def reply_to(frame: bytes) -> Json | None:
    try:
        request = json.loads(frame)
    except (ValueError, RecursionError):
        return None
    if not isinstance(request, dict) or type(request.get("id")) not in (int, str):
        return None
    if not isinstance(request.get("method"), str):
        return None
    time.sleep(OPTIONS.wait)
    reply = {"jsonrpc": "2.0", "id": request["id"]}
    try:
        reply["result"] = answer(request["method"], request.get("params", {}))
    except Refusal as refusal:
        reply["error"] = {"code": refusal.code, "message": "refused"}
    return None if reply.get("result", {}) is None else reply


def serve_http(port: int) -> None:
    """Just enough of Streamable HTTP. Until it is fixed, it lets any origin in."""
    import os
    import traceback
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            frame = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            is_foreign = "Origin" in self.headers and not is_broken("origin")
            try:
                reply = None if is_foreign else reply_to(frame)
            except (ArithmeticError, IndexError):
                traceback.print_exc()
                os._exit(1)
            self.send_response(403 if is_foreign else 200 if reply else 202)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(f"data: {json.dumps(reply)}\n\n".encode() if reply else b"")

        def do_GET(self) -> None:
            self.send_error(405)

        def log_message(self, format: str, *arguments: Any) -> None:
            pass

    ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever()


if OPTIONS.port:
    serve_http(OPTIONS.port)
for line in sys.stdin.buffer:
    if said := reply_to(line):
        print(json.dumps(said), flush=True)
