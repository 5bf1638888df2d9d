// Shakedown's probe for Node, loaded through NODE_OPTIONS. This file installs its parts, and takes commands over a socket.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { quietly } = require("./events.cjs");
const loading = require("./loading.cjs");
const { ask } = require("./questions.cjs");

const SEAL = path.join(__dirname, "seal");

/** Once the server is up, neither its answers nor its children need show the probes. */
function restoreEnvironment() {
  for (const [name, added] of Object.entries(JSON.parse(fs.readFileSync(SEAL, "utf8")))) {
    const rest = (process.env[name] ?? "").replace(added, "").slice(1);
    if (rest) process.env[name] = rest;
    else delete process.env[name];
  }
}

/** @param {Record<string, () => void>} commands By their letter. */
function listen(commands) {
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

if (process.env.SHAKEDOWN_STAND_IN)
  require("./network.cjs").install(Number(process.env.SHAKEDOWN_STAND_IN));

quietly(() => {
  if (process.versions.bun || process.versions.deno || fs.existsSync(SEAL)) return;
  const entry = process.argv[1] ?? "";
  const file = fs.existsSync(entry) ? fs.realpathSync(entry) : entry;
  if (ask({ about: "entry", file }).is_launcher) return;
  // With `module.register`, another thread reads the modules that the main one runs.
  if (require("node:worker_threads").isMainThread) {
    const coverage = require("./coverage.cjs");
    require("./activities.cjs").install();
    require("./exceptions.cjs").install();
    require("./sinks.cjs").install();
    require("./heap.cjs").install();
    coverage.install();
    listen({ r: coverage.read, u: coverage.takeBack });
  }
  loading.install();
});
