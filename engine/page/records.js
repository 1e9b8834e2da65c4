// The row that a control stands in. A list may reuse a row for another record, and a button that is
// only called "Delete" is then another button.

const RECORDS =
  "tr, li, article, [role=row], [role=listitem], [role=article], [data-index], [data-id], [data-key]";
/** Their text changes while the record stays the same. */
const PASSING_TEXT =
  "button, [role=button], option, textarea, time, script, style, [contenteditable]";
const RELATIVE_TIME = /\b(ago|just now|yesterday)\b|^\d+\s?[smhd]$|^\d\d?:\d\d/i;
/** A container with more text than this is a part of the page's layout. */
const LONGEST_RECORD = 800;
const RECORD_LEVELS = 4;

/** @typedef {{node: WeakRef<Element>, key: string, text: string, pieces: string[]}} RecordState */

/** @type {WeakMap<Element, RecordState>} */
const recordStates = new WeakMap();

/** @param {Element} control */
function rowOf(control) {
  const parent = flatParent(control);
  const marked = parent && Element.prototype.closest.call(parent, RECORDS);
  if (marked || dom.tag(control) === "a") return marked;
  // Rows of plain boxes are known by their twins.
  const isTwin = (/** @type {Element} */ row, /** @type {Element | null} */ other) =>
    other !== null &&
    dom.tag(other) === dom.tag(row) &&
    dom.attr(other, "class") === dom.attr(row, "class") &&
    queryAll(other, CSS.escape(dom.tag(control))).some(
      (twin) => dom.text(twin) === dom.text(control),
    );
  let row = parent;
  for (let level = 0; row && level < RECORD_LEVELS; level++, row = flatParent(row)) {
    const hasTwin =
      isTwin(row, inherited(row, "nextElementSibling")) ||
      isTwin(row, inherited(row, "previousElementSibling"));
    if (hasTwin && dom.text(row) !== dom.text(control)) return row;
  }
  return null;
}

/** @param {Element} row */
function textNodesOf(row) {
  const walker = Document.prototype.createTreeWalker.call(document, row, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(/** @type {Text} */ (walker.currentNode));
  return nodes;
}

/** @param {Element} row */
function keyOf(row) {
  return dom.attr(row, "data-id") ?? dom.attr(row, "data-key") ?? "";
}

/**
 * @param {Element} control
 * @returns {RecordState | null}
 */
function recordOf(control) {
  const row = rowOf(control);
  if (!row) return null;
  const text = dom.text(row) ?? "";
  const known = recordStates.get(row);
  if (known?.text === text && known.key === keyOf(row)) return known;
  if (text.length > LONGEST_RECORD && collapseSpace(text).length > LONGEST_RECORD) return null;
  const state = {
    node: new WeakRef(row),
    key: keyOf(row),
    text,
    pieces: textNodesOf(row).map((node) => node.data),
  };
  recordStates.set(row, state);
  return state;
}

/**
 * Amounts, counts and times change within a record, and text comes and goes. Its names and numbers
 * are replaced only with it.
 * @param {RecordState} before
 */
function isAnotherRecord(before) {
  const row = before.node.deref();
  if (!row || keyOf(row) !== before.key) return row !== undefined;
  if (dom.text(row) === before.text) return false;
  const isTelling = (/** @type {string} */ piece) => piece !== "" && !RELATIVE_TIME.test(piece);
  const old = before.pieces.map(collapseSpace).filter(isTelling);
  const nodes = textNodesOf(row);
  const now = nodes.map((node) => collapseSpace(node.data));
  const fresh = now.filter(
    (piece, at) =>
      isTelling(piece) && !old.includes(piece) && !nodes[at].parentElement?.closest(PASSING_TEXT),
  );
  const letters = (/** @type {string} */ piece) => piece.replace(/\P{L}/gu, "");
  const heading = old.findIndex(letters);
  const names = (/** @type {string} */ piece, /** @type {number} */ at) =>
    at <= heading ||
    heading < 0 ||
    /^[\p{L}\s#-]*\d{3,}$/u.test(piece) ||
    (letters(piece) !== "" && !fresh.map(letters).includes(letters(piece)));
  return fresh.length > 0 && old.some((piece, at) => !now.includes(piece) && names(piece, at));
}
