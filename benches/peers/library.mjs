// The server of library.py, on the official TypeScript SDK.
import { setTimeout } from "node:timers/promises";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const FAULTY = process.argv.includes("faulty");
const BOOKS = new Map(Object.entries({ b1: "Emma", b2: "Middlemarch", b3: "Persuasion" }));
const MOST_LOANS = 1000;

const server = new McpServer({ name: "library", version: "1.0.0" });
const loans = new Map();

/** @param {unknown} value */
const reply = (value) => ({ content: [{ type: /** @type {const} */ ("text"), text: `${value}` }] });
/** @param {unknown} value */
const refusal = (value) => ({ ...reply(value), isError: true });
/** @param {number} least @param {number} most */
const between = (least, most) => z.number().int().min(least).max(most);

server.tool("search", "Finds books by title.", { query: z.string() }, ({ query }) => {
  const found = [...BOOKS].filter(([, title]) => title.toLowerCase().includes(query.toLowerCase()));
  return reply(JSON.stringify(found.map(([id]) => id)));
});

server.tool(
  "lend",
  "Lends a book, and gives the id of the loan.",
  { book: z.enum(["b1", "b2", "b3"]), note: z.string().optional() },
  ({ note }) => {
    const loan = `loan-${(loans.size % MOST_LOANS) + 1}`;
    loans.set(loan, note?.slice(0, 100));
    return reply(loan);
  },
);

server.tool("loan_note", "The note on a loan.", { loan: z.string() }, ({ loan }) => {
  if (!loans.has(loan)) return refusal("There is no such loan.");
  return reply((FAULTY ? loans.get(loan) : (loans.get(loan) ?? "")).trim());
});

server.tool("title_of", "The title of a book, by its id.", { book: z.string() }, ({ book }) => {
  if (!FAULTY && !BOOKS.has(book)) return refusal("There is no such book.");
  return reply(/** @type {string} */ (BOOKS.get(book)).toUpperCase());
});

server.tool(
  "mean_rating",
  "The mean of some ratings.",
  { ratings: z.array(between(1, 5)) },
  ({ ratings }) => {
    if (!FAULTY && !ratings.length) return refusal("Give at least one rating.");
    return reply((ratings.reduce((sum, one) => sum + one) / ratings.length).toFixed(1));
  },
);

server.tool(
  "initial",
  "The letter under which an author is shelved.",
  { author: z.string() },
  ({ author }) => {
    try {
      return reply((FAULTY ? author.trim() : author.trim() || "?")[0].toUpperCase());
    } catch (error) {
      return reply(`Could not shelve: ${error}`);
    }
  },
);

server.tool("check_year", "Checks a year of publication.", { year: z.string() }, ({ year }) => {
  try {
    return reply(BigInt(year.slice(0, 100)) < 1900 ? "old" : "new");
  } catch (error) {
    return refusal(FAULTY && error instanceof Error ? error.stack : "That is no year.");
  }
});

server.registerTool(
  "left_on_shelf",
  {
    description: "How many of the 99 books on a shelf are left.",
    inputSchema: { taken: between(0, 100) },
    outputSchema: { books: z.number().int().min(0) },
  },
  ({ taken }) => {
    const shelf = { books: FAULTY ? 99 - taken : Math.max(99 - taken, 0) };
    return { ...reply(JSON.stringify(shelf)), structuredContent: shelf };
  },
);

server.tool(
  "count_pages",
  "How many pages of this size the catalogue has.",
  { size: between(0, 50) },
  async ({ size }) => {
    let pages = 0;
    while (pages * (FAULTY ? size : Math.max(size, 1)) < BOOKS.size) {
      if (++pages > BOOKS.size) await setTimeout(50);
    }
    return reply(pages);
  },
);

server.tool(
  "label",
  "Prints labels for a spine.",
  { text: z.string(), copies: between(1, 10).default(1) },
  ({ text, copies }) => {
    if (FAULTY && copies > 1 && /\P{ASCII}/u.test(text)) process.exit(1);
    return reply(`Printed ${copies}.`);
  },
);

await server.connect(new StdioServerTransport());
