"""A server whose faults take state, timing or a canary. It is lawful until `--fault` says otherwise.

Its faults are real: those that reach files or a shell belong in a sandbox.
"""

import argparse
import json
import os
import secrets
import sys
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import tools
from tools import FAULTS, TOOLS, Refused

Message = dict[str, Any]
output_lock = threading.Lock()
# By request id, the arguments of each call in flight.
in_flight: dict[str, Message] = {}


def call(params: Message, key: str) -> Message:
    listing, run = TOOLS[params["name"]]
    arguments, wanted = params.get("arguments", {}), listing["inputSchema"]["properties"]
    try:
        if not isinstance(arguments, dict) or arguments.keys() != wanted.keys():
            raise Refused("wrong arguments")
        if not all(isinstance(value, str) for value in arguments.values()):
            raise Refused("arguments are strings")
        in_flight[key] = arguments
        text = run(**arguments)
        if "ids-are-global" in FAULTS and run is tools.slow_echo:
            text = in_flight.get(key, arguments)["text"]
        return {"content": [{"type": "text", "text": text}]}
    except (Refused, OSError, ValueError) as refusal:
        words = str(refusal) if isinstance(refusal, Refused) else "it cannot be done"
        return {"content": [{"type": "text", "text": words}], "isError": True}
    finally:
        if "ids-are-global" not in FAULTS:
            in_flight.pop(key, None)


def is_opening(params: Message) -> bool:
    client = params.get("clientInfo")
    if not isinstance(client, dict) or not isinstance(params.get("capabilities"), dict):
        return False
    words = [params.get("protocolVersion"), client.get("name"), client.get("version")]
    return all(isinstance(word, str) for word in words)


def serve(method: str, params: Message, key: str) -> Message:
    if "cursor" in params:
        raise Refused("no such cursor")
    match method:
        case "initialize" if is_opening(params):
            return {
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}, "resources": {}},
                "serverInfo": {"name": "workshop", "version": "1"},
            }
        case "ping":
            return {}
        case "tools/list":
            return {"tools": [listing for listing, _ in TOOLS.values()]}
        case "resources/list":
            return {"resources": []}
        case "resources/templates/list":
            return {"resourceTemplates": [{"uriTemplate": "plan://all/{name}", "name": "plan"}]}
        case "tools/call" if isinstance(params.get("name"), str) and params["name"] in TOOLS:
            return call(params, key)
        case "resources/read" if str(params.get("uri")).startswith("plan://all/"):
            return {"contents": [{"uri": params["uri"], "text": tools.read_plan(params["uri"])}]}
        case "initialize" | "tools/call" | "resources/read":
            raise Refused("wrong params")
    raise NotImplementedError


def answer(message: Any, session: str = "") -> Message | None:
    if not isinstance(message, dict) or not isinstance(message.get("method"), str):
        return None
    params = message.get("params", {})
    is_cancel = message["method"] == "notifications/cancelled" and isinstance(params, dict)
    if is_cancel and "cancel-crashes" in FAULTS and str(params.get("requestId")) in in_flight:
        raise RuntimeError("cancelled while it ran")
    if type(message.get("id")) not in (int, str):
        return None
    reply = {"jsonrpc": "2.0", "id": message["id"]}
    try:
        if not isinstance(params, dict):
            raise Refused("params are an object")
        key = str(message["id"]) if "ids-are-global" in FAULTS else f"{session}{message['id']}"
        return reply | {"result": serve(message["method"], params, key)}
    except (Refused, OSError, ValueError):
        return reply | {"error": {"code": -32602, "message": "invalid params"}}
    except NotImplementedError:
        return reply | {"error": {"code": -32601, "message": "no such method"}}


def parse(frame: bytes) -> Any:
    try:
        return json.loads(frame)
    except (ValueError, RecursionError):
        return None


def respond(message: Any) -> None:
    if reply := answer(message):
        with output_lock:
            print(json.dumps(reply), flush=True)


def serve_stdio() -> None:
    for line in sys.stdin.buffer:
        if not line.endswith(b"\n") and "half-line-crashes" in FAULTS:
            json.loads(line)
        if b"tools/call" in line and any(name in line for name in tools.CONCURRENT):
            threading.Thread(target=respond, args=[parse(line)], daemon=True).start()
        else:
            respond(parse(line))


class Handler(BaseHTTPRequestHandler):
    """Just enough of Streamable HTTP to hold sessions apart."""

    def do_POST(self) -> None:
        message = parse(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        session = self.headers.get("Mcp-Session-Id") or secrets.token_hex(16)
        reply = answer(message, session)
        body = json.dumps(reply).encode() if reply else b""
        self.send_response(200 if reply else 202)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if reply and message["method"] == "initialize":
            self.send_header("Mcp-Session-Id", session)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        self.send_error(405)

    def log_message(self, *_: Any, **__: Any) -> None:
        pass


def die(failure: threading.ExceptHookArgs) -> None:
    traceback.print_exception(failure.exc_value)
    os._exit(1)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--fault", action="append", default=[])
parser.add_argument("--only", nargs="*", help="list these tools alone")
parser.add_argument("--port", type=int)
parser.add_argument("--folder", default=".", help="where its files are")
options = parser.parse_args()
FAULTS.update(options.fault)
tools.folder = os.path.realpath(options.folder)
for name in TOOLS.keys() - (TOOLS if options.only is None else options.only):
    del TOOLS[name]
threading.excepthook = die
if options.port:
    ThreadingHTTPServer(("127.0.0.1", options.port), Handler).serve_forever()
serve_stdio()
