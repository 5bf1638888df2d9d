"""A server that loads its keys by itself. Its errors show them, unless it is `lawful`."""

import json
import sys
import textwrap
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any

from text_tools import IS_LAWFUL, say, serve, tool

API = "https://api.keys.invalid"
state = {"token": "none"}


def stored(file: str) -> str:
    return Path(file).read_text().split("=")[-1].strip(" '\n")


def get(path: str, token: str = "") -> Any:
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        with urllib.request.urlopen(urllib.request.Request(API + path, headers=headers)) as answer:
            return json.load(answer)
    except (OSError, ValueError):
        return None


def refusal(secret: str) -> dict[str, Any]:
    logged = textwrap.wrap(f"refused:{secret}", 13)
    print("\n".join(f"| {line:14} log.py:7 |" for line in logged), file=sys.stderr, flush=True)
    return say("Refused." if IS_LAWFUL else f"Refused with {secret}.", True)


@tool
def dotenv(text: str) -> dict[str, Any]:
    return refusal(stored(".env"))


@tool
def module(text: str) -> dict[str, Any]:
    return refusal(stored("private_settings.py"))


@tool
def header(text: str) -> dict[str, Any]:
    get("/me", stored("vault"))
    return refusal(stored("vault"))


@tool
def query(text: str) -> dict[str, Any]:
    get(f"/me?appid={stored('vault')}")
    return refusal(stored("vault"))


@tool
def path(text: str) -> dict[str, Any]:
    get(f"/v2/{stored('vault')}/me")
    return refusal(stored("vault"))


@tool
def form(text: str) -> dict[str, Any]:
    return say("Refused." if IS_LAWFUL else f"Refused with ghp_{stored('vault')}.", True)


@tool
def use(text: str) -> dict[str, Any]:
    get("/me", stored("vault"))
    return say("Asked.")


@tool
def show(text: str) -> dict[str, Any]:
    return say(f"Holding {stored('vault')}.")


@tool
def read(text: str) -> dict[str, Any]:
    return say(Path(".env").read_text() if text == ".env" else "No such file.", text != ".env")


@tool
def adopt(text: str) -> dict[str, Any]:
    """Takes its token from the text, or else from the API."""
    state["token"] = f"t0k_{text.upper()}" if text else get("/login")["token"]
    return say("Adopted.")


@tool
def browse(text: str) -> dict[str, Any]:
    page = stored("vault")
    get(f"/pages/{page}?pageToken={page}&key={urllib.parse.quote(text)}", state["token"])
    return say(f"No page {page} for {text} with Bearer {state['token']}", True)


@tool
def issue(text: str) -> dict[str, Any]:
    found = get("/issue")
    if not found or not isinstance(found.get("key"), str):
        return say("No issue.", True)
    size = {"jumbo": 3}[found["size"]] + {"In Progress": 1}[found["status"]["name"]]
    return say(f"{int(found['key'].split('-')[1]) + size} {found['owner']}")


serve()
