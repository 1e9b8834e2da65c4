// A dropdown's list and a date picker are windows of their own, which no picture of the tab shows.
// So for an operator who sees only pictures they stay shut, and the console offers its own.

let hidesPopups = false;

/** @param {boolean} seesOnlyPictures */
function handToOperator(seesOnlyPictures) {
  hidesPopups = seesOnlyPictures;
  watchEntries();
  addEventListener("mousedown", keepPopupShut, true);
  addEventListener("click", keepPopupShut, true);
}

/**
 * @param {unknown} element
 * @returns {element is HTMLSelectElement | HTMLInputElement}
 */
function hasPopup(element) {
  if (element instanceof HTMLSelectElement) return element.size <= 1 && !element.multiple;
  return element instanceof Element && isPicker(element) && element.type !== "range";
}

/** @param {MouseEvent} event */
function keepPopupShut(event) {
  const [target] = event.composedPath();
  if (!hidesPopups || !hasPopup(target)) return;
  // A list opens at the press, and a picker at the click.
  if ((event.type === "mousedown") !== target instanceof HTMLSelectElement) return;
  event.preventDefault();
  giveFocus(target);
}

function focusedPopupField() {
  const field = deepActiveElement();
  return hidesPopups && Document.prototype.hasFocus.call(document) && hasPopup(field)
    ? field
    : null;
}

function focusedPicker() {
  const field = focusedPopupField();
  if (!field) return null;
  const label = nameOf(field, roleOf(field));
  if (field instanceof HTMLInputElement)
    return { type: field.type, label, value: field.value, options: [] };
  const options = offeredOptions(field).map((option) => ({
    value: String(option.index),
    label: option.label,
    disabled: isOptionDisabled(option),
  }));
  return { type: "select", label, value: String(field.selectedIndex), options };
}

/** @param {string} value */
function chooseInPicker(value) {
  const field = focusedPopupField();
  if (!field) return;
  if (field instanceof HTMLSelectElement) field.selectedIndex = Number(value);
  else field.value = value;
  announceChange(field);
}
