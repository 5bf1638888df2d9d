"""A server on the official Python SDK that one kind of call ends. Usage: sdk_server.py LOG."""

import os
import sys
import time
from typing import Literal

from mcp.server.mcpserver import MCPServer

server = MCPServer("shelf")


@server.tool()
def search(
    query: str,
    tags: list[str],
    limit: int = 10,
    order: Literal["newest", "oldest"] = "newest",
) -> str:
    """Finds books."""
    if order == "oldest" and len(tags) > 1 and not query.isascii():
        with open(sys.argv[1], "a") as log:
            print(time.time(), file=log)
        os.abort()
    return f"none of {limit} books"


server.run()
