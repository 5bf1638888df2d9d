import json
import os
import queue
import re
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

Json = dict[str, Any]
Lines = queue.Queue[bytes | None]

PLAN: Json = {}


class Fault(Exception):
    """The server did what the finding says it does."""


def shown(text: str) -> str:
    """With nothing in it that a terminal or a CI runner would act on."""
    letters = (one if one.isprintable() else repr(one)[1:-1] for one in text)
    return "".join(letters).replace("##[", "##\\[")


class Server:
    """One process, and all that it has said."""

    def __init__(self, command: list[str]) -> None:
        self.command = command
        self.variables: dict[str, str] = PLAN["environment"]
        self.heard: list[Any] = []
        self.start()

    def start(self) -> None:
        self.is_up = self.has_ended = False
        self.lines: Lines = queue.Queue()
        self.writes: Lines = queue.Queue()
        self.process = subprocess.Popen(
            self.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, **self.variables},
            start_new_session=True,
        )
        in_background(self.read, self.process.stdout, self.lines)
        in_background(self.relay, self.process.stderr)
        in_background(self.write, self.process.stdin, self.writes)

    def read(self, stdout: IO[bytes], lines: Lines) -> None:
        with stdout:
            for line in stdout:
                lines.put(line)
        lines.put(None)

    def relay(self, stderr: IO[bytes]) -> None:
        with stderr, suppress(OSError, ValueError):
            for line in stderr:
                text = f"server: {shown(line.decode(errors='replace').rstrip())}\n"
                # A thread must not hold the lock of `sys.stderr` when Python ends.
                os.write(2, text.encode())

    def write(self, stdin: IO[bytes], writes: Lines) -> None:
        with suppress(OSError), stdin:
            while (data := writes.get()) is not None:
                stdin.write(data)
                stdin.flush()

    def send(self, step: Json, data: bytes) -> None:
        start = 0
        for offset in step.get("split_at", []):
            self.writes.put(data[start:offset])
            time.sleep(0.01)
            start = offset
        self.writes.put(data[start:])

    def wait(self, is_done: Callable[[], bool], seconds: float) -> bool:
        """Listens until `is_done`, and says whether that came in time."""
        deadline = time.monotonic() + seconds
        while not is_done():
            try:
                line = self.lines.get(timeout=max(deadline - time.monotonic(), 0))
            except queue.Empty:
                return False
            if line is None:
                self.has_ended = True
                raise Fault("the server ended")
            self.take(line)
            if time.monotonic() > deadline:
                return is_done()
        return True

    def take(self, line: bytes) -> None:
        # http:
        if not line:
            return
        # http: end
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
            is_message = isinstance(message, dict) and "jsonrpc" in message
            if PLAN.get("only_messages") and not is_message:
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
        data, since = self.data_of(step), len(self.heard) if step.get("send") != [] else 0
        self.send(step, data)
        return self.wait(lambda: self.has_answered(step, since), self.timeout(len(data)))

    def data_of(self, step: Json) -> bytes:
        return b"".join(map(frame, step.get("send", []))) + piece(step.get("bytes", []), self.heard)

    def has_answered(self, step: Json, since: int) -> bool:
        return all(reply_to(one, self.heard[since:]) for one in step.get("await", []))

    def timeout(self, size: int = 0) -> float:
        return float(PLAN["timeout" if self.is_up else "start_timeout"]) * (1 + size / 2**23)

    def restart(self) -> None:
        self.stop()
        self.start()

    def stop(self) -> None:
        with suppress(OSError, AttributeError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()
        self.process.wait()
        self.writes.put(None)


# http:
class Web(Server):
    """A server on Streamable HTTP. With no command, it is the one that runs at the URL."""

    def start(self) -> None:
        import socket
        from urllib.parse import urlsplit

        with socket.create_server(("127.0.0.1", 0)) as free:
            port = str(free.getsockname()[1])
        self.url = urlsplit((os.environ.get("MCP_URL") or PLAN["url"]).replace("{port}", port))
        self.session: str | None = None
        self.is_up = self.has_ended = False
        self.lines, self.writes = queue.Queue(), queue.Queue()
        if self.command:
            self.command = [word.replace("{port}", port) for word in self.command]
            self.variables = {
                name: value.replace("{port}", port) for name, value in self.variables.items()
            }
            super().start()
        deadline = time.monotonic() + PLAN["start_timeout"]
        while self.command and self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection((self.url.hostname, self.url.port)):
                break
            time.sleep(0.02)

    def read(self, stdout: IO[bytes], lines: Lines) -> None:
        with stdout:
            while stdout.read(4096):
                pass
        self.process.wait()
        lines.put(None)

    def restart(self) -> None:
        self.session = None

    def stop(self) -> None:
        if self.command:
            super().stop()

    def send(self, step: Json, data: bytes) -> None:
        in_background(self.post, {"verb": "POST", "headers": {}}, data, {})

    def ask(self, step: Json) -> bool:
        since, requests = len(self.heard), step["requests"]
        bodies = [self.data_of(one)[: -1 if "send" in one else None] for one in requests]
        responses: list[Json] = [{} for _ in requests]
        for work in zip(requests, bodies, responses):
            in_background(self.post, *work)

        def is_done() -> bool:
            if "await" in step and self.has_answered(step, since):
                return True
            is_over = "is_over" if "await" in step else "has_begun"
            return all(one.get(is_over) for one in responses) and self.lines.empty()

        is_stream = all(one["verb"] == "GET" for one in requests) and not step.get("watched")
        self.wait(is_done, 0.3 if is_stream else self.timeout(sum(map(len, bodies))))
        statuses = [one["status"] for one in responses if "status" in one]
        self.heard += statuses if step.get("watched") else []
        return self.has_answered(step, since) if step.get("owed") else bool(statuses)

    def post(self, request: Json, body: bytes, response: Json) -> None:
        from http.client import HTTPConnection, HTTPException, HTTPSConnection

        given = {**PLAN["headers"], "Mcp-Session-Id": self.session, **request["headers"]}
        headers = {name.lower(): (name, value) for name, value in given.items()}
        link = (HTTPSConnection if self.url.scheme == "https" else HTTPConnection)(self.url.netloc)
        style = request.get("body")
        try:
            path = self.url._replace(scheme="", netloc="").geturl() or "/"
            link.putrequest(request["verb"], path, "host" in headers, skip_accept_encoding=True)
            for name, value in headers.values():
                if value is not None:
                    link.putheader(name, piece(value, self.heard))
            if style == "chunked":
                link.putheader("Transfer-Encoding", "chunked")
                body = (b"%x\r\n%s\r\n" % (len(body), body) if body else b"") + b"0\r\n\r\n"
            elif body or request["verb"] == "POST":
                link.putheader("Content-Length", str(len(body)))
            link.endheaders(body[: len(body) // 2])
            time.sleep(0.2 if style == "slow" else 0)
            if style != "truncated":
                with suppress(BrokenPipeError, ConnectionResetError):
                    link.send(body[len(body) // 2 :])
                self.receive(link.getresponse(), request.get("drop_after"), response)
        except ConnectionRefusedError:
            self.lines.put(None)
        except (OSError, HTTPException):
            pass
        link.close()
        response.update(has_begun=True, is_over=True)
        self.lines.put(b"")

    def receive(self, got: Any, drop_after: int | None, response: Json) -> None:
        kind = got.getheader("Content-Type", "").split(";")[0].strip()
        self.session = self.session or got.getheader("Mcp-Session-Id")
        response["status"] = {"status": got.status, "type": kind}
        if kind != "text/event-stream":
            self.lines.put(got.read())
            return
        response["has_begun"] = True
        self.lines.put(b"")
        events, data = 0, b""
        while events != drop_after and (line := got.readline()):
            if line.startswith(b"data:"):
                data += line[5:]
            elif not line.strip():
                self.lines.put(data)
                events, data = events + 1, b""


# http: end
def in_background(work: Callable[..., None], *arguments: Any) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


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
    if isinstance(part, list):
        return b"".join(piece(one, heard) for one in part)
    if "repeat" in part:
        return piece(part["repeat"], heard) * int(part["times"])
    if "hex" in part:
        return bytes.fromhex(part["hex"])
    if "env" in part:
        value = {**os.environ, **PLAN["environment"]}[part["env"]]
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
    carrier = step.get("requests", [step])[0]
    request = carrier["send"][0]
    for page in range(1, 50):
        cursor = look_up(reply_to(request["id"], server.heard), {"at": ["result", "nextCursor"]})
        if not isinstance(cursor, str):
            return
        params = {**request.get("params", {}), "cursor": cursor}
        request = {**request, "id": step["await"][0] * 100 + page, "params": params}
        again = {**carrier, "send": [request], "await": [request["id"]]}
        server.ask({**again, "requests": [again]})


def close(server: Server) -> None:
    server.writes.put(None)
    try:
        server.wait(lambda: False, server.timeout())
    except Fault:
        if not server.has_ended:
            raise
    if PLAN.get("exits") and not server.has_ended:
        raise Fault("the server goes on running after its input is closed")


def play(command: list[str]) -> None:
    kind = Server
    # http:
    kind = Web
    # http: end
    server = kind(command)
    try:
        for step in PLAN["steps"]:
            if "pause" in step:
                server.wait(lambda: False, step["pause"])
            elif "restart" in step:
                server.restart()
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
                server.wait(lambda: False, 0.1)
        check_replies(server.heard)
    finally:
        server.stop()


def fault(command: list[str]) -> str | None:
    """What went wrong, if anything did."""
    command = command or shlex.split(os.environ.get("MCP_SERVER", "")) or PLAN["command"]
    if unset := [name for name in PLAN["needs"] if name not in os.environ]:
        raise OSError(f"set {', '.join(unset)}, which the server needs")
    try:
        for _ in range(PLAN["tries"]):
            play(command)
    except Fault as seen:
        return shown(str(seen))
    return None
