// Code editors. They draw their text themselves, and take input through a hidden field or an
// EditContext. They indent what is typed, and leave what is pasted as it is.

const EDITOR_FRAMES = ".monaco-editor, .CodeMirror, .ace_editor, .cm-editor";
const EDITOR_INPUTS =
  ".inputarea, .native-edit-context, .ace_text-input, .cm-content, .CodeMirror > div > textarea";
const EDITOR_LINES =
  ".view-lines > .view-line, .CodeMirror-code .CodeMirror-line, .ace_line, .cm-line";
/** The parts that only draw the text, or its line numbers. */
const EDITOR_DRAWING =
  ".monaco-scrollable-element.editor-scrollable, .margin, .minimap, .CodeMirror-scroll, .CodeMirror-vscrollbar, .CodeMirror-hscrollbar, .ace_gutter, .ace_scroller, .ace_scrollbar, .xterm-rows";
const EDITOR_FRAME_LEVELS = 3;

const editContextOf = getterOf(
  /** @type {HTMLElement & {editContext: unknown}} */ (HTMLElement.prototype),
  "editContext",
);

/** @param {Element} element */
function hasEditContext(element) {
  return element instanceof HTMLElement && editContextOf(/** @type {any} */ (element)) !== null;
}

/**
 * What a person sees of the editor whose input this is. Null for any other element.
 * @param {Element} input
 * @returns {Element | null}
 */
function editorFrame(input) {
  const mayBe = input instanceof HTMLTextAreaElement || isEditingHost(input);
  if (
    !mayBe ||
    dom.attr(input, "aria-hidden") === "true" ||
    (dom.attr(input, "tabindex") === "-1" && !dom.matches(input, EDITOR_INPUTS))
  )
    return null;
  if (dom.matches(input, EDITOR_INPUTS)) return input.closest(EDITOR_FRAMES);
  if (isEditable(input) && !hasEditContext(input)) return null;
  const { width, height } = dom.rect(input);
  const isTucked =
    width <= 2 || height <= 2 || (width < 20 && getComputedStyle(input).opacity === "0");
  if (!isTucked) return hasEditContext(input) ? input : null;
  if (!dom.rendered(input, { visibilityProperty: true })) return null;
  const around = selfAndAncestors(input).slice(1, EDITOR_FRAME_LEVELS + 1);
  const frame = around.find((at) => dom.rect(at).width > 20 && dom.rect(at).height > 10);
  return frame &&
    !isPageRoot(frame) &&
    queryAll(frame, "input, textarea, select, button").length <= 1
    ? frame
    : null;
}

/** @param {Element} line */
function lineText(line) {
  const hints = queryAll(line, ".cm-placeholder, .ghost-text-decoration").map(dom.text).join("");
  // CodeMirror 5 draws a tab as spaces, and notes what it stands for.
  const written = (/** @type {Text} */ node) =>
    (node.parentElement && dom.attr(node.parentElement, "cm-text")) ?? node.data;
  return textNodesOf(line)
    .map(written)
    .join("")
    .replace(hints, "")
    .replaceAll("\u00a0", " ")
    .replace(/[\u200b\u200c\ufeff]/g, "");
}

/** The lines that are drawn. A long file has only those near the view. @param {Element} frame */
function drawnText(frame) {
  const lines = queryAll(frame, EDITOR_LINES);
  if (!lines.length)
    return inherited(/** @type {HTMLElement} */ (frame), "innerText").replaceAll("\u00a0", " ");
  const placed = lines.map((line) => ({ line, top: dom.rect(line).top }));
  return placed
    .sort((one, other) => one.top - other.top)
    .map(({ line }) => lineText(line))
    .join("\n");
}

/** @param {Element} frame */
function hasLinesOutOfView(frame) {
  const { top, bottom } = dom.rect(frame);
  const isOutside = (/** @type {DOMRect} */ box) => box.top < top - 1 || box.bottom > bottom + 1;
  return (
    queryAll(frame, `${EDITOR_LINES}, .cm-gap`).map(dom.rect).some(isOutside) ||
    queryAll(frame, ".cm-gap").length > 0
  );
}

/**
 * For when all of the editor's text is selected. Says whether the editor took the text.
 * @param {string} text
 */
async function pasteIntoEditor(text) {
  await settle(1);
  const input = deepActiveElement();
  return input !== null && !offerPaste(input, text);
}

/**
 * Whether the editor holds exactly this text.
 * @param {string} text
 * @param {boolean} isSelected All of its text is selected, so a copy gives what is not drawn too.
 */
async function editorHolds(text, isSelected) {
  await settle(2);
  const input = changedField();
  const frame = input && editorFrame(input);
  if (!input || !frame) return true;
  const clipboardData = new DataTransfer();
  if (isSelected)
    input.dispatchEvent(
      new ClipboardEvent("copy", { clipboardData, bubbles: true, cancelable: true }),
    );
  const withOneEnding = (/** @type {string} */ lines) => lines.replaceAll("\r\n", "\n");
  // CodeMirror 5 leaves the copying to the browser, from its field.
  const isInField =
    isSelected && input instanceof HTMLTextAreaElement && dom.matches(frame, ".CodeMirror");
  const copied = isInField ? input.value : clipboardData.getData("text/plain");
  if (copied && text) return withOneEnding(copied) === withOneEnding(text);
  return !hasLinesOutOfView(frame) && drawnText(frame) === withOneEnding(text);
}
