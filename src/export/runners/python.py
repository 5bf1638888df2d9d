import json
import os
import queue
import re
import shlex
import signal
import subprocess
import threading
import time
from contextlib import suppress
from typing import Any

Json = dict[str, Any]

PLAN: Json = {}


class Fault(Exception):
    """The server did what the finding says it does."""


class Server:
    """One process, and all that it has said."""

    def __init__(self, command: list[str], heard: list[Any]) -> None:
        self.heard, self.is_up, self.has_ended = heard, False, False
        self.lines: queue.Queue[bytes | None] = queue.Queue()
        self.writes: queue.Queue[bytes | None] = queue.Queue()
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **PLAN.get("environment", {})},
            start_new_session=True,
        )
        for work in (self.read, self.write):
            threading.Thread(target=work, daemon=True).start()

    def read(self) -> None:
        for line in self.process.stdout or []:
            self.lines.put(line)
        self.lines.put(None)

    def write(self) -> None:
        assert self.process.stdin
        with suppress(OSError), self.process.stdin as stdin:
            while (data := self.writes.get()) is not None:
                stdin.write(data)
                stdin.flush()

    def send(self, step: Json, data: bytes) -> None:
        start = 0
        for offset in step.get("split_at", []):
            self.writes.put(data[start:offset])
            time.sleep(0.01)
            start = offset
        self.writes.put(data[start:])

    def wait(self, ids: list[Any] | None, seconds: float, since: int = 0) -> bool:
        """Listens until each of `ids` has a reply, and says whether it has."""
        deadline = time.monotonic() + seconds
        while ids is None or any(reply_to(one, self.heard[since:]) is None for one in ids):
            try:
                line = self.lines.get(timeout=max(deadline - time.monotonic(), 0))
            except queue.Empty:
                return False
            if line is None:
                self.has_ended = True
                raise Fault("the server ended")
            self.take(line)
            if time.monotonic() > deadline:
                return False
        return True

    def take(self, line: bytes) -> None:
        text = line.decode(errors="replace")
        for words in PLAN.get("never_sent", []):
            if words.lower() in text.lower():
                raise Fault(f"the server sent {words!r} in: {text[:300]!r}")
        try:
            parsed = json.loads(line.decode() if PLAN.get("only_messages") else text)
        except RecursionError:
            return
        except ValueError:
            parsed = None
        for message in parsed if isinstance(parsed, list) else [parsed]:
            if not isinstance(message, dict) or "jsonrpc" not in message:
                if PLAN.get("only_messages"):
                    raise Fault(f"the server wrote what is not a message in UTF-8: {line[:300]!r}")
            if isinstance(message, dict):
                self.heard.append(message)
                self.is_up |= "method" not in message
                if "method" in message and "id" in message:
                    self.decline(message)

    def decline(self, request: Json) -> None:
        error = {"error": {"code": -32601, "message": "not offered"}}
        answer = {"result": {}} if request["method"] == "ping" else error
        self.send({}, frame({"jsonrpc": "2.0", "id": request["id"], **answer}))

    def ask(self, step: Json) -> bool:
        data = b"".join(map(frame, step.get("send", [])))
        data += b"".join(piece(part, self.heard) for part in step.get("bytes", []))
        since = len(self.heard)
        self.send(step, data)
        seconds = PLAN["timeout" if self.is_up else "start_timeout"] * (1 + len(data) / 2**23)
        return self.wait(step.get("await", []), seconds, since)

    def stop(self) -> None:
        with suppress(OSError, AttributeError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()
        self.writes.put(None)


def frame(message: Any) -> bytes:
    text = json.dumps(message, separators=(",", ":"), ensure_ascii=False)
    return text.encode(errors="backslashreplace") + b"\n"


def reply_to(request: Any, heard: list[Any]) -> Any:
    replies = (one for one in reversed(heard) if "method" not in one)
    return next((reply for reply in replies if reply.get("id") == request), None)


def look_up(value: Any, part: Json) -> Any:
    """Follows a path into a reply, also through JSON text, and then takes the word after a text."""
    try:
        for key in part["at"]:
            value = json.loads(value) if isinstance(value, str) else value
            value = value[int(key) if isinstance(value, list) else key]
        if "after" in part:
            value = re.findall(PLAN["word"], value.split(part["after"], 1)[1])[0]
            return int(value) if re.fullmatch("0|[1-9][0-9]*", value) else value
    except (LookupError, TypeError, ValueError, AttributeError):
        return None
    return value


def piece(part: Any, heard: list[Any]) -> bytes:
    if isinstance(part, str):
        return part.encode()
    if "repeat" in part:
        return piece(part["repeat"], heard) * part["times"]
    if "hex" in part:
        return bytes.fromhex(part["hex"])
    if "env" in part:
        value = os.environ[part["env"]]
    else:
        value = look_up(reply_to(part["reply"], heard), part)
    if part["as"] == "json" or not isinstance(value, str):
        return frame(value)[:-1]
    return frame(value)[1:-2] if part["as"] == "quoted" else value.encode()


def is_like(pattern: Any, value: Any) -> bool:
    if isinstance(pattern, dict) and isinstance(value, dict):
        return pattern.keys() == value.keys() and all(is_like(pattern[k], value[k]) for k in value)
    if isinstance(pattern, list) and isinstance(value, list):
        return len(pattern) == len(value) and all(map(is_like, pattern, value))
    is_same = pattern == value and isinstance(pattern, bool) == isinstance(value, bool)
    return is_same or pattern == "<any>"


def check_replies(heard: list[Any]) -> None:
    wrong = PLAN.get("wrong", [])
    if any("method" in one and one["method"] not in PLAN.get("methods", []) for one in heard):
        return
    counts = [sum(is_like(one["like"], message) for message in heard) for one in wrong]
    if wrong and all(count >= wrong[at]["times"] for at, count in enumerate(counts)):
        raise Fault(f"the server still sends {json.dumps(wrong[0]['like'])[:300]}")


def turn_pages(server: Server, step: Json) -> None:
    request = step["send"][0]
    for page in range(1, 50):
        cursor = look_up(reply_to(request["id"], server.heard), {"at": ["result", "nextCursor"]})
        if not isinstance(cursor, str):
            return
        params = {**request.get("params", {}), "cursor": cursor}
        request = {**request, "id": step["await"][0] * 100 + page, "params": params}
        server.ask({**step, "send": [request], "await": [request["id"]]})


def close(server: Server) -> None:
    server.writes.put(None)
    try:
        server.wait(None, PLAN["timeout"] if server.is_up else PLAN["start_timeout"])
    except Fault:
        if not server.has_ended:
            raise
    if PLAN.get("exits") and not server.has_ended:
        raise Fault("the server goes on running after its input is closed")


def play(command: list[str]) -> None:
    heard: list[Any] = []
    server = Server(command, heard)
    try:
        for step in PLAN["steps"]:
            if "pause" in step:
                server.wait(None, step["pause"])
            elif "restart" in step:
                server.stop()
                server = Server(command, heard)
            elif "close" in step:
                close(server)
                break
            elif not server.ask(step) and step.get("owed"):
                raise Fault(f"no reply to request {step['await']}")
            elif step.get("pages"):
                turn_pages(server, step)
        else:
            for probes in PLAN["probes"]:
                if not any(map(server.ask, probes)):
                    raise Fault("the server stopped answering")
                server.wait(None, 0.1)
        check_replies(heard)
    finally:
        server.stop()


def fault(command: list[str]) -> str | None:
    """What went wrong, if anything did."""
    command = command or shlex.split(os.environ.get("MCP_SERVER", "")) or PLAN["command"]
    try:
        for _ in range(PLAN["tries"]):
            play(command)
    except Fault as shown:
        return str(shown)
    return None
