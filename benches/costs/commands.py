#!/usr/bin/env python3
"""Times each command on a TypeScript server of the usual size, and on one of ten times that.

The SDK comes from `.ci/test-tools`.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLS, TOOLS_PER_FAULT, VALUES, SHARDS = 20, 5, 10_000, 4
SERVER = ["--", "node", "server.mjs"]
HEAD = """
import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";
const say = (text) => ({ content: [{ type: "text", text }] });
const shape = { title: z.string(), tags: z.array(z.string()) };
function made() {
const server = new McpServer({ name: "sized", version: "1.0.0" });
"""
TAIL = """
return server;
}
const sessions = new Map();
async function route(request, response) {
  let transport = sessions.get(request.headers["mcp-session-id"]);
  if (!transport) {
    transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      onsessioninitialized: (id) => sessions.set(id, transport),
    });
    await made().connect(transport);
  }
  await transport.handleRequest(request, response);
}
if (process.argv[2]) createServer(route).listen(process.argv[2], "127.0.0.1");
else await made().connect(new StdioServerTransport());
"""


def write_project(folder: Path, tools: int) -> None:
    """Some tools fail on an empty list, each at a line of its own and with a case in `cases`."""
    lines = []
    (folder / "cases").mkdir()
    for index in range(tools):
        is_faulty = index % TOOLS_PER_FAULT == 0
        first = "tags[0]" if is_faulty else '(tags[0] ?? "")'
        handler = f"({{ title, tags }}) => say(title + {first}.trim())"
        lines.append(f'server.tool("tag_{index}", shape, {handler});')
        if is_faulty:
            step = {"call": f"tag_{index}", "arguments": {"title": "A long title", "tags": []}}
            case = {"shakedown": 1, "protocol": "2025-11-25", "steps": [step]}
            (folder / f"cases/{index}.json").write_text(json.dumps(case))
    (folder / "server.mjs").write_text(HEAD + "\n".join(lines) + TAIL)
    (folder / "node_modules").symlink_to(ROOT / "target/ci-tools/node/node_modules")
    members = {f"m{index}": {"type": "string", "maxLength": 20} for index in range(tools // 4)}
    (folder / "schema.json").write_text(json.dumps({"type": "object", "properties": members}))


def figures(binary: str, folder: Path, scale: int) -> Iterator[tuple[str, str]]:
    def seconds(*words: str) -> str:
        start = time.monotonic()
        done = subprocess.run([binary, *words], cwd=folder, capture_output=True, check=False)
        assert done.returncode in (0, 1), done.stderr
        return f"{time.monotonic() - start:.2f} s"

    def rate(out: str, *words: str) -> str:
        seconds("fuzz", "--seed", "1", "--time", "20s", "--out", out, "--corpus", out, *words)
        stats = json.loads((folder / out / "report.json").read_text())["stats"]
        return f"{stats['requests_per_second']:,.0f} a second"

    write_project(folder, TOOLS * scale)
    shutil.copytree(folder / "cases", folder / "corpus")
    yield "`fuzz`, to triage the faults", seconds("fuzz", "--time", "1ms", *SERVER)
    findings = json.loads((folder / "shakedown-out/report.json").read_text())["findings"]
    assert len(findings) == TOOLS * scale // TOOLS_PER_FAULT
    saved = [one["reproducer"] for one in findings]
    yield "`replay`", seconds("replay", *saved, *SERVER)
    yield "`minimize`", seconds("minimize", *saved, *SERVER)
    yield "`triage`", seconds("triage")
    yield "`triage show`", seconds("triage", "show", findings[0]["id"], *SERVER)
    yield "`export`", seconds("export", findings[0]["id"], "--format", "node", *SERVER)
    yield "`qa`", seconds("qa", "--out", "qa", "--corpus", "qa", *SERVER)
    yield "`gen`", seconds("gen", "schema.json", "--count", str(VALUES))
    for shard in range(1, SHARDS + 1):
        part = ["--shard", f"{shard}/{SHARDS}", "--out", f"shards/{shard}"]
        seconds("fuzz", "--seed", "1", "--time", "1s", *part, *SERVER)
    yield "`merge`", seconds("merge", "shards", "--out", "merged")
    faulty = ",".join(one["tool"] for one in findings)
    lawful = ["--skip-tools", f"{{{faulty}}}"]
    yield "`fuzz` on stdio", rate("stdio", *lawful, *SERVER)
    url = ["--url", "http://127.0.0.1:{port}/mcp"]
    yield "`fuzz` on HTTP", rate("http", *lawful, *url, *SERVER, "{port}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = ROOT / "target/release/shakedown"
    parser.add_argument("--binary", default=str(default), type=os.path.abspath)
    options = parser.parse_args()
    if not os.access(options.binary, os.X_OK):
        parser.error(f"there is no {options.binary}; run `cargo build --release`, or pass --binary")
    print(f"| | {TOOLS} tools | {TOOLS * 10} tools |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as usual, tempfile.TemporaryDirectory() as large:
        sizes = figures(options.binary, Path(usual), 1), figures(options.binary, Path(large), 10)
        for (name, small), (_, big) in zip(*sizes, strict=True):
            print(f"| {name} | {small} | {big} |", flush=True)


if __name__ == "__main__":
    main()
