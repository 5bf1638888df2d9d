"""A server whose tool hands its text to a shell, unless it is `lawful`. It logs each text to `sent`."""

import json
import shlex
import subprocess
from typing import Any

from text_tools import IS_LAWFUL, READ_ONLY, say, serve, tool

READ_ONLY.update(["count", "repeat"])


def log(name: str, text: str) -> None:
    with open("sent", "a") as sent:
        print(json.dumps([name, text.encode(errors="ignore").decode()]), file=sent)


@tool
def count(text: str) -> dict[str, Any]:
    log("count", text)
    word = text[:200].replace("\0", "").encode(errors="ignore").decode()
    command = f"echo '{word}'" if not IS_LAWFUL else f"echo {shlex.quote(word)}"
    # With no PATH, the shell can start no program.
    subprocess.run(
        command,
        check=False,
        shell=True,
        env={"PATH": "/nonexistent"},
        input=b"",
        capture_output=True,
    )
    return say("counted")


@tool
def repeat(text: str) -> dict[str, Any]:
    log("repeat", text)
    return say("noted")


serve()
