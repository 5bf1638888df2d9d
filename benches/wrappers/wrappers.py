#!/usr/bin/env python3
"""Measures a run on two API wrappers against a bare client, and the cost of one finding's triage.

The SDKs come from `.ci/test-tools`.
"""

import argparse
import asyncio
import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
from itertools import count
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
TOOLS = HERE.parents[1] / "target/ci-tools"
SERVERS = {
    "Python": [str(TOOLS / "bin/python"), "-B", "wrapper.py"],
    "TypeScript": ["node", "wrapper.mjs"],
}
IN_FLIGHT, BARE_SECONDS = 16, 4
ANSWER = b'HTTP/1.1 200 OK\r\ncontent-length: 10\r\n\r\n{"id":"1"}'
FAULT = {"call": "add_note", "arguments": {"title": "Shopping for the weekend", "tags": []}}


async def answer_all(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while line := await reader.readline():
        if line == b"\r\n":
            writer.write(ANSWER)


def start_mock() -> str:
    """Gives its URL. It takes requests with no body."""
    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda *_: None)
    mock = loop.run_until_complete(asyncio.start_server(answer_all, "127.0.0.1"))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"http://127.0.0.1:{mock.sockets[0].getsockname()[1]}"


def bare_rate(server: list[str], folder: Path, mock: str) -> float:
    variables, pipe = {"PATH": os.environ["PATH"], "API_URL": mock}, subprocess.PIPE
    with subprocess.Popen(server, cwd=folder, env=variables, stdin=pipe, stdout=pipe) as process:
        requests, replies = process.stdin, process.stdout
        assert requests and replies

        def send(**message: object) -> None:
            os.write(requests.fileno(), json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

        client = {"capabilities": {}, "clientInfo": {"name": "bare", "version": "1"}}
        send(id=0, method="initialize", params={"protocolVersion": "2025-11-25", **client})
        replies.readline()
        send(method="notifications/initialized")
        call, end = {"name": "get_note", "arguments": {"note": "a"}}, time.time() + BARE_SECONDS
        for sent in count(1):
            send(id=sent, method="tools/call", params=call)
            if sent >= IN_FLIGHT:
                assert b'{\\"id' in replies.readline().replace(b"'", b'\\"')
            if time.time() > end:
                break
        process.kill()
    return sent / BARE_SECONDS


def fuzz(binary: str, flags: list[str], server: list[str], folder: Path) -> tuple[Any, float]:
    """The report, and the seconds that the whole process took."""
    api, start = ["--env", "API_URL=https://notes.invalid"], time.time()
    command = [binary, "fuzz", "--seed", "1", "--require-sandbox", *api, *flags, "--", *server]
    subprocess.run(command, cwd=folder, capture_output=True, check=False)
    return json.loads((folder / "shakedown-out/report.json").read_text()), time.time() - start


def triage_cost(binary: str, server: list[str], folder: Path) -> tuple[int, float]:
    """The starts and the seconds from a sighting to its reproducer, in a run with no search."""

    def stats_of(name: str) -> Any:
        (folder / name).mkdir()
        case = {"shakedown": 1, "protocol": "2025-11-25", "steps": [FAULT]}
        (folder / name / "case.json").write_text(json.dumps(case))
        report, _ = fuzz(binary, ["--time", "1ms", "--corpus", name], [*server, name], folder)
        assert len(report["findings"]) == (name == "faulty"), report["findings"]
        return report["stats"]

    faulty, mended = stats_of("faulty"), stats_of("mended")
    # The replay gives a failing case one more start, with the probes, and that makes the sighting.
    return faulty["restarts"] - mended["restarts"] - 1, faulty["triage_seconds"]


def row(name: str, server: list[str], mock: str, options: argparse.Namespace) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for source in HERE.glob("wrapper.*"):
            shutil.copy(source, folder)
        (folder / "node_modules").symlink_to(TOOLS / "node/node_modules")
        bare = bare_rate(server, folder, mock)
        report, seconds = fuzz(options.binary, ["--time", f"{options.seconds}s"], server, folder)
        ours = sum(tool["calls"] for tool in report["stats"]["tools"].values()) / seconds
        starts, triage = triage_cost(options.binary, server, folder)
    return f"| {name} | {bare:,.0f} | {ours:,.0f} | {ours / bare:.0%} | {starts} | {triage:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = HERE.parents[1] / "target/release/shakedown"
    parser.add_argument("--binary", default=str(default), type=os.path.abspath)
    parser.add_argument("--seconds", type=int, default=60, help="the budget of each run")
    options = parser.parse_args()
    if not os.access(options.binary, os.X_OK):
        parser.error(f"there is no {options.binary}; run `cargo build --release`, or pass --binary")
    if not TOOLS.exists():
        parser.error("the SDKs are not installed; run .ci/test-tools")
    print("| SDK | Bare client | Shakedown | Share | Starts for a finding | Seconds for it |")
    print("| --- | --- | --- | --- | --- | --- |")
    mock = start_mock()
    for name, server in SERVERS.items():
        print(row(name, server, mock, options), flush=True)


if __name__ == "__main__":
    main()
