import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def shakedown(*arguments: str) -> None:
    command = ["shakedown", *arguments, "--", sys.executable, "server.py"]
    subprocess.run(command, cwd=HERE, check=True)


def test_old_findings_stay_fixed() -> None:
    shakedown("replay", "corpus")


def test_a_short_search_finds_nothing() -> None:
    shakedown("fuzz", "--seed", "1", "--cases", "500")
