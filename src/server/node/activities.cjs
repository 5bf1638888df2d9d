// In a traced process, records the texts that the server builds and its requests, files, commands and output.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { quietly } = require("./events.cjs");
const { framesOf, traceOf } = require("./frames.cjs");

const [LOG, SEAL, TRACE] = ["activities", "seal", "trace"].map((name) =>
  path.join(__dirname, name),
);
const [LONGEST_TEXT, LONGEST_LOG, MOST_FRAMES] = [16000, 16 << 20, 40];
/** A shorter text holds no secret, trace or canary. */
const SHORTEST_TEXT = 8;
const READS = "readFile readdir opendir open createReadStream glob";
const WRITES =
  "writeFile appendFile createWriteStream mkdir rm rmdir unlink rename copyFile cp truncate symlink";
const SPAWNS = "exec execFile spawn";

/** Taken before they are wrapped. */
const { existsSync, fstatSync, openSync, writeSync } = fs;
let [log, isUp, isBusy, hasLooked] = [0, false, false, false];

/** A start may build a million texts, and no request can arrive between them. */
function isServing() {
  if (isUp || hasLooked) return isUp;
  [isUp, hasLooked] = [existsSync(SEAL), true];
  queueMicrotask(() => (hasLooked = false));
  return isUp;
}

/** @param {string} kind @param {() => unknown} describe */
function record(kind, describe) {
  // Output is a fault also while the server starts.
  if (isBusy || (kind !== "stdout" && !isServing())) return;
  const { stackTraceLimit } = Error;
  isBusy = true;
  try {
    if (fstatSync(log).size > LONGEST_LOG) return;
    Error.stackTraceLimit = MOST_FRAMES;
    const text = String(describe())
      .slice(0, LONGEST_TEXT)
      .replace(/\p{Surrogate}/gu, "?");
    const frames = framesOf(traceOf(new Error("here")));
    writeSync(log, JSON.stringify({ kind, text, frames }) + "\n");
  } catch {
    // The finding then has no line.
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
    isBusy = false;
  }
}

/** @param {object} read */
function recordRead(read) {
  if (isBusy || fstatSync(log).size > LONGEST_LOG) return;
  writeSync(log, JSON.stringify({ kind: "answer", read }) + "\n");
}

/** A URL, a request, options, a path, or the words of a command. @param {any} given @returns {string} */
function described(given) {
  if (Array.isArray(given)) return given.map(described).join(" ");
  if (typeof given === "string" || given instanceof URL || Buffer.isBuffer(given))
    return `${given}`;
  return `${given?.url ?? given?.hostname ?? ""}${given?.path ?? ""}`;
}

/** @param {any} owner @param {string} names @param {string} kind */
function watch(owner, names, kind) {
  for (const name of names.split(" ").flatMap((one) => [one, `${one}Sync`])) {
    if (typeof owner[name] !== "function") continue;
    owner[name] = new Proxy(owner[name], {
      apply(usual, receiver, given) {
        const count = kind === "spawn" || /^(?:rename|copyFile|cp)/.test(name) ? 2 : 1;
        const isWrite = name.startsWith("open") && /^[wa]|\+/.test(given[1]);
        record(isWrite ? "write" : kind, () => described(given.slice(0, count)));
        return Reflect.apply(usual, receiver, given);
      },
    });
  }
}

function watchEffects() {
  /** @param {unknown} text */
  const value = (text) => {
    if (typeof text === "string" && text.length >= SHORTEST_TEXT) record("text", () => text);
    return text;
  };
  Object.defineProperty(globalThis, "__shakedownText", { value });
  for (const files of [fs, fs.promises]) {
    watch(files, READS, "read");
    watch(files, WRITES, "write");
  }
  watch(require("node:child_process"), SPAWNS, "spawn");
  watch(require("node:child_process").ChildProcess.prototype, "spawn", "spawn");
  watch(process.stdout, "write", "stdout");
}

/** The file tells the server's other processes how deeply it is traced. */
function install() {
  if (process.env.SHAKEDOWN_TRACE) fs.writeFileSync(TRACE, process.env.SHAKEDOWN_TRACE);
  delete process.env.SHAKEDOWN_TRACE;
  if (!existsSync(TRACE)) return;
  log = openSync(LOG, "a");
  require("./answers.cjs").install((read) => quietly(() => recordRead(read)));
  watch(require("node:http"), "request get", "request");
  watch(require("node:https"), "request get", "request");
  watch(globalThis, "fetch", "request");
  if (fs.readFileSync(TRACE, "utf8") === "all") watchEffects();
  require("node:module").syncBuiltinESMExports();
}

module.exports = { install };
