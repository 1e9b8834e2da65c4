// One-time codes, in one field or in a row of boxes that take one character each.

const CODE_HINT = /otp|2fa|mfa|two.?(factor|step)|code|token|authenticat|verif|\bpin\b/i;
const NOT_CODE_HINT = /recover|backup|scratch|search|captcha|post|zip|promo|coupon|country/i;
const FEWEST_CODE_BOXES = 3;
const WIDEST_CODE_BOX = 72;
/** How long a page is given to move the focus to the next box. */
const NEXT_BOX_MS = 400;

/**
 * @param {Element} element
 * @returns {element is HTMLInputElement}
 */
function looksLikeCodeBox(element) {
  if (!(element instanceof HTMLInputElement) || !isTextField(element)) return false;
  if (element.maxLength === 1) return true;
  const { width } = dom.rect(element);
  return element.value.length < 2 && width > 0 && width <= WIDEST_CODE_BOX && element.maxLength < 2;
}

/**
 * The row that a box stands in, or nothing if it is no such box.
 * @param {Element} box
 */
function codeBoxesOf(box) {
  if (!looksLikeCodeBox(box)) return [];
  const top = dom.rect(box).top;
  const isInRow = (/** @type {Element} */ other) => Math.abs(dom.rect(other).top - top) < 4;
  const around = selfAndAncestors(box).slice(1, 5).at(-1) ?? box;
  const row = flatFilter(around, looksLikeCodeBox).filter(isInRow);
  return /** @type {HTMLInputElement[]} */ (row.length >= FEWEST_CODE_BOXES ? row : []);
}

/** @param {Element} element */
function isCodeBox(element) {
  return codeBoxesOf(element).length > 0;
}

/** @param {HTMLInputElement[]} fields */
function loginCode(fields) {
  const candidates = fields.filter(
    (field) => isTextField(field) && !field.readOnly && !field.disabled,
  );
  return bestOf(candidates, (field) => {
    if (isCodeBox(field)) return 3;
    if (field.autocomplete.includes("one-time-code")) return 2;
    const words = [field.name, field.id, nameOf(field, "textbox")].join(" ");
    if (NOT_CODE_HINT.test(words)) return -1;
    if (CODE_HINT.test(words)) return 1;
    return candidates.length === 1 && field.inputMode === "numeric" ? 0 : -1;
  });
}

/**
 * Readies the field, or its first box, for a code that the agent is not to see.
 * @param {Target} target
 */
function beginCode(target) {
  const begin = (/** @type {Element} */ field) => {
    if (!isTextField(field)) return notEditable(field);
    const blocked = unusable(field);
    if (blocked) return blocked;
    const boxes = isCodeBox(field) ? codeBoxesOf(field) : [field];
    for (const box of boxes) enteredFields.add(box);
    giveFocus(boxes[0]);
    boxes[0].select();
    return focusObstacle(boxes[0]) ?? { has_boxes: boxes.length > 1 };
  };
  return withTarget(target, begin, fillTarget);
}

/**
 * Called after each key in a row of boxes. Pages move the focus on at once, a moment later, or never.
 * @param {number} id Any box of the row.
 * @param {number} typed How many keys have gone into the row from that box on.
 */
async function focusNextBox(id, typed) {
  const first = elementOf(id);
  const boxes = first ? codeBoxesOf(first) : [];
  const start = boxes.findIndex((box) => box === first);
  const next = boxes[start + typed];
  // A box that has refused its key keeps the focus.
  if (!next || boxes[start + typed - 1].value === "") return;
  const until = performance.now() + NEXT_BOX_MS;
  while (deepActiveElement() !== next && performance.now() < until) await delay(10);
  giveFocus(next);
  next.select();
}
