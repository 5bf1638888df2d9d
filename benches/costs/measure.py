"""Measures what a run costs. Linux only.

measure.py load -- COMMAND   how busy a server is kept, and Shakedown's own share of a core
measure.py crash PYTHON      from a crash to its reproducer; PYTHON has the `mcp` package
measure.py scale             time and memory for ten times the tools, and ten times the cases
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parent
PERIOD = 0.1
SEEDS = range(1, 6)


@contextmanager
def fuzzing(
    binary: Path, flags: list[str], server: list[str]
) -> Iterator[tuple[subprocess.Popen[bytes], Path]]:
    with tempfile.TemporaryDirectory() as folder:
        command = [str(binary), "fuzz", "--jobs", "1", *flags, "--", *server]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet) as run:
            yield run, Path(folder, "shakedown-out/report.json")


def threads_below(process: int) -> Iterator[Path]:
    with suppress(OSError):
        for thread in Path(f"/proc/{process}/task").iterdir():
            yield thread
            for child in (thread / "children").read_text().split():
                yield from threads_below(int(child))


def load(binary: Path, server: list[str], seconds: int) -> None:
    """A period counts as busy for at most its length, however many servers ran in it."""
    seen: dict[Path, int] = {}
    ours = busy = 0.0
    with fuzzing(binary, ["--seed", "1", "--time", f"{seconds}s"], server) as (run, report):
        start = last = time.monotonic()
        while run.poll() is None:
            time.sleep(PERIOD)
            theirs = 0.0
            for thread in threads_below(run.pid):
                with suppress(OSError):
                    total = int((thread / "schedstat").read_text().split()[0])
                    ran, seen[thread] = max(total - seen.get(thread, 0), 0) / 1e9, total
                    if (thread / "exe").resolve() == binary:
                        ours += ran
                    else:
                        theirs += ran
            now = time.monotonic()
            busy, last = busy + min(theirs, now - last), now
        requests = json.loads(report.read_text())["stats"]["requests"]
    length = last - start
    print(f"{requests} requests in {length:.0f} s")
    print(f"the server was busy {busy / length:.1%}; Shakedown used {ours / length:.1%} of a core")


def crash(binary: Path, python: str) -> None:
    times = []
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "crashes")
            flags = ["--seed", str(seed), "--time", "2m", "--fail-fast", "--allow-write", folder]
            server = [python, str(HERE / "sdk_server.py"), str(log)]
            with fuzzing(binary, flags, server) as (run, report):
                run.wait()
                moments = log.read_text().split()
                times.append(time.time() - float(moments[0]))
                findings = json.loads(report.read_text())["findings"]
                finding = next(one for one in findings if one["kind"] == "crash")
                steps = json.loads(Path(finding["reproducer"]).read_text())["steps"]
        print(f"seed {seed}: {times[-1]:.1f} s, {len(moments)} crashes: {json.dumps(steps)}")
    print(f"median {median(times):.1f} s, longest {max(times):.1f} s")


def peak_mebibytes(process: int) -> float:
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM")), 0)


def scale(binary: Path) -> None:
    print("| Tools | Cases | Seconds | Peak MiB |\n| --- | --- | --- | --- |")
    for tools, cases in [(10, 20_000), (100, 20_000), (1000, 20_000), (10, 200_000)]:
        server = [sys.executable, "-SB", str(HERE / "many_tools.py"), str(tools)]
        start, peak = time.monotonic(), 0.0
        with fuzzing(binary, ["--seed", "1", "--cases", str(cases)], server) as (run, _):
            while run.poll() is None:
                peak = max(peak, peak_mebibytes(run.pid))
                time.sleep(PERIOD / 5)
        print(f"| {tools:,} | {cases:,} | {time.monotonic() - start:.1f} | {peak:.0f} |")


def main() -> None:
    raw = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=raw)
    parser.add_argument("what", choices=["load", "crash", "scale"])
    parser.add_argument("command", nargs="*")
    parser.add_argument("--binary", type=Path, default=HERE.parents[1] / "target/release/shakedown")
    parser.add_argument("--seconds", type=int, default=60, help="for load")
    options = parser.parse_intermixed_args()
    binary = options.binary.resolve()
    if not os.access(binary, os.X_OK):
        parser.error(f"there is no {binary}; run `cargo build --release`, or pass --binary")
    if options.what == "scale":
        scale(binary)
    elif not options.command:
        parser.error(f"{options.what} needs a command")
    elif options.what == "load":
        load(binary, options.command, options.seconds)
    else:
        crash(binary, options.command[0])


if __name__ == "__main__":
    main()
