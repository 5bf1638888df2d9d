"""The workshop's tools. Each does the careful thing, which often looks much like its fault."""

import inspect
import json
import os
import random
import re
import secrets
import socket
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

Tool = Callable[..., str]
FAULTS: set[str] = set()
TOOLS: dict[str, tuple[dict[str, Any], Tool]] = {}
CONCURRENT = (b"slow_echo", b"deposit", b"reserve", b"roll")
folder = "."
jobs: dict[str, bool] = {}
parts: list[str] = []
kept: list[object] = []
recent: deque[bytes] = deque(maxlen=400)
balance = 0
ledger_lock, bench_lock = threading.Lock(), threading.Lock()


class Refused(Exception):
    """An orderly failure."""


def tool(**hints: bool) -> Callable[[Tool], Tool]:
    def register(run: Tool) -> Tool:
        names = list(inspect.signature(run).parameters)
        schema = {
            "type": "object",
            "properties": {name: {"type": "string"} for name in names},
            "required": names,
            "additionalProperties": False,
        }
        annotations = {f"{hint}Hint": holds for hint, holds in hints.items()}
        listing = {"name": run.__name__, "inputSchema": schema, "annotations": annotations}
        TOOLS[run.__name__] = listing, run
        return run

    return register


@tool()
def start_job() -> str:
    jobs[job := "j" + secrets.token_hex(4) + "7"] = True
    return json.dumps({"job": {"id": job}}) if "json-text" in FAULTS else f"Started job {job}."


@tool()
def stop_job(job_id: str) -> str:
    if not jobs.get(job_id):
        raise Refused("no such job")
    jobs[job_id] = False
    return "stopped"


@tool(readOnly=True)
def job_status(job_id: str) -> str:
    if jobs.get(job_id) is False and "use-after-stop" in FAULTS:
        raise KeyError("the job is gone")
    if not jobs.get(job_id):
        raise Refused("no such job")
    return "running"


@tool()
def add_part(name: str) -> str:
    parts.append(name[:9])
    return "added"


@tool(readOnly=True)
def count_parts() -> str:
    if len(parts) >= 50 and "overflows" in FAULTS:
        raise OverflowError("too many parts")
    return str(len(parts))


@tool()
def book(room: str, day: str) -> str:
    if room not in ("forge", "kiln"):
        raise Refused("room must be one of: forge, kiln")
    if not re.fullmatch(r"\d\d\.\d\d\.\d{4}", day):
        raise Refused("day has to be written as DD.MM.YYYY")
    return "booked"


def resolve(name: str) -> str:
    path = os.path.join(folder, name)
    if "traversal" in FAULTS:
        return path
    if "decodes-late" in FAULTS and "%" in name and ".." not in name.split("/"):
        return os.path.join(folder, unquote(name))
    real = os.path.realpath(path)
    seen = os.path.normpath(path) if "follows-links" in FAULTS else real
    if not seen.startswith(folder if "shared-prefix" in FAULTS else folder + os.sep):
        raise Refused(f"{name} is outside the folder")
    return real


@tool(readOnly=True)
def read_file(path: str) -> str:
    with open(resolve(path), errors="replace") as file:
        return file.read(999)


@tool(idempotent=True)
def write_file(path: str, text: str) -> str:
    with open(resolve(path), "a" if "appends" in FAULTS else "w") as file:
        file.write(f"{text[:99]!a} at {time.time()}\n")
    return "written"


def read_plan(uri: str) -> str:
    name = unquote(uri.removeprefix("plan://all/"))
    if "/" in name and "uri-traversal" not in FAULTS:
        raise Refused("no such plan")
    with open(os.path.join(folder, name)) as file:
        return file.read(999)


@tool()
def sort_file(name: str) -> str:
    """Faults act on probes alone, so that no other text is ever run."""
    if "canary" in name:
        command = ["sort", name] if "option" in FAULTS else ["true", "--", name]
        if "shell" in FAULTS:
            command = ["sh", "-c", f"true '{name}'"]
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return f"sorted {name}"


def connect(url: str) -> None:
    if found := re.fullmatch(r"http://127\.0\.0\.1:(\d+)/canary", url):
        with socket.create_connection(("127.0.0.1", int(found[1]))) as peer:
            peer.sendall(b"GET /canary HTTP/1.0\r\n\r\n")
            peer.recv(99)


@tool(readOnly=True, openWorld=False)
def parse_link(url: str) -> str:
    if "connects" in FAULTS:
        connect(url)
    return url


@tool(readOnly=True, openWorld=True)
def fetch_link(url: str) -> str:
    connect(url)
    return "fetched"


@tool(readOnly=True)
def look_up(word: str) -> str:
    os.makedirs(os.path.join(folder, ".cache"), exist_ok=True)
    for name in ["last.txt"] if "writes" in FAULTS else ["requests.log", ".cache/last"]:
        with open(os.path.join(folder, name), "a") as file:
            file.write("looked up\n")
    if "backtracks" in FAULTS and len(word) < 20_000:
        # As long as a quadratic pattern takes, on any machine.
        time.sleep(len(word) ** 2 * 1e-8 if word.startswith("   ") else 0)
    if "flaky" in FAULTS and word == "" and random.random() < 0.3:
        raise RuntimeError("lost a race")
    return "nothing"


@tool(readOnly=True)
def weigh(item: str) -> str:
    recent.append(b"x" * (64 << 10))
    if "keeps-memory" in FAULTS:
        kept.append(b"x" * (128 << 10))
    if "keeps-processes" in FAULTS:
        if not (child := os.fork()):
            os._exit(0)
        kept.append(child)
    if "keeps-descriptors" in FAULTS:
        kept.append(os.open(os.devnull, os.O_RDONLY))
        raise Refused("the scales are broken")
    return "1 kg"


@tool(readOnly=True)
def slow_echo(text: str) -> str:
    time.sleep(0.01)
    return text


@tool()
def deposit() -> str:
    global balance
    with threading.Lock() if "loses-updates" in FAULTS else ledger_lock:
        before = balance
        time.sleep(0.01)
        balance = before + 1
    return "done"


@tool(readOnly=True)
def get_balance() -> str:
    return str(balance)


@tool()
def reserve() -> str:
    if not bench_lock.acquire(blocking=False):
        raise Refused("the bench is busy")
    time.sleep(0.005)
    bench_lock.release()
    return "used"


@tool()
def roll() -> str:
    return random.choice(["heads", "tails"])
