// Whether a field has kept the value that it was given.

const SURROUNDING_LEVELS = 3;
const PLAIN_NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)$/;
/** A number among currency signs and thousands separators. */
const AMOUNT = /^[^\d.+-]*(-?)[^\d.+-]*([\d,\s]*\.?\d+)[^\d.]*$/;

/** @param {string} text */
function lettersAndDigits(text) {
  return text
    .normalize()
    .toLowerCase()
    .replace(/[^\p{L}\p{N}\p{M}\p{Extended_Pictographic}]/gu, "");
}

/**
 * Whether the two differ only in punctuation, spacing and case, as an editor's own rules make them
 * differ.
 * @param {string} wanted
 * @param {string} kept
 */
function sameWords(wanted, kept) {
  return (
    lettersAndDigits(wanted) === lettersAndDigits(kept) &&
    (lettersAndDigits(wanted) !== "" ||
      wanted === "" ||
      collapseSpace(wanted) === collapseSpace(kept))
  );
}

/**
 * Whether the two differ only as an input mask makes them differ: it may add marks, and drop only
 * separators.
 * @param {string} wanted
 * @param {string} kept
 */
function sameButForFormat(wanted, kept) {
  const amount = PLAIN_NUMBER.test(wanted) && kept.match(AMOUNT);
  if (amount && Number(amount[1] + amount[2].replace(/[,\s]/g, "")) === Number(wanted)) return true;
  // A lost sign or a moved decimal point is no mere format.
  if (amount && /[.-]/.test(wanted + amount[1] + amount[2])) return false;
  if (!sameWords(wanted, kept) && !sameWords(wanted, kept.replace(/^\+\d{1,3}[ (-]/, "")))
    return false;
  const separators = /\p{L}/u.test(wanted) ? /[\s-]/g : /[\s\-()/+.:\p{Sc}%]|,(?=\d{3}(?!\d))/gu;
  const marks = wanted.replace(separators, "").match(/[^\p{L}\p{N}\p{M}]/gu) ?? [];
  return marks.every((mark) => kept.includes(mark));
}

/** @param {Element} element */
function heldValue(element) {
  return isEditable(element) && !isTextField(element) && !editorFrame(element)
    ? editorText(element)
    : fieldValue(element, "textbox");
}

/**
 * The field that was last given a value, and what it held until then.
 * @type {{node: WeakRef<Element>, css: string, name: string, before: string, around: string} | null}
 */
let lastChange = null;

/** @param {Element} element */
function noteChange(element) {
  lastChange = {
    node: new WeakRef(element),
    css: cssPath(element),
    name: nameOf(element, roleOf(element)),
    before: heldValue(element),
    around: dom.text(surroundingsOf(element)) ?? "",
  };
}

/** @param {Element} field */
function surroundingsOf(field) {
  return (
    selfAndAncestors(field)
      .slice(0, SURROUNDING_LEVELS + 1)
      .at(-1) ?? field
  );
}

/**
 * Whether the page has taken the value out of the field, as a tag beside it or as a whole code.
 * @param {Element} field
 * @param {string} value
 */
function isUsedUp(field, value) {
  if (fitsCodeBoxes(field, value)) return typing.hasFilledBoxes;
  const around = surroundingsOf(field);
  const wanted = lettersAndDigits(value);
  const countIn = (/** @type {string} */ text) => lettersAndDigits(text).split(wanted).length;
  return (
    wanted !== "" &&
    countIn(dom.text(around) ?? "") > countIn(lastChange?.around ?? "") &&
    textNodesOf(around).some((node) => lettersAndDigits(node.data) === wanted)
  );
}

/** That field, or the one that the page has drawn in its place. */
function changedField() {
  const change = lastChange;
  const field = change?.node.deref();
  if (!change || (field && inDocument(field))) return field;
  const twins = matchSelector(change.css, matchPath);
  return Array.isArray(twins)
    ? twins.find((twin) => nameOf(twin, roleOf(twin)) === change.name)
    : undefined;
}

/**
 * @param {string} value
 * @returns {Promise<{value?: string} | Obstacle>}
 */
async function endFill(value) {
  replacing = null;
  await nextTask();
  const element = changedField();
  // A page may take the field away once it has what it wanted.
  if (!element) return {};
  const read = () =>
    fitsCodeBoxes(element, value) && heldValue(element).length < 2
      ? joinedBoxes(element)
      : heldValue(element);
  const holds = () => {
    if (isPassword(element)) return read() === value;
    if (isPicker(element)) return read() === sanitised(element, value);
    return read() === value || (isTextField(element) ? sameButForFormat : sameWords)(value, read());
  };
  // Some frameworks write the value back only when they next render.
  if (!holds()) await settle(2);
  // What is left in a field that nobody sees says nothing.
  const isCleared = read() === "" || (isTextField(element) && !isSeenField(element));
  const isTaken = holds() || (isCleared && isUsedUp(element, value));
  forgetIfUnchanged();
  if (isPassword(element))
    return isTaken
      ? {}
      : obstacle("value_rejected", `${describe(element)} did not keep the value.`);
  if (isTaken) return { value: read() };
  // What is left may be a piece of a secret, which the host could not recognise and mask.
  const left = read() === "" ? "is empty" : `holds ${read().length} characters that differ from it`;
  return obstacle("value_rejected", `The ${roleOf(element)} did not keep the value: it ${left}.`);
}

function forgetIfUnchanged() {
  const field = changedField();
  if (!field || heldValue(field) === lastChange?.before) lastChange = null;
}

/**
 * For after the requests that a change set off. A field that is only emptied has been used, not
 * refused.
 */
function stillKept() {
  const field = changedField();
  if (!field || !lastChange?.before || heldValue(field) !== lastChange.before) return null;
  return obstacle(
    "value_rejected",
    `The page sent a request, and then put the ${roleOf(field)}'s old value back.`,
  );
}

/** @param {number} id */
function typedValue(id) {
  const element = elementOf(id);
  return element &&
    !isPassword(element) &&
    (isTextField(element) || isEditable(element) || hasEditContext(element))
    ? isCodeBox(element)
      ? joinedBoxes(element)
      : heldValue(element)
    : null;
}
