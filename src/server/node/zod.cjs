// Writes a schema of zod 3 or 4 as JSON Schema, as far as a good answer depends on it.
"use strict";

const [DEEPEST, MOST_PARTS] = [10, 3000];
const FORMATS = { url: "uri", datetime: "date-time", email: "email", uuid: "uuid", date: "date" };
/** These take a member that is absent. */
const LENIENT = ["optional", "default", "prefault", "catch", "any", "unknown"];

let parts = 0;

/** @param {any} type */
const definitionOf = (type) => type?._zod?.def ?? type?._def;

/** @param {any} type */
function isZod(type) {
  return typeof type?.safeParse === "function" && Boolean(definitionOf(type));
}

/** @param {any} type */
function kindOf(type) {
  const { typeName, type: name } = definitionOf(type);
  return String(typeName?.slice(3) ?? name).toLowerCase();
}

/** What a wrapper passes its input to. @param {any} type */
function innerOf(type) {
  const own = definitionOf(type);
  if (own.in) return kindOf(own.in) === "transform" ? own.out : own.in;
  return own.innerType ?? own.schema ?? own.getter?.() ?? (kindOf(type) === "branded" && own.type);
}

/** @param {any} type @returns {boolean} */
function isOptional(type) {
  const inner = kindOf(type) !== "nonoptional" && innerOf(type);
  return LENIENT.includes(kindOf(type)) || (Boolean(inner) && isOptional(inner));
}

/** Version 4 sums up its checks, and version 3 lists them. @param {any} type */
function checksOf(type) {
  const all = { ...type._zod?.bag };
  for (const { kind, value, regex, inclusive } of definitionOf(type).checks ?? []) {
    if (kind === "min" || kind === "length") all.minimum = value + (inclusive === false ? 1 : 0);
    else if (kind === "regex") all.patterns = [regex];
    else if (kind === "int" || kind in FORMATS) all.format = kind;
  }
  return all;
}

/** @param {any} type @param {number} depth @returns {object} */
function converted(type, depth) {
  if (depth > DEEPEST || ++parts > MOST_PARTS) return {};
  const [own, kind] = [definitionOf(type), kindOf(type)];
  const [{ format, minimum, patterns = [] }, inner] = [checksOf(type), innerOf(type)];
  /** @param {any} part */
  const deeper = (part) => converted(part, depth + 1);
  if (kind === "nullable") return { anyOf: [converted(inner, depth), { type: "null" }] };
  if (inner) return converted(inner, depth);
  if (own.options) return { anyOf: [...own.options.values()].map(deeper) };
  if (own.left) return { allOf: [own.left, own.right].map(deeper) };
  switch (kind) {
    case "object": {
      const members = Object.entries(type.shape);
      return {
        type: "object",
        properties: Object.fromEntries(members.map(([name, one]) => [name, deeper(one)])),
        required: members.filter(([, one]) => !isOptional(one)).map(([name]) => name),
      };
    }
    case "array": {
      const minItems = minimum ?? (own.minLength ?? own.exactLength)?.value;
      return { type: "array", items: deeper(own.element ?? own.type), minItems };
    }
    case "tuple":
      return { type: "array", items: deeper(own.items[0]), minItems: own.items.length };
    case "record":
      return { type: "object" };
    case "literal":
    case "enum":
    case "nativeenum":
      return { enum: Object.values(own.entries ?? own.values ?? [own.value]) };
    case "string": {
      const known = FORMATS[/** @type {keyof FORMATS} */ (format)];
      const pattern = known ? undefined : [...patterns][0]?.source;
      return { type: "string", format: known, pattern, minLength: minimum };
    }
    case "date":
      return { type: "string", format: "date-time" };
    case "number":
      return {
        type: /int/.test(format) ? "integer" : kind,
        minimum: minimum > 1 ? minimum : undefined,
      };
    case "boolean":
    case "null":
      return { type: kind };
    default:
      return {};
  }
}

/** Empty if it has a form that is not known here. @param {unknown} type */
function schemaOf(type) {
  parts = 0;
  try {
    return JSON.parse(JSON.stringify(converted(type, 0)));
  } catch {
    return {};
  }
}

module.exports = { isZod, schemaOf };
