// V8 counts what runs. Each reading logs the places of the server's own code that are reached for the first time.
"use strict";

const { appendFileSync } = require("node:fs");
const { Session } = require("node:inspector");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const { ask, isForeign } = require("./questions.cjs");

const LOG = path.join(__dirname, "log");

/** `unreached` has indexes into `offsets`. Shakedown knows the script by its `number`. */
/** @typedef {{number: number, offsets: number[], unreached: number[], ran: Uint8Array}} Script */
/** @typedef {import("node:inspector").Profiler.ScriptCoverage} ScriptCoverage */

const session = new Session();
/** By V8's id. @type {Map<string, Script | null>} */
const scripts = new Map();
/** What the last reading reported. @type {[Script, number[]][]} */
let latest = [];
/** @type {unknown[][]} */
let records = [["probe", "node"]];
let isDebugging = false;

/** A session in the same thread answers before `post` returns. @param {string} method @param {object} [params] @returns {any} */
function post(method, params) {
  let answer;
  session.post(method, params, (_, result) => (answer = result));
  return answer;
}

/** @param {string} scriptId */
function textOf(scriptId) {
  if (!isDebugging) post("Debugger.enable");
  isDebugging = true;
  return post("Debugger.getScriptSource", { scriptId })?.scriptSource;
}

/** @param {ScriptCoverage} coverage @returns {Script | null} */
function load({ url, scriptId, functions }) {
  const file = url.startsWith("file:") ? fileURLToPath(url) : url;
  if (!path.isAbsolute(file) || isForeign(file)) return null;
  const length = functions[0].ranges[0].endOffset;
  const question = { about: "places", file, length };
  let answer = ask(question);
  // A loader compiled it, so V8's offsets are not those of the text that was loaded.
  if (answer.needs_text) answer = ask(question, textOf(scriptId));
  const { script: number, offsets } = answer;
  if (!offsets) return null;
  records.push(["script", number, []]);
  return { number, offsets, unreached: [...offsets.keys()], ran: new Uint8Array(length) };
}

function read() {
  latest = [];
  /** @type {ScriptCoverage[]} */
  const all = post("Profiler.takePreciseCoverage")?.result ?? [];
  for (const coverage of all) {
    if (!scripts.has(coverage.scriptId)) scripts.set(coverage.scriptId, load(coverage));
    const script = scripts.get(coverage.scriptId);
    if (!script) continue;
    const { offsets, unreached, ran } = script;
    // Outer ranges come first, so the innermost has the last word.
    ran.fill(0);
    for (const range of coverage.functions.flatMap((one) => one.ranges)) {
      ran.fill(Math.min(range.count, 1), range.startOffset, range.endOffset);
    }
    const reached = unreached.filter((index) => ran[offsets[index]]);
    if (!reached.length) continue;
    script.unreached = unreached.filter((index) => !ran[offsets[index]]);
    records.push(["reached", script.number, reached]);
    latest.push([script, reached]);
  }
  if (isDebugging) post("Debugger.disable");
  isDebugging = false;
  const lines = records.map((record) => `${JSON.stringify(record)}\n`);
  if (lines.length) appendFileSync(LOG, lines.join(""));
  records = [];
}

/** Has the places of the last reading logged again when they are next reached. */
function takeBack() {
  for (const [script, reached] of latest.splice(0)) {
    script.unreached = script.unreached.concat(reached);
  }
}

function install() {
  session.connect();
  post("Profiler.enable");
  post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
}

module.exports = { install, read, takeBack };
