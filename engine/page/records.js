// The row that a control stands in. A list may reuse a row for another record, and a button that is
// only called "Delete" is then another button.

const RECORDS =
  "tr, li, article, [role=row], [role=listitem], [role=article], [data-index], [data-id], [data-key]";
/** Their text changes while the record stays the same. */
const PASSING_TEXT =
  "button, [role=button], option, textarea, time, script, style, [contenteditable]";
const RELATIVE_TIME =
  /\b(\d+|an?|few)\s?\w+ ago\b|\b(just now|yesterday)\b|^\d+\s?[smhd]$|^\d\d?(:\d\d){1,2}$/gi;
/** A small count or an amount, with its unit or label. Any other number may be an id or a date. */
const QUANTITY =
  /^([\p{L} ]+: ?)?\(?-?(\d{1,2}|\p{Sc} ?[\d,.]+|[\d,]+[.,]\d{1,3})\)? ?(%|\p{Sc}|\p{L}+)?$/u;
/** A container with more text than this is a part of the page's layout. */
const LONGEST_RECORD = 800;
const RECORD_LEVELS = 4;

/**
 * @typedef {object} RecordState
 * @property {WeakRef<Element>} node
 * @property {string} key
 * @property {string} text
 * @property {string[]} pieces Its text, node by node.
 * @property {string[]} values Those of its text fields.
 * @property {number} time
 */

/** @type {WeakMap<Element, RecordState>} */
const recordStates = new WeakMap();
/** When each field last lost the focus. @type {WeakMap<EventTarget, number>} */
const leftFields = new WeakMap();

function listenForLeftFields() {
  const note = (/** @type {Event} */ event) =>
    leftFields.set(event.composedPath()[0], performance.now());
  addEventListener("focusout", note, true);
}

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
function fieldsOf(row) {
  return queryAll(row, "input").filter(isTextField);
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
  const values = fieldsOf(row).map((field) => field.value);
  if (known?.text === text && known.key === keyOf(row) && `${known.values}` === `${values}`)
    return known;
  if (text.length > LONGEST_RECORD && collapseSpace(text).length > LONGEST_RECORD) return null;
  const state = {
    node: new WeakRef(row),
    key: keyOf(row),
    text,
    pieces: textNodesOf(row).map((node) => node.data),
    values,
    time: performance.now(),
  };
  recordStates.set(row, state);
  return state;
}

/**
 * Whether the page itself has put another name into one of the row's fields.
 * @param {Element} row
 * @param {RecordState} before
 */
function hasOtherValues(row, { values, time }) {
  const fields = values.length ? fieldsOf(row) : [];
  const wasEdited = (/** @type {Element} */ field) =>
    field === deepActiveElement() || (leftFields.get(field) ?? 0) >= time;
  const isName = (/** @type {string} */ value) => value !== "" && !QUANTITY.test(value);
  return (
    fields.length === values.length &&
    fields.some(
      (field, at) =>
        field.value !== values[at] && [field.value, values[at]].every(isName) && !wasEdited(field),
    )
  );
}

/**
 * Amounts, counts and times change within a record, and text comes and goes. Its names and numbers
 * are replaced only with it. In doubt it is another, since that costs only a snapshot.
 * @param {RecordState} before
 */
function isAnotherRecord(before) {
  const row = before.node.deref();
  if (!row) return false;
  if (keyOf(row) !== before.key || hasOtherValues(row, before)) return true;
  if (dom.text(row) === before.text) return false;
  const lasting = (/** @type {string} */ piece) =>
    collapseSpace(collapseSpace(piece).replace(RELATIVE_TIME, ""));
  const old = before.pieces.map(lasting).filter(Boolean);
  const nodes = textNodesOf(row);
  const now = nodes.map((node) => lasting(node.data));
  const isFresh = (/** @type {string} */ piece, /** @type {number} */ at) =>
    piece !== "" && !old.includes(piece) && !nodes[at].parentElement?.closest(PASSING_TEXT);
  // A number before the first words is more often an id than a count.
  const heading = old.findIndex((piece) => /\p{L}/u.test(piece));
  const unitOf = (/** @type {string} */ piece) => piece.replace(/\P{L}|s$/gu, "");
  const isCount = (/** @type {string} */ piece) =>
    QUANTITY.test(piece) && (unitOf(piece) === "" || now.map(unitOf).includes(unitOf(piece)));
  const names = (/** @type {string} */ piece, /** @type {number} */ at) =>
    at <= heading || heading < 0 || !isCount(piece);
  return now.some(isFresh) && old.some((piece, at) => !now.includes(piece) && names(piece, at));
}
