// Rows and ids as lines and links.

const LINE_CHARACTERS = 500;

/** @param {Row} row */
function originOf(row) {
  return "origin" in row ? row.origin : undefined;
}

/**
 * A row in one line.
 * @param {Row} row
 * @param {string | undefined} knownOrigin An origin that the reader need not be told.
 */
function lineParts(row, knownOrigin = rowStore.soleOrigin) {
  const [label, whole] = labelAndText(row);
  const isKnown = row.kind === "request" && whole.startsWith(`${knownOrigin}/`);
  const text = isKnown ? whole.slice(knownOrigin?.length) : whole;
  const short = text.length > LINE_CHARACTERS ? `${text.slice(0, LINE_CHARACTERS)}…` : text;
  return [
    make("b", isWrite(row) ? "label write" : "label", label),
    row.kind === "request" ? make("span", "text", short) : prose("span", "text", short),
    row.kind === "request" && row.source !== "browser" && badge(row.source, ""),
    badge(...resultOf(row)),
    badge(...doubtAbout(row)),
  ];
}

/** @param {string} id @param {string} classes @param {Child[]} children */
function rowLink(id, classes, ...children) {
  const link = Object.assign(make("a", classes, ...children), { href: `#${id}` });
  return withData(link, { row: id });
}

/** @param {string} query @param {string} classes @param {Child[]} children */
function searchLink(query, classes, ...children) {
  const href = `#?${new URLSearchParams({ q: query })}`;
  return withData(Object.assign(make("a", classes, ...children), { href }), { search: query });
}

/** An id, as a link if the report has its row. @param {string} id */
function cited(id) {
  return rowStore.withId(id) ? rowLink(id, "cited", id) : id;
}

/** Text in which each id leads to its row. @param {string} text */
function withCitations(text) {
  const pieces = text.split(/\b((?:http|act|msg)_\d+)\b/);
  return pieces.map((piece, at) => (at % 2 ? cited(piece) : piece));
}

/** @param {Row} note */
function noteQuote(note) {
  const text = labelAndText(note)[1] || "(sealed)";
  return make(
    "div",
    "note",
    prose("blockquote", "", ...withCitations(text)),
    make("small", "quiet", rowLink(idOf(note), "", idOf(note)), ` · ${formatMoment(note.time)}`),
  );
}

/** @param {string | null | undefined} identity */
function identityTag(identity) {
  const tag = make("bdi", identity ? "who named" : "who", identity);
  if (identity) tag.style.setProperty("--hue", rowStore.colourOf(identity));
  return tag;
}

/** A line that leads to its row in the timeline. @param {Row} row */
function linkTo(row) {
  const line = rowLink(idOf(row), `line ${row.kind}`, ...lineParts(row));
  line.title = escapeControls(labelAndText(row)[1].slice(0, LINE_CHARACTERS));
  return line;
}

/** @param {Row} row */
function timedLinkTo(row) {
  const line = linkTo(row);
  line.prepend(make("span", "quiet", formatMoment(row.time)));
  return line;
}

/** @param {string} method @param {string} url */
function requestText(method, url) {
  const known = `${rowStore.soleOrigin}/`;
  const short = url.startsWith(known) ? url.slice(known.length - 1) : url;
  return make("code", "", `${method} ${readableUrl(short)}`);
}
