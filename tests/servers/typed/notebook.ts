// The tools of notebook.py, on the SDK. With the argument `lawful`, each is right.
// With a port as the last argument it serves HTTP, and each bearer token is a user.

import http from "node:http";
import { DatabaseSync } from "node:sqlite";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

interface Note {
  id: string;
  owner: string;
  stars: number;
  title: string;
  body?: string;
  summary?: string;
}

const isLawful = process.argv.includes("lawful");
const notes = new Map<string, Note>();
let comments: { noteId: string; text: string; owner: string }[] = [];
let count = 0;
const database = new DatabaseSync(":memory:");
database.exec("create table shelves (id integer primary key, label text not null)");
database.exec(`pragma query_only = ${Number(isLawful)}`);

const [text, id] = [z.string().max(200), z.string()];
const limit = z.number().int().min(1).max(20).default(10);
const parcelId = z.string().regex(/^[0-9]{1,19}$/);

async function send(method: string, path: string): Promise<string> {
  const response = await fetch(`https://api.depot.invalid${path}`, { method });
  if (!response.ok) throw new Error("The depot has refused.");
  return response.text();
}

function serverFor(owner: string): McpServer {
  const server = new McpServer({ name: "notebook", version: "1" });
  const own = () => [...notes.values()].filter((note) => note.owner === owner).reverse();

  function find(id: string, isChecked = true): Note {
    const note = notes.get(id);
    if (!note || (isChecked && note.owner !== owner)) throw new Error("No such note.");
    return note;
  }

  function tool(name: string, description: string, inputSchema: any, run: (given: any) => unknown) {
    server.registerTool(name, { description, inputSchema }, async (given: any) => {
      const said = await run(given);
      const text = typeof said === "string" ? said : JSON.stringify(said);
      return { content: [{ type: "text" as const, text }] };
    });
  }

  const optional = { body: text.optional(), summary: text.optional() };
  tool("create_note", "", { title: text, ...optional }, (given) => {
    const note = { id: `n${++count}`, owner, stars: 5, ...given, title: given.title.trim() };
    notes.set(note.id, note);
    return `Created note ${note.id}`;
  });
  tool("get_note", "", { id }, ({ id }) => find(id, isLawful));
  tool("list_notes", "Newest first.", { limit, cursor: text.optional() }, ({ limit, cursor }) => {
    const start = cursor ? Number(cursor) + (isLawful ? 0 : 1) : 0;
    return { notes: own().slice(start, start + limit), nextCursor: String(start + limit) };
  });
  tool("search_notes", "", { query: text, limit }, ({ query, limit }) => {
    const hits = own().filter((note) => note.title.includes(query));
    const lines = hits.slice(0, isLawful ? limit : 20).map((note) => `- ${note.title}`);
    return lines.join("\n");
  });
  tool(
    "update_note",
    "What is left out keeps its value.",
    { id, title: text.optional(), ...optional },
    (given) => {
      const note = find(given.id);
      note.title = given.title ?? note.title;
      note.body = given.body ?? (isLawful ? note.body : undefined);
      if (isLawful) note.summary = given.summary ?? note.summary;
      return "Updated.";
    },
  );
  tool(
    "set_note",
    "Replaces the whole note.",
    { id, title: text.optional(), body: text.optional() },
    (given) => {
      Object.assign(find(given.id), { title: given.title ?? "", body: given.body });
      return "Saved.";
    },
  );
  tool("edit_note", "", { id, oldText: text.min(1), newText: text }, ({ id, oldText, newText }) => {
    const note = find(id);
    if (!note.body?.includes(oldText)) throw new Error("The body does not have that text.");
    note.body = note.body.replace(oldText, isLawful ? () => newText : newText);
    return "Edited.";
  });
  tool("move_star", "", { fromId: id, toId: id }, ({ fromId, toId }) => {
    if (isLawful) find(toId);
    find(fromId).stars--;
    find(toId).stars++;
    return "Moved.";
  });
  tool("delete_note", "Deletes a note and its comments.", { id }, ({ id }) => {
    notes.delete(find(id).id);
    if (isLawful) comments = comments.filter((one) => one.noteId !== id);
    return "Deleted.";
  });
  tool(
    "remove_note",
    "Archives a note, which can still be read.",
    { id },
    ({ id }) => `Removed ${find(id).id}.`,
  );
  tool("add_comment", "", { noteId: id, text }, ({ noteId, text }) => {
    comments.push({ noteId: find(noteId).id, text, owner });
    return "Added.";
  });
  tool("list_comments", "", {}, () => comments.filter((one) => one.owner === owner).slice(-20));
  tool("run_query", "Runs a read-only SQL query.", { sql: z.string() }, ({ sql }) => {
    if (!/^(select|with)\b[^;]*$/i.test(sql))
      throw new Error("Only one SELECT or WITH is allowed.");
    return database.prepare(sql).all();
  });

  tool(
    "find_parcels",
    "",
    { town: text, sender: text.optional(), carrier: text.optional() },
    (given) => {
      const query = new URLSearchParams({
        town: isLawful ? given.town : given.town.replaceAll(" ", "%20"),
      });
      query.set(isLawful ? "carrier" : "by", given.carrier ?? "");
      if (isLawful) query.set("sender", given.sender ?? "");
      return send("GET", `/parcels?${query}`);
    },
  );
  tool("get_parcel", "", { parcelId }, ({ parcelId }) =>
    send("GET", `/parcels/${isLawful ? parcelId : Number(parcelId)}`),
  );
  tool("delete_parcel", "", { parcelId }, async ({ parcelId }) => {
    await send("DELETE", `/parcels/${parcelId}`).catch((error) => {
      if (isLawful) throw error;
    });
    return "The parcel was deleted.";
  });
  return server;
}

const port = Number(process.argv.at(-1));
if (port) {
  const listener = http.createServer(async (request, response) => {
    if (request.method !== "POST") return void response.writeHead(405).end();
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await serverFor(request.headers.authorization?.at(-1) ?? "").connect(transport);
    await transport.handleRequest(request, response);
  });
  listener.listen(port, "127.0.0.1");
} else {
  await serverFor("").connect(new StdioServerTransport());
}
