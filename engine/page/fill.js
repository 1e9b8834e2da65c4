// Filling a field. Text is typed by the host as real input, between `beginFill` and `endFill`.

const TYPED_INPUTS = wordSet("text search email url tel password number");
/**
 * Pickers take no typed text, so their value is set. Each is listed with the format that it wants.
 */
const PICKER_FORMATS = new Map(
  Object.entries({
    date: "YYYY-MM-DD",
    time: "HH:MM or HH:MM:SS",
    month: "YYYY-MM",
    week: "YYYY-Www",
    "datetime-local": "YYYY-MM-DDTHH:MM",
    color: "#rrggbb",
    range: "a number",
  }),
);

/**
 * @param {Element} element
 * @returns {element is HTMLInputElement | HTMLTextAreaElement}
 */
function isTextField(element) {
  return (
    element instanceof HTMLTextAreaElement ||
    (element instanceof HTMLInputElement && TYPED_INPUTS.has(element.type))
  );
}

/**
 * @param {Element} element
 * @returns {element is HTMLInputElement}
 */
function isPicker(element) {
  return element instanceof HTMLInputElement && PICKER_FORMATS.has(element.type);
}

/** @param {Element} element */
function fillTarget(element) {
  if (isEditable(element) && !element.closest(".cm-content")) return element;
  const editor = element.closest(EDITOR_FRAMES);
  const [input] = editor && !isTextField(element) ? queryAll(editor, EDITOR_INPUTS) : [];
  if (input) return input;
  return retargetTo((inner) => isTextField(inner) || isPicker(inner) || isEditingHost(inner))(
    element,
  );
}

/** @param {Element} element */
function notEditable(element) {
  const role = roleOf(element);
  let advice = "is not a text field";
  if (element instanceof HTMLSelectElement)
    advice = "is a list of options: use ogma_browser_select_option";
  else if (CHECKABLE_ROLES.has(role)) advice = `is a ${role}: use ogma_browser_check`;
  else if (isFileInput(element)) advice = "takes files: use ogma_browser_file_upload";
  else if (role === "combobox" || role === "listbox")
    advice = "takes no text: click it, then click an option";
  else if (RANGE_ROLES.has(role)) advice = "takes no text: focus it and use ogma_browser_press_key";
  return obstacle("not_editable", `${describe(element)} ${advice}.`);
}

/**
 * Catches what the field is sure to refuse before its old value is lost.
 * @param {HTMLInputElement | HTMLTextAreaElement} field
 * @param {string} value
 */
function whyTextIsRefused(field, value) {
  if (field.type === "number")
    return value === "" || sanitised(field, value) ? "" : "takes only a number, such as 12 or -3.5";
  if (field.maxLength >= 0 && value.replaceAll("\r\n", "\n").length > field.maxLength)
    return `takes at most ${field.maxLength} characters`;
  return field instanceof HTMLInputElement && /[\r\n]/.test(value) ? "takes a single line" : "";
}

/**
 * What the browser would make of the value, tried on a field that the page cannot see.
 * @param {Element} field
 * @param {string} value
 */
function sanitised(field, value) {
  const trial = /** @type {HTMLInputElement} */ (
    Document.prototype.createElementNS.call(document, field.namespaceURI, "input")
  );
  for (const name of ["min", "max", "step", "value", "type"]) {
    const setting = dom.attr(field, name);
    if (setting !== null) trial.setAttribute(name, setting);
  }
  trial.value = value;
  return trial.value;
}

/**
 * @param {HTMLInputElement} picker
 * @param {string} value
 */
function whyPickerRefuses(picker, value) {
  const kept = sanitised(picker, value);
  if (picker.type === "range") {
    const range = `from ${picker.min || 0} to ${picker.max || 100} in steps of ${picker.step || 1}`;
    return value.trim() !== "" && Number(kept) === Number(value) ? "" : `takes a number ${range}`;
  }
  const valid =
    picker.type === "color" ? kept === value.toLowerCase() : kept !== "" || value === "";
  return valid ? "" : `takes the format ${PICKER_FORMATS.get(picker.type)}`;
}

