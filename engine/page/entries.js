// What goes into fields while the agent is not to look: a person's input, or a one-time code.

const ENTRY_GESTURES = ["keydown", "pointerdown", "paste", "beforeinput", "submit", "pagehide"];

/**
 * Each field's value before anyone entered anything, or when the host was last told of it. Null
 * while the document is the agent's.
 * @type {Map<Element, string> | null}
 */
let toldValues = null;

function watchEntries() {
  toldValues ??= new Map();
  listenForEntries();
}

function listenForEntries() {
  for (const type of ENTRY_GESTURES) addEventListener(type, beforeGesture, true);
}

/** @param {Event} event */
function beforeGesture(event) {
  if (!toldValues) return;
  const maySend =
    event instanceof KeyboardEvent ? event.key === "Enter" : !/input|paste/.test(event.type);
  if (maySend) tellOfEntries();
  for (const field of queryEverywhere("input, textarea, [contenteditable]")) {
    const takesText = isTextField(field) || isEditingHost(field);
    if (takesText && !toldValues.has(field)) toldValues.set(field, entryOf(field));
  }
}

/** @param {Element} field */
function entryOf(field) {
  return isTextField(field) ? field.value : editorText(field);
}

/** Hides each field that has changed, and tells the host its value, so that it is masked. */
function tellOfEntries() {
  const changed = [...(toldValues ?? [])].filter(([field, before]) => entryOf(field) !== before);
  const tell = (/** @type {string} */ value, is_password = false) =>
    value &&
    Reflect.get(
      globalThis,
      "tellOfEntry",
    )(JSON.stringify({ value: value.toWellFormed(), is_password }));
  for (const [field] of changed) {
    toldValues?.set(field, entryOf(field));
    tell(entryOf(field), !enteredFields.has(field) && isPassword(field) && !isCodeBox(field));
    if (!isPassword(field)) enteredFields.add(field);
  }
  // The page joins the boxes of a code.
  const box = changed.map(([field]) => field).find(isCodeBox);
  if (box) tell(joinedBoxes(box));
}

function stopWatchingEntries() {
  tellOfEntries();
  toldValues = null;
  hidesPopups = false;
}

/**
 * Pastes as the browser does, if the focus is in this document. The text is inserted unless the
 * page takes it itself.
 * @param {string} text
 */
function pasteText(text) {
  const target = deepActiveElement();
  if (!target || !Document.prototype.hasFocus.call(document) || "contentWindow" in target) return;
  if (offerPaste(target, text))
    Document.prototype.execCommand.call(document, "insertText", false, text);
}

/**
 * Says whether the page has left the text to the browser.
 * @param {Element} target
 * @param {string} text
 */
function offerPaste(target, text) {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", text);
  const options = { clipboardData, bubbles: true, cancelable: true, composed: true };
  return target.dispatchEvent(new ClipboardEvent("paste", options));
}
