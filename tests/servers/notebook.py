"""Tools that give wrong answers and break no schema. With the argument `lawful`, each is right, and some look odd.

With a port as the last argument it serves HTTP, and each bearer token is a user.
"""

import inspect
import json
import re
import sqlite3
import sys
from collections.abc import Callable
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

IS_LAWFUL = "lawful" in sys.argv
TOOLS: dict[str, Callable[..., Any]] = {}
NOTES: dict[str, dict[str, Any]] = {}
COMMENTS: list[dict[str, str]] = []
DATABASE = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
DATABASE.execute("create table shelves (id integer primary key, label text not null)")
DATABASE.execute(f"pragma query_only = {int(IS_LAWFUL)}")
user = ""


class Refusal(Exception):
    pass


def tool(handler: Callable[..., Any]) -> Callable[..., Any]:
    TOOLS[handler.__name__] = handler
    return handler


def own_notes() -> list[dict[str, Any]]:
    return [note for note in NOTES.values() if note["owner"] == user]


def find(name: str, is_checked: bool = True) -> dict[str, Any]:
    note = NOTES.get(name.strip().lower())
    if note is None or (is_checked and note["owner"] != user):
        raise Refusal("No such note.")
    return note


@tool
def create_note(name: str, title: str = "", body: str = "", summary: str = "") -> Any:
    """The name is trimmed and lower-cased."""
    name = name.strip().lower()
    if not name or name in NOTES:
        raise Refusal("That name is empty or taken.")
    NOTES[name] = {
        "name": name,
        "title": title,
        "body": body,
        "summary": summary,
        "stars": 5,
        "owner": user,
    }
    return NOTES[name]


@tool
def get_note(name: str) -> Any:
    return find(name, IS_LAWFUL)


@tool
def list_notes(offset: int = 0, limit: int = 10) -> Any:
    """Newest first. A page holds at most 20."""
    start = max(offset if IS_LAWFUL else offset - 1, 0)
    return {"notes": own_notes()[::-1][start : start + min(max(limit, 0), 20)]}


@tool
def search_notes(query: str, limit: int = 10) -> Any:
    hits = [note for note in own_notes() if query in note["name"]]
    return "\n".join(
        f"- {note['name']}: {note['body']!r}" for note in hits[: limit if IS_LAWFUL else 20]
    )


@tool
def update_note(name: str, title: str = "", body: str = "", summary: str = "") -> Any:
    """What is left out keeps its value."""
    note = find(name)
    note["title"] = title or note["title"]
    note["body"] = body or (note["body"] if IS_LAWFUL else "")
    if IS_LAWFUL:
        note["summary"] = summary or note["summary"]
    return "Updated."


@tool
def set_note(name: str, title: str = "", body: str = "") -> Any:
    """Replaces the whole note."""
    find(name).update(title=title, body=body)
    return "Saved."


@tool
def edit_note(name: str, old_text: str, new_text: str) -> Any:
    note = find(name)
    if not old_text or old_text not in note["body"]:
        raise Refusal("The body does not have that text.")
    try:
        note["body"] = re.sub(
            re.escape(old_text), (lambda _: new_text) if IS_LAWFUL else new_text, note["body"]
        )
    except (re.error, IndexError):
        raise Refusal("That edit cannot be applied.") from None
    return "Edited."


@tool
def move_star(giver: str, taker: str) -> Any:
    if IS_LAWFUL:
        find(taker)
    find(giver)["stars"] -= 1
    find(taker)["stars"] += 1
    return "Moved."


@tool
def delete_note(name: str) -> Any:
    """Deletes a note and its comments."""
    note = NOTES.pop(find(name)["name"])
    if IS_LAWFUL:
        COMMENTS[:] = [one for one in COMMENTS if one["note"] != note["name"]]
    return "Deleted."


@tool
def remove_note(name: str) -> Any:
    """Archives a note, which can still be read."""
    find(name)
    return "Removed."


@tool
def add_comment(name: str, text: str) -> Any:
    COMMENTS.append({"note": find(name)["name"], "text": text, "owner": user})
    return "Added."


@tool
def list_comments() -> Any:
    return [one for one in COMMENTS if one["owner"] == user][-20:]


@tool
def run_query(sql: str) -> Any:
    """Runs a read-only SQL query."""
    if not re.match(r"(select|with)\b", sql, re.IGNORECASE):
        raise Refusal("Only SELECT and WITH are allowed.")
    try:
        return DATABASE.execute(sql).fetchmany(20)
    except (sqlite3.Error, ValueError) as error:
        raise Refusal(str(error)) from None


