// Tells of a text with a canary in it that may be on its way to an interpreter.
"use strict";

const { Script } = require("node:vm");
const { quietly, readable, tell } = require("./events.cjs");
const { stackIdAbove } = require("./frames.cjs");

const CODE_CANARY = ".canary(";
const POLLUTING_KEY = "canary_polluted";
const [MOST_PROTOTYPES, MOST_MEMBERS] = [8, 1000];
const STATEMENT = /^[\s(]*(?:select|insert|update|delete|with|create|alter|drop|pragma|replace)\b/i;

/** The last statement that the server put together. */
const latest = { statement: "" };

/** @param {string} language @param {string} program @param {Function} hook @param {string[]} [receiver] */
function report(language, program, hook, receiver) {
  tell("sink", { language, program: readable(program), stack: stackIdAbove(hook), receiver });
}

/** No getter is called. A proxy may list no members, so the method is added. @param {unknown} receiver @param {unknown} method */
function membersOf(receiver, method) {
  const names = [String(method)];
  for (let part = Object(receiver), depth = 0; part && depth < MOST_PROTOTYPES; depth++) {
    names.push(...Object.getOwnPropertyNames(part).slice(0, MOST_MEMBERS / 2));
    part = Object.getPrototypeOf(part);
  }
  return names.slice(0, MOST_MEMBERS).map((name) => readable(name, 32));
}

/** Nothing is run. @param {string} code */
function compiles(code) {
  return Boolean(quietly(() => new Script(`(async function () {\n${code}\n})`)));
}

/** Inside a literal or a comment, any character would do in the canary's place. @param {string} code */
function hasCanaryAsCode(code) {
  return compiles(code) && !compiles(code.replaceAll(CODE_CANARY, ".@("));
}

/** @param {unknown} program @param {unknown} receiver @param {unknown} method @param {Function} hook */
function onSql(program, receiver, method, hook = onSql) {
  if (typeof program !== "string") return program;
  if (STATEMENT.test(program)) latest.statement = program;
  // Shakedown reads the statement itself.
  if (/canary(?:\(|_table)/i.test(program))
    quietly(() => report("sql", program, hook, membersOf(receiver, method)));
  return program;
}

/** A receiver that cannot be evaluated twice, until its call is reached. @type {unknown} */
let held;

/** @param {unknown} receiver */
function hold(receiver) {
  return (held = receiver);
}

/** It is called before the argument is evaluated, which may hold another receiver. @param {unknown} method */
function onSqlOfHeld(method) {
  const receiver = held;
  held = undefined;
  /** @param {unknown} program @returns {unknown} */
  const hook = (program) => onSql(program, receiver, method, hook);
  return hook;
}

/** @param {unknown} program */
function onCode(program) {
  if (typeof program === "string" && program.includes(CODE_CANARY) && hasCanaryAsCode(program))
    quietly(() => report("code", program, onCode));
  return program;
}

/** The key is seen as it is set on the prototype, and is never there to be inherited. */
function watchPrototype() {
  /** @this {unknown} @param {unknown} value */
  function set(value) {
    const plain = { value, writable: true, enumerable: true, configurable: true };
    if (this !== Object.prototype) Reflect.defineProperty(Object(this), POLLUTING_KEY, plain);
    // A frozen prototype would have refused the key.
    else if (Object.isExtensible(this))
      quietly(() => report("prototype", `Object.prototype.${POLLUTING_KEY}`, set));
  }
  // oxlint-disable-next-line no-extend-native
  Object.defineProperty(Object.prototype, POLLUTING_KEY, { configurable: true, set });
}

function install() {
  Object.defineProperty(globalThis, "__shakedownSql", { value: onSql });
  Object.defineProperty(globalThis, "__shakedownHold", { value: hold });
  Object.defineProperty(globalThis, "__shakedownSqlOnHeld", { value: onSqlOfHeld });
  Object.defineProperty(globalThis, "__shakedownCode", { value: onCode });
  watchPrototype();
}

module.exports = { install, latest };
