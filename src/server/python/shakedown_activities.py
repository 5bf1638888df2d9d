"""In a traced process, records the texts that the server builds and its requests, files, commands and output."""

from __future__ import annotations

import ast
import builtins
import json
import os
import sys
import threading
from contextlib import suppress
from types import FrameType
from typing import Any

from shakedown_environment import FOLDER

LOG, SEAL, TRACE = (os.path.join(FOLDER, name) for name in ("activities", "seal", "trace"))
LONGEST_TEXT, LONGEST_LOG, MOST_FRAMES = 16000, 16 << 20, 40
# A shorter text holds no secret, trace or canary.
SHORTEST_TEXT = 8
HOOK = "_shakedown_activity_"
MAKERS_OF_TEXT = {"str", "repr", "format", "join", "dumps", "format_exc", "format_exception"}
# By the audit event, its kind and how many of its arguments describe it.
AUDITED = {
    "open": ("read", 1),
    "os.listdir": ("read", 1),
    "os.scandir": ("read", 1),
    "glob.glob": ("read", 1),
    "sqlite3.connect": ("read", 1),
    "os.mkdir": ("write", 1),
    "os.remove": ("write", 1),
    "os.rename": ("write", 2),
    "os.rmdir": ("write", 1),
    "shutil.copyfile": ("write", 2),
    "shutil.rmtree": ("write", 1),
    "os.system": ("spawn", 1),
    "os.posix_spawn": ("spawn", 2),
    "subprocess.Popen": ("spawn", 2),
    "socket.connect": ("request", 2),
    "http.client.send": ("request", 2),
}

log = 0
thread = threading.local()


def record(kind: str, subject: object) -> None:
    if getattr(thread, "is_busy", False):
        return
    thread.is_busy = True
    with suppress(Exception):
        # Output is a fault also while the server starts.
        if (kind == "stdout" or os.path.exists(SEAL)) and os.fstat(log).st_size < LONGEST_LOG:
            text = str(subject)[:LONGEST_TEXT].encode(errors="replace").decode()
            activity = {"kind": kind, "text": text, "frames": frames_from(sys._getframe(2))}
            os.write(log, json.dumps(activity).encode() + b"\n")
    thread.is_busy = False


def frames_from(frame: FrameType | None) -> list[dict[str, object]]:
    frames: list[dict[str, object]] = []
    while frame and len(frames) < MOST_FRAMES:
        file = frame.f_code.co_filename
        file = file if file.startswith("<") else os.path.abspath(file)
        frames.append({"file": file, "line": frame.f_lineno, "function": frame.f_code.co_name})
        frame = frame.f_back
    return frames


def on_value(kind: str, value: object) -> object:
    if kind == "await":
        record(kind, "")
    elif type(value) in (dict, list) or (type(value) is str and len(value) >= SHORTEST_TEXT):
        record(kind, value)
    return value


def on_audit(event: str, given: tuple[Any, ...]) -> None:
    if event in AUDITED:
        kind, count = AUDITED[event]
        is_write = event == "open" and given[2] & (os.O_WRONLY | os.O_RDWR)
        record("write" if is_write else kind, given[:count])


class ValueWatcher(ast.NodeTransformer):
    """Passes each text that is built, and each value that is returned or awaited, through the hook."""

    def watched(self, kind: str, value: ast.expr, at: ast.AST) -> ast.expr:
        call = ast.Call(ast.Name(HOOK, ast.Load()), [ast.Constant(kind), value], [])
        return ast.fix_missing_locations(ast.copy_location(call, at))

    def visit(self, node: ast.AST) -> Any:
        # The parts of a format string and the patterns of a `match` must keep their form.
        if isinstance(node, ast.JoinedStr):
            return self.watched("text", node, node)
        if type(node).__name__ == "MatchValue":
            return node
        self.generic_visit(node)
        if isinstance(node, (ast.Return, ast.Await)) and node.value:
            node.value = self.watched(type(node).__name__.lower(), node.value, node)
        elif isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Add, ast.Mod)):
            return self.watched("text", node, node)
        elif isinstance(node, ast.Call):
            name = getattr(node.func, "attr", getattr(node.func, "id", ""))
            return self.watched("text", node, node) if name in MAKERS_OF_TEXT else node
        return node


def with_values_watched(tree: ast.Module) -> ast.Module:
    return ValueWatcher().visit(tree) if log else tree


def install() -> None:
    """The file tells the server's other processes that it is traced."""
    global log
    if os.environ.pop("SHAKEDOWN_TRACE", None):
        open(TRACE, "w").close()
    if not os.path.exists(TRACE):
        return
    log = os.open(LOG, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    setattr(builtins, HOOK, on_value)
    sys.addaudithook(on_audit)
    usual = sys.stdout.write

    def write(text: str) -> int:
        record("stdout", text)
        return usual(text)

    vars(sys.stdout)["write"] = write
