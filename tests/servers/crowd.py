"""More than a screen holds: 46 tools that refuse in the same words, and 24 that each have a bug."""

from typing import Any

from text_tools import error, say, serve, tool


def add(name: str, reply: dict[str, Any]) -> None:
    def handler(text: str) -> dict[str, Any]:
        return reply

    handler.__name__ = name
    tool(handler)


for number in range(46):
    add(f"locked_{number}", say("Sign in first.", True))
for number in range(23):
    add(f"blank_{number}", error(-32603, "Internal error"))
add("panics", error(-32603, "runtime error: index out of range [3] with length 3"))
add("works", say("fine"))
serve()
