"""Wraps the API at API_URL, on the official Python SDK. With `faulty`, one tool has a bug.

wrapper.mjs is the same server on the TypeScript SDK.
"""

import logging
import os
import sys
from typing import Any
from urllib.parse import quote

import httpx
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

FAULTY = "faulty" in sys.argv

server = MCPServer("wrapper")
client = httpx.AsyncClient(base_url=os.environ["API_URL"])
logging.getLogger("httpx").setLevel(logging.WARNING)


async def request(method: str, path: str, **options: Any) -> Any:
    try:
        return (await client.request(method, path, **options)).raise_for_status().json()
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as cause:
        raise ToolError("The API has failed.") from cause


def path_of(note: str) -> str:
    return f"/notes/n{quote(note, safe='', errors='replace')}"


@server.tool()
async def get_note(note: str) -> str:
    return str(await request("GET", path_of(note)))


@server.tool()
async def find_notes(words: str, limit: int = 10) -> str:
    return str(await request("GET", "/notes", params={"q": words, "limit": limit}))


@server.tool()
async def add_note(title: str, tags: list[str]) -> str:
    tag = tags[0] if FAULTY or tags else ""
    return str(await request("POST", "/notes", json={"title": title, "tag": tag}))


@server.tool()
async def delete_note(note: str) -> str:
    return str(await request("DELETE", path_of(note)))


server.run()
