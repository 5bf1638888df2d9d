"""A lawful MCP server with as many tools as it is told. Usage: many_tools.py COUNT.

Every valid call gets the same answer, made in advance, so that a benchmark measures the client
more than the server.
"""

import json
import sys
from itertools import cycle
from typing import Any

REVISIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
Schema = dict[str, Any]


def record(required: dict[str, Schema], **optional: Schema) -> Schema:
    return {"type": "object", "properties": required | optional, "required": list(required)}


TEXT = {"type": "string"}
FLAG = {"type": "boolean"}
NUMBER = {"type": "number"}
COUNT = {"type": "integer", "minimum": 1, "maximum": 100}
ORDER = {"type": "string", "enum": ["newest", "oldest"]}
EDITS = {"type": "array", "items": record({"old": TEXT, "new": TEXT})}
# As among published tools: about three arguments, a third with an array, most with an optional one.
KINDS = {
    "echo": record({"text": TEXT}),
    "add": record({"a": NUMBER, "b": NUMBER}),
    "search": record({"query": TEXT}, limit=COUNT, exact=FLAG),
    "list_pages": record({"book": TEXT}, order=ORDER, page=COUNT, size=COUNT),
    "new_ticket": record({"title": TEXT}, body=TEXT, labels={"type": "array", "items": TEXT}),
    "preview": record({"page": TEXT, "edits": EDITS}, brief=FLAG),
}
TOOL_COUNT = int(sys.argv[1])
SCHEMAS = {f"{kind}_{number}": KINDS[kind] for number, kind in zip(range(TOOL_COUNT), cycle(KINDS))}
TYPES = {
    "string": (str,),
    "boolean": (bool,),
    "number": (int, float),
    "integer": (int, float),
    "array": (list,),
    "object": (dict,),
}
TOOLS = [
    {
        "name": name,
        "description": "Answers ok.",
        "inputSchema": schema,
        "annotations": {"readOnlyHint": True},
    }
    for name, schema in SCHEMAS.items()
]


def fits(value: Any, schema: Schema) -> bool:
    kind = schema["type"]
    if type(value) not in TYPES[kind]:
        return False
    if kind == "object":
        for name, member in schema["properties"].items():
            if not (fits(value[name], member) if name in value else name not in schema["required"]):
                return False
    elif kind == "array":
        return all(fits(item, schema["items"]) for item in value)
    elif kind == "integer":
        return bool(schema["minimum"] <= value <= schema["maximum"] and value == int(value))
    return "enum" not in schema or value in schema["enum"]


def ending(**members: Any) -> bytes:
    """A reply from after its id."""
    return f",{json.dumps(members)[1:]}\n".encode()


def error(code: int, message: str) -> bytes:
    return ending(error={"code": code, "message": message})


def outcome(text: str, is_error: bool) -> bytes:
    return ending(result={"content": [{"type": "text", "text": text}], "isError": is_error})


SUCCESS, REFUSAL = outcome("ok", False), outcome("the arguments do not fit the schema", True)


def call(params: dict[str, Any]) -> bytes:
    name, given = params.get("name"), params.get("arguments", {})
    if not isinstance(name, str) or name not in SCHEMAS or not isinstance(given, dict):
        return error(-32602, "no such tool, or no object of arguments")
    return SUCCESS if fits(given, SCHEMAS[name]) else REFUSAL


def initialize(params: dict[str, Any]) -> bytes:
    offered = params.get("protocolVersion")
    described = all(isinstance(params.get(key), dict) for key in ("capabilities", "clientInfo"))
    if not isinstance(offered, str) or not described:
        return error(-32602, "initialize needs protocolVersion, capabilities and clientInfo")
    return ending(
        result={
            "protocolVersion": offered if offered in REVISIONS else REVISIONS[0],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "counter", "version": "1.0.0"},
        }
    )


def answer(method: str, params: dict[str, Any]) -> bytes:
    if method == "tools/call":
        return call(params)
    if method == "initialize":
        return initialize(params)
    if method == "tools/list":
        return ending(result={"tools": TOOLS})
    return ending(result={}) if method == "ping" else error(-32601, "no such method")


def main() -> None:
    parse, out = json.JSONDecoder().raw_decode, sys.stdout.buffer
    for line in sys.stdin.buffer:
        try:
            request = parse(line.decode().lstrip())[0]
            number, method, params = request["id"], request["method"], request.get("params", {})
        except (ValueError, LookupError, TypeError, RecursionError):
            continue
        if type(number) not in (int, str) or not isinstance(params, dict):
            continue
        spelt = b"%d" % number if type(number) is int else json.dumps(number).encode()
        out.write(b'{"jsonrpc":"2.0","id":' + spelt + answer(method, params))
        out.flush()


if __name__ == "__main__":
    main()
