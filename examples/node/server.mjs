// A price list, on the official TypeScript SDK.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const server = new McpServer({ name: "prices", version: "1.0.0" });
const PRICES = new Map(Object.entries({ tea: 350, cake: 425, soup: 600 }));

/** @param {string} text */
const reply = (text) => ({ content: [{ type: /** @type {const} */ ("text"), text }] });

server.registerTool(
  "average_price",
  {
    description: "The average price of the items that are on the list, in cents.",
    inputSchema: { items: z.array(z.string()) },
  },
  ({ items }) => {
    const prices = items.flatMap((item) => PRICES.get(item) ?? []);
    if (!prices.length) return reply("None of these is on the list.");
    const sum = prices.reduce((total, price) => total + price);
    return reply(String(Math.floor(sum / prices.length)));
  },
);

await server.connect(new StdioServerTransport());
