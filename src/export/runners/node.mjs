import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

const PLAN = {};
const env = { ...process.env, ...PLAN.environment };

/** One process, and all that it has said. */
class Server {
  isUp = false;
  hasEnded = false;
  /** The first thing that went wrong. */
  fault = null;
  wake = () => {};

  constructor([program, ...words], heard) {
    this.heard = heard;
    this.process = spawn(program, words, { env, stdio: ["pipe", "pipe", "pipe"], detached: true });
    this.process.on("error", (error) => this.fail(`cannot start the server: ${error.message}`));
    createInterface(this.process.stderr).on("line", (line) => console.error(`server: ${shown(line)}`));
    this.process.stdin.on("error", () => {});
    let pending = [];
    this.process.stdout.on("data", (chunk) => {
      for (let end; (end = chunk.indexOf(10)) >= 0; chunk = chunk.subarray(end + 1), pending = []) {
        this.take(Buffer.concat([...pending, chunk.subarray(0, end)]));
      }
      pending.push(chunk);
    });
    this.process.stdout.on("end", () => {
      this.hasEnded = true;
      this.wake();
    });
  }

  fail(words) {
    this.fault ??= shown(words);
    this.wake();
  }

  take(line) {
    const text = line.toString();
    const quote = JSON.stringify(text.slice(0, 300));
    const leaked = PLAN.never_sent?.find((words) => text.toLowerCase().includes(words.toLowerCase()));
    if (leaked) this.fail(`the server sent ${leaked} in: ${quote}`);
    for (const message of [parsed(text)].flat()) {
      if (PLAN.only_messages && !(message?.jsonrpc && line.equals(Buffer.from(text)))) {
        this.fail(`the server wrote what is not a message in UTF-8: ${quote}`);
      }
      if (!isObject(message)) continue;
      this.heard.push(message);
      this.isUp ||= !("method" in message);
      if ("method" in message && "id" in message) {
        const error = { code: -32601, message: "not offered" };
        const answer = message.method === "ping" ? { result: {} } : { error };
        this.send({}, frame({ jsonrpc: "2.0", id: message.id, ...answer }));
      }
    }
    this.wake();
  }

  async send(step, data) {
    let start = 0;
    for (const offset of step.split_at ?? []) {
      this.process.stdin.write(data.subarray(start, offset));
      await sleep(10);
      start = offset;
    }
    this.process.stdin.write(data.subarray(start));
  }

  /** Listens until `isDone`, and says whether that came in time. */
  async wait(isDone, seconds) {
    const deadline = Date.now() + seconds * 1000;
    for (;;) {
      if (this.fault) assert.fail(this.fault);
      if (isDone()) return true;
      if (this.hasEnded) assert.fail("the server ended");
      if (Date.now() >= deadline) return false;
      let timer;
      await new Promise((resolve) => {
        this.wake = resolve;
        timer = setTimeout(resolve, deadline - Date.now());
      });
      clearTimeout(timer);
    }
  }

  get timeout() {
    return this.isUp ? PLAN.timeout : PLAN.start_timeout;
  }

  async ask(step) {
    const pieces = (step.bytes ?? []).map((part) => piece(part, this.heard));
    const data = Buffer.concat([...(step.send ?? []).map(frame), ...pieces]);
    const since = step.send?.length === 0 ? 0 : this.heard.length;
    await this.send(step, data);
    const isAnswered = (id) => replyTo(id, this.heard.slice(since));
    return this.wait(() => (step.await ?? []).every(isAnswered), this.timeout * (1 + data.length / 2 ** 23));
  }

  stop() {
    try {
      process.kill(-this.process.pid, "SIGKILL");
    } catch {
      this.process.kill("SIGKILL");
    }
  }
}

const isObject = (value) => typeof value === "object" && value !== null;
const frame = (message) => Buffer.from(`${JSON.stringify(message)}\n`);
const replyTo = (id, heard) => heard.findLast((one) => !("method" in one) && one.id === id);

