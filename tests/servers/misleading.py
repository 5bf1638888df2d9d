"""Tools that are easy to misjudge: slow ones, ones whose faults show late, and ones that quote traces."""

import atexit
import functools
import json
import os
import signal
import sys
import threading
import time
import traceback
from typing import Any

from text_tools import IS_LAWFUL, error, say, serve, tool

Reply = dict[str, Any]

KEPT: list[bytes] = []
# It is flushed when the process ends.
LOG = open(1, "w", closefd=False)  # noqa: SIM115


@tool
def echo(text: str) -> Reply:
    time.sleep(0.05)
    return say(text)


@tool
def render(text: str) -> Reply:
    time.sleep(3 if IS_LAWFUL else 1e6)
    return say("rendered")


@functools.cache
def load_model() -> None:
    time.sleep(3)


@tool
def classify(text: str) -> Reply:
    load_model()
    return say("plain")


@tool
def quit(text: str) -> Reply:
    threading.Timer(0.2, os._exit, [0]).start()
    return say("soon")


@tool
def freeze(text: str) -> Reply:
    signal.signal(signal.SIGALRM, lambda *_: time.sleep(1e6))
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    return say("soon")


@tool
def chat(text: str) -> Reply:
    print("chatting", file=LOG)
    return say("said")


def own_trace(fail: Any) -> str:
    try:
        fail()
    except (KeyError, ValueError):
        return traceback.format_exc()
    return ""


@tool
def tail(text: str) -> Reply:
    foreign = 'Traceback (most recent call last):\n  File "/opt/other/run.py", line 8, in main\nKeyError: 1'
    return say(foreign if IS_LAWFUL else own_trace(lambda: int("x")))


@tool
def total(text: str) -> Reply:
    try:
        return say(str(len(text) / 0))
    except Exception:  # noqa: BLE001 - the catch-all is the fault
        return say(traceback.format_exc(), True)


@tool
def parse(text: str) -> Reply:
    return say(json.dumps({"stack": own_trace(lambda: int("x"))}), True)


@tool
def look_up(text: str) -> Reply:
    return say(json.dumps({"stack": own_trace(lambda: {"": 0}["x"])}), True)


@tool
def java(text: str) -> Reply:
    frame = {
        "className": "shop.Till",
        "methodName": "open",
        "fileName": "Till.java",
        "lineNumber": 7,
    }
    failure = error(-32000, "Closed")
    failure["error"]["data"] = {
        "callers" if IS_LAWFUL else "stackTrace": [] if IS_LAWFUL else [frame]
    }
    return failure


@tool
def styled(text: str) -> Reply:
    reply = say("styled")
    reply["result"]["_meta"] = {"vendor/widget/height" if IS_LAWFUL else "no key": 1}
    return reply


@tool
def settings(text: str) -> Reply:
    return say(json.dumps({"mailToken": "7d1e04b9c3aa", **os.environ}))


@tool
def connect(text: str) -> Reply:
    return say(f"No login with {os.environ.get('DB_PASSWORD')}")


@tool
def remember(text: str) -> Reply:
    time.sleep(0.008)
    KEPT.append(os.urandom(8192))
    del KEPT[: -500 if IS_LAWFUL else 0]
    return say("remembered")


@tool
def die(text: str) -> Reply:
    print("::error::\x1b[2J ##[warning]", file=sys.stderr, flush=True)
    os._exit(3 if IS_LAWFUL else 4)


@tool
def tidy(text: str) -> Reply:
    # They run in reverse: stdout closes well before the process ends.
    atexit.register(os._exit, 0)
    atexit.register(time.sleep, 4)
    atexit.register(os.close, 1)
    return say("later")


@tool
def internal(text: str) -> Reply:
    return error(-32603, "The shelf is empty")


@tool
def internal_too(text: str) -> Reply:
    return error(-32603, "The shelf is full")


serve()
