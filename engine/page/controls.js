// Lists of options, checkboxes, file inputs and focus.

const LISTED_OPTIONS = 40;

/** @param {HTMLSelectElement} select */
function offeredOptions(select) {
  return [...select.options].filter(
    (option) => option.selected || (!option.hidden && option.style.display !== "none"),
  );
}

/** @param {HTMLOptionElement} option */
function isOptionDisabled(option) {
  return option.disabled || option.closest("optgroup")?.disabled === true;
}

/**
 * Labels come before values, because labels are what a snapshot shows.
 * @param {HTMLSelectElement} select
 * @param {string} wanted
 * @returns {HTMLOptionElement | Obstacle}
 */
function findOption(select, wanted) {
  const options = offeredOptions(select);
  const loose = (/** @type {string} */ text) => collapseSpace(text).toLowerCase();
  /** @type {((option: HTMLOptionElement) => boolean)[]} */
  const tests = [
    (option) => collapseSpace(option.label) === wanted,
    (option) => option.value === wanted,
    (option) => loose(option.label) === loose(wanted) || loose(option.value) === loose(wanted),
  ];
  const matches = tests.map((test) => options.filter(test)).find((found) => found.length);
  if (!matches) {
    const real = listing(options, (option) => quote(option.label), LISTED_OPTIONS) || "none";
    return temporaryObstacle(
      "option_not_found",
      `There is no option ${quote(wanted)}. The options are: ${real}.`,
    );
  }
  const enabled = matches.filter((option) => !isOptionDisabled(option));
  if (!enabled.length)
    return temporaryObstacle("element_disabled", `The option ${quote(wanted)} is disabled.`);
  if (enabled.every((option) => option.value === enabled[0].value)) return enabled[0];
  const values = listing(enabled, (option) => quote(option.value));
  return obstacle(
    "ambiguous_match",
    `Several options match ${quote(wanted)}; give one of their values: ${values}.`,
  );
}

/**
 * @param {Element} select
 * @param {string[]} values
 * @returns {Promise<{selected: string[]} | Obstacle>}
 */
async function chooseOptions(select, values) {
  if (!(select instanceof HTMLSelectElement)) {
    return obstacle(
      "invalid_argument",
      `${describe(select)} is not a native select: ` +
        "click it, take a snapshot, then click the option.",
    );
  }
  const blocked = unusable(select);
  if (blocked) return blocked;
  if (!select.multiple && values.length !== 1)
    return obstacle("invalid_argument", `${describe(select)} takes exactly one option.`);
  /** @type {Set<HTMLOptionElement>} */
  const chosen = new Set();
  for (const value of values) {
    const option = findOption(select, value);
    if (!(option instanceof HTMLOptionElement)) return option;
    chosen.add(option);
  }
  noteChange(select);
  giveFocus(select);
  for (const option of select.options)
    if (select.multiple || chosen.has(option)) option.selected = chosen.has(option);
  const selected = selectedLabels(select);
  forgetIfUnchanged();
  announceChange(select);
  await nextTask();
  // Options that the page took away in answer, as a two-list picker does, were not refused.
  const undone = [...chosen].some((option) => select.contains(option) && !option.selected);
  if (!undone) return { selected };
  return obstacle(
    "value_rejected",
    `The page changed the choice to ${listing(selectedLabels(select), quote) || "nothing"}.`,
  );
}

/**
 * @param {Target} target
 * @param {string[]} values
 */
function selectOptions(target, values) {
  return withTarget(
    target,
    (element) => chooseOptions(element, values),
    retargetTo((inner) => inner instanceof HTMLSelectElement),
  );
}

/** @param {Element} element */
function isCheckable(element) {
  if (isNativeToggle(element) || CHECKABLE_ROLES.has(roleOf(element))) return true;
  return dom.has(element, "aria-checked") || dom.has(element, "aria-pressed");
}

/** @param {Target} target */
function readChecked(target) {
  const read = (/** @type {Element} */ element) => {
    if (!isCheckable(element))
      return obstacle(
        "invalid_argument",
        `${describe(element)} is not a checkbox, radio button or switch.`,
      );
    const radio = isNativeToggle(element)
      ? element.type === "radio"
      : roleOf(element).endsWith("radio");
    const state = checkedState(element);
    return { checked: state === true, mixed: state === "mixed", radio };
  };
  return withTarget(target, read, retargetTo(isCheckable));
}

/** @param {number} id */
function checkedNow(id) {
  const element = elementOf(id);
  return element && inDocument(element) ? checkedState(element) === true : null;
}

/** @param {Element} element */
function focusElement(element) {
  const holder = isEditable(element) && !isTextField(element) ? editingHostOf(element) : element;
  const holdsFocus = () => {
    const active = deepActiveElement();
    return (
      active !== null &&
      (active === holder || (!isPageRoot(holder) && selfAndAncestors(active).includes(holder)))
    );
  };
  if (holdsFocus()) return {};
  if (!dom.rendered(holder, { visibilityProperty: true })) return hiddenObstacle(element);
  if (isDisabled(holder)) return disabledObstacle(element);
  giveFocus(holder);
  if (!holdsFocus())
    return (
      unusable(holder) ?? obstacle("not_editable", `${describe(element)} does not take the focus.`)
    );
  if (editorFrame(holder)) return {};
  if (isTextField(holder) && holder.selectionStart !== null) {
    holder.setSelectionRange(holder.value.length, holder.value.length);
  } else if (isTextField(holder) || isEditable(holder)) {
    // Email and number fields have no selection API, but the frame's caret is inside them.
    getSelection()?.modify("move", "forward", "documentboundary");
  }
  return {};
}

/** @param {Target} target */
function focusTarget(target) {
  const retarget = (/** @type {Element} */ element) =>
    (element instanceof HTMLLabelElement && element.control) ||
    (dom.matches(element, EDITOR_FRAMES) ? fillTarget(element) : element);
  return withTarget(target, focusElement, retarget);
}

/** @param {Element} element */
function isFileInput(element) {
  return element instanceof HTMLInputElement && element.type === "file";
}

/** @param {Target} target */
function findFileInput(target) {
  return withTarget(target, (element) => {
    const input = retargetTo(isFileInput)(element);
    if (!isFileInput(input)) return { input: null, multiple: false };
    if (dom.has(input, "webkitdirectory"))
      return obstacle(
        "not_editable",
        `${describe(input)} takes a folder, and only files can be uploaded.`,
      );
    return isDisabled(input)
      ? disabledObstacle(input)
      : { input: foundAt(input).ref.id, multiple: dom.has(input, "multiple") };
  });
}

/** What an element says, or a field holds. @param {Target} target */
function elementText(target) {
  return withTarget(target, (element) => {
    const isField = element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement;
    return { text: isField ? element.value : visibleText(element) };
  });
}
