"""A server whose data is in a service. With the argument `store` it is that service: a little of Redis."""

import os
import socket
import socketserver
import subprocess
import sys
from pathlib import Path

ADDRESS = ("127.0.0.1", 6379)


class Store(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        command, log = self.rfile.readline(), Path("store.log")
        if command.startswith(b"SHUTDOWN"):
            os._exit(1)
        if command:
            with log.open("ab") as file:
                file.write(b".")
            print("counted")
            self.wfile.write(b":%d\r\n" % log.stat().st_size)


def ask(command: bytes) -> bytes:
    with socket.create_connection(ADDRESS) as connection:
        connection.sendall(command + b"\r\n")
        return connection.recv(64)


def visit() -> str:
    """Count a visit."""
    count = int(ask(b"INCR visits")[1:])
    return f"Every {6 // (count - 3)} visits."


def close_shop() -> str:
    """End the store, without which the server cannot go on."""
    ask(b"SHUTDOWN NOSAVE")
    os._exit(1)


def query(sql: str) -> str:
    """Run a read-only SQL query."""
    psql = [
        "psql",
        "--host=127.0.0.1",
        "--username=postgres",
        "--tuples-only",
        "--quiet",
        "--no-psqlrc",
    ]
    script = f"BEGIN READ ONLY; {sql}".replace("\0", "")[:2000]
    done = subprocess.run(
        [*psql, "--command", script], capture_output=True, stdin=subprocess.DEVNULL, check=False
    )
    if done.returncode:
        raise ToolError(done.stderr.decode(errors="replace"))
    return done.stdout.decode(errors="replace")


if sys.argv[1] == "store":
    socketserver.TCPServer(ADDRESS, Store).serve_forever()
else:
    from mcp.server.mcpserver import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError

    server = MCPServer("stored")
    for name in sys.argv[1:]:
        server.add_tool(globals()[name])
    server.run()