/** @param {HTMLInputElement | HTMLSelectElement} field */
function announceChange(field) {
  field.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  field.dispatchEvent(new Event("change", { bubbles: true }));
}

/** @param {Element} element */
function giveFocus(element) {
  if (element instanceof HTMLElement) HTMLElement.prototype.focus.call(element);
  else if (element instanceof SVGElement) element.focus();
}

/** @param {Element} element An editable element. */
function editingHostOf(element) {
  return selfAndAncestors(element).find(isEditingHost) ?? element;
}

/**
 * Typing goes wherever the focus is, so it must not start unless the focus is here.
 * @param {Element} element
 */
function focusObstacle(element) {
  const active = deepActiveElement();
  if (active === element) return null;
  const holder = active && !isPageRoot(active) ? `; ${describe(active)} has it` : "";
  return temporaryObstacle("not_editable", `${describe(element)} did not keep the focus${holder}.`);
}

/** @type {{field: HTMLInputElement, expires: number} | null} */
let replacing = null;

/**
 * Input masks move the caret just after they get the focus, so the old value is selected again as
 * the new one lands.
 */
function selectAgain() {
  const pending = replacing;
  replacing = null;
  if (pending && performance.now() < pending.expires && pending.field === deepActiveElement())
    pending.field.select();
}

/**
 * @param {Element} element
 * @param {string} value
 * @returns {Promise<{mode: FillMethod} | Obstacle>}
 */
async function prepareField(element, value) {
  if (editorFrame(element)) return prepareEditor(element);
  const [typed, picked] = [isTextField(element), isPicker(element)];
  if (!typed && !picked && (!isEditable(element) || element instanceof HTMLInputElement))
    return notEditable(element);
  const blocked = unusable(element);
  if (blocked) return blocked;
  // To keep autofill away, some fields are read-only until they have the focus.
  if (isReadOnly(element)) giveFocus(element);
  if (isReadOnly(element))
    return temporaryObstacle("not_editable", `${describe(element)} is read-only.`);
  const field = /** @type {HTMLInputElement} */ (element);
  const isCode = fitsCodeBoxes(element, value);
  const refusal = picked
    ? whyPickerRefuses(field, value)
    : typed && !isCode
      ? whyTextIsRefused(field, value)
      : "";
  if (refusal) return obstacle("value_rejected", `${describe(element)} ${refusal}.`);

  const holder = typed || picked ? element : editingHostOf(element);
  noteChange(element);
  giveFocus(holder);
  if (picked) {
    field.value = value;
    announceChange(field);
    return { mode: "set" };
  }
  if (typed) {
    field.select();
    if (isCode || readsKeys(field, value)) return focusObstacle(holder) ?? { mode: "keys" };
    replacing = { field, expires: performance.now() + GUARD_LIFETIME_MS };
  } else {
    // Editors put the caret back where they had it when they get focus, and learn of a selection by
    // an event.
    await nextTask();
    // Chromium cannot type over a selection that ends where there is no place for a caret.
    const last = childrenOf(element).findLast(
      (node) => node instanceof Element || collapseSpace(dom.text(node)),
    );
    if (last instanceof Element && dom.matches(last, "hr, img, [contenteditable=false]")) {
      element.appendChild(
        Document.prototype.createElementNS.call(document, element.namespaceURI, "br"),
      );
    }
    getSelection()?.selectAllChildren(element);
    await settle(1);
  }
  return focusObstacle(holder) ?? { mode: value === "" ? "clear" : "insert" };
}

/**
 * @param {Element} input
 * @returns {{mode: FillMethod} | Obstacle}
 */
function prepareEditor(input) {
  if (input.closest(".xterm"))
    return obstacle("not_editable", "This is a terminal: use ogma_browser_type_text.");
  const blocked = unusable(input);
  if (blocked) return blocked;
  if (isReadOnly(input)) return temporaryObstacle("not_editable", "The editor is read-only.");
  noteChange(input);
  giveFocus(input);
  return focusObstacle(input) ?? { mode: "paste" };
}

/**
 * @param {Target} target
 * @param {string} value
 */
function beginFill(target, value) {
  return withTarget(target, (element) => prepareField(element, value), fillTarget);
}
