import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";

function shakedown(...flags) {
  const command = [...flags, "--", process.execPath, "server.mjs"];
  const run = spawnSync("shakedown", command, { cwd: import.meta.dirname, encoding: "utf8" });
  expect(run.status, run.error?.message ?? run.stdout + run.stderr).toBe(0);
}

test("old findings stay fixed", { timeout: 300_000 }, () => {
  shakedown("replay", "corpus");
});

test("a short search finds nothing", { timeout: 300_000 }, () => {
  shakedown("fuzz", "--seed", "1", "--cases", "500");
});
