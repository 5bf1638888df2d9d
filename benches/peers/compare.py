#!/usr/bin/env python3
"""Runs Shakedown and other MCP fuzzers on server.py, and prints their tool calls a second.

The peers are taken from PATH: `cargo install mcp-wallfacer`, `pip install mcp-fuzzer mcp-toolproof`.
Their payloads are not harmless, so the server is fixed, and everything runs with no network.
"""

import argparse
import json
import os
import shlex
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from server import TALLY

HERE = Path(__file__).resolve().parent
# For each tool. It takes one tool at a time, and so has to get through them all in about one run.
ITERATIONS = "25000"
CEILING_CALLS = 100_000


def contestants(shakedown: str, server: list[str], tallies: Path) -> dict[str, list[str]]:
    ours = [shakedown, "fuzz", "--seed", "1", "--time", "1h", "--jobs", "1", "--coverage", "off"]
    wallfacer = ["wallfacer", "fuzz", "--seed", "1", "--iterations", ITERATIONS, "--mode"]
    # It makes all the arguments for a tool before it sends any.
    fuzzer = ["mcp-fuzzer", "--mode", "tools", "--seed", "1", "--runs", "2000"]
    fuzzer += ["--protocol", "stdio", "--endpoint", shlex.join(server), "--phase"]
    toolproof = ["toolproof", "fuzz", "--seed", "1", "--examples", "2000", "--", *server]
    return {
        "shakedown": [*ours, "--allow-write", str(tallies), "--", *server],
        **{
            f"mcp-wallfacer {mode}": [*wallfacer, mode]
            for mode in ("conform", "mixed", "adversarial")
        },
        **{f"mcp-fuzzer {phase}": [*fuzzer, phase] for phase in ("realistic", "aggressive")},
        "mcp-toolproof": toolproof,
    }


def read_tallies(tallies: Path) -> list[tuple[int, float, float]]:
    contents = (path.read_bytes() for path in tallies.iterdir())
    every = (TALLY.unpack(content) for content in contents if len(content) == TALLY.size)
    return [tally for tally in every if tally[0]]


def rate(tallies: Path) -> float:
    """From the first call to the last, as the server counted them. Clears the count."""
    counted = read_tallies(tallies)
    shutil.rmtree(tallies)
    tallies.mkdir()
    if not counted:
        return 0.0
    calls, firsts, lasts = zip(*counted, strict=True)
    return float(sum(calls) / max(max(lasts) - min(firsts), 1e-3))


def run(command: list[str], server: list[str], tallies: Path, seconds: float) -> float:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        target = f"command = {json.dumps(server[0])}\nargs = {json.dumps(server[1:])}"
        Path(folder, "wallfacer.toml").write_text(f'[target]\nkind = "stdio"\n{target}\n')
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={"PATH": os.environ["PATH"], "HOME": folder},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            give_up = time.monotonic() + 60
            while (
                process.poll() is None and not read_tallies(tallies) and time.monotonic() < give_up
            ):
                time.sleep(0.05)
            with suppress(subprocess.TimeoutExpired):
                process.wait(seconds)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        measured = rate(tallies)
        if not measured:
            log.seek(0)
            sys.exit(f"{command[0]} called no tool:\n{log.read()[-2000:].decode(errors='replace')}")
        return measured


def ceiling(server: list[str], tallies: Path) -> float:
    params = {"name": "echo_0", "arguments": {"text": "hello"}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    with tempfile.TemporaryFile() as calls:
        calls.write(f"{json.dumps(request)}\n".encode() * CEILING_CALLS)
        calls.seek(0)
        subprocess.run(server, stdin=calls, stdout=subprocess.DEVNULL, check=True)
    return rate(tallies)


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
    parser.add_argument("--seconds", type=float, default=10, help="for each run")
    parser.add_argument("--rounds", type=int, default=3, help="the median of them is shown")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not os.access(options.binary, os.X_OK):
        sys.exit(f"there is no {options.binary}; run `cargo build --release`, or pass --binary")
    leave_the_network()
    with tempfile.TemporaryDirectory() as folder:
        tallies = Path(folder, "tallies")
        tallies.mkdir()
        server = [sys.executable, "-SB", str(HERE / "server.py"), str(tallies)]
        print("| | Tool calls a second |\n| --- | --- |")
        print(f"| The server alone, reading a file | {ceiling(server, tallies):,.0f} |")
        entered = contestants(os.path.abspath(options.binary), server, tallies)
        rounds: dict[str, list[float]] = {name: [] for name in entered}
        # In turn, since the speed of a machine drifts.
        for _ in range(options.rounds):
            for name, command in entered.items():
                if shutil.which(command[0]):
                    rounds[name].append(run(command, server, tallies, options.seconds))
    rates = {name: statistics.median(each) for name, each in rounds.items() if each}
    for name in entered:
        print(f"| {name} | {f'{rates[name]:,.0f}' if name in rates else 'not on PATH'} |")
    ours = rates.pop("shakedown")
    if rates:
        fastest = max(rates, key=lambda name: rates[name])
        print(f"\nShakedown makes {ours / rates[fastest]:.2f} times as many as {fastest}.")


if __name__ == "__main__":
    main()
