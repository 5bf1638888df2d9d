// The server of wrapper.py, on the official TypeScript SDK.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const FAULTY = process.argv.includes("faulty");

const server = new McpServer({ name: "wrapper", version: "1.0.0" });

/** @param {string} method @param {string} path @param {object} [body] */
async function request(method, path, body) {
  const response = await fetch(process.env.API_URL + path, { method, body: JSON.stringify(body) });
  const text = await response.text();
  if (!response.ok) throw new Error("The API has failed.");
  return { content: [{ type: /** @type {const} */ ("text"), text }] };
}

/** @param {string} note */
const pathOf = (note) => `/notes/n${Buffer.from(note).toString("hex")}`;

server.tool("get_note", { note: z.string() }, ({ note }) => request("GET", pathOf(note)));

server.tool("find_notes", { words: z.string(), limit: z.number().int().default(10) }, (given) =>
  request("GET", `/notes?${new URLSearchParams({ q: given.words, limit: `${given.limit}` })}`),
);

server.tool("add_note", { title: z.string(), tags: z.array(z.string()) }, ({ title, tags }) =>
  request("POST", "/notes", { title, tag: (FAULTY ? tags[0] : (tags[0] ?? "")).trim() }),
);

server.tool("delete_note", { note: z.string() }, ({ note }) => request("DELETE", pathOf(note)));

await server.connect(new StdioServerTransport());
