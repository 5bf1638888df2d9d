// Makes the npm packages: one for each binary, and the one that users install.
// Usage: node pack.cjs OUT linux-x64=BINARY darwin-arm64=BINARY ...
"use strict";

const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

const ROOT = path.join(__dirname, "..", "..");
const PLATFORMS = ["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64"];

const [out, ...pairs] = process.argv.slice(2);
const binaries = pairs.map((pair) => pair.split(/=(.*)/s));
if (!binaries.length || binaries.some(([one, file]) => !PLATFORMS.includes(one) || !file)) {
  console.error(`usage: pack.cjs OUT PLATFORM=BINARY..., for ${PLATFORMS.join(", ")}`);
  process.exit(2);
}

const metadata = ["metadata", "--no-deps", "--format-version=1"];
const { name, version, description, license, keywords } = JSON.parse(
  execFileSync("cargo", metadata, { cwd: ROOT, encoding: "utf8" }),
).packages[0];

/** @param {object} manifest @param {Record<string, string>} files By their names in the package. */
function pack(manifest, files) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "package-"));
  const whole = { name, version, description, license, ...manifest };
  fs.writeFileSync(path.join(folder, "package.json"), JSON.stringify(whole, null, 2));
  for (const [file, source] of Object.entries({ LICENSE: path.join(ROOT, "LICENSE"), ...files })) {
    fs.copyFileSync(source, path.join(folder, file));
    // An artifact of a workflow loses its mode.
    if (file.startsWith("shakedown")) fs.chmodSync(path.join(folder, file), 0o755);
  }
  const command = ["pack", "--silent", "--pack-destination", path.resolve(out)];
  execFileSync("npm", command, { cwd: folder, stdio: "inherit" });
  fs.rmSync(folder, { recursive: true });
}

fs.mkdirSync(out, { recursive: true });
for (const [platform, shakedown] of binaries) {
  const [system, cpu] = platform.split("-");
  const libc = system === "linux" ? ["glibc"] : undefined;
  pack({ name: `${name}-${platform}`, os: [system], cpu: [cpu], libc }, { shakedown });
}
pack(
  {
    keywords,
    bin: { shakedown: "shakedown.cjs" },
    engines: { node: ">=18" },
    optionalDependencies: Object.fromEntries(PLATFORMS.map((one) => [`${name}-${one}`, version])),
  },
  {
    "shakedown.cjs": path.join(__dirname, "shakedown.cjs"),
    "README.md": path.join(ROOT, "README.md"),
  },
);
