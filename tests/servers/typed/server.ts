// A TypeScript server for every way to build and start one. Each faulty line ends in a comment that names its fault.

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";
import { isUnknown } from "./errors.ts";

interface Shelf {
  label: string;
  depth: number;
}

const shelves = new Map<string, Shelf>([["thé 🍵", { label: "tea", depth: 3 }]]);
const server = new McpServer({ name: "typed", version: "1" });
const inputSchema = { name: z.string() };
const say = (text: string) => ({ content: [{ type: "text" as const, text }] });

server.registerTool("bad_lookup", { inputSchema }, async ({ name }) => {
  return say(`${shelves.get(name)!.label} is full`); // exception
});

server.registerTool("good_throw", { inputSchema }, async ({ name }) => {
  throw new TypeError(`${name.length} is full`);
});

server.registerTool("good_helper", { inputSchema }, async ({ name }) => {
  try {
    return say(shelves.get(name)!.label);
  } catch (error) {
    return say(isUnknown(error) ? "no such shelf" : "failed");
  }
});

server.registerTool("bad_trace", { inputSchema }, async ({ name }) => {
  try {
    return say(JSON.parse(name).label); // leak
  } catch ({ stack }: any) {
    return say(`failed: ${stack}`); // leak
  }
});

server.registerTool("bad_crash", { inputSchema }, async ({ name }) => {
  if (name !== "ledge") return say("fine");
  return new Promise((resolve) => {
    setImmediate(() => resolve(say(shelves.get(name)!.depth.toFixed()))); // crash
  });
});

server.connect(new StdioServerTransport());
