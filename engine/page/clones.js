// Structured-clone values as JSON and back, for IndexedDB keys and records.
//
// Strings, booleans, null and finite numbers stand for themselves. Everything else is `[tag,
// ...parts]`. Objects are numbered as they are met, so that a shared or circular one is written
// once.

const BUFFER_VIEWS =
  wordSet(`DataView Int8Array Uint8Array Uint8ClampedArray Int16Array Uint16Array Int32Array
  Uint32Array Float16Array Float32Array Float64Array BigInt64Array BigUint64Array`);

/** Its message names the sort of value. */
class CannotBeSaved extends Error {}

/** @param {Uint8Array} bytes */
function toBase64(bytes) {
  let binary = "";
  for (let start = 0; start < bytes.length; start += 8192)
    binary += String.fromCharCode(...bytes.subarray(start, start + 8192));
  return btoa(binary);
}

/** @param {string} text */
function fromBase64(text) {
  return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
}

/**
 * @param {unknown} value
 * @param {Map<object, number>} [seen]
 * @returns {Promise<unknown>}
 */
async function encodeClone(value, seen = new Map()) {
  if (value === undefined) return ["undefined"];
  if (typeof value === "bigint") return ["bigint", String(value)];
  if (typeof value === "number" && !Number.isFinite(value)) return ["number", String(value)];
  // Half a surrogate pair is not valid in the JSON that the host reads.
  if (typeof value === "string" && !value.isWellFormed()) return ["string", JSON.stringify(value)];
  if (typeof value !== "object" || value === null) return value;
  if (seen.has(value)) return ["seen", seen.get(value)];
  seen.set(value, seen.size);
  if (value instanceof Date) return ["Date", String(value.getTime())];
  if (value instanceof RegExp) return ["RegExp", value.source, value.flags];
  if (value instanceof ArrayBuffer) return ["ArrayBuffer", toBase64(new Uint8Array(value))];
  if (ArrayBuffer.isView(value)) {
    return [
      "view",
      value.constructor.name,
      toBase64(new Uint8Array(value.buffer, value.byteOffset, value.byteLength)),
    ];
  }
  if (value instanceof Blob) {
    const content = [toBase64(new Uint8Array(await value.arrayBuffer())), value.type];
    return value instanceof File
      ? ["File", ...content, value.name, value.lastModified]
      : ["Blob", ...content];
  }
  const sort = Object.prototype.toString.call(value).slice("[object ".length, -1);
  if (sort === "CryptoKey") return encodeKey(/** @type {CryptoKey} */ (value));
  if (!["Map", "Set", "Array", "Object"].includes(sort)) throw new CannotBeSaved(`a ${sort}`);
  /** @type {[string, unknown[]]} */
  const [tag, members] =
    value instanceof Map
      ? ["Map", [...value].flat()]
      : value instanceof Set
        ? ["Set", [...value]]
        : Array.isArray(value)
          ? ["Array", value]
          : ["Object", Object.entries(value).flat()];
  /** @type {unknown[]} */
  const encoded = [tag];
  for (const member of members) encoded.push(await encodeClone(member, seen));
  return encoded;
}

/** @param {CryptoKey} key */
async function encodeKey(key) {
  if (!key.extractable) throw new CannotBeSaved("a CryptoKey that is not extractable");
  const { name, hash, namedCurve, length } = /** @type {any} */ (key.algorithm);
  const material = await crypto.subtle.exportKey("jwk", key);
  return ["CryptoKey", material, { name, hash, namedCurve, length }, key.usages];
}

/**
 * @param {string} tag
 * @param {any[]} parts
 * @returns {object | Promise<object>}
 */
function emptyClone(tag, [first, second, third, fourth]) {
  switch (tag) {
    case "CryptoKey":
      return crypto.subtle.importKey("jwk", first, second, true, third);
    case "Date":
      return new Date(Number(first));
    case "RegExp":
      return new RegExp(first, second);
    case "ArrayBuffer":
      return fromBase64(first).buffer;
    case "view":
      return new (BUFFER_VIEWS.has(first) ? Reflect.get(globalThis, first) : Uint8Array)(
        fromBase64(second).buffer,
      );
    case "Blob":
      return new Blob([fromBase64(first)], { type: second });
    case "File":
      return new File([fromBase64(first)], third, { type: second, lastModified: fourth });
    case "Map":
      return new Map();
    case "Set":
      return new Set();
    case "Array":
      return [];
    default:
      return Object.create(null);
  }
}

/**
 * @param {unknown} encoded
 * @param {object[]} [seen]
 * @returns {Promise<any>}
 */
async function decodeClone(encoded, seen = []) {
  if (!Array.isArray(encoded)) return encoded;
  const [tag, ...parts] = encoded;
  if (tag === "undefined") return undefined;
  if (tag === "bigint") return BigInt(parts[0]);
  if (tag === "number") return Number(parts[0]);
  if (tag === "string") return JSON.parse(parts[0]);
  if (tag === "seen") return seen[parts[0]];
  const value = await emptyClone(tag, parts);
  seen.push(value);
  if (!["Map", "Set", "Array", "Object"].includes(tag)) return value;
  for (let index = 0; index < parts.length;) {
    const member = await decodeClone(parts[index++], seen);
    if (Array.isArray(value)) value.push(member);
    else if (value instanceof Set) value.add(member);
    else if (value instanceof Map) value.set(member, await decodeClone(parts[index++], seen));
    else Reflect.set(value, member, await decodeClone(parts[index++], seen));
  }
  return value;
}
