// One-time codes, in one field or in a row of boxes that take one character each.

const CODE_HINT = /otp|2fa|mfa|two.?(factor|step)|code|token|authenticat|verif|\bpin\b/i;
const NOT_CODE_HINT = /recover|backup|scratch|search|captcha|post|zip|promo|coupon|country/i;
const FEWEST_CODE_BOXES = 3;
const WIDEST_CODE_BOX = 72;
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

/** @param {Element} box */
function joinedBoxes(box) {
  return codeBoxesOf(box)
    .map((one) => one.value)
    .join("");
}

/**
 * Whether the value is meant for the whole row that begins with this box.
 * @param {Element} first
 * @param {string} value
 */
function fitsCodeBoxes(first, value) {
  const boxes = value.length > 1 ? codeBoxesOf(first) : [];
  return (
    boxes[0] === first &&
    value.length <= boxes.length &&
    (boxes[0].maxLength === 1 || value.length === boxes.length)
  );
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
