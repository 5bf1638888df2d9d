// Shakedown's probe for Node, loaded through NODE_OPTIONS. This file has the coverage.
//
// V8 counts what runs. When asked over a socket, the probe writes to a log each place in the server's
// own code that is reached for the first time, with the literals just ahead of it.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const activities = require("./activities.cjs");
const { quietly } = require("./events.cjs");
const exceptions = require("./exceptions.cjs");
const heap = require("./heap.cjs");
const { install, ownSources, packageOf } = require("./loading.cjs");
const { ADDED_CONSTANTS } = require("./rewrite.cjs");
const sinks = require("./sinks.cjs");

const LOG = path.join(__dirname, "log");
const SEAL = path.join(__dirname, "seal");
/** Programs that start a server and are no part of it. */
const RUNNERS = /[\\/](npm|npx|pnpm|yarn|corepack|tsx|nodemon|cross-env)[\\/]$/;
const MOST_WORDS = 2000;
/** Texts, numbers, and the keys of a table such as `{ tea: 350 }`. */
const LITERAL =
  /"((?:[^"\\\n]|\\.)*)"|'((?:[^'\\\n]|\\.)*)'|`([^`$\n]*)`|(?<![\w$.])(0x[\da-f]+|\d[\d_]*(?:\.\d+)?)|(?<=[{,]\s{0,16})(\w+)(?=: ?[\d"'])/gi;
/** A line's first code, or what follows an operator that may skip it. */
const PLACE = /^[ \t]*(?=[^\s/*})\]])|(?:&&|\|\||\?\?|[?{;]|\belse\b)[ \t]*(?=[^\s/})\].])/gm;

/** @typedef {{offset: number, line: number, isLine: boolean}} Place */
/** @typedef {{file: string, source: string, unreached: Place[], ran: Uint8Array}} Script */

/** @param {string} text */
function wordsIn(text) {
  /** @type {Set<string | number>} */
  const words = new Set();
  for (const [, double, single, back, digits, key] of text
    .replace(ADDED_CONSTANTS, "")
    .matchAll(LITERAL)) {
    const word = digits
      ? Number(digits.replaceAll("_", ""))
      : (double ?? single ?? back ?? key).replace(/\\(.)/g, "$1");
    if (typeof word === "number" ? Number.isFinite(word) : word && word.length <= 48)
      words.add(word);
  }
  return [...words].slice(0, MOST_WORDS);
}

/** @param {string} source */
function placesIn(source) {
  /** @type {Place[]} */
  const places = [];
  let [line, lineEnd] = [0, -1];
  for (const match of source.matchAll(PLACE)) {
    const offset = match.index + match[0].length;
    for (; lineEnd < offset; line++)
      lineEnd = (source.indexOf("\n", lineEnd + 1) + 1 || source.length + 1) - 1;
    places.push({ offset, line, isLine: match[0].trim() === "" });
  }
  return places;
}

/** Once the server is up, neither its answers nor its children need show the probes. */
function restoreEnvironment() {
  for (const [name, added] of Object.entries(JSON.parse(fs.readFileSync(SEAL, "utf8")))) {
    const rest = (process.env[name] ?? "").replace(added, "").slice(1);
    if (rest) process.env[name] = rest;
    else delete process.env[name];
  }
}

/** @param {string} ownPackage */
function start(ownPackage) {
  const session = new (require("node:inspector").Session)();
  /** A session in the same thread answers before `post` returns. @type {(method: string, params?: object) => any} */
  const ask = (method, params) => {
    let answer;
    session.post(method, params, (_, result) => (answer = result));
    return answer;
  };
  session.connect();
  ask("Profiler.enable");
  ask("Profiler.startPreciseCoverage", { callCount: true, detailed: true });

  /** @type {Map<string, Script | null>} */
  const scripts = new Map();
  /** What the last reading reported. @type {[Script, Place][]} */
  let latest = [];
  /** @type {unknown[][]} */
  let records = [["probe", "node"]];

  /** @param {import("node:inspector").Profiler.ScriptCoverage} coverage @returns {Script | null} */
  function load({ url, scriptId, functions }) {
    const file = url.startsWith("file:") ? fileURLToPath(url) : url;
    if (
      !path.isAbsolute(file) ||
      path.dirname(file) === __dirname ||
      !["", ownPackage].includes(packageOf(file))
    )
      return null;
    let source =
      ownSources.get(file)?.run ?? (fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "");
    if (source.length !== functions[0].ranges[0].endOffset) {
      // A loader compiled it, so V8's offsets are not those of the file.
      ask("Debugger.enable");
      source = ask("Debugger.getScriptSource", { scriptId })?.scriptSource ?? "";
      ask("Debugger.disable");
    }
    const unreached = placesIn(source);
    const lines = unreached.filter((place) => place.isLine).map((place) => place.line);
    records.push(["file", file, lines, wordsIn(source)]);
    return { file, source, unreached, ran: new Uint8Array(source.length) };
  }

  function read() {
    latest = [];
    /** @type {import("node:inspector").Profiler.ScriptCoverage[]} */
    const all = ask("Profiler.takePreciseCoverage")?.result ?? [];
    for (const coverage of all) {
      if (!scripts.has(coverage.scriptId)) scripts.set(coverage.scriptId, load(coverage));
      const script = scripts.get(coverage.scriptId);
      if (!script) continue;
      const { file, source, ran } = script;
      // Outer ranges come first, so the innermost has the last word.
      ran.fill(0);
      for (const range of coverage.functions.flatMap((one) => one.ranges)) {
        ran.fill(Math.min(range.count, 1), range.startOffset, range.endOffset);
      }
      for (const place of script.unreached.filter(({ offset }) => ran[offset])) {
        const ahead = source
          .slice(place.offset, place.offset + 400)
          .split("\n", 4)
          .join("\n");
        records.push([
          "place",
          file,
          place.line,
          place.isLine ? "" : String(place.offset),
          wordsIn(ahead),
        ]);
        latest.push([script, place]);
      }
      script.unreached = script.unreached.filter(({ offset }) => !ran[offset]);
    }
    if (records.length)
      fs.appendFileSync(LOG, records.map((record) => JSON.stringify(record) + "\n").join(""));
    records = [];
  }

  /** Reading, and taking the last reading back. @type {Record<string, () => void>} */
  const commands = {
    r: read,
    u: () => latest.splice(0).forEach(([script, place]) => script.unreached.push(place)),
  };
  const server = require("node:net").createServer((socket) => {
    socket.unref().on("error", () => {});
    quietly(restoreEnvironment);
    socket.on("data", (letters) => {
      for (const letter of letters.toString()) quietly(commands[letter]);
      socket.write(letters);
    });
  });
  server.on("error", () => {});
  server.listen(path.join(__dirname, `${process.pid}.sock`)).unref();
}

quietly(() => {
  const entry = process.argv[1] ?? "";
  const ownPackage = packageOf(fs.existsSync(entry) ? fs.realpathSync(entry) : entry);
  if (
    require("node:worker_threads").isMainThread &&
    !RUNNERS.test(ownPackage) &&
    !fs.existsSync(SEAL)
  ) {
    activities.install();
    exceptions.install();
    sinks.install();
    heap.install();
    install(ownPackage);
    start(ownPackage);
  }
});
