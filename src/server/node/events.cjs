// The log of exceptions and sinks, one JSON object a line. Each is there before the reply is sent.
"use strict";

const { openSync, writeSync } = require("node:fs");
const path = require("node:path");

const LONGEST_PROGRAM = 4000;

/** @type {number | undefined} */
let log;
let serials = 0;

/** @param {string} event @param {object} facts */
function tell(event, facts = {}) {
  log ??= openSync(path.join(__dirname, "events"), "a");
  writeSync(log, `{"${event}":${JSON.stringify(facts)}}\n`);
}

/** Several processes can share the log. */
function newSerial() {
  return `${process.pid}.${serials++}`;
}

/** Without lone surrogates, which are not JSON. @param {string} text */
function readable(text, longest = LONGEST_PROGRAM) {
  return text.slice(0, longest).replace(/\p{Surrogate}/gu, "?");
}

/** A failure of the probe must not become the server's. @template T @param {() => T} action */
function quietly(action) {
  try {
    return action();
  } catch {
    // The run goes on, and sees less.
    return undefined;
  }
}

module.exports = { newSerial, quietly, readable, tell };
