#!/usr/bin/env python3
"""Runs Shakedown and other MCP fuzzers on the two library servers, and prints a table for each.

The SDKs come from `.ci/tools`, and the peers from PATH: `cargo install mcp-wallfacer` and
`pip install mcp-fuzzer mcp-toolproof`. Their payloads are not harmless, so the servers are fixed,
and everything runs with no network.
"""

import argparse
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
TOOLS = HERE.parents[1] / "target/ci-tools"
SERVERS = {
    "Python SDK": [str(TOOLS / "bin/python"), "-B", "library.py"],
    "TypeScript SDK": ["node", "library.mjs"],
}
FAULTY_TOOLS = {
    *("loan_note", "title_of", "mean_rating", "initial"),
    *("check_year", "left_on_shelf", "count_pages", "label"),
}
LONGEST_RUN = 600

Findings = set[tuple[str, str]]


@dataclass
class Fuzzer:
    """`command` has default settings, but for a seed and a report. `longer` keeps it busy."""

    command: Callable[[list[str]], list[str]]
    longer: list[str]
    report: str
    findings: Callable[[Any], Findings]


def fuzzers(shakedown: str, seed: str, seconds: int) -> dict[str, Fuzzer]:
    stdio = ["--protocol", "stdio", "--output-dir", "out", "--endpoint"]
    return {
        "shakedown": Fuzzer(
            lambda server: [shakedown, "fuzz", "--seed", seed, "--", *server],
            ["--time", f"{seconds}s"],
            "shakedown-out/report.json",
            lambda report: {(one["tool"], one["check"]) for one in report["findings"]},
        ),
        "mcp-toolproof": Fuzzer(
            lambda server: ["toolproof", "fuzz", "--seed", seed, "--json=out.json", "--", *server],
            ["--examples", "2000"],
            "out.json",
            lambda report: {
                (tool["tool"], one["kind"])
                for tool in report["fuzz"]["tools"]
                for one in tool["findings"]
            },
        ),
        "mcp-wallfacer": Fuzzer(
            lambda _: ["wallfacer", "fuzz", "--seed", seed, "--format", "json"],
            ["--iterations", "25000"],
            "stdout",
            lambda report: {(one["tool"], one["kind"]["type"]) for one in report["findings"]},
        ),
        "mcp-fuzzer": Fuzzer(
            lambda server: [
                "mcp-fuzzer",
                "--mode=tools",
                "--seed",
                seed,
                *stdio,
                shlex.join(server),
            ],
            ["--runs", "2000"],
            "out/findings.json",
            lambda report: {(one["target"], one["category"]) for one in report["findings"]},
        ),
    }


@contextmanager
def run(command: list[str], server: list[str], limit: float) -> Iterator[tuple[Path, float]]:
    """Gives the folder in which it ran, and the seconds that it took."""
    with tempfile.TemporaryDirectory() as name, Path(name, "stdout").open("w") as stdout:
        folder = Path(name)
        for source in HERE.glob("library.*"):
            shutil.copy(source, folder)
        (folder / "node_modules").symlink_to(TOOLS / "node/node_modules")
        target = f"command = {json.dumps(server[0])}\nargs = {json.dumps(server[1:])}"
        (folder / "wallfacer.toml").write_text(f'[target]\nkind = "stdio"\n{target}\n')
        start = time.monotonic()
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={"PATH": os.environ["PATH"], "HOME": name},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            with suppress(subprocess.TimeoutExpired):
                process.wait(limit)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        yield folder, time.monotonic() - start


def findings(fuzzer: Fuzzer, server: list[str]) -> tuple[Findings, dict[str, float], float]:
    """Also, by tool, the seconds until a reproducer was saved, and the seconds of the whole run."""
    start = time.time()
    with run(fuzzer.command(server), server, LONGEST_RUN) as (folder, seconds):
        report, saved = json.loads((folder / fuzzer.report).read_text()), dict[str, float]()
        for one in report["findings"] if fuzzer.report.startswith("shakedown") else []:
            moment = (folder / one["reproducer"]).stat().st_mtime - start
            saved[one["tool"]] = min(moment, saved.get(one["tool"], moment))
        return fuzzer.findings(report), saved, seconds


def calls_a_second(name: str, fuzzer: Fuzzer, server: list[str], limit: int) -> float:
    """Over the whole process. Shakedown's sandbox would discard a log, so its own count is used."""
    is_ours = name == "shakedown"
    server = server if is_ours else ["sh", "-c", f"tee -a input | {shlex.join(server)}"]
    command = fuzzer.command(server)
    end = command.index("--") if "--" in command else len(command)
    command[end:end] = fuzzer.longer
    with run(command, server, LONGEST_RUN if is_ours else limit) as (folder, seconds):
        if not is_ours:
            return (folder / "input").read_bytes().count(b'"tools/call"') / seconds
        tools = json.loads((folder / fuzzer.report).read_text())["stats"]["tools"]
        return float(sum(tool["calls"] for tool in tools.values()) / seconds)


def row(name: str, fuzzer: Fuzzer, server: list[str], limit: int) -> str:
    if not shutil.which(fuzzer.command(server)[0]):
        return f"| {name} | not on PATH | | | | |"
    on_faulty, saved, seconds = findings(fuzzer, [*server, "faulty"])
    on_mended, _, _ = findings(fuzzer, server)
    reported = {tool for tool, _ in on_faulty - on_mended} & FAULTY_TOOLS
    rate = calls_a_second(name, fuzzer, server, limit)
    missed = ", ".join(sorted(FAULTY_TOOLS - reported))
    # A peer's findings are read when its run ends.
    times = ", ".join(f"{tool} {saved.get(tool, seconds):.0f}" for tool in sorted(reported))
    return f"| {name} | {len(reported)} | {seconds:.0f} | {rate:,.0f} | {times} | {missed} |"


def leave_the_network() -> None:
    """Starts this script again where there is none, and refuses to go on if there still is."""
    if "--isolated" not in sys.argv:
        unshare = ["unshare", "--user", "--map-root-user", "--net", "--pid", "--mount-proc"]
        os.execvp("unshare", [*unshare, "--kill-child", sys.executable, *sys.argv, "--isolated"])
    if Path("/proc/net/route").read_text().splitlines()[1:]:
        sys.exit("there is still a network here; run this script without --isolated")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default=str(HERE.parents[1] / "target/release/shakedown"))
    parser.add_argument("--seconds", type=int, default=30, help="for each count of calls")
    parser.add_argument("--seed", default="1")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not os.access(options.binary, os.X_OK):
        sys.exit(f"there is no {options.binary}; run `cargo build --release`, or pass --binary")
    if not TOOLS.exists():
        sys.exit("the SDKs are not installed; run .ci/tools")
    leave_the_network()
    sys.setrecursionlimit(10_000)  # A peer's report holds its deeply nested payloads.
    entered = fuzzers(os.path.abspath(options.binary), options.seed, options.seconds)
    for sdk, server in SERVERS.items():
        print(
            f"\n| {sdk} | Bugs reported | In seconds | Calls a second | Seconds to each | Missed |"
        )
        print("| --- | --- | --- | --- | --- | --- |")
        for name, fuzzer in entered.items():
            print(row(name, fuzzer, server, options.seconds), flush=True)


if __name__ == "__main__":
    main()
