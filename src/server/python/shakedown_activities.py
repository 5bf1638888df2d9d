"""In a traced process, records the texts that the server builds and its requests, files, commands and output.

It also gives `shakedown_answers` its hooks.
"""

from __future__ import annotations

import ast
import builtins
import json
import os
import sys
import threading
from contextlib import suppress
from types import FrameType, SimpleNamespace
from typing import Any

from shakedown_environment import FOLDER

LOG, SEAL, TRACE = (os.path.join(FOLDER, name) for name in ("activities", "seal", "trace"))
LONGEST_TEXT, LONGEST_LOG, MOST_FRAMES = 16000, 16 << 20, 40
# A shorter text holds no secret, trace or canary.
SHORTEST_TEXT = 8
HOOKS = "_shakedown_hooks_"
MAKERS_OF_TEXT = {"str", "repr", "format", "join", "dumps", "format_exc", "format_exception"}
# Those of other libraries than `json`, whose own is hooked.
PARSERS = {"loads", "from_json"}
# Each is called on a type, with the value that should have it.
VALIDATORS = {
    "model_validate",
    "model_validate_json",
    "parse_obj",
    "validate_python",
    "validate_json",
}
# An expression of these can be evaluated once more with no effect.
PURE = (
    ast.Name,
    ast.Attribute,
    ast.Subscript,
    ast.Tuple,
    ast.BinOp,
    ast.BitOr,
    ast.Constant,
    ast.Load,
)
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

# The file tells the server's other processes how deeply it is traced.
if depth := os.environ.pop("SHAKEDOWN_TRACE", ""):
    with open(TRACE, "w") as file:
        file.write(depth)
elif os.path.exists(TRACE):
    with open(TRACE) as file:
        depth = file.read()
if depth:
    # Only a traced process pays for this, and the probe's folder is on the path only now.
    import shakedown_answers as answers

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


def record_read(read: dict[str, object]) -> None:
    with suppress(Exception):
        if not getattr(thread, "is_busy", False) and os.fstat(log).st_size < LONGEST_LOG:
            os.write(log, json.dumps({"kind": "answer", "read": read}).encode() + b"\n")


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


def hook(name: str, at: ast.AST, *given: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load())
    return ast.fix_missing_locations(ast.copy_location(ast.Call(function, [*given], []), at))


def with_type(name: str, value: ast.expr, kind: ast.expr | None) -> ast.expr:
    """Passes `value` through a hook, with a function that gives `kind`."""
    is_pure = kind is not None and all(isinstance(part, PURE) for part in ast.walk(kind))
    if not kind or not is_pure or isinstance(value, ast.Starred):
        return value
    no_arguments = ast.arguments([], [], None, [], [], None, [])
    return hook(name, value, value, ast.Lambda(no_arguments, kind))


class ValueWatcher(ast.NodeTransformer):
    """Passes each text that is built, and each value that is returned, awaited or given a type, through a hook."""

    def __init__(self) -> None:
        # The annotation of what the function that is being visited returns.
        self.returns: ast.expr | None = None

    def watched(self, kind: str, value: ast.expr, at: ast.AST) -> ast.expr:
        return hook("value", at, ast.Constant(kind), value) if depth == "all" else value

    def visit(self, node: ast.AST) -> Any:
        # The parts of a format string and the patterns of a `match` must keep their form.
        if isinstance(node, ast.JoinedStr):
            return self.watched("text", node, node)
        if type(node).__name__ == "MatchValue":
            return node
        outer, self.returns = self.returns, getattr(node, "returns", self.returns)
        self.generic_visit(node)
        self.returns = outer
        if isinstance(node, ast.Return) and node.value:
            node.value = with_type("declared", node.value, self.returns)
        if isinstance(node, (ast.Return, ast.Await)) and node.value:
            node.value = self.watched(type(node).__name__.lower(), node.value, node)
        elif isinstance(node, ast.AnnAssign) and node.value:
            node.value = with_type("declared", node.value, node.annotation)
        elif isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Add, ast.Mod)):
            return self.watched("text", node, node)
        elif isinstance(node, ast.Call):
            return self.call(node)
        return node

    def call(self, node: ast.Call) -> ast.expr:
        name, given = getattr(node.func, "attr", getattr(node.func, "id", "")), node.args
        for unpacked in (one for one in node.keywords if one.arg is None):
            unpacked.value = with_type("declared", unpacked.value, node.func)
        if name in VALIDATORS and given:
            given[0] = with_type("declared", given[0], getattr(node.func, "value", None))
        elif name == "cast" and len(given) == 2:
            given[1] = with_type("declared", given[1], given[0])
        elif name == "isinstance" and len(given) == 2:
            given[0] = with_type("tested", given[0], given[1])
        elif name in PARSERS and given and not isinstance(given[0], ast.Starred):
            given[0] = hook("parsing", node, given[0])
            return hook("parsed", node, node)
        return self.watched("text", node, node) if name in MAKERS_OF_TEXT else node


def with_values_watched(tree: ast.Module) -> ast.Module:
    return ValueWatcher().visit(tree) if log else tree


def install() -> None:
    global log
    if not depth:
        return
    log = os.open(LOG, os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def parsing(text: object) -> object:
        thread.text = text
        return text

    answers.install(record_read)
    hooks = SimpleNamespace(value=on_value, declared=answers.declared, tested=answers.tested)
    hooks.parsing, hooks.parsed = parsing, lambda value: answers.parsed(value, thread.text)
    setattr(builtins, HOOKS, hooks)
    if depth != "all":
        sys.addaudithook(answers.watch_clients)
        return
    sys.addaudithook(on_audit)
    usual = sys.stdout.write

    def write(text: str) -> int:
        record("stdout", text)
        return usual(text)

    vars(sys.stdout)["write"] = write
