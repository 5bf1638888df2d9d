// On the official SDK. What is named `bad_` has one fault, and what is named `good_` only looks so.
import { readFile } from "node:fs/promises";
import { McpServer, ResourceTemplate } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const server = new McpServer({ name: "ledger", version: "1.0.0" });
const accounts = new Map([["cash", { cents: 5 }]]);
const db = { prepare: (statement) => statement.length, exec() {} };
const agent = { execute: (task) => task.length };

function tool(name, handler, text = z.string()) {
  server.registerTool(name, { inputSchema: { text } }, async (given) => ({
    content: [{ type: "text", text: String(await handler(given.text)) }],
  }));
}

function merge(target, source, isSafe) {
  for (const [key, value] of Object.entries(source ?? {})) {
    if (isSafe && !Object.hasOwn(target, key)) Object.defineProperty(target, key, { value: {} });
    if (typeof value === "object" && target[key]) merge(target[key], value, isSafe);
    else if (!isSafe) target[key] = value;
  }
}

const render = (template) =>
  template.replace(/\{\{(\d+)\*(\d+)\}\}/g, (_, left, right) => left * right);

tool("bad_in_task", async (text) => {
  await new Promise(setImmediate);
  return accounts.get(text).cents;
});

tool("bad_catch_all", (text) => {
  try {
    return text.match(/[{'"]|\w/)[0];
  } catch ({ message }) {
    return `Done: ${message}`;
  }
});

tool("bad_rejection", (text) =>
  Promise.resolve(text)
    .then((name) => accounts.get(name).cents * 100)
    .catch((error) => error.message ?? "Failed"),
);

tool("bad_in_throw", (text) => {
  throw new Error(`The account has ${accounts.get(text).cents} cents.`);
});

tool("bad_parse", (text) => typeof JSON.parse(text));

const template = new ResourceTemplate("ledger://accounts/{text}", { list: undefined });
server.registerResource("bad_resource", template, {}, (uri, { text }) => ({
  contents: [{ uri: uri.href, text: `${accounts.get(text).cents} in all` }],
}));

server.registerPrompt("bad_prompt", { argsSchema: { text: z.string() } }, ({ text }) => ({
  messages: [{ role: "user", content: { type: "text", text: text[0].toUpperCase() } }],
}));

tool("good_on_purpose", (text) => {
  const refusal = new TypeError("No such account.");
  return accounts.has(text) ? text : Promise.reject(refusal);
});

tool("good_by_name", (text) => {
  try {
    return accounts.get(text).cents;
  } catch (error) {
    if (error instanceof TypeError) return "No such account.";
    throw error;
  }
});

const explain = (error) => (error instanceof TypeError ? "No such account." : "Failed.");

tool("good_in_helper", (text) => {
  try {
    return accounts.get(text).cents + 1;
  } catch (error) {
    return explain(error);
  }
});

tool("good_missing_file", (text) => readFile(`no-such-folder/${text.length}`));

tool("good_built_in", (text) => {
  try {
    return new Date(text).toISOString();
  } catch {
    return `try { ${text.length / 2} } catch { "is no date" }`;
  }
});

tool("good_validator", (text) => z.string().email().parse(text));

tool("bad_sql", (text) => db.prepare(`select memo from entries order by ${text}`));
tool("good_sql", (text) => db.prepare(`select '${text.replaceAll("'", "''")}' from entries`));
tool("bad_query", (text) => db.exec(`describe ${text}`));
tool("good_query", (text) => accounts.get(`describe ${text}`) ?? agent.execute(`show ${text}`));
tool("bad_eval", (text) => typeof new Function("cents", `return cents * ${text}`)(5));
tool("good_eval", (text) => eval(`${JSON.stringify(text)}.length + accounts.size`));
tool("bad_greeting", (text) => render(`Dear ${text}`));
tool("good_greeting", (text) => `${render("Dear")} ${text}`);
tool("bad_merge", (text) => merge({}, text, false) ?? "Saved", z.any());
tool("good_merge", (text) => merge({}, text, true) ?? "Saved", z.any());

if (process.argv.includes("frozen")) Object.freeze(Object.prototype);
await server.connect(new StdioServerTransport());
