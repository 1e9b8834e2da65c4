// The search: its words, its filters, and what is wrong with them.

/** @typedef {(row: Row) => boolean} RowTest */

const SOURCES = ["browser", "operator", "client", "replay", "proxy"];

/** @type {Map<string, RowTest>} */
const KINDS = new Map([
  ...[
    "action",
    "request",
    "message",
    "console",
    "note",
    "takeover",
    "intervention",
    "start",
    "read",
    "mark",
  ].map((kind) => /** @type {[string, RowTest]} */ ([kind, (row) => row.kind === kind])),
  ...SOURCES.map(
    (source) =>
      /** @type {[string, RowTest]} */ ([
        source,
        (row) => row.kind === "request" && row.source === source,
      ]),
  ),
  ["sent", (row) => row.kind === "request" && !row.is_withheld],
  ["blocked", isBlocked],
  ["write", isWrite],
  ["change", (row) => rowStore.changes.has(row.seq)],
  ["failed", (row) => resultOf(row)[1] === "bad"],
  ["unfinished", isUnfinished],
  ["unsigned", (row) => doubtAbout(row)[0] !== ""],
]);

/**
 * Each takes what follows its colon. It throws if that names nothing.
 * @type {Map<string, (value: string) => RowTest>}
 */
const FILTERS = new Map([
  ["is", (value) => KINDS.get(value) ?? refuse(`is:${value}`, "kinds", [...KINDS.keys()])],
  ["as", identityTest],
  ["in", contextTest],
  ["host", hostTest],
  ["method", (value) => (row) => row.kind === "request" && row.method.toLowerCase() === value],
  ["status", statusTest],
]);

/** @param {string} term @param {string} noun @param {string[]} known @returns {never} */
function refuse(term, noun, known) {
  throw new Error(`“${term}” is not known here. The ${noun} are: ${known.join(", ") || "none"}.`);
}

/** @param {string} text */
function folded(text) {
  return text.normalize("NFC").toLowerCase();
}

/** A space in a name may be typed as `_`. @param {string} value @returns {RowTest} */
function identityTest(value) {
  const known = [...rowStore.identities.keys()];
  const exact = known.filter((name) => folded(name) === value);
  const alike = known.filter((name) => folded(name).replaceAll(/\s/g, "_") === value);
  const names = exact.length ? exact : alike;
  if (names.length === 0) refuse(`as:${value}`, "identities", known);
  return (row) => names.includes(row.identity ?? "");
}

/** @param {string} value @returns {RowTest} */
function contextTest(value) {
  const known = new Set(rowStore.rows.flatMap((row) => row.context ?? []));
  if (!known.has(value)) refuse(`in:${value}`, "contexts", [...known]);
  return (row) => row.context === value;
}

/** An origin, a host with its port, or a host. @param {string} value @returns {RowTest} */
function hostTest(value) {
  const known = [...new Set(rowStore.rows.flatMap((row) => originOf(row) ?? []))];
  const origins = known.filter((origin) => {
    const url = URL.parse(origin);
    return [origin, url?.host, url?.hostname].includes(value.replace(/\/$/, ""));
  });
  if (origins.length === 0) refuse(`host:${value}`, "hosts", known);
  return (row) => origins.includes(originOf(row) ?? "");
}

/** @param {string} value @returns {RowTest} */
function statusTest(value) {
  if (!/^\d(\d\d|xx)$/.test(value))
    throw new Error("Give a status as in status:404 or status:5xx.");
  const start = value.replace("xx", "");
  return (row) => row.kind === "request" && String(row.status).startsWith(start);
}

/** An address is found as it was sent, and decoded. @param {Row} row */
function searchTextOf(row) {
  const url = "url" in row ? row.url : "";
  const decoded = url.replaceAll("+", " ").replace(/(%[0-9a-f]{2})+/gi, percentDecoded);
  const resource = row.kind === "request" && row.resource;
  const words = [...labelAndText(row), resultOf(row)[0], row.identity, url, decoded, resource];
  return folded(words.filter(Boolean).join(" "));
}

/** @param {string} text @returns {RowTest} */
function textTest(text) {
  const isId = /^(http|act|msg|event|takeover)_\d+$/.test(text);
  if (isId && !rowStore.withId(text)) throw new Error(unknownId(text));
  const named = isId ? rowStore.withId(text) : undefined;
  return (row) => row === named || (row.searchText ??= searchTextOf(row)).includes(text);
}

/** @param {string} id */
function unknownId(id) {
  const { from = 0, to = 0 } = rowStore.cover ?? {};
  return `No row here has the id “${id}”. This page shows ${eventSpan(from, to).toLowerCase()}.`;
}

/** The terms of a search. Quotes hold words together, and `-` turns a term round. @param {string} query */
function termsOfSearch(query) {
  const terms = folded(query).matchAll(/(-(?=\S))?(?:([a-z]+):(?=[^\s/]))?(?:"([^"]+)"?|(\S+))/g);
  return [...terms].map(([, minus, name, quoted, plain]) => ({
    isNegated: Boolean(minus),
    name,
    value: quoted ?? plain,
  }));
}

/** Throws if a term names nothing. @param {string} query @returns {RowTest} */
function parseSearch(query) {
  const tests = termsOfSearch(query).map(({ isNegated, name, value }) => {
    const test = FILTERS.get(name)?.(value) ?? textTest(name ? `${name}:${value}` : value);
    return (/** @type {Row} */ row) => test(row) !== isNegated;
  });
  return (row) => tests.every((test) => test(row));
}

/** What a search that found nothing does not prove. @param {string} query */
function whyNothing(query) {
  const unknown = termsOfSearch(query).find(({ name }) => name && !FILTERS.has(name));
  const filters = [...FILTERS.keys()].map((name) => `${name}:`).join(" ");
  if (unknown) return `“${unknown.name}:” is not a filter. The filters are ${filters}`;
  return query.trim() && "The search reads addresses and the rows’ words, not headers or bodies.";
}

/** @param {string} name @param {string} value */
function filterTerm(name, value) {
  return /\s/.test(value) ? `${name}:"${value}"` : `${name}:${value}`;
}
