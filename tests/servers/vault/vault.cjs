// A server that crashes on one text, which only a chain of comparisons gives away.
"use strict";

const inputSchema = { type: "object", properties: { code: { type: "string" } } };
/** @type {Record<string, object>} */
const results = {
  initialize: {
    protocolVersion: "2025-11-25",
    capabilities: { tools: {} },
    serverInfo: { name: "vault", version: "1" },
  },
  ping: {},
  "tools/list": { tools: [{ name: "open", inputSchema }] },
  "tools/call": { content: [] },
};

/** @param {string} code */
function turn(code) {
  const digits = Array.from(code.slice(0, 6), (letter) => letter.charCodeAt(0) - 1);
  if (digits[0] === 80 && digits[1] === 54) {
    if (digits[2] === 42) {
      if (digits[3] === 121 && digits[4] === 63 && digits[5] === 74) {
        throw new Error("the vault is open");
      }
    }
  }
}

require("node:readline")
  .createInterface({ input: process.stdin })
  .on("line", (line) => {
    let message;
    try {
      message = JSON.parse(line);
    } catch {
      return;
    }
    if (!["number", "string"].includes(typeof message?.id)) return;
    const code = message.params?.arguments?.code;
    if (typeof code === "string") turn(code);
    const result = typeof message.method === "string" && results[message.method];
    const outcome = result ? { result } : { error: { code: -32601, message: "refused" } };
    console.log(JSON.stringify({ jsonrpc: "2.0", id: message.id, ...outcome }));
  });
