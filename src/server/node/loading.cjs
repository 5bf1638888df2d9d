// Has the server's own files, and those of its SDK, replaced by Shakedown's instrumented text as they are loaded.
//
// An ES module is replaced where Node's default loader reads it, so that the server's own hooks work as usual.
// `module.registerHooks` would change how Node 22 loads CommonJS, and `module.register` would cost a thread.
"use strict";

const fs = require("node:fs");
const Module = require("node:module");
const { fileURLToPath, pathToFileURL } = require("node:url");
const { quietly, tell } = require("./events.cjs");
const { ask, isForeign, remove } = require("./questions.cjs");

const { openSync, readFileSync, statSync } = fs;

const SCRIPT = /\.[cm]?[jt]sx?$|[\\/][^.]*$/;
const HOOK = /\.__shakedown[A-Z]/;
const MAP_COMMENT = "//# sourceMappingURL=";

let isWatching = false;

/** The probe reads the map, so that Shakedown gives it nothing that the server cannot read. @param {string} text @param {string} file */
function mapFileOf(text, file) {
  const start = text.lastIndexOf(MAP_COMMENT);
  const address = start < 0 ? "data:" : text.slice(start + MAP_COMMENT.length).split("\n", 1)[0];
  if (address.startsWith("data:")) return undefined;
  const map = fileURLToPath(new URL(address.trim(), pathToFileURL(file)));
  return statSync(map).isFile() ? map : undefined;
}

/** The file that has the text to run in its place, if any. @param {string} source @param {string} file @returns {string | undefined} */
function instrumented(source, file) {
  if (HOOK.test(source)) return undefined;
  const text = source.replace(/^\uFEFF/, "");
  const question = { about: "script", file, reads_maps: Boolean(process.sourceMapsEnabled) };
  const map = quietly(() => mapFileOf(text, file));
  const answer = ask(question, text, map);
  if (answer.is_blind) tell("blind");
  if (answer.is_own && !isWatching) tell("watching");
  isWatching ||= answer.is_own;
  return answer.script;
}

/** @param {string} file */
function mayBeWatched(file) {
  return SCRIPT.test(file) && !isForeign(file);
}

/** The same for a read of `url`, if that is the loader's. @param {unknown} url */
function replacementOf(url) {
  if (!(url instanceof URL) || !mayBeWatched(fileURLToPath(url))) return undefined;
  if (!String(new Error().stack).includes("modules/esm/load:")) return undefined;
  const file = fileURLToPath(url);
  return instrumented(readFileSync(file, "utf8"), file);
}

/** @template T @param {string | undefined} script @param {(script: string) => T} read */
function consume(script, read) {
  const content = script && quietly(() => read(script));
  if (script) quietly(() => remove(script));
  return content || undefined;
}

function install() {
  const prototype = /** @type {any} */ (Module.prototype);
  const compile = prototype._compile;
  /** @param {string} source @param {string} file @param {unknown[]} rest */
  prototype._compile = function (source, file, ...rest) {
    const script = quietly(() => (mayBeWatched(file) ? instrumented(source, file) : undefined));
    const text = consume(script, (path) => readFileSync(path, "utf8"));
    return compile.call(this, text ?? source, file, ...rest);
  };

  // Node 20 reads with the first, and later versions with the second.
  const { readFile } = fs.promises;
  /** @param {any} url @param {any[]} rest */
  const readInstrumented = (url, ...rest) => {
    const script = rest.length ? undefined : quietly(() => replacementOf(url));
    const content = consume(script, (path) => readFileSync(path));
    return content ? Promise.resolve(content) : readFile(url, ...rest);
  };
  /** @param {any} url @param {any} flags @param {any} mode */
  const openInstrumented = (url, flags, mode) => {
    const script = quietly(() => replacementOf(url));
    return consume(script, (path) => openSync(path, "r")) ?? openSync(url, flags, mode);
  };
  Object.assign(fs.promises, { readFile: readInstrumented });
  Object.assign(fs, { openSync: openInstrumented });
}

module.exports = { install };
