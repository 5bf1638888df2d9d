// Asks Shakedown about a file, and waits for the answer. Both go through files in the probe's folder.
"use strict";

const fs = require("node:fs");
const path = require("node:path");

/** The server may replace these. */
const { appendFileSync, copyFileSync, existsSync, readFileSync, unlinkSync, writeFileSync } = fs;
const now = process.hrtime.bigint;

const PATIENCE_MS = 60_000;
const [SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS] = [0.05, 5];

const neverSet = new Int32Array(new SharedArrayBuffer(4));
/** Folders with no file of the server's or its SDK's. @type {Set<string>} */
const foreign = new Set();
/** Each thread of each process counts from its own start. */
let nextId = Math.floor(Math.random() * 2 ** 52);
let isUnheard = false;

/** @param {string} file */
function isForeign(file) {
  return foreign.has(path.dirname(file));
}

/** @param {string} file */
function waitFor(file) {
  for (const start = now(); !existsSync(file);) {
    const waited = Number(now() - start) / 1e6;
    isUnheard = waited > PATIENCE_MS;
    if (isUnheard) return;
    const pause = Math.min(Math.max(waited / 16, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS);
    Atomics.wait(neverSet, 0, 0, pause);
  }
}

/**
 * The answer is empty if there is none. Its `script` is the path of a file that the caller has to remove.
 * @param {{about: string, file: string, [fact: string]: unknown}} question
 * @param {string | Buffer} [text] @param {string} [mapFile]
 * @returns {Record<string, any>}
 */
function ask(question, text, mapFile) {
  if (isUnheard) return {};
  const id = nextId++;
  /** @param {string} kind */
  const named = (kind) => path.join(__dirname, `${kind}-${id}`);
  try {
    if (text !== undefined) writeFileSync(named("text"), text);
    if (mapFile) copyFileSync(mapFile, named("map"));
    const line = JSON.stringify({ ...question, id });
    appendFileSync(path.join(__dirname, "questions"), `${line}\n`);
    waitFor(named("answer"));
    const answer = JSON.parse(readFileSync(named("answer"), "utf8"));
    for (const folder of answer.foreign ?? []) foreign.add(folder);
    return answer.has_script ? { ...answer, script: named("script") } : answer;
  } catch {
    return {};
  } finally {
    for (const kind of ["text", "map", "answer"]) remove(named(kind));
  }
}

/** @param {string} file */
function remove(file) {
  if (existsSync(file)) unlinkSync(file);
}

module.exports = { ask, isForeign, remove };
