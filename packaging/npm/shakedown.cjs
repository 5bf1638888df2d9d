#!/usr/bin/env node
// Runs the binary that npm installed for this platform.
"use strict";

const { spawn } = require("node:child_process");
const { signals } = require("node:os").constants;

const TROUBLE = 2;
const platformPackage = `mcp-shakedown-${process.platform}-${process.arch}`;

/** @param {string} problem @returns {never} */
function giveUp(problem) {
  console.error(`error: ${problem}`);
  process.exit(TROUBLE);
}

function binary() {
  try {
    return require.resolve(`${platformPackage}/shakedown`);
  } catch {
    return giveUp(
      `the package ${platformPackage} is missing. Install again with optional dependencies; ` +
        "there are binaries for Linux with glibc and for macOS, on x64 and arm64",
    );
  }
}

const child = spawn(binary(), process.argv.slice(2), { stdio: "inherit" });
// Shakedown writes its report when it is told to stop, so this process has to outlast it.
for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) {
  process.on(signal, () => child.kill(signal));
}
child.on("error", (error) => giveUp(`cannot run ${child.spawnfile}: ${error.message}`));
child.on("exit", (status, signal) => process.exit(signal ? 128 + signals[signal] : status));
