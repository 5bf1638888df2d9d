// Tells of each exception that the server's own code or its SDK catches.
"use strict";

const { isNativeError } = require("node:util").types;
const { newSerial, quietly, readable, tell } = require("./events.cjs");
const { stackId } = require("./frames.cjs");
const { latest } = require("./sinks.cjs");

const [LONGEST_MESSAGE, LONGEST_NAME, MOST_CLASSES] = [300, 80, 8];

/** Not kept on the error, where the server could see it. @type {WeakMap<Error, string>} */
const serials = new WeakMap();

/** Its name, and then those of its classes. @param {Error} error */
function classesOf(error) {
  const names = new Set([error.name]);
  let prototype = Object.getPrototypeOf(error);
  for (let depth = 0; prototype && depth < MOST_CLASSES; depth++) {
    if (prototype !== Object.prototype) names.add(prototype.constructor?.name);
    prototype = Object.getPrototypeOf(prototype);
  }
  return Array.from(names, (name) => readable(String(name), LONGEST_NAME));
}

/** @param {Error & {code?: unknown}} error @param {number} clause */
function onCatch(error, clause) {
  let serial = serials.get(error);
  if (serial) return tell("taken", { serial, clause });
  serials.set(error, (serial = newSerial()));
  const { code, message } = error;
  tell("exception", {
    serial,
    classes: classesOf(error),
    code: typeof code === "string" ? readable(code, LONGEST_NAME) : "",
    message: readable(String(message), LONGEST_MESSAGE),
    stack: stackId(error),
    clauses: [clause],
    statement: latest.statement ? readable(latest.statement) : null,
  });
}

function install() {
  /** @param {unknown} error @param {number} clause */
  const value = (error, clause) =>
    void quietly(() => (isNativeError(error) || error instanceof Error) && onCatch(error, clause));
  Object.defineProperty(globalThis, "__shakedownCatch", { value });
}

module.exports = { install };
