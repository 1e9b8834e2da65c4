// Typing key by key: keeping pace with masks and rows of boxes, and noticing a key that was ignored.

/** Masks are for short values. */
const LONGEST_MASKED = 64;
/** How long a page is given to move the focus to the next box. */
const NEXT_BOX_MS = 400;
/** Some editors look at the selection only on a timer, which no person is quick enough to notice. */
const SELECTION_MS = 150;

/** @type {{field: HTMLInputElement | HTMLTextAreaElement | null, state: string, awaitsPage: boolean, hasFilledBoxes: boolean}} */
const typing = { field: null, state: "", awaitsPage: true, hasFilledBoxes: false };

/** @param {HTMLInputElement | HTMLTextAreaElement} field */
function looksMasked(field) {
  const hasPattern =
    /_{2}/.test(field.placeholder + field.value) ||
    dom.attrNames(field).some((name) => name.includes("mask"));
  return (
    hasPattern || field.type === "tel" || ["numeric", "tel", "decimal"].includes(field.inputMode)
  );
}

/**
 * Whether the field may keep its own copy of the value, made from keys. Such a mask shows inserted
 * text, and knows nothing of it. It gives itself away by taking a key from the browser.
 * @param {HTMLInputElement | HTMLTextAreaElement} field
 * @param {string} value
 */
function readsKeys(field, value) {
  const [key] = value;
  if (
    !(field instanceof HTMLInputElement) ||
    !key ||
    value.length > LONGEST_MASKED ||
    field.type === "number"
  )
    return false;
  if (looksMasked(field) || !isSeenField(field)) return true;
  const code = key.toUpperCase().charCodeAt(0);
  const takes = (/** @type {string} */ type) =>
    !field.dispatchEvent(
      new KeyboardEvent(type, {
        key,
        keyCode: code,
        charCode: type === "keypress" ? key.charCodeAt(0) : 0,
        bubbles: true,
        cancelable: true,
        composed: true,
      }),
    );
  return /\d/.test(key) && (takes("keydown") || takes("keypress"));
}

/** @param {HTMLInputElement | HTMLTextAreaElement | null} field */
function stateOfField(field) {
  return field ? `${field.selectionStart} ${field.selectionEnd} ${field.value}` : "";
}

/** @param {HTMLInputElement | HTMLTextAreaElement} field */
function isSeenField(field) {
  const { width, height, right, bottom } = field.getBoundingClientRect();
  const style = getComputedStyle(field);
  const isClear = Number(style.opacity) < 0.1 || style.color === "rgba(0, 0, 0, 0)";
  return !isClear && width > 2 && height > 2 && right > 0 && bottom > 0;
}

function noteFocusedField() {
  const focused = deepActiveElement();
  const isPlain = focused && isTextField(focused) && !editorFrame(focused);
  // Terminals and the like take their keys through a field that nobody sees, and leave it empty.
  typing.field = isPlain && (isCodeBox(focused) || isSeenField(focused)) ? focused : null;
  typing.state = stateOfField(typing.field);
}

/** Says whether the keys will go to a plain field, which shows whether it takes each. */
function beginKeys() {
  typing.awaitsPage = true;
  typing.hasFilledBoxes = false;
  noteFocusedField();
  return typing.field !== null;
}

/** Selects the old value once the mask has put the caret where it wants it. Says whether there is one. */
async function selectForKeys() {
  await settle(2);
  const field = changedField();
  if (!field || !isTextField(field)) return false;
  giveFocus(field);
  field.select();
  return !isCodeBox(field) && lettersAndDigits(field.value) !== "";
}

/**
 * Pages move the focus on at once, a moment later, or never.
 * @param {HTMLInputElement | HTMLTextAreaElement} box
 */
async function goToNextBox(box) {
  const boxes = codeBoxesOf(box);
  const next = boxes[boxes.findIndex((one) => one === box) + 1];
  if (!next || box.value === "") return;
  const until = performance.now() + (typing.awaitsPage ? NEXT_BOX_MS : 0);
  while (deepActiveElement() === box && performance.now() < until) await delay(10);
  typing.awaitsPage = deepActiveElement() !== box;
  // A narrow field may well take more, as a day or a month does.
  if (!typing.awaitsPage && (box.maxLength === 1 || enteredFields.has(box))) giveFocus(next);
  if (deepActiveElement() === next) next.select();
}

/**
 * Waits until the page is ready for the next key, and says whether the field took this one.
 * @param {boolean} isShort The text is short enough for a mask, so each key can have a frame.
 */
async function afterKey(isShort) {
  const { field, state } = typing;
  const isTaken = () => !field || stateOfField(field) !== state || deepActiveElement() !== field;
  if (field instanceof HTMLInputElement && isShort) await settle(looksMasked(field) ? 2 : 1);
  if (!isTaken()) await settle(2);
  const wasTaken = isTaken();
  if (field && wasTaken) await goToNextBox(field);
  noteFocusedField();
  // A page may empty the boxes as soon as the last one has its character.
  const boxes = typing.field ? codeBoxesOf(typing.field) : [];
  if (boxes.length && boxes.slice(0, -1).every((box) => box.value)) typing.hasFilledBoxes = true;
  return wasTaken;
}

/**
 * Selects the first occurrence of a text.
 * @param {Element} element
 * @param {string} text
 */
async function selectTextIn(element, text) {
  const missing = temporaryObstacle(
    "element_not_found",
    `${describe(element)} does not show that text.`,
  );
  if (isTextField(element)) {
    const start = isPassword(element) ? -1 : element.value.indexOf(text);
    if (start < 0) return missing;
    giveFocus(element);
    element.setSelectionRange(start, start + text.length);
    return {};
  }
  const nodes = textNodesOf(element).filter((node) => textBoxes(node).length > 0);
  const words = collapseSpace(text)
    .split(" ")
    .map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const found = new RegExp(words.join("\\s*")).exec(nodes.map((node) => node.data).join(""));
  if (!found?.[0]) return missing;
  /** @type {(offset: number, isEnd: boolean) => [Text, number]} */
  const place = (offset, isEnd) => {
    let at = 0;
    for (; offset >= nodes[at].length + Number(isEnd); at++) offset -= nodes[at].length;
    return [nodes[at], offset];
  };
  const [start, end] = [place(found.index, false), place(found.index + found[0].length, true)];
  const holder = /** @type {Element} */ (flatParent(end[0]));
  if (isEditable(holder)) giveFocus(editingHostOf(holder));
  else if (getComputedStyle(holder).userSelect === "none")
    return obstacle("value_rejected", "The page does not let that text be selected.");
  bringIntoView(holder);
  getSelection()?.setBaseAndExtent(...start, ...end);
  // Pages offer what can be done with a selection when the button is let go.
  holder.dispatchEvent(new MouseEvent("mouseup", { bubbles: true, composed: true }));
  if (isEditable(holder)) await delay(SELECTION_MS);
  return {};
}

/** @param {Target} target @param {string} text */
function selectText(target, text) {
  return withTarget(target, (element) => selectTextIn(element, text));
}