/** With nothing in it that a terminal or a CI runner would act on. */
const shown = (text) =>
  text.replace(/\p{C}/gu, (letter) => `\\u{${letter.codePointAt(0).toString(16)}}`).replaceAll("##[", "##\\[");

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

/** Follows a path into a reply, also through JSON text, and then takes the word after a text. */
function lookUp(value, { at, after }) {
  for (const key of at) value = (typeof value === "string" ? parsed(value) : value)?.[key];
  if (after === undefined) return value ?? null;
  if (typeof value !== "string" || !value.includes(after)) return null;
  const word = value.slice(value.indexOf(after) + after.length).match(PLAN.word)?.[0] ?? null;
  return /^(0|[1-9][0-9]*)$/.test(word) ? Number(word) : word;
}

function piece(part, heard) {
  if (typeof part === "string") return Buffer.from(part);
  if ("hex" in part) return Buffer.from(part.hex, "hex");
  if ("repeat" in part) {
    const unit = piece(part.repeat, heard);
    return Buffer.alloc(unit.length * part.times, unit);
  }
  const value = "env" in part ? env[part.env] : lookUp(replyTo(part.reply, heard), part);
  assert.notEqual(value, undefined, `set ${part.env}`);
  const json = JSON.stringify(value);
  if (part.as === "json" || typeof value !== "string") return Buffer.from(json);
  return Buffer.from(part.as === "quoted" ? json.slice(1, -1) : value);
}

function isLike(pattern, value) {
  if (!isObject(pattern) || !isObject(value)) return pattern === "<any>" || pattern === value;
  const keys = Object.keys(pattern);
  const isSameShape = Array.isArray(pattern) === Array.isArray(value) && keys.length === Object.keys(value).length;
  return isSameShape && keys.every((key) => key in value && isLike(pattern[key], value[key]));
}

function checkReplies(heard) {
  if (!PLAN.wrong || heard.some((one) => "method" in one && !PLAN.methods.includes(one.method))) return;
  if (PLAN.wrong.every(({ like, times }) => heard.filter((one) => isLike(like, one)).length >= times)) {
    assert.fail(`the server still sends ${JSON.stringify(PLAN.wrong[0].like).slice(0, 300)}`);
  }
}

async function turnPages(server, step) {
  let [request] = step.send;
  for (let page = 1; page < 50; page++) {
    const cursor = replyTo(request.id, server.heard)?.result?.nextCursor;
    if (typeof cursor !== "string") return;
    request = { ...request, id: step.await[0] * 100 + page, params: { ...request.params, cursor } };
    await server.ask({ ...step, send: [request], await: [request.id] });
  }
}

async function play(command) {
  const heard = [];
  let server = new Server(command, heard);
  try {
    for (const step of PLAN.steps) {
      if ("pause" in step) {
        await server.wait(() => false, step.pause);
      } else if (step.restart) {
        server.stop();
        server = new Server(command, heard);
      } else if (step.close) {
        server.process.stdin.end();
        const hasEnded = await server.wait(() => server.hasEnded, server.timeout);
        assert.ok(hasEnded || !PLAN.exits, "the server goes on running after its input is closed");
        return checkReplies(heard);
      } else {
        assert.ok((await server.ask(step)) || !step.owed, `no reply to request ${step.await}`);
        if (step.pages) await turnPages(server, step);
      }
    }
    for (const [first, second] of PLAN.probes) {
      assert.ok((await server.ask(first)) || (await server.ask(second)), "the server stopped answering");
      await server.wait(() => false, 0.1);
    }
    checkReplies(heard);
  } finally {
    server.stop();
  }
}

test(`${PLAN.finding}: ${PLAN.title}`, async () => {
  const command = process.env.MCP_SERVER?.match(/\S+/g) ?? PLAN.command;
  const unset = PLAN.needs.filter((name) => !(name in env));
  assert.ok(unset.length === 0, `set ${unset.join(", ")}, which the server needs`);
  for (let tries = 0; tries < PLAN.tries; tries++) await play(command);
});
