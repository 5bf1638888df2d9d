"""An asyncio server that is slow to start, and that one kind of call ends. Usage: sleeper.py HABIT LOG.

Each crash is written to LOG, with whether it is that of a forked copy.
"""

import asyncio
import json
import os
import sys
import threading
import time
from pathlib import Path
from typing import Any

HABIT, LOG = sys.argv[1:]
WORDS = {"type": "array", "items": {"type": "string"}, "examples": [["a", "bb", "ccc", "dddd"]]}
SCHEMA = {"type": "object", "properties": {"words": WORDS}, "required": ["words"]}
RESULTS: dict[str, Any] = {
    "initialize": {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "sleeper", "version": "1"},
    },
    "ping": {},
    "tools/list": {"tools": [{"name": "join", "inputSchema": SCHEMA}]},
    "tools/call": {"content": []},
}


def join(words: list[str]) -> None:
    record, notes = Path("crashes/last"), Path("notes")
    if len(words) > 1 and not record.exists() and not notes.read_text():
        with open(LOG, "a") as log:
            print("original" if os.getpid() == IMPORTER else "copy", file=log)
        if HABIT == "creates":
            record.parent.mkdir()
            record.touch()
        elif HABIT == "edits":
            notes.write_text("crashed")
        raise OverflowError("too many words")


async def serve() -> None:
    for line in sys.stdin.buffer:
        try:
            request = json.loads(line)
            answer = {"jsonrpc": "2.0", "id": request["id"]}
        except (ValueError, LookupError, TypeError, RecursionError):
            continue
        try:
            answer["result"] = RESULTS[request["method"]]
            if request["method"] == "tools/call" and request["params"]["name"] == "join":
                join(request["params"]["arguments"]["words"])
        except (LookupError, TypeError):
            answer.pop("result", None)
            answer["error"] = {"code": -32602, "message": "refused"}
        print(json.dumps(answer), file=wire, flush=True)


IMPORTER = os.getpid()
time.sleep(1)
# As some servers do, to keep a stray `print` off the wire.
wire = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
if HABIT == "threads":
    threading.Thread(target=time.sleep, args=[120], daemon=True).start()
asyncio.run(serve())
