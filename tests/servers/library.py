"""A lending library in several versions. Each word in `CHANGES`, or on the command line, makes one change."""

import json
import sys
import time
import uuid
from typing import Any
from urllib.request import urlopen

CHANGES = {*sys.argv[1:]}
BOOKS: dict[str, dict[str, Any]] = {}
TITLE = {"type": "string", "minLength": 1, "maxLength": 200}


class Refusal(Exception):
    pass


def add_book(title: str) -> Any:
    if "shorter" in CHANGES and len(title) > 100:
        raise Refusal("That title is too long.")
    book = {"id": str(uuid.uuid4()), "title": title, "lent": False, "added": time.time()}
    BOOKS[str(book["id"])] = book
    return book | ({"shelf": "new"} if "harmless" in CHANGES else {})


def lend_book(id: str) -> Any:
    if id not in BOOKS:
        raise Refusal("We have no such book." if "harmless" in CHANGES else "Unknown book.")
    BOOKS[id]["lent"] = True
    return "It is yours now." if "harmless" in CHANGES else "Lent."


def list_books(include_lent: bool = "default" not in CHANGES) -> Any:
    titles = [book["title"] for book in BOOKS.values() if include_lent or not book["lent"]]
    count = str(len(titles)) if "retyped" in CHANGES else len(titles)
    return {"titles": titles[-5:], "count": count}


def get_hours(day: str) -> Any:
    if day not in days():
        raise Refusal("Choose another day.")
    return {"from" if "renamed" in CHANGES else "opens": 9, "closes": 17}


def get_fine(days: int) -> Any:
    if days < 0:
        raise Refusal("That is no number of days.")
    return {"cents": 700 // (days if "faulty" in CHANGES else days + 1)}


def get_share(readers: int) -> Any:
    return {"books": 10 // readers}


def get_prize() -> Any:
    if "closed" in CHANGES:
        raise Refusal("No prizes.")
    try:
        with urlopen("https://prizes.invalid/latest", timeout=10) as answer:
            prize = json.load(answer)
        return {"name" if "wrapper" in CHANGES else "winner": prize["author"].upper()}
    except (OSError, ValueError) as cause:
        raise Refusal("The prizes cannot be reached.") from cause


def days() -> list[str]:
    return (
        ["monday"] + ["friday"] * ("narrower" not in CHANGES) + ["sunday"] * ("harmless" in CHANGES)
    )


def tools() -> dict[str, dict[str, Any]]:
    listed: dict[str, dict[str, Any]] = {
        "add_book": {"title": TITLE},
        "lend_book": {"id": {"type": "string"}},
        "list_books": {"include_lent": {"type": "boolean", "default": "default" not in CHANGES}},
        "get_hours": {"day": {"enum": days()}},
        "get_fine": {"days": {"type": "integer", "minimum": 0, "maximum": 3}},
        "get_share": {"readers": {"type": "integer", "minimum": 0, "maximum": 3}},
        "get_prize": {},
    }
    return {name: it for name, it in listed.items() if name != "get_share" or "gone" not in CHANGES}


def listing(name: str, properties: dict[str, Any]) -> dict[str, Any]:
    required = [key for key, schema in properties.items() if "default" not in schema]
    return {
        "name": name,
        "description": "Reworded." if "harmless" in CHANGES and name == "get_fine" else "A tool.",
        "inputSchema": {"type": "object", "properties": properties, "required": required},
        "annotations": {"readOnlyHint": name == "get_hours" and "harmless" not in CHANGES},
    }


def fits(value: Any, schema: dict[str, Any]) -> bool:
    if "enum" in schema:
        return value in schema["enum"]
    if schema["type"] == "string":
        return type(value) is str and schema.get("minLength", 0) <= len(value) <= schema.get(
            "maxLength", 1 << 30
        )
    return (
        type(value) is bool
        if schema["type"] == "boolean"
        else value in range(4) and type(value) is not bool
    )


def call(name: str, given: dict[str, Any]) -> dict[str, Any]:
    properties = tools()[name]
    arguments = {key: given.get(key, it.get("default")) for key, it in properties.items()}
    try:
        if not all(fits(arguments[key], schema) for key, schema in properties.items()):
            raise Refusal("Invalid arguments.")
        result, is_error = globals()[name](**arguments), False
    except Exception as cause:  # noqa: BLE001
        result, is_error = str(cause), True
    text = result if isinstance(result, str) else json.dumps(result)
    return {"content": [{"type": "text", "text": text}], "isError": is_error}


def answer(method: str, params: Any) -> dict[str, Any]:
    if method == "initialize":
        return {
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}, "prompts": {}},
            "serverInfo": {
                "name": "library",
                "version": "2.0.0" if "major" in CHANGES else "1.0.0",
            },
        }
    if method == "tools/list":
        return {"tools": [listing(*it) for it in tools().items()]}
    if method == "tools/call":
        return call(params["name"], params.get("arguments", {}))
    prompts = ["suggest"] + ["review"] * ("gone" not in CHANGES)
    if method == "prompts/list":
        return {"prompts": [{"name": name} for name in prompts]}
    if method == "prompts/get":
        prompts.index(params["name"])
        return {"messages": [{"role": "user", "content": {"type": "text", "text": "A book."}}]}
    if method != "ping":
        raise NotImplementedError
    return {}


for line in sys.stdin.buffer:
    try:
        request = json.loads(line)
        reply, method = {"jsonrpc": "2.0", "id": request["id"]}, request["method"]
    except (ValueError, KeyError, TypeError, RecursionError):
        continue
    try:
        reply["result"] = answer(method, request.get("params"))
    except NotImplementedError:
        reply["error"] = {"code": -32601, "message": "No such method"}
    except (KeyError, TypeError, AttributeError, ValueError):
        reply["error"] = {"code": -32602, "message": "Bad params"}
    print(json.dumps(reply), flush=True)
