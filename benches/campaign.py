"""Measures a long campaign, and what more jobs gain, on the tests' warehouse server. Linux only.

python3 benches/campaign.py night --minutes 30
python3 benches/campaign.py jobs
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SERVER = [sys.executable, "-SB", str(ROOT / "tests/servers/warehouse.py")]


def mebibytes(process: int, field: str) -> float:
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith(field)), 0)


def fuzz(binary: str, flags: list[str], server: list[str]) -> tuple[Any, list[tuple[float, float]]]:
    """The report, and Shakedown's own resident and peak memory for each second."""
    with tempfile.TemporaryDirectory() as folder:
        command = [binary, "fuzz", "--seed", "1", *flags, "--", *SERVER, *server]
        run, memory = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL), []
        while run.poll() is None:
            memory.append((mebibytes(run.pid, "VmRSS"), mebibytes(run.pid, "VmHWM")))
            time.sleep(1)
        size = sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())
        print(f"on disk: {size / 1024:.0f} KiB")
        return json.loads(Path(folder, "shakedown-out/report.json").read_text()), memory


def night(binary: str, minutes: int, wait: str) -> None:
    report, memory = fuzz(binary, ["--time", f"{minutes}m"], ["--wait", wait])
    print(f"{report['campaign']['jobs']} jobs; peak {max(peak for _, peak in memory):.0f} MiB")
    stretch = minutes * 10
    for start in range(0, minutes * 60, stretch):
        samples = [one for one in report["timeline"] if start <= one["seconds"] <= start + stretch]
        requests, seconds = (samples[-1][key] - samples[0][key] for key in ("requests", "seconds"))
        resident = median(now for now, _ in memory[start : start + stretch])
        print(f"from {start:5} s: {requests / seconds:6.0f} requests/s, median {resident:.1f} MiB")
    for finding in report["findings"]:
        print(f"{finding['id']}, seen {finding['sightings']} times: {finding['title']}")


def jobs(binary: str, minutes: int, wait: str) -> None:
    requests = []
    for count in ("1", "4"):
        flags = ["--time", f"{minutes}m", "--jobs", count]
        requests.append(
            fuzz(binary, flags, ["--fix", "all", "--wait", wait])[0]["stats"]["requests"]
        )
    print(f"one job {requests[0]}, four {requests[1]}: {requests[1] / requests[0]:.2f} times")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("what", choices=["night", "jobs"])
parser.add_argument("--binary", type=Path, default=ROOT / "target/release/shakedown")
parser.add_argument("--minutes", type=int, default=1)
parser.add_argument("--wait", default="0.01", help="seconds that the server takes for each reply")
options = parser.parse_args()
measure = night if options.what == "night" else jobs
measure(str(options.binary.resolve()), options.minutes, options.wait)
