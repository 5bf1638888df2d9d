// In a traced process, records what the server asks of an API's answer that Shakedown has marked.
//
// A member that the answer lacks is given as a placeholder that takes any use, so one call shows most of what is read.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { isZod, schemaOf } = require("./zod.cjs");

/** The answer's number in binary, written in white space after its first bracket. */
const MARK = /^[[{]\r([ \t]+)\r/;
const MARK_HEADER = "x-shakedown-answer";
/** Errors and next pages, which a good answer does not have. */
const UNSET = new RegExp(
  fs.readFileSync(path.join(__dirname, "unset_members"), "utf8").trim(),
  "i",
);
/** Promises, serialisers and the SDK ask these of any value. */
const PROTOCOL =
  /^(?:then|toJSON|inspect|nodeType|prototype|_meta|isError|structuredContent|[$_]{2}.*)$/;
const [DEEPEST, MOST_READS] = [10, 4000];
const { isArray } = Array;

/** @typedef {{answer: number, seen: Set<string>}} Body */
/** @typedef {{body: Body, path: (string | number)[]}} Place */
/** @type {WeakMap<object, Place>} */
const places = new WeakMap();
/** @type {(read: object) => void} */
let record;

/** @param {Place} place @param {string} use @param {unknown} [value] */
function note({ body, path: steps }, use, value) {
  const key = JSON.stringify([steps, use, use === "declared" || value]);
  if (body.seen.has(key) || body.seen.size >= MOST_READS) return;
  body.seen.add(key);
  record({ answer: body.answer, path: steps, use, value });
}

/** @param {Place} place @param {string | number} step @returns {Place} */
const below = ({ body, path: steps }, step) => ({ body, path: [...steps, step] });

/** A text that ends in a tab is a member whose type is not known yet. @param {any} value @param {Place} place @returns {any} */
function traced(value, place) {
  if (typeof value === "string" && value.endsWith("\t")) return watched({}, place, value.trim());
  if (typeof value !== "object" || value === null) return value;
  for (const name of Object.keys(value))
    value[name] = traced(value[name], below(place, isArray(value) ? 0 : name));
  if (!isArray(value)) return watched(value, place);
  places.set(value, place);
  return value;
}

/** The type that has this method, and a value of it. @param {string | symbol} name @param {Place} place @param {string} text @returns {[string, any] | undefined} */
function ownerOf(name, place, text) {
  const [inArray, inText] = [name in Array.prototype, name in String.prototype];
  if (inArray) return [inText ? "sized" : "array", [watched({}, below(place, 0))]];
  if (inText) return ["string", text];
  return name in Number.prototype ? ["number", 1] : undefined;
}

/** @param {any} target @param {Place} place @param {string} text What it is when it is turned into text. */
function watched(target, place, text = "1") {
  const missing = new Map();
  /** An API's member may have the name of a method, so only a call tells the two apart. @param {string | symbol} name */
  const placeholder = (name) => {
    const [type, sample] = ownerOf(name, place, text) ?? [];
    /** @param {unknown[]} given */
    const method = (...given) => {
      note(place, "as", type);
      return sample[name](...given);
    };
    return typeof name === "symbol" ? method : watched(type ? method : {}, below(place, name));
  };
  /** @param {string} name */
  const isAbsent = (name) =>
    UNSET.test(name) || PROTOCOL.test(name) || place.path.length >= DEEPEST;
  const proxy = new Proxy(target, {
    get(_, name) {
      if (name === Symbol.toPrimitive)
        return (/** @type {string} */ hint) =>
          hint === "number" ? (note(place, "as", "number"), 1) : text;
      if (typeof name === "symbol") return name === Symbol.iterator ? placeholder(name) : undefined;
      const isOwn = typeof target !== "function" && Object.hasOwn(target, name);
      if (!isOwn && name === "toString") return () => text;
      if (!isOwn && (name in Object.prototype || isAbsent(name))) return Reflect.get({}, name);
      if (!isOwn && name === "length") return (note(place, "as", "sized"), 1);
      const step = !isOwn && /^\d+$/.test(name) ? 0 : name;
      note(below(place, step), "member");
      if (isOwn) return target[name];
      if (!missing.has(step))
        missing.set(step, step === 0 ? watched({}, below(place, 0)) : placeholder(name));
      return missing.get(step);
    },
    has(_, name) {
      if (typeof name === "symbol" || name in target || isAbsent(name)) return name in target;
      note(below(place, name), "optional");
      return true;
    },
    ownKeys() {
      note(place, "whole");
      return Reflect.ownKeys(target);
    },
  });
  places.set(proxy, place);
  return proxy;
}

/** For an answer that the server has put into an object of its own. @param {any} type @param {any} wrapper */
function noteMembers(type, wrapper) {
  for (const [name, { value }] of Object.entries(
    Object.getOwnPropertyDescriptors(Object(wrapper)),
  )) {
    const place = places.get(value);
    if (place && isZod(type.shape?.[name])) note(place, "declared", schemaOf(type.shape[name]));
  }
}

/** By its site, the left side of a comparison or the receiver of a `parse`. */
const firsts = new Map();

/** @param {any} value @param {number} site */
function onFirst(value, site) {
  firsts.set(site, value);
  return value;
}

/** @param {any} value @param {number} site */
function onSecond(value, site) {
  const first = firsts.get(site);
  const [ofFirst, ofSecond] = [places.get(first), places.get(value)];
  const [place, other] = ofFirst ? [ofFirst, value] : [ofSecond, first];
  if (!place && isZod(first)) noteMembers(first, value);
  if (!place || (ofFirst && ofSecond)) return value;
  if (["string", "number", "boolean"].includes(typeof other)) note(place, "equals", other);
  else if (isZod(other)) note(place, "declared", schemaOf(other));
  return value;
}

/** @param {any} owner @param {string} name @param {(result: any, given: any[], receiver: any) => unknown} after */
function follow(owner, name, after) {
  owner[name] = new Proxy(owner[name], {
    apply: (usual, receiver, given) =>
      after(Reflect.apply(usual, receiver, given), given, receiver),
  });
}

/** @param {(read: object) => void} recorder */
function install(recorder) {
  record = recorder;
  Object.defineProperty(globalThis, "__shakedownFirst", { value: onFirst });
  Object.defineProperty(globalThis, "__shakedownSecond", { value: onSecond });
  follow(JSON, "parse", (value, [text]) => {
    const digits = MARK.exec(String(text))?.[1];
    if (!digits) return value;
    const answer = parseInt(digits.replaceAll(" ", "0").replaceAll("\t", "1"), 2);
    const place = { body: { answer, seen: new Set() }, path: [] };
    note(place, "parsed");
    return traced(value, place);
  });
  follow(Array, "isArray", (result, [value]) => {
    const place = places.get(value);
    if (place) note(place, "tested", "array");
    return result;
  });
  const { get } = Headers.prototype;
  follow(Headers.prototype, "get", (value, [name], headers) => {
    const answer = value === null && get.call(headers, MARK_HEADER);
    if (answer) record({ answer: Number(answer), path: [], use: "header", value: String(name) });
    return value;
  });
}

module.exports = { install };
