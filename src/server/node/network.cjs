// With no sandbox, sends each connection to another machine to Shakedown's stand-in instead.
"use strict";

const net = require("node:net");

const LOCAL = /^(?:localhost|.*\.localhost|127\.[\d.]+|::1?|0\.0\.0\.0)$/i;

/** `connect` takes options, a port and a host, or a path. @param {any[]} given @param {number} port @returns {any[]} */
function redirected(given, port) {
  const [first, host] = given;
  // `net.connect` passes its arguments on as one list, which has a mark of Node's.
  if (Array.isArray(first)) return [Object.assign(first, redirected(first, port))];
  if (typeof first === "object") {
    const stays = !first || first.path || LOCAL.test(first.host || "localhost");
    return stays ? given : [{ ...first, host: "127.0.0.1", port }, ...given.slice(1)];
  }
  const stays = typeof host !== "string" || LOCAL.test(host);
  return stays ? given : [port, "127.0.0.1", ...given.slice(2)];
}

/** @param {number} port */
function install(port) {
  net.Socket.prototype.connect = new Proxy(net.Socket.prototype.connect, {
    apply: (usual, socket, given) => Reflect.apply(usual, socket, redirected(given, port)),
  });
}

module.exports = { install };
