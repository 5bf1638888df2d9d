// Tools on the SDK that read the answers of an API. With the argument `lawful`, each does so with care.

import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

interface Sender {
  name: string;
  address?: { town: string };
}

const isLawful = process.argv.includes("lawful");
const server = new McpServer({ name: "readers", version: "1" });
const say = (text: string) => ({ content: [{ type: "text" as const, text }] });

async function get<T>(path: string): Promise<T> {
  const response = await fetch(`https://api.courier.invalid/v1${path}`);
  if (!response.ok) throw new Error(`The API answered ${response.status}.`);
  return (await response.json()) as T;
}

server.registerTool("total", {}, async () => {
  const { order } = await get<any>("/order");
  let laps = 0;
  switch ((laps++, order.state)) {
    case "packed":
      return say(order.lines.map((line: any) => line.price.toFixed(laps)).join());
    default:
      throw new Error("The order is not ready.");
  }
});

server.registerTool("town", {}, async () => {
  const sender = await get<Sender>("/sender");
  return say(isLawful ? (sender.address?.town ?? sender.name) : sender.address!.town);
});

server.registerTool("weight", {}, async () => {
  const grams = isLawful ? z.number().nullable() : z.number();
  return say(`It weighs ${z.object({ grams }).parse(await get("/scale")).grams ?? 0}.`);
});

server.connect(new StdioServerTransport());