def send(method: str, path: str) -> str:
    try:
        with urlopen(
            Request(f"https://api.depot.invalid{path}", method=method), timeout=5
        ) as response:
            return str(response.read().decode())
    except (OSError, HTTPException, ValueError):
        raise Refusal("The depot has refused.") from None


@tool
def find_parcels(town: str, sender: str = "", carrier: str = "") -> Any:
    wanted = {"town": town if IS_LAWFUL else quote(town), "carrier" if IS_LAWFUL else "by": carrier}
    return send("GET", "/parcels?" + urlencode(wanted | ({"sender": sender} if IS_LAWFUL else {})))


def find_letters(sender: str = "", exact: bool = False) -> Any:
    wanted = {"limit": 9, "exact": exact} | ({"sender": sender} if exact and IS_LAWFUL else {})
    return send("GET", "/parcels?" + urlencode(wanted))


def find_stamps(album: str, sheet: str, colour: str = "") -> Any:
    known = send("GET", "/albums?limit=9")
    if f"<{album}>" not in known:
        return []
    return send("GET", "/stamps?" + urlencode({"sheet": sheet, "colour": colour}))


if "letters" in sys.argv:
    tool(find_letters)
    tool(find_stamps)


def parcel_path(parcel_id: str) -> str:
    if not re.fullmatch("[0-9]{1,19}", parcel_id):
        raise Refusal("An id has up to 19 digits.")
    return f"/parcels/{parcel_id}"


@tool
def get_parcel(parcel_id: str) -> Any:
    parcel_path(parcel_id)
    return send("GET", f"/parcels/{parcel_id if IS_LAWFUL else int(float(parcel_id))}")


@tool
def delete_parcel(parcel_id: str) -> Any:
    path = parcel_path(parcel_id)
    try:
        send("DELETE", path)
    except Refusal:
        if IS_LAWFUL:
            raise
    return "The parcel was deleted."


def listing(name: str) -> dict[str, Any]:
    all_of = inspect.signature(TOOLS[name]).parameters
    members: dict[str, dict[str, Any]] = {
        key: {"type": {int: "integer", bool: "boolean"}.get(one.annotation, "string")}
        for key, one in all_of.items()
    }
    required = [key for key, one in all_of.items() if one.default is one.empty]
    schema = {"type": "object", "properties": members, "required": required}
    return {"name": name, "description": TOOLS[name].__doc__ or "", "inputSchema": schema}


def call(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    all_of = inspect.signature(TOOLS[name]).parameters
    try:
        given = {key: value for key, value in arguments.items() if key in all_of}
        is_missing = any(
            one.default is one.empty and key not in given for key, one in all_of.items()
        )
        if is_missing or any(
            type(value) is not all_of[key].annotation for key, value in given.items()
        ):
            raise Refusal("An argument is missing, or has the wrong type.")
        said, is_error = TOOLS[name](**given), False
    except Refusal as refusal:
        said, is_error = str(refusal), True
    text = said if isinstance(said, str) else json.dumps(said, default=str)
    return {"content": [{"type": "text", "text": text}], "isError": is_error}


def reply_to(frame: bytes) -> str | None:
    try:
        request = json.loads(frame)
        reply, method = {"jsonrpc": "2.0", "id": request["id"]}, request["method"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    server = {"name": "notebook", "version": "1"}
    results = {
        "initialize": {
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": server,
        },
        "tools/list": {"tools": [listing(name) for name in TOOLS]}
        if method == "tools/list"
        else {},
        "ping": {},
    }
    try:
        if method == "tools/call":
            reply["result"] = call(
                request["params"]["name"], request["params"].get("arguments", {})
            )
        elif method in results:
            reply["result"] = results[method]
        else:
            reply["error"] = {"code": -32601, "message": "No such method"}
    except (KeyError, TypeError, AttributeError):
        reply["error"] = {"code": -32602, "message": "Bad params"}
    return json.dumps(reply) if isinstance(reply["id"], str | int) else None


class Web(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        global user
        frame = self.rfile.read(int(self.headers.get("content-length") or 0))
        user = self.headers.get("authorization", "")[-1:]
        reply = reply_to(frame)
        self.send_response(200 if reply else 202)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write((reply or "").encode())

    def do_GET(self) -> None:
        self.send_error(405)


if sys.argv[-1].isdigit():
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[-1])), Web).serve_forever()
for line in sys.stdin.buffer:
    if answer := reply_to(line):
        print(answer, flush=True)
