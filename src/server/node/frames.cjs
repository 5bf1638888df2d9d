// Sends the frames of a stack once, and gives the id that events refer to it by.
"use strict";

const { fileURLToPath } = require("node:url");
const { newSerial, quietly, readable, tell } = require("./events.cjs");

/** After so many uses the stacks are sent anew, since Shakedown may have dropped some. */
const USES_OF_STACKS = 1024;
const [MOST_FRAMES, LONGEST_NAME] = [48, 1024];

/** By the text of the frames. @type {Map<string, string>} */
const stackIds = new Map();
let uses = 0;

/** The part with the frames. The message comes first, and can hold any input. @param {{stack?: unknown, message?: unknown}} error */
function traceOf({ stack, message }) {
  if (typeof stack !== "string") return "";
  const found = typeof message === "string" ? stack.indexOf(message) : -1;
  const start = stack.indexOf("\n    at ", found < 0 ? 0 : found + String(message).length);
  return start < 0 ? "" : stack.slice(start + 1);
}

/** A built-in's frame has no file. @param {string} text */
function frameOf(text) {
  const [, name = "", place = ""] = /^ +at (?:async )?(?:(.*?) \()?(.*?)\)?$/.exec(text) ?? [];
  const [, url = "", line = 0, column = 0] = /^(.*):(\d+):(\d+)$/.exec(place) ?? [];
  const file = (url.startsWith("file:") && quietly(() => fileURLToPath(url))) || url;
  return {
    file: readable(file, LONGEST_NAME),
    line: Number(line),
    column: Number(column),
    function: readable(name, LONGEST_NAME),
  };
}

/** As Node prints them, which is after any source map that it follows. @param {string} trace */
function framesOf(trace) {
  return trace.split("\n", MOST_FRAMES).map(frameOf);
}

/** @param {{stack?: unknown, message?: unknown}} error */
function stackId(error) {
  if (++uses % USES_OF_STACKS === 0) stackIds.clear();
  const trace = traceOf(error);
  let id = stackIds.get(trace);
  if (!id) {
    stackIds.set(trace, (id = newSerial()));
    tell("stack", { id, frames: framesOf(trace) });
  }
  return id;
}

/** Of the code that has called `hook`. @param {Function} hook */
function stackIdAbove(hook) {
  const holder = {};
  Error.captureStackTrace(holder, hook);
  return stackId(holder);
}

module.exports = { framesOf, stackId, stackIdAbove, traceOf };
